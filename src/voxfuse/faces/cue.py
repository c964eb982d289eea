"""The face as a cue that is calibrated apart from the voice, and taken as independent of it."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from voxfuse.faces.matcher import FaceMatcher, Faceprint, outlier_scores
from voxfuse.fusion.coverage import Coverage
from voxfuse.matchers.base import Pairs
from voxfuse.settings import Settings
from voxfuse.types import Arrays, Floats

FACE = "face"
NO_FACE = "no face was given on one side, or on both"


class FaceCard(Settings):
    """What the matcher was fitted on, and its errors on held-out people."""

    credit: str
    people: int
    images: int
    targets: int
    nontargets: int
    eer: float
    eer_interval: tuple[float, float]
    cllr: float
    notes: tuple[str, ...]


class FaceCalibration(Settings):
    slope: float
    bias: float
    """With `slope`, it turns a cosine into a log10 LR."""
    bounds: tuple[float, float]
    coverage: Coverage
    card: FaceCard


@dataclass(frozen=True, eq=False)
class FaceCue:
    matcher: FaceMatcher
    calibration: FaceCalibration

    @classmethod
    def from_arrays(cls, arrays: Arrays, calibration: FaceCalibration) -> Self:
        return cls(FaceMatcher.from_arrays(arrays), calibration)

    @property
    def rules(self) -> str:
        """All of the calibration that decides a ratio, for a fingerprint."""
        return self.calibration.model_dump_json(exclude={"card"})

    def log10_lr(
        self, models: Sequence[Faceprint], probes: Sequence[Faceprint], pairs: Pairs
    ) -> Floats:
        """Return (2, pairs): the ratios within the face's own bounds, and before bounding."""
        fit = self.calibration
        shrinkage = np.minimum(
            fit.coverage.shrinkage(outlier_scores(models))[pairs.model],
            fit.coverage.shrinkage(outlier_scores(probes))[pairs.probe],
        )
        unbounded = fit.slope * self.matcher.score(models, probes, pairs) + fit.bias
        return shrinkage * [unbounded.clip(*fit.bounds), unbounded]

    def card_text(self) -> str:
        """Return the section on faces of the system's card, as Markdown."""
        card, (least, most) = self.calibration.card, self.calibration.bounds
        low, high = card.eer_interval
        lines = [
            f"Fitted on {card.images:,} images of {card.people} people. "
            f"Source and licence: {card.credit or 'not stated'}.",
            f"On held-out people, with {card.targets:,} target and {card.nontargets:,} impostor "
            f"pairs: EER {card.eer:.1%} (95% interval over people {low:.1%} to {high:.1%}), "
            f"Cllr {card.cllr:.3f}.",
            f"The data supports log10 LR from {least:+.2f} to {most:+.2f} for the face. It is "
            "added to the voice's, as if the two were independent; the other sections are on the "
            "voice alone.",
            *card.notes,
        ]
        return "\n## Faces\n\n" + "".join(f"- {html.escape(line, quote=False)}\n" for line in lines)
