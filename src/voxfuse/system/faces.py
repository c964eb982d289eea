"""The face add-on: a cue that is calibrated apart from the voice and taken as independent of it.

`FaceCue` is all that the rest of a system knows of faces: it adds its ratio to the voice's, checks
photos, and describes itself on the card.
"""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from voxfuse.faces.matcher import FaceMatcher, outlier_scores
from voxfuse.fusion.coverage import Coverage
from voxfuse.matchers.base import Pairs
from voxfuse.notices import Notice, notice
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
        """Return the ratios within the face's own bounds; NaN where a side has no face."""
        return self._ratios(models, probes, pairs)[0]

    def _ratios(
        self, models: Sequence[Voiceprint], probes: Sequence[Voiceprint], pairs: Pairs
    ) -> Floats:
        """Return (2, pairs): the bounded and the unbounded log10 LRs."""
        ratios, fit = np.full((2, len(pairs)), np.nan), self.calibration
        rows, left, right, paired = pairs_among(
            [model.face for model in models], [probe.face for probe in probes], pairs
        )
        if rows.any():
            shrinkage = np.minimum(
                fit.coverage.shrinkage(outlier_scores(left))[paired.model],
                fit.coverage.shrinkage(outlier_scores(right))[paired.probe],
            )
            unbounded = fit.slope * self.matcher.score(left, right, paired) + fit.bias
            ratios[:, rows] = rounded(shrinkage * [unbounded.clip(*fit.bounds), unbounded])
        return ratios

    def added_to(
        self,
        voice: TrialResults,
        models: Sequence[Voiceprint],
        probes: Sequence[Voiceprint],
        pairs: Pairs,
    ) -> TrialResults:
        """Add the face's log10 LR to the voice's. Each is bounded first, by its own data."""
        bounded, unbounded = self._ratios(models, probes, pairs)
        added = np.nan_to_num(bounded)
        return replace(
            voice,
            log10_lr=rounded(voice.log10_lr + added),
            unbounded_log10_lr=rounded(voice.unbounded_log10_lr + np.nan_to_num(unbounded)),
            alone=voice.alone | {FACE: bounded},
            unbounded_alone=voice.unbounded_alone | {FACE: unbounded},
            contributions=voice.contributions | {FACE: added},
            reasons=voice.reasons | {FACE: NO_FACE},
        )

    def mismatches(self, names: Sequence[str], faces: Sequence[Voiceprint]) -> Iterator[Notice]:
        """Report each of one person's faces that most of the others speak strongly against."""
        if (count := len(faces)) < 2:
            return
        ratios = self.log10_lr(faces, faces, Pairs.all(count, count))
        others = ratios.reshape(count, count)[~np.eye(count, dtype=bool)].reshape(count, -1)
        for name, against in zip(names, others, strict=True):
            if (against <= self.calibration.bounds[0]).mean() > 0.5:
                yield notice("mismatched_face", name=name)

    def outliers(self, name: str, voiceprint: Voiceprint) -> Iterator[Notice]:
        """Report a face that is unlike those that the matcher was calibrated on."""
        coverage = self.calibration.coverage
        scores = outlier_scores([voiceprint.face]) if voiceprint.face else None
        if scores and (beyond := [key for key, by in coverage.excess(scores).items() if by[0] > 0]):
            shrinkage = float(coverage.shrinkage(scores)[0])
            yield notice("outlier_face", name=name, measures=beyond, shrinkage=shrinkage)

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
