"""Diarization error, refusals of mixes, grouping, and the speed of diarizing and searching.

    python benchmarks/diarization.py WORK [PART...] [--system SYSTEM] [--senko PYTHON]

WORK is as for `panel.py`. The parts are errors, singles, group, speed, length and query; by
default all. PYTHON is an interpreter that has senko. The exit status is 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import combinations, cycle
from pathlib import Path
from unittest import mock

import soundfile
from panel import ROWS, bench_folder, trial_list
from peers import SHARED
from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate
from speed import ENVIRONMENT, RATE, median, voxfuse as run_voxfuse

import voxfuse
from voxfuse.cli.output import print_table
from voxfuse.io.archive import Archive
from voxfuse.tasks import diarize_many, indexing

TARGETS = {"eval": (7, 4), "studio": (14, 8), "meetings": (35, 30)}
"""The most diarization error in %, for the default and for a system with CAM++."""
SENKO = """
import sys, time, senko, torch
diarizer = senko.Diarizer(device="cpu", vad="silero", warmup=False)
for _ in range(2):
    torch.set_num_threads(1)
    start = time.process_time()
    diarizer.diarize(sys.argv[1])
print(time.process_time() - start)
"""


def conversations(work, corpus):
    if corpus == "meetings":
        return sorted((SHARED / "data/meetings").glob("*.opus"))
    if not (folder := work / f"conversations-{corpus}").joinpath("talk9.rttm").exists():
        tool = [SHARED / "tools/make_conversations.py", SHARED / "data/speech" / corpus, folder]
        subprocess.run([sys.executable, *tool], check=True, stdout=sys.stderr)
    return sorted(folder.glob("*.wav"))


def errors(options):
    mixes = []
    for corpus, targets in TARGETS.items():
        metric, paths, counted = (
            DiarizationErrorRate(collar=0.5),
            conversations(options.work, corpus),
            0,
        )
        for path, found in zip(paths, diarize_many(paths, system=options.system), strict=True):
            (truth,) = load_rttm(path.with_suffix(".rttm")).values()
            turns = Annotation()
            for turn in found.turns:
                turns[Segment(turn.start, turn.end)] = turn.speaker
            metric(truth, turns, uem=Timeline([Segment(0, found.seconds)]))
            counted += len(truth.labels()) == len(found.speakers)
            if len(truth.labels()) > 1:
                mixes.append((corpus, len(found.speakers) > 1))
        parts = (
            f"{part} {100 * metric[part] / metric['total']:.1f}"
            for part in ("missed detection", "false alarm", "confusion")
        )
        rate, target = 100 * abs(metric), targets["pretrained" in options.system.cues]
        yield f"{corpus}: error rate, %", f"{rate:.1f} ({', '.join(parts)})", rate <= target
        yield f"{corpus}: speakers counted rightly", f"{counted} of {len(paths)}", True
    for corpus in TARGETS:
        refused = [is_refused for name, is_refused in mixes if name == corpus]
        is_met = sum(refused) >= 0.95 * len(refused)
        yield f"{corpus}: mixes refused", f"{sum(refused)} of {len(refused)}", is_met


def singles(options):
    refused = total = 0
    for corpus, condition in [*ROWS, ("eval", "long")]:
        trials = trial_list(options.work, corpus, condition)
        names = {name for line in trials.read_text().splitlines() for name in line.split()[1:]}
        names = sorted(names)[:: options.every]
        results = diarize_many([trials.parent / name for name in names], system=options.system)
        count = sum(len(getattr(found, "speakers", ())) > 1 for found in results)
        refused, total = refused + count, total + len(names)
        yield f"{corpus}, {condition}: refused", f"{count} of {len(names)}", True
    yield "single speakers refused", f"{refused} of {total}", refused <= 0.01 * total


def group(options):
    """A passage that was taken for several voices is judged by its first."""
    passages = sorted((bench_folder(options.work, "eval") / "long").glob("*.wav"))
    labels = {path: path for path in passages}
    for number, names in enumerate(voxfuse.group(passages, system=options.system).groups):
        labels |= {Path(name.removesuffix("@voice1")): number for name in names}
    pairs = list(combinations(passages, 2))
    same = {(a, b) for a, b in pairs if a.name.split("-")[0] == b.name.split("-")[0]}
    joined = {(a, b) for a, b in pairs if labels[a] == labels[b]}
    precision, recall = (len(same & joined) / len(among) for among in (joined, same))
    yield "group: pairwise precision", f"{precision:.3f}", precision >= 0.95
    yield "group: pairwise recall", f"{recall:.3f}", recall >= 0.8


def speed(options):
    """Processor time on one conversation, after a first run of each."""
    path = conversations(options.work, "studio")[0]
    for _ in range(2):
        start = time.process_time()
        length = voxfuse.diarize(path, system=options.system, jobs=1).seconds
    ours = time.process_time() - start
    yield "times real time, one core", f"{length / ours:.0f}", True
    if options.senko:
        output = subprocess.check_output([options.senko, "-c", SENKO, path], env=ENVIRONMENT)
        theirs = float(output.split()[-1])
        yield "senko: times real time", f"{length / theirs:.1f}", True
        yield "times as fast as senko", f"{theirs / ours:.1f}", theirs >= 10 * ours


def length(options):
    """Three hours, made of the wideband conversations over and over."""
    paths = [p for p in conversations(options.work, "eval") if soundfile.info(p).samplerate == RATE]
    with tempfile.TemporaryDirectory() as folder:
        with soundfile.SoundFile(long := f"{folder}/long.wav", "w", RATE, 1) as file:
            for path in cycle(paths):
                file.write(soundfile.read(path, 3 * 3600 * RATE - file.frames, dtype="int16")[0])
                if file.frames == 3 * 3600 * RATE:
                    break
        done = run_voxfuse("diarize", long, "--system", options.system_name)
    yield "3 hours: seconds, and voices", f"{done.seconds:.0f}, {done.output.split()[1]}", True
    yield "3 hours: peak memory, MB", f"{done.peak_mb:.0f}", done.peak_mb < 1000


def query(options):
    """The whole command, on an index whose files all have the analysis of one real recording."""
    examples = Path(__file__).parents[1] / "examples"
    for title, count, sample in (
        ("2,400 calls", 2400, conversations(options.work, "eval")[0]),
        ("12,000 passages", 12_000, next((bench_folder(options.work, "eval") / "long").iterdir())),
    ):
        found = indexing._analyse(options.system.extractor, Archive([sample]).recordings[0])
        with tempfile.TemporaryDirectory() as folder:
            (archive := Path(folder, "archive")).mkdir()
            for number in range(count):
                (archive / f"{number}.wav").touch()
            cache = {"VOXFUSE_CACHE": f"{folder}/cache"}
            with (
                mock.patch.dict(os.environ, cache),
                mock.patch.dict(ENVIRONMENT, cache),
                mock.patch.object(indexing, "_analyse", lambda *_, found=found: found),
            ):
                asked = examples / "john-1.flac"
                hours = voxfuse.search(asked, archive, system=options.system, jobs=1).hours
                start = time.perf_counter()
                voxfuse.search(asked, archive, system=options.system)
                call = time.perf_counter() - start
                command = ["search", asked, archive, "--system", options.system_name]
                seconds = median([run_voxfuse(*command) for _ in range(3)]).seconds
                other = median([run_voxfuse("compare", asked, asked) for _ in range(3)]).seconds
        figure = f"{seconds:.2f} ({seconds / other:.2f} of a compare); {call:.2f} in Python"
        yield f"query on {title}, {hours:.0f} hours: seconds", figure, seconds < 2


PARTS = {part.__name__: part for part in (errors, singles, group, speed, length, query)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", metavar="part")
    parser.add_argument("--system", dest="system_name", default="default")
    parser.add_argument("--senko")
    parser.add_argument("--every", type=int, default=1, help="take every Nth single speaker's file")
    options = parser.parse_args()
    options.system = voxfuse.System.load(options.system_name)
    rows = [row for part in options.parts or PARTS for row in PARTS[part](options)]
    cells = [[title, figure, "" if is_met else "missed"] for title, figure, is_met in rows]
    print_table(["", "measured", "target"], cells)
    return not all(is_met for *_, is_met in rows)


if __name__ == "__main__":
    sys.exit(main())
