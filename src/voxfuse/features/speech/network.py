"""The small network that gives each filterbank frame its probability of being speech."""

from functools import lru_cache
from typing import Any

import numpy as np

from voxfuse.inference import open_session
from voxfuse.types import Floats

_REACH = 100
"""Frames on each side from which a frame's reference level and mean spectrum are taken."""
_RANGE = 17.0
"""Natural-log units (74 dB) under the reference level at which energies are floored."""
_BLOCK_FRAMES = 3000
"""Frames run at a time, which bounds the memory."""
_MARGIN_FRAMES = 2 * _REACH + 140
"""Context on each side of a block: all that its inputs and the network's layers can see."""


def speech_probabilities(model: bytes, log_energies: Floats) -> Floats:
    """Return one probability for each row of the (frames, 64) energies.

    `model` is an ONNX model that gives one probability for every two frames of `network_inputs`.
    """
    result = np.empty(len(log_energies), np.float32)
    for first in range(0, len(result), _BLOCK_FRAMES):
        lead = min(first, _MARGIN_FRAMES)
        block = log_energies[first - lead : first + _BLOCK_FRAMES + _MARGIN_FRAMES]
        (found,) = _session(model).run(None, {"inputs": network_inputs(block)[None]})
        kept = result[first : first + _BLOCK_FRAMES]
        kept[:] = found[0].repeat(2)[lead : lead + len(kept)]
    return result


def network_inputs(log_energies: Floats) -> Floats:
    """Return (2, frames, bands): energies less the nearby peak, and less each band's nearby mean.

    Neither depends on the recording's gain.
    """
    count = len(log_energies)
    peaks = np.pad(log_energies.max(axis=1), _REACH, "edge")
    level = np.lib.stride_tricks.sliding_window_view(peaks, 2 * _REACH + 1).max(axis=1)[:, None]
    floored = np.maximum(log_energies, level - _RANGE)
    sums = np.concatenate([np.zeros((1, floored.shape[1])), floored])
    np.cumsum(sums, axis=0, out=sums)
    first, after = ((np.arange(count) + shift).clip(0, count) for shift in (-_REACH, _REACH + 1))
    means = (sums[after] - sums[first]) / (after - first)[:, None]
    return np.stack([(floored - level) / 4 + 2, (floored - means) / 2], dtype=np.float32)


@lru_cache(maxsize=4)
def _session(model: bytes) -> Any:
    return open_session(model, name="the speech detector")
