"""How often `verify` and `identify` err on each corpus of the panel, with default settings.

    python benchmarks/store_decisions.py WORK [--system SYSTEM]

WORK keeps the panel's audio, and the analysis cache is shared with `panel.py`. Three clean clips of
each speaker are enrolled, and impostors have the claimed speaker's sex. Trials are decided from one
table of scores, and some are checked against a real store. The exit status is 1 if a target is
missed.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from panel import NAMES, SYSTEMS
from panel_trials import bench_folder
from peers import SHARED
from tables import publish

from voxfuse import Store, System
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.io.source import Source
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.store.cohort import VoiceScores
from voxfuse.store.decision import decide
from voxfuse.store.identify import SHORTLIST_SIZE

SPEECH = SHARED / "data/speech"
CORPORA = {corpus: name for (corpus, condition), name in NAMES.items() if condition == "clean"}
ENROLLED_FILES = 3
PROBES_PER_SESSION = 4
HEADER = ["Recordings", "Full store", "Impostor not enrolled", "Store of one", "Mismatched cohort"]
HEADER += ["`identify`"]


@dataclass
class People:
    known: dict
    """Each speaker's extractions to enrol."""
    probes: list
    """Pairs of a speaker and an extraction."""
    sexes: dict

    @classmethod
    def of(cls, system, corpus, work):
        """Enrol the start of each speaker's first session, and probe with the other sessions.

        Without sessions, probe with the other files.
        """
        sessions, cache = defaultdict(lambda: defaultdict(list)), AnalysisCache.open()
        for file in sorted((bench_folder(work, corpus) / "clean").iterdir()):
            speaker, session, _ = file.stem.rsplit("-", 2)
            if (found := system.extractor.extract(Source.parse(file), cache=cache)).voice:
                sessions[speaker][session].append(found)
        known, probes = {}, []
        for speaker, own in sessions.items():
            first, *others = own.values()
            known[speaker] = first[:ENROLLED_FILES]
            later = [each for session in others for each in session[:PROBES_PER_SESSION]]
            probes += [
                (speaker, each) for each in (first[ENROLLED_FILES:] if "x" in own else later)
            ]
        sexes = {entry.speaker: entry.sex for entry in read_corpus(SPEECH / corpus)}
        return cls(known, probes, sexes)

    def models(self, system):
        pool = system.extractor.pool
        return [pool([each.voiceprint for each in own]) for own in self.known.values()]

    def enrol(self, store):
        for speaker, extractions in self.known.items():
            store.enroll(speaker, extractions, force=True)


class Trials:
    """Every trial among some people. `mismatched` are a cohort of another population."""

    def __init__(self, system, people, mismatched):
        self.system, self.people, self.names = system, people, list(people.known)
        voices = [each.voiceprint for _, each in people.probes]
        self.scores = VoiceScores.of(
            system, people.models(system) + mismatched.models(system), voices
        )
        self.rows, self.mismatched = np.split(
            np.arange(len(self.scores.unbounded)), [len(self.names)]
        )
        self.owners = [self.names.index(name) for name, _ in people.probes]
        self.targets = [(owner, probe) for probe, owner in enumerate(self.owners)]
        sexes = [people.sexes[name] for name in self.names]
        self.impostors = [
            (row, probe)
            for owner, probe in self.targets
            for row in self.rows
            if row != owner and sexes[row] == sexes[owner]
        ]

    def accepts(self, store, row, probe):
        enrolled = {
            "full": self.rows,
            "without the impostor": self.rows[self.rows != self.owners[probe]],
            "of one": self.rows[:0],
            "mismatched": self.mismatched,
        }[store]
        others = enrolled[enrolled != row]
        return decide(self.scores.of_claim(row, probe, claimed=row, others=others)).accepted

    def named(self, probe, enrolled):
        """Return the row that `identify` names, or None."""
        scores = self.scores.unbounded[:, probe]
        listed = enrolled[np.argsort(self.scores.cosines[enrolled, probe])[-SHORTLIST_SIZE:]]
        ranked = listed[np.argsort(-scores[listed])]
        evidence = self.scores.of_search(probe, ranked, unlisted=len(enrolled) - len(listed))
        return ranked[0] if decide(evidence).accepted else None

    def rates(self):
        """Return the shares in the order of the table's cells."""
        columns = [("full", self.targets), ("full", self.impostors)]
        columns += [("without the impostor", self.impostors)]
        columns += [("of one", self.targets), ("of one", self.impostors)]
        columns += [("mismatched", self.impostors)]
        flags = [[self.accepts(store, *trial) for trial in trials] for store, trials in columns]
        flags.append([self.named(probe, self.rows) == owner for owner, probe in self.targets])
        strangers = (self.named(probe, self.rows[self.rows != own]) for own, probe in self.targets)
        flags.append([row is not None for row in strangers])
        return [np.mean(own) for own in flags]

    def check_against_a_store(self):
        highest = sorted(self.impostors, key=lambda trial: self.scores.unbounded[trial])[-5:]
        with (
            tempfile.TemporaryDirectory() as folder,
            Store(f"{folder}/a.db", system=self.system) as store,
        ):
            self.people.enrol(store)
            for row, probe in [*self.targets[::4], *highest]:
                recording, named = self.people.probes[probe][1], self.named(probe, self.rows)
                result = store.verify(self.names[row], recording, remember=False)
                assert result.accepted == self.accepts("full", row, probe)
                expected = None if named is None else self.names[named]
                assert store.identify(recording).speaker == expected


def cells(rates):
    template = "{:.0f} / {:.1f}|{:.1f}|{:.0f} / {:.1f}|{:.1f}|{:.0f} / {:.1f}"
    return template.format(*100 * np.array(rates)).split("|")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--system", default="default")
    options = parser.parse_args()
    system, rates = System.load(options.system), {}
    people = {corpus: People.of(system, corpus, options.work) for corpus in CORPORA}
    for corpus, name in CORPORA.items():
        trials = Trials(system, people[corpus], people["accented" if corpus == "eval" else "eval"])
        print(f"{name}: {len(trials.targets)} target and {len(trials.impostors)} impostor trials")
        rates[name] = trials.rates()
        if corpus == "studio":
            trials.check_against_a_store()
    table = np.array(list(rates.values()))
    rows = [[name, *cells(row)] for name, row in (rates | {"mean": table.mean(axis=0)}).items()]
    publish(f"store-rates-{options.system}", HEADER, rows, standard=options.system in SYSTEMS)
    targets, *impostors, _, alone, _, named, strangers = table.T
    least = 0.8 if options.system == "campplus" else 0.65
    verifies = np.max([*impostors, alone]) <= 0.015 and targets.mean() >= least
    return not (verifies and named[0] >= 0.75 and strangers[0] <= 0.02)


if __name__ == "__main__":
    sys.exit(main())
