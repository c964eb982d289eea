"""A likelihood ratio in words."""

import math
from collections.abc import Mapping
from typing import Literal, TypeAlias

Supports: TypeAlias = Literal["same", "different", "neither"]

ENFSI_SCALE: Mapping[str, float] = {
    "weak": 2,
    "moderate": 10,
    "moderately strong": 100,
    "strong": 1_000,
    "very strong": 10_000,
    "extremely strong": 1_000_000,
}
"""The least ratio of each level in ENFSI's "Guideline for evaluative reporting in forensic
science"."""


def in_words(log10_lr: float, scale: Mapping[str, float] = ENFSI_SCALE) -> tuple[Supports, str]:
    """Return which proposition the ratio supports, and how strongly."""
    reached = [words for words, least in scale.items() if math.log10(least) <= abs(log10_lr)]
    if not reached:
        return "neither", "inconclusive"
    return "same" if log10_lr > 0 else "different", max(reached, key=scale.__getitem__)
