"""The vocal tract as an all-pole filter through the harmonics' amplitudes.

The fit is El-Jaroudi and Makhoul's "Discrete all-pole modeling". Harmonics end at the cutoff, so
the filter's unit circle covers 0 Hz to the cutoff, and no pole is spent above it.
"""

import numpy as np

from voxfuse.conversion.all_pole import ORDER, filters_from, line_frequencies, responses, stabilised
from voxfuse.conversion.model import (
    CUTOFF_HZ,
    HarmonicSpeech,
    harmonic_counts,
    harmonic_grid,
    interpolated,
)
from voxfuse.types import Floats

_ITERATIONS, _DAMPING = 8, 0.5
_BETWEEN_WEIGHT = 0.2
"""Of a point halfway between harmonics. A high voice has hardly more harmonics than the filter has
poles, and without these points a resonance could hide between two."""
_FLOOR = 1e-7
"""Of a frame's strongest harmonic, in power."""
_BLOCK = 64


def envelope_lines(speech: HarmonicSpeech) -> Floats:
    """Return the line spectral frequencies of each voiced frame."""
    f0, amplitudes = speech.f0[speech.voiced], speech.amplitudes[speech.voiced]
    filters = np.empty((len(f0), ORDER + 1))
    by_pitch = np.argsort(f0)
    for start in range(0, len(f0), _BLOCK):
        rows = by_pitch[start : start + _BLOCK]
        filters[rows] = _discrete_all_pole(*_points(f0[rows], amplitudes[rows]))
    return line_frequencies(filters)


def harmonics_under(lines: Floats, f0: Floats) -> tuple[Floats, Floats]:
    """Return each envelope's amplitudes, and its minimum phases, at the harmonics of `f0`."""
    numbers, present = harmonic_grid(f0)
    amplitudes, phases = responses(filters_from(lines), np.pi * f0[:, None] / CUTOFF_HZ * numbers)
    return amplitudes * present, phases


def _points(f0: Floats, amplitudes: Floats) -> tuple[Floats, Floats, Floats]:
    """The angle, power and weight of every harmonic and of the points between them."""
    counts = harmonic_counts(f0)
    numbers = np.arange(2 * counts.max() + 2)[None] / 2
    angles = np.pi * f0[:, None] / CUTOFF_HZ * numbers
    powers = amplitudes**2 + 1e-30
    levels = np.log(powers / powers.max(axis=1, keepdims=True) + _FLOOR)
    weights = np.where((numbers % 1 == 0) & (numbers > 0), 1, _BETWEEN_WEIGHT) * (angles < np.pi)
    return angles, np.exp(interpolated(levels, counts, numbers - 1)), weights


def _discrete_all_pole(angles: Floats, powers: Floats, weights: Floats) -> Floats:
    """Lower the Itakura-Saito distance at the points, starting from linear prediction."""
    delays = np.ones((len(angles), ORDER + 1, angles.shape[1]), complex)
    delays[:, 1:] = np.exp(-1j * angles)[:, None]
    np.cumprod(delays, axis=1, out=delays)
    weights = (weights / weights.sum(axis=1, keepdims=True))[..., None]
    correlations = (delays @ (weights * powers[..., None])).real[..., 0]
    correlations[:, 0] *= 1 + _FLOOR
    lags = np.arange(ORDER + 1)
    inverse = np.linalg.inv(correlations[:, np.abs(lags[:, None] - lags)])
    filters = inverse[..., :1] / np.sqrt(inverse[:, :1, :1])
    for _ in range(_ITERATIONS):
        impulse_response = (delays @ (weights / (delays.mT @ filters))).real
        filters += _DAMPING * (inverse @ impulse_response - filters)
    return stabilised(filters[..., 0])
