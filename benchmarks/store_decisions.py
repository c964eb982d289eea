"""How often `verify` and `identify` err on each corpus, with default settings.

    OMP_NUM_THREADS=1 python benchmarks/store_decisions.py WORK [--system SYSTEM]

WORK keeps the panel's audio, as for `panel.py`. Three clean clips of each speaker are enrolled, and
impostors have the claimed speaker's sex. The exit status is 1 if a target is missed.
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from panel import bench_folder

from voxfuse import Store, System
from voxfuse.cli.output import print_table
from voxfuse.io.corpus import read_corpus
from voxfuse.io.source import Source
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.store.cohort import VoiceScores
from voxfuse.store.errors import OddRecordingError
from voxfuse.store.thresholds import DEFAULT_FAR

SPEECH = Path(os.environ.get("VOXFUSE_SHARED", "../shared")) / "data/speech"
CORPORA = ("eval", "studio", "german", "children", "accented")
ENROLLED_FILES, PROBES_PER_SESSION = 3, 4
HEADER = [
    "Corpus",
    "True, all enrolled",
    "Impostors, all enrolled",
    "Strangers, the rest enrolled",
    "True, alone",
    "Impostors, alone",
    "Impostors, others added",
    "Impostors, among others only",
    "Named rightly",
    "Named wrongly",
    "Strangers named",
]


def split(corpus):
    """Enrol three files of a speaker's first session, and probe with the other sessions.

    Without sessions, probe with the other files. Returns files by speaker, and (speaker, file).
    """
    sessions = defaultdict(lambda: defaultdict(list))
    for entry in read_corpus(SPEECH / corpus):
        sessions[entry.speaker][entry.session].append(entry.source)
    return split_sessions(sessions)


def split_sessions(sessions):
    known, probes = {}, []
    for speaker, own in sessions.items():
        first, *others = own.values()
        known[speaker] = first[:ENROLLED_FILES]
        later = [file for session in others for file in session[:PROBES_PER_SESSION]]
        probes += [(speaker, file) for file in (first[ENROLLED_FILES:] if "" in own else later)]
    return known, probes


def enrol(store, known):
    refused = 0
    for speaker, files in known.items():
        try:
            store.enroll(speaker, files)
        except OddRecordingError:
            refused += 1
            store.enroll(speaker, files, force=True)
    print(f"{len(known)} speakers enrolled; {refused} needed force", flush=True)


def share(label, flags):
    flags = list(flags)
    print(f"  {label}: {sum(flags)} of {len(flags)}, {sum(flags) / len(flags):.1%}", flush=True)
    return sum(flags) / len(flags)


def extracted(system, corpus, work):
    """Return the extractions to enrol by speaker, the (speaker, extraction) probes, and sexes."""
    sessions, cache = defaultdict(lambda: defaultdict(list)), AnalysisCache.open()
    for file in sorted((bench_folder(work, corpus) / "clean").iterdir()):
        speaker, session, _ = file.stem.rsplit("-", 2)
        if (found := system.extractor.extract(Source.parse(file), cache=cache)).voice:
            sessions[speaker]["" if session == "x" else session].append(found)
    sexes = {entry.speaker: entry.sex for entry in read_corpus(SPEECH / corpus)}
    return *split_sessions(sessions), sexes


def pooled(system, known):
    return [system.extractor.pool([each.voiceprint for each in own]) for own in known.values()]


def verify_rates(store, known, probes, sexes, outsiders):
    """Decide every trial from one table of scores, and check some against `Store.verify`.

    `outsiders` are the voices of other corpora, which stand for a hostile enrolment.
    """
    system, names = store.system, list(known)
    voices = [each.voiceprint for _, each in probes]
    scores = VoiceScores.of(system, pooled(system, known) + outsiders, voices)
    rows, owners = np.arange(len(names)), [names.index(name) for name, _ in probes]
    targets = list(zip(owners, range(len(probes)), strict=True))
    impostors = [
        (row, probe)
        for owner, probe in targets
        for row in rows
        if row != owner and sexes[names[row]] == sexes[names[owner]]
    ]
    foreign = len(rows) + np.arange(len(outsiders))
    cohorts = {
        "all": lambda row, probe: rows[rows != row],
        "rest": lambda row, probe: rows[(rows != row) & (rows != owners[probe])],
        "alone": lambda row, probe: rows[:0],
        "flooded": lambda row, probe: np.r_[rows[rows != row], foreign],
        "outsiders": lambda row, probe: foreign,
    }

    def accepts(cohort, row, probe):
        others = cohorts[cohort](row, probe)
        return scores.accepts(DEFAULT_FAR, row, probe, claimed=row, others=others)

    checked = [*targets[::8], *sorted(impostors, key=lambda trial: scores.unbounded[trial])[-10:]]
    results = [store.verify(names[row], probes[probe][1], remember=False) for row, probe in checked]
    share(
        "decided as the store decides",
        (
            each.accepted == accepts("all", *trial)
            for each, trial in zip(results, checked, strict=True)
        ),
    )
    columns = [("all", targets), ("all", impostors), ("rest", impostors), ("alone", targets)]
    columns += [("alone", impostors), ("flooded", impostors), ("outsiders", impostors)]
    print(f"  {len(targets)} true and {len(impostors)} impostor trials")
    return [np.mean([accepts(cohort, *trial) for trial in trials]) for cohort, trials in columns]


def identify_rates(store, known, probes):
    """Probe with everybody enrolled. Then each quarter of them in turn is removed, as strangers."""
    named = [(speaker, store.identify(probe).speaker) for speaker, probe in probes]
    strangers = []
    for start in range(4):
        absent = list(known)[start::4]
        for name in absent:
            store.remove(name)
        strangers += [store.identify(probe).speaker for name, probe in probes if name in absent]
        for name in absent if start < 3 else ():
            store.enroll(name, known[name], force=True)
    return [
        np.mean([found == speaker for speaker, found in named]),
        np.mean([found not in (speaker, None) for speaker, found in named]),
        np.mean([found is not None for found in strangers]),
    ]


def measure(system, corpora):
    """Print the table for the `extracted` corpora, and return whether every target is met."""
    rates = {}
    for corpus, (known, probes, sexes) in corpora.items():
        others = (pooled(system, own[0]) for name, own in corpora.items() if name != corpus)
        outsiders = [voice for voices in others for voice in voices[:12]]
        with (
            tempfile.TemporaryDirectory() as folder,
            Store(f"{folder}/a.db", system=system) as store,
        ):
            print(corpus, end=": ")
            enrol(store, known)
            rates[corpus] = verify_rates(store, known, probes, sexes, outsiders)
            rates[corpus] += identify_rates(store, known, probes)
    table = np.array(list(rates.values()))
    rates["mean"] = table.mean(axis=0)
    print_table(HEADER, ([name, *(f"{rate:.1%}" for rate in row)] for name, row in rates.items()))
    verifies = table[:, [1, 4]].max() <= 0.015 and table[:, 0].mean() >= 0.65
    return verifies and table[0, 7] >= 0.75 and table[0, 9] <= 0.02


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--system", default="default")
    options = parser.parse_args()
    chosen = System.load(options.system)
    sys.exit(not measure(chosen, {name: extracted(chosen, name, options.work) for name in CORPORA}))
