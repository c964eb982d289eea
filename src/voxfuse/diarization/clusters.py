"""One assignment of windows to clusters: how well it fits, and a likelier one."""

from functools import cached_property

import numpy as np

from voxfuse.diarization.constants import ClusteringConstants
from voxfuse.diarization.windows import Windows
from voxfuse.types import Floats, Ints

_SHARED_AUDIO = 0.6
"""How much of a neighbouring window is left out of a centre, with the window that is scored."""
_MOST_REASSIGNED = 24
"""With more clusters than this, the windows are not reassigned."""


class Clusters:
    """One assignment of windows to clusters, which are numbered from 0 without gaps."""

    def __init__(self, windows: Windows, labels: Ints) -> None:
        self.windows, self.labels = windows, np.unique(labels, return_inverse=True)[1]
        self.count = int(self.labels.max()) + 1
        members = self.labels[:, None] == np.arange(self.count)
        self._weights = (members * windows.seconds[:, None]).astype(np.float32)
        self.seconds = self._weights.sum(axis=0)
        self._sums = self._weights.T @ windows.vectors
        # A cluster's coherence is the mean cosine of its windows that share no audio.
        squares, pairs = (self._weights**2).sum(axis=0), 2 * self._weights[1:] * self._weights[:-1]
        products = (self._sums**2).sum(axis=1) - squares - windows.with_previous @ pairs
        total = products / self.seconds
        weight = (self.seconds**2 - squares - windows.joined[1:] @ pairs) / self.seconds
        self._pooled = float(np.clip(total.sum() / max(weight.sum(), 1e-3), 0.03, 0.97))
        self.coherence = np.maximum((total + 3 * self._pooled) / (weight + 3), 0.03)

    def means(self, values: Floats) -> Floats:
        """Return each cluster's mean of (windows, size) values."""
        return self._weights.T @ values / self.seconds[:, None]

    @property
    def all_recur(self) -> bool:
        """Whether every cluster has at least two turns."""
        turns = self.labels[np.diff(self.labels, prepend=-1) != 0]
        return bool(np.bincount(turns).min() > 1)

    def succession(self) -> Floats:
        """Return 1 for two clusters of which one follows the other, and 0 if they mingle evenly."""
        shares = self._weights / self.seconds
        earlier = (shares.cumsum(axis=0) - shares / 2).T @ shares
        return np.abs(earlier - earlier.T)

    @cached_property
    def _likeness(self) -> Floats:
        """(windows, clusters): the mean cosine with a cluster's windows of other audio."""
        windows, weights = self.windows, self._weights
        own, left_out = weights.copy(), weights.copy()
        for near, amount in ((own, windows.with_previous), (left_out, windows.joined[1:])):
            near[1:] += weights[:-1] * (_SHARED_AUDIO * amount[:, None])
            near[:-1] += weights[1:] * (_SHARED_AUDIO * amount[:, None])
        overall = windows.vectors @ (self._sums.sum(axis=0) / self.seconds.sum())
        products = windows.vectors @ self._sums.T - own + 0.3 * overall[:, None]
        return products / (self.seconds - left_out + 0.3)

    @property
    def scores(self) -> Floats:
        """(windows, clusters): log likelihoods, in units of the noise in this recording."""
        return (self._likeness - self.coherence / 2) / (1 - self._pooled)

    @property
    def fit(self) -> Floats:
        """How like its own cluster each window is: 1 on average, and 0 for an unrelated voice."""
        own = self._likeness[np.arange(len(self.labels)), self.labels]
        return own / self.coherence[self.labels]

    @cached_property
    def local_seconds(self) -> Floats:
        """(chunks, clusters, local speakers): how long each is heard in each."""
        local = self.windows.local
        table = np.zeros((local.chunks.max(initial=-1) + 1, self.count, local.seconds.shape[1]))
        np.add.at(table, (local.chunks, self.labels[local.windows]), local.seconds)
        return table

    def _agreement(self) -> Floats:
        """Return (windows, clusters): 1 if the segmenter hears one person in both, -1 if two."""
        local, totals = self.windows.local, np.zeros((len(self.labels), self.count))
        others, heard = self.local_seconds[local.chunks], local.seconds.sum(axis=1)
        others[np.arange(len(others)), self.labels[local.windows]] -= local.seconds
        same, either = np.einsum("rcl,rl->rc", others, local.seconds), others.sum(axis=2)
        np.add.at(totals, local.windows, (2 * same - either * heard[:, None]) / (either + 1))
        weights = np.bincount(local.windows, heard, len(totals))
        return totals / np.maximum(weights, self.windows.seconds)[:, None]

    def supported_scores(self, constants: ClusteringConstants) -> Floats:
        """Return the `scores` with the segmenter's local speakers as soft constraints.

        The constraints decide for a window that is too brief for its embedding to say much.
        """
        return (
            self.scores * self.windows.seconds.clip(max=1)[:, None]
            + constants.agreement_weight * self._agreement()
        )

    def reassigned(self, constants: ClusteringConstants, *, least: int) -> "Clusters":
        """Give each window its likeliest cluster, unless under `least` clusters would be left."""
        clusters = self
        for _ in range(2 if 1 < self.count <= _MOST_REASSIGNED else 0):
            labels = clusters.supported_scores(constants).argmax(axis=1)
            if np.array_equal(labels, clusters.labels) or len(np.unique(labels)) < least:
                break
            clusters = Clusters(self.windows, labels)
        return clusters
