"""The threshold for a false-accept rate: from the calibration, moved by the store's own impostors.

Thresholds are unbounded log10 LRs. The others who are enrolled are a sample of the real population
on the real microphones, so a probe's best scores against them show how high it scores by chance.
"""

import math
from statistics import NormalDist

import numpy as np

from voxfuse.errors import InputError
from voxfuse.system.fusion import TrialResults
from voxfuse.system.system import System
from voxfuse.types import Floats

DEFAULT_FAR = 0.01
SMALLEST_FAR = 0.001
"""Unless the system's bounds support a smaller one."""
RANKS = 8
"""How many of a probe's best scores against the others are used."""

_FLOOR_SHARE = 0.25
_MOST_ALIKE = 14
"""So that a flood of unlike voices cannot make the best rivals seem rarer than they are."""
USUAL_SPREAD, _SPREAD_RELEVANCE = 0.6, 1.5
"""The least `usual_spread`, and its weight against the spread of a probe's own scores."""
_RAISING_COUNT, _LOWERING_COUNT = 2.0, 7.0
"""With so many others enrolled, a threshold has moved halfway from the prior."""
_ONE_CORPUS_MARGIN, _UNSHARED_MARGIN = 0.8, 1.1
_WAIVED_MARGIN = 0.4
"""The part of a margin that does not bind a threshold which the store has measured."""
_NORMAL = NormalDist()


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
    smallest = float(f"{min(SMALLEST_FAR, math.ceil(10**-highest / step) * step):.2g}")
    if far < smallest:
        raise InputError(
            f"the system's calibration cannot support a false-accept rate of {far:g}. Its smallest "
            f"false-accept rate is {smallest:g}, and calibrating on more speakers would extend that"
        )
    return far


def prior_threshold(far: float) -> float:
    """Return the threshold for a store that holds nobody else, before any `overconfidence`.

    It holds the rate for calibrated, normally distributed log ratios of any strength. Impostors'
    ln LR then has a mean of -m and a variance of 2m. The share that reaches t is highest at m = t,
    where t lies sqrt(2t) standard deviations above the mean.
    """
    return round(max(-_NORMAL.inv_cdf(far), 0) ** 2 / (2 * math.log(10)), 2)


def lowest_threshold(far: float) -> float:
    """Return the floor, under which no choice of enrolled speakers can push a threshold."""
    return _FLOOR_SHARE * prior_threshold(far)


def overconfidence(system: System, results: TrialResults) -> Floats:
    """Return by how much each trial's ratio may overstate the voice on a shared microphone.

    It is 0 for a system that was calibrated on several corpora, and a margin for one corpus. A card
    without `corpora` is of the first release, whose calibration had no impostors on one set-up.
    That gets a wider margin, and what the other cues add to the searching matcher's ratio.
    """
    fused = results.unbounded_log10_lr
    if "corpora" in system.card:
        return np.full(len(fused), 0.0 if system.card["corpora"] else _ONE_CORPUS_MARGIN)
    column = f"{system.search_matcher}.score"
    alone = [
        results.unbounded_alone[cue] for cue, own in system.recipe.cues.items() if own == column
    ]
    return _UNSHARED_MARGIN + np.fmax(fused - (alone[0] if alone else fused), 0)


def usual_spread(system: System) -> float:
    """Return the standard deviation to expect of the best impostors' log10 LRs.

    That of calibrated log ratios grows with the distance between the classes, which the card's
    held-out EER gives.
    """
    errors = system.card.get("errors")
    if not errors:
        return USUAL_SPREAD
    return USUAL_SPREAD * max(-_NORMAL.inv_cdf(max(errors[0]["eer"], 0.01)), 1)


def store_threshold(
    far: float,
    rivals: Floats,
    count: int,
    *,
    raised: float = 0.0,
    kinship: float = 1.0,
    chances: float = 1.0,
    spread: float = USUAL_SPREAD,
) -> float:
    """Return the threshold for one probe, from its scores against other enrolled speakers.

    Args:
        far: The share of same-sex impostors that may reach it.
        rivals: The probe's unbounded log10 LRs against the others, or just the best of them.
        count: How many others there are.
        raised: The trial's `overconfidence`, which is added to the prior and to the floor.
        kinship: From 0 to 1, how far the others are of the claimed speaker's population. They can
            always raise the threshold, but lower it only in this proportion.
        chances: Against how many people an impostor is tried, among whom `far` is shared.
        spread: The system's `usual_spread`.
    """
    prior = prior_threshold(far) + raised
    if not len(rivals):
        return prior
    # The store knows nobody's sex, so half of the others are taken to share the speaker's.
    alike = min((count + 1) // 2, max(_MOST_ALIKE, round(chances)))
    floor = lowest_threshold(far) + max(raised - _WAIVED_MARGIN, 0)
    measured = max(_extrapolated(far / chances, rivals, alike, spread), floor)
    halfway, weight = (_RAISING_COUNT, 1.0) if measured > prior else (_LOWERING_COUNT, kinship)
    return prior + (measured - prior) * weight * count**2 / (count**2 + halfway**2)


def _extrapolated(far: float, rivals: Floats, alike: int, usual: float) -> float:
    """Fit a normal tail to the best of `alike` scores, and return the score that `far` reach."""
    best = np.sort(rivals)[::-1][: min(RANKS, alike)]
    expected = -np.array([_NORMAL.inv_cdf((rank + 0.5) / alike) for rank in range(len(best))])
    centred = expected - expected.mean()
    spread = (centred @ best + _SPREAD_RELEVANCE * usual) / (centred @ centred + _SPREAD_RELEVANCE)
    return float(best.mean() + spread * (-_NORMAL.inv_cdf(far) - expected.mean()))
