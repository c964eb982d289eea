"""Speech detection (VAD): a learned detector, and an energy detector that needs no weights."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import resources
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field

from voxfuse.features.filterbank import Filterbank, Frames
from voxfuse.features.ranges import runs
from voxfuse.features.sample import Sample
from voxfuse.features.speech.network import speech_probabilities
from voxfuse.io.timeline import Span, merged
from voxfuse.settings import Settings
from voxfuse.types import Bools, Decibels, Floats, Ints, Seconds

_BANK = Filterbank()
_PEAK_FRAMES = 20
"""The frames in a row over which the learned detector must be confident."""
_BANDS = slice(4, 48)
"""150 to 4,000 Hz, so that hum and a telephone line's upper limit change little."""
_BANDS_PER_GROUP = 4
_BLOCK_FRAMES = 3000
"""Levels are found within blocks of about this length, to follow a changing background."""
_STEADY_FRAMES = 61
_STEADY_DB = 3.0
_SILENCE_DB = 20.0
"""Just under the level that rounding to 16 bits leaves: anything below is digital silence."""


@dataclass(frozen=True, eq=False)
class Speech:
    """The stretches of a recording that hold speech, in file time and in order."""

    spans: tuple[Span, ...]
    local_noise: bool = False
    """Whether the noise is measured only in and beside the speech, and not in all of the audio."""

    @property
    def seconds(self) -> Seconds:
        return sum((span.seconds for span in self.spans), 0.0)

    @cached_property
    def _edges(self) -> Floats:
        return np.array([(span.start, span.end) for span in self.spans]).ravel()

    def covers(self, times: Floats) -> Bools:
        """Return which of the times lie in speech."""
        return np.searchsorted(self._edges, times, side="right") % 2 == 1

    def widened(self, seconds: Seconds) -> "Speech":
        """Return the speech with this much more on each side of every stretch."""
        spans = merged(Span(span.start - seconds, span.end + seconds) for span in self.spans)
        return Speech(tuple(spans), self.local_noise)

    def rows(self, parts: tuple[Frames, ...], *, every: int = 1) -> Floats:
        """Return the frames that lie in speech, from all parts, as one array."""
        rows = [part.values[np.flatnonzero(self.covers(part.times))[::every]] for part in parts]
        return rows[0] if len(rows) == 1 else np.concatenate(rows)


class LearnedDetection(Settings):
    """Speech is what a small network, trained against music, animals and noise, takes for it."""

    kind: Literal["learned"] = "learned"
    threshold: float = Field(default=0.6, gt=0, lt=1)
    """The probability above which a frame may be speech."""
    peak_threshold: float = Field(default=0.8, ge=0, lt=1)
    """The mean probability that a stretch must reach for 0.2 s, or it is dropped."""
    below_speech_db: Decibels = Field(default=38, gt=0)
    """A stretch that stays this far under the loud speech, such as crosstalk, is dropped."""
    max_gap_s: Seconds = Field(default=0.1, ge=0)
    margin_s: Seconds = Field(default=0.02, ge=0)

    def read_weights(self) -> bytes:
        return (resources.files("voxfuse") / "data" / "speech-detector.onnx").read_bytes()

    def detect(self, sample: Sample, weights: bytes) -> Speech:
        spans = (
            span
            for part in sample.derive(_BANK)
            for span in self.spans(part, speech_probabilities(weights, part.values))
        )
        return Speech(tuple(spans), local_noise=True)

    def spans(self, part: Frames, probabilities: Floats) -> list[Span]:
        """Return the stretches of speech, given each frame's probability."""
        active = probabilities > self.threshold
        if not active.any():
            return []
        level_db = part.values.max(axis=1) * (10 / np.log(10))
        least_db = np.percentile(level_db[active], 90) - self.below_speech_db
        window = np.full(_PEAK_FRAMES, 1 / _PEAK_FRAMES)
        return [
            _span(part, start, end, self.margin_s)
            for start, end in _bridged_runs(part, active, self.max_gap_s, self.margin_s)
            if np.convolve(probabilities[start:end], window).max() >= self.peak_threshold
            and level_db[start:end].max() > least_db
        ]


class EnergyDetection(Settings):
    """Speech is sound that stands out from the background and whose spectrum keeps changing.

    The second test rejects noise, hum and tones, steady or in bursts. It does not reject music.
    """

    kind: Literal["energy"] = "energy"
    above_noise_db: Decibels = Field(default=5, gt=0)
    below_speech_db: Decibels = Field(default=38, gt=0)
    min_change_db: Decibels = Field(default=1.3, ge=0)
    """The least mean deviation of a stretch's spectral shape from its median shape."""
    max_gap_s: Seconds = Field(default=0.2, ge=0)
    margin_s: Seconds = Field(default=0.04, ge=0)

    def read_weights(self) -> bytes:
        return b""

    def detect(self, sample: Sample, weights: bytes) -> Speech:
        return Speech(tuple(span for part in sample.derive(_BANK) for span in self._spans(part)))

    def _spans(self, part: Frames) -> list[Span]:
        count = len(part.values)
        if count < 5:
            return []
        blocks = np.array_split(part.values, max(1, round(count / _BLOCK_FRAMES)))
        found = [self._loud_frames(_group_energies(block)) for block in blocks]
        loud, ratios = (np.concatenate(column) for column in zip(*found, strict=True))
        return [
            _span(part, start, end, self.margin_s)
            for start, end in _bridged_runs(part, loud, self.max_gap_s, self.margin_s)
            if end - start >= 8
            and _shape_change(ratios[start:end][loud[start:end]]) >= self.min_change_db
        ]

    def _loud_frames(self, energies: Floats) -> tuple[Bools, Floats]:
        """Return which frames stand out, and each band's energy over its background."""
        level = 10 * np.log10(energies.sum(axis=1))
        sounding = level > _SILENCE_DB
        if not sounding.any():
            return sounding, energies
        ratios = energies / np.percentile(energies[sounding], 5, axis=0)
        above_noise = 10 * np.log10(ratios.mean(axis=1))
        loud = sounding & (above_noise > self.above_noise_db)
        loud &= np.ptp(_windows(above_noise, _STEADY_FRAMES), axis=-1) > _STEADY_DB
        if loud.any():
            loud &= level > np.percentile(level[loud], 90) - self.below_speech_db
        return loud, ratios


DetectorSettings: TypeAlias = Annotated[
    LearnedDetection | EnergyDetection, Field(discriminator="kind")
]
DEFAULT_DETECTION: DetectorSettings = LearnedDetection()


@dataclass(frozen=True)
class SpeechDetector:
    """A detector's settings with its weights, as a system keeps them."""

    settings: DetectorSettings
    weights: bytes = field(repr=False)

    @classmethod
    def of(cls, settings: DetectorSettings) -> Self:
        return cls(settings, settings.read_weights())

    def compute(self, sample: Sample) -> Speech:
        return self.settings.detect(sample, self.weights)

    def applied_to(self, sample: Sample) -> Sample:
        """Return a sample of the same recording whose speech this detector finds."""
        same = (sample.detector or default_detector()) == self
        return sample if same else Sample(sample.recording, self, sample.pitch_range)


@cache
def default_detector() -> SpeechDetector:
    return SpeechDetector.of(DEFAULT_DETECTION)


class SpeechDetection(Settings):
    """The analysis that gives the `Speech` that the sample's own detector finds.

    >>> from voxfuse.io.source import load_recording
    >>> sample = Sample(load_recording("examples/john-1.flac"))
    >>> speech = sample.derive(SpeechDetection())
    >>> print(f"{speech.seconds:.0f} s of {sample.recording.seconds:.0f} s")
    9 s of 10 s
    """

    def compute(self, sample: Sample) -> Speech:
        return sample.derive(sample.detector or default_detector())


def _windows(values: Floats, width: int) -> Floats:
    padding = [(width // 2, width // 2)] + [(0, 0)] * (values.ndim - 1)
    return np.lib.stride_tricks.sliding_window_view(np.pad(values, padding, "edge"), width, axis=0)


def _group_energies(log_energies: Floats) -> Floats:
    """Sum over bands and 50 ms, so that the shape of steady noise barely varies."""
    energies = np.exp(log_energies[:, _BANDS]).reshape(len(log_energies), -1, _BANDS_PER_GROUP)
    return _windows(energies.sum(axis=2), 5).mean(axis=-1)


def _shape_change(energies: Floats) -> Decibels:
    shapes = 10 * np.log10(energies / energies.sum(axis=1, keepdims=True) + 1e-3)
    return float(np.median(np.abs(shapes - np.median(shapes, axis=0)).mean(axis=1)))


def _bridged_runs(part: Frames, active: Bools, max_gap_s: Seconds, margin_s: Seconds) -> Ints:
    """Return the (start, end) of each run of active frames, bridging short gaps.

    Runs whose margins would meet are joined too.
    """
    max_gap = max(round(max_gap_s / part.step_s), 2 * round(margin_s / part.step_s))
    return runs(active, max_gap=max_gap)


def _span(part: Frames, start: int, end: int, margin_s: Seconds) -> Span:
    """Return the file time of a run of frames, widened by a margin within the part."""
    margin, origin = round(margin_s / part.step_s), part.first_s - part.step_s / 2
    return Span(
        origin + part.step_s * max(int(start) - margin, 0),
        origin + part.step_s * min(int(end) + margin, len(part.values)),
    )
