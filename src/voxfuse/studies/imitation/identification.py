"""Telling a target from their imitator by the nearest neighbours, feature by feature and fused."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxfuse.fusion.combiners import MatcherWeighting
from voxfuse.fusion.stage import Fitted, nonzero
from voxfuse.types import Floats

SPLITS = 20
TARGET, NATURAL, IMITATED = range(3)


@dataclass(frozen=True, eq=False)
class Errors:
    """Error rates, each of shape (castings, features + 1), with the fusion last."""

    target: Floats
    """The target's passages that were taken for the imitator's."""
    natural: Floats
    imitated: Floats
    """The imitator's passages that were taken for the target's, in either voice."""

    @property
    def baseline(self) -> Floats:
        return (self.target + self.natural) / 2

    @property
    def modified(self) -> Floats:
        return (self.target + self.imitated) / 2


def passage_means(moments: Floats, join: int) -> Floats:
    """Pool the `moments` of every `join` sentences into (passages, features) of means."""
    whole = moments[: len(moments) // join * join]
    counts, sums, _ = whole.reshape(-1, join, *moments.shape[1:]).sum(axis=1).transpose(2, 0, 1)
    return sums / np.where(counts, counts, np.nan)


def identification_errors(
    castings: Sequence[Floats], *, training: int, k: int, seed: int
) -> Errors:
    """Average over random choices of the training passages.

    A casting has the shape (3, passages, features): `TARGET`, `NATURAL` and `IMITATED`.
    """
    random = np.random.default_rng(seed)
    rates = [
        _one_split([one[:, random.permutation(one.shape[1])] for one in castings], training, k)
        for _ in range(SPLITS)
    ]
    return Errors(*np.mean(rates, axis=0).swapaxes(0, 1))


def _one_split(castings: Sequence[Floats], training: int, k: int) -> Floats:
    """Train on each casting's first passages. Returns (castings, 3, features + 1)."""
    models = [one[[TARGET, NATURAL], :training] for one in castings]
    left_out = np.concatenate([_distances(own, own, k, leave_out=True) for own in models], axis=2)
    # Of a z-score only the spread matters, since both speakers' scores lose the same mean.
    spread = nonzero(np.ma.masked_invalid(left_out).std(axis=(0, 1, 2)).filled(0))
    margins = left_out[NATURAL] - left_out[TARGET]
    errors = _error_rates(margins).mean(axis=0).clip(0.5 / margins[..., 0].size)
    fusion = Fitted(MatcherWeighting(), {"weights": 1 / errors})
    rates = []
    for one, own in zip(castings, models, strict=True):
        distances = _distances(own, one[:, training:], k)
        margins = (distances[NATURAL] - distances[TARGET]) / spread
        fused = [fusion.transform(np.nan_to_num(voice))[:, None] for voice in margins]
        rates.append(_error_rates(np.concatenate([margins, fused], axis=-1)))
    return np.array(rates)


def _distances(models: Floats, tests: Floats, k: int, *, leave_out: bool = False) -> Floats:
    """The mean distance to the k nearest points, as (models, voices, tests, features).

    `leave_out` takes each test's own passage out of both models, so that its text helps neither.
    """
    gaps = np.abs(tests[None, :, :, None] - models[:, None, None])
    if leave_out:
        gaps[:, :, np.eye(models.shape[1], dtype=bool)] = np.nan
    return np.sort(gaps, axis=3)[:, :, :, :k].mean(axis=3)


def _error_rates(margins: Floats) -> Floats:
    """A positive margin chooses the target. A tie or a missing value is half an error."""
    taken = (1 + np.sign(np.nan_to_num(margins))).mean(axis=1) / 2
    taken[TARGET] = 1 - taken[TARGET]
    return taken
