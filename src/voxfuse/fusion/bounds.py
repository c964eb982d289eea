"""How large and how small a likelihood ratio the validation data can support.

After Vergeer, van Es, de Jongh, Alberink and Stoel, "Numerical likelihood ratios outputted by LR
systems are often based on extrapolation: when to stop extrapolating?" (the ELUB method).
"""

import numpy as np

from voxfuse.types import Bools, Floats

_STEP = 0.01


def elub(
    log10_lr: Floats, is_target: Bools, *, independent: tuple[int, int] | None = None
) -> tuple[float, float]:
    """Return the lower and upper bound of log10 LR.

    Between them, deciding by the ratio costs no more than ignoring it, at every threshold, even
    after one as misleading as can be is added to each class. `independent` says how many
    independent target and nontarget trials there are, if fewer than there seem to be; the added
    trial weighs as one of those.
    """
    targets, nontargets = np.sort(log10_lr[is_target]), np.sort(log10_lr[~is_target])
    few_targets, few_nontargets = independent or (len(targets), len(nontargets))

    def furthest(direction: int) -> float:
        thresholds = direction * _STEP * np.arange(1, round(10 / _STEP))
        missed = np.searchsorted(targets, thresholds, "right") / len(targets)
        accepted = 1 - np.searchsorted(nontargets, thresholds, "right") / len(nontargets)
        missed = (missed * few_targets + 1) / (few_targets + 1)
        accepted = (accepted * few_nontargets + 1) / (few_nontargets + 1)
        useful = missed + 10**thresholds * accepted <= np.minimum(1, 10**thresholds)
        return round(direction * _STEP * int(np.argmin(useful)), 2) + 0.0

    return furthest(-1), furthest(1)
