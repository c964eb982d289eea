"""The 14 prosodic features of Farrús, "Fusing prosodic and acoustic information for speaker
recognition", section 3.2.1: eight of each unit, and six of the pauses between units."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from voxfuse.features.sample import Sample
from voxfuse.features.stylisation import stylise
from voxfuse.features.units import FRAME_S, UnitAnalysis, UnitMeasures, range_sums
from voxfuse.types import Floats

_UNVOICED, _ONE_FRAME = "no voiced frame", "fewer than 2 voiced frames"
_REASONS = {
    "log_duration": "no duration",
    "voiced_fraction": "no pitch frame",
    "log_mean_f0": _UNVOICED,
    "log_max_f0": _UNVOICED,
    "log_min_f0": _UNVOICED,
    "log_f0_range": "fewer than 2 distinct F0 values",
    "f0_slope": _ONE_FRAME,
    "stylised_f0_slope": _ONE_FRAME,
}
UNIT_FEATURES = tuple(_REASONS)
"""Logarithms are natural, of 10 ms frames or of hertz; slopes are in hertz per second."""
PAUSE_KINDS = ("short", "medium", "long")


@dataclass(frozen=True, eq=False)
class ProsodyMeasures(UnitMeasures):
    pauses: Mapping[str, Floats]
    """For each of `PAUSE_KINDS`, the length of every such pause, in 10 ms frames."""

    @property
    def pause_counts(self) -> dict[str, int]:
        return {kind: len(frames) for kind, frames in self.pauses.items()}

    @property
    def pause_rates(self) -> dict[str, float]:
        """Each kind's share of the pauses (`short_pause_rate`); NaN if there are none."""
        total = sum(self.pause_counts.values()) or np.nan
        return {f"{kind}_pause_rate": count / total for kind, count in self.pause_counts.items()}

    @property
    def log_pause_durations(self) -> dict[str, Floats]:
        """One value per pause of each kind (`log_short_pause_duration`), in log frames."""
        return {f"log_{kind}_pause_duration": np.log(self.pauses[kind]) for kind in PAUSE_KINDS}


class Prosody(UnitAnalysis):
    """Duration, voicing and F0 of each unit, and the pauses between units."""

    stylisation_semitones: float = Field(default=2.0, ge=0.0)
    stylised_slope: Literal["signed", "absolute"] = "signed"
    """How the slopes of the stylised contour's segments enter their unweighted mean."""
    pause_frames: tuple[int, int, int] = (7, 16, 100)
    """The least number of 10 ms frames in a short, a medium and a long pause."""

    @model_validator(mode="after")
    def _pauses_are_in_order(self) -> Self:
        if not 0 < self.pause_frames[0] < self.pause_frames[1] < self.pause_frames[2]:
            raise ValueError("pause_frames must be positive and rising")
        return self

    def compute(self, sample: Sample) -> ProsodyMeasures:
        track, units = sample.derive(self.pitch), self.find_units(sample)
        times, f0 = track.times[track.voiced], track.f0[track.voiced]
        contours = np.full((len(units.words), 5), np.nan)
        for row, first, after in zip(contours, *units.ranges(times), strict=True):
            if after > first:
                row[:] = self._contour(times[first:after], f0[first:after])
        mean, highest, lowest, slope, stylised_slope = contours.T
        frames = units.ranges(track.times)
        frame_counts = frames[1] - frames[0]
        columns = (
            _log(np.array([word.seconds for word in units.words]) / FRAME_S),
            range_sums(track.locally_voiced, *frames)
            / np.where(frame_counts, frame_counts, np.nan),
            *map(_log, (mean, highest, lowest, highest - lowest)),
            slope,
            stylised_slope,
        )
        gaps = np.round(units.gaps[~np.isnan(units.gaps)] / FRAME_S)
        kinds = np.digitize(gaps, self.pause_frames) - 1
        return ProsodyMeasures(
            units=units.words,
            values=dict(zip(UNIT_FEATURES, columns, strict=True)),
            reasons=_REASONS,
            pauses={kind: gaps[kinds == index] for index, kind in enumerate(PAUSE_KINDS)},
        )

    def _contour(self, times: Floats, f0: Floats) -> tuple[float, ...]:
        """Mean, maximum, minimum, slope and stylised slope of one unit's voiced frames."""
        if len(f0) == 1:
            return f0[0], f0[0], f0[0], np.nan, np.nan
        kept = stylise(times, f0, self.stylisation_semitones)
        slopes = np.diff(f0[kept]) / np.diff(times[kept])
        if self.stylised_slope == "absolute":
            slopes = np.abs(slopes)
        slope = (f0[-1] - f0[0]) / (times[-1] - times[0])
        return f0.mean(), f0.max(), f0.min(), slope, slopes.mean()


def _log(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))
