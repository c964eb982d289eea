"""A call with its speakers on two channels: telling each side's own sound from crosstalk."""

import numpy as np

from voxfuse.features.ranges import runs
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.io.source import RecordingLike, load_pieces
from voxfuse.io.timeline import Span
from voxfuse.types import Decibels, Floats, Seconds

_STEP_S: Seconds = 0.05
_SMOOTHED_STEPS = 5
_LOUD_PERCENTILE = 95
_LOUD_RANGE_DB: Decibels = 10
"""The leak is measured while the other side is this close to its loudest."""
_ABOVE_LEAK_DB: Decibels = 8
"""A side's own speech lifts its level by more than this over what leaks into it."""
_LEAST_LEAD_DB: Decibels = 3
"""Crosstalk is at least this much weaker than its source."""


def crosstalk(recording: RecordingLike) -> list[tuple[Span, ...]]:
    """Return for each of two channels the times in which it only repeats the other, or is silent.

    The leak is the usual difference in level while the other side is loud.
    """
    sides, found = [_levels(recording, channel) for channel in range(2)], []
    for (times, own), other_side in zip(sides, reversed(sides), strict=True):
        other = np.interp(times, *other_side)
        is_loud = other > np.percentile(other, _LOUD_PERCENTILE) - _LOUD_RANGE_DB
        limit = min(np.median((own - other)[is_loud]) + _ABOVE_LEAK_DB, -_LEAST_LEAD_DB)
        leaks = runs(own - other < limit)
        found.append(tuple(Span(times[a], times[b - 1] + _STEP_S) for a, b in leaks))
    return found


def _levels(recording: RecordingLike, channel: int) -> tuple[Floats, Floats]:
    """Return the start of each step, and the level around it in decibels."""
    size, times, powers = round(_STEP_S * ANALYSIS_RATE), [], []
    for piece in load_pieces(recording, channel=channel):
        for part in piece.parts:
            steps = np.pad(part.samples, (0, -len(part.samples) % size)).reshape(-1, size)
            times.append(part.start + _STEP_S * np.arange(len(steps)))
            powers.append(steps.var(axis=1))
    padded = np.pad(np.concatenate(powers), _SMOOTHED_STEPS // 2)
    smoothed = np.convolve(padded, np.ones(_SMOOTHED_STEPS), "valid")
    return np.concatenate(times), 10 * np.log10(smoothed + 1e-12)
