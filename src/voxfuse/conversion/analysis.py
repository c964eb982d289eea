"""From samples to harmonics and noise."""

import numpy as np

from voxfuse.conversion.all_pole import ORDER, levinson
from voxfuse.conversion.model import RADIANS_PER_HZ, STEP, HarmonicSpeech, harmonic_counts
from voxfuse.conversion.oscillators import fit_harmonics, tracked_harmonics
from voxfuse.errors import InputError
from voxfuse.features.pitch import Pitch
from voxfuse.features.sample import Sample
from voxfuse.io.recording import ANALYSIS_RATE, Audio, Recording
from voxfuse.types import Floats, Hertz

_PITCH = Pitch(
    floor_hz=60, step_s=STEP / ANALYSIS_RATE, voicing_threshold=0.35, silence_threshold=0.01
)
"""Readier than Praat to call a frame voiced, since an unvoiced one is never converted."""
_PITCH_LAG = 64
"""Samples by which the tracker, which looks back a whole longest period, trails a usual voice."""
_THREE_PERIODS_HZ: Hertz = 150
"""From here up three periods fit in two steps; lower voices are fitted over two."""


def analyse(audio: Audio) -> HarmonicSpeech:
    """Measure the harmonics every 10 ms, and model what they leave by linear prediction."""
    if audio.rate != ANALYSIS_RATE:
        raise InputError(f"the audio is at {audio.rate} Hz; load it at {ANALYSIS_RATE} Hz")
    samples = _without_rumble(audio.samples)
    centres = np.append(np.arange(0, len(samples), STEP), len(samples))
    f0 = _pitch(samples, len(centres))
    omegas, counts = RADIANS_PER_HZ * f0, harmonic_counts(f0)
    periods = np.where(f0 < _THREE_PERIODS_HZ, 2, 3)
    harmonics = fit_harmonics(samples, centres, omegas, counts, periods, int(counts.max(initial=1)))
    residual = samples - tracked_harmonics(centres, omegas, counts, *harmonics)

    window = np.hanning(2 * STEP + 1)
    padded = np.pad(residual, (STEP, STEP + 1))
    frames = np.lib.stride_tricks.sliding_window_view(padded, len(window))[centres]
    frames *= window / np.linalg.norm(window)
    correlations = np.column_stack(
        [np.vecdot(frames[:, lag:], frames[:, : len(window) - lag]) for lag in range(ORDER + 1)]
    )
    noise = levinson(correlations), np.sqrt(correlations[:, 0])
    return HarmonicSpeech(centres, f0, *harmonics, *noise)


def _without_rumble(samples: Floats) -> Floats:
    """Take out what lies under the pitch floor, such as an offset: it would come back as noise."""
    if not len(samples):
        return samples.astype(float)
    reach = round(ANALYSIS_RATE / _PITCH.floor_hz)
    window = np.hanning(2 * reach + 1) / reach
    return samples - np.convolve(np.pad(samples, reach, "symmetric"), window, "valid")


def _pitch(samples: Floats, count: int) -> Floats:
    """Pad so that the tracker's frames, which it centres in the signal, fall on ours."""
    margin = int(ANALYSIS_RATE / _PITCH.floor_hz) + STEP // 4
    padded = np.zeros((count - 1) * STEP + 2 * margin, np.float32)
    padded[margin - _PITCH_LAG :][: len(samples)] = samples
    track = Sample(Recording("", (Audio(padded, ANALYSIS_RATE),))).derive(_PITCH)
    return np.nan_to_num(track.f0)
