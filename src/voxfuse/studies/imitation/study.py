"""The study from corpus to findings."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np

from voxfuse.errors import InputError
from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.phonetics.units import UnitKind
from voxfuse.features.sample import Sample
from voxfuse.io.corpora.corpus import distinct_digests
from voxfuse.io.source import Source, load_whole
from voxfuse.io.text import FilePath
from voxfuse.matchers.packing import under
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.studies.attacks import attack_tables, enrolled
from voxfuse.studies.checkpoints import Checkpoints, concatenated
from voxfuse.studies.findings import Findings
from voxfuse.studies.imitation.casting import Casting, find_castings, read_voices
from voxfuse.studies.imitation.measures import SCORES, Measurer, shift_between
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
    floor_hz: Hertz | None = None,
    ceiling_hz: Hertz | None = None,
    system: System | FilePath | None = None,
    seed: int = 0,
    jobs: Workers = None,
    progress: Progress = no_progress,
) -> Findings:
    """Return Tables 5.8 and 5.9, Figure 5.2, and how often a system accepts the imitations.

    `simulate` makes them from natural readings. `pairs` are written `IMITATOR:TARGET`, and `join`
    sentences make one passage. The pitch range is fitted to each recording, unless `floor_hz` or
    `ceiling_hz` fixes it; the other limit is then 75 or 600 Hz. `voxfuse.studies` has the other
    arguments.
    """
    if join < 1:
        raise InputError("a passage joins one sentence or more")
    limits = {"floor_hz": floor_hz, "ceiling_hz": ceiling_hz}
    given = {name: hertz for name, hertz in limits.items() if hertz is not None}
    pitch = Pitch.checked(given | {"adaptive": not given}, source="pitch range")
    recordings = read_voices(corpus)
    least = join * (min(TRAINING) + 1)
    castings = find_castings(recordings, simulate=simulate, pairs=pairs, least=least)
    sources = [entry.source for entry in recordings]
    digests = dict(zip(sources, distinct_digests(sources), strict=True))
    used = list(dict.fromkeys(source for casting in castings for source in casting.sources))
    units: UnitKind = "words" if all(source.words for source in used) else "syllables"
    system = System.load(system)

    chosen = _choose_enrolments(castings, seed)
    enrolling = {target: [digests[source] for source in files] for target, files in chosen.items()}
    checkpoints = Checkpoints.open(out, system.fingerprints, pitch, units, enrolling)
    in_workers = partial(map_in_workers, jobs=jobs, progress=progress)
    found = in_workers(partial(_enrol, system, checkpoints), [*chosen.items()], stage="Enrolling")
    measurer = Measurer(pitch, units, system, dict(zip(chosen, found, strict=True)), checkpoints)
    recorded = dict(zip(used, in_workers(measurer, used, stage="Analysing"), strict=True))
    measured = []
    for casting in castings:
        target = _stacked([recorded[source] for source in casting.targets])
        natural = _stacked([recorded[source] for source in casting.naturals])
        imitations = [recorded[source] for source in casting.imitations]
        if simulate:
            shifted = partial(measurer, shift=shift_between(natural, target))
            stage = f"Simulating {casting.imitator} as {casting.target}"
            imitations = list(in_workers(shifted, casting.naturals, stage=stage))
        measured.append([target, natural, _stacked(imitations)])

    fixed_range = f"{pitch.floor_hz:g} to {pitch.ceiling_hz:g} Hz"
    facts = {
        "Corpus": recordings.name,
        "Units": units,
        "Pitch range": fixed_range if given else "fitted to each recording",
        "System": f"{system.label}; each target enrols "
        f"with {ENROLLED} sentences, and each other sentence is one attempt",
    }
    attacks = attack_tables(system, _attempts(castings, measured, chosen))
    return imitation_findings(castings, measured, attacks, facts=facts, join=join, seed=seed)


def _choose_enrolments(castings: Sequence[Casting], seed: int) -> dict[str, list[Source]]:
    chosen = {}
    for target in dict.fromkeys(casting.target for casting in castings):
        read = (casting.targets for casting in castings if casting.target == target)
        files = list(dict.fromkeys(chain(*read)))
        order = np.random.default_rng(seed).permutation(len(files))
        chosen[target] = [files[index] for index in order[:ENROLLED]]
    return chosen


def _enrol(system: System, checkpoints: Checkpoints, who: tuple[str, list[Source]]) -> Voiceprint:
    target, sources = who

    def compute() -> Arrays:
        probes = [system.extractor.probe(Sample(load_whole(source))) for source in sources]
        return enrolled(system, probes).to_arrays()

    return Voiceprint.from_arrays(checkpoints.stage(f"enrolment of {target}", compute))


def _stacked(sentences: Sequence[Arrays]) -> Arrays:
    return {name: np.array([sentence[name] for sentence in sentences]) for name in sentences[0]}


def _attempts(
    castings: Sequence[Casting],
    measured: Sequence[Sequence[Arrays]],
    enrolments: Mapping[str, Sequence[Source]],
) -> dict[str, Arrays]:
    """Return the scores of the sentences that were not enrolled, a target's own only once."""
    imitation = "imitation" if castings[0].imitations else "simulated imitation"
    kinds: dict[str, list[Arrays]] = {"target": [], "imitator's own voice": [], imitation: []}
    counted: set[Source] = set()
    for casting, voices in zip(castings, measured, strict=True):
        tested = np.array([source not in enrolments[casting.target] for source in casting.targets])
        fresh = tested & [source not in counted for source in casting.targets]
        counted.update(casting.targets)
        column = list(enrolments).index(casting.target)
        for parts, voice, rows in zip(kinds.values(), voices, (fresh, tested, tested), strict=True):
            parts.append(
                {name: values[rows, column] for name, values in under(SCORES, voice).items()}
            )
    return {kind: concatenated(parts) for kind, parts in kinds.items()}
