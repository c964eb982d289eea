"""How often a system accepts each kind of attempt, overall and by each cue alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from voxfuse.io.scores import LOG10_LR
from voxfuse.matchers.base import Pairs
from voxfuse.store.decision import verify_threshold
from voxfuse.studies.findings import Cell, Table, mean_estimate, rate_estimate
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Arrays

_CLAIMED = "claimed"
_CUE = "cue/"


def enrolled(system: System, probes: Sequence[Voiceprint]) -> Voiceprint:
    """Pool several recordings of one speaker, as `enroll` and `verify` do."""
    return system.extractor.pool([system.extractor.reference(probe) for probe in probes])


def score_attempts(
    system: System,
    enrolments: Mapping[str, Voiceprint],
    attempts: Sequence[tuple[str, Voiceprint | None]],
) -> Arrays:
    """Score pairs of a claimed speaker and a probe. A probe of None has too little speech: NaN."""
    numbers = {name: number for number, name in enumerate(enrolments)}
    claimed = np.array([numbers[name] for name, _ in attempts], np.int64)
    scores = {name: np.full(len(attempts), np.nan) for name in _columns(system)}
    if probes := {row: probe for row, (_, probe) in enumerate(attempts) if probe is not None}:
        rows = list(probes)
        pairs = Pairs(claimed[rows], np.arange(len(rows)))
        results = system.score(list(enrolments.values()), list(probes.values()), pairs)
        scores[LOG10_LR][rows] = results.log10_lr
        for cue, values in results.unbounded_alone.items():
            scores[_CUE + cue][rows] = values
    return {_CLAIMED: claimed, **scores}


def attack_tables(
    system: System, scores: Mapping[str, Arrays], *, threshold: float | None = None
) -> tuple[Table, Table]:
    """Tabulate named results of `score_attempts`: the acceptance rates, and the mean ratios."""
    threshold = verify_threshold(system) if threshold is None else threshold
    header = ["Attempt", "Trials", "Whole system", *system.recipe.cues]
    rates, means = [], []
    for name, found in scores.items():
        claimed = found[_CLAIMED]
        rate: list[Cell] = [name, len(claimed)]
        mean = rate.copy()
        for values in (found[column] for column in _columns(system)):
            known = ~np.isnan(values)
            rate.append(rate_estimate(values >= threshold, claimed))
            mean.append(replace(mean_estimate(values[known], claimed[known]), unit="number"))
        rates.append(rate)
        means.append(mean)
    notes = [
        "A cue's column is what that cue would decide alone. Intervals are over the claimed "
        "speakers. An attempt with too little speech is rejected."
    ]
    if threshold > (bound := system.fusion.bounds[1]):
        notes.append(f"This system's log10 LR is at most {bound:g}, so it accepts nobody.")
    why = "It shows how far an attack moves a cue that is too weak to accept anyone alone."
    return (
        Table("acceptance", f"Accepted at a log10 LR of {threshold:g}", header, rates, notes),
        Table("evidence", "Mean log10 LR", header, means, [why]),
    )


def _columns(system: System) -> list[str]:
    return [LOG10_LR, *(_CUE + cue for cue in system.recipe.cues)]
