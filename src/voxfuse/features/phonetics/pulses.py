"""Glottal pulses, placed between samples by matching the waveform of neighbouring cycles.

The method is the one that Praat's manual gives under "Sound & Pitch: To PointProcess (cc)".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.ranges import runs
from voxfuse.features.sample import Sample
from voxfuse.io.recording import Audio
from voxfuse.kernels import dot, kernel
from voxfuse.settings import Settings
from voxfuse.types import Floats, Hertz, Ints

_NEAREST_PERIODS = 0.8
_FARTHEST_PERIODS = 1.25
"""The next pulse is sought between these two distances."""
_LEAST_CORRELATION = 0.3
_LEAST_CORRELATION_OUTSIDE = 0.7
"""For a pulse just outside its voiced stretch."""
_FAINTEST = 0.01
"""Of the amplitude in the middle of the stretch. Digital silence, too, is like itself."""
_WINDOW_PERIODS = 0.2


@dataclass(frozen=True, eq=False)
class PulseTrain:
    """One value per pulse, for all the parts of a recording."""

    times: Floats
    """In seconds from the start of the file."""
    periods: Floats
    """Seconds to the next pulse; NaN where a voicing break or a join comes first."""
    rms: Floats
    """Under a Hann window that reaches 0.2 period to each side; NaN next to a break."""
    peak_to_peak: Floats
    """Within half a period to each side; NaN next to a break."""
    floor_hz: Hertz
    """The floor of the pitch track that the pulses follow."""

    @classmethod
    def joined(cls, trains: Sequence[Self]) -> Self:
        """Join the pulses of a recording's parts or pieces."""
        columns = [(train.times, train.periods, train.rms, train.peak_to_peak) for train in trains]
        times, periods, rms, peak_to_peak = map(np.concatenate, zip(*columns, strict=True))
        return cls(times, periods, rms, peak_to_peak, min(train.floor_hz for train in trains))


class Pulses(Settings):
    """The pulses in the voiced stretches of a pitch track."""

    pitch: Pitch = Pitch()

    def compute(self, sample: Sample) -> PulseTrain:
        track = sample.derive(self.pitch)
        found = [
            self._in_part(part, track.times[frames], track.f0[frames], track.floor_hz)
            for part, frames in zip(sample.recording.parts, track.parts, strict=True)
        ]
        return PulseTrain.joined(found)

    def _in_part(self, part: Audio, times: Floats, f0: Floats, floor_hz: Hertz) -> PulseTrain:
        stretches = runs(~np.isnan(f0))
        if not len(stretches):
            return PulseTrain(np.empty(0), np.empty(0), np.empty(0), np.empty(0), floor_hz)
        samples = np.subtract(part.samples, part.samples.mean(), dtype=np.float32)
        # Sample i covers the time from i to i + 1 sampling periods.
        first = (times[0] - part.start) * part.rate - 0.5
        step = self.pitch.step_s * part.rate
        places, owners = _find_pulses(samples, f0 / part.rate, float(first), step, stretches)
        periods = np.append(np.where(np.diff(owners), np.nan, np.diff(places)), np.nan)
        rms, peak_to_peak = _pulse_amplitudes(samples, places, periods)
        times = part.start + (places + 0.5) / part.rate
        return PulseTrain(times, periods / part.rate, rms, peak_to_peak, floor_hz)


@kernel
def _vertex(left: float, top: float, right: float) -> float:
    """Where the parabola through three neighbouring values turns, relative to the middle one."""
    bend = 2.0 * top - left - right
    return 0.5 * (right - left) / bend if bend * top > 0.0 and top != 0.0 else 0.0


@kernel
def _next_pulse(
    samples: Floats, pulse: float, period: float, direction: int
) -> tuple[float, float]:
    """The place, about a period on, that looks most like the cycle around `pulse`, and how much."""
    first, last = int(np.floor(pulse - 0.5 * period + 0.5)), int(pulse + 0.5 * period + 0.5) + 1
    near, far = direction * _NEAREST_PERIODS * period, direction * _FARTHEST_PERIODS * period
    lowest = int(np.floor(pulse - 0.5 * period + min(near, far))) - first
    count = int(np.ceil(pulse - 0.5 * period + max(near, far))) - first - lowest + 1
    first, last = max(first, 0, -lowest), min(last, len(samples), len(samples) - lowest - count + 1)
    if last - first < 0.5 * period:
        return pulse + direction * period, 0.0
    cycle, nearest = samples[first:last], samples[first + lowest : last + lowest]
    energy, other_energy = dot(cycle, cycle), dot(nearest, nearest)
    place, height, best = pulse + direction * period, 0.0, 0.0
    before = top = np.inf
    for lag in range(lowest, lowest + count):
        if lag > lowest:
            other_energy += float(samples[last + lag - 1]) ** 2
            other_energy -= float(samples[first + lag - 1]) ** 2
        both = energy * other_energy
        score = dot(cycle, samples[first + lag :]) / np.sqrt(both) if both > 0 else 0.0
        if best < top < np.inf and top >= before and top >= score:
            shift, best = _vertex(before, top, score), top
            place, height = pulse + lag - 1 + shift, top + 0.25 * shift * (score - before)
        before, top = top, score
    return place, height


@kernel
def _period_at(place: float, first: float, step: float, f0: Floats) -> float:
    """Interpolate `f0` (cycles per sample, from sample `first` on, `step` apart) and invert it."""
    frame = min(max((place - first) / step, 0.0), len(f0) - 1.0)
    left = int(frame)
    return 1.0 / (f0[left] + (frame - left) * (f0[min(left + 1, len(f0) - 1)] - f0[left]))


@kernel
def _extremum(samples: Floats, middle: float, period: float) -> float:
    first = max(int(np.floor(middle - 0.5 * period)), 1)
    last = min(int(np.ceil(middle + 0.5 * period)) + 1, len(samples) - 1)
    top = first
    for i in range(first, last):
        top = i if abs(samples[i]) > abs(samples[top]) else top
    shift = _vertex(samples[top - 1], samples[top], samples[top + 1])
    return top + min(max(shift, -0.5), 0.5)


@kernel
def _peak_to_peak(
    samples: Floats, place: float, before: float, after: float, enough: float
) -> float:
    """Within half of the period `before` the pulse at `place`, and half of that `after` it.

    It returns early once the amplitude exceeds `enough`.
    """
    first = min(max(int(place - 0.5 * before), 0), len(samples) - 1)
    low = high = samples[first]
    for value in samples[first : max(int(place + 0.5 * after) + 1, 0)]:
        low, high = min(low, value), max(high, value)
        if high - low > enough:
            break
    return high - low


@kernel
def _walk(samples: Floats, f0: Floats, origin: float, step: float) -> list[float]:
    """Return the pulses of a voiced stretch in order, from the largest excursion in its middle."""
    left, right = origin - 0.5 * step, origin + (len(f0) - 0.5) * step
    middle = 0.5 * (left + right)
    period = _period_at(middle, origin, step, f0)
    anchor = _extremum(samples, middle, period)
    faintest = _FAINTEST * _peak_to_peak(samples, anchor, period, period, np.inf)
    found = [anchor]
    for direction in (-1, 1):
        pulse, inside = anchor, True
        while inside:
            period = _period_at(pulse, origin, step, f0)
            pulse, correlation = _next_pulse(samples, pulse, period, direction)
            inside = left <= pulse <= right
            audible = _peak_to_peak(samples, pulse, period, period, faintest) > faintest
            if audible and correlation > (
                _LEAST_CORRELATION if inside else _LEAST_CORRELATION_OUTSIDE
            ):
                found.append(pulse)
        if direction < 0:
            found.reverse()
    return found


@kernel
def _find_pulses(
    samples: Floats, f0: Floats, first: float, step: float, stretches: Ints
) -> tuple[Floats, Ints]:
    """Return the pulses' places in samples, in order, and the stretch of each.

    `f0` is in cycles per sample, at frames `step` samples apart from sample `first` on, and each
    row of `stretches` is a range of voiced frames.
    """
    places: list[float] = []
    owners = []
    for owner in range(len(stretches)):
        own = f0[stretches[owner, 0] : stretches[owner, 1]]
        # The stretch before may already have marked the first cycles of this one.
        taken = places[-1] + _NEAREST_PERIODS / own[0] if len(places) else -1.0
        for place in _walk(samples, own, first + stretches[owner, 0] * step, step):
            if place > taken:
                places.append(place)
                owners.append(owner)
    return np.array(places), np.array(owners)


@kernel
def _hann(x: float) -> float:
    """For x from -1 to 1, within 1e-6. A series is far quicker than the library's cosine."""
    y = (0.5 * np.pi * x) ** 2
    return (1 - y / 2 * (1 - y / 12 * (1 - y / 30 * (1 - y / 56 * (1 - y / 90))))) ** 2


@kernel
def _pulse_amplitudes(samples: Floats, places: Floats, periods: Floats) -> tuple[Floats, Floats]:
    """Return the windowed RMS and peak-to-peak amplitude of each pulse with a period on both sides.

    `periods[i]` follows pulse i and is NaN at a break.
    """
    rms, peak_to_peak = np.full(len(places), np.nan), np.full(len(places), np.nan)
    for pulse in range(1, len(places)):
        place, before, after = places[pulse], periods[pulse - 1], periods[pulse]
        if np.isnan(before + after):
            continue
        energy = weight = 0.0
        first = max(int(np.ceil(place - _WINDOW_PERIODS * before)), 0)
        for i in range(first, min(int(place + _WINDOW_PERIODS * after) + 1, len(samples))):
            reach = _WINDOW_PERIODS * (before if i < place else after)
            window = _hann((i - place) / reach)
            energy += (window * samples[i]) ** 2
            weight += window**2
        if energy > 0.0:
            rms[pulse] = np.sqrt(energy / weight)
            peak_to_peak[pulse] = _peak_to_peak(samples, place, before, after, np.inf)
    return rms, peak_to_peak
