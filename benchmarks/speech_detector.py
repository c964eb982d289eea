"""The speech detectors beside Silero: sounds refused, speech refused, frame error and speed.

    python benchmarks/speech_detector.py WORK [--model FILE] [--threshold P] [--peak-threshold P]

WORK holds the panel's audio, as for `panel.py`. Needs the silero-vad package. The exit status
is 1 if the learned detector misses a target. The options stand in for the package's model
and thresholds, and the manual's table is then left as it is.
"""

import argparse
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from panel import MAIN_ROWS
from panel_trials import SOUNDS, trial_list
from scipy import ndimage
from silero_vad import get_speech_timestamps_sequence, load_silero_vad
from tables import publish

from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import (
    EnergyDetection,
    LearnedDetection,
    Speech,
    SpeechDetector,
    default_detector,
)
from voxfuse.io.source import load_recording
from voxfuse.io.timeline import Span

RATE, STEP = 16_000, 160
MIN_SPEECH_S = 0.6
SNRS_DB = (20, 10, 0)
MIXTURES_PER_KIND = 10


def detectors(learned):
    model = load_silero_vad(sequence=True)

    def silero(samples):
        found = get_speech_timestamps_sequence(samples, model)
        return Speech(tuple(Span(span["start"] / RATE, span["end"] / RATE) for span in found))

    def own(detector):
        return lambda samples: Sample(load_recording((samples, RATE))).derive(detector)

    energy = SpeechDetector.of(EnergyDetection())
    return {"learned": own(learned), "energy": own(energy), "Silero": silero}


def read(path):
    return load_recording(path).parts[0].samples


def refusals(paths, peers):
    """Return how many of the files each detector refuses, and its speed in times real time."""
    refused, spent_s, audio_s = Counter(), Counter(), 0.0
    for samples in map(read, paths):
        audio_s += len(samples) / RATE
        for name, detect in peers.items():
            started = time.process_time()
            refused[name] += detect(samples).seconds < MIN_SPEECH_S
            spent_s[name] += time.process_time() - started
    return refused, {name: audio_s / spent for name, spent in spent_s.items()}


def panel_files(work):
    return sorted(
        {
            work / corpus / name
            for corpus, condition in MAIN_ROWS
            for trial in trial_list(work, corpus, condition).read_text().splitlines()
            for name in trial.split()[1:]
        }
    )


def loud_frames(clean):
    """Return the frames within 30 dB of the loud ones, with gaps under 0.2 s filled."""
    power = clean[: len(clean) // STEP * STEP].reshape(-1, STEP).var(axis=1)
    loud = power > np.percentile(power[power > 0], 95) / 1000
    return ndimage.binary_opening(ndimage.binary_closing(loud, np.ones(20)), np.ones(5))


def frame_errors(work, peers):
    """Return {(reference, SNR): {detector: %}} on sentences with 2 s of sound on each side."""
    random, errors = np.random.default_rng(0), defaultdict(lambda: defaultdict(list))
    sentences = sorted((work / "eval/clean").glob("*.wav"))
    for kind in sorted(SOUNDS.iterdir()):
        sound = np.concatenate([(x := read(path)) / x.std() for path in sorted(kind.iterdir())])
        for path in random.choice(sentences, MIXTURES_PER_KIND, replace=False):
            clean = np.pad(sentence := read(path), 2 * RATE)
            noise = sound.take(random.integers(len(sound)) + np.arange(len(clean)), mode="wrap")
            noise *= sentence.std() / max(noise.std(), 0.1)
            times = (np.arange(len(clean) // STEP) + 0.5) * STEP / RATE
            references = {
                "level": loud_frames(clean),
                "Silero": peers["Silero"](clean).covers(times),
            }
            for snr_db in SNRS_DB:
                mixed = clean + noise * 10 ** (-snr_db / 20)
                for name, detect in peers.items():
                    found = detect(0.5 * mixed / np.abs(mixed).max()).covers(times)
                    for reference, truth in references.items():
                        errors[reference, snr_db][name].extend(found != truth)
    return {
        key: {name: 100 * np.mean(wrong) for name, wrong in errors[key].items()}
        for key in sorted(errors)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    package = default_detector()
    parser.add_argument("--model", type=Path)
    parser.add_argument("--threshold", type=float, default=package.settings.threshold)
    parser.add_argument("--peak-threshold", type=float, default=package.settings.peak_threshold)
    args = parser.parse_args()
    learned = SpeechDetector(
        LearnedDetection(threshold=args.threshold, peak_threshold=args.peak_threshold),
        args.model.read_bytes() if args.model else package.weights,
    )
    work, peers = args.work, detectors(learned)
    sounds, panel = sorted(SOUNDS.glob("*/*")), panel_files(work)
    no_ratio, _ = refusals(sounds, peers)
    refused, speeds = refusals(panel, peers)
    errors = frame_errors(work, peers)
    rows = {
        f"sounds refused, of {len(sounds)}": no_ratio,
        f"panel recordings refused, of {len(panel):,}": refused,
    }
    for reference in ("level", "Silero"):
        rows[f"frame error %, {reference} reference"] = {
            name: ", ".join(f"{errors[reference, snr_db][name]:.1f}" for snr_db in SNRS_DB)
            for name in peers
        }
    rows["times real time"] = {name: round(speed) for name, speed in speeds.items()}
    cells = [[label, *(row[name] for name in peers)] for label, row in rows.items()]
    publish("speech-detector", ["Detector", *peers], cells, standard=learned == package)
    return bool(
        no_ratio["learned"] < 0.95 * len(sounds)
        or refused["learned"] > 0.005 * len(panel)
        or any(row["learned"] > 1.5 * row["Silero"] for row in errors.values())
    )


if __name__ == "__main__":
    sys.exit(main())
