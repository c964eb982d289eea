"""Simulated telephone calls through the kinds of handset that HNorm tells apart."""

import numpy as np

from voxfuse.simulation import channels
from voxfuse.types import Floats

FLAT, ELECTRET, CARBON = "flat", "electret", "carbon"
_SPREAD_DB = {FLAT: 0, ELECTRET: 6, CARBON: 10}
_SNR_DB = {FLAT: (35, 40), ELECTRET: (20, 35), CARBON: (15, 30)}


def through_handset(samples: Floats, kind: str, random: channels.Random) -> Floats:
    """Return the speech after a random handset of this kind, line noise and A-law coding.

    An electret microphone is a linear filter. A carbon button has a more uneven response, and it
    saturates, more on one side, which subtracting the cepstral mean cannot undo.
    """
    line = channels.band(300, 3400)
    response = channels.microphone(random, spread_db=_SPREAD_DB[kind])
    samples = channels.filtered(samples, lambda hertz: response(hertz) * line(hertz))
    if kind == CARBON:
        drive, bias = random.uniform(0.4, 1.0), random.uniform(0.2, 0.5)
        bent = np.tanh(drive * samples / (samples.std() + 1e-9) + bias) - float(np.tanh(bias))
        samples = channels.filtered(bent, line)
    noise = channels.filtered(channels.coloured_noise(len(samples), random), line)
    noisy = channels.with_noise(samples, noise, snr_db=random.uniform(*_SNR_DB[kind]))
    return channels.coded(noisy, "a-law")
