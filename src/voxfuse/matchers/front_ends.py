"""What turns audio into the input of a speaker network."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from voxfuse.features.filterbank import Filterbank, Frames
from voxfuse.features.sample import Sample
from voxfuse.types import Decibels, Floats


class FrontEnd(Protocol):
    """Gives a row for each frame, so that speech and windows are cut alike for every network.

    A row may hold energies or, for a network that takes samples, the samples of the frame's step.
    """

    @property
    def filterbank(self) -> Filterbank:
        """Its frames are those of the rows, and the diarizer takes its cepstra from it."""

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """The sizes of the network's input after batch and time; none for samples."""

    def rows(self, sample: Sample) -> tuple[Frames, ...]:
        """Return the rows of each part of a recording."""

    def network_input(self, rows: Floats) -> Floats:
        """Return one example for the network, with time first, from the rows of a window."""


@dataclass(frozen=True)
class LogEnergies:
    """For a network that floors and centres the energies itself, as ours does."""

    filterbank: Filterbank

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return (self.filterbank.bands,)

    def rows(self, sample: Sample) -> tuple[Frames, ...]:
        return sample.derive(self.filterbank)

    def network_input(self, rows: Floats) -> Floats:
        return rows


@dataclass(frozen=True)
class FlooredEnergies(LogEnergies):
    """For a pretrained network. `EmbeddingSettings` describes the fields."""

    floor_db: Decibels
    subtract_mean: bool
    full_scale: float

    def network_input(self, rows: Floats) -> Floats:
        energies = np.exp(rows)
        floored = np.log(energies / energies.mean() + 10 ** (-self.floor_db / 10))
        if self.subtract_mean:
            return floored - floored.mean(axis=0)
        gain = (self.full_scale / self.filterbank.scale) ** 2
        return floored + np.log(gain * energies.mean())
