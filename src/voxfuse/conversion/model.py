"""Speech as harmonics plus filtered noise: section 5.3.1 of Farrús's thesis."""

from dataclasses import dataclass

import numpy as np

from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.types import Bools, Floats, Hertz, Ints

STEP = ANALYSIS_RATE // 100
"""Samples between the centres of analysed frames."""
CUTOFF_HZ: Hertz = 5000.0
"""Harmonics lie below it; above it there is only noise."""
RADIANS_PER_HZ = 2 * np.pi / ANALYSIS_RATE


@dataclass(frozen=True, eq=False)
class HarmonicSpeech:
    """One row per frame, at the analysis rate."""

    centres: Ints
    """In samples, rising from 0. The last is where the signal ends."""
    f0: Floats
    """In hertz; 0 where unvoiced."""
    amplitudes: Floats
    """Column `j` is harmonic `j + 1`. Those past the cutoff, and all in unvoiced frames, are 0."""
    phases: Floats
    """In radians: of each harmonic's cosine, at the frame's centre."""
    noise_filters: Floats
    """The coefficients of A(z), from 1, where 1 / A(z) shapes the noise."""
    noise_rms: Floats

    @property
    def voiced(self) -> Bools:
        return self.f0 > 0


def harmonic_counts(f0: Floats) -> Ints:
    """How many harmonics lie below the cutoff; none where unvoiced."""
    return np.ceil(CUTOFF_HZ / np.where(f0 > 0, f0, CUTOFF_HZ)).astype(np.int64) - 1


def harmonic_grid(f0: Floats) -> tuple[Ints, Bools]:
    """Return the harmonic number of each column, and which columns each frame has."""
    counts = harmonic_counts(f0)
    numbers = np.arange(1, counts.max(initial=1) + 1)
    return numbers, numbers <= counts[:, None]


def phase_advances(f0: Floats, centres: Ints) -> Floats:
    """How far the first harmonic turns on its way to each frame from the one before (Eq. 5.4).

    It is 0 unless both frames are voiced.
    """
    advances = RADIANS_PER_HZ * (f0[:-1] + f0[1:]) / 2 * np.diff(centres)
    return np.append(0, np.where((f0[:-1] > 0) & (f0[1:] > 0), advances, 0))


def harmonic_rms(amplitudes: Floats) -> Floats:
    return np.sqrt(np.vecdot(amplitudes, amplitudes) / 2)


def scaled_to(amplitudes: Floats, rms: Floats) -> Floats:
    found = harmonic_rms(amplitudes)
    return amplitudes * (rms / np.where(found > 0, found, 1))[:, None]


def interpolated(values: Floats, counts: Ints, places: Floats) -> Floats:
    """Read each row at fractional columns, holding the ends of its first `counts` values."""
    last = np.maximum(counts - 1, 0)[:, None]
    places = places.clip(0, last)
    below = places.astype(np.int64)
    above = np.minimum(below + 1, last)
    low, high = np.take_along_axis(values, below, 1), np.take_along_axis(values, above, 1)
    return low + (places - below) * (high - low)
