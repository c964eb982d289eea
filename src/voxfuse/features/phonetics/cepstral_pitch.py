"""Fundamental frequency from peaks of the cepstrum and a Viterbi path with an unvoiced state.

Luengo et al. name this method without describing it. The peaks are those of Noll, "Cepstrum pitch
determination" (1967).
"""

from functools import cache
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from voxfuse.features.phonetics.pitch import PitchTrack
from voxfuse.features.phonetics.pitch_search import best_path
from voxfuse.features.ranges import consecutive
from voxfuse.features.sample import Sample
from voxfuse.io.recording import ANALYSIS_RATE, Audio
from voxfuse.settings import Settings
from voxfuse.types import Floats, Hertz, Seconds

STEP_S: Seconds = 0.01
_HOP = round(STEP_S * ANALYSIS_RATE)
_PERIODS_PER_WINDOW = 3
_TOP_HZ = 2000.0
"""Higher harmonics are smeared whenever the pitch moves."""
_FULL_HZ = 500.0
"""Lower frequencies count less, or the edge of a telephone's band would pass for a high voice."""
_RANGE_DB = 45.0
"""The spectrum is floored this far under its peak, so that empty bands add no ripple."""
_SILENCE_DB = 32.0
"""A frame whose spectral peak lies this far under the recording's highest is unvoiced."""
_QUEFRENCY_STEP_S = 1e-4
_CANDIDATES = 6
_OCTAVE_COST = 0.0
_JUMP_COST = 1.2
"""For each octave between two frames, in units of strength."""
_SWITCH_COST = 0.4
_FRAMES_PER_BLOCK = 512


class CepstralPitch(Settings):
    """A frame every 10 ms, under a window of three periods of `floor_hz`.

    The track's strength is the height of the cepstral peak: the amplitude of the harmonics'
    ripple in the natural log of the magnitude.
    """

    floor_hz: Hertz = Field(default=60, ge=30)
    ceiling_hz: Hertz = Field(default=400, le=800)
    voicing_threshold: float = Field(default=0.22, gt=0)
    """The strength above which a frame is taken for voiced."""

    @model_validator(mode="after")
    def _range_is_wide_enough(self) -> Self:
        if 2 * self.floor_hz > self.ceiling_hz:
            raise ValueError("the pitch ceiling must lie at least an octave above the floor")
        return self

    def compute(self, sample: Sample) -> PitchTrack:
        parts = sample.recording.parts
        found = [self._candidates(part) for part in parts]
        silence = max(levels.max(initial=0) for *_, levels in found) * 10 ** (-_SILENCE_DB / 10)
        tracks = []
        for periods, strengths, levels in found:
            counts = np.count_nonzero(strengths, axis=1) * (levels > silence)
            unvoiced = np.full(len(counts), self.voicing_threshold)
            costs = (_OCTAVE_COST, _JUMP_COST, _SWITCH_COST)
            tracks.append(
                best_path(periods, strengths, counts, unvoiced, 1 / self.ceiling_hz, *costs)
            )
        period, strength, strongest = map(np.concatenate, zip(*tracks, strict=True))
        sizes = [len(levels) for *_, levels in found]
        times = [p.start + STEP_S * np.arange(n) for p, n in zip(parts, sizes, strict=True)]
        return PitchTrack(
            times=np.concatenate(times),
            f0=1 / period.astype(float),
            creak_f0=np.full(len(period), np.nan),
            strength=strength,
            locally_voiced=strongest >= self.voicing_threshold,
            parts=consecutive(sizes),
            floor_hz=self.floor_hz,
            ceiling_hz=self.ceiling_hz,
        )

    def _candidates(self, part: Audio) -> tuple[Floats, Floats, Floats]:
        """Each frame's periods in seconds, their strengths in falling order, and its level."""
        window, size, quefrencies, transform = _tables(self)
        frames = centred_frames(part.samples, len(window))
        periods, strengths = np.zeros((2, len(frames), _CANDIDATES), np.float32)
        levels = np.zeros(len(frames), np.float32)
        for start in range(0, len(frames), _FRAMES_PER_BLOCK):
            rows = slice(start, start + _FRAMES_PER_BLOCK)
            block = frames[rows] - frames[rows].mean(axis=1, keepdims=True)
            spectrum = np.fft.rfft(block * window, size)[:, : len(transform)]
            power = spectrum.real**2 + spectrum.imag**2
            levels[rows] = power.max(axis=1)
            relative = power / (levels[rows, None] + 1e-30) + 10 ** (-_RANGE_DB / 10)
            periods[rows], strengths[rows] = _peaks(np.log(relative) @ transform, quefrencies)
        return periods, strengths, levels


def centred_frames(samples: Floats, length: int) -> Floats:
    """A view of (frames, length), centred on every 10 ms from the first sample."""
    if not len(samples):
        return np.empty((0, length), np.float32)
    padded = np.pad(samples, (length // 2, (length - 1) // 2), "reflect")
    return np.lib.stride_tricks.sliding_window_view(padded, length)[::_HOP]


def _peaks(cepstra: Floats, quefrencies: Floats) -> tuple[Floats, Floats]:
    """The highest positive peaks of each row, placed by a parabola; height 0 where they run out."""
    inner = cepstra[:, 1:-1]
    is_peak = (inner > cepstra[:, :-2]) & (inner >= cepstra[:, 2:]) & (inner > 0)
    heights = np.where(is_peak, inner, 0)
    best = np.argsort(-heights, axis=1)[:, :_CANDIDATES]
    left, middle, right = (np.take_along_axis(cepstra, best + lag, axis=1) for lag in range(3))
    shift = 0.5 * (right - left) / np.maximum(2 * middle - left - right, 1e-9)
    periods = quefrencies[best + 1] + _QUEFRENCY_STEP_S * shift.clip(-0.5, 0.5)
    return periods, np.take_along_axis(heights, best, axis=1)


@cache
def _tables(pitch: CepstralPitch) -> tuple[Floats, int, Floats, Floats]:
    """The window, the FFT size, the quefrencies, and the (bins, quefrencies) cosine transform."""
    length = round(_PERIODS_PER_WINDOW * ANALYSIS_RATE / pitch.floor_hz)
    size = 1 << (length - 1).bit_length()
    hertz = np.arange(0, _TOP_HZ, ANALYSIS_RATE / size)
    step = _QUEFRENCY_STEP_S
    quefrencies = np.arange(1 / pitch.ceiling_hz - step, 1 / pitch.floor_hz + 1.5 * step, step)
    taper = np.cos(np.pi / 2 * hertz / _TOP_HZ) * np.minimum(hertz / _FULL_HZ, 1) ** 2
    taper /= taper.sum()
    cosines = np.cos(2 * np.pi * np.outer(hertz, quefrencies))
    transform = taper[:, None] * (cosines - taper @ cosines)  # blind to the level
    return np.hanning(length).astype(np.float32), size, quefrencies, transform.astype(np.float32)
