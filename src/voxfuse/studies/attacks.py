"""How often a system accepts each kind of attempt, overall and by each cue alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from voxfuse.errors import TooLittleSpeechError
from voxfuse.features.sample import Sample
from voxfuse.io.scores import LOG10_LR
from voxfuse.matchers.base import Pairs
from voxfuse.store.decisions import DEFAULT_LOG10_LR
from voxfuse.studies.findings import Cell, Table, rate_estimate
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Arrays

_CLAIMED, _CUE = "claimed", "cue/"


@dataclass(frozen=True, eq=False)
class Attempt:
    claimed: str
    """The enrolled speaker whom the probe claims to be."""
    probe: Voiceprint | None
    """None for too little speech, which is never accepted."""


def probe_of(system: System, sample: Sample) -> Voiceprint | None:
    try:
        return system.extractor.probe(sample)
    except TooLittleSpeechError:
        return None


def enrolled(system: System, probes: Sequence[Voiceprint]) -> Voiceprint:
    """Pool several recordings of one speaker, as `enroll` and `verify` do."""
    return system.extractor.pool([system.extractor.reference(probe) for probe in probes])


def score_attempts(
    system: System, enrolments: Mapping[str, Voiceprint], attempts: Sequence[Attempt]
) -> Arrays:
    """Return one value per attempt in each array, which a checkpoint can keep. NaN is no score."""
    numbers = {name: number for number, name in enumerate(enrolments)}
    claimed = np.array([numbers[attempt.claimed] for attempt in attempts], np.int64)
    names = [LOG10_LR, *(_CUE + cue for cue in system.recipe.cues)]
    scores = {name: np.full(len(attempts), np.nan) for name in names}
    if heard := {at: one.probe for at, one in enumerate(attempts) if one.probe is not None}:
        rows = list(heard)
        pairs = Pairs(claimed[rows], np.arange(len(rows)))
        trial_results = system.score(list(enrolments.values()), list(heard.values()), pairs)
        scores[LOG10_LR][rows] = trial_results.log10_lr
        for cue, values in trial_results.alone.items():
            scores[_CUE + cue][rows] = values
    return {_CLAIMED: claimed, **scores}


def attack_tables(
    system: System, scores: Mapping[str, Arrays], *, threshold: float = DEFAULT_LOG10_LR
) -> tuple[Table, Table]:
    """Tabulate named results of `score_attempts`: the acceptance rates, and the mean ratios."""
    columns = [LOG10_LR, *(_CUE + cue for cue in system.recipe.cues)]
    header = ["Attempt", "Trials", "Whole system", *system.recipe.cues]
    rates, means = [], []
    for name, found in scores.items():
        claimed = found[_CLAIMED]
        rate: list[Cell] = [name, len(claimed)]
        mean = rate.copy()
        for values in (found[column] for column in columns):
            known = ~np.isnan(values)
            rate.append(rate_estimate((values >= threshold).astype(float), claimed))
            mean.append(replace(rate_estimate(values[known], claimed[known]), unit="number"))
        rates.append(rate)
        means.append(mean)
    notes = [
        "A cue's column is what that cue would decide alone. Intervals resample the claimed "
        "speakers. An attempt with too little speech is rejected."
    ]
    if threshold > (bound := system.fusion.bounds[1]):
        notes.append(f"This system's log10 LR is at most {bound:g}, so it accepts nobody.")
    return (
        Table("acceptance", f"Accepted at a log10 LR of {threshold:g}", header, rates, notes),
        Table(
            "evidence",
            "Mean log10 LR",
            header,
            means,
            ["It shows how far an attack moves a cue that is too weak to accept anyone alone."],
        ),
    )
