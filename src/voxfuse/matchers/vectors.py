"""The back end for matchers whose reference is a vector: compensation, then a cosine."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field

from voxfuse.features.speech.condition import quality_measures
from voxfuse.matchers.base import (
    Background,
    Matcher,
    Pairs,
    Reference,
    Scores,
    SettingsType,
    prepared_once,
)
from voxfuse.models.compensation import Compensator
from voxfuse.settings import Settings
from voxfuse.types import Arrays, Floats

_VALUES_PER_BLOCK = 1 << 18
_ROWS_PER_BLOCK = 64
"""Vectors made at a time: few enough to stay in the processor's cache."""


class Compensation(Settings):
    rank: int = Field(default=100, ge=1)
    """How many directions of within-speaker variation are damped."""
    shrinkage: float = Field(default=1.0, gt=0)


class VectorMatcher(Matcher[SettingsType]):
    """The base of a matcher whose reference is one vector. It supplies the back end and score.

    The settings must have a field `compensation`.
    """

    @abstractmethod
    def _vectors(self, references: Sequence[Reference]) -> Floats: ...

    @cached_property
    def _compensator(self) -> Compensator:
        params = self.backend_params
        return Compensator(params["means"].astype(float), params["directions"].astype(float))

    def _learn_backend(self, background: Background, random: np.random.Generator) -> Arrays:
        return self._fitted(Compensator.fit, background)

    def adapt_backend(self, background: Background, *, seed: int = 0) -> Self:
        return replace(self, backend_params=self._fitted(self._compensator.adapted, background))

    def _fitted(self, fit: Callable[..., Compensator], background: Background) -> Arrays:
        """Weigh by speech: brief recordings differ in their words, and long ones in the session."""
        references = background.references
        fitted = fit(
            np.concatenate([self._vectors(one).astype(np.float32) for one in _blocks(references)]),
            _terms(references),
            background.speakers,
            weights=np.array([one.condition.speech_seconds for one in references]),
            **self.settings.model_dump()["compensation"],
        )
        return {
            "means": fitted.means.astype(np.float32),
            "directions": fitted.directions.astype(np.float16),
        }

    def compensated(self, references: Sequence[Reference]) -> Floats:
        """Return unit vectors whose dot products are the scores."""
        return prepared_once(references, self, self._compensate)

    def _compensate(self, references: Sequence[Reference]) -> Floats:
        vectors, done = np.empty((len(references), self._compensator.means.shape[1])), 0
        for block in _blocks(references):
            compensated = self._compensator.apply(self._vectors(block), _terms(block))
            vectors[done : done + len(block)] = compensated
            done += len(block)
        return vectors

    def score(
        self, models: Sequence[Reference], probes: Sequence[Reference], pairs: Pairs
    ) -> Scores:
        left, right = self.compensated(models), self.compensated(probes)
        if len(left) * len(right) <= 30 * len(pairs):
            return Scores({"score": (left @ right.T)[pairs.model, pairs.probe]})
        blocks = 1 + len(pairs) * left.shape[1] // _VALUES_PER_BLOCK
        cosines = [
            np.einsum("ij,ij->i", left[pairs.model[rows]], right[pairs.probe[rows]])
            for rows in np.array_split(np.arange(len(pairs)), blocks)
        ]
        return Scores({"score": np.concatenate(cosines)})


def _blocks(references: Sequence[Reference]) -> Iterator[Sequence[Reference]]:
    for start in range(0, len(references), _ROWS_PER_BLOCK):
        yield references[start : start + _ROWS_PER_BLOCK]


def _terms(references: Sequence[Reference]) -> Floats:
    brief, narrow, noisy, _ = quality_measures([reference.condition for reference in references]).T
    return np.column_stack([np.ones(len(references)), brief, narrow, noisy, narrow * noisy])
