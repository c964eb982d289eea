"""The phonetic analysis of a recording: pitch, prosody, jitter and shimmer."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from voxfuse.errors import InputError, TooLittleSpeechError, VoxfuseError
from voxfuse.features import alignment
from voxfuse.features.pitch import NEEDED_S, WIDE, Pitch, PitchTrack, fit_range
from voxfuse.features.prosody import Prosody
from voxfuse.features.pulses import Pulses, PulseTrain
from voxfuse.features.quality import Quality, QualityCheck
from voxfuse.features.ranges import runs
from voxfuse.features.sample import Sample
from voxfuse.features.units import UnitKind, Units
from voxfuse.features.voice_quality import VoiceQuality
from voxfuse.io.recording import Recording
from voxfuse.io.source import RecordingLike, Source, load_pieces
from voxfuse.io.text import FilePath
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.tasks.analysis_tables import summarise, unit_table
from voxfuse.types import Floats, Hertz, Progress, Seconds, no_progress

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
    return _measure(partial(load_pieces, recording, words=words), asked, search)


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
        result = _measure(partial(load_pieces, source), asked, search)
    except VoxfuseError as error:
        return error.with_traceback(None)  # Its frames would keep the audio in memory.
    tables = np.frombuffer(json.dumps([result.summary, result.units]).encode(), np.uint8)
    cache.put(*key, arrays={"tables": tables, "times": result.times, "f0": result.f0})
    return result


def _pitch_settings(floor: Hertz | None, ceiling: Hertz | None, step: Seconds | None) -> Pitch:
    given = {"floor_hz": floor, "ceiling_hz": ceiling, "step_s": step}
    values = {name: value for name, value in given.items() if value is not None}
    return Pitch.checked(values, source="pitch settings")


def _measure(
    load: Callable[..., Iterator[Recording]], asked: Pitch, search: _WordSearch
) -> VoiceAnalysis:
    """A long recording is read twice: to settle the pitch range, and then to measure."""
    if search.transcript is not None:
        load = partial(load, piece_s=math.inf)
    qualities, wide = [], []
    for sample in map(Sample, load()):
        qualities.append(sample.derive(QualityCheck()))
        wide.append(sample.derive(WIDE).f0[sample.derive(WIDE).voiced])
    name, quality = sample.recording.name, Quality.joined(qualities)
    pitch, warnings = fit_range(np.concatenate(wide), asked)
    kind: UnitKind = "words" if search.wanted or sample.recording.words is not None else "syllables"
    per_unit = Prosody(pitch=pitch, units=kind)
    if len(qualities) == 1:
        _require_voice(name, sample.derive(pitch), pitch, quality.speech_seconds)
    samples = [sample] if len(qualities) == 1 else map(Sample, load())
    track, train, units = _measure_pieces(samples, per_unit, search)
    _require_voice(name, track, pitch, quality.speech_seconds)

    if quality.clipped_fraction > _CLIPPED_SHARE:
        warnings.append(
            f"{quality.clipped_fraction:.1%} of the samples are clipped, which distorts shimmer"
        )
    if search.recognise:
        warnings.append("the words are a recogniser's guess, as English; a transcript does better")
    prosody, voice = per_unit.of(track, units), VoiceQuality(pitch=pitch).of(train, units)
    summary = {
        "file": name,
        **asdict(quality),
        **pitch.model_dump(include={"floor_hz", "ceiling_hz", "step_s"}),
        "units": kind,
        "unit_count": len(prosody.units),
        **summarise(track, prosody, voice),
        "warnings": warnings,
    }
    return VoiceAnalysis(summary, unit_table(units, prosody, voice), track.times, track.f0)


def _measure_pieces(
    samples: Iterable[Sample], per_unit: Prosody, search: _WordSearch
) -> tuple[PitchTrack, PulseTrain, Units]:
    tracks, trains, units = [], [], []
    for sample in samples:
        if search.wanted:
            search.add_words(sample)
        tracks.append(sample.derive(per_unit.pitch))
        trains.append(sample.derive(Pulses(pitch=per_unit.pitch)))
        units.append(per_unit.find_units(sample))
    return PitchTrack.joined(tracks), PulseTrain.joined(trains), Units.joined(units)


def _require_voice(name: str, track: PitchTrack, pitch: Pitch, speech_seconds: Seconds) -> None:
    """Accept speech, which may be whispered, or unbroken voicing, which may be a held vowel."""
    found = max(speech_seconds, np.diff(runs(track.voiced)).max(initial=0) * pitch.step_s)
    if found < NEEDED_S or not len(track.f0):
        raise TooLittleSpeechError(
            f"{name}: too little speech: found {found:.2f} s of speech or "
            f"unbroken voice at {pitch.floor_hz:g} to {pitch.ceiling_hz:g} Hz, need {NEEDED_S} s"
        )
