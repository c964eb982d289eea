"""The prosodic and voice-quality measures of a recording, as moments that can be pooled."""

from typing import Literal, Self, TypeAlias

import numpy as np
from pydantic import model_validator

from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.phonetics.prosody import PAUSE_KINDS, UNIT_FEATURES, Prosody
from voxfuse.features.phonetics.voice_quality import MEASURES, VoiceQuality
from voxfuse.features.sample import Sample
from voxfuse.settings import Settings
from voxfuse.types import Floats

Family: TypeAlias = Literal["prosody", "voice-quality"]

PAUSE_RATES = tuple(f"{kind}_pause_rate" for kind in PAUSE_KINDS)
PAUSE_DURATIONS = tuple(f"log_{kind}_pause_duration" for kind in PAUSE_KINDS)
AVERAGED: dict[Family, tuple[str, ...]] = {
    "prosody": (*UNIT_FEATURES, *PAUSE_DURATIONS),
    "voice-quality": MEASURES,
}


class MeasureSettings(Settings):
    """Give `prosody` or `voice_quality`, even as an empty table, to choose the measures."""

    prosody: Prosody | None = None
    voice_quality: VoiceQuality | None = None

    @model_validator(mode="after")
    def _one_family(self) -> Self:
        if (self.prosody is None) == (self.voice_quality is None):
            raise ValueError("give either prosody or voice_quality")
        return self

    @property
    def analysis(self) -> Prosody | VoiceQuality:
        return self.prosody or self.voice_quality or Prosody()

    @property
    def family(self) -> Family:
        return "prosody" if self.prosody else "voice-quality"


def unit_values(sample: Sample, analysis: Prosody | VoiceQuality) -> dict[str, Floats]:
    """Each of the family's `AVERAGED` measures, with one value per unit or per pause."""
    if isinstance(analysis, VoiceQuality):
        return dict(sample.derive(analysis).values)
    prosody = sample.derive(analysis)
    return {**prosody.values, **prosody.log_pause_durations}


def pitch_dynamics(sample: Sample, pitch: Pitch) -> dict[str, Floats]:
    """How F0 moves within voiced stretches, with one value per frame."""
    track = sample.derive(pitch)
    log_f0 = np.log(track.f0)
    log_f0[[part.start for part in track.parts if part.start < part.stop]] = np.nan
    lag = max(1, round(0.02 / pitch.step_s))
    steps = np.diff(log_f0)
    steps[np.abs(steps) > 0.2] = np.nan  # a jump of the tracker, not of the voice
    sums = sum(steps[start : len(steps) - lag + 1 + start] for start in range(lag))
    velocity = np.asarray(sums) / (lag * pitch.step_s) if len(steps) > lag else np.empty(0)
    return {
        "f0_velocity": np.arcsinh(velocity),
        "log_f0_speed": np.log(np.abs(velocity) + 0.1),
        "log_f0_acceleration": np.log(np.abs(velocity[lag:] - velocity[:-lag]) + 0.1),
        "periodicity": np.arctanh(track.strength[track.voiced].clip(0, 0.999)),
    }


def moments(values: list[Floats]) -> Floats:
    """Return (measures, 3): the count, sum and sum of squares of the values that are not NaN."""
    known = [column[~np.isnan(column)].astype(float) for column in values]
    return np.array([(len(column), column.sum(), column @ column) for column in known])


def mean_and_deviation(sums: Floats) -> tuple[Floats, Floats]:
    """From `moments` on the last axis. Both are NaN with fewer than 2 values."""
    counts = np.where(sums[..., 0] >= 2, sums[..., 0], np.nan)
    mean = sums[..., 1] / counts
    return mean, np.sqrt(np.maximum(sums[..., 2] - counts * mean**2, 0) / (counts - 1))
