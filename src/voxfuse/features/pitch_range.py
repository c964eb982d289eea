"""Checking that a voice lies within the pitch range that it is tracked in."""

import numpy as np

from voxfuse.features.pitch import Pitch
from voxfuse.types import Floats

NEEDED_S = 0.15
WIDE = Pitch(floor_hz=55.0, ceiling_hz=1200.0, step_s=0.01, silence_threshold=0.1)
"""Looks for a voice outside the range, in the loud frames only, so that hum does not count."""
_WIDEN_SHARE, _WARN_SHARE = 0.5, 0.15
_NEAR_SEMITONES = 6.0


def fit_range(f0: Floats, asked: Pitch) -> tuple[Pitch, list[str]]:
    """A voice outside the range would read as unvoiced, or an octave too low: move or warn.

    `f0` holds the voiced frames of a `WIDE` track.
    """
    pitch = asked
    warnings: list[str] = []
    if len(f0) * WIDE.step_s < NEEDED_S:
        return pitch, warnings
    # The longest period that fits the window is that of about 2% above the floor.
    sides = {"floor": f0 < 1.02 * asked.floor_hz, "ceiling": f0 > asked.ceiling_hz}
    inside = f0[~(sides["floor"] | sides["ceiling"])]
    for limit, beyond in sides.items():
        field, share = f"{limit}_hz", beyond.mean()
        hertz, wider = getattr(asked, field), getattr(WIDE, field)
        # Beside a voice that lies well inside the range, what lies beyond is hum or hiss.
        apart = len(inside) * WIDE.step_s > NEEDED_S and (
            abs(12 * np.log2(np.median(inside) / hertz)) > _NEAR_SEMITONES
        )
        if apart or share <= _WARN_SHARE:
            continue
        fact = f"{share:.0%} of the voice lies beyond the pitch {limit} of {hertz:g} Hz"
        if share > _WIDEN_SHARE and field not in asked.model_fields_set:
            pitch = pitch.model_copy(update={field: wider})
            warnings.append(f"{fact}, so {wider:g} Hz is used instead")
        else:
            warnings.append(f"{fact}; consider a {limit} of {wider:g} Hz")
    return pitch, warnings
