"""The 14 prosodic features of Farrús, "Fusing prosodic and acoustic information for speaker
recognition", section 3.2.1: eight of each unit, and six of the pauses between units."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from voxfuse.features.pitch import PitchTrack
from voxfuse.features.ranges import range_counts
from voxfuse.features.sample import Sample
from voxfuse.features.units import FRAME_S, UnitAnalysis, UnitMeasures, Units
from voxfuse.kernels import kernel
from voxfuse.types import Bools, Floats, Ints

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
    """Duration, voicing and F0 of each unit, and the pauses between units.

    `units` is "syllables" or "words", and `pitch` sets the tracker. The stylised contour keeps
    the points that lie over `stylisation_semitones` from the line between their neighbours.

    >>> from voxfuse.io.source import load_recording
    >>> sample = Sample(load_recording("examples/john-1.flac"))
    >>> measures = sample.derive(Prosody())
    >>> len(measures.units), measures.pause_counts
    (34, {'short': 2, 'medium': 3, 'long': 0})
    """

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
        return self.of(sample.derive(self.pitch), self.find_units(sample))

    def of(self, track: PitchTrack, units: Units) -> ProsodyMeasures:
        times, f0 = track.times[track.voiced], track.f0[track.voiced]
        signed = self.stylised_slope == "signed"
        contours = _contour_measures(
            times, f0, *units.ranges(times), self.stylisation_semitones, signed
        )
        mean, highest, lowest, slope, stylised_slope = contours.T
        frames = units.ranges(track.times)
        frame_counts = frames[1] - frames[0]
        columns = (
            _log(np.array([word.seconds for word in units.words]) / FRAME_S),
            range_counts(track.locally_voiced, *frames)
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


def _log(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))


@kernel
def _ratio_to_line(times: Floats, f0: Floats, left: int, point: int, right: int) -> float:
    share = (times[point] - times[left]) / (times[right] - times[left])
    line = f0[left] + share * (f0[right] - f0[left])
    return max(f0[point] / line, line / f0[point])


@kernel
def stylise(times: Floats, f0: Floats, semitones: float) -> Bools:
    """Which points of a voiced contour remain, both ends among them.

    The point closest to the straight line (in hertz) between its neighbours is removed, again and
    again, until every point is more than `semitones` away from its line.
    """
    count = len(f0)
    kept = np.ones(count, np.bool_)
    left, right = np.arange(-1, count - 1), np.arange(1, count + 1)
    ratios = np.zeros(count)
    for point in range(1, count - 1):
        ratios[point] = _ratio_to_line(times, f0, point - 1, point, point + 1)
    queue = [(ratios[point], point) for point in range(1, count - 1)]
    heapq.heapify(queue)
    limit = 2.0 ** (semitones / 12.0)
    while len(queue) and queue[0][0] <= limit:
        ratio, point = heapq.heappop(queue)
        if not kept[point] or ratio != ratios[point]:
            continue
        kept[point] = False
        right[left[point]], left[right[point]] = right[point], left[point]
        for near in (left[point], right[point]):
            if 0 < near < count - 1:
                ratios[near] = _ratio_to_line(times, f0, left[near], near, right[near])
                heapq.heappush(queue, (ratios[near], near))
    return kept


@kernel
def _contour_measures(
    times: Floats, f0: Floats, first: Ints, after: Ints, semitones: float, signed: bool
) -> Floats:
    """Mean, maximum, minimum, slope and stylised slope of each range of voiced frames."""
    measures = np.full((len(first), 5), np.nan)
    for unit in range(len(first)):
        seconds, hertz = times[first[unit] : after[unit]], f0[first[unit] : after[unit]]
        row = measures[unit]
        if len(hertz) == 0:
            continue
        row[0], row[1], row[2] = 0.0, hertz[0], hertz[0]
        for value in hertz:
            row[0], row[1], row[2] = row[0] + value, max(row[1], value), min(row[2], value)
        row[0] /= len(hertz)
        if len(hertz) == 1:
            continue
        row[3] = (hertz[-1] - hertz[0]) / (seconds[-1] - seconds[0])
        kept, last, total, count = stylise(seconds, hertz, semitones), 0, 0.0, 0
        for point in range(1, len(hertz)):
            if kept[point]:
                slope = (hertz[point] - hertz[last]) / (seconds[point] - seconds[last])
                last, total, count = point, total + (slope if signed else abs(slope)), count + 1
        row[4] = total / count
    return measures
