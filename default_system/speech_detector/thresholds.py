"""Print what each pair of thresholds does on the held-out clips, to choose among them.

python default_system/speech_detector/thresholds.py WORK MODEL.onnx

Half of the speech is mixed with sounds. For each kind of voice, a column gives the share of its
speech that is found, and then the share of its clips in which that is under 80%.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

from voxfuse.cli.output import table_text
from voxfuse.features.filterbank import Filterbank, Frames
from voxfuse.features.speech.detection import LearnedDetection, Speech
from voxfuse.features.speech.network import speech_probabilities
from voxfuse.simulation.channels import with_noise

MIN_SPEECH_S = 0.6
MIN_FOUND = 0.8
SENTENCE_FRAMES = 150


def main(work, model):
    files = [dict(np.load(path)) for path in sorted((work / "held-out").glob("*.npz"))]
    spoken = [file for file in files if len(file["labels"])]
    speech, labels, kinds = (
        np.concatenate([file[name] for file in spoken]) for name in ("clips", "labels", "kinds")
    )
    sounds = [
        clip.astype("f") for file in files if not len(file["labels"]) for clip in file["clips"]
    ]
    random, weights, labels = np.random.default_rng(0), model.read_bytes(), labels > 0.5
    speech = speech.astype("f")
    for samples in speech[::2]:
        sound = sounds[random.integers(len(sounds))]
        samples[:] = with_noise(samples, sound, snr_db=random.uniform(0, 20))

    def scored(samples):
        part = Frames(Filterbank().of(samples), 0.0125, 0.01)
        return part, speech_probabilities(weights, part.values)

    sentences = [
        scored(samples[160 * first : 160 * (first + SENTENCE_FRAMES)])
        for samples, truth in zip(speech, labels, strict=True)
        for first in range(0, len(truth) - SENTENCE_FRAMES, 2 * SENTENCE_FRAMES)
        if truth[first : first + SENTENCE_FRAMES].mean() > 0.7
    ]
    groups, rows = (list(map(scored, sounds)), sentences, list(map(scored, speech))), []
    for threshold, peak in product((0.4, 0.5, 0.6, 0.7), (0.7, 0.8, 0.85, 0.9)):
        settings = LearnedDetection(threshold=threshold, peak_threshold=peak)
        in_sounds, in_sentences, in_speech = (
            [Speech(tuple(settings.spans(*clip))) for clip in group] for group in groups
        )
        covered = np.array([found.covers(groups[2][0][0].times) for found in in_speech])
        shares = (
            [found.seconds >= MIN_SPEECH_S for found in in_sounds],
            [found.seconds < MIN_SPEECH_S for found in in_sentences],
            covered != labels,
        )
        by_kind = [_found(covered[kinds == one], labels[kinds == one]) for one in np.unique(kinds)]
        means = (f"{np.mean(share):.1%}" for share in shares)
        rows.append([str(threshold), str(peak), *means, *by_kind])
    counts = f"of {len(sounds)} sounds kept", f"of {len(sentences)} sentences refused"
    print(table_text(["threshold", "peak", *counts, "frame error", *np.unique(kinds)], rows))


def _found(covered, labels):
    found, spoken = (covered & labels).sum(axis=1), labels.sum(axis=1)
    return f"{found.sum() / spoken.sum():.0%}, {np.mean(found < MIN_FOUND * spoken):.0%}"


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
