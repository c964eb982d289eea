"""What calibrating on half of a corpus's speakers does for the other half's `mismatch` trials.

    python benchmarks/calibration.py WORK [--corpus eval|accented] [--jobs N]

WORK keeps the benchmark's audio. Each half takes its turn, and is calibrated in two ways: on its
clean and telephone recordings (--known, --questioned), and on its clean ones alone, made like one
telephone recording (--like). The exit status is 1 if a target is missed.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from panel import bench_folder
from peers import SHARED

import voxfuse
from voxfuse.cli.output import print_table
from voxfuse.evaluation.metrics import cllr, eer, min_cllr
from voxfuse.io.corpus import Corpus, Entry, read_corpus
from voxfuse.io.source import Source
from voxfuse.training.calibration import calibrate

LARGEST_GAP = 0.08


def halves(speech):
    """Deal the speakers in turn, by sex and number of sessions; give each half's sexes by name."""
    sessions = defaultdict(set)
    for entry in read_corpus(speech):
        sessions[entry.speaker, entry.sex].add(entry.session)
    order = sorted(sessions, key=lambda key: (key[1], len(sessions[key]), key[0]))
    return dict(order[::2]), dict(order[1::2])


def population(bench, sexes):
    entries = []
    for path in sorted([*bench.glob("clean/*.wav"), *bench.glob("phone/*.wav")]):
        speaker, session, _ = path.stem.split("-")
        if speaker in sexes:
            labels = (session.strip("x"), sexes[speaker], path.parent.name)
            entries.append(Entry(Source.parse(path), speaker, *labels))
    return Corpus("half", tuple(entries))


def systems(corpus, jobs):
    calls = [entry.source.path for entry in corpus if entry.condition == "phone"]
    typical = sorted(calls, key=lambda path: path.stat().st_size)[len(calls) // 2]
    shared = {"system": "default", "known": "clean", "jobs": jobs}
    yield "default", voxfuse.System.load("default")
    yield "--questioned", calibrate(corpus, questioned="phone", **shared)
    yield "--like", calibrate(corpus, questioned="clean", like=typical, **shared)


def write_trials(path, bench, speakers):
    lines = (bench / "mismatch.txt").read_text().splitlines(keepends=True)
    path.write_text(
        "".join(
            line
            for line in lines
            if all(Path(name).name.split("-")[0] in speakers for name in line.split()[1:])
        )
    )
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--corpus", choices=["eval", "accented"], default="eval")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()

    bench = bench_folder(options.work, options.corpus)
    first, second = halves(SHARED / "data/speech" / options.corpus)
    rows, missed = [], []
    for half, (fitted, tested) in {"A": (second, first), "B": (first, second)}.items():
        trials = write_trials(options.work / f"{options.corpus}-{half}.txt", bench, tested)
        costs = {}
        for name, system in systems(population(bench, fitted), options.jobs):
            table = voxfuse.score_trials(trials, root=bench, system=system, jobs=options.jobs)
            ranks = table.ranking("log10_lr"), table.is_target
            cost, least = cllr(table.columns["log10_lr"], table.is_target), min_cllr(*ranks)
            costs[name] = cost
            counts = f"{table.is_target.sum()} / {np.sum(~table.is_target)}"
            figures = [f"{value:.3f}" for value in (cost, least, cost - least)]
            rows.append([f"{half}: {name}", counts, f"{eer(*ranks):.1%}", *figures])
            print(*rows[-1], file=sys.stderr)
            if cost > costs["default"]:
                missed.append(f"{half}, {name}: Cllr is worse than the default's")
            if name != "default" and options.corpus == "eval" and cost - least > LARGEST_GAP:
                missed.append(f"{half}, {name}: Cllr is more than {LARGEST_GAP} above minCllr")
    print_table([options.corpus, "targets / impostors", "EER", "Cllr", "minCllr", "gap"], rows)
    for line in missed:
        print("missed:", line)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
