"""The phonetic analysis of a recording: pitch, prosody, jitter and shimmer."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from voxfuse.errors import InputError, TooLittleSpeechError, VoxfuseError
from voxfuse.features import alignment
from voxfuse.features.pitch import Pitch
from voxfuse.features.prosody import Prosody
from voxfuse.features.quality import QualityCheck
from voxfuse.features.sample import Sample
from voxfuse.features.units import UnitKind, runs
from voxfuse.features.voice_quality import VoiceQuality
from voxfuse.io.source import RecordingLike, Source, load_recording
from voxfuse.io.text import FilePath
from voxfuse.system.analysis_tables import summarise, unit_table
from voxfuse.system.cache import AnalysisCache
from voxfuse.system.workers import Workers, map_in_workers
from voxfuse.types import Floats, Hertz, Progress, Seconds, no_progress

_NEEDED_S = 0.15
_WIDE = Pitch(floor_hz=55.0, ceiling_hz=1200.0, step_s=0.01, silence_threshold=0.1)
"""Looks for a voice outside the range, in the loud frames only, so that hum does not count."""
_WIDEN_SHARE, _WARN_SHARE = 0.5, 0.15
_NEAR_SEMITONES = 6.0
_CLIPPED_SHARE = 0.001


@dataclass(frozen=True, eq=False)
class VoiceAnalysis:
    """What `voxfuse analyze` prints and writes. A number that is undefined is NaN."""

    summary: dict[str, Any]
    """The settings and the whole-recording figures: the fields of `--json`."""
    units: dict[str, list[Any]]
    """The columns of `--csv`, with one value per word or syllable."""
    times: Floats
    f0: Floats
    """The pitch track, in seconds from the start of the file and in hertz."""

    @property
    def file(self) -> str:
        return self.summary["file"]


@dataclass(frozen=True)
class _WordSearch:
    """Whether and how words are found in the audio."""

    transcript: str | None
    recognise: bool

    def __post_init__(self) -> None:
        if self.transcript is not None and self.recognise:
            raise InputError("give a transcript or have the words recognised, not both")
        if self.wanted:
            alignment.require_aligner()

    @property
    def wanted(self) -> bool:
        return self.transcript is not None or self.recognise

    def add_words(self, sample: Sample) -> None:
        if sample.recording.words is not None:
            raise InputError(
                f"{sample.recording.name}: has word timings; leave them out to align or recognise"
            )
        text = self.transcript
        words = alignment.recognise(sample) if text is None else alignment.align(sample, text)
        sample.recording = replace(sample.recording, words=words)


def analyze(
    recording: RecordingLike,
    *,
    words: FilePath | None = None,
    transcript: str | None = None,
    recognise: bool = False,
    floor_hz: Hertz | None = None,
    ceiling_hz: Hertz | None = None,
    step_s: Seconds | None = None,
) -> VoiceAnalysis:
    """Measure a file, named with any selectors, or a pair (samples, rate in Hz).

    The units are syllables, or else words: those of the timing file `words`, of the English text
    `transcript`, or those heard with `recognise`. The last two need the `align` extra. Pitch is
    sought from 75 to 600 Hz every 1/300 s; a limit that is not given moves, with a warning, if
    most of the voice lies beyond it.

    Raises `InputError` for a file or setting that cannot be used, and `TooLittleSpeechError` if
    there is neither speech nor a sustained voice.
    """
    asked = _pitch_settings(floor_hz, ceiling_hz, step_s)
    search = _WordSearch(transcript, recognise)
    return _measure(Sample(load_recording(recording, words=words)), asked, search)


def analyze_many(
    sources: Sequence[Source | FilePath],
    *,
    transcript: str | None = None,
    recognise: bool = False,
    floor_hz: Hertz | None = None,
    ceiling_hz: Hertz | None = None,
    step_s: Seconds | None = None,
    jobs: Workers = None,
    cache: bool = True,
    progress: Progress = no_progress,
) -> Iterator[VoiceAnalysis | VoxfuseError]:
    """`analyze` each file, on every core. A file that fails yields its error, in its place."""
    asked = _pitch_settings(floor_hz, ceiling_hz, step_s)
    search, kept = _WordSearch(transcript, recognise), AnalysisCache.open(enabled=cache)
    work = partial(_analyze_file, asked=asked, search=search, cache=kept)
    return map_in_workers(work, sources, jobs=jobs, stage="Analysing", progress=progress)


def _analyze_file(
    name: Source | FilePath, asked: Pitch, search: _WordSearch, cache: AnalysisCache
) -> VoiceAnalysis | VoxfuseError:
    try:
        source = name if isinstance(name, Source) else Source.parse(name)
        key = ("analyze", source.digest(), asked.model_dump_json(exclude_unset=True), repr(search))
        if (kept := cache.get(*key)) is not None:
            summary, units = json.loads(kept["tables"].tobytes())
            return VoiceAnalysis(summary | {"file": source.name}, units, kept["times"], kept["f0"])
        result = _measure(Sample(load_recording(source)), asked, search)
    except VoxfuseError as error:
        return error.with_traceback(None)  # Its frames would keep the audio in memory.
    tables = np.frombuffer(json.dumps([result.summary, result.units]).encode(), np.uint8)
    cache.put(*key, arrays={"tables": tables, "times": result.times, "f0": result.f0})
    return result


def _pitch_settings(floor: Hertz | None, ceiling: Hertz | None, step: Seconds | None) -> Pitch:
    given = {"floor_hz": floor, "ceiling_hz": ceiling, "step_s": step}
    values = {name: value for name, value in given.items() if value is not None}
    return Pitch.checked(values, source="pitch settings")


def _measure(sample: Sample, asked: Pitch, search: _WordSearch) -> VoiceAnalysis:
    quality = sample.derive(QualityCheck())
    pitch, warnings = _fit_range(sample, asked)
    _require_voice(sample, pitch, quality.speech_seconds)
    if quality.clipped_fraction > _CLIPPED_SHARE:
        warnings.append(
            f"{quality.clipped_fraction:.1%} of the samples are clipped, which distorts shimmer"
        )
    if search.wanted:
        search.add_words(sample)
    if search.recognise:
        warnings.append("the words are a recogniser's guess, as English; a transcript does better")
    kind: UnitKind = "syllables" if sample.recording.words is None else "words"
    per_unit = Prosody(pitch=pitch, units=kind)
    track, prosody = sample.derive(pitch), sample.derive(per_unit)
    voice = sample.derive(VoiceQuality(pitch=pitch, units=kind))
    summary = {
        "file": sample.recording.name,
        **asdict(quality),
        **pitch.model_dump(include={"floor_hz", "ceiling_hz", "step_s"}),
        "units": kind,
        "unit_count": len(prosody.units),
        **summarise(track, prosody, voice),
        "warnings": warnings,
    }
    units = unit_table(per_unit.find_units(sample), prosody, voice)
    return VoiceAnalysis(summary, units, track.times, track.f0)


def _fit_range(sample: Sample, asked: Pitch) -> tuple[Pitch, list[str]]:
    """A voice outside the range would read as unvoiced, or an octave too low: move or warn."""
    wide = sample.derive(_WIDE)
    f0 = wide.f0[wide.voiced]
    pitch = asked
    warnings: list[str] = []
    if len(f0) * _WIDE.step_s < _NEEDED_S:
        return pitch, warnings
    # The longest period that fits the window is that of about 2% above the floor.
    sides = {"floor": f0 < 1.02 * asked.floor_hz, "ceiling": f0 > asked.ceiling_hz}
    inside = f0[~(sides["floor"] | sides["ceiling"])]
    for limit, beyond in sides.items():
        field, share = f"{limit}_hz", beyond.mean()
        hertz, wider = getattr(asked, field), getattr(_WIDE, field)
        # Beside a voice that lies well inside the range, what lies beyond is hum or hiss.
        apart = len(inside) * _WIDE.step_s > _NEEDED_S and (
            abs(12 * np.log2(np.median(inside) / hertz)) > _NEAR_SEMITONES
        )
        if apart or share <= _WARN_SHARE:
            continue
        fact = f"{share:.0%} of the voice lies beyond the pitch {limit} of {hertz:g} Hz"
        if share > _WIDEN_SHARE and field not in asked.model_fields_set:
            pitch = pitch.model_copy(update={field: wider})
            warnings.append(f"{fact}, so {wider:g} Hz is used instead")
        else:
            warnings.append(f"{fact}; consider a {limit} of {wider:g} Hz")
    return pitch, warnings


def _require_voice(sample: Sample, pitch: Pitch, speech_seconds: Seconds) -> None:
    """Accept speech, which may be whispered, or unbroken voicing, which may be a held vowel."""
    voiced = sample.derive(pitch).voiced
    found = max(speech_seconds, np.diff(runs(voiced)).max(initial=0) * pitch.step_s)
    if found < _NEEDED_S or not len(voiced):
        raise TooLittleSpeechError(
            f"{sample.recording.name}: too little speech: found {found:.2f} s of speech or "
            f"unbroken voice at {pitch.floor_hz:g} to {pitch.ceiling_hz:g} Hz, need {_NEEDED_S} s"
        )
