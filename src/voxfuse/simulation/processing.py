"""What recorders and editors do to speech, simulated on (frames, bands) log mel energies."""

import numpy as np

from voxfuse.simulation.channels import Random
from voxfuse.types import Floats

_NEPERS_PER_DB = np.log(10) / 10


def denoised(log_energies: Floats, random: Random) -> Floats:
    """Subtract a multiple of each band's background, as noise reduction does."""
    background = np.percentile(log_energies, 12, axis=0)
    gains = 1 - random.uniform(0.7, 2.5) * np.exp(background - log_energies)
    return log_energies + np.log(np.maximum(gains, 10 ** random.uniform(-2, -0.7)))


def compressed(log_energies: Floats, random: Random) -> Floats:
    """Even out the level from moment to moment, or at times widen its range."""
    window = np.hanning(random.integers(5, 30))
    level = np.log(np.convolve(np.exp(log_energies).sum(axis=1), window, "same"))
    return log_energies - random.uniform(-0.25, 0.5) * (level - level.mean())[:, None]


def equalised(log_energies: Floats, random: Random) -> Floats:
    """Raise or lower broad regions of the spectrum by up to 12 dB."""
    gains = random.uniform(-12, 12, random.integers(3, 9)) * _NEPERS_PER_DB
    places = np.linspace(0, len(gains) - 1, log_energies.shape[1])
    return log_energies + np.interp(places, np.arange(len(gains)), gains)


def random_processing(log_energies: Floats, random: Random) -> Floats:
    for effect, chance in ((denoised, 0.25), (compressed, 0.35), (equalised, 0.4)):
        if random.random() < chance:
            log_energies = effect(log_energies, random)
    return log_energies.astype(np.float32)
