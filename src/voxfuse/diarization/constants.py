"""The clustering's fitted constants. `default_system/clustering.py` writes their file."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from voxfuse.diarization.segmenters import SegmenterName
from voxfuse.types import Seconds

CONSTANTS_FILE = Path(__file__).parents[1] / "data" / "clustering.json"


@dataclass(frozen=True)
class ClusteringConstants:
    weights: dict[str, float]
    """Of the terms in `pair_terms`. Their sum is the log odds that two clusters are two people."""
    spectrum_weight: float
    """The length of a window's mean spectrum, beside its embedding of length 1."""
    agreement_weight: float
    """What a window's score gains for a cluster that holds the rest of its local speaker."""
    clear_log_odds: float
    """Above this, a recording is a clear mix."""
    certain_log_odds: float
    """Above this, two voices are surely not one person in another mood or on another line."""
    brief_log_odds: float
    """Above this, a brief second voice is kept apart: it is hard to prove, and little to lose."""
    least_overlap_s: Seconds
    """More overlap in a minute shows a second voice, even one that is never heard alone."""
    least_margin: float
    """A window is doubtful if its score leads another voice's by less."""
    least_fit: float
    """A window is doubtful if its `Clusters.fit` is lower."""


@cache
def fitted_constants(segmenter: SegmenterName) -> ClusteringConstants:
    return ClusteringConstants(**json.loads(CONSTANTS_FILE.read_bytes())[segmenter])
