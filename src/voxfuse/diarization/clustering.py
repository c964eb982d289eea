"""Sorting a recording's short windows of speech by speaker, when the number is not known.

Windows are split into too many clusters. The two that are likeliest to be one person are merged,
and the windows are reassigned, until every pair is more likely two people than one. Those odds
come from a logistic regression over `Clustering.pair_terms`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxfuse.diarization.clusters import Clusters
from voxfuse.diarization.constants import ClusteringConstants
from voxfuse.diarization.windows import Windows
from voxfuse.models.compensation import unit_length
from voxfuse.types import Floats, Ints, Seconds

_LEAST_VOICE_S: Seconds = 0.6
_LEAST_VOICE_GROWTH = 0.1
"""Hours hold more coughs and laughs, so a voice also needs this times the root of the speech."""
_BRIEF_S: Seconds = 3
_AMPLE_S: Seconds = 30
"""More speech makes a cluster no surer: what is left is the speaker's own variation."""
_AMPLE_OVERLAP_S: Seconds = 4
_SHARED_PART = 0.5
"""How much of the recording's mean embedding is put down to its room, line and language."""
_FIRST_CLUSTER_S: Seconds = 4
_MAX_FIRST_CLUSTERS = 14
_PRINCIPAL_COMPONENTS = 10
_BLOCK_WINDOWS = 400
"""Windows that are first clustered together, so that a brief speaker in hours is still found."""


@dataclass(frozen=True, eq=False)
class FoundSpeakers:
    """The clusters that were found, and the log odds behind their number."""

    clusters: Clusters
    weakest: float
    """That the two most alike are two people; infinite for one cluster."""
    merged: float
    """That the most distinct of the pairs that were merged was two people."""
    strongest: float
    """That several people speak: the best odds at this or any lower number of clusters."""


@dataclass(frozen=True, eq=False)
class Clustering:
    """The clustering of one recording."""

    constants: ClusteringConstants
    overlap_s: Seconds = 0
    """How long people surely speak at once, in a minute of speech at most."""

    def speakers(self, windows: Windows, *, count: int | None = None) -> FoundSpeakers:
        """Cluster at least one window by speaker; into `count` clusters, if the windows suffice.

        Audio that repeats, as in a loop, counts once. Its copies would pass for a voice.
        """
        rows, copies = np.unique(windows.originals(), return_inverse=True)
        steps = self.merges(self.first_clusters(windows.take(rows), count or 1), count or 1)
        merged, before = -np.inf, []
        for clusters, weakest in steps:
            if clusters.count <= count if count else weakest > 0:
                break
            merged, before = max(merged, weakest), [clusters]
        if clusters.count == 1 and not count:
            heard = Clusters(clusters.windows, clusters.windows.are_asides().astype(int))
            clusters, weakest = self._brief_second([*before, heard]) or (clusters, weakest)
        later = [odds for fewer, odds in steps if fewer.count > 1]
        strongest = max([weakest, *later]) if clusters.count > 1 else -np.inf
        return FoundSpeakers(Clusters(windows, clusters.labels[copies]), weakest, merged, strongest)

    def _brief_second(self, splits: list[Clusters]) -> tuple[Clusters, float] | None:
        """Return the likeliest split with a brief second voice, and its odds, if they suffice."""
        best, limit = None, self.constants.brief_log_odds
        for split in splits:
            is_brief = split.count == 2 and _LEAST_VOICE_S <= split.seconds.min() < _BRIEF_S
            if is_brief and (odds := float(self.log_odds(self.pair_terms(split)).min())) > limit:
                best, limit = (split, odds), odds
        return best

    def first_clusters(self, windows: Windows, least: int = 1) -> Clusters:
        """Return too many clusters. Those of a long recording are merged within blocks first."""
        labels = np.zeros(len(windows), int)
        blocks = np.array_split(np.arange(len(windows)), -(-len(windows) // _BLOCK_WINDOWS))
        for rows in blocks:
            block = windows.take(rows)
            wanted = np.clip(block.seconds.sum() // _FIRST_CLUSTER_S + 1, 2, _MAX_FIRST_CLUSTERS)
            local = Clusters(block, _bisected(block, max(int(wanted), 2 * least)))
            if len(blocks) > 1:
                local = next(clusters for clusters, odds in self.merges(local, least) if odds > 0)
            labels[rows] = labels.max() + 1 + local.labels
        return Clusters(windows, labels)

    def merges(self, clusters: Clusters, least: int = 1) -> Iterator[tuple[Clusters, float]]:
        """Yield ever fewer clusters, down to `least`, with the lowest log odds among their pairs.

        The last has infinite odds. A cluster that is too brief for a voice is merged unasked.
        """
        least_s = max(_LEAST_VOICE_S, _LEAST_VOICE_GROWTH * np.sqrt(clusters.seconds.sum()))
        while (clusters := clusters.reassigned(self.constants, least=least)).count > least:
            odds = self.log_odds(self.pair_terms(clusters))
            if clusters.seconds.min() < least_s:
                first = clusters.seconds.argmin()
            else:
                yield clusters, float(odds.min())
                first = odds.min(axis=1).argmin()
            labels = np.where(clusters.labels == first, odds[first].argmin(), clusters.labels)
            clusters = Clusters(clusters.windows, labels)
        yield clusters, np.inf

    def log_odds(self, terms: dict[str, Floats]) -> Floats:
        """Return the log odds of two people for each two clusters; infinite on the diagonal."""
        odds = np.sum([terms[name] * each for name, each in self.constants.weights.items()], axis=0)
        return np.where(np.eye(len(odds), dtype=bool), np.inf, odds)

    def pair_terms(self, clusters: Clusters) -> dict[str, Floats]:
        """Return the evidence on whether two clusters are two people, each (clusters, clusters)."""
        windows, ones = clusters.windows, np.ones((clusters.count,) * 2)
        embedded = Clusters(windows.without_spectra, clusters.labels)
        means = embedded.means(embedded.windows.vectors)
        centres = unit_length(means - _SHARED_PART * np.average(means, 0, clusters.seconds))
        among_others = clusters.count > 2
        spectra = clusters.means(windows.spectra)
        distances = np.square(spectra[:, None] - spectra).sum(axis=2)
        seconds = clusters.seconds.clip(_LEAST_VOICE_S / 2, _AMPLE_S)
        precision = np.add.outer(1 / seconds, 1 / seconds) ** -0.5
        ample = np.minimum(1, _AMPLE_S / np.minimum.outer(clusters.seconds, clusters.seconds))
        met, together = (one * ample for one in _meetings(clusters))
        return {
            "offset": ones,
            "precision": precision,
            "cosine": unit_length(means) @ unit_length(means).T,
            "centred_cosine": centres @ centres.T * precision,
            # The more alike each cluster's own windows are, the less a high cosine says.
            "coherence": np.sqrt(np.outer(embedded.coherence, embedded.coherence)) * precision,
            "spectrum": np.log(distances + 0.05),
            # A voice that takes over for good is often one person who has moved, or changed phones.
            "succession": clusters.succession() ** 4 * precision * (not among_others),
            # The segmenter counts most where the embeddings say least.
            "apart": np.log1p((met - together).clip(0)) / precision,
            "together": together / (met + 1) / precision,
            # Overlap shows that there are two people, but not that there are more.
            "overlap": ones * np.sqrt(min(self.overlap_s, _AMPLE_OVERLAP_S)) * (not among_others),
            # Where some voices surely differ, one more is less of a surprise.
            "among_others": ones * among_others,
        }


def _meetings(clusters: Clusters) -> tuple[Floats, Floats]:
    """Return how long each two clusters share chunks, and how long they share local speakers.

    In a chunk that is the geometric mean of their speech. Chunks overlap, so each counts half.
    """
    roots = np.sqrt(clusters.local_seconds.sum(axis=2))
    shares = clusters.local_seconds / np.maximum(roots, 1e-6)[..., None]
    return roots.T @ roots / 2, np.tensordot(shares, shares, ((0, 2), (0, 2))) / 2


def _bisected(windows: Windows, count: int) -> Ints:
    """Keep splitting the widest cluster along its first principal component.

    The recording's mean is removed first, since everybody in it shares its room and its line.
    """
    vectors = windows.vectors + windows.local_centres()
    centred = (vectors - vectors.mean(axis=0)) * np.sqrt(windows.seconds[:, None])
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
