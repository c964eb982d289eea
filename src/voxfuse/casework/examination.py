"""A comparison for a case: checked against the validation, with all that a report shows."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from voxfuse.casework import membership, phonetics
from voxfuse.casework.case import Case
from voxfuse.casework.commands import command, parse_exhibit
from voxfuse.casework.validation import ROLES, Validation
from voxfuse.errors import InputError
from voxfuse.features.phonetics.analysis import Phonetics
from voxfuse.features.phonetics.measurements import Measurements
from voxfuse.features.sample import PitchRange, Sample
from voxfuse.io.corpora.listed import files_of
from voxfuse.io.selectors import NthVoice, TimeSelector
from voxfuse.io.source import Source
from voxfuse.io.text import FilePath, content_hash
from voxfuse.io.timeline import Span, merged
from voxfuse.notices import Notice, notice, texts
from voxfuse.system.checks import without_repeats
from voxfuse.system.comparison import Comparison, Role, in_words
from voxfuse.system.extraction import Extraction
from voxfuse.system.extractor import Extractor
from voxfuse.system.registry import system_name
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats, Hertz

_LEAST_OF_SEX = 5


@dataclass(frozen=True, eq=False)
class Exhibit:
    """One recording, as it was analysed."""

    source: Source
    role: Role
    source_rate: int
    codec: str
    parts: tuple[Span, ...]
    f0: Floats
    """The F0 of each voiced frame, in hertz."""
    figures: dict[str, Any]
    """The measures of `analyze --json`."""
    extraction: Extraction

    @property
    def choice(self) -> str:
        """Who chose the `parts`, and what is known of the number of voices in them."""
        voice = self.source.voice
        by_examiner = any(isinstance(item, TimeSelector) for item in self.source.selectors)
        if isinstance(voice, NthVoice):
            given = f" The examiner said that {voice.among} people speak." if voice.among else ""
            within = ", within times that the examiner chose" if by_examiner else ""
            return (
                f"voxfuse chose these turns by automatic diarization{within}, and left out "
                f"doubtful stretches. The examiner picked voice {voice.number}.{given}"
            )
        whole = f"The whole {'file' if self.source.channel is None else 'channel'} was used."
        chosen = "The examiner chose these turns." if by_examiner else whole
        if self.extraction.main_voice_only:
            searched = "the examiner's turns" if by_examiner else "the recording"
            return (
                f"voxfuse found what may be a second voice in {searched}, and chose the turns of "
                "the main voice by automatic diarization. The examiner picked no voice."
            )
        if self.extraction.several_voices:
            return f"{chosen} The examiner states that one person speaks; voxfuse found several."
        return f"{chosen} The check for other voices found none."


@dataclass(frozen=True, eq=False)
class Examination:
    """A comparison for a case, with all that its report shows."""

    comparison: Comparison
    """In the words of the case's scale, and with the `gaps` among its warnings."""
    system: System
    case: Case | None
    validation: Validation | None
    gaps: tuple[str, ...]
    """Why the validation does not cover the case; empty if it does."""
    exhibits: tuple[Exhibit, ...]
    counted: tuple[Exhibit, ...]
    """The exhibits, less any known one that repeats another."""
    voices: dict[Role, Voiceprint]
    closest: tuple[membership.Closest, ...]
    sha256: dict[Path, str]
    """The checksum of every file that was read."""
    pitch_range: PitchRange | None
    """The limits that the examiner set on F0."""
    system_name: str | None
    """The system's name or folder; None if it was given as an object."""
    command: tuple[str, ...]
    """The words of `voxfuse compare`; none if the system or the case was given as an object."""

    def measures(self, role: Role) -> Floats:
        """Return `phonetics.MEASURES` over the counted recordings of one side."""
        sums = [phonetics.weighted_sums(item.figures) for item in self.counted if item.role == role]
        return phonetics.means(np.sum(sums, axis=0))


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
    pitch_range = _pitch_range(case, floor_hz=floor_hz, ceiling_hz=ceiling_hz)
    others = [path for path in (*known_face, questioned_face, case_file) if path]
    sha256 = {path: content_hash(path).hex() for path in (*files_of(sources), *map(Path, others))}
    if validation := Validation.of(system.card):
        membership.refuse_names(validation, case.speaker_ids if case else ())
        for source in sources:
            membership.refuse_file(validation, source.name, sha256[source.path])
        _check_sex(validation, case)

    extractor = system.extractor
    enrolled = [_exhibit(extractor, source, "known", pitch_range) for source in sources[:-1]]
    asked = _exhibit(extractor, sources[-1], "questioned", pitch_range)
    comparison = system.compare(
        [exhibit.extraction for exhibit in enrolled],
        asked.extraction,
        known_face=[*known_face],
        questioned_face=questioned_face,
    )
    distinct, _ = without_repeats([one.extraction for one in enrolled])
    counted = [one for one in enrolled if one.extraction in distinct]
    model = extractor.pool([one.extraction.voiceprint for one in counted])
    voices = dict(zip(ROLES, (model, asked.extraction.voiceprint), strict=True))
    closest = [
        membership.refuse_voice(
            system, validation, one.source.name, one.role, one.extraction.voiceprint
        )
        for one in (*counted, asked)
        if validation
    ]
    gaps = tuple(_gaps(system, validation, voices, comparison))
    notices = (*gaps, *comparison.notices)
    comparison = replace(comparison, notices=notices)
    if case:
        supports, strength = in_words(comparison.log10_lr, case.scale)
        comparison = replace(comparison, supports=supports, strength=strength)
    return Examination(
        comparison=comparison,
        system=system,
        case=case,
        validation=validation,
        gaps=texts(gaps),
        exhibits=(*enrolled, asked),
        counted=(*counted, asked),
        voices=voices,
        closest=tuple(filter(None, closest)),
        sha256=sha256,
        pitch_range=pitch_range,
        system_name=named,
        command=tuple(words),
    )


def _pitch_range(case: Case | None, **given: Hertz | None) -> PitchRange | None:
    for name, hertz in given.items():
        stated = getattr(case, name, None)
        if stated and hertz is not None and stated != hertz:
            raise InputError(
                f"the case file sets {name} to {stated:g}, but {hertz:g} was also given; "
                "set it in one place"
            )
        given[name] = stated or hertz
    return PitchRange.given(**given)


def _check_sex(validation: Validation, case: Case | None) -> None:
    if case and case.sex:
        count = sum(member.sex == case.sex for member in validation.members)
        if count < _LEAST_OF_SEX:
            raise InputError(
                f"the case's sex is {case.sex}, but the population {validation.corpus} lists only "
                f"{count} such speakers among {len(validation.members)}; need {_LEAST_OF_SEX}"
            )


def _exhibit(
    extractor: Extractor, source: Source, role: Role, pitch_range: PitchRange | None
) -> Exhibit:
    spans: list[Span] = []
    formats, pieces = [], []

    def note(sample: Sample) -> None:
        spans.extend(part.span for part in sample.recording.parts)
        formats.append((sample.recording.source_rate, sample.recording.codec))
        pieces.append(phonetics.measure(sample, Phonetics()))

    found = extractor.extract(source, count_voices=True, pitch_range=pitch_range, on_sample=note)
    found.require_voice()
    measured = Measurements.joined(pieces)
    f0 = measured.track.f0[measured.track.voiced]
    figures = measured.summary() | {"warnings": measured.warnings()}
    return Exhibit(source, role, *formats[0], tuple(merged(spans)), f0, figures, found)


def _gaps(
    system: System,
    validation: Validation | None,
    voices: dict[Role, Voiceprint],
    comparison: Comparison,
) -> Iterator[Notice]:
    if validation is None:
        yield notice("not_validated", system=system.name)
        return
    for role, voice in voices.items():
        like, tried = validation.speakers_like(role, condition := voice.condition)
        if 2 * like < tried:
            yield notice(
                "condition_not_validated",
                role=role,
                speech_seconds=condition.speech_seconds,
                bandwidth_hz=condition.bandwidth_hz,
                snr_db=condition.snr_db,
                speakers=like,
                tried=tried,
            )
    if (cllr := validation.estimates["cllr"].value) >= 1:
        yield notice("validation_failed", cllr=cllr)
    if not validation.has_sessions:
        yield notice("no_session_labels")
    if comparison.photos:
        yield notice("faces_not_validated")
