"""Fundamental frequency by normalised cross-correlation and a path search.

The method is Boersma's ("Accurate short-term analysis of the fundamental frequency and the
harmonics-to-noise ratio of a sampled sound", 1993) in its forward cross-correlation form, with
the settings that Praat's manual gives for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from voxfuse.features.pitch_search import best_path, find_candidates, lag_count
from voxfuse.features.sample import Sample
from voxfuse.io.recording import Audio
from voxfuse.settings import Settings
from voxfuse.types import Bools, Floats, Hertz, Seconds

_CHUNK_S = 30.0
"""Audio tracked at a time, which bounds the memory."""
_MARGIN_S = 1.0
"""Context on each side of a chunk, in which the path search forgets that it was cut."""
_COST_STEP_S = 0.01
"""The step for which transition costs are stated."""


@dataclass(frozen=True, eq=False)
class PitchTrack:
    """One value per frame, for all the parts of a recording."""

    times: Floats
    """The centre of each frame, in seconds from the start of the file."""
    f0: Floats
    """In hertz; NaN where unvoiced."""
    strength: Floats
    """The correlation at that period, up to 1; 0 where unvoiced."""
    locally_voiced: Bools
    """Whether the frame, judged without its neighbours, is periodic and not silent."""
    parts: tuple[slice, ...]
    """The frames of each part of the recording."""

    @property
    def voiced(self) -> Bools:
        return ~np.isnan(self.f0)

    @classmethod
    def joined(cls, tracks: Sequence[Self]) -> Self:
        """Join the tracks of a long recording's pieces, as if they were its parts."""
        offsets = accumulate((len(track.times) for track in tracks), initial=0)
        parts = tuple(
            slice(offset + part.start, offset + part.stop)
            for track, offset in zip(tracks, offsets, strict=False)
            for part in track.parts
        )
        return cls(
            times=np.concatenate([track.times for track in tracks]),
            f0=np.concatenate([track.f0 for track in tracks]),
            strength=np.concatenate([track.strength for track in tracks]),
            locally_voiced=np.concatenate([track.locally_voiced for track in tracks]),
            parts=parts,
        )


class Pitch(Settings):
    """The pitch tracker, which gives a `PitchTrack`.

    F0 is sought from `floor_hz` to `ceiling_hz` every `step_s` seconds, in a window of one period
    of `floor_hz`. The costs are those of Praat's manual.

    >>> from voxfuse.io.source import load_recording
    >>> sample = Sample(load_recording("examples/john-1.flac"))
    >>> track = sample.derive(Pitch(floor_hz=60, step_s=0.01))
    >>> print(f"{np.nanmedian(track.f0):.0f} Hz")
    120 Hz
    """

    floor_hz: Hertz = Field(default=75.0, ge=20.0)
    ceiling_hz: Hertz = Field(default=600.0, le=2000.0)
    step_s: Seconds = Field(default=1 / 300, ge=0.001, le=0.1)
    voicing_threshold: float = Field(default=0.45, gt=0.0, lt=1.0)
    """The correlation above which a frame is taken for voiced."""
    silence_threshold: float = Field(default=0.03, gt=0.0, lt=1.0)
    """The share of the recording's peak amplitude below which a frame is taken for silent."""
    octave_cost: float = Field(default=0.01, ge=0.0)
    octave_jump_cost: float = Field(default=0.35, ge=0.0)
    voiced_unvoiced_cost: float = Field(default=0.14, ge=0.0)
    max_candidates: int = Field(default=15, ge=2, le=255)
    """Per frame, the unvoiced one included."""

    @model_validator(mode="after")
    def _range_is_not_empty(self) -> Self:
        if self.floor_hz >= self.ceiling_hz:
            raise ValueError("the pitch floor must lie below the ceiling")
        return self

    def compute(self, sample: Sample) -> PitchTrack:
        parts = sample.recording.parts
        grids = [self._frame_times(part) for part in parts]
        frames = [slice(*ends) for ends in pairwise([0, *accumulate(map(len, grids))])]
        total = frames[-1].stop
        track = PitchTrack(
            times=np.concatenate([grid + p.start for grid, p in zip(grids, parts, strict=True)]),
            f0=np.full(total, np.nan),
            strength=np.zeros(total, np.float32),
            locally_voiced=np.zeros(total, bool),
            parts=tuple(frames),
        )
        peak = max(map(_peak_amplitude, parts))
        if peak == 0.0:
            return track
        chunk, margin = round(_CHUNK_S / self.step_s), round(_MARGIN_S / self.step_s)
        for part, grid, rows in zip(parts, grids, frames, strict=True):
            for first in range(0, len(grid), chunk):
                lead = min(first, margin)
                found = self._track(part, grid[first - lead : first + chunk + margin], peak)
                columns = (track.f0, track.strength, track.locally_voiced)
                for column, values in zip(columns, found, strict=True):
                    column[rows][first : first + chunk] = values[lead : lead + chunk]
        return track

    def _frame_times(self, part: Audio) -> Floats:
        """As many frames of two longest periods as fit, centred in the part."""
        # Rounded in this order, a last frame that only just fits is kept when Praat keeps it.
        seconds = len(part.samples) * (1 / part.rate)
        count = max(int(np.floor((seconds - 2 / self.floor_hz) / self.step_s)) + 1, 0)
        return 0.5 * seconds + (np.arange(count) - 0.5 * (count - 1)) * self.step_s

    def _track(self, part: Audio, times: Floats, peak: float) -> tuple[Floats, Floats, Bools]:
        """F0, strength and local voicing at `times`, which count from the start of the part."""
        window = 2 * (int(part.rate / self.floor_hz) // 2 - 1)
        shortest, lags = part.rate / self.ceiling_hz, lag_count(window)
        starts = np.floor((times - 1 / self.floor_hz) * part.rate - 0.5).astype(np.int64).clip(0)
        signal = np.zeros(starts[-1] - starts[0] + window + lags + 8, np.float32)
        samples = part.samples[starts[0] : starts[0] + len(signal)]
        signal[: len(samples)] = (samples - samples.mean()) / np.float32(peak)

        periods, strengths, counts, peaks = find_candidates(
            signal,
            starts - starts[0],
            window,
            shortest,
            lags,
            0.5 * self.voicing_threshold,
            self.max_candidates - 1,
        )
        loudness = peaks * ((1 + self.voicing_threshold) / self.silence_threshold)
        per_step = _COST_STEP_S / self.step_s
        period, strength, strongest = best_path(
            periods,
            strengths,
            counts,
            self.voicing_threshold + np.maximum(2 - loudness, 0),
            shortest,
            self.octave_cost,
            self.octave_jump_cost * per_step,
            self.voiced_unvoiced_cost * per_step,
        )
        locally_voiced = (strongest >= self.voicing_threshold) & (peaks >= self.silence_threshold)
        return part.rate / period, strength, locally_voiced


def _peak_amplitude(part: Audio) -> float:
    if not len(part.samples):
        return 0.0
    low, high = float(part.samples.min()), float(part.samples.max())
    mean = float(part.samples.mean())
    return max(high - mean, mean - low) if high > low else 0.0


NEEDED_S = 0.15
"""The least voicing from which pitch is measured."""
WIDE = Pitch(floor_hz=55.0, ceiling_hz=1200.0, step_s=0.01, silence_threshold=0.1)
"""Looks for a voice outside the range, in the loud frames only, so that hum does not count."""
_WIDEN_SHARE, _WARN_SHARE = 0.5, 0.15
_NEAR_SEMITONES = 6.0


def fit_range(f0: Floats, asked: Pitch) -> tuple[Pitch, list[str]]:
    """Return settings whose pitch range holds the voice, and warnings about the range.

    A voice outside it would read as unvoiced, or an octave too low. Limits that the user set are
    not moved. `f0` holds the voiced frames of a `WIDE` track.
    """
    pitch = asked
    warnings: list[str] = []
    if len(f0) * WIDE.step_s < NEEDED_S:
        return pitch, warnings
    # The longest period that fits the window is that of about 2% above the floor.
    sides = {"floor": f0 < 1.02 * asked.floor_hz, "ceiling": f0 > asked.ceiling_hz}
    inside = f0[~(sides["floor"] | sides["ceiling"])]
    for limit, beyond in sides.items():
        field, share = f"{limit}_hz", beyond.mean()
        hertz, wider = getattr(asked, field), getattr(WIDE, field)
        # Beside a voice that lies well inside the range, what lies beyond is hum or hiss.
        apart = len(inside) * WIDE.step_s > NEEDED_S and (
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
