"""From harmonics and noise back to samples."""

import numpy as np

from voxfuse.conversion.all_pole import power_gains
from voxfuse.conversion.model import RADIANS_PER_HZ, STEP, HarmonicSpeech, harmonic_counts
from voxfuse.conversion.oscillators import overlapped_harmonics, overlapped_noise
from voxfuse.io.recording import ANALYSIS_RATE, Audio

_CEILING = 0.99


def synthesise(speech: HarmonicSpeech) -> Audio:
    """Overlap and add the frames. The noise is seeded, so the result is always the same.

    New phases can raise the peaks: a result that would clip is turned down as a whole.
    """
    centres, f0, filters = speech.centres, speech.f0, speech.noise_filters
    samples = overlapped_harmonics(
        centres, RADIANS_PER_HZ * f0, harmonic_counts(f0), speech.amplitudes, speech.phases
    )
    longest = 2 * np.diff(centres).max(initial=0)
    white = np.random.default_rng(0).standard_normal((len(centres), longest + STEP), np.float32)
    gains = speech.noise_rms / np.sqrt(power_gains(filters))
    samples += overlapped_noise(centres, np.ascontiguousarray(filters), gains, white)
    samples *= _CEILING / np.abs(samples).max(initial=_CEILING)
    return Audio(samples.astype(np.float32), ANALYSIS_RATE)
