"""Sorting a recording's short windows of speech by speaker, when the number is not known.

Windows are split into too many clusters, and the least distinct two are merged until all are
distinct. A hidden Markov model reassigns the windows after each merge. Every decision rests on
cosines that are corrected for the noise of short windows. Those are about 1 for one voice and 0
for unrelated voices, whatever the network.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from voxfuse.kernels import kernel
from voxfuse.models.compensation import unit_length
from voxfuse.types import Bools, Floats, Ints, Seconds

_LEAST_VOICE_S: Seconds = 1.0
_LEAST_VOICE_GROWTH = 0.1
"""Hours hold more coughs and laughs, so a voice also needs this times the root of the speech."""
_REPEAT_COSINE = 0.95
"""Only windows of the same audio are so alike."""
_SAME_COSINE = 0.595
"""Two clusters of `_TYPICAL_S` are one voice above this cosine. The next terms adjust it."""
_TYPICAL_S: Seconds = 5.0
_GROWTH = 0.265
"""How the limit rises with the smaller cluster's speech: a brief one is often an unusual word."""
_AMPLE_S: Seconds = 30
"""More speech makes a cluster no surer: what is left is the speaker's own variation."""
_DENSITY_WEIGHT = 0.9
"""What is added to the limit for each unit of `CohortVectors.local_density`."""
_MAX_DENSITY = 0.15
_SUCCESSION = 0.18
"""What is taken off the limit for ample clusters, if one ends before the other begins."""
_MIX_MARGIN = 0.025
"""What is taken off for the last two clusters, so that one person is seldom refused as a mix."""
_FARTHEST_RANK = 40
"""The local density is measured out to this rank among the cohort."""
_NEAREST_RANKS = 10
"""The ranks that it leaves out, since they may be the same speaker."""
_USUAL_COHERENCE = 0.38
"""The prior for the mean cosine of one voice's windows."""
_USUAL_S: Seconds = 15
"""The speech that this prior is worth."""
_INDEPENDENT_S: Seconds = 1.3
"""The speech in which windows have independent noise."""
_CHANGE_COST = 0.06
"""What a change of speaker costs the Viterbi path, in `Clusters.scores` times seconds."""
_CHANGE_COST_AT_PAUSE = 0.015
_OVERLAP = 0.6
"""How much of a neighbouring window is left out of a centre, with the window that is scored."""
_FIRST_CLUSTER_S: Seconds = 4
_MAX_FIRST_CLUSTERS = 14
_PRINCIPAL_COMPONENTS = 10
_BLOCK_WINDOWS = 400
"""Windows that are first clustered together, so that a brief speaker in hours is still found."""
_MOST_REASSIGNED = 24
"""With more clusters than this, merging goes on without reassigning the windows."""


@dataclass(frozen=True, eq=False)
class Windows:
    """Windows of speech in time order."""

    vectors: Floats
    """(windows, size): centred embeddings of unit length."""
    seconds: Floats
    """The speech that each stands for."""
    joined: Bools
    """Whether each overlaps the one before it; False after a pause."""

    def __len__(self) -> int:
        return len(self.seconds)

    def take(self, rows: Ints) -> "Windows":
        follows = np.diff(rows, prepend=-2) == 1
        return Windows(self.vectors[rows], self.seconds[rows], self.joined[rows] & follows)

    def originals(self) -> Ints:
        """Return for each window the first that holds the same audio, which is mostly itself."""
        first = np.arange(len(self))
        for start in range(0, len(self), _BLOCK_WINDOWS):
            end = min(start + _BLOCK_WINDOWS, len(self))
            earlier = np.flatnonzero(first[:end] == np.arange(end))
            alike = self.vectors[start:end] @ self.vectors[earlier].T > _REPEAT_COSINE
            for row in np.flatnonzero(alike.sum(axis=1) > 1):
                first[start + row] = first[earlier[alike[row].argmax()]]
        return first

    @cached_property
    def with_previous(self) -> Floats:
        """For each window but the first, its cosine with the one before, or 0 after a pause."""
        return np.einsum("ij,ij->i", self.vectors[1:], self.vectors[:-1]) * self.joined[1:]


@dataclass(frozen=True, eq=False)
class CohortVectors:
    """Other people's unit vectors, which show where strangers lie close together."""

    vectors: Floats

    def local_density(self, centres: Floats) -> Floats:
        """Return how much closer each centre's neighbours are than is usual in the cohort."""
        if len(self.vectors) < 5 * _FARTHEST_RANK:
            return np.zeros(len(centres))
        return np.clip(self._closeness(centres) - self._usual, -_MAX_DENSITY, _MAX_DENSITY)

    @cached_property
    def _usual(self) -> float:
        return float(np.median(self._closeness(self.vectors[:: 1 + len(self.vectors) // 100])))

    def _closeness(self, centres: Floats) -> Floats:
        cosines = unit_length(centres).astype(self.vectors.dtype) @ self.vectors.T
        neighbours = np.sort(np.partition(cosines, -_FARTHEST_RANK)[:, -_FARTHEST_RANK:])
        return neighbours[:, :-_NEAREST_RANKS].mean(axis=1)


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
        self._coherence = np.maximum((total + 3 * self._pooled) / (weight + 3), 0.03)

    def distinctness(self, cohort: CohortVectors) -> Floats:
        """Return (clusters, clusters), positive for two voices, and infinite on the diagonal."""
        seconds = np.minimum(self.seconds, _AMPLE_S)
        smaller = np.minimum.outer(seconds, seconds).clip(min=_LEAST_VOICE_S)
        error = np.sqrt(np.add.outer(1 / seconds, 1 / seconds))
        density = cohort.local_density(self._sums)
        limits = _SAME_COSINE + _GROWTH * error * np.log(smaller / _TYPICAL_S)
        limits += _DENSITY_WEIGHT * np.add.outer(density, density) / 2
        if self.count > 2:
            # A voice that takes over for good from a like one is often one person who has moved.
            # With only two clusters this would hide a mix, so it is not applied to them.
            limits -= _SUCCESSION * self._succession() ** 4 * np.log(smaller) / np.log(_AMPLE_S)
        else:
            limits -= _MIX_MARGIN
        return np.where(np.eye(self.count, dtype=bool), np.inf, (limits - self._cosines()) / error)

    def _cosines(self) -> Floats:
        """Return the cosines of the clusters' centres, as they would be with endless speech."""
        speech = self.seconds.sum()
        signal = (self._pooled * speech + _USUAL_COHERENCE * _USUAL_S) / (speech + _USUAL_S)
        noise = (1 - signal) * np.minimum(1, _INDEPENDENT_S / self.seconds)
        centres = unit_length(self._sums) * np.sqrt(1 + noise / signal)[:, None]
        return centres @ centres.T

    def _succession(self) -> Floats:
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
            near[1:] += weights[:-1] * (_OVERLAP * amount[:, None])
            near[:-1] += weights[1:] * (_OVERLAP * amount[:, None])
        overall = windows.vectors @ (self._sums.sum(axis=0) / self.seconds.sum())
        products = windows.vectors @ self._sums.T - own + 0.3 * overall[:, None]
        return products / (self.seconds - left_out + 0.3)

    @property
    def scores(self) -> Floats:
        """(windows, clusters): log likelihoods, in units of the noise in this recording."""
        return (self._likeness - self._coherence / 2) / (1 - self._pooled)

    @property
    def fit(self) -> Floats:
        """How like its own cluster each window is: 1 on average, and 0 for an unrelated voice."""
        own = self._likeness[np.arange(len(self.labels)), self.labels]
        return own / self._coherence[self.labels]

    def reassigned(self, *, least: int) -> "Clusters":
        """Return the likeliest sequence of clusters, unless under `least` of them would be left."""
        clusters, windows = self, self.windows
        costs = np.where(windows.joined, _CHANGE_COST, _CHANGE_COST_AT_PAUSE)
        for _ in range(2 if 1 < self.count <= _MOST_REASSIGNED else 0):
            labels = _viterbi((clusters.scores * windows.seconds[:, None]).astype(float), costs)
            if np.array_equal(labels, clusters.labels) or len(np.unique(labels)) < least:
                break
            clusters = Clusters(windows, labels)
        return clusters


def find_speakers(windows: Windows, cohort: CohortVectors, *, count: int | None = None) -> Clusters:
    """Cluster at least one window by speaker; into `count` clusters, if the windows suffice.

    Audio that repeats, as a looped message does, counts once. Its copies would pass for a voice.
    """
    rows, copies = np.unique(windows.originals(), return_inverse=True)
    return Clusters(windows, _cluster(windows.take(rows), cohort, count).labels[copies])


def _cluster(windows: Windows, cohort: CohortVectors, count: int | None) -> Clusters:
    least = count or 1
    labels = np.zeros(len(windows), int)
    blocks = np.array_split(np.arange(len(windows)), -(-len(windows) // _BLOCK_WINDOWS))
    for rows in blocks:
        block = windows.take(rows)
        wanted = np.clip(block.seconds.sum() // _FIRST_CLUSTER_S + 1, 2, _MAX_FIRST_CLUSTERS)
        local = Clusters(block, _bisected(block, max(int(wanted), 2 * least)))
        local = _merged(local, cohort, least, None) if len(blocks) > 1 else local
        labels[rows] = labels.max() + 1 + local.labels
    return _merged(Clusters(windows, labels), cohort, least, count)


def _merged(clusters: Clusters, cohort: CohortVectors, least: int, most: int | None) -> Clusters:
    least_s = max(_LEAST_VOICE_S, _LEAST_VOICE_GROWTH * np.sqrt(clusters.seconds.sum()))
    while (clusters := clusters.reassigned(least=least)).count > least:
        distinctness = clusters.distinctness(cohort)
        if clusters.seconds.min() < least_s:
            first = clusters.seconds.argmin()
        elif distinctness.min() <= 0 or (most and clusters.count > most):
            first = distinctness.min(axis=1).argmin()
        else:
            break
        labels = np.where(clusters.labels == first, distinctness[first].argmin(), clusters.labels)
        clusters = Clusters(clusters.windows, labels)
    return clusters


def _bisected(windows: Windows, count: int) -> Ints:
    """Keep splitting the widest cluster along its first principal component.

    The recording's mean is removed first, since everybody in it shares its room and its line.
    """
    centred = (windows.vectors - windows.vectors.mean(axis=0)) * np.sqrt(windows.seconds[:, None])
    smoothed, shares = centred.copy(), np.where(windows.joined[1:, None], 0.5, 0.15)
    smoothed[1:] += shares * centred[:-1]
    smoothed[:-1] += shares * centred[1:]
    left, values, _ = np.linalg.svd(smoothed, full_matrices=False)
    points = unit_length((left * values)[:, :_PRINCIPAL_COMPONENTS])
    labels = np.zeros(len(points), int)
    for new in range(1, min(count, len(points))):
        groups = [np.flatnonzero(labels == label) for label in range(new)]
        rows = max(groups, key=lambda rows: len(rows) * points[rows].var(axis=0).sum())
        deviations = points[rows] - points[rows].mean(axis=0)
        side = deviations @ np.linalg.svd(deviations, full_matrices=False)[2][0] > 0
        if side.all() or not side.any():
            break
        for _ in range(3):  # 2-means
            one, other = deviations[side].mean(axis=0), deviations[~side].mean(axis=0)
            side = (deviations - (one + other) / 2) @ (one - other) > 0
        labels[rows[side]] = new
    return labels


@kernel
def _viterbi(scores: Floats, costs: Floats) -> Ints:
    """Return the path of the highest total score, less `costs[step]` for a change at a step."""
    steps, states = scores.shape
    came_from, path = np.zeros((steps, states), np.int64), np.zeros(steps, np.int64)
    totals = np.zeros(states)
    best = 0
    for step in range(steps):
        changed, previous = totals[best] - costs[step], best
        for state in range(states):
            came_from[step, state] = state if totals[state] >= changed else previous
            totals[state] = max(totals[state], changed) + scores[step, state]
        for state in range(states):
            if totals[state] > totals[best]:
                best = state
    for step in range(steps - 1, -1, -1):
        path[step] = best
        best = came_from[step, best]
    return path
