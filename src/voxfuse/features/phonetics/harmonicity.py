"""The harmonics-to-noise ratio (HNR), by forward cross-correlation.

The method is Boersma's ("Accurate short-term analysis of the fundamental frequency and the
harmonics-to-noise ratio of a sampled sound", 1993): if the highest peak of a frame's normalised
correlation is r, the periodic part has r / (1 - r) times the power of the noise.
"""

import numpy as np
from pydantic import Field

from voxfuse.features.phonetics.pitch import peak_amplitude
from voxfuse.features.phonetics.tracks import Track, frame_times
from voxfuse.features.sample import Sample
from voxfuse.io.recording import Audio
from voxfuse.kernels import dot, kernel
from voxfuse.settings import Settings
from voxfuse.types import Floats, Hertz, Ints, Seconds

_DEPTH = 24
"""Lags to each side of a peak that its interpolation reads."""
_STEPS = 16
"""Points per lag at which the correlation is interpolated."""
_HIDDEN = 1.5
"""At most about this factor lies between a peak's highest sample and its true height."""
_MAX_DB = 60.0
"""Single precision cannot resolve a weaker noise."""
_DISTANCES = np.arange(-_DEPTH, _DEPTH + 1) - np.arange(-_STEPS, _STEPS + 1)[:, None] / _STEPS
_SINC = np.sinc(_DISTANCES) * np.cos(0.5 * np.pi * _DISTANCES / (_DEPTH + 1)) ** 4


class Harmonicity(Settings):
    """The HNR in decibels, as a `Track`; NaN in silent frames.

    The window is one period of `floor_hz`, the lowest F0 that counts as periodic. A frame is
    silent if its peak is below about `silence_threshold` times that of the recording.

    >>> from voxfuse.io.source import load_recording
    >>> sample = Sample(load_recording("examples/john-1.flac"))
    >>> print(f"{np.nanmean(sample.derive(Harmonicity()).values):.0f} dB")
    10 dB
    """

    floor_hz: Hertz = Field(default=75.0, ge=20.0, le=500.0)
    step_s: Seconds = Field(default=0.01, ge=0.001, le=0.1)
    silence_threshold: float = Field(default=0.1, gt=0.0, lt=1.0)

    def compute(self, sample: Sample) -> Track:
        parts = sample.recording.parts
        peak = max(map(peak_amplitude, parts))
        return Track.joined(self._track(part, peak) for part in parts)

    def _track(self, part: Audio, peak: float) -> Track:
        times = frame_times(part, 2 / self.floor_hz, self.step_s)
        window = 2 * (int(part.rate / self.floor_hz) // 2 - 1)
        starts = np.floor((times - part.start - 1 / self.floor_hz) * part.rate - 0.5)
        heights = np.full(len(times), np.nan)
        _measure(
            np.concatenate([part.samples, np.zeros(_DEPTH, np.float32)], dtype=np.float32),
            starts.clip(0).astype(np.int64),
            self.silence_threshold * peak,
            np.empty(2 * window + _DEPTH, np.float32),
            np.empty(window + 2 * _DEPTH),
            heights,
        )
        return Track(times, -10 * np.log10(np.maximum(1 / heights - 1, 10 ** (-_MAX_DB / 10))))


@kernel
def _correlate(frame: Floats, window: int, correlation: Floats) -> None:
    """Fill `correlation` from the lag `-_DEPTH` on, for the first `window` samples of a frame."""
    head = frame[:window]
    energy = lagged = dot(head, head)
    least = 1e-6 * energy + 1e-30
    for lag in range(window + _DEPTH):
        scale = np.sqrt(max(energy, least) * max(lagged, least))
        correlation[_DEPTH + lag] = dot(head, frame[lag:]) / scale
        lagged += np.float64(frame[lag + window]) ** 2 - np.float64(frame[lag]) ** 2
    for lag in range(1, _DEPTH + 1):
        correlation[_DEPTH - lag] = correlation[_DEPTH + lag]


@kernel
def _height(around: Floats) -> float:
    """Return the height of the band-limited peak that lies within a lag of `around[_DEPTH]`."""
    left, top, right = around[_DEPTH - 1], around[_DEPTH], around[_DEPTH + 1]
    row = int(_STEPS * (1.0 + 0.5 * (right - left) / ((top - left) + (top - right))) + 0.5)
    left, right = dot(_SINC[row - 1], around), dot(_SINC[row + 1], around)
    top = dot(_SINC[row], around)
    slope, bend = 0.5 * (right - left), 2.0 * top - left - right
    shift = min(max(slope / bend, -3.0), 3.0) if bend > 0.0 else 0.0
    height = top + shift * (slope - 0.5 * shift * bend)
    return min(height, 1.0 / height)


@kernel
def _measure(
    signal: Floats, starts: Ints, quiet: float, frame: Floats, correlation: Floats, heights: Floats
) -> None:
    """Store the highest correlation of each frame that is not silent. Two arrays are scratch."""
    window = len(correlation) - 2 * _DEPTH
    for row in range(len(starts)):
        samples = signal[starts[row] :]
        mean = peak = np.float32(0.0)
        for i in range(2 * window):
            mean += samples[i] / np.float32(2 * window)
        for i in range(len(frame)):
            frame[i] = samples[i] - mean
        middle = frame[window // 2 :]
        for i in range(window):
            peak = max(peak, abs(middle[i]))
        if peak <= quiet:
            continue
        _correlate(frame, window, correlation)
        # Equation 23: the strength of silence, which the correlation must exceed.
        best = max(float(2.0 - peak / quiet), 0.0)
        for lag in range(2, window):
            left, top = correlation[_DEPTH + lag - 1], correlation[_DEPTH + lag]
            if _HIDDEN * top > best and left < top >= correlation[_DEPTH + lag + 1]:
                height = _height(correlation[lag:])
                if height > best:
                    best = heights[row] = height
