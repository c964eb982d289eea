"""All-pole filters 1 / A(z), one to a row: their line spectral frequencies, and fits to harmonics.

The fit is El-Jaroudi and Makhoul's "Discrete all-pole modeling". Harmonics end at the cutoff, so
the filter's unit circle covers 0 Hz to the cutoff, and no pole is spent above it.
"""

import numpy as np

from voxfuse.conversion.model import (
    CUTOFF_HZ,
    HarmonicSpeech,
    harmonic_counts,
    harmonic_grid,
    interpolated,
)
from voxfuse.types import Floats

ORDER = 14
_GRID = 1024
_LEAST_GAP = 0.02
"""In radians. Two line spectral frequencies that meet would put a pole on the unit circle."""


def levinson(correlations: Floats) -> Floats:
    """Return the stable A(z) that predicts a signal with these lags 0 to `ORDER` best."""
    filters = np.zeros(correlations.shape)
    filters[:, 0] = 1
    errors = correlations[:, 0] * (1 + 1e-9) + 1e-30
    for order in range(1, correlations.shape[1]):
        reflection = -np.vecdot(filters[:, :order], correlations[:, order:0:-1]) / errors
        filters[:, 1 : order + 1] += reflection[:, None] * filters[:, order - 1 :: -1]
        errors *= 1 - reflection**2
    return filters


def stabilised(filters: Floats) -> Floats:
    """Return the filters of the same spectra whose poles lie safely inside the unit circle."""
    spectra = 1 / (np.abs(np.fft.rfft(filters, _GRID)) ** 2 + 1e-12)
    return levinson(np.fft.irfft(spectra)[:, : ORDER + 1])


def power_gains(filters: Floats) -> Floats:
    """Return the power of unit white noise after each filter, from its reflection coefficients."""
    gains = np.ones(len(filters))
    while filters.shape[1] > 1:
        reflection = filters[:, -1:]
        filters = (filters[:, :-1] - reflection * filters[:, :0:-1]) / (1 - reflection**2)
        gains = gains / (1 - reflection[:, 0] ** 2)
    return gains


def responses(filters: Floats, angles: Floats) -> tuple[Floats, Floats]:
    """Return the magnitude and phase of each filter at its own row of angles."""
    delay, total = np.exp(-1j * angles), np.zeros(angles.shape, complex)
    for coefficients in filters.T[::-1]:
        total *= delay
        total += coefficients[:, None]
    return 1 / np.abs(total), -np.angle(total)


def line_frequencies(filters: Floats) -> Floats:
    """Return the `ORDER` rising angles in (0, pi) that stand for each stable filter."""
    padded, half = np.pad(filters, ((0, 0), (0, 1))), ORDER // 2
    cosines = []
    for sign in (1, -1):
        # Without its root at z = -sign, the polynomial is a Chebyshev series in cos(angle).
        turns = float(-sign) ** np.arange(half + 1)
        series = turns * np.cumsum(turns * (padded + sign * padded[:, ::-1])[:, : half + 1], axis=1)
        series[:, -1] /= 2
        colleague = np.tile(np.eye(half, k=1) + np.eye(half, k=-1), (len(filters), 1, 1)) / 2
        colleague[:, 0, 1] = 1
        colleague[:, -1] -= series[:, :0:-1] / 2
        cosines.append(np.linalg.eigvals(colleague).real)
    return np.sort(np.arccos(np.hstack(cosines).clip(-1, 1)))


def filters_from(lines: Floats) -> Floats:
    """The inverse of `line_frequencies`."""
    filters = np.zeros((len(lines), ORDER + 2))
    for sign, angles in ((1, lines[:, 0::2]), (-1, lines[:, 1::2])):
        product = np.zeros_like(filters)
        product[:, :2] = 1, sign
        for cosine in np.cos(angles).T:
            earlier = product.copy()
            product[:, 1:] -= 2 * cosine[:, None] * earlier[:, :-1]
            product[:, 2:] += earlier[:, :-2]
        filters += product / 2
    return filters[:, :-1]


def spaced(lines: Floats) -> Floats:
    """Sort predicted frequencies and move them apart, so that they stand for a filter."""
    room = _LEAST_GAP * np.arange(1, ORDER + 1)
    slack = (np.sort(lines) - room).clip(0, np.pi - _LEAST_GAP - room[-1])
    up, down = np.maximum.accumulate(slack, 1), np.minimum.accumulate(slack[:, ::-1], 1)[:, ::-1]
    return room + (up + down) / 2


_ITERATIONS = 8
_DAMPING = 0.5
_BETWEEN_WEIGHT = 0.2
"""The weight of a point halfway between harmonics. A high voice has hardly more harmonics than the
filter has poles, so without these points a resonance could lie unseen between two."""
_FLOOR = 1e-7
"""The least power of a harmonic, as a share of the frame's strongest."""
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
