"""Mel-cepstral distortion between two readings of a sentence."""

import numpy as np

from voxfuse.features.cepstra import SpectralFeatures
from voxfuse.features.filterbank import Filterbank
from voxfuse.models.dtw import warp
from voxfuse.types import Decibels, Floats

MEL_CEPSTRA = SpectralFeatures(
    filterbank=Filterbank(bands=40), coefficients=(1, 24), derivatives=0, subtract_mean=False
)


def distortion_db(first: Floats, second: Floats) -> Decibels:
    """Return the RMS difference of two sets of `MEL_CEPSTRA` across the bands, along their warp."""
    return float(
        10 / np.log(10) * warp(first, second).distance / np.sqrt(MEL_CEPSTRA.filterbank.bands)
    )
