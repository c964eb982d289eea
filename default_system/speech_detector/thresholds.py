"""Print what each pair of thresholds does on the held-out clips, to choose the defaults.

python default_system/speech_detector/thresholds.py WORK MODEL.onnx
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
SENTENCE_FRAMES = 150


def main(work, model):
    files = [dict(np.load(path)) for path in sorted((work / "held-out").glob("*.npz"))]
    files = [file for file in files if len(file["clips"])]
    speech = np.concatenate([file["clips"] for file in files if len(file["labels"])], dtype="f")
    labels = np.concatenate([file["labels"] for file in files if len(file["labels"])]) > 0.5
    sounds = np.concatenate([file["clips"] for file in files if not len(file["labels"])], dtype="f")
    random, weights = np.random.default_rng(0), model.read_bytes()

    def scored(samples):
        part = Frames(Filterbank().of(samples), 0.0125, 0.01)
        return part, speech_probabilities(weights, part.values)

    mixed = [with_noise(x, random.choice(sounds), snr_db=random.uniform(0, 20)) for x in speech]
    sentences = [
        scored(samples[160 * first : 160 * (first + SENTENCE_FRAMES)])
        for samples, truth in zip([*speech, *mixed], [*labels, *labels], strict=True)
        for first in range(0, len(truth) - SENTENCE_FRAMES, SENTENCE_FRAMES)
        if truth[first : first + SENTENCE_FRAMES].mean() > 0.7
    ]
    groups, rows = (list(map(scored, sounds)), sentences, list(map(scored, mixed))), []
    for threshold, peak in product((0.4, 0.5, 0.6, 0.7), (0.5, 0.7, 0.8, 0.9, 0.95)):
        settings = LearnedDetection(threshold=threshold, peak_threshold=peak)
        in_sounds, in_sentences, in_mixed = (
            [Speech(tuple(settings.spans(*clip))) for clip in group] for group in groups
        )
        shares = (
            [found.seconds >= MIN_SPEECH_S for found in in_sounds],
            [found.seconds < MIN_SPEECH_S for found in in_sentences],
            [found.covers(groups[2][0][0].times) for found in in_mixed] != labels,
        )
        rows.append([str(threshold), str(peak), *(f"{np.mean(share):.1%}" for share in shares)])
    counts = f"of {len(sounds)} sounds kept", f"of {len(sentences)} sentences refused"
    print(table_text(["threshold", "peak", *counts, "frame error"], rows))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
