"""A Gaussian speaker model for a few measurements whose error shrinks with the amount of speech.

A measurement is the speaker's value, plus a session's deviation, plus a sampling error whose
covariance is inversely proportional to the seconds of speech.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from voxfuse.types import Floats, Ints

_SHRINKAGE = 0.05


@dataclass(frozen=True, eq=False)
class TwoCovariance:
    """Along the `axes`, speakers and errors vary independently, with the variances below."""

    axes: Floats
    between: Floats
    session: Floats
    sampling: Floats

    @classmethod
    def fit(cls, centred: Floats, seconds: Floats, speakers: Ints) -> Self:
        _, speakers, counts = np.unique(speakers, return_inverse=True, return_counts=True)
        members = speakers == np.arange(len(counts))[:, None]
        shares = members * np.sqrt(seconds)
        centres = shares @ centred / shares.sum(axis=1, keepdims=True)
        repeated = counts[speakers] > 1
        inflation = np.sqrt(counts / np.maximum(counts - 1, 1))[speakers, None]
        errors = ((centred - centres[speakers]) * inflation)[repeated]
        within = errors.T @ errors / len(errors)
        within += np.diag(_SHRINKAGE * np.diag(within) + 1e-9)
        whitening = np.linalg.inv(np.linalg.cholesky(within)).T
        spreads, rotation = np.linalg.eigh(np.atleast_2d(np.cov((centres @ whitening).T)))
        axes = whitening @ rotation
        design = np.column_stack([np.ones(len(errors)), 1 / seconds[repeated]])
        session, sampling = np.linalg.lstsq(design, (errors @ axes) ** 2)[0]
        between = np.maximum(spreads - np.mean(1 / counts), 1e-6)
        return cls(axes, between, np.maximum(session, 0.1), np.maximum(sampling, 0))

    def project(self, centred: Floats, seconds: Floats) -> Floats:
        """Return (recordings, 2, axes): the position along each axis, and its error variance."""
        return np.stack([centred @ self.axes, self.session + self.sampling / seconds[:, None]], 1)

    def log_ratio(self, first: Floats, second: Floats) -> Floats:
        """Return ln p(both | one speaker) - ln p(both | two speakers), for projected pairs."""
        x, y = first[:, 0], second[:, 0]
        x_total, y_total = self.between + first[:, 1], self.between + second[:, 1]
        joint = x_total * y_total - self.between**2
        same = (x * x * y_total + y * y * x_total - 2 * x * y * self.between) / joint
        apart = x * x / x_total + y * y / y_total
        return (apart - same + np.log(x_total * y_total / joint)).sum(axis=1) / 2
