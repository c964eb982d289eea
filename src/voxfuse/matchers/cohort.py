"""Z, T, S, adaptive S, CSLS and H normalisation of any matcher's scores against a frozen cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from voxfuse.features.speech.condition import Condition, quality_measures
from voxfuse.matchers.base import Background, Matcher, Pairs, Reference, Roster, Scores
from voxfuse.matchers.packing import nested, pack, spread_over_speakers, under, unpack
from voxfuse.settings import Settings
from voxfuse.types import Arrays, Floats, Ints

UNKNOWN = -1
"""The handset class of a recording that has no label, or cannot be scored."""
MIN_PER_HANDSET = 4
"""With fewer recordings of a probe's class, HNorm uses the whole cohort, as Z-norm does."""
_BLOCK = 1500


class CohortSettings(Settings):
    method: Literal["z", "t", "s", "adaptive-s", "csls", "h"] = "adaptive-s"
    """Standardise by the model's scores against the cohort (z), the probe's (t), or both.

    `csls` subtracts the mean of each side's highest cohort scores, and divides by nothing (Conneau
    et al., "Word Translation Without Parallel Data"). `h` is HNorm: like `z`, against the
    members that share the probe's handset class.
    """
    size: int = Field(default=400, ge=2)
    """Recordings from the corpus. The voices that a network comes with are added."""
    top: int = Field(default=100, ge=2)
    """For `adaptive-s` and `csls`: how many of the highest cohort scores count, at most half."""
    keep: Literal["always", "if-helpful"] = "always"
    """With `if-helpful`, training drops the cohort unless it helps on held-out speakers."""


@dataclass(frozen=True, eq=False)
class Cohort:
    settings: CohortSettings
    arrays: Arrays

    @classmethod
    def choose(
        cls,
        settings: CohortSettings,
        matcher: Matcher[Any],
        background: Background,
        *,
        seed: int,
        handsets: Ints | None = None,
    ) -> Self:
        """`handsets` gives each background recording's class, from which a detector is learnt."""
        random = np.random.default_rng(seed)
        rows = spread_over_speakers(background.speakers, settings.size, random)
        members = [
            Reference(matcher.cohort_probe(member.arrays), member.condition)
            for member in (*background.take(rows).references, *matcher.known_voices())
        ]
        arrays = pack(members)
        if handsets is not None:
            arrays["handsets"] = np.r_[handsets[rows], np.full(len(members) - len(rows), UNKNOWN)]
            arrays |= nested("detector", _detector(matcher, background.references, handsets))
        return cls(settings, arrays)

    @cached_property
    def members(self) -> Roster:
        return Roster(unpack(self.arrays))

    @cached_property
    def _handsets(self) -> Ints:
        return self.arrays["handsets"] if "handsets" in self.arrays else _by_condition(self.members)

    def detect_handsets(self, matcher: Matcher[Any], probes: Sequence[Reference]) -> Ints:
        """Each probe's class among the cohort's labels; if it has none, by the condition."""
        if not (detector := under("detector", self.arrays)):
            return _by_condition(probes)
        table = next(iter(_all_pairs(matcher, unpack(under("models", detector)), probes).values()))
        best = detector["classes"][table.argmax(axis=0)]
        return np.where(np.isnan(table).any(axis=0), UNKNOWN, best)

    def normalise(
        self,
        scores: Scores,
        matcher: Matcher[Any],
        models: Sequence[Reference],
        probes: Sequence[Reference],
        pairs: Pairs,
        *,
        handsets: Ints | None = None,
    ) -> Scores:
        """Standardise `scores`, which are the matcher's for these pairs.

        For HNorm, `handsets` gives each probe's class; without it they are detected.
        """
        method, sides = self.settings.method, []
        groups: Sequence[Ints | slice] = [slice(None)]
        group = np.zeros(len(pairs), int)
        if method == "h":
            handsets = self.detect_handsets(matcher, probes) if handsets is None else handsets
            classes, group = np.unique(handsets[pairs.probe], return_inverse=True)
            groups = [self._with_handset(one) for one in classes]
        if method != "t":
            sides.append((self._moments(matcher, models, groups, as_models=True), pairs.model))
        if method not in ("z", "h"):
            sides.append((self._moments(matcher, probes, groups, as_models=False), pairs.probe))
        columns = {
            name: np.mean(
                [(raw - one[name][group, 0, at]) / one[name][group, 1, at] for one, at in sides],
                axis=0,
            )
            for name, raw in scores.columns.items()
        }
        return Scores(columns, scores.reasons)

    def _with_handset(self, handset: int) -> Ints | slice:
        members = np.flatnonzero(self._handsets == handset)
        return members if handset != UNKNOWN and len(members) >= MIN_PER_HANDSET else slice(None)

    def _moments(
        self,
        matcher: Matcher[Any],
        references: Sequence[Reference],
        groups: Sequence[Ints | slice],
        *,
        as_models: bool,
    ) -> dict[str, Floats]:
        """For each column, the (groups, 2, references) mean and deviation against the members."""
        blocks: dict[str, list[Floats]] = {}
        for start in range(0, len(references), _BLOCK):
            # A slice of a roster would forget what was prepared.
            block = references[start : start + _BLOCK] if len(references) > _BLOCK else references
            sides = (block, self.members) if as_models else (self.members, block)
            for name, scores in _all_pairs(matcher, *sides).items():
                table = scores if as_models else scores.T
                found = [self._mean_and_deviation(table[:, members]) for members in groups]
                blocks.setdefault(name, []).append(np.stack(found))
        return {name: np.concatenate(parts, axis=2) for name, parts in blocks.items()}

    def _mean_and_deviation(self, table: Floats) -> Floats:
        if self.settings.method in ("adaptive-s", "csls"):
            top = max(2, min(self.settings.top, table.shape[1] // 2))
            table = -np.sort(-table, axis=1)[:, :top]  # NaN sorts last
        known = np.isfinite(table)
        counts = np.where(known.any(axis=1), known.sum(axis=1), np.nan)
        mean = table.sum(axis=1, where=known) / counts
        if self.settings.method == "csls":
            return np.stack([mean, np.ones_like(mean)])
        deviation = np.sqrt(np.square(table - mean[:, None]).sum(axis=1, where=known) / counts)
        return np.stack([mean, np.maximum(deviation, 1e-6)])


def _all_pairs(
    matcher: Matcher[Any], models: Sequence[Reference], probes: Sequence[Reference]
) -> Arrays:
    """Return each score column as a (models, probes) table."""
    columns = matcher.score(models, probes, Pairs.all(len(models), len(probes))).columns
    return {name: values.reshape(len(models), len(probes)) for name, values in columns.items()}


def _by_condition(references: Sequence[Reference]) -> Ints:
    """Four handset classes that need no labels: wide or narrow band, quiet or noisy."""
    _, narrow, noisy, _ = quality_measures([reference.condition for reference in references]).T
    return 2 * (narrow > 0.5) + (noisy > 0.5)


def _detector(matcher: Matcher[Any], references: Sequence[Reference], handsets: Ints) -> Arrays:
    """Pool each class as if it were one speaker. For a GMM-UBM, that gives a GMM per class."""
    classes, models = np.unique(handsets), []
    for handset in classes:
        own = [references[row] for row in np.flatnonzero(handsets == handset).tolist()]
        condition = Condition.pooled([one.condition for one in own])
        models.append(Reference(matcher.reference(matcher.pool(own)), condition))
    return {"classes": classes} | nested("models", pack(models))
