"""Short-term spectral features for Gaussian mixtures: cepstra or frequency filtering."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from voxfuse.features.filterbank import Filterbank
from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import SpeechDetection
from voxfuse.settings import Settings
from voxfuse.types import Decibels, Floats

_FRAMES_PER_BLOCK = 10_000


def cepstra(log_energies: Floats, first: int, last: int) -> Floats:
    """Return coefficients `first` to `last` of the orthonormal DCT-II across the bands."""
    bands = log_energies.shape[1]
    orders = np.arange(first, last + 1)
    basis = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, orders))
    return log_energies @ (basis * np.sqrt(np.where(orders, 2, 1) / bands)).astype(np.float32)


def frequency_filtered(log_energies: Floats) -> Floats:
    """Return the band above less the band below, with zeros beyond both ends."""
    padded = np.pad(log_energies, ((0, 0), (1, 1)))
    return padded[:, 2:] - padded[:, :-2]


def deltas(values: Floats, *, span: int = 2) -> Floats:
    """Return the regression slope over `span` frames to each side, with the edges repeated."""
    padded, count = np.pad(values, ((span, span), (0, 0)), "edge"), len(values)
    slopes = np.zeros_like(values)
    for lag in range(1, span + 1):
        slopes += lag * (padded[span + lag :][:count] - padded[span - lag :][:count])
    return slopes / (2 * sum(lag**2 for lag in range(1, span + 1)))


class SpectralFeatures(Settings):
    """(frames, features) of the speech. Deltas are taken before the pauses are dropped."""

    kind: Literal["mfcc", "frequency-filtering"] = "mfcc"
    filterbank: Filterbank = Filterbank()
    coefficients: tuple[int, int] = (0, 19)
    """The first and last cepstral coefficient. Frequency filtering gives one value per band."""
    derivatives: int = Field(default=1, ge=0, le=2)
    delta_span: int = Field(default=2, ge=1, le=10)
    floor_db: Decibels = Field(default=50, gt=0)
    """How far the floor of the energies lies under their mean in speech."""
    subtract_mean: bool = True

    @model_validator(mode="after")
    def _coefficients_exist(self) -> Self:
        first, last = self.coefficients
        if self.kind == "mfcc" and not 0 <= first <= last < self.filterbank.bands:
            raise ValueError("coefficients must rise from 0 to at most one less than the bands")
        return self

    def compute(self, sample: Sample) -> Floats:
        speech = sample.derive(SpeechDetection())
        parts = [part for part in sample.derive(self.filterbank) if len(part.values)]
        spoken = [speech.covers(part.times) for part in parts]
        total = sum(
            np.exp(part.values[start : start + _FRAMES_PER_BLOCK])
            .mean(axis=1)[mask[start : start + _FRAMES_PER_BLOCK]]
            .sum(dtype=float)
            for part, mask in zip(parts, spoken, strict=True)
            for start in range(0, len(mask), _FRAMES_PER_BLOCK)
        )
        level = float(total) / sum(map(np.count_nonzero, spoken))
        features = np.concatenate(
            [self._of(part.values, level)[mask] for part, mask in zip(parts, spoken, strict=True)]
        )
        if self.subtract_mean:
            features -= features.mean(axis=0, dtype=float).astype(np.float32)
        return features

    def _of(self, log_energies: Floats, level: float) -> Floats:
        blocks = np.array_split(log_energies, 1 + len(log_energies) // _FRAMES_PER_BLOCK)
        orders = [np.concatenate([self._static(block, level) for block in blocks])]
        for _ in range(self.derivatives):
            orders.append(deltas(orders[-1], span=self.delta_span))
        return np.hstack(orders)

    def _static(self, log_energies: Floats, level: float) -> Floats:
        floored = np.log(np.exp(log_energies) / level + 10 ** (-self.floor_db / 10))
        if self.kind == "mfcc":
            return cepstra(floored, *self.coefficients)
        return frequency_filtered(floored)
