"""The recording condition, as the few numbers that back ends and calibration depend on."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from voxfuse.features.speech.quality import Quality
from voxfuse.types import Decibels, Floats, Hertz, Seconds


@dataclass(frozen=True, slots=True)
class Condition:
    speech_seconds: Seconds
    bandwidth_hz: Hertz
    snr_db: Decibels
    files: float = 1

    @classmethod
    def of(cls, quality: Quality) -> Self:
        return cls(quality.speech_seconds, quality.bandwidth_hz, quality.snr_db)

    @classmethod
    def pooled(cls, conditions: Sequence["Condition"]) -> Self:
        """Add up speech and files; average bandwidth and SNR by the speech that each holds."""
        seconds, bandwidths, snrs, files = as_rows(conditions).T
        bandwidth, snr = (np.average(values, weights=seconds) for values in (bandwidths, snrs))
        return cls(*map(float, (seconds.sum(), bandwidth, snr, files.sum())))

    def to_array(self) -> Floats:
        return np.array(astuple(self), float)


def as_rows(conditions: Sequence[Condition]) -> Floats:
    rows = [(one.speech_seconds, one.bandwidth_hz, one.snr_db, one.files) for one in conditions]
    return np.array(rows, float).reshape(-1, 4)


def quality_measures(conditions: Sequence[Condition]) -> Floats:
    """Return (conditions, 4): how brief, narrow and noisy each is, and how many files it has.

    Each is about 0 to 1, with 0 for one long, clean, wideband file. All are bounded, so that
    nothing fitted on them is extrapolated far.
    """
    seconds, bandwidth, snr, files = as_rows(conditions).T
    return np.column_stack(
        [
            np.clip(seconds, 0.5, 60) ** -0.5,
            np.interp(bandwidth, [4100, 6000], [1, 0]),
            np.interp(snr, [5, 35], [1, 0]),
            1 - 1 / np.minimum(files, 8),
        ]
    )
