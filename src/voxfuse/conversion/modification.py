"""Changes of tempo, pitch and level that keep the frames' phases coherent (Eq. 5.4 to 5.9).

Each ratio is one number, or one for each frame.
"""

from dataclasses import dataclass, replace

import numpy as np

from voxfuse.conversion.model import (
    HarmonicSpeech,
    harmonic_counts,
    harmonic_grid,
    harmonic_rms,
    interpolated,
    phase_advances,
    scaled_to,
)
from voxfuse.conversion.synthesis import remade
from voxfuse.errors import InputError
from voxfuse.io.recording import ANALYSIS_RATE, Audio
from voxfuse.types import Floats


def with_tempo(speech: HarmonicSpeech, ratio: Floats | float) -> HarmonicSpeech:
    """Move the frames' centres; a ratio of 2 is twice as fast."""
    steps = np.diff(speech.centres, prepend=0) / ratio
    centres = np.rint(np.cumsum(steps)).astype(np.int64)
    gained = phase_advances(speech.f0, centres) - phase_advances(speech.f0, speech.centres)
    return replace(speech, centres=centres, phases=turned(speech.phases, np.cumsum(gained)))


def with_pitch(speech: HarmonicSpeech, ratio: Floats | float) -> HarmonicSpeech:
    """Multiply F0 by `ratio`. New harmonics are read off the old envelope, so formants stay.

    Examples:
        >>> from voxfuse.conversion import analyse
        >>> speech = analyse(Audio(np.sin(2 * np.pi * 200 * np.arange(8000) / 16000), 16000))
        >>> round(with_pitch(speech, 1.5).f0[25])
        300
    """
    f0, counts = speech.f0 * ratio, harmonic_counts(speech.f0) + 1
    numbers, present = harmonic_grid(f0)
    places = np.broadcast_to(ratio, f0.shape)[:, None] * numbers
    linear = linear_phases(speech)
    amplitudes, phases = _from_zero_hertz(speech)
    tract = amplitudes * np.exp(1j * (phases - np.outer(linear, np.arange(phases.shape[1]))))
    real, imaginary = (interpolated(part, counts, places) for part in (tract.real, tract.imag))
    envelope = np.exp(interpolated(np.log(amplitudes + 1e-12), counts, places))
    gained = phase_advances(f0, speech.centres) - phase_advances(speech.f0, speech.centres)
    return replace(
        speech,
        f0=f0,
        amplitudes=scaled_to(envelope * present, harmonic_rms(speech.amplitudes)),
        phases=turned(np.arctan2(imaginary, real), linear + np.cumsum(gained)),
    )


def with_level(speech: HarmonicSpeech, ratio: Floats | float) -> HarmonicSpeech:
    """Scale the amplitude of the harmonics and of the noise."""
    amplitudes = speech.amplitudes * np.reshape(ratio, (-1, 1))
    return replace(speech, amplitudes=amplitudes, noise_rms=speech.noise_rms * ratio)


def linear_phases(speech: HarmonicSpeech) -> Floats:
    """The phase that each harmonic adds to the last: where a frame is in its period (Eq. 5.8)."""
    amplitudes, phases = _from_zero_hertz(speech)
    weights = np.sqrt(amplitudes[:, :-1] * amplitudes[:, 1:])
    return np.angle((weights * np.exp(1j * np.diff(phases))).sum(axis=1))


def turned(phases: Floats, angles: Floats) -> Floats:
    """Add `j` times its frame's angle to harmonic `j`, which shifts the waveform in time."""
    return (phases + np.outer(angles, np.arange(1, phases.shape[1] + 1))) % (2 * np.pi)


def _from_zero_hertz(speech: HarmonicSpeech) -> tuple[Floats, Floats]:
    """With a harmonic 0 as strong as the first and of phase 0, column `j` is harmonic `j`."""
    first = ((0, 0), (1, 0))
    return np.pad(speech.amplitudes, first, "edge"), np.pad(speech.phases, first)


LEAST_RATIO = 0.25
GREATEST_RATIO = 4.0


@dataclass(frozen=True)
class Shift:
    """Ratios: a pitch of 2 is an octave higher, and a tempo of 2 is twice as fast."""

    pitch: float = 1.0
    tempo: float = 1.0

    def __post_init__(self) -> None:
        for name, ratio in (("pitch", self.pitch), ("tempo", self.tempo)):
            if not LEAST_RATIO <= ratio <= GREATEST_RATIO:
                raise InputError(
                    f"the {name} is a ratio from {LEAST_RATIO:g} to {GREATEST_RATIO:g}, "
                    f"where 1 changes nothing; got {ratio:g}"
                )

    def __call__(self, speech: HarmonicSpeech) -> HarmonicSpeech:
        return with_tempo(with_pitch(speech, self.pitch), self.tempo)


def shifted(audio: Audio, *, pitch: float, tempo: float) -> Audio:
    """Return `audio` at 16 kHz, with its pitch and its tempo multiplied by ratios from 0.25 to 4.

    Examples:
        >>> shifted(Audio(np.zeros(8000, np.float32), 16000), pitch=1.2, tempo=2).seconds
        0.25
    """
    blocks = remade((audio.samples, audio.rate), Shift(pitch, tempo))
    return Audio(np.concatenate(list(blocks)), ANALYSIS_RATE)
