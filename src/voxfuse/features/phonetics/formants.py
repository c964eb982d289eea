"""Formants, as the roots of a linear predictor.

The predictor is Burg's, in the form of Andersen ("On the calculation of filter coefficients for
maximum entropy spectral analysis", 1974), with the settings that Praat's manual gives for it. The
roots are found by the method of Aberth ("Iteration methods for finding all zeros of a polynomial
simultaneously", 1973), starting from those of the frame before.
"""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from voxfuse.features.phonetics.tracks import Track, emphasised_frames, frame_times
from voxfuse.features.sample import Sample
from voxfuse.io.recording import ANALYSIS_RATE, Audio
from voxfuse.kernels import kernel
from voxfuse.settings import Settings
from voxfuse.types import Floats, Seconds

_REPORTED = 4
"""The number of formants in a track, from F1 up."""
_EDGE_HZ = 50.0
"""A root this near to 0 Hz or to the ceiling models the slope of the spectrum, not a formant."""
_MAX_ITERATIONS = 60
_TOLERANCE = 1e-3
"""The last step of the search. The error that is left is about its cube."""


class Formants(Settings):
    """F1 to F4 in hertz, as a `Track` with four columns; NaN where fewer are found.

    `count` formants are sought below `ceiling_hz`, every `step_s` seconds. `window_s` is the
    effective length of the Gaussian window, which is half of its full length.

    >>> from voxfuse.io.source import load_recording
    >>> sample = Sample(load_recording("examples/john-1.flac"))
    >>> sample.derive(Formants(ceiling_hz=5000)).values.shape
    (1653, 4)
    """

    ceiling_hz: int = Field(default=5500, ge=2000, le=ANALYSIS_RATE // 2)
    count: int = Field(default=5, ge=3, le=8)
    window_s: Seconds = Field(default=0.025, ge=0.005, le=0.1)
    step_s: Seconds = Field(default=0.00625, ge=0.001, le=0.1)

    def compute(self, sample: Sample) -> Track:
        return Track.joined(self.at(part, self.times(part)) for part in sample.recording.parts)

    def times(self, part: Audio) -> Floats:
        return frame_times(part, 2 * self.window_s, self.step_s)

    def at(self, part: Audio, times: Floats) -> Track:
        """Measure only some of the frames of a part, such as the voiced ones."""
        order = 2 * self.count
        found = [np.empty((0, order), complex)]
        for batch in emphasised_frames(part, times, 2 * self.ceiling_hz, 2 * self.window_s):
            found.append(_find_roots(_fit_predictors(batch, order)))
        hertz = np.angle(np.concatenate(found)) * (self.ceiling_hz / np.pi)
        hertz[(hertz < _EDGE_HZ) | (hertz > self.ceiling_hz - _EDGE_HZ)] = np.nan
        return Track(times, np.sort(hertz)[:, :_REPORTED].astype(np.float32))


@kernel
def _reflect(forward: Floats, backward: Floats) -> float:
    """Find the reflection coefficient that minimises both prediction errors, and update them."""
    product, energy = np.float32(0.0), np.float32(1e-30)
    for i in range(len(forward)):
        product += forward[i] * backward[i]
        energy += forward[i] * forward[i] + backward[i] * backward[i]
    reflection = -(product + product) / energy
    for i in range(len(forward)):
        ahead, behind = forward[i], backward[i]
        forward[i], backward[i] = ahead + reflection * behind, behind + reflection * ahead
    return float(reflection)


@kernel
def _fit_predictors(frames: Floats, poles: int) -> Floats:
    """Return a row of 1, a1, a2 and so on for each frame."""
    predictors, length = np.zeros((len(frames), poles + 1)), frames.shape[1]
    for row in range(len(frames)):
        forward, backward, predictor = frames[row].copy(), frames[row].copy(), predictors[row]
        predictor[0] = 1.0
        for order in range(1, len(predictor)):
            reflection = _reflect(forward[order:], backward[: length - order])
            for low in range(order // 2 + 1):
                first, second = predictor[low], predictor[order - low]
                predictor[low] = first + reflection * second
                predictor[order - low] = second + reflection * first
    return predictors


@kernel
def _improve_root(polynomial: Floats, real: Floats, imaginary: Floats, root: int) -> float:
    """Take one Newton step, repelled by the other roots, and return its squared length."""
    x, y = real[root], imaginary[root]
    place, value, slope = complex(x, y), 1 + 0j, 0j
    for power in range(1, len(polynomial)):
        value, slope = value * place + polynomial[power], slope * place + value
    push_x = push_y = 0.0
    for other in range(len(real)):
        across, up = x - real[other], y - imaginary[other]
        weight = 1.0 / (across * across + up * up + 1e-30)
        push_x, push_y = push_x + across * weight, push_y - up * weight
    divisor = slope - value * complex(push_x, push_y)
    step = value * divisor.conjugate() * (1.0 / (divisor.real**2 + divisor.imag**2 + 1e-300))
    real[root], imaginary[root] = x - step.real, y - step.imag
    return float(step.real**2 + step.imag**2)


@kernel
def _find_roots(polynomials: Floats) -> NDArray[np.complex128]:
    """Return the roots of each row's monic polynomial."""
    count = polynomials.shape[1] - 1
    real, imaginary = np.empty((len(polynomials), count)), np.empty((len(polynomials), count))
    for row in range(len(polynomials)):
        x, y = real[row], imaginary[row]
        is_silent = polynomials[row, count] == 0.0
        for root in range(count):
            if is_silent:
                x[root] = y[root] = 0.0
            elif row and polynomials[row - 1, count] != 0.0:
                # Off the mirror symmetry, or two real roots could never become a complex pair.
                x[root], y[root] = real[row - 1, root], imaginary[row - 1, root] + 0.01
            else:
                angle = 2 * np.pi * (root + 0.3) / count
                x[root], y[root] = 0.9 * np.cos(angle), 0.9 * np.sin(angle)
        for _ in range(0 if is_silent else _MAX_ITERATIONS):
            largest = 0.0
            for root in range(count):
                largest = max(largest, _improve_root(polynomials[row], x, y, root))
            if largest < _TOLERANCE**2:
                break
    return real + 1j * imaginary
