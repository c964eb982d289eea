"""How often a store lets a replay pass, and how often it takes a new take for one.

    python benchmarks/store_replay.py COMMANDS/dataset [--speakers N]

In Arabic Speech Commands (Ghandoura et al. 2021), 30 people say each of 40 words ten times. The
exit status is 1 if a digital copy passes, or if over 0.5% of new takes are taken for replays.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import soxr
from store_decisions import SPEECH
from tables import publish

from voxfuse import Store, TooLittleSpeechError
from voxfuse.diarization.result import SeveralVoicesError
from voxfuse.features.sample import Sample
from voxfuse.features.spectral.audio_fingerprint import AudioFingerprint, is_replay
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.io.recording import ANALYSIS_RATE as RATE
from voxfuse.io.source import load_recording
from voxfuse.simulation import channels

SPEAKERS = 10
random = np.random.default_rng(1)


def signature(samples):
    return Sample(load_recording((samples, RATE))).derive(AudioFingerprint())


def at_speed(samples, factor):
    return soxr.resample(samples, RATE * factor, RATE)


def copies(samples):
    """Each also loses its start, so that its frames fall elsewhere."""
    cut = samples[random.integers(RATE // 4, RATE) :]
    codec = random.choice(["mp3", "opus", "opus-narrow", "mu-law", "gsm"])
    yield "trimmed and coded", channels.coded(cut / 4, codec)
    yield "a 1.5 s excerpt", cut[: round(1.5 * RATE)]
    yield "up to 5% faster or slower", at_speed(cut, random.uniform(0.95, 1.05))
    changed = at_speed(cut, random.choice([0.95, 1.05]))
    yield "5% faster or slower, and coded", channels.coded(changed, codec)
    yield "reversed", cut[::-1].copy()
    yield "simulated room and noise", channels.random_wideband(cut, random)
    yield "simulated noisy line", channels.random_line(cut, random)


def measure_copies(store, speakers):
    """Enrol one clip of each speaker, have another accepted, and replay both.

    Return, for each kind of copy, whether each was known as a replay and whether it was accepted.
    """
    clips, found = defaultdict(list), defaultdict(list)
    for entry in read_corpus(SPEECH / "eval"):
        wanted = len(clips[entry.speaker]) < 2 and list(clips).index(entry.speaker) < speakers
        if wanted and (whole := load_recording(entry.source)).seconds > 5:
            clips[entry.speaker].append(whole.parts[0].samples[: 5 * RATE])
    for name, own in list(clips.items())[:speakers]:
        store.enroll(name, (own[0], RATE))
        accepted = store.verify(name, (own[1], RATE), threshold=0).accepted
        for kind, copy in (each for clip in own[: 1 + accepted] for each in copies(clip)):
            try:
                result = store.verify(name, (copy, RATE), remember=False)
            except (TooLittleSpeechError, SeveralVoicesError):
                found[kind].append((False, False))
            else:
                found[kind].append((result.same_audio, result.accepted))
    return found


def spoken(file):
    samples = load_recording(file).parts[0].samples
    energy = np.convolve(samples**2, np.ones(160), "same")
    loud = np.flatnonzero(energy > 0.003 * energy.max())
    return samples[max(loud[0] - 400, 0) : loud[-1] + 400]


def phrases(folder, speaker, words):
    """Up to four takes, with each word starting at the same instant: steadier than any speaker."""
    files = (sorted((folder / word).glob(f"{speaker:08}_*.wav"))[-4:] for word in words)
    takes = [[spoken(file) for file in take] for take in zip(*files, strict=False)]
    lengths = [max(map(len, same_word)) for same_word in zip(*takes, strict=True)]
    for take in takes:
        padded = (
            np.pad(one, (0, size - len(one))) for one, size in zip(take, lengths, strict=True)
        )
        samples = np.pad(np.concatenate(list(padded)), RATE // 5)
        yield signature(samples + 1e-4 * random.standard_normal(len(samples)))


def measure_phrases(folder):
    """Yield whether each new take of 2, 5 or 15 words is taken for a replay of an earlier take."""
    words = sorted(path.name for path in folder.iterdir())
    for speaker in range(1, 31):
        for count in (2, 5, 15):
            takes = list(phrases(folder, speaker, random.choice(words, count, replace=False)))
            yield from (is_replay(takes[:at], takes[at]) for at in range(1, len(takes)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("phrases", type=Path)
    parser.add_argument("--speakers", type=int, default=SPEAKERS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work, Store(f"{work}/a.db", system="default") as store:
        found = measure_copies(store, options.speakers)
    flagged = list(measure_phrases(options.phrases))
    rows = [[kind, len(own), *np.sum(own, axis=0)] for kind, own in found.items()]
    rows.append(["a new take of the same words", len(flagged), sum(flagged), "not tried"])
    header = ["Recording", "Trials", "Found as a replay", "Accepted"]
    publish("store-replays", header, rows, standard=options.speakers == SPEAKERS)
    digital = (own for kind, own in found.items() if not kind.startswith("simulated"))
    return bool(any(accepted for own in digital for _, accepted in own) or np.mean(flagged) > 0.005)


if __name__ == "__main__":
    sys.exit(main())
