"""Z, T, S and adaptive S normalisation of any matcher's scores against a frozen cohort."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from voxfuse.matchers.base import Background, Matcher, Pairs, Reference, Scores
from voxfuse.matchers.packing import pack, spread_over_speakers, unpack
from voxfuse.settings import Settings
from voxfuse.types import Arrays, Floats

_BLOCK = 1000


class CohortSettings(Settings):
    method: Literal["z", "t", "s", "adaptive-s"] = "adaptive-s"
    """Standardise by the model's scores against the cohort (z), the probe's (t), or both."""
    size: int = Field(default=400, ge=2)
    """Recordings from the corpus. The voices that a network comes with are added."""
    top: int = Field(default=100, ge=2)
    """With `adaptive-s`, only this many of the highest cohort scores count, and at most half."""
    keep: Literal["always", "if-helpful"] = "always"
    """With `if-helpful`, training drops the cohort unless it helps on held-out speakers."""


@dataclass(frozen=True, eq=False)
class Cohort:
    settings: CohortSettings
    arrays: Arrays

    @classmethod
    def choose(
        cls, settings: CohortSettings, matcher: Matcher[Any], background: Background, *, seed: int
    ) -> Self:
        random = np.random.default_rng(seed)
        rows = spread_over_speakers(background.speakers, settings.size, random)
        members = [
            Reference(matcher.cohort_probe(member.arrays), member.condition)
            for member in (*background.take(rows).references, *matcher.known_voices())
        ]
        return cls(settings, pack(members))

    @cached_property
    def _members(self) -> list[Reference]:
        return unpack(self.arrays)

    def normalise(
        self,
        scores: Scores,
        matcher: Matcher[Any],
        models: Sequence[Reference],
        probes: Sequence[Reference],
        pairs: Pairs,
    ) -> Scores:
        """Standardise `scores`, which are the matcher's for these pairs."""
        sides = []
        if self.settings.method != "t":
            sides.append((self._moments(matcher, models, as_models=True), pairs.model))
        if self.settings.method != "z":
            sides.append((self._moments(matcher, probes, as_models=False), pairs.probe))
        columns = {
            name: np.mean(
                [(raw - side[name][0, rows]) / side[name][1, rows] for side, rows in sides], axis=0
            )
            for name, raw in scores.columns.items()
        }
        return Scores(columns, scores.reasons)

    def _moments(
        self, matcher: Matcher[Any], references: Sequence[Reference], *, as_models: bool
    ) -> dict[str, Floats]:
        """For each column, the (2, references) mean and deviation against the cohort."""
        blocks: dict[str, list[Floats]] = {}
        for start in range(0, len(references), _BLOCK):
            block = references[start : start + _BLOCK]
            for name, table in self._against(matcher, block, as_models=as_models):
                blocks.setdefault(name, []).append(self._mean_and_deviation(table))
        return {name: np.hstack(parts) for name, parts in blocks.items()}

    def _against(
        self, matcher: Matcher[Any], block: Sequence[Reference], *, as_models: bool
    ) -> Iterator[tuple[str, Floats]]:
        models, probes = (block, self._members) if as_models else (self._members, block)
        scores = matcher.score(models, probes, Pairs.all(len(models), len(probes)))
        for name, values in scores.columns.items():
            table = values.reshape(len(models), len(probes))
            yield name, table if as_models else table.T

    def _mean_and_deviation(self, table: Floats) -> Floats:
        if self.settings.method == "adaptive-s":
            top = max(2, min(self.settings.top, table.shape[1] // 2))
            table = -np.sort(-table, axis=1)[:, :top]  # NaN sorts last
        known = np.ma.masked_invalid(table)
        mean, deviation = known.mean(axis=1).filled(np.nan), known.std(axis=1).filled(np.nan)
        return np.stack([mean, np.maximum(deviation, 1e-6)])
