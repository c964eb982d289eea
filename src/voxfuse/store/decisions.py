"""Thresholds for verifying and identifying."""

import math

import numpy as np

from voxfuse.errors import InputError
from voxfuse.types import Floats

DEFAULT_LOG10_LR = 2.0
_RATIO_PER_PERSON = 0.1
"""About the mean ratio of an impostor, so the store's total before any recording is heard."""
_LEAD = 3.0


def verify_threshold(
    bounds: tuple[float, float], *, far: float | None = None, threshold: float | None = None
) -> float:
    """Return the least log10 LR to accept.

    An impostor's mean ratio is at most 1, so by Markov's inequality at most 1 in t reach t.
    """
    lowest, highest = bounds
    if far is not None and threshold is not None:
        raise InputError("give a false-accept rate or a threshold, not both")
    if far is not None:
        if not 0 < far < 1:
            raise InputError(f"the false-accept rate is a fraction, such as 0.01, not {far:g}")
        threshold, asked = -math.log10(far), f"a false-accept rate of {far:g}"
    elif threshold is None:
        threshold, asked = DEFAULT_LOG10_LR, "the default ratio of 100"
    elif not threshold > lowest:
        raise InputError(
            f"a threshold of {threshold:g} would accept anyone: the lowest log10 LR is {lowest:g}"
        )
    else:
        asked = f"a log10 LR of {threshold:g}"
    if threshold > highest:
        step = 10.0 ** (math.floor(-highest) - 1)
        smallest = math.ceil(10**-highest / step) * step
        raise InputError(
            f"the system's calibration cannot support {asked}. Its smallest false-accept rate is "
            f"{smallest:.2g}, and its highest threshold a log10 LR of {highest:g}. "
            "Calibrating on more speakers would extend that"
        )
    return threshold


def voice_threshold(threshold: float, *, far: float | None) -> float:
    """The log10 LR that the voice must reach by itself, whatever a face adds.

    An impostor may hold up a picture, so a promised rate must rest on the voice alone. Otherwise a
    face may supply up to half of the evidence, and never makes up for a voice that is against.
    """
    return threshold if far is not None else min(threshold, threshold / 2)


def crowd_threshold(enrolled: int) -> float:
    """The least log10 LR at which one of so many people is named. It is never below verify's."""
    return max(DEFAULT_LOG10_LR, math.log10(_RATIO_PER_PERSON * enrolled))


def rival_threshold(others: Floats) -> float:
    """The log10 LR that clearly outweighs all the other candidates together.

    It rises when two people match about equally, when the store holds many similar voices, and
    when a recording matches everybody well, as those from an unfamiliar population do.
    """
    total = np.logaddexp.reduce(others * math.log(10), initial=-np.inf) / math.log(10)
    return math.log10(_LEAD) + float(total)
