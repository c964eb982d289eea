"""From log densities to posteriors in one compiled loop, where NumPy would make five passes."""

import numpy as np

from voxfuse.kernels import kernel
from voxfuse.types import Floats

_LEAST_LOG = np.float32(-30)
"""Smaller posteriors would lead to denormal numbers in float32, which are slow."""
_SERIES = tuple(np.float32(1 / np.prod(16.0 * np.arange(1, power + 1))) for power in range(9))
"""The Taylor coefficients of exp(x / 16)."""


@kernel
def _exp(x: np.float32) -> np.float32:
    """For x from -30 to 0, within 3e-6. Unlike the library's function, it vectorises."""
    c = _SERIES
    high = c[4] + x * (c[5] + x * (c[6] + x * (c[7] + x * c[8])))
    root = c[0] + x * (c[1] + x * (c[2] + x * (c[3] + x * high)))
    for _ in range(4):
        root *= root
    return root


@kernel
def exponentiate(joint: Floats) -> tuple[Floats, Floats]:
    """Turn (components, frames) log densities, in place, into densities over each frame's greatest.

    Returns each frame's greatest log density, and the sum of its new values.
    """
    components, frames = joint.shape
    peaks, mass = np.full(frames, -np.inf, np.float32), np.zeros(frames, np.float32)
    for component in range(components):
        row = joint[component]
        for frame in range(frames):
            peaks[frame] = row[frame] if row[frame] > peaks[frame] else peaks[frame]
    for component in range(components):
        row = joint[component]
        for frame in range(frames):
            below = row[frame] - peaks[frame]
            value = _exp(below if below > _LEAST_LOG else _LEAST_LOG)
            row[frame] = value
            mass[frame] += value
    return peaks, mass
