"""The study from corpus to findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from voxfuse.errors import InputError
from voxfuse.features.pitch import Pitch
from voxfuse.features.sample import Sample
from voxfuse.features.units import UnitKind
from voxfuse.io.corpus import distinct_digests
from voxfuse.io.source import Source, load_whole
from voxfuse.io.text import FilePath
from voxfuse.matchers.packing import under
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.studies.attacks import attack_tables, enrolled
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.findings import Findings
from voxfuse.studies.imitation.casting import Casting, find_castings, read_voices
from voxfuse.studies.imitation.measures import SCORES, Measurer, Take, shift_between
from voxfuse.studies.imitation.results import TRAINING, imitation_findings
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Arrays, Hertz, Progress, no_progress

ENROLLED = 5


def study_imitation(
    corpus: FilePath,
    out: FilePath,
    *,
    simulate: bool = False,
    pairs: Sequence[str] = (),
    join: int = 1,
    floor_hz: Hertz = 75,
    ceiling_hz: Hertz = 600,
    system: System | FilePath | None = None,
    seed: int = 0,
    jobs: Workers = None,
    progress: Progress = no_progress,
) -> Findings:
    """Return Tables 5.8 and 5.9, Figure 5.2, and how often a system accepts the imitations.

    `pairs` are written `IMITATOR:TARGET`. `join` sentences make one passage for the 12 features.
    """
    if join < 1:
        raise InputError("a passage joins one sentence or more")
    pitch = Pitch.checked({"floor_hz": floor_hz, "ceiling_hz": ceiling_hz}, source="pitch range")
    recordings = read_voices(corpus)
    least = join * (min(TRAINING) + 1)
    castings = find_castings(recordings, simulate=simulate, pairs=pairs, least=least)
    sources = [entry.source for entry in recordings]
    digests = dict(zip(sources, distinct_digests(sources), strict=True))
    used = [source for one in castings for source in (*one.targets, *one.naturals, *one.imitations)]
    units: UnitKind = "words" if all(source.words for source in used) else "syllables"
    system = System.load(system)

    chosen = _choose_enrolments(castings, seed)
    enrolling = {target: [digests[source] for source in own] for target, own in chosen.items()}
    checkpoints = Checkpoints.open(out, system.fingerprints, pitch, units, enrolling)
    enrol = partial(_enrol, system, checkpoints)
    voiceprints = map_in_workers(
        enrol, [*chosen.items()], jobs=jobs, stage="Enrolling", progress=progress
    )
    enrolments = dict(zip(chosen, voiceprints, strict=True))
    measurer = Measurer(pitch, units, system, enrolments, checkpoints)
    measured = _Measuring(measurer, jobs, progress).castings(castings)
    attempts = _attempts(castings, measured, chosen)
    return imitation_findings(
        castings,
        measured,
        attack_tables(system, attempts),
        facts={
            "Corpus": recordings.name,
            "Units": f"{units}, with F0 from {pitch.floor_hz:g} to {pitch.ceiling_hz:g} Hz",
            "System": f"{system.name} ({system.fingerprints.calibration}); each target enrols "
            f"with {ENROLLED} sentences, and each other sentence is one attempt",
        },
        join=join,
        seed=seed,
    )


def _choose_enrolments(castings: Sequence[Casting], seed: int) -> dict[str, list[Source]]:
    read: dict[str, dict[Source, None]] = {}
    for one in castings:
        read.setdefault(one.target, {}).update(dict.fromkeys(one.targets))
    return {
        target: [[*own][at] for at in np.random.default_rng(seed).permutation(len(own))[:ENROLLED]]
        for target, own in read.items()
    }


def _enrol(system: System, checkpoints: Checkpoints, who: tuple[str, list[Source]]) -> Voiceprint:
    target, sources = who

    def compute() -> Arrays:
        probes = [system.extractor.probe(Sample(load_whole(source))) for source in sources]
        return enrolled(system, probes).to_arrays()

    return Voiceprint.from_arrays(checkpoints.stage(f"enrolment of {target}", compute))


@dataclass(frozen=True, eq=False)
class _Measuring:
    measurer: Measurer
    jobs: Workers
    progress: Progress

    def castings(self, castings: Sequence[Casting]) -> list[list[Arrays]]:
        """For each casting, its target, natural and imitated voice, with a row per sentence."""
        claims: dict[Source, dict[str, None]] = {}
        for one in castings:
            for source in (*one.targets, *one.naturals, *one.imitations):
                claims.setdefault(source, {})[one.target] = None
        takes = {source: Take(source, tuple(targets)) for source, targets in claims.items()}
        found = self._run([*takes.values()], "Analysing")
        measured = []
        for one in castings:
            target, natural = (
                _stacked([takes[source] for source in own], found, one.target)
                for own in (one.targets, one.naturals)
            )
            imitations = [takes[source] for source in one.imitations]
            if not imitations:
                shift = shift_between(natural, target)
                imitations = [Take(source, (one.target,), shift) for source in one.naturals]
                found |= self._run(imitations, f"Simulating {one.imitator} as {one.target}")
            measured.append([target, natural, _stacked(imitations, found, one.target)])
        return measured

    def _run(self, takes: Sequence[Take], stage: str) -> dict[Take, Arrays]:
        found = map_in_workers(
            self.measurer, takes, jobs=self.jobs, stage=stage, progress=self.progress
        )
        return dict(zip(takes, found, strict=True))


def _stacked(takes: Sequence[Take], found: Mapping[Take, Arrays], claim: str) -> Arrays:
    rows = [
        {
            name: values[take.claims.index(claim)] if name.startswith(SCORES) else values
            for name, values in found[take].items()
        }
        for take in takes
    ]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _attempts(
    castings: Sequence[Casting],
    measured: Sequence[Sequence[Arrays]],
    enrolments: Mapping[str, Sequence[Source]],
) -> dict[str, Arrays]:
    """The scores of the sentences that were not enrolled. A target's own each count once."""
    imitation = "imitation" if castings[0].imitations else "simulated imitation"
    kinds: dict[str, list[Arrays]] = {"target": [], "imitator's own voice": [], imitation: []}
    counted: set[Source] = set()
    for one, voices in zip(castings, measured, strict=True):
        tested = np.array([source not in enrolments[one.target] for source in one.targets])
        fresh = tested & [source not in counted for source in one.targets]
        counted.update(one.targets)
        for parts, voice, rows in zip(kinds.values(), voices, (fresh, tested, tested), strict=True):
            parts.append({name: values[rows] for name, values in under(SCORES, voice).items()})
    return {
        kind: {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for kind, parts in kinds.items()
    }
