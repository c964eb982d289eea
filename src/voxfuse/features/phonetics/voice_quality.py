"""The 9 jitter and shimmer measures of Farrús, "Fusing prosodic and acoustic information for
speaker recognition", section 3.4.1, with the rules of Praat's manual for irregular cycles."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from voxfuse.features.phonetics.pulses import Pulses, PulseTrain
from voxfuse.features.phonetics.units import UnitAnalysis, UnitMeasures, Units
from voxfuse.features.ranges import range_counts, range_means
from voxfuse.features.sample import Sample
from voxfuse.types import Bools, Floats, Ints, Seconds

_PERIODS_NEEDED = {
    "jitter_local": 2,
    "jitter_absolute_s": 2,
    "jitter_rap": 3,
    "jitter_ppq5": 5,
    "shimmer_local": 3,
    "shimmer_db": 3,
    "shimmer_apq3": 4,
    "shimmer_apq5": 6,
    "shimmer_apq11": 12,
}
MEASURES = tuple(_PERIODS_NEEDED)
"""Fractions, except where the name ends in a unit."""
_REASONS = {
    name: f"fewer than {count} regular periods in a row" for name, count in _PERIODS_NEEDED.items()
}


@dataclass(frozen=True, eq=False)
class VoiceQualityMeasures(UnitMeasures):
    periods: Ints
    """How many periods each unit holds."""
    overall: Mapping[str, float]
    """Each measure over all the cycles of the recording, whether in a unit or not."""
    overall_periods: int


class VoiceQuality(UnitAnalysis):
    """Jitter and shimmer of each unit and of the whole recording, never across a voicing break.

    `units` is "syllables" or "words", and `pitch` sets the tracker. Only periods from
    `shortest_period_s` to `longest_period_s` count. `amplitude` is what shimmer compares.

    >>> from voxfuse.io.source import load_recording
    >>> sample = Sample(load_recording("examples/john-1.flac"))
    >>> print(f"{sample.derive(VoiceQuality()).overall['jitter_local']:.1%}")
    2.8%
    """

    shortest_period_s: Seconds = Field(default=0.0001, gt=0.0)
    longest_period_s: Seconds | None = Field(default=None, gt=0.0)
    """By default 20 ms, or 1.5 periods of the pitch floor if that is longer."""
    max_period_ratio: float = Field(default=1.3, gt=1.0)
    max_amplitude_ratio: float = Field(default=1.6, gt=1.0)
    """Neighbouring cycles that differ by more than these factors are not compared."""
    amplitude: Literal["rms", "peak_to_peak"] = "rms"

    def compute(self, sample: Sample) -> VoiceQualityMeasures:
        return self.of(sample.derive(Pulses(pitch=self.pitch)), self.find_units(sample))

    def of(self, train: PulseTrain, units: Units) -> VoiceQualityMeasures:
        first, after = units.ranges(train.times)
        values, periods = self.measure(
            train, np.append(first, 0), np.append(after, len(train.times))
        )
        return VoiceQualityMeasures(
            units=units.words,
            values={name: column[:-1] for name, column in values.items()},
            reasons=_REASONS,
            periods=periods[:-1],
            overall={name: float(column[-1]) for name, column in values.items()},
            overall_periods=int(periods[-1]),
        )

    def measure(
        self, train: PulseTrain, first: Ints, after: Ints
    ) -> tuple[dict[str, Floats], Ints]:
        """Each measure, and the number of periods, in the ranges of pulses `first:after`."""
        longest = self.longest_period_s or max(0.02, 1.5 / train.floor_hz)
        in_range = (train.periods >= self.shortest_period_s) & (train.periods <= longest)
        # Period i joins pulses i and i + 1.
        periods = _Cycles(
            np.where(in_range, train.periods, np.nan), self.max_period_ratio, first, after - 1
        )
        # Amplitude i is that of pulse i + 1, which lies between periods i and i + 1.
        heights = train.rms if self.amplitude == "rms" else train.peak_to_peak
        amplitudes = _Cycles(
            np.where(periods.alike, heights[1:], np.nan), self.max_amplitude_ratio, first, after - 2
        )
        period, amplitude = periods.regular_mean(), amplitudes.mean()
        jitter = periods.mean_change(np.diff(periods.values), 2)
        columns = (
            jitter / period,
            jitter,
            periods.perturbation(3) / period,
            periods.perturbation(5) / period,
            amplitudes.mean_change(np.diff(amplitudes.values), 2) / amplitude,
            amplitudes.mean_change(20 * np.diff(np.log10(amplitudes.values)), 2),
            *(amplitudes.perturbation(points) / amplitude for points in (3, 5, 11)),
        )
        counts = range_counts(in_range, first, after - 1)
        return dict(zip(MEASURES, columns, strict=True)), counts


class _Cycles:
    """The periods or amplitudes of successive cycles, NaN where unusable, and ranges of them."""

    def __init__(self, values: Floats, max_ratio: float, first: Ints, after: Ints) -> None:
        self.values, self.first, self.after = values, first, after
        ratios = values[1:] / values[:-1]
        self.alike: Bools = (ratios <= max_ratio) & (ratios >= 1 / max_ratio)

    def mean(self) -> Floats:
        return range_means(self.values, self.first, self.after)

    def regular_mean(self) -> Floats:
        """The mean without the cycles that are like neither of their neighbours."""
        regular = np.zeros(len(self.values), bool)
        regular[1:] = self.alike
        regular[:-1] |= self.alike
        return range_means(np.where(regular, self.values, np.nan), self.first, self.after)

    def mean_change(self, changes: Floats, points: int) -> Floats:
        """The mean size of `changes`, each of which comes from `points` cycles from its own on."""
        breaks = np.append(0, np.cumsum(~self.alike))
        regular = breaks[points - 1 :] == breaks[: len(changes)]
        sizes = np.where(regular, np.abs(changes), np.nan)
        return range_means(sizes, self.first, self.after - points + 1)

    def perturbation(self, points: int) -> Floats:
        """The mean distance of a cycle from the mean of the `points` cycles centred on it."""
        if len(self.values) < points:
            return np.full(len(self.first), np.nan)
        smooth = np.convolve(self.values, np.full(points, 1 / points), "valid")
        return self.mean_change(self.values[points // 2 : -(points // 2)] - smooth, points)
