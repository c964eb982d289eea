"""Diarization error, refusals of mixes, grouping, and the speed of diarizing and searching.

    python benchmarks/diarization.py WORK [PART...] [--system SYSTEM] [--senko PYTHON]

WORK is as for `panel.py`. The parts are errors, singles, threshold, group, speed, length and query;
by default all. PYTHON is an interpreter that has senko and kaldi-native-fbank. The figures are
written into docs/conversations.md: all for `default`, and the errors for `campplus`. The exit
status is 1 if a target is missed.
"""

import argparse
import csv
import gzip
import os
import subprocess
import sys
import tempfile
import time
from itertools import combinations, cycle
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile
from panel import MAIN_ROWS, SYSTEMS
from panel_conversations import build_conversations
from panel_corpora import utterances_of
from panel_trials import bench_folder, trial_list
from peers import SHARED
from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate
from speed import ENVIRONMENT, RATE, voxfuse as run_voxfuse
from tables import ROOT, publish, published

import voxfuse
from voxfuse.io.corpora.archive import Archive
from voxfuse.tasks import diarize_many, indexing
from voxfuse.tasks.archives import GROUP_LOG10_LR

NAMES = {"eval": "readers", "studio": "actors", "meetings": "meetings"}
TARGETS = {"eval": (7, 4), "studio": (14, 8), "meetings": (35, 30)}
"""The most diarization error in %, for the default and for a system with CAM++."""
PRECISION, RECALL = 0.95, 0.8
SENKO = """
import sys, time
import kaldi_native_fbank as kaldi, numpy as np, senko, soundfile

# senko's compiled filterbank does not run on every processor.
def filterbank(self, path, segments):
    samples, rate = soundfile.read(path, dtype="float32")
    options = kaldi.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
    bank = kaldi.OnlineFbank(options)
    bank.accept_waveform(rate, samples)
    frames = np.array([bank.get_frame(row) for row in range(bank.num_frames_ready)])
    cuts = [frames[max(int(100 * start), 0) : int(100 * end) - 2] for start, end in segments]
    sizes = np.array([len(cut) for cut in cuts])
    flat = np.concatenate([(cut - cut.mean(axis=0)).ravel() for cut in cuts])
    return flat, sizes, 80 * (sizes.cumsum() - sizes), 80

senko.Diarizer._extract_fbank_features = filterbank
senko.Diarizer.use_gpu_fbank = property(lambda self: True, lambda self, value: None)  # not loaded
diarizer = senko.Diarizer(device="cpu", vad="silero", warmup=False)
diarizer.logical_cores = 1
for path in sys.argv[1:]:
    start = time.process_time()
    assert diarizer.diarize(path)["merged_segments"]
print(time.process_time() - start)
"""


def conversations(work, corpus):
    if corpus == "meetings":
        return sorted((SHARED / "data/meetings").glob("*.opus"))
    if not (folder := work / f"conversations-{corpus}").joinpath("talk9.rttm").exists():
        build_conversations(utterances_of(corpus), folder)
    return sorted(folder.glob("*.wav"))


def passages(work, corpus):
    return sorted((bench_folder(work, corpus) / "long").glob("*.wav"))


def record(options, *rows):
    """Replace these rows in the manual's table of single figures."""
    is_standard = options.system_name == "default" and options.every == 1
    header, old = published("conversations-figures")
    figures = dict(old if is_standard else ()) | dict(rows)
    publish("conversations-figures", header, figures.items(), standard=is_standard)


def errors(options):
    title = SYSTEMS.get(options.system_name, options.system_name)
    rows, refusals, is_met = [], [], True
    for corpus, targets in TARGETS.items():
        metric, counts = DiarizationErrorRate(collar=0.5), []
        paths = conversations(options.work, corpus)
        results = diarize_many(paths, system=options.system, jobs=options.jobs)
        for path, found in zip(paths, results, strict=True):
            (truth,) = load_rttm(path.with_suffix(".rttm")).values()
            turns = Annotation()
            for turn in found.turns:
                turns[Segment(turn.start, turn.end)] = turn.speaker
            metric(truth, turns, uem=Timeline([Segment(0, found.seconds)]))
            counts.append((len(truth.labels()), len(found.speakers)))
        right = [true == found for true, found in counts]
        refused = [found > 1 for true, found in counts if true > 1]
        rates = abs(metric), metric["confusion"] / metric["total"]
        shares = (f"{sum(flags)} of {len(flags)}" for flags in (right, refused))
        rows.append([title, NAMES[corpus], *(f"{100 * rate:.1f}" for rate in rates), *shares])
        refusals += refused
        is_met &= 100 * abs(metric) <= targets["pretrained" in options.system.cues]
    header, old = published("conversations-errors")
    rows += [row for row in old if row[0] != title]
    rows.sort(key=lambda row: row[0] != SYSTEMS["default"])
    publish("conversations-errors", header, rows, standard=options.system_name in SYSTEMS)
    return is_met and np.mean(refusals) >= 0.95


def singles(options):
    def refused(*rows):
        flags = []
        for row in rows:
            trials = trial_list(options.work, *row)
            names = {name for line in trials.read_text().splitlines() for name in line.split()[1:]}
            paths = [trials.parent / name for name in sorted(names)[:: options.every]]
            results = diarize_many(paths, system=options.system, jobs=options.jobs)
            found = [len(getattr(result, "speakers", ())) > 1 for result in results]
            print(f"{', '.join(row)}: {sum(found)} of {len(found)}")
            flags += found
        return flags

    panel, long = refused(*MAIN_ROWS), refused(("eval", "long"))
    record(
        options,
        ("Single speakers refused: the panel", f"{sum(panel)} of {len(panel):,}"),
        ("Single speakers refused: 30 s passages", f"{sum(long)} of {len(long)}"),
    )
    return np.mean(panel) <= 0.01


def grouped(paths, options, **settings):
    """Return pairwise precision and recall. A passage with several voices counts as its first."""
    found = voxfuse.group(paths, system=options.system, jobs=options.jobs, **settings)
    labels = {path: path for path in paths}
    for number, names in enumerate(found.groups):
        labels |= {Path(name.removesuffix("@voice1")): number for name in names}
    pairs = list(combinations(paths, 2))
    same = {(a, b) for a, b in pairs if a.name.split("-")[0] == b.name.split("-")[0]}
    joined = {(a, b) for a, b in pairs if labels[a] == labels[b]}
    return tuple(len(same & joined) / max(len(among), 1) for among in (joined, same))


def threshold(options):
    """`group`'s default is the lowest threshold that joins no two people in training speech.

    The passages are those of the readers that the network has not met.
    """
    with gzip.open(ROOT / "default_system/network-files.csv.gz", "rt") as file:
        met = {row["speaker"] for row in csv.DictReader(file) if row["corpus"] == "librispeech"}
    paths = [path for path in passages(options.work, "train") if path.name.split("-")[0] not in met]
    good = []
    for value in np.arange(-0.5, 2.3, 0.25):
        precision, recall = grouped(paths, options, threshold=value)
        print(f"threshold {value:.2f}: precision {precision:.3f}, recall {recall:.3f}")
        good += [value] * (precision == 1)
    print(f"{len(paths)} passages; the lowest with no wrong join is {min(good):.2f}")
    return min(good) == GROUP_LOG10_LR


def group(options):
    precision, recall = grouped(passages(options.work, "eval"), options)
    record(options, ("`group`: pairwise precision, recall", f"{precision:.2f}, {recall:.2f}"))
    return precision >= PRECISION and recall >= RECALL


def speed(options):
    """Processor time on one conversation, after each program has run on a short one."""
    paths = [conversations(options.work, corpus)[0] for corpus in ("studio", "eval")]
    for path in paths:
        start = time.process_time()
        length = voxfuse.diarize(path, system=options.system, jobs=1).seconds
    ours = time.process_time() - start
    record(options, ("Speed on one core, times real time", f"{length / ours:.0f}"))
    if not options.senko:
        return True
    output = subprocess.check_output([options.senko, "-c", SENKO, *paths], env=ENVIRONMENT)
    theirs = float(output.split()[-1])
    record(options, ("Times as fast as senko 0.2.2", f"{theirs / ours:.1f}"))
    return theirs >= 10 * ours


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
    print(f"{done.output.splitlines()[0]}; {done.processor_s:.0f} s of processor time")
    record(options, ("Peak memory for 3 hours, MB", f"{done.peak_mb:.0f}"))
    return done.peak_mb < 1000


def query(options):
    """Processor time of the whole command, on 100 hours of copies of one recording's analysis."""
    asked, is_met = ROOT / "examples/john-1.flac", True
    for title, sample in (
        ("conversations", conversations(options.work, "eval")[0]),
        ("30 s passages", passages(options.work, "eval")[0]),
    ):
        found = indexing._analyse(options.system.extractor, Archive([sample]).recordings[0])
        with tempfile.TemporaryDirectory() as folder:
            (archive := Path(folder, "archive")).mkdir()
            for number in range(round(100 * 3600 / found.seconds)):
                (archive / f"{number}.wav").touch()
            cache = {"VOXFUSE_CACHE": f"{folder}/cache"}
            with (
                mock.patch.dict(os.environ, cache),
                mock.patch.dict(ENVIRONMENT, cache),
                mock.patch.object(indexing, "_analyse", lambda *_, found=found: found),
            ):
                voxfuse.search(asked, archive, system=options.system, jobs=1)
                command = ["search", asked, archive, "--system", options.system_name]
                seconds = min(run_voxfuse(*command).processor_s for _ in range(3))
        record(options, (f"`search` in 100 indexed hours of {title}, s", f"{seconds:.1f}"))
        is_met &= seconds < 2
    return is_met


PARTS = {part.__name__: part for part in (errors, singles, threshold, group, speed, length, query)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", metavar="part")
    parser.add_argument("--system", dest="system_name", default="default")
    parser.add_argument("--senko")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--every", type=int, default=1, help="take every Nth single speaker's file")
    options = parser.parse_args()
    options.system = voxfuse.System.load(options.system_name)
    missed = [part for part in options.parts or PARTS if not PARTS[part](options)]
    return f"Targets were missed in: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
