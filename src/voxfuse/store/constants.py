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
    prior_deviation_log10: float
    """The standard deviation to expect of a probe's scores against a cohort."""
    least_lead: float
    """From this lead over the cohort on, a threshold falls."""
    brevity_lead: float
    """What a lead gains for a probe of 1 s, whose cosines are all lower."""
    prior_speakers: float
    """A cohort of this size has half its weight in lowering a threshold."""
    log10_per_lead: float
    """How fast a threshold falls."""
    least_cosine: float
    """Of the probe's and the speaker's search vectors. Under it, no cohort lowers a threshold."""
    search_gap_log10: float
    """A search's threshold is lowered towards the cohort's mean plus this, at the default FAR."""
    search_lead: float
    """What a lead loses in a search, which has chosen the speaker for leading."""
    stream_margin_log10: float
    """What a threshold gains for all the looks of a stream; twice that with a large cohort."""
    hopeless_log10_lr: float
    """A stream that scores less, on a few seconds of speech, is rejected at once."""
    takeover_fall: float
    """By how much a stream's cosine must fall under its usual one to show another voice."""


@cache
def fitted_constants() -> DecisionConstants:
    return DecisionConstants(**json.loads(CONSTANTS_FILE.read_bytes()))
