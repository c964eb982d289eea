"""The 12 features of section 5.2.2."""

import numpy as np

from voxfuse.features.pitch import Pitch
from voxfuse.features.prosody import Prosody
from voxfuse.features.ranges import runs
from voxfuse.features.sample import Sample
from voxfuse.features.units import FRAME_S, UnitKind
from voxfuse.features.voice_quality import VoiceQuality
from voxfuse.matchers.measures import unit_values
from voxfuse.types import Bools, Floats

FEATURES = (
    *("log_duration", "voiced_length", "unvoiced_length"),
    *("log_mean_f0", "log_max_f0", "log_min_f0", "log_f0_range"),
    *("f0_slope", "absolute_f0_slope"),
    *("jitter_absolute_s", "shimmer_db", "shimmer_apq3"),
)
"""Lengths are in 10 ms frames, and slopes in hertz per second."""


def unit_features(sample: Sample, pitch: Pitch, units: UnitKind) -> dict[str, Floats]:
    """Each feature with one value per unit, NaN where it is undefined."""
    prosody, track = Prosody(pitch=pitch, units=units), sample.derive(pitch)
    frames = zip(*prosody.find_units(sample).ranges(track.times), strict=True)
    own = [_contour(track.times[first:after], track.f0[first:after]) for first, after in frames]
    voiced, unvoiced, slope = np.reshape(own, (-1, 3)).T
    values = unit_values(sample, prosody) | {
        **unit_values(sample, VoiceQuality(pitch=pitch, units=units)),
        "voiced_length": voiced * (pitch.step_s / FRAME_S),
        "unvoiced_length": unvoiced * (pitch.step_s / FRAME_S),
        "absolute_f0_slope": slope,
    }
    return {name: values[name] for name in FEATURES}


def _contour(times: Floats, f0: Floats) -> tuple[float, float, float]:
    """The mean voiced and unvoiced run, and the sum of the F0 steps' sizes per second."""
    voiced = ~np.isnan(f0)
    steps = np.abs(np.diff(f0[voiced]))
    slope = steps.sum() / np.ptp(times[voiced]) if len(steps) else np.nan
    return _mean_run(voiced), _mean_run(~voiced), slope


def _mean_run(mask: Bools) -> float:
    return mask.sum() / len(runs(mask)) if mask.any() else np.nan
