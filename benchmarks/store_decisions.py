"""How often `verify`, `identify` and streams with a claim err on each corpus of the panel.

    python benchmarks/store_decisions.py WORK [--system SYSTEM] [--streams N]

WORK keeps the panel's audio, and the analysis cache is shared with `panel.py`. Three clean clips of
each speaker are enrolled, and impostors have the claimed speaker's sex. Trials are decided from one
table of scores, and some are checked against a real store. Takeovers all use a real store. The exit
status is 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter, defaultdict
from itertools import compress
from pathlib import Path

import numpy as np
from panel import NAMES, SYSTEMS
from panel_trials import bench_folder
from peers import SHARED
from tables import ROOT, publish

from voxfuse import Store, System
from voxfuse.features.sample import Sample
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.io.source import Source, load_recording
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.store.decision import decide

sys.path.append(str(ROOT / "default_system"))
from store_trials import ENROLLED_FILES, POOLED_PHRASES, SimulatedStores, Talker, in_a_row

SPEECH = SHARED / "data/speech"
CORPORA = {corpus: name for (corpus, condition), name in NAMES.items() if condition == "clean"}
PROBES_PER_SESSION = 4
TAKEOVER_S = 5
"""Of the new voice's speech."""
COLUMNS = {
    "One phrase": ([1], "full"),
    "Within three": ([1, 2, POOLED_PHRASES], "full"),
    "Stream": (["stream"], "full"),
    "Store of one": ([1], "of one"),
    "Stream, store of one": (["stream"], "of one"),
    "Mismatched cohort": ([1], "mismatched"),
}
LEAST_ACCEPTED = {"default": (70, 85), "campplus": (82, 93)}
"""With one phrase and within three, in percent."""


def panel_talkers(system, corpus, work, streams):
    """Enrol the start of each speaker's first session, and probe with the other sessions.

    Without sessions, probe with the other files.
    """
    sessions, cache = defaultdict(lambda: defaultdict(list)), AnalysisCache.open()
    for file in sorted((bench_folder(work, corpus) / "clean").iterdir()):
        speaker, session, _ = file.stem.rsplit("-", 2)
        sessions[speaker][session].append(Source.parse(file))
    sexes, talkers = {entry.speaker: entry.sex for entry in read_corpus(SPEECH / corpus)}, []
    for speaker, own in sessions.items():
        first, *others = own.values()
        later = [each for session in others for each in session[:PROBES_PER_SESSION]]
        sources = first[:ENROLLED_FILES], first[ENROLLED_FILES:] if "x" in own else later
        talkers.append(Talker.of(system, sexes[speaker], *sources, streams=streams, cache=cache))
    return talkers


def accepts(stores, kind, row, columns, enrolled):
    scored = (one for one in columns if stores.scores.unbounded[row, one] > 0)
    return any(decide(stores.evidence(kind, row, one, enrolled)).accepted for one in scored)


def accepted_percent(stores, kinds, store, *, are_true, is_enrolled=True):
    """Return how many claims pass in at least one of these kinds of attempt."""
    enrolled = {"full": stores.rows, "of one": stores.rows[:0], "mismatched": stores.outsiders[0]}
    passes = [
        [
            accepts(stores, kind, row, columns, others if is_enrolled else others[others != owner])
            for row, owner, columns in stores.claims(kind, are_true=are_true)
            for others in [enrolled[store]]
        ]
        for kind in kinds
    ]
    return 100 * np.any(passes, axis=0).mean() if passes[0] else np.nan


def named(stores, column, enrolled):
    row, evidence = stores.search(column, enrolled)
    return row if decide(evidence).accepted else None


def rates(stores):
    """Return each column's percentage of true speakers, and of impostors or strangers.

    Impostors are tried as enrolled and as not, and the higher rate counts.
    """
    found = [
        (
            accepted_percent(stores, *column, are_true=True),
            max(accepted_percent(stores, *column, are_true=False, is_enrolled=i) for i in (0, 1)),
        )
        for column in COLUMNS.values()
    ]
    rows, probes = stores.rows, [(owner, column) for owner, (column,) in stores.attempts[1]]
    right = [named(stores, column, rows) == owner for owner, column in probes]
    wrong = [named(stores, column, rows[rows != owner]) is not None for owner, column in probes]
    return [*found, (100 * np.mean(right), 100 * np.mean(wrong))]


def check_against_a_store(stores, talkers, store):
    phrases = [phrase for each in talkers for phrase in each.phrases]
    impostors = stores.claims(1, are_true=False)
    highest = sorted(impostors, key=lambda one: stores.scores.unbounded[one[0], one[2][0]])[-5:]
    for row, _, (column,) in [*stores.claims(1, are_true=True)[::4], *highest]:
        result = store.verify(str(row), phrases[column], remember=False)
        assert result.accepted == accepts(stores, 1, row, [column], stores.rows)
        assert str(store.identify(phrases[column]).speaker) == str(
            named(stores, column, stores.rows)
        )


def takeovers(talkers, store, intruders):
    """Stream each talker's phrases, and then those of others of their sex. Return the counts."""
    counts, random = Counter(), np.random.default_rng(0)
    for row, talker in enumerate(talkers):
        alike = [one for one in talkers if one is not talker and one.sex == talker.sex]
        alike = [one for one in alike if sum(p.quality.speech_seconds for p in one.phrases) > 6]
        for number, other in enumerate(random.permutation(alike)[:intruders]):
            if not talker.sources:
                break
            own, later = in_a_row(talker.sources), in_a_row(other.sources[:POOLED_PHRASES])
            start, stream = (
                time.process_time(),
                store.stream(ANALYSIS_RATE, str(row), remember=False),
            )
            before, taken_at = stream.add(own), len(own) / ANALYSIS_RATE
            if not before or before[0].kind != "accepted":
                break
            after = stream.add(later) + stream.finish()
            counts.update(cpu_s=time.process_time() - start, audio_s=stream.time)
            if not number:
                counts.update(alarms=len(before) - 1, watched_s=taken_at - before[0].time)
            speech = store.system.detector.compute(Sample(load_recording((later, ANALYSIS_RATE))))
            until = after[0].time - taken_at if after else np.inf
            heard = sum(max(min(span.end, until) - span.start, 0) for span in speech.spans)
            counts.update(takeovers=1, in_time=int(bool(after) and heard <= TAKEOVER_S))
    return counts


def takeover_cells(counts):
    found = f"{100 * counts['in_time'] / counts['takeovers']:.0f}% of {counts['takeovers']}"
    return [found, f"{counts['alarms']} in {counts['watched_s'] / 60:.1f} min"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--system", default="default")
    parser.add_argument(
        "--streams", type=int, help="of each speaker: 3, or none with another system"
    )
    options = parser.parse_args()
    system, found, watched = System.load(options.system), {}, {}
    usual = 3 if options.system == "default" else 0
    streams = usual if options.streams is None else options.streams
    talkers = {corpus: panel_talkers(system, corpus, options.work, streams) for corpus in CORPORA}
    for corpus, name in CORPORA.items():
        own, outsiders = talkers[corpus], talkers["accented" if corpus == "eval" else "eval"]
        stores = SimulatedStores(system, own, [outsiders])
        sizes = [len(stores.claims(k, are_true=t)) for k in (1, "stream") for t in (True, False)]
        print(
            "{}: {} true and {} false phrases, {} and {} streams".format(name, *sizes), flush=True
        )
        found[name] = rates(stores)
        with (
            tempfile.TemporaryDirectory() as folder,
            Store(f"{folder}/a.db", system=system) as store,
        ):
            for row, talker in enumerate(own):
                store.enroll(str(row), talker.known, force=True)
            if corpus == "studio":
                check_against_a_store(stores, own, store)
            watched[name] = takeovers(own, store, streams)
    table, standard = np.array(list(found.values())), options.system in SYSTEMS and streams == usual
    mean, total = table.mean(axis=0), Counter()
    is_run = ~np.isnan(mean[:, 0])
    rows = [
        [name, *(f"{true:.0f} / {false:.1f}" for true, false in compress(row, is_run))]
        for name, row in (found | {"mean": mean}).items()
    ]
    header = ["Recordings", *compress([*COLUMNS, "`identify`"], is_run)]
    publish(f"store-rates-{options.system}", header, rows, standard=standard)
    for counts in watched.values():
        total.update(counts)
    if streams:
        header = ["Recordings", f"Takeovers found within {TAKEOVER_S} s", "False alarms"]
        rows = [[name, *takeover_cells(one)] for name, one in (watched | {"all": total}).items()]
        publish(f"store-takeovers-{options.system}", header, rows, standard=standard)
        print(f"A stream takes {1000 * total['cpu_s'] / total['audio_s']:.0f} ms for each second")
    limited = [
        at for at, name in enumerate(COLUMNS) if name not in ("Within three", "Mismatched cohort")
    ]
    targets = {
        "impostors": np.nanmax(table[:, limited, 1]) <= 2 and np.nanmax(mean[limited, 1]) <= 1,
        "true speakers": all(mean[:2, 0] >= LEAST_ACCEPTED.get(options.system, 0)),
        "identify": table[0, -1, 0] >= 75 and table[:, -1, 1].max() <= 2,
        "takeovers": total["in_time"] >= 0.9 * total["takeovers"],
        "false alarms": total["alarms"] <= total["watched_s"] / 600,
    }
    missed = [name for name, is_met in targets.items() if not is_met]
    return f"Missed: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
