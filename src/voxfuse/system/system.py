"""A fitted recipe: the one object that the library, the command line and workers all call."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from voxfuse.features.condition import traits
from voxfuse.fusion.calibration import trial_terms
from voxfuse.io.source import RecordingLike
from voxfuse.io.text import FilePath
from voxfuse.matchers.base import Pairs
from voxfuse.system.extractor import Extractor
from voxfuse.system.judge import Judge, Verdicts
from voxfuse.system.recipe import Recipe
from voxfuse.system.scorer import Scorer
from voxfuse.system.voiceprint import Voiceprint

if TYPE_CHECKING:
    from voxfuse.system.comparison import Comparison


@dataclass(frozen=True)
class Fingerprints:
    references: str
    """Systems that share it make the same references, so they can use each other's."""
    calibration: str
    """Systems that share it give the same ratios."""


@dataclass(frozen=True, eq=False)
class System:
    recipe: Recipe
    scorer: Scorer
    judge: Judge
    fingerprints: Fingerprints
    card: dict[str, Any]
    """Training data, licences, conditions covered and held-out error rates."""

    @staticmethod
    def load(system: FilePath | None = None) -> "System":
        """Load a folder, or `default`. With None: `$VOXFUSE_SYSTEM` if set, else the default."""
        from voxfuse.system.storage import load_system

        return load_system(system)

    def save(self, folder: FilePath, *, replace: bool = False) -> None:
        """Write the system whole or not at all. `replace` allows overwriting another system."""
        from voxfuse.system.storage import save_system

        save_system(self, folder, replace=replace)

    def compare(
        self, known: RecordingLike | list[RecordingLike], questioned: RecordingLike
    ) -> "Comparison":
        """Weigh "one speaker" against "two speakers". `known` may be a list of recordings."""
        from voxfuse.system.comparison import compare

        return compare(known, questioned, system=self)

    @property
    def name(self) -> str:
        return self.recipe.name

    @cached_property
    def extractor(self) -> Extractor:
        # Workers get the extractor, so it leaves the back ends behind.
        fronts = {
            name: type(matcher)(matcher.settings, matcher.front)
            for name, matcher in self.scorer.matchers.items()
        }
        return Extractor(fronts, self.recipe.min_speech_s)

    def score(
        self, models: Sequence[Voiceprint], probes: Sequence[Voiceprint], pairs: Pairs
    ) -> Verdicts:
        """Judge pairs of a model (a reference, or a pool of them) and a probe."""
        scores = self.scorer.score(models, probes, pairs)
        sides = ((models, pairs.model), (probes, pairs.probe))
        terms = trial_terms(*(traits([v.condition for v in side])[rows] for side, rows in sides))
        trust = np.minimum(
            *(self.judge.coverage.trust(self.scorer.strangeness(side))[at] for side, at in sides)
        )
        return self.judge.verdicts(scores.columns, scores.reasons, terms, trust)
