"""A neural speaker embedding as a matcher: our own network, or any pretrained ONNX model."""

import base64
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import safetensors.numpy
from pydantic import Field

from voxfuse.errors import InputError
from voxfuse.features.filterbank import Filterbank
from voxfuse.features.sample import Sample
from voxfuse.features.speech import SpeechDetection
from voxfuse.matchers.base import Reference
from voxfuse.matchers.packing import pack, unpack
from voxfuse.matchers.vectors import Compensation, VectorMatcher
from voxfuse.models.onnx_network import OnnxNetwork
from voxfuse.settings import Settings
from voxfuse.types import Arrays, Decibels, Floats, Seconds

FrontEnd: TypeAlias = Literal["voxfuse", "3d-speaker", "wespeaker"]

NETWORK = "network.onnx"
"""The key under which the model's bytes lie in the matcher's `extractor_params`."""
FRONT_ENDS: dict[FrontEnd, Filterbank] = {
    "voxfuse": Filterbank(),
    "3d-speaker": Filterbank(bands=80),
    "wespeaker": Filterbank(bands=80, window="hamming"),
}
"""Scale is left out: it only adds a constant, which goes when the mean is removed."""
_INPUT_NAMES: dict[str, FrontEnd] = {"log_mel": "voxfuse", "x": "3d-speaker", "feats": "wespeaker"}


class EmbeddingSettings(Settings):
    kind: Literal["embedding"] = "embedding"
    model: str = "voxfuse"
    """An ONNX file, the name of a model on the hub, or `voxfuse` for the one in the package."""
    front_end: FrontEnd | None = None
    """By default, the one that the name of the model's input points to."""
    window_s: Seconds = Field(default=12, ge=1, le=120)
    """Longer speech is embedded in equal windows, whose vectors are averaged."""
    floor_db: Decibels = Field(default=50, gt=0)
    """How far the floor of the energies lies under their mean, for a pretrained model."""
    compensation: Compensation = Compensation(rank=256)


class EmbeddingMatcher(VectorMatcher[EmbeddingSettings]):
    scoring_settings = ("model", "compensation")

    @cached_property
    def network(self) -> OnnxNetwork:
        return OnnxNetwork(self.extractor_params[NETWORK].tobytes(), name=self.settings.model)

    @cached_property
    def front_end(self) -> FrontEnd:
        network = self.network
        found = self.settings.front_end or _INPUT_NAMES.get(network.input_name)
        if found is None:
            raise InputError(
                f"{network.name}: its input {network.input_name!r} does not tell which features "
                "it takes; give --front-end 3d-speaker or wespeaker"
            )
        if network.bands not in (None, FRONT_ENDS[found].bands):
            raise InputError(
                f"{network.name}: takes {network.bands} values a frame, but the {found} front "
                f"end gives {FRONT_ENDS[found].bands}"
            )
        return found

    def probe(self, sample: Sample) -> Arrays:
        bank = FRONT_ENDS[self.front_end]
        energies = sample.derive(SpeechDetection()).rows(sample.derive(bank))
        windows = self.network.windows(energies, round(self.settings.window_s / bank.step_s))
        vectors = [self.network.embed(self._features(window)) for window in windows]
        return {"embedding": np.mean(vectors, axis=0)}

    def _features(self, log_energies: Floats) -> Floats:
        if self.front_end == "voxfuse":
            return log_energies  # the network floors and centres them itself
        energies = np.exp(log_energies)
        floored = np.log(energies / energies.mean() + 10 ** (-self.settings.floor_db / 10))
        return floored - floored.mean(axis=0)

    def cohort_probe(self, probe: Arrays) -> Arrays:
        return {"embedding": probe["embedding"].astype(np.float16)}

    def known_voices(self) -> list[Reference]:
        """Its training speakers, who cover more microphones and languages than one corpus does."""
        text = self.network.metadata.get("voices")
        return unpack(safetensors.numpy.load(base64.b64decode(text))) if text else []

    def pool(self, references: Sequence[Reference]) -> Arrays:
        """A short recording counts for less, and a long one for no more than one session."""
        seconds = np.array([reference.condition.speech_seconds for reference in references])
        weights = seconds / (seconds + 10)
        return {"embedding": np.average(_embeddings(references), axis=0, weights=weights)}

    @property
    def _compensation(self) -> Compensation:
        return self.settings.compensation

    def _vectors(self, references: Sequence[Reference]) -> Floats:
        """A final rectifier gives skewed values, whose roots are closer to Gaussian."""
        vectors = _embeddings(references)
        return np.where((vectors >= 0).all(axis=1, keepdims=True), np.abs(vectors) ** 0.5, vectors)


def voices_metadata(references: Sequence[Reference]) -> dict[str, str]:
    """Return the ONNX metadata from which `known_voices` reads these references."""
    return {"voices": base64.b64encode(safetensors.numpy.save(pack(references))).decode()}


def _embeddings(references: Sequence[Reference]) -> Floats:
    return np.array([reference.arrays["embedding"] for reference in references], float)
