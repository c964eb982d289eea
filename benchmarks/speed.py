"""Speed and peak memory beside Praat, sherpa-onnx, Resemblyzer and scikit-learn, and at scale.

    python benchmarks/speed.py [PART...]

The parts are peers, start, cores, length and trials; by default all. Both sides of each ratio run
on the same audio, with one thread to a process and no analysis cache. Run it on an idle machine.
The exit status is 1 if a target is missed.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import cycle
from operator import attrgetter
from pathlib import Path

import soundfile
from peers import SHARED

from voxfuse.cli.output import print_table

HERE = Path(__file__).parent
SPEECH = sorted((SHARED / "data/speech/eval").rglob("*.opus"))
RATE = 16_000
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
LIMIT_MB = 1000


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    output: str = ""

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.peak_mb:.0f} MB"


@dataclass(frozen=True)
class Row:
    title: str
    ours: Run
    other: Run | None
    figure: float
    least: float = -math.inf
    most: float = math.inf

    def cells(self):
        limits = {"at least": self.least, "at most": self.most}
        target = "".join(f"{word} {at:g}" for word, at in limits.items() if math.isfinite(at))
        figure = f"{self.figure:.{2 if self.figure < 100 else 0}f}"
        return [self.title, str(self.ours), str(self.other or ""), figure, target]


def run(*arguments):
    """The time on the clock, and the peak of the largest process."""
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = subprocess.Popen(command, stdout=out, stderr=err, env=ENVIRONMENT)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        if process.returncode:
            sys.exit(err.read())
        return Run(seconds, usage.ru_maxrss * 1024 / 1e6, out.read())


def voxfuse(*arguments):
    return run("-m", "voxfuse", *arguments)


def job(name, files):
    done = run(HERE / "speed_jobs.py", name, *files)
    return Run(float(done.output.split()[-1]), done.peak_mb)


def median(runs):
    return sorted(runs, key=lambda one: one.seconds)[len(runs) // 2]


def as_wav(paths, work):
    for path in paths:
        if not (copy := work / f"{path.stem}.wav").exists():
            soundfile.write(copy, *soundfile.read(path, 10**7))
        yield copy


def peers(work):
    """The jobs take turns, and each counts with its fastest round: other work only slows it."""
    files = list(as_wav(SPEECH[::16], work))
    inputs = dict.fromkeys(["references", "sherpa-onnx", "Resemblyzer", "voice quality"], files)
    inputs |= {"Praat": files, "EM": range(3), "scikit-learn": range(3)}
    rounds = [{name: job(name, own) for name, own in inputs.items()} for _ in range(3)]
    best = {name: min((one[name] for one in rounds), key=attrgetter("seconds")) for name in inputs}
    for title, own, peer, least in [
        ("File to references, times as fast as sherpa-onnx", "references", "sherpa-onnx", 1.5),
        (
            "File to references, times as fast as Resemblyzer",
            "references",
            "Resemblyzer",
            -math.inf,
        ),
        ("Pitch to shimmer, times as fast as Praat", "voice quality", "Praat", 20),
        ("3 EM steps, times as fast as scikit-learn", "EM", "scikit-learn", 4),
    ]:
        yield Row(title, best[own], best[peer], best[peer].seconds / best[own].seconds, least=least)
    seconds = sum(soundfile.info(file).duration for file in files)
    for name in ("references", "voice quality"):
        yield Row(f"Times real time: {name}", best[name], None, seconds / best[name].seconds)


def start(work):
    files = sorted((HERE.parent / "examples").glob("john-?.flac"))
    pairs = [(voxfuse("compare", *files), run(HERE / "peers.py", *files)) for _ in range(10)]
    ours, theirs = map(median, zip(*pairs[1:], strict=True))
    title = "A whole compare, times a sherpa-onnx script"
    yield Row(title, ours, theirs, ours.seconds / theirs.seconds, most=1.5)


def trial_list(work, enrolments, probes):
    with (work / "trials.txt").open("w") as trials:
        for row, enrolment in enumerate(enrolments):
            trials.writelines(
                f"{int(row == at)} {enrolment} {probe}\n" for at, probe in enumerate(probes)
            )
    return "evaluate", work / "trials.txt", "--no-cache", "--scores", work / "scores.csv"


def cores(work):
    speech = sorted((SHARED / "data/speech/train").rglob("*.opus"))
    command = trial_list(work, speech[:4], speech)
    one, two = (voxfuse(*command, "--jobs", jobs) for jobs in (1, 2))
    yield Row("evaluate on two cores, times one", two, one, one.seconds / two.seconds, least=1.7)


def length(work):
    known = next(as_wav(SPEECH, work))
    for minutes in (18, 180):
        with soundfile.SoundFile(work / f"{minutes}.wav", "w", RATE, 1) as file:
            for part in cycle(as_wav(SPEECH[:100], work)):
                file.write(soundfile.read(part, minutes * 60 * RATE - file.frames)[0])
                if file.frames == minutes * 60 * RATE:
                    break
    for name, *before in [("compare", known), ("analyze", "--no-cache")]:
        short, long = (
            voxfuse(name, *before, f"{work}/{minutes}.wav@one-voice") for minutes in (18, 180)
        )
        ratio = long.seconds / short.seconds
        yield Row(f"{name}: 3 hours, times 18 minutes", long, short, ratio, most=11)
        yield Row(f"{name}: 3 hours, MB", long, None, long.peak_mb, most=LIMIT_MB)


def trials(work):
    cuts = [f"{file.name}@{at}-{at + 2}" for file in as_wav(SPEECH, work) for at in (0, 1)][:1000]
    done = voxfuse(*trial_list(work, cuts, cuts), "--jobs", 1)
    yield Row(f"evaluate: {len(cuts) ** 2:,} trials, MB", done, None, done.peak_mb, most=LIMIT_MB)


PARTS = {part.__name__: part for part in (peers, start, cores, length, trials)}


def main(names):
    if not set(names) <= PARTS.keys():
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as work:
        rows = [row for name in names or PARTS for row in PARTS[name](Path(work))]
    print_table(["", "voxfuse", "beside", "figure", "target"], map(Row.cells, rows))
    missed = [row.title for row in rows if not row.least <= row.figure <= row.most]
    for title in missed:
        print("missed:", title)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
