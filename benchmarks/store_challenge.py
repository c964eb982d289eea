"""How often the word check passes the right digits, and how often it passes anything else.

    python benchmarks/store_challenge.py AN4 FSDD/recordings [--every N]

AN4 is a clone of cmusphinx/an4, whose strings of five or more digits are used. Strings of eight are
joined from the Free Spoken Digit Dataset's takes 25 to 49. The exit status is 1 if, on AN4, under
95% of right answers pass or over 1% of other strings do.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from store_decisions import SPEECH
from tables import publish

from voxfuse.features.sample import Sample
from voxfuse.features.speech.alignment import says_digits
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.io.recording import ANALYSIS_RATE as RATE
from voxfuse.io.source import load_recording
from voxfuse.simulation import channels
from voxfuse.store.db.challenges import DIGITS

NAMES = "zero one two three four five six seven eight nine"
VALUES = {name: str(value) for value, name in enumerate(NAMES.split())} | {"oh": "0"}
EVERY = 2
random = np.random.default_rng(1)


def samples_of(source):
    return load_recording(source).parts[0].samples


def an4_strings(folder):
    files = {path.stem: path for path in folder.glob("wav/*/*/*.wav")}
    for part in ("train", "test"):
        for line in (folder / f"etc/an4_{part}.transcription").read_text().lower().splitlines():
            *words, name = (word for word in line.split() if not word.startswith("<"))
            if len(words) >= 5 and set(words) <= VALUES.keys():
                yield samples_of(files[name.strip("()")]), "".join(map(VALUES.get, words))


def fsdd_strings(folder):
    for speaker in sorted({path.stem.split("_")[1] for path in folder.glob("*.wav")}):
        for _ in range(10):
            digits = other_digits(DIGITS)
            takes = (
                folder / f"{digit}_{speaker}_{random.integers(25, 50)}.wav" for digit in digits
            )
            joined = np.concatenate([np.pad(samples_of(take), RATE // 12) for take in takes])
            yield joined + random.normal(0, 1e-4, len(joined)), digits


def other_digits(count):
    return "".join(map(str, random.integers(0, 10, count)))


def changed(digits, count):
    values = np.array(list(digits), int)
    values[random.choice(len(values), count, replace=False)] += random.integers(1, 10, count)
    return "".join(map(str, values % 10))


def passes(samples, digits):
    return says_digits([Sample(load_recording((samples, RATE)))], digits)


def measure(strings):
    """Return which answers pass: right ones, other strings, and some with two digits changed."""
    return (
        [passes(*string) for string in strings],
        [passes(x, other_digits(len(said))) for x, said in strings],
        [passes(x, changed(said, 2)) for x, said in strings[::3]],
    )


def measure_sentences(every):
    entries = read_corpus(SPEECH / "eval")[:: 25 * every]
    sentences = [samples_of(entry.source)[: 5 * RATE] for entry in entries]
    sentences += [channels.random_line(x, random) for x in sentences]
    return [], [passes(x, other_digits(DIGITS)) for x in sentences], []


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("an4", type=Path)
    parser.add_argument("fsdd", type=Path)
    parser.add_argument("--every", type=int, default=EVERY, help="use one string in this many")
    options = parser.parse_args()
    right, other, _ = an4 = measure(list(an4_strings(options.an4))[:: options.every])
    found = {
        "AN4: close microphone": an4,
        "FSDD: accents, 8 kHz": measure(list(fsdd_strings(options.fsdd))[:: options.every]),
        "sentences without digits": measure_sentences(options.every),
    }
    rows = [
        [name, *(f"{sum(flags)}/{len(flags)}" if flags else "" for flags in own)]
        for name, own in found.items()
    ]
    header = ["Speech", "Right digits", "Other digits", "Two digits changed"]
    publish("store-challenge", header, rows, standard=options.every == EVERY)
    return bool(np.mean(right) < 0.95 or np.mean(other) > 0.01)


if __name__ == "__main__":
    sys.exit(main())
