"""Speech detection from level and spectral change, in any language, whispered or voiced."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Literal, Self, TypeAlias

import numpy as np
from pydantic import Field

from voxfuse.features.filterbank import Filterbank, Frames
from voxfuse.features.ranges import runs
from voxfuse.features.sample import Sample
from voxfuse.io.timeline import Span
from voxfuse.settings import Settings
from voxfuse.types import Bools, Decibels, Floats, Ints, Seconds

_BANK = Filterbank()
_BANDS = slice(4, 48)
"""150 to 4,000 Hz, so that hum and a telephone line's upper limit change little."""
_BANDS_PER_GROUP = 4
_BLOCK_FRAMES = 3000
"""Levels are judged within blocks of about this length, to follow a changing background."""
_STEADY_FRAMES = 61
_STEADY_DB = 3.0
_SILENCE_DB = 20.0
"""Just under the level that rounding to 16 bits leaves: anything below is digital silence."""


@dataclass(frozen=True, eq=False)
class Speech:
    spans: tuple[Span, ...]

    @property
    def seconds(self) -> Seconds:
        return sum((span.seconds for span in self.spans), 0.0)

    @cached_property
    def _edges(self) -> Floats:
        return np.array([(span.start, span.end) for span in self.spans]).ravel()

    def covers(self, times: Floats) -> Bools:
        return np.searchsorted(self._edges, times, side="right") % 2 == 1

    def rows(self, parts: tuple[Frames, ...], *, every: int = 1) -> Floats:
        """Return the frames that lie in speech, from all parts, as one array."""
        rows = [part.values[np.flatnonzero(self.covers(part.times))[::every]] for part in parts]
        return rows[0] if len(rows) == 1 else np.concatenate(rows)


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
        judged = [self._judge(_group_energies(block)) for block in blocks]
        loud, ratios = (np.concatenate(column) for column in zip(*judged, strict=True))
        margin = round(self.margin_s / part.step_s)
        origin = part.first_s - part.step_s / 2
        return [
            Span(
                origin + part.step_s * max(int(start) - margin, 0),
                origin + part.step_s * min(int(end) + margin, count),
            )
            for start, end in _bridged_runs(
                loud, max(round(self.max_gap_s / part.step_s), 2 * margin)
            )
            if end - start >= 8
            and _shape_change(ratios[start:end][loud[start:end]]) >= self.min_change_db
        ]

    def _judge(self, energies: Floats) -> tuple[Bools, Floats]:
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


DetectorSettings: TypeAlias = EnergyDetection
DEFAULT_DETECTION: DetectorSettings = EnergyDetection()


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


@cache
def default_detector() -> SpeechDetector:
    return SpeechDetector.of(DEFAULT_DETECTION)


class SpeechDetection(Settings):
    """The speech that the sample's own detector finds."""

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


def _bridged_runs(active: Bools, max_gap: int) -> Ints:
    """Return the (start, end) of each run of active frames, bridging short gaps."""
    edges = runs(active).ravel()
    bridged = 1 + 2 * np.flatnonzero(edges[2::2] - edges[1:-1:2] <= max_gap)
    return np.delete(edges, np.concatenate([bridged, bridged + 1])).reshape(-1, 2)
