"""The study's tables, with the thesis's figures beside them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from voxfuse.studies.estimates import rate_estimate
from voxfuse.studies.findings import BarPlot, Cell, Estimate, Findings, Table
from voxfuse.studies.imitation.casting import Casting
from voxfuse.studies.imitation.features import FEATURES
from voxfuse.studies.imitation.identification import (
    SPLITS,
    TARGET,
    Errors,
    identification_errors,
    passage_means,
)
from voxfuse.types import Arrays, Floats, Strings

TRAINING = (5, 10)
_FUSED = -1
_NONE = (math.nan, math.nan)
_PUBLISHED = {
    (5, 1): (0.103, 0.193),
    (5, 3): (0.087, 0.183),
    (10, 1): (0.05, 0.22),
    (10, 3): (0.11, 0.18),
}
"""Baseline and modified error, by training passages and neighbours."""
_PUBLISHED_FEATURES = {"log_f0_range": (0.33, 0.31), "fusion": _PUBLISHED[10, 1]}
"""The values of Figure 5.2 that the text states."""
_SIMULATED = (
    "the imitator is simulated: their own recordings with the target's pitch and tempo. "
    "The figures are not those of a human imitator"
)


def imitation_findings(
    castings: Sequence[Casting],
    measured: Sequence[Sequence[Arrays]],
    attacks: Sequence[Table],
    *,
    facts: Mapping[str, str],
    join: int,
    seed: int,
) -> Findings:
    """`measured` holds each casting's target, natural and imitated voice."""
    simulated = not castings[0].imitations
    passages = [np.array([passage_means(v["moments"], join) for v in one]) for one in measured]
    counts = [one.shape[1] for one in passages]
    errors = {
        (training, k): identification_errors(passages, training=training, k=k, seed=seed)
        for training, k in _PUBLISHED
        if training < min(counts)
    }
    most = max(training for training, _ in errors)
    targets = np.array([one.target for one in castings])
    layout = _Layout(targets, "simulated imitation" if simulated else "imitation")
    by_feature = layout.features(errors[most, 1], most)
    tables = [layout.voices(castings, measured, errors[most, 1]), layout.fused(errors), by_feature]
    bars = replace(by_feature, header=by_feature.header[:3])
    seconds = join * np.concatenate([one[TARGET]["speech_s"] for one in measured]).mean()
    facts = {
        **facts,
        "Passages": f"{sum(counts):,} over {len(castings)} pairs of imitator and target, each of "
        f"{join} sentence{'s' * (join > 1)} and {seconds:.1f} s of speech on average",
        "Errors": f"means over the pairs and {SPLITS} draws of the training passages (seed {seed})",
        "Intervals": f"from resampling the {len(set(targets))} targets; with few, they are rough",
        "Published": 'Farrús, "Fusing prosodic and acoustic information for speaker recognition", '
        "section 5.2: 2 professional imitators, 5 targets, 20 passages of 10 to 20 s each",
    }
    warnings = [_SIMULATED] * simulated
    if most < max(TRAINING):
        warnings.append(
            f"a pair has only {min(counts)} passages, too few to train on {max(TRAINING)}"
        )
    return Findings(
        f"Identification under {layout.imitation}",
        facts,
        [*tables, *attacks],
        [BarPlot("figure-5.2", by_feature.title, bars, "Identification error (%)")],
        warnings,
    )


@dataclass(frozen=True, eq=False)
class _Layout:
    targets: Strings
    """Of each casting."""
    imitation: str
    """What the tables call it."""

    def voices(
        self, castings: Sequence[Casting], measured: Sequence[Sequence[Arrays]], errors: Errors
    ) -> Table:
        rows: list[list[Cell]] = []
        for at, (one, (target, *own)) in enumerate(zip(castings, measured, strict=True)):
            f0 = [round(float(np.median(voice["f0"]))) for voice in (target, *own)]
            tempo = [target["speech_s"].sum() / voice["speech_s"].sum() for voice in own]
            rates = [*tempo, errors.baseline[at, _FUSED], errors.modified[at, _FUSED]]
            rows.append([one.imitator, one.target, *f0, *map(Estimate, map(float, rates))])
        header = ["simulated imitator" if "simulated" in self.imitation else "imitator", "target"]
        header += ["target F0", "own F0", "imitated F0", "own tempo", "imitated tempo"]
        header += ["baseline error", "modified error"]
        note = "Median F0 in Hz; tempo as a share of the target's; fused errors as in Figure 5.2."
        return Table("table-5.8", f"Table 5.8: the pairs ({self.imitation})", header, rows, [note])

    def fused(self, errors: Mapping[tuple[int, int], Errors]) -> Table:
        rows: list[list[Cell]] = [
            [*case, *self._change(one, _FUSED, _PUBLISHED[case]), self._rate(one.imitated, _FUSED)]
            for case, one in errors.items()
        ]
        header = ["training", "k", "baseline", self.imitation, "rise", "taken for the target"]
        note = "Errors count the target's tests too; the last column counts the imitations alone."
        title = f"Table 5.9: identification error of the 12 features fused ({self.imitation})"
        return Table("table-5.9", title, header, rows, [note])

    def features(self, errors: Errors, training: int) -> Table:
        published = _PUBLISHED_FEATURES if training == max(TRAINING) else {}
        rows: list[list[Cell]] = [
            [name, *self._change(errors, at, published.get(name, _NONE))]
            for at, name in enumerate((*FEATURES, "fusion"))
        ]
        title = f"Figure 5.2: error by feature ({self.imitation})"
        header = ["feature", "baseline", self.imitation, "rise"]
        return Table("figure-5.2", title, header, rows, [f"{training} training passages, k = 1."])

    def _change(self, errors: Errors, column: int, published: Sequence[float]) -> list[Estimate]:
        before, after = published
        return [
            self._rate(errors.baseline, column, before),
            self._rate(errors.modified, column, after),
            self._rate(errors.modified - errors.baseline, column, round(after - before, 3)),
        ]

    def _rate(self, rates: Floats, column: int, published: float = math.nan) -> Estimate:
        return rate_estimate(rates[:, column], self.targets, published=published)
