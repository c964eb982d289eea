"""NMF-faces: non-negative basis images, then Fisher's discriminant on their weights.

After Farrús, section 4.1, and Lee and Seung's updates for the Kullback-Leibler cost.
"""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from voxfuse.types import Floats, Ints

OUTLIER_MEASURES = ("detail", "framing", "lighting")
_RANK = 100
_ITERATIONS = 100
_SHRINKAGE = 0.1
_DIMENSIONS = 32
"""The most dimensions kept: too few to rebuild an image from."""
_MOST_FACTORISED = 2000


@dataclass(frozen=True, eq=False)
class NmfFaces:
    bases: Floats
    """(rank, pixels): the columns of the thesis's Z, each of which sums to 1."""
    inverse: Floats
    """(pixels, rank): their pseudo-inverse, which gives an image's weights."""
    centre: Floats
    discriminants: Floats
    """(rank, dimensions)"""

    @classmethod
    def fit(cls, images: Floats, people: Ints) -> Self:
        """Learn from (images, height, width), mirrored and moved by a pixel as well."""
        from sklearn.decomposition import NMF
        from sklearn.exceptions import ConvergenceWarning

        rank = min(_RANK, len(images) - len(np.unique(people)))
        both = np.concatenate([images, images[..., ::-1]])
        nmf = NMF(
            rank,
            init="nndsvda",
            solver="mu",
            beta_loss="kullback-leibler",
            max_iter=_ITERATIONS,
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            nmf.fit(_rows(both[:: 1 + len(both) // _MOST_FACTORISED]))
        bases = nmf.components_.astype(float)
        bases /= bases.sum(axis=1, keepdims=True)
        inverse = np.linalg.pinv(bases)
        weights = np.stack([_rows(moved) @ inverse for moved in _moved(both)])
        views = weights.reshape(len(weights), 2, len(images), rank)
        each, seen = views.reshape(-1, rank), views.mean(axis=1).reshape(-1, rank)
        within = within_scatter(each, np.resize(people, len(each)))
        kept = fisher_directions(np.cov(seen.T), within, shrinkage=_SHRINKAGE)[:, :_DIMENSIONS]
        return cls(*map(np.ascontiguousarray, (bases, inverse, each.mean(axis=0), kept)))

    def project(self, image: Floats) -> tuple[Floats, Floats]:
        """Return an image's discriminant vector, and its `OUTLIER_MEASURES`.

        That is the log RMS of what the bases leave unexplained, the log RMS of the vector, and
        how much brighter than usual the top or the bottom is. The mirror image gives the same.
        """
        rows = _rows(np.stack([image, image[:, ::-1]]).astype(float))
        weights = rows @ self.inverse
        offset = weights.mean(axis=0) - self.centre
        vector = offset @ self.discriminants
        sizes = [np.log(np.mean(one**2)) / 2 for one in (rows - weights @ self.bases, vector)]
        profile = (offset @ self.bases).reshape(image.shape).mean(axis=1)
        tilt = np.polyfit(np.linspace(0, 1, len(profile)), profile, 1)[0]
        return vector, np.array([*sizes, abs(tilt)])


def within_scatter(rows: Floats, classes: Ints) -> Floats:
    own = (rows[classes == one] for one in np.unique(classes))
    deviations = np.concatenate([some - some.mean(axis=0) for some in own])
    return deviations.T @ deviations / len(rows)


def fisher_directions(total: Floats, within: Floats, *, shrinkage: float) -> Floats:
    """Return Fisher's discriminants as columns, from the best down.

    Total over within-class scatter has the same directions as between over within. With shrinkage
    it also ranks those past `classes - 1`, which tell unseen people apart when few were seen.
    """
    from scipy.linalg import eigh
    from sklearn.covariance import shrunk_covariance

    return eigh(total, shrunk_covariance(within, shrinkage))[1][:, ::-1]


def _rows(images: Floats) -> Floats:
    """Give each image the same brightness and contrast, with no pixel below 0."""
    rows = np.sqrt(images.reshape(len(images), -1))
    centred = rows - rows.mean(axis=1, keepdims=True)
    return np.maximum(1 + centred / (3 * rows.std(axis=1, keepdims=True)), 0)


def _moved(images: Floats) -> list[Floats]:
    _, height, width = images.shape
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1)), "edge")
    corners = [(1, 1), (0, 1), (2, 1), (1, 0), (1, 2)]
    return [padded[:, top : top + height, left : left + width] for top, left in corners]
