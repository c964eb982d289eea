"""Recordings for tests: the synthetic examples, and things made from them."""

from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from voxfuse.features.sample import Sample
from voxfuse.io.source import load_recording

RATE = 16_000
EXAMPLES = Path(__file__).parents[1] / "examples"
NAMES = ("john-1", "john-2", "linda-1", "linda-2", "cori-1", "cori-2")


@cache
def speech(name="john-1"):
    samples = soundfile.read(EXAMPLES / f"{name}.flac", dtype="float32")[0]
    samples.flags.writeable = False
    return samples


def sample_of(samples, rate=RATE):
    return Sample(load_recording((np.asarray(samples, np.float32), rate)))


def noise(seconds, level=1.0, seed=0):
    return level * np.random.default_rng(seed).standard_normal(round(seconds * RATE), np.float32)


def tone(hertz, seconds=5):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(seconds * RATE) / RATE)


def whispered(samples):
    """Keep each frame's spectral envelope, and drive it with noise."""
    spectrum = signal.stft(samples, nperseg=512, noverlap=384)[2]
    cepstrum = np.fft.irfft(np.log(np.abs(spectrum) + 1e-7), axis=0)
    cepstrum[20:-19] = 0
    source = signal.stft(noise(len(samples) / RATE), nperseg=512, noverlap=384)[2]
    envelope = np.exp(np.fft.rfft(cepstrum, axis=0).real)
    envelope *= np.linspace(0, 8, len(envelope))[:, None].clip(0, 1) ** 2
    result = signal.istft(source * envelope, nperseg=512, noverlap=384)[1]
    return 0.3 * result / np.abs(result).max()


NOT_SPEECH = {
    "zeros": np.zeros(5 * RATE),
    "white noise": noise(5, 0.1),
    "hum": tone(50) + 0.3 * tone(150),
    "tone": tone(440),
    "beeps": tone(1000) * (tone(1.5) > 0) + noise(5, 0.001),
    "bursts of noise": noise(5, 0.1) * (tone(1.5) > 0) + noise(5, 0.001, seed=1),
}
