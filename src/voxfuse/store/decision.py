"""The accept rule. It reads no store and no audio, so every caller decides alike.

Thresholds are unbounded log10 LRs. The others who are enrolled are a sample of the real population
on the real microphones, so a probe's best scores against them show how high it scores by chance.
docs/store.md gives the rule by which the constants here and in `cohort` were chosen.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from voxfuse.errors import InputError
from voxfuse.system.system import System

DEFAULT_FAR = 0.01
SCORED_COHORT = 12
"""How many of a probe's best scores against the others are used."""

_SMALLEST_FAR = 0.001
"""Unless the system's bounds support a smaller one."""
_PRIOR_DEVIATION_LOG10 = 0.8
"""The standard deviation to expect of the cohort's scores."""
_PRIOR_SCORES = 2
"""For how many scores that expectation counts."""
_RAISING_SPEAKERS = 1
_LOWERING_SPEAKERS = 8
"""With a cohort of this size, a threshold has moved halfway from the prior."""
_FLOOR_SHARE = 0.25
_LEAD_LOG10 = 0.2
"""By how much the best candidate of a search must lead the next."""
_NEAR_MISS_LOG10_LR = -0.3
_NEAR_MISS_GAP_LOG10 = 2.0
"""A near miss is above -0.3, and within 2 of the threshold."""


@dataclass(frozen=True)
class Evidence:
    """What is known of one probe against one enrolled speaker. Scores are log10 LRs."""

    score: float
    """Of the voice alone."""
    margin_log10: float = 0.0
    """By how much the score may overstate the voice. It is added to the prior and to the floor."""
    cohort_scores: Sequence[float] = ()
    """The probe's scores against the other enrolled speakers, or just the best of them."""
    cohort_size: int = 0
    cohort_similarity: float = 1.0
    """From 0 to 1, how far the cohort is of the speaker's population. It can always raise the
    threshold, but lowers it only in this proportion."""
    with_face: float | None = None
    """The score with the face's added; None without two faces."""
    runner_up: float | None = None
    """The next best score, if the speaker was not claimed but found by a search."""


@dataclass(frozen=True)
class Verdict:
    reason: Literal["accepted", "ambiguous", "near_miss", "other_voice", "other_face"]
    threshold: float
    voice_threshold: float
    """What the voice must reach by itself, whatever a face adds."""

    @property
    def accepted(self) -> bool:
        return self.reason == "accepted"


def decide(
    evidence: Evidence,
    *,
    far: float = DEFAULT_FAR,
    threshold: float | None = None,
    trusted_camera: bool = False,
) -> Verdict:
    """Accept or reject one trial.

    Args:
        evidence: The trial's scores.
        far: The share of same-sex impostors to accept at most.
        threshold: In place of `far`, a fixed least score.
        trusted_camera: Whether a face may supply up to half of the evidence. Otherwise it may be a
            picture, and can only count against. It never makes up for a voice that is against.

    Examples:
        >>> decide(Evidence(1.5))
        Verdict(reason='accepted', threshold=1.18, voice_threshold=1.18)
        >>> decide(Evidence(1.5, cohort_scores=[0.5, 1.0], cohort_size=2)).reason
        'near_miss'
    """
    score, with_face = evidence.score, evidence.with_face
    needed = round(_threshold(evidence, far), 3) if threshold is None else threshold
    least = min(needed, needed / 2) if trusted_camera and with_face is not None else needed
    reported = needed
    if evidence.runner_up is not None:
        reported = max(needed, evidence.runner_up + _LEAD_LOG10)
    if score >= least and (with_face is None or with_face >= needed):
        leads = evidence.runner_up is None or score >= reported
        return Verdict("accepted" if leads else "ambiguous", reported, least)
    if score >= needed:
        return Verdict("other_face", reported, least)
    is_near = score > max(_NEAR_MISS_LOG10_LR, needed - _NEAR_MISS_GAP_LOG10)
    return Verdict("near_miss" if is_near else "other_voice", reported, least)


def prior_threshold(far: float) -> float:
    """Return the threshold for a store that holds nobody else, before any margin.

    It holds the rate for calibrated, normally distributed log ratios of any strength. Impostors'
    ln LR then has a mean of -m and a variance of 2m. The share that reaches t is highest at m = t,
    where t lies sqrt(2t) standard deviations above the mean.
    """
    return round(max(-NormalDist().inv_cdf(far), 0) ** 2 / (2 * math.log(10)), 2)


def lowest_threshold(far: float) -> float:
    """Return the floor, under which no choice of enrolled speakers can push a threshold."""
    return _FLOOR_SHARE * prior_threshold(far)


def _threshold(evidence: Evidence, far: float) -> float:
    """Move the prior towards the score that a share `far` of the cohort would reach."""
    prior, size = prior_threshold(far) + evidence.margin_log10, evidence.cohort_size
    if not evidence.cohort_scores:
        return prior
    # The store knows nobody's sex, so half of the others are taken to share the speaker's.
    best = np.sort(evidence.cohort_scores)[-min(SCORED_COHORT, (size + 1) // 2) :]
    # A search could have chosen any of the best by chance, so they share `far`.
    share = far if evidence.runner_up is None else far / len(best)
    # A logistic tail is longer than a normal one, which allows for the error of a fit to so few.
    squares = len(best) * best.var() + _PRIOR_SCORES * _PRIOR_DEVIATION_LOG10**2
    scale = math.sqrt(3 * squares / (len(best) - 1 + _PRIOR_SCORES)) / math.pi
    by_chance = float(best.mean()) + scale * math.log(1 / share - 1)
    measured = max(by_chance, lowest_threshold(far) + evidence.margin_log10)
    halfway = _RAISING_SPEAKERS if measured > prior else _LOWERING_SPEAKERS
    weight = 1.0 if measured > prior else evidence.cohort_similarity
    return prior + (measured - prior) * weight * size**2 / (size**2 + halfway**2)


def verify_threshold(
    system: System, *, far: float | None = None, threshold: float | None = None
) -> float:
    """Return the least log10 LR to accept in a store of one, or refuse what cannot be supported."""
    lowest, highest = system.fusion.bounds
    if threshold is None:
        return prior_threshold(checked_far(system, far))
    if far is not None:
        raise InputError("give a false-accept rate or a threshold, not both")
    if not threshold > lowest:
        raise InputError(
            f"a threshold of {threshold:g} would accept anyone: the lowest log10 LR is {lowest:g}"
        )
    if threshold > highest:
        raise InputError(
            f"the system's calibration cannot support a log10 LR of {threshold:g}: its highest is "
            f"{highest:g}. Calibrating on more speakers would extend that"
        )
    return threshold


def checked_far(system: System, far: float | None) -> float:
    """Return the false-accept rate to aim for, or refuse one that cannot be supported."""
    if far is None:
        return DEFAULT_FAR
    if not 0 < far < 1:
        raise InputError(f"the false-accept rate is a fraction, such as 0.01, not {far:g}")
    highest = system.fusion.bounds[1]
    step = 10.0 ** (math.floor(-highest) - 1)
    smallest = float(f"{min(_SMALLEST_FAR, math.ceil(10**-highest / step) * step):.2g}")
    if far < smallest:
        raise InputError(
            f"the system's calibration cannot support a false-accept rate of {far:g}. Its smallest "
            f"false-accept rate is {smallest:g}, and calibrating on more speakers would extend that"
        )
    return far
