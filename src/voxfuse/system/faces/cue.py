"""The face as a cue of its own, calibrated apart from the voice and taken as independent of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from voxfuse.fusion.coverage import Coverage
from voxfuse.matchers.base import Pairs
from voxfuse.matchers.face import FaceMatcher, outlier_scores
from voxfuse.settings import Settings
from voxfuse.system.fusion import TrialResults, rounded
from voxfuse.system.voiceprint import Voiceprint, pairs_among
from voxfuse.types import Floats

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

    def log10_lr(
        self, models: Sequence[Voiceprint], probes: Sequence[Voiceprint], pairs: Pairs
    ) -> Floats:
        """Within the face's own bounds; NaN where a side has no face."""
        ratios, fit = np.full(len(pairs), np.nan), self.calibration
        rows, left, right, seen = pairs_among(
            [one.face for one in models], [one.face for one in probes], pairs
        )
        if rows.any():
            shrinkage = np.minimum(
                fit.coverage.shrinkage(outlier_scores(left))[seen.model],
                fit.coverage.shrinkage(outlier_scores(right))[seen.probe],
            )
            cosines = self.matcher.score(left, right, seen)
            ratios[rows] = rounded(shrinkage * (fit.slope * cosines + fit.bias).clip(*fit.bounds))
        return ratios


def with_face(voice: TrialResults, face: Floats) -> TrialResults:
    """Add the face's log10 LR to the voice's. Each is bounded first, so neither extrapolates."""
    added = np.nan_to_num(face)
    return replace(
        voice,
        log10_lr=rounded(voice.log10_lr + added),
        alone=voice.alone | {FACE: face},
        contributions=voice.contributions | {FACE: added},
        reasons=voice.reasons | {FACE: NO_FACE},
    )
