"""From samples to harmonics and noise.

In the compiled loops, frequencies are in radians per sample. Each keeps the harmonics innermost,
where they are independent and so vectorise.
"""

import math

import numpy as np

from voxfuse.conversion.envelopes import ORDER, levinson
from voxfuse.conversion.model import RADIANS_PER_HZ, STEP, HarmonicSpeech, harmonic_counts
from voxfuse.errors import InputError
from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.sample import Sample
from voxfuse.io.recording import ANALYSIS_RATE, Audio, Recording
from voxfuse.kernels import kernel
from voxfuse.types import Floats, Hertz, Ints

_PITCH = Pitch(
    floor_hz=60, step_s=STEP / ANALYSIS_RATE, voicing_threshold=0.35, silence_threshold=0.01
)
"""Its thresholds are lower than Praat's, since an unvoiced frame is never converted."""
_PITCH_LAG = 64
"""The tracker's delay on a typical voice, in samples. It looks back one longest period."""
_THREE_PERIODS_HZ: Hertz = 150
"""From here up three periods fit in two steps; lower voices are fitted over two."""


def analyse(audio: Audio) -> HarmonicSpeech:
    """Measure the harmonics of 16 kHz audio every 10 ms, and model the rest by linear prediction.

    Examples:
        >>> tone = np.sin(2 * np.pi * 200 * np.arange(8000) / 16000)
        >>> round(analyse(Audio(tone, 16000)).f0[25])
        200
    """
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


@kernel
def fit_harmonics(
    samples: Floats, centres: Ints, omegas: Floats, counts: Ints, periods: Ints, width: int
) -> tuple[Floats, Floats]:
    """Return the amplitudes and phases that fit each frame best by weighted least squares.

    The weight is a Hann window of a whole number of `periods`, from 2. Under it the harmonics are
    orthogonal, so each is one inner product, which Goertzel's recursion computes.
    """
    amplitudes, phases = np.zeros((2, len(centres), width))
    twice_cosine, last, earlier = np.empty((3, width))
    for frame in range(len(centres)):
        count, omega = counts[frame], omegas[frame]
        if count == 0:
            continue
        half = math.pi * periods[frame] / omega
        reach = int(half)
        for j in range(count):
            twice_cosine[j], last[j], earlier[j] = 2 * math.cos((j + 1) * omega), 0.0, 0.0
        for offset in range(-reach, reach + 1):
            index, value = centres[frame] + offset, 0.0
            if 0 <= index < len(samples):
                value = samples[index] * (1 + math.cos(math.pi * offset / half)) / half
            for j in range(count):
                last[j], earlier[j] = value + twice_cosine[j] * last[j] - earlier[j], last[j]
        for j in range(count):
            angle = (j + 1) * omega
            real, imaginary = last[j] - math.cos(angle) * earlier[j], math.sin(angle) * earlier[j]
            amplitudes[frame, j] = math.hypot(real, imaginary)
            phases[frame, j] = (math.atan2(imaginary, real) - angle * reach) % (2 * math.pi)
    return amplitudes, phases


@kernel
def tracked_harmonics(
    centres: Ints, omegas: Floats, counts: Ints, amplitudes: Floats, phases: Floats
) -> Floats:
    """Sum harmonics whose amplitudes move linearly, and phases cubically, from frame to frame.

    After McAulay and Quatieri, "Speech analysis/synthesis based on a sinusoidal representation".
    """
    samples = np.zeros(centres[-1])
    # The phasor and its first three differences, so that the cubic costs three rotations.
    real, imaginary = np.empty((2, 4, phases.shape[1]))
    for frame in range(len(centres) - 1):
        span, count = centres[frame + 1] - centres[frame], max(counts[frame], counts[frame + 1])
        for j in range(count):
            start, end = phases[frame, j], phases[frame + 1, j]
            early, late = (j + 1) * omegas[frame], (j + 1) * omegas[frame + 1]
            if j >= counts[frame]:
                early, start = late, end - late * span
            elif j >= counts[frame + 1]:
                late, end = early, start + early * span
            miss = (end - start - (early + late) / 2 * span + math.pi) % (2 * math.pi) - math.pi
            square, cube = (late - early) / (2 * span) + 3 * miss / span**2, -2 * miss / span**3
            steps = (start, early + square + cube, 2 * square + 6 * cube, 6 * cube)
            for order, step in enumerate(steps):
                real[order, j], imaginary[order, j] = math.cos(step), math.sin(step)
        for offset in range(span):
            share, total = offset / span, 0.0
            for j in range(count):
                amplitude = (1 - share) * amplitudes[frame, j] + share * amplitudes[frame + 1, j]
                total += amplitude * real[0, j]
            samples[centres[frame] + offset] = total
            for order in range(3):
                for j in range(count):
                    x, y = real[order, j], imaginary[order, j]
                    real[order, j] = x * real[order + 1, j] - y * imaginary[order + 1, j]
                    imaginary[order, j] = x * imaginary[order + 1, j] + y * real[order + 1, j]
    return samples
