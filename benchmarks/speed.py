"""Speed and peak memory beside Praat, sherpa-onnx and scikit-learn, and at scale.

    python benchmarks/speed.py [PART...]

The parts are peers, scale and cores; by default all. `peers` needs the system `campplus`. Both
sides of each ratio run on the same audio, with one thread to a process and no analysis cache. Run
it on an idle machine. The exit status is 1 if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from statistics import median

import soundfile
from peers import SHARED
from tables import publish

HERE = Path(__file__).parent
SPEECH = sorted((SHARED / "data/speech/eval").rglob("*.opus"))
RATE = 16_000
ENVIRONMENT = os.environ | {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "VOXFUSE_SYSTEM": "default",
}
LIMIT_MB = 1000


@dataclass(frozen=True)
class Run:
    seconds: float
    """On the clock."""
    processor_s: float
    peak_mb: float
    """Of the largest process."""
    output: str


def run(*arguments):
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = subprocess.Popen(command, stdout=out, stderr=err, env=ENVIRONMENT)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        if process.returncode:
            sys.exit(err.read())
        return Run(
            seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, out.read()
        )


def voxfuse(*arguments):
    return run("-m", "voxfuse", *arguments)


def as_wav(paths, work):
    for path in paths:
        if not (copy := work / f"{path.stem}.wav").exists():
            soundfile.write(copy, *soundfile.read(path, 10**7))
        yield copy


def fastest(files):
    """The jobs take turns, and each counts with its fastest round: other work only slows it."""
    inputs = dict.fromkeys(["default", "campplus", "sherpa-onnx", "voice quality", "Praat"], files)
    inputs |= {"EM": range(3), "scikit-learn": range(3)}
    rounds = [
        [
            float(run(HERE / "speed_jobs.py", name, *own).output.split()[-1])
            for name, own in inputs.items()
        ]
        for _ in range(3)
    ]
    return dict(zip(inputs, map(min, zip(*rounds, strict=True)), strict=True))


def whole_processes():
    """The median times on the clock, after one run that is not counted."""
    files = sorted((HERE.parent / "examples").glob("john-?.flac"))
    pairs = [
        (voxfuse("compare", *files).seconds, run(HERE / "peers.py", *files).seconds)
        for _ in range(10)
    ]
    return dict(
        zip(
            ["compare", "sherpa-onnx script"],
            map(median, zip(*pairs[1:], strict=True)),
            strict=True,
        )
    )


def peers(work):
    files = list(as_wav(SPEECH[::16], work))
    speech = f"{sum(soundfile.info(file).duration for file in files):.0f} s of speech"
    seconds, rows = fastest(files) | whole_processes(), []
    for title, ours, theirs, least in [
        (f"default system, all cues, {speech}", "default", "sherpa-onnx", 4.5),
        ("CAM++ system, all cues, the same speech", "campplus", "sherpa-onnx", 1 / 1.25),
        ("default system, a whole `compare` process", "compare", "sherpa-onnx script", 1 / 1.5),
        ("pitch with a set range, jitter and shimmer", "voice quality", "Praat", 30),
        ("training a Gaussian mixture, three steps", "EM", "scikit-learn", 4),
    ]:
        ratio = seconds[theirs] / seconds[ours]
        other = f"{theirs.replace('onnx', 'onnx CAM++')}: {seconds[theirs]:.2f} s"
        words = f"{ratio:.1f} times as fast" if ratio >= 1 else f"{1 / ratio:.2f} times as long"
        rows.append([title, f"{seconds[ours]:.2f} s", other, words])
        yield title, ratio >= least
    publish("speed", ["Job", "voxfuse", "Other tool", "Ratio"], rows, standard=True)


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
    print(f"evaluate on two cores is {one.seconds / two.seconds:.2f} times as fast as on one")
    yield "two cores", one.seconds >= 1.7 * two.seconds


def long_recording(work, minutes):
    with soundfile.SoundFile(work / f"{minutes}.wav", "w", RATE, 1) as file:
        for part in cycle(as_wav(SPEECH[:100], work)):
            file.write(soundfile.read(part, minutes * 60 * RATE - file.frames)[0])
            if file.frames == minutes * 60 * RATE:
                break
    return f"{file.name}@one-voice"


def scale(work):
    known, runs = next(as_wav(SPEECH, work)), {}
    recordings = [long_recording(work, minutes) for minutes in (18, 180)]
    for name, *before in [("compare", known), ("analyze", "--no-cache")]:
        short, long = (voxfuse(name, *before, recording) for recording in recordings)
        runs |= {f"`{name}`, 18 minutes": short, f"`{name}`, 3 hours": long}
        yield f"{name} grows with the length", long.processor_s <= 11 * short.processor_s
    cuts = [f"{file.name}@{at}-{at + 2}" for file in as_wav(SPEECH[:500], work) for at in (0, 1)]
    title = f"`evaluate`, {len(cuts) ** 2:,} trials among {len(cuts):,} clips"
    runs[title] = voxfuse(*trial_list(work, cuts, cuts), "--jobs", 1)
    yield from ((f"memory of {job}", done.peak_mb <= LIMIT_MB) for job, done in runs.items())
    rows = [
        [job, f"{done.processor_s:.0f} s", f"{done.peak_mb:.0f} MB"] for job, done in runs.items()
    ]
    publish("speed-scale", ["Default system", "Processor time", "Peak memory"], rows, standard=True)


PARTS = {part.__name__: part for part in (peers, scale, cores)}


def main(names):
    if not set(names) <= PARTS.keys():
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as work:
        targets = [target for name in names or PARTS for target in PARTS[name](Path(work))]
    missed = [title for title, is_met in targets if not is_met]
    for title in missed:
        print("missed:", title)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
