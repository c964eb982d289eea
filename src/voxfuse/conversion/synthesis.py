"""From harmonics and noise back to samples."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from voxfuse.conversion.analysis import analyse
from voxfuse.conversion.envelopes import power_gains
from voxfuse.conversion.model import RADIANS_PER_HZ, STEP, HarmonicSpeech, harmonic_counts
from voxfuse.io.recording import ANALYSIS_RATE, Audio
from voxfuse.io.source import RecordingLike, load_pieces
from voxfuse.kernels import kernel
from voxfuse.types import Floats, Ints, Seconds

_CEILING = 0.99


def synthesise(speech: HarmonicSpeech) -> Audio:
    """Return the 16 kHz audio of the frames, by overlap-add. The noise is seeded, so it repeats.

    New phases can raise the peaks: a result that would clip is turned down as a whole.

    Examples:
        >>> synthesise(analyse(Audio(np.zeros(8000, np.float32), 16000))).seconds
        0.5
    """
    centres, f0, filters = speech.centres, speech.f0, speech.noise_filters
    samples = overlapped_harmonics(
        centres, RADIANS_PER_HZ * f0, harmonic_counts(f0), speech.amplitudes, speech.phases
    )
    longest = 2 * np.diff(centres).max(initial=0)
    white = np.random.default_rng(0).standard_normal((len(centres), longest + STEP), np.float32)
    gains = speech.noise_rms / np.sqrt(power_gains(filters))
    samples += overlapped_noise(centres, filters, gains, white)
    samples *= _CEILING / np.abs(samples).max(initial=_CEILING)
    return Audio(samples.astype(np.float32), ANALYSIS_RATE)


Change = Callable[[HarmonicSpeech], HarmonicSpeech]

_PIECE_S: Seconds = 10
_FADE = ANALYSIS_RATE // 500


def remade(source: RecordingLike, change: Change) -> Iterator[Floats]:
    """Yield the samples of the changed speech. Pieces fade over 2 ms, so that no seam clicks."""
    for piece in load_pieces(source, piece_s=_PIECE_S):
        for part in piece.parts:
            samples = synthesise(change(analyse(part))).samples
            ramp = np.linspace(0, 1, min(_FADE, len(samples)), endpoint=False)
            samples[: len(ramp)] *= ramp
            samples[::-1][: len(ramp)] *= ramp
            yield samples


@kernel
def overlapped_harmonics(
    centres: Ints, omegas: Floats, counts: Ints, amplitudes: Floats, phases: Floats
) -> Floats:
    """Add up frames of steady harmonics under triangular windows (Eq. 5.2 and 5.3)."""
    samples = np.zeros(centres[-1])
    twice_cosine, now, earlier = np.empty((3, phases.shape[1]))
    for frame in range(len(centres)):
        count, centre = counts[frame], centres[frame]
        before = centre - centres[max(frame - 1, 0)]
        after = centres[min(frame + 1, len(centres) - 1)] - centre
        for j in range(count):
            angle = (j + 1) * omegas[frame]
            twice_cosine[j] = 2 * math.cos(angle)
            now[j] = amplitudes[frame, j] * math.cos(phases[frame, j] - angle * before)
            earlier[j] = amplitudes[frame, j] * math.cos(phases[frame, j] - angle * (before + 1))
        for offset in range(-before, after):
            total = 0.0
            for j in range(count):
                total += now[j]
                now[j], earlier[j] = twice_cosine[j] * now[j] - earlier[j], now[j]
            weight = 1 - abs(offset) / (before if offset < 0 else after)
            samples[centre + offset] += total * weight
    return samples


@kernel
def overlapped_noise(centres: Ints, filters: Floats, gains: Floats, white: Floats) -> Floats:
    """Add up frames of noise through `gain` / A(z); each has its own row of `white`.

    Independent noise adds in power, so the window is the triangle's square root. What a row holds
    before its frame begins lets the filter settle.
    """
    order, length = filters.shape[1] - 1, white.shape[1]
    samples, shaped = np.zeros(centres[-1]), np.zeros(order + length)
    for frame in range(len(centres)):
        centre = centres[frame]
        before = centre - centres[max(frame - 1, 0)]
        after = centres[min(frame + 1, len(centres) - 1)] - centre
        for index in range(length):
            value = gains[frame] * white[frame, index]
            for lag in range(order):
                value -= filters[frame, order - lag] * shaped[index + lag]
            shaped[order + index] = value
        for offset in range(-before, after):
            weight = math.sqrt(1 - abs(offset) / (before if offset < 0 else after))
            samples[centre + offset] += weight * shaped[order + length - after + offset]
    return samples
