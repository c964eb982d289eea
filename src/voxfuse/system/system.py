"""A fitted recipe: the one object that the library, the command line and workers all call."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from voxfuse.features.condition import quality_measures
from voxfuse.fusion.calibration import trial_terms
from voxfuse.io.photo import PhotoLike
from voxfuse.io.source import RecordingLike
from voxfuse.io.text import FilePath
from voxfuse.matchers.base import Pairs
from voxfuse.system.extractor import Extractor
from voxfuse.system.faces.cue import FACE, FaceCue, with_face
from voxfuse.system.fusion import Fusion, TrialResults
from voxfuse.system.recipe import Recipe
from voxfuse.system.scorer import Scorer
from voxfuse.system.voiceprint import Voiceprint, pairs_among
from voxfuse.types import Floats

if TYPE_CHECKING:
    from voxfuse.tasks.comparison import Comparison

_UNHEARD = "no usable speech on one side, or on both"


@dataclass(frozen=True)
class Fingerprints:
    references: str
    """Systems that share it make the same references, so they can use each other's.

    It covers the voice, so adding faces needs no new enrolment. A face names its own matcher.
    """
    calibration: str
    """Systems that share it give the same ratios."""


@dataclass(frozen=True, eq=False)
class System:
    recipe: Recipe
    scorer: Scorer
    fusion: Fusion
    fingerprints: Fingerprints
    card: dict[str, Any]
    """Training data, licences, conditions covered and held-out error rates."""
    faces: FaceCue | None = None

    @staticmethod
    def load(system: "System | FilePath | None" = None) -> "System":
        """Load a folder, or `default`. With None: `$VOXFUSE_SYSTEM` if set, else the default.

        A system that is loaded already is returned as it is.
        """
        from voxfuse.system.storage import load_system

        return system if isinstance(system, System) else load_system(system)

    def save(self, folder: FilePath, *, replace: bool = False) -> None:
        """Write the system whole or not at all. `replace` allows overwriting another system."""
        from voxfuse.system.storage import save_system

        save_system(self, folder, replace=replace)

    def compare(
        self,
        known: RecordingLike | list[RecordingLike],
        questioned: RecordingLike,
        *,
        known_face: PhotoLike | list[PhotoLike] | None = None,
        questioned_face: PhotoLike | None = None,
    ) -> "Comparison":
        """Weigh "one speaker" against "two speakers". `known` may be a list of recordings."""
        from voxfuse.tasks.comparison import compare

        return compare(
            known, questioned, system=self, known_face=known_face, questioned_face=questioned_face
        )

    @property
    def name(self) -> str:
        return self.recipe.name

    @property
    def cues(self) -> tuple[str, ...]:
        return (*self.recipe.cues, *([FACE] if self.faces else []))

    @cached_property
    def extractor(self) -> Extractor:
        # Workers get the extractor, so it leaves the back ends behind.
        fronts = {
            name: type(matcher)(matcher.settings, matcher.extractor_params)
            for name, matcher in self.scorer.matchers.items()
        }
        return Extractor(
            fronts, self.recipe.min_speech_s, self.faces.matcher if self.faces else None
        )

    def score(
        self, models: Sequence[Voiceprint], probes: Sequence[Voiceprint], pairs: Pairs
    ) -> TrialResults:
        """Judge pairs of a model (a reference, or a pool of them) and a probe.

        A pair with neither two voices nor two faces gets a log10 LR of 0, and no cue.
        """
        voices = [[one if one.has_voice else None for one in side] for side in (models, probes)]
        rows, left, right, heard = pairs_among(voices[0], voices[1], pairs)
        if rows.any():
            trial_results = self._score_voices(left, right, heard)
        else:
            none: dict[str, Floats] = dict.fromkeys(self.recipe.cues, np.empty(0))
            trial_results = TrialResults(
                np.empty(0), none, none, np.empty(0), dict.fromkeys(none, _UNHEARD)
            )
        trial_results = trial_results.spread(rows)
        if self.faces is None:
            return trial_results
        return with_face(trial_results, self.faces.log10_lr(models, probes, pairs))

    def _score_voices(
        self, models: Sequence[Voiceprint], probes: Sequence[Voiceprint], pairs: Pairs
    ) -> TrialResults:
        scores = self.scorer.score(models, probes, pairs)
        sides = ((models, pairs.model), (probes, pairs.probe))
        terms = trial_terms(
            *(quality_measures([v.condition for v in side])[rows] for side, rows in sides)
        )
        shrinkage = np.minimum(
            *(
                self.fusion.coverage.shrinkage(self.scorer.outlier_scores(side))[at]
                for side, at in sides
            )
        )
        return self.fusion.apply(scores.columns, scores.reasons, terms, shrinkage)
