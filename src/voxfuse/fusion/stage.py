"""What normalisers and fusers share: frozen settings, `fit`, and a fitted `transform`."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from voxfuse.errors import InputError
from voxfuse.evaluation.metrics import DetCurve
from voxfuse.io.scores import Names, ScoreTable
from voxfuse.settings import Settings
from voxfuse.types import Arrays, Floats


class Stage(Settings):
    """A step that learns plain arrays from development scores, higher for the same speaker."""

    kind: str

    def fit(self, development: ScoreTable) -> "Fitted":
        """Learn from labelled scores, and return an object whose `transform` applies the result.

        Examples:
            >>> from voxfuse.fusion.normalisers import ZScore
            >>> table = ScoreTable.of({"voice": [0, 4]}, [False, True])
            >>> ZScore().fit(table).transform([[3.0]]).tolist()
            [[0.5]]
        """
        return Fitted(self, self.learn(development))

    def learn(self, development: ScoreTable) -> Arrays:
        """Return the arrays that `apply` needs. A fixed rule needs none."""
        return {}

    @abstractmethod
    def apply(self, learned: Arrays, scores: Floats, users: Names | None) -> Floats:
        """Map scores of shape (trials, inputs), each trial by itself, using only NumPy."""


class Normaliser(Stage):
    """Maps each input to a common scale, keeping its order and its NaNs."""

    bounded: ClassVar[bool] = False
    """Whether development scores end up between 0 and 1."""


class Fuser(Stage):
    """Maps the inputs of each trial to one score."""

    usual_normaliser: ClassVar[str] = "z-score"
    can_skip: ClassVar[bool] = False
    """Whether it takes NaN, and then fuses the inputs that remain."""

    def tuned(self, development: ScoreTable) -> Self:
        """These settings with any open choice made, so that folds need not make it again."""
        return self


@dataclass(frozen=True, eq=False)
class Fitted:
    settings: Stage
    learned: Arrays

    def transform(self, scores: ArrayLike, *, users: Names | None = None) -> Floats:
        """`scores` has shape (trials, inputs); `users` are the identities that trials claim."""
        matrix = np.ascontiguousarray(scores, dtype=float)
        if matrix.ndim != 2:
            raise InputError("scores must have one row per trial and one column per input")
        return self.settings.apply(self.learned, matrix, users)


def input_curves(development: ScoreTable) -> list[DetCurve]:
    """Return the DET curve of each input, over the trials that have it."""
    columns, is_target = development.columns.values(), development.is_target
    return [DetCurve.of(x[~np.isnan(x)], is_target[~np.isnan(x)]) for x in columns]


def nonzero(spread: Floats) -> Floats:
    """A spread to divide by: 1 where the scores did not vary."""
    return np.where(spread > 0, spread, 1.0)
