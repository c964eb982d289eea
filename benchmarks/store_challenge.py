"""How often the word check passes the right digits, and how often it passes anything else.

    OMP_NUM_THREADS=1 python benchmarks/store_challenge.py AN4 [FSDD/recordings] [--every N]

AN4 is a clone of cmusphinx/an4, whose strings of five or more digits are used. Strings of eight are
joined from the Free Spoken Digit Dataset's takes 25 to 49. The exit status is 1 if, on AN4, under
95% of right answers pass or over 1% of other strings do.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from store_decisions import SPEECH, share

from voxfuse.features import channels
from voxfuse.features.alignment import says_digits
from voxfuse.features.sample import Sample
from voxfuse.io.corpus import read_corpus
from voxfuse.io.recording import ANALYSIS_RATE as RATE
from voxfuse.io.source import load_recording
from voxfuse.store.challenges import DIGITS

NAMES = "zero one two three four five six seven eight nine"
VALUES = {name: str(value) for value, name in enumerate(NAMES.split())} | {"oh": "0"}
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


def measure(title, strings):
    print(title)
    right = share("right answers", (passes(*string) for string in strings))
    wrong = share("other strings", (passes(x, other_digits(len(said))) for x, said in strings))
    share("two digits changed", (passes(x, changed(said, 2)) for x, said in strings[::3]))
    return right >= 0.95 and wrong <= 0.01


def measure_sentences(every):
    sentences = [samples_of(entry.source) for entry in read_corpus(SPEECH / "eval")[:: 25 * every]]
    print("Sentences without digits")
    share("clean", (passes(x[: 5 * RATE], other_digits(DIGITS)) for x in sentences))
    noisy = (channels.random_line(x[: 5 * RATE], random) for x in sentences)
    share("on a noisy line", (passes(x, other_digits(DIGITS)) for x in noisy))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("an4", type=Path)
    parser.add_argument("fsdd", type=Path, nargs="?")
    parser.add_argument("--every", type=int, default=1, help="use one string in this many")
    options = parser.parse_args()
    met = measure("AN4", list(an4_strings(options.an4))[:: options.every])
    if options.fsdd:
        measure("Free Spoken Digit Dataset", list(fsdd_strings(options.fsdd))[:: options.every])
    measure_sentences(options.every)
    sys.exit(not met)
