"""How often the signature knows a copy, and how often it takes a repeated phrase for one.

    OMP_NUM_THREADS=1 python benchmarks/store_replay.py [ARABIC_SPEECH_COMMANDS/dataset]

The optional corpus (Ghandoura et al. 2021) has 30 people saying each of 40 words ten times.
"""

import sys
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
import soxr
from store_decisions import SPEECH, share

from voxfuse.features import channels
from voxfuse.features.audio_fingerprint import AudioFingerprint, same_audio, thinned
from voxfuse.features.sample import Sample
from voxfuse.io.corpus import read_corpus
from voxfuse.io.recording import ANALYSIS_RATE as RATE
from voxfuse.io.source import load_recording

random = np.random.default_rng(1)


def signature(samples, rate=RATE):
    return Sample(load_recording((samples, rate))).derive(AudioFingerprint())


def copies(samples):
    """Each also loses its start, so that its frames fall elsewhere."""
    cut = samples[random.integers(RATE // 4, RATE) :]
    yield "26 dB quieter, at 44.1 kHz", signature(soxr.resample(cut / 20, RATE, 44_100), 44_100)
    for codec in ("mp3", "opus", "opus-narrow", "mu-law", "gsm"):
        yield codec, signature(channels.coded(cut, codec))
    yield "1.2 s excerpt", signature(cut[: round(1.2 * RATE)])
    yield "2 s excerpt, gsm", signature(channels.coded(cut[: 2 * RATE], "gsm"))
    yield "simulated room and noise", signature(channels.random_wideband(cut, random))
    yield "simulated noisy line", signature(channels.random_line(cut, random))


def measure_copies():
    found, done = defaultdict(list), set()
    for entry in read_corpus(SPEECH / "eval"):
        if entry.speaker not in done and (whole := load_recording(entry.source)).seconds > 6:
            done.add(entry.speaker)
            samples = whole.parts[0].samples[: 6 * RATE]
            stored = thinned(signature(samples))
            for kind, copy in copies(samples):
                found[kind].append(same_audio(stored, copy))
    print("Copies of 6 s that are recognised")
    for kind, flags in found.items():
        share(kind, flags)


def spoken(folder, word, speaker, take):
    samples = load_recording(folder / word / f"{speaker:08}_NO_{take:02}.wav").parts[0].samples
    energy = np.convolve(samples**2, np.ones(160), "same")
    loud = np.flatnonzero(energy > 0.003 * energy.max())
    return samples[max(loud[0] - 400, 0) : loud[-1] + 400]


def phrases(folder, speaker, words):
    """Four takes, with each word starting at the same instant: steadier than any real speaker."""
    takes = [[spoken(folder, word, speaker, take) for word in words] for take in range(7, 11)]
    lengths = [max(map(len, same_word)) for same_word in zip(*takes, strict=True)]
    for take in takes:
        padded = (
            np.pad(one, (0, size - len(one))) for one, size in zip(take, lengths, strict=True)
        )
        samples = np.pad(np.concatenate(list(padded)), RATE // 5)
        yield signature(samples + 1e-4 * random.standard_normal(len(samples)))


def measure_phrases(folder):
    words = sorted(path.name for path in folder.iterdir())
    print("The same speaker saying the same words again, taken for a copy")
    for count in (2, 5, 15):
        flags = []
        for speaker in range(1, 31):
            takes = phrases(folder, speaker, random.choice(words, count, replace=False))
            flags += [same_audio(*pair) for pair in combinations(takes, 2)]
        share(f"{count} words", flags)


if __name__ == "__main__":
    measure_copies()
    for folder in sys.argv[1:]:
        measure_phrases(Path(folder))
