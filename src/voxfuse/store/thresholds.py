"""The threshold for a false-accept rate: from the calibration, moved by the store's own impostors.

Thresholds are unbounded log10 LRs. The others who are enrolled are a sample of the real population
on the real microphones, so a probe's best scores against them show how high it scores by chance.
docs/store.md gives the rule by which the constants here and in `cohort` were chosen.
"""

import math
from statistics import NormalDist

import numpy as np

from voxfuse.errors import InputError
from voxfuse.faces import FACE
from voxfuse.system.fusion import TrialResults
from voxfuse.system.system import System
from voxfuse.types import Floats

DEFAULT_FAR = 0.01
SMALLEST_FAR = 0.001
"""Unless the system's bounds support a smaller one."""
RIVALS = 12
"""How many of a probe's best scores against the others are used."""

_USUAL_DEVIATION, _USUAL_COUNT = 0.8, 2
"""The standard deviation to expect of those scores, and for how many of them it counts."""
_RAISING_COUNT, _LOWERING_COUNT = 1, 8
"""With so many others enrolled, a threshold has moved halfway from the prior."""
_FLOOR_SHARE = 0.25
_ONE_CORPUS_MARGIN = 0.8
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


def unbounded_voice(results: TrialResults) -> Floats:
    """Return each trial's unbounded log10 LR without any face."""
    return results.unbounded_log10_lr - np.nan_to_num(results.unbounded_alone.get(FACE, 0))


def overconfidence(system: System, results: TrialResults) -> Floats:
    """Return by how much each trial's ratio may overstate the voice on a shared microphone.

    It is 0 for a system that was trained on several corpora, or calibrated from such a system. For
    any other it is a margin, plus what the other cues add to the searching matcher's ratio, as they
    follow the microphone more.
    """
    voice = unbounded_voice(results)
    trained, *_ = system.card.get("parents") or [system.card]
    if trained.get("corpora"):
        return np.zeros(len(voice))
    column = f"{system.search_matcher}.score"
    alone = [
        results.unbounded_alone[cue] for cue, own in system.recipe.cues.items() if own == column
    ]
    return _ONE_CORPUS_MARGIN + np.fmax(voice - (alone[0] if alone else voice), 0)


def store_threshold(
    far: float,
    rivals: Floats,
    count: int,
    *,
    raised: float = 0.0,
    kinship: float = 1.0,
    searching: bool = False,
) -> float:
    """Return the threshold for one probe, from its scores against other enrolled speakers.

    Args:
        far: The share of same-sex impostors that may reach it.
        rivals: The probe's unbounded log10 LRs against the others, or just the best of them.
        count: How many others there are.
        raised: The trial's `overconfidence`, which is added to the prior and to the floor.
        kinship: From 0 to 1, how far the others are of the claimed speaker's population. They can
            always raise the threshold, but lower it only in this proportion.
        searching: Whether the speaker was chosen as the best match. Any of the best rivals could
            then have been chosen by chance, so `far` is shared among them.
    """
    prior = prior_threshold(far) + raised
    if not len(rivals):
        return prior
    # The store knows nobody's sex, so half of the others are taken to share the speaker's.
    best = np.sort(rivals)[-min(RIVALS, (count + 1) // 2) :]
    by_chance = _reached_by(far / len(best) if searching else far, best)
    measured = max(by_chance, lowest_threshold(far) + raised)
    halfway, weight = (_RAISING_COUNT, 1.0) if measured > prior else (_LOWERING_COUNT, kinship)
    return prior + (measured - prior) * weight * count**2 / (count**2 + halfway**2)


def _reached_by(share: float, scores: Floats) -> float:
    """Fit a logistic distribution to the scores, and return the value that `share` of it reaches.

    Its tail is longer than a normal one, which allows for the error of a fit to so few.
    """
    squares = len(scores) * scores.var() + _USUAL_COUNT * _USUAL_DEVIATION**2
    scale = math.sqrt(3 * squares / (len(scores) - 1 + _USUAL_COUNT)) / math.pi
    return float(scores.mean()) + scale * math.log(1 / share - 1)
