"""How often the check for one voice flags single speakers, and pairs of speakers.

    python benchmarks/voices.py WORK

WORK is as for `accuracy.py`. Each 30 s passage is tried alone, and with one of another speaker.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import soundfile
from accuracy import bench_folder

from voxfuse import System
from voxfuse.cli.output import print_table
from voxfuse.features.channels import random_line
from voxfuse.features.sample import Sample
from voxfuse.io.source import load_recording
from voxfuse.system.voices import checking_network, two_voices, voice_windows

RATE = 16_000
ALONE, JOINED = "one speaker, 30 s", "10 s each of two speakers"


def recordings(own, other, random):
    joined = np.r_[own[: 10 * RATE], other[: 10 * RATE]]
    turns = [one[at * RATE : (at + 4) * RATE] for at in (0, 4, 8) for one in (own, other)]
    return {
        ALONE: own,
        "the same on a telephone line": random_line(own, random),
        JOINED: joined,
        "the same on one telephone line": random_line(joined, random),
        "two speakers in turns of 4 s": np.concatenate(turns),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    bench, random = bench_folder(parser.parse_args().work, "eval"), np.random.default_rng(0)
    trials = [line.split() for line in (bench / "long.txt").read_text().splitlines()]
    impostors = {}
    for label, first, second in random.permutation(trials):
        if label == "0":
            impostors |= {first: second, second: first}
    flags, system = {}, System.load()
    network = checking_network(system.extractor.matchers)
    for pair in sorted(impostors.items()):
        own, other = (soundfile.read(bench / name, dtype="float32")[0] for name in pair)
        for name, samples in recordings(own, other, random).items():
            windows = voice_windows(
                Sample(load_recording((samples, RATE)), system.detector), network
            )
            flags.setdefault(name, []).append(two_voices(windows, network) is not None)
    rows = [
        [name, f"{sum(one)} of {len(one)}", f"{np.mean(one):.1%}"] for name, one in flags.items()
    ]
    print_table(["recordings", "flagged", ""], rows)
    return bool(np.mean(flags[ALONE]) > 0.02 or np.mean(flags[JOINED]) < 0.9)


if __name__ == "__main__":
    sys.exit(main())
