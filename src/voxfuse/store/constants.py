"""The fitted constants of the accept rule. `default_system/decisions.py` writes their file."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CONSTANTS_FILE = Path(__file__).parents[1] / "data" / "decision.json"


@dataclass(frozen=True)
class DecisionConstants:
    far_allowance: float
    """From 1 to 2. The calibration is cautious, so the prior is set for this many times the FAR."""
    least_deviation_log10: float
    deviation_share: float
    """Impostors' scores are taken to deviate by that, plus this share of the cohort's deviation."""
    prior_speakers: float
    """A cohort of this size lowers a threshold halfway from the prior."""
    least_cosine: float
    """Of the probe's and the speaker's search vectors. Under it, no cohort lowers a threshold."""
    search_margin_log10: float
    """What a threshold gains in a search, where any of several people could match by chance."""
    stream_margin_log10: float
    """What it gains for all the looks of a stream."""
    hopeless_log10_lr: float
    """A stream that scores less, on a few seconds of speech, is rejected at once."""
    takeover_fall: float
    """By how much a stream's cosine must fall under its usual one to show another voice."""


@cache
def fitted_constants() -> DecisionConstants:
    return DecisionConstants(**json.loads(CONSTANTS_FILE.read_bytes()))
