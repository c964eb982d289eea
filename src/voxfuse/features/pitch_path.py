"""The choice among each frame's pitch candidates, by the Viterbi algorithm."""

import numpy as np

from voxfuse.kernels import kernel
from voxfuse.types import Floats, Ints


@kernel
def best_path(
    periods: Floats,
    strengths: Floats,
    counts: Ints,
    unvoiced: Floats,
    shortest: float,
    octave_cost: float,
    jump_cost: float,
    switch_cost: float,
) -> tuple[Floats, Floats, Floats]:
    """Find the path of greatest strength less costs (Boersma 1993, equations 23 to 27).

    `unvoiced` is the strength of each frame's unvoiced candidate. A voiced candidate loses
    `octave_cost` for each octave that its period lies above `shortest`.

    Returns each frame's period (NaN if unvoiced), its strength (0 if unvoiced), and the strength
    of its strongest candidate, chosen or not.
    """
    frames, most = periods.shape
    # State 0 is unvoiced, and state k is candidate k - 1.
    origins = np.zeros((frames, most + 1), np.uint8)
    scores, new_scores = np.zeros(most + 1), np.zeros(most + 1)
    octaves, new_octaves = np.zeros(most + 1), np.zeros(most + 1)
    strongest = np.zeros(frames, np.float32)
    before = 0
    for frame in range(frames):
        best = scores[0]
        for old in range(1, before + 1):
            if scores[old] - switch_cost > best:
                best, origins[frame, 0] = scores[old] - switch_cost, old
        new_scores[0] = best + unvoiced[frame]
        for new in range(1, counts[frame] + 1):
            octave = np.log2(periods[frame, new - 1] / np.float32(shortest))
            best, origin = scores[0] - (switch_cost if frame else 0.0), 0
            for old in range(1, before + 1):
                score = scores[old] - jump_cost * abs(octave - octaves[old])
                if score > best:
                    best, origin = score, old
            strength = strengths[frame, new - 1]
            strongest[frame] = max(strongest[frame], strength)
            new_scores[new] = best + strength - octave_cost * octave
            new_octaves[new], origins[frame, new] = octave, origin
        scores, new_scores = new_scores, scores
        octaves, new_octaves = new_octaves, octaves
        before = counts[frame]

    period = np.full(frames, np.nan, np.float32)
    chosen = np.zeros(frames, np.float32)
    state = 0
    for last in range(1, before + 1):
        state = last if scores[last] > scores[state] else state
    for frame in range(frames - 1, -1, -1):
        if state:
            period[frame], chosen[frame] = periods[frame, state - 1], strengths[frame, state - 1]
        state = origins[frame, state]
    return period, chosen, strongest
