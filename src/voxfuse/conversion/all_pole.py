"""All-pole filters 1 / A(z) and their line spectral frequencies, one to a row."""

import numpy as np

from voxfuse.types import Floats

ORDER = 14
_GRID = 1024
_LEAST_GAP = 0.02
"""Radians between line spectral frequencies. Two that meet put a pole on the unit circle."""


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
    for sign, own in ((1, lines[:, 0::2]), (-1, lines[:, 1::2])):
        product = np.zeros_like(filters)
        product[:, :2] = 1, sign
        for cosine in np.cos(own).T:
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
