"""A Gaussian speaker model for a few measurements whose error shrinks with the amount of speech.

A measurement is the speaker's value, plus a session's deviation, plus a sampling error whose
covariance is inversely proportional to the seconds of speech.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from voxfuse.types import Floats, Ints

_SHRINKAGE = 0.05
_RELEVANCE = 30.0
"""MAP relevance factor, in speakers, for adapting the variances."""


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

    def adapted(self, centred: Floats, seconds: Floats, speakers: Ints) -> Self:
        """Keep the axes, and move the variances along them towards those of new speakers."""
        _, speakers, counts = np.unique(speakers, return_inverse=True, return_counts=True)
        repeated = counts > 1
        if not repeated.any():
            return self
        positions, expected = self.project(centred, seconds).swapaxes(0, 1)
        averages = (speakers == np.flatnonzero(repeated)[:, None]) / counts[repeated, None]
        centres, counts = averages @ positions, counts[repeated, None]
        errors = (averages @ positions**2 - centres**2) * counts / (counts - 1)
        share = len(centres) / (len(centres) + _RELEVANCE)
        scale = 1 + share * (errors.mean(axis=0) / (averages @ expected).mean(axis=0) - 1)
        between = np.maximum(np.mean(centres**2 - errors / counts, axis=0), 1e-6)
        return replace(
            self,
            between=self.between + share * (between - self.between),
            session=scale * self.session,
            sampling=scale * self.sampling,
        )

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
