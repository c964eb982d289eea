"""The distances of Farrús, section 3.2.2, between summaries of a feature in two recordings.

The last axis holds (mean, deviation), or one rate. The other axes broadcast.
"""

import numpy as np

from voxfuse.types import Floats


def euclidean(first: Floats, second: Floats) -> Floats:
    return np.sqrt(((first - second) ** 2).sum(axis=-1))


def mahalanobis(first: Floats, second: Floats, covariance: Floats) -> Floats:
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return euclidean(first @ whitening, second @ whitening)


def kullback_leibler(first: Floats, second: Floats, *, as_printed: bool = False) -> Floats:
    """The symmetrised divergence of two Gaussians (Eq. 3.3) or of two rates (Eq. 3.4).

    The thesis prints Eq. 3.3 with the half on the first term only; `as_printed` follows it.
    """
    if first.shape[-1] == 1:
        return ((first - second) * np.log(first / second))[..., 0]
    one, other = first[..., 1] ** 2, second[..., 1] ** 2
    means = (first[..., 0] - second[..., 0]) ** 2 * (1 / one + 1 / other)
    spreads = (one - other) ** 2 / (one * other)
    return means / 2 + (spreads if as_printed else spreads / 2)
