"""A simulated change of speaking style, from subdued to agitated.

An aroused speaker has a higher and wider-ranging pitch, a flatter spectrum and slightly higher
formants (Scherer, "Vocal communication of emotion: a review of research paradigms"). The pitch is
moved by pitch-synchronous overlap-add (Moulines and Charpentier, "Pitch-synchronous waveform
processing techniques for text-to-speech synthesis using diphones").
"""

import numpy as np
import soxr

from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.phonetics.pulses import Pulses
from voxfuse.features.sample import Sample
from voxfuse.io.recording import ANALYSIS_RATE, Audio, Recording
from voxfuse.simulation import channels
from voxfuse.types import Floats

_PULSES = Pulses(pitch=Pitch(floor_hz=63, step_s=0.01))
_UNVOICED_STEP = ANALYSIS_RATE // 200


def with_pitch(
    samples: Floats, *, factor: float, spread: float = 1.0, formant_factor: float = 1.0
) -> Floats:
    """Multiply the median F0 by `factor`, and the distances from it in semitones by `spread`.

    The formants of voiced sounds are multiplied by `formant_factor`. The length stays as it is.
    """
    pulses = Sample(Recording("speech", (Audio(samples, ANALYSIS_RATE),))).derive(_PULSES)
    known = ~np.isnan(pulses.periods)
    if not known.any():
        return samples
    places, periods = pulses.times[known] * ANALYSIS_RATE, pulses.periods[known] * ANALYSIS_RATE
    steps = periods / factor * (periods / np.median(periods)).clip(0.6, 1.6) ** (spread - 1)
    margin = int(periods.max()) + _UNVOICED_STEP
    unvoiced = np.pad(samples, margin)
    voiced = np.pad(soxr.resample(samples, ANALYSIS_RATE * formant_factor, ANALYSIS_RATE), margin)
    moved, position, borders = np.zeros_like(unvoiced), 0.0, (places[1:] + places[:-1]) / 2
    while (target := round(position)) < len(samples):
        pulse = np.searchsorted(borders, position)
        if abs(places[pulse] - position) <= periods[pulse]:
            source, origin = voiced, round(places[pulse] / formant_factor)
            reach, step = int(periods[pulse] / formant_factor), steps[pulse]
        else:
            source, origin, reach, step = unvoiced, target, _UNVOICED_STEP, _UNVOICED_STEP
        offsets = np.arange(margin - reach, margin + reach + 1)
        moved[target + offsets] += source[origin + offsets] * np.hanning(len(offsets))
        position += step
    return moved[margin:-margin]


def random_style(samples: Floats, random: channels.Random) -> Floats:
    """Return the speech as its speaker might have said it in another mood."""
    arousal = random.uniform(-0.3, 1)
    octaves, formant_rise, tilt_db = arousal * random.uniform([0.4, 0, 0], [1, 0.1, 14])
    moved = with_pitch(
        samples, factor=2**octaves, spread=2 ** (0.7 * arousal), formant_factor=1 + formant_rise
    )
    gains = 10 ** (tilt_db * np.array([-0.5, 0, 1, 0.5]) / 20)
    return channels.filtered(moved, lambda hertz: np.interp(hertz, [150, 500, 2000, 6000], gains))
