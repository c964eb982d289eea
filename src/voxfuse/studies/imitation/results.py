"""Telling a target from their imitator by nearest neighbours, and the tables of the errors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from voxfuse.fusion.stage import nonzero
from voxfuse.studies.findings import (
    THESIS,
    Cell,
    Estimate,
    Findings,
    Table,
    TablePlot,
    mean_estimate,
    rate_estimate,
)
from voxfuse.studies.imitation.casting import Casting
from voxfuse.studies.imitation.measures import FEATURES
from voxfuse.types import Arrays, Floats, Strings

SPLITS = 20
TARGET = 0
NATURAL = 1


@dataclass(frozen=True, eq=False)
class ErrorRates:
    """Error rates, each of shape (castings, features + 1), with the fusion last."""

    baseline: Floats
    """The mean of the errors on the target's passages and on those in the imitator's own voice."""
    modified: Floats
    """The same, with the imitations in place of the imitator's own voice."""
    imitated: Floats
    """The share of the imitations that were taken for the target's."""
    tests: int
    """The number of passages that one draw tests in each voice, over all the castings."""


def passage_means(moments: Floats, join: int) -> Floats:
    """Pool the `moments` of every `join` sentences into (passages, features) of means."""
    whole = moments[: len(moments) // join * join]
    counts, sums, _ = whole.reshape(-1, join, *moments.shape[1:]).sum(axis=1).transpose(2, 0, 1)
    return sums / np.where(counts, counts, np.nan)


def identification_errors(
    castings: Sequence[Floats], *, training: int, k: int, seed: int
) -> ErrorRates:
    """Average over random choices of the training passages.

    A casting has the shape (3, passages, features): `TARGET`, `NATURAL`, then the imitation.
    """
    random = np.random.default_rng(seed)
    rates = []
    for _ in range(SPLITS):
        shuffled = [casting[:, random.permutation(casting.shape[1])] for casting in castings]
        rates.append(_one_split(shuffled, training, k))
    target, natural, imitated = np.mean(rates, axis=0).swapaxes(0, 1)
    tests = sum(casting.shape[1] - training for casting in castings)
    return ErrorRates((target + natural) / 2, (target + imitated) / 2, imitated, tests)


def _one_split(castings: Sequence[Floats], training: int, k: int) -> Floats:
    """Train on each casting's first passages. Returns (castings, 3, features + 1)."""
    models = [casting[[TARGET, NATURAL], :training] for casting in castings]
    left_out = np.concatenate([_distances(m, m, k, leave_out=True) for m in models], axis=2)
    # A z-score subtracts the same mean from both speakers' scores, so only the spread matters.
    spread = nonzero(np.ma.masked_invalid(left_out).std(axis=(0, 1, 2)).filled(0))
    margins = left_out[NATURAL] - left_out[TARGET]
    errors = _error_rates(margins).mean(axis=0).clip(0.5 / margins[..., 0].size)
    rates = []
    for casting, model in zip(castings, models, strict=True):
        distances = _distances(model, casting[:, training:], k)
        margins = (distances[NATURAL] - distances[TARGET]) / spread
        fused = np.average(np.nan_to_num(margins), axis=-1, weights=1 / errors, keepdims=True)
        rates.append(_error_rates(np.concatenate([margins, fused], axis=-1)))
    return np.array(rates)


def _distances(models: Floats, tests: Floats, k: int, *, leave_out: bool = False) -> Floats:
    """The mean distance to the k nearest points, as (models, voices, tests, features).

    `leave_out` takes each test's own passage out of both models, so that its text helps neither.
    """
    gaps = np.abs(tests[None, :, :, None] - models[:, None, None])
    if leave_out:
        gaps[:, :, np.eye(models.shape[1], dtype=bool)] = np.nan
    return np.sort(gaps, axis=3)[:, :, :, :k].mean(axis=3)


def _error_rates(margins: Floats) -> Floats:
    """A positive margin chooses the target. A tie or a missing value is half an error."""
    taken = (1 + np.sign(np.nan_to_num(margins))).mean(axis=1) / 2
    taken[TARGET] = 1 - taken[TARGET]
    return taken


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
    passages = [np.array([passage_means(v["moments"], join) for v in three]) for three in measured]
    counts = [casting.shape[1] for casting in passages]
    errors = {
        (training, k): identification_errors(passages, training=training, k=k, seed=seed)
        for training, k in _PUBLISHED
        if training < min(counts)
    }
    most = max(training for training, _ in errors)
    targets = np.array([casting.target for casting in castings])
    layout = _CastingTables(targets, "simulated imitation" if simulated else "imitation")
    by_feature = layout.features(errors[most, 1], most)
    tables = [layout.voices(castings, measured, errors[most, 1]), layout.fused(errors), by_feature]
    bars = replace(by_feature, header=by_feature.header[:3])
    seconds = join * np.concatenate([casting[TARGET]["speech_s"] for casting in measured]).mean()
    sentences = "sentences" if join > 1 else "sentence"
    facts = {
        **facts,
        "Passages": f"{sum(counts):,} over {len(castings)} pairs of imitator and target, each of "
        f"{join} {sentences} and {seconds:.1f} s of speech on average",
        "Errors": f"means over the pairs and {SPLITS} draws of the training passages (seed {seed})",
        "Intervals": f"over the {len(set(targets))} targets; with few, they are wide",
        "Published": f"{THESIS}, section 5.2: 2 professional imitators, 5 targets, "
        "20 passages of 10 to 20 s each",
    }
    warnings = [_SIMULATED] if simulated else []
    if most < (wanted := max(TRAINING)):
        warnings.append(f"a pair has only {min(counts)} passages, too few to train on {wanted}")
    title = f"Identification under {layout.imitation}"
    plot = TablePlot("figure-5.2", by_feature.title, bars, "Identification error (%)")
    return Findings(title, facts, [*tables, *attacks], [plot], warnings)


@dataclass(frozen=True, eq=False)
class _CastingTables:
    targets: Strings
    """The target of each casting."""
    imitation: str
    """The tables' word for the imitations, which says if they are simulated."""

    def voices(
        self, castings: Sequence[Casting], measured: Sequence[Sequence[Arrays]], errors: ErrorRates
    ) -> Table:
        rows: list[list[Cell]] = []
        for index, casting in enumerate(castings):
            target, *imitator = measured[index]
            f0 = [round(float(np.median(voice["f0"]))) for voice in (target, *imitator)]
            tempo = [target["speech_s"].sum() / voice["speech_s"].sum() for voice in imitator]
            rates = [*tempo, errors.baseline[index, _FUSED], errors.modified[index, _FUSED]]
            rows.append([casting.imitator, casting.target, *f0, *map(Estimate, map(float, rates))])
        header = ["simulated imitator" if "simulated" in self.imitation else "imitator", "target"]
        header += ["target F0", "own F0", "imitated F0", "own tempo", "imitated tempo"]
        header += ["baseline error", "modified error"]
        note = "Median F0 in Hz; tempo as a share of the target's; fused errors as in Figure 5.2."
        return Table("table-5.8", f"Table 5.8: the pairs ({self.imitation})", header, rows, [note])

    def fused(self, errors: Mapping[tuple[int, int], ErrorRates]) -> Table:
        rows: list[list[Cell]] = []
        for case, rates in errors.items():
            change = self._change(rates, _FUSED, _PUBLISHED[case])
            taken = rate_estimate(rates.imitated[:, _FUSED], self.targets, trials=rates.tests)
            rows.append([*case, *change, taken])
        header = ["training", "k", "baseline", self.imitation, "rise", "taken for the target"]
        note = "Errors count the target's tests too; the last column counts the imitations alone."
        title = f"Table 5.9: identification error of the 12 features fused ({self.imitation})"
        return Table("table-5.9", title, header, rows, [note])

    def features(self, errors: ErrorRates, training: int) -> Table:
        published = _PUBLISHED_FEATURES if training == max(TRAINING) else {}
        rows: list[list[Cell]] = [
            [name, *self._change(errors, column, published.get(name, _NONE))]
            for column, name in enumerate((*FEATURES, "fusion"))
        ]
        title = f"Figure 5.2: error by feature ({self.imitation})"
        header = ["feature", "baseline", self.imitation, "rise"]
        return Table("figure-5.2", title, header, rows, [f"{training} training passages, k = 1."])

    def _change(
        self, errors: ErrorRates, column: int, published: Sequence[float]
    ) -> list[Estimate]:
        before, after = published
        baseline, modified = errors.baseline[:, column], errors.modified[:, column]
        return [
            rate_estimate(baseline, self.targets, trials=2 * errors.tests, published=before),
            rate_estimate(modified, self.targets, trials=2 * errors.tests, published=after),
            mean_estimate(modified - baseline, self.targets, published=round(after - before, 3)),
        ]
