"""A comparison for a case: checked against the validation, with all that a report shows."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from voxfuse.casework import gaps, membership, phonetics
from voxfuse.casework.case import Case
from voxfuse.casework.commands import command, parse_exhibit
from voxfuse.casework.exhibit import Exhibit, ExhibitAnalyser
from voxfuse.casework.stretches import pools
from voxfuse.casework.uncertainty import Recalibrations
from voxfuse.casework.validation import ROLES, Side, Validation
from voxfuse.diarization.segmenters import on_threads
from voxfuse.errors import InputError
from voxfuse.features.sample import PitchRange
from voxfuse.io.corpora.listed import files_of
from voxfuse.io.text import FilePath, content_hash
from voxfuse.matchers.base import Pairs
from voxfuse.notices import Notice, distinct, notice, texts
from voxfuse.system.checks import without_repeats
from voxfuse.system.comparison import Comparison, Role, in_words
from voxfuse.system.fusion import rounded
from voxfuse.system.registry import system_name
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats, Hertz

_UNCUT = Side(condition=None, like={})


@dataclass(frozen=True, eq=False)
class Party:
    """One speaker of a case, with their recordings."""

    label: str
    exhibits: tuple[Exhibit, ...]

    @cached_property
    def counted(self) -> tuple[Exhibit, ...]:
        """The exhibits, less any that repeats another."""
        kept, _ = without_repeats([one.extraction for one in self.exhibits])
        return tuple(one for one in self.exhibits if one.extraction in kept)

    @cached_property
    def measures(self) -> Floats:
        """`phonetics.MEASURES` over the counted recordings."""
        sums = [phonetics.weighted_sums(one.figures) for one in self.counted]
        return phonetics.means(np.sum(sums, axis=0))


@dataclass(frozen=True, eq=False)
class Examination:
    """A comparison for a case, with all that its report shows."""

    comparison: Comparison
    """In the words of the case's scale, and with the `gaps` among its warnings."""
    examiner: "Examiner"
    parties: dict[Role, Party]
    gaps: tuple[str, ...]
    """Why the validation does not cover the case; empty if it does."""
    interval: tuple[float, float] | None
    """95% of the log10 LR, from resampling the population's speakers; None without their trials."""
    voices: dict[Role, list[Voiceprint]]
    """What was scored: one for each side, unless it has more speech than was validated."""
    closest: tuple[membership.Closest, ...]
    sha256: dict[Path, str] = field(default_factory=dict)
    """The checksum of every file that was read."""
    command: tuple[str, ...] = ()
    """The words of `voxfuse compare`; none if the system or the case was given as an object."""

    @property
    def system(self) -> System:
        return self.examiner.system

    @property
    def validation(self) -> Validation | None:
        return self.examiner.validation

    @property
    def warnings(self) -> tuple[str, ...]:
        """The comparison's warnings that are no gap in the validation."""
        return texts(one for one in self.comparison.notices if one.code not in gaps.CODES)

    @property
    def exhibits(self) -> tuple[Exhibit, ...]:
        return tuple(one for party in self.parties.values() for one in party.exhibits)

    def measures(self, role: Role) -> Floats:
        return self.parties[role].measures


@dataclass(frozen=True, eq=False)
class Examiner:
    """Makes the comparisons of a case that rest on one system and its validation."""

    system: System
    analyser: ExhibitAnalyser
    system_name: str | None
    """The system's name or folder; None if it was given as an object."""
    why_unvalidated: str = ""
    """Why a case has no validation, with the remedy."""

    @cached_property
    def validation(self) -> Validation | None:
        return Validation.of(self.system.card)

    def population(self, role: Role) -> Floats:
        """Return the measures of the population's speakers, or of those of the case's sex."""
        if self.validation is None:
            return np.empty((0, len(phonetics.MEASURES)))
        sex = self.analyser.case and self.analyser.case.sex
        rows = [sex in (None, member.sex) for member in self.validation.members]
        measures = self.validation.measures(role)[rows]
        return measures[~np.isnan(measures).all(axis=1)]

    def examine(
        self,
        known: Party,
        questioned: Party,
        *,
        known_face: Sequence[FilePath] = (),
        questioned_face: FilePath | None = None,
    ) -> Examination:
        system, validation, case = self.system, self.validation, self.analyser.case
        parties = dict(zip(ROLES, (known, questioned), strict=True))
        given = [one.extraction for one in known.exhibits]
        comparison, *others = (
            system.compare(
                given, one.extraction, known_face=[*known_face], questioned_face=questioned_face
            )
            for one in questioned.counted
        )
        notices = [each for one in (comparison, *others) for each in one.notices]
        sides = validation.sides if validation and not comparison.photos else {}
        voices = {}
        for role, party in parties.items():
            voices[role], cuts = self._voices(party, sides.get(role, _UNCUT), role)
            notices += cuts
        if any(len(own) > 1 for own in voices.values()):
            comparison = self._averaged(comparison, *voices.values())
        closest = [
            membership.refuse_voice(system, validation, one.source.name, role, voiceprint)
            for role, party in parties.items()
            for one in party.counted
            for voiceprint in self.analyser.stretches(one, sides.get(role, _UNCUT).stretch_s)[:1]
            if validation
        ]
        found = tuple(self._gaps(parties, voices, comparison))
        comparison = replace(comparison, notices=distinct([*found, *notices]))
        supports, strength = in_words(comparison.log10_lr, *([case.scale] if case else []))
        return Examination(
            comparison=replace(comparison, supports=supports, strength=strength),
            examiner=self,
            parties=parties,
            gaps=(self.why_unvalidated,)
            if self.why_unvalidated and not validation
            else texts(distinct(found)),
            interval=self._interval(comparison),
            voices=voices,
            closest=tuple(filter(None, closest)),
        )

    def _voices(
        self, party: Party, side: Side, role: Role
    ) -> tuple[list[Voiceprint], list[Notice]]:
        cut = [self.analyser.stretches(one, side.stretch_s) for one in party.counted]
        notices = [
            notice(
                "scored_in_stretches",
                name=one.source.name,
                speech_seconds=one.extraction.quality.speech_seconds,
                count=len(own),
                stretch_seconds=side.stretch_s,
            )
            for one, own in zip(party.counted, cut, strict=True)
            if len(own) > 1
        ]
        most = side.most_pooled or (len(cut) if role == "known" else 1)
        return list(map(self.system.extractor.pool, pools(cut, most))), notices

    def _averaged(
        self, comparison: Comparison, models: Sequence[Voiceprint], probes: Sequence[Voiceprint]
    ) -> Comparison:
        """Put in the means over all pairs. The mean ratio is bounded, and not each pair's."""
        results = self.system.score(models, probes, Pairs.all(len(models), len(probes)))

        def bounded(log10_lrs: Floats) -> float:
            return float(rounded(np.nanmean(log10_lrs).clip(*comparison.bounds)))

        cues = {
            name: replace(
                cue,
                score=None if np.isnan(alone).all() else bounded(alone),
                contribution=float(results.contributions[name].mean()),
            )
            for name, cue in comparison.cues.items()
            for alone in [results.unbounded_alone[name]]
        }
        log10_lr, offset = bounded(results.unbounded_log10_lr), float(results.offset.mean())
        return replace(comparison, log10_lr=log10_lr, cues=cues, offset=offset)

    def _gaps(
        self,
        parties: Mapping[Role, Party],
        voices: Mapping[Role, Sequence[Voiceprint]],
        comparison: Comparison,
    ) -> Iterator[Notice]:
        if self.validation is None:
            yield notice("not_validated", system=self.system.name)
            return
        yield from gaps.condition_gaps(self.validation, voices)
        for role, party in parties.items():
            yield from gaps.style_gaps(role, party.measures, self.population(role))
        yield from gaps.shared_recordings(
            *([one.speech for one in p.counted] for p in parties.values())
        )
        yield from gaps.validation_gaps(self.validation)
        if comparison.photos:
            yield notice("faces_not_validated")

    @cached_property
    def _recalibrations(self) -> Recalibrations | None:
        if self.validation is None or not self.validation.is_nested:
            return None
        return Recalibrations.of(self.validation.trials, self.validation.independent)

    def _interval(self, comparison: Comparison) -> tuple[float, float] | None:
        if comparison.photos or self._recalibrations is None:
            return None
        low, high = self._recalibrations.interval(unbounded(comparison), comparison.log10_lr)
        return max(low, comparison.bounds[0]), min(high, comparison.bounds[1])


def unbounded(comparison: Comparison) -> float:
    return comparison.offset + sum(cue.contribution for cue in comparison.cues.values())


def examine(
    known: FilePath | Sequence[FilePath],
    questioned: FilePath,
    *,
    system: System | FilePath | None = None,
    case: Case | FilePath | None = None,
    known_face: Sequence[FilePath] = (),
    questioned_face: FilePath | None = None,
    floor_hz: Hertz | None = None,
    ceiling_hz: Hertz | None = None,
    jobs: int | None = None,
) -> Examination:
    """Compare files for a case, and check them against the system's validation.

    The arguments are those of `compare`, and `case`: the propositions, or a TOML file of them.
    Raises `InputError` if a speaker of the case is also in the system's population, or if the case
    sets another limit on F0 than `floor_hz` or `ceiling_hz`.

    Examples:
        >>> examination = examine("examples/john-1.flac", "examples/john-2.flac")
        >>> examination.comparison.notices[0].code
        'not_validated'
    """
    names = [known] if isinstance(known, str | os.PathLike) else known
    if not names:
        raise InputError("no known recording was given")
    sources = list(map(parse_exhibit, (*names, questioned)))
    named = None if isinstance(system, System) else system_name(system)
    case_file = None if isinstance(case, Case) else case
    options: dict[str, Sequence[object]] = {
        "--known": names[1:],
        "--known-face": known_face,
        "--questioned-face": [questioned_face],
        "--system": [named],
        "--case": [case_file],
        "--floor": [floor_hz],
        "--ceiling": [ceiling_hz],
    }
    can_repeat = named and not isinstance(case, Case)
    words = command("compare", [names[0], questioned], options) if can_repeat else []
    system = System.load(system)
    case = case if case is None or isinstance(case, Case) else Case.load(case)
    limits = pitch_range(case, floor_hz=floor_hz, ceiling_hz=ceiling_hz)
    others = [path for path in (*known_face, questioned_face, case_file) if path]
    sha256 = {path: content_hash(path).hex() for path in (*files_of(sources), *map(Path, others))}
    examiner = Examiner(system, ExhibitAnalyser(system, case, limits), named)
    if validation := examiner.validation:
        membership.check_population(validation.corpus, validation.members, case, sources)

    with on_threads(jobs) as run:
        *enrolled, asked = (examiner.analyser.exhibit(source, run=run) for source in sources)
    examination = examiner.examine(
        Party("Known", tuple(enrolled)),
        Party("Questioned", (asked,)),
        known_face=known_face,
        questioned_face=questioned_face,
    )
    return replace(examination, sha256=sha256, command=tuple(words))


def pitch_range(case: Case | None, **given: Hertz | None) -> PitchRange | None:
    """Return the limits on F0 that the case sets, or that are given as `floor_hz`, `ceiling_hz`."""
    for name in PitchRange.model_fields:
        stated, hertz = getattr(case, name, None), given.get(name)
        if stated and hertz is not None and stated != hertz:
            raise InputError(
                f"the case file sets {name} to {stated:g}, but {hertz:g} was also given; "
                "set it in one place"
            )
        given[name] = stated or hertz
    return PitchRange.given(**given)
