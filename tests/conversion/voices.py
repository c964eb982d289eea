"""A parallel corpus with a known answer: the second voice is the first, played faster."""

import numpy as np
import parselmouth
import soundfile
import soxr

from tests.signals import RATE, speech

SCALE = 1.2


def stretches():
    whole = np.concatenate([speech("john-1"), speech("john-2")])
    return np.array_split(whole, 8)


def higher(samples):
    """Pitch and formants both rise by `SCALE`."""
    return soxr.resample(samples, RATE * SCALE, RATE)


def write_voices(folder, count=7):
    for name, change in (("low", np.asarray), ("high", higher)):
        (folder / name).mkdir()
        for at, samples in enumerate(stretches()[:count]):
            soundfile.write(folder / name / f"{at}.wav", change(samples), RATE)
    return folder / "low", folder / "high"


def praat_f0(samples):
    contour = parselmouth.Sound(np.asarray(samples, float), RATE).to_pitch(0.01, 45, 600)
    f0 = contour.selected_array["frequency"]
    return np.median(f0[f0 > 0])
