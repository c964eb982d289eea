"""Glottal pulses, placed between samples by matching the waveform of neighbouring cycles.

The method is the one that Praat's manual gives under "Sound & Pitch: To PointProcess (cc)".
"""

from dataclasses import dataclass

import numpy as np

from voxfuse.features.pitch import Pitch
from voxfuse.features.pulse_search import find_pulses, pulse_amplitudes
from voxfuse.features.ranges import runs
from voxfuse.features.sample import Sample
from voxfuse.io.recording import Audio
from voxfuse.settings import Settings
from voxfuse.types import Floats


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


class Pulses(Settings):
    """The pulses in the voiced stretches of a pitch track."""

    pitch: Pitch = Pitch()

    def compute(self, sample: Sample) -> PulseTrain:
        track = sample.derive(self.pitch)
        found = [
            self._in_part(part, track.times[frames], track.f0[frames])
            for part, frames in zip(sample.recording.parts, track.parts, strict=True)
        ]
        return PulseTrain(*map(np.concatenate, zip(*found, strict=True)))

    def _in_part(self, part: Audio, times: Floats, f0: Floats) -> tuple[Floats, ...]:
        stretches = runs(~np.isnan(f0))
        if not len(stretches):
            return (np.empty(0),) * 4
        samples = np.ascontiguousarray(part.samples, np.float32)
        mean = np.float32(samples.mean())
        # Sample i covers the time from i to i + 1 sampling periods.
        first = (times[0] - part.start) * part.rate - 0.5
        places, owners = find_pulses(
            samples, mean, f0 / part.rate, first, self.pitch.step_s * part.rate, stretches
        )
        periods = np.append(np.where(np.diff(owners), np.nan, np.diff(places)), np.nan)
        amplitudes = pulse_amplitudes(samples, mean, places, periods)
        return part.start + (places + 0.5) / part.rate, periods / part.rate, *amplitudes
