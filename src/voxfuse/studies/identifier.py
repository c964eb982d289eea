"""The closed-set identifier of Farrús's thesis, sections 5.1.3 and 5.3.4.

Each speaker has one maximum-likelihood mixture, there is no background model, and the highest
likelihood wins.
"""

from collections.abc import Sequence

import numpy as np

from voxfuse.errors import TooLittleSpeechError
from voxfuse.features.filterbank import Filterbank
from voxfuse.features.sample import Sample
from voxfuse.features.spectral.cepstra import SpectralFeatures
from voxfuse.features.speech.detection import SpeechDetection
from voxfuse.models.gmm import Gmm, fit_gmm
from voxfuse.types import Floats

GAUSSIANS = 32
_FEATURES = SpectralFeatures(
    filterbank=Filterbank(bands=20, frame_s=0.024, step_s=0.008, window="hamming"),
    coefficients=(0, 19),
    derivatives=2,
    subtract_mean=False,
)


def frames(sample: Sample) -> Floats:
    """Return 20 MFCC with both derivatives for every 8 ms of speech, whatever its level.

    Raises `TooLittleSpeechError` if there is no speech.
    """
    if not sample.derive(SpeechDetection()).spans:
        raise TooLittleSpeechError(f"{sample.recording.name}: no speech was found")
    return sample.derive(_FEATURES)


def fit_model(frames: Floats, *, seed: int) -> Gmm:
    return fit_gmm(frames, GAUSSIANS, seed=seed)


def log_likelihoods(models: Sequence[Gmm], frames: Floats) -> Floats:
    """Return the mean natural-log likelihood of a frame under each model."""
    return np.array([model.statistics(frames).log_likelihood for model in models]) / len(frames)
