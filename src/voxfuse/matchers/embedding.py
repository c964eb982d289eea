"""A neural speaker embedding as a matcher: our own network, or any pretrained ONNX model."""

import base64
import hashlib
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import safetensors.numpy
from pydantic import Field

from voxfuse.errors import InputError
from voxfuse.features.filterbank import Filterbank
from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import SpeechDetection
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.matchers.base import Reference, changed_settings
from voxfuse.matchers.front_ends import FlooredEnergies, FrontEnd, LogEnergies
from voxfuse.matchers.packing import pack, unpack
from voxfuse.matchers.vectors import Compensation, VectorMatcher
from voxfuse.models.onnx_network import OnnxNetwork
from voxfuse.settings import Settings
from voxfuse.types import Arrays, Decibels, Floats, Seconds

Framework: TypeAlias = Literal["voxfuse", "3d-speaker", "wespeaker"]

NETWORK = "network.onnx"
"""The key under which the model's bytes lie in the matcher's `extractor_params`."""
FILTERBANKS: dict[Framework, Filterbank] = {
    "voxfuse": Filterbank(),
    "3d-speaker": Filterbank(bands=80),
    "wespeaker": Filterbank(bands=80, window="hamming"),
}


class EmbeddingSettings(Settings):
    """A network's spec, and how it is used. Training fills the spec from the model's metadata."""

    kind: Literal["embedding"] = "embedding"
    model: str = "voxfuse"
    """An ONNX file, the name of a model on the hub, or `voxfuse` for the one in the package."""
    sha256: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    """The model's checksum. If a recipe gives one, any other file is refused."""
    licence: str = ""
    rate_hz: int = ANALYSIS_RATE
    front_end: Framework | None = None
    """The features that the model takes."""
    subtract_mean: bool = True
    """Whether each band's mean over a window is removed, for a pretrained model."""
    full_scale: Literal[1, 32768] = 32768
    """The value of a full-scale sample. It matters only if the mean is kept."""
    window_s: Seconds = Field(default=12, ge=1, le=120)
    """Longer speech is embedded in equal windows, whose vectors are averaged."""
    floor_db: Decibels = Field(default=50, gt=0)
    """How far the floor of the energies lies under their mean, for a pretrained model."""
    compensation: Compensation = Compensation(rank=256)


class EmbeddingMatcher(VectorMatcher[EmbeddingSettings]):
    runs_kernels = False
    scoring_settings = ("model", "sha256", "licence", "compensation")

    @classmethod
    def from_model(cls, settings: EmbeddingSettings, model: bytes) -> Self:
        """Complete a network's spec from its metadata, or refuse a model that we cannot feed."""
        params = {NETWORK: np.frombuffer(model, np.uint8)}
        network = cls(settings, params).network
        stated = _stated_spec(network) | {"sha256": hashlib.sha256(model).hexdigest()}
        for key in settings.model_fields_set & stated.keys():
            if (given := getattr(settings, key)) not in (None, stated[key]):
                raise InputError(f"{network.name}: its {key} is {stated[key]}, not {given}")
        metadata = network.metadata
        licence = settings.licence or metadata.get("license") or metadata.get("credit", "")
        # A system keeps the model's name, but not the folders that it came from.
        spec = stated | {"licence": licence, "model": Path(settings.model).name}
        settings = EmbeddingSettings.checked(settings.model_dump() | spec, source=network.name)
        matcher = cls(settings, params)
        _check_spec(matcher, network)
        return matcher

    @property
    def reference_settings(self) -> str:
        unused = set(self.scoring_settings)
        if not isinstance(self.front_end, FlooredEnergies):
            unused |= {"floor_db", "subtract_mean", "full_scale"}
        elif self.settings.subtract_mean:
            unused.add("full_scale")
        return changed_settings(self.settings, unused)

    @property
    def model(self) -> bytes:
        return self.extractor_params[NETWORK].tobytes()

    @cached_property
    def network(self) -> OnnxNetwork:
        return OnnxNetwork(self.model, name=self.settings.model)

    @cached_property
    def front_end(self) -> FrontEnd:
        settings = self.settings
        if settings.front_end is None or settings.front_end == "voxfuse":
            return LogEnergies(FILTERBANKS["voxfuse"])
        bank = FILTERBANKS[settings.front_end]
        return FlooredEnergies(bank, settings.floor_db, settings.subtract_mean, settings.full_scale)

    @property
    def filterbank(self) -> Filterbank:
        return self.front_end.filterbank

    def probe(self, sample: Sample) -> Arrays:
        speech = sample.derive(SpeechDetection())
        return {"embedding": self.embed(speech.rows(self.front_end.rows(sample)))}

    def embed(self, rows: Floats) -> Floats:
        """Return one vector for rows of the front end, such as the `filterbank`'s log energies."""
        longest = round(self.settings.window_s / self.filterbank.step_s)
        # A row of energies is one step of the network's time axis; a row of samples is many.
        steps = rows.shape[1] // math.prod(self.front_end.frame_shape)
        windows = self.network.windows(rows, longest, steps_per_row=steps)
        inputs = map(self.front_end.network_input, windows)
        return np.mean([self.network.embed(example) for example in inputs], axis=0)

    def cohort_probe(self, probe: Arrays) -> Arrays:
        return {"embedding": probe["embedding"].astype(np.float16)}

    def known_voices(self) -> list[Reference]:
        """Return the voices in the network's metadata, which widen the cohort of any corpus."""
        text = self.network.metadata.get("voices")
        return unpack(safetensors.numpy.load(base64.b64decode(text))) if text else []

    def pool(self, references: Sequence[Reference]) -> Arrays:
        """Average the embeddings, with weights that rise with the speech and level off."""
        seconds = np.array([reference.condition.speech_seconds for reference in references])
        weights = seconds / (seconds + 10)
        return {"embedding": np.average(_embeddings(references), axis=0, weights=weights)}

    def _vectors(self, references: Sequence[Reference]) -> Floats:
        """Return the embeddings; of rectified ones the roots, which are closer to Gaussian."""
        vectors = _embeddings(references)
        return np.where((vectors >= 0).all(axis=1, keepdims=True), np.abs(vectors) ** 0.5, vectors)


def _stated_spec(network: OnnxNetwork) -> dict[str, Any]:
    """Read the spec from the metadata keys that sherpa-onnx's exports have."""
    metadata = network.metadata
    # The first release's `train-network` wrote no framework, but always its sessions.
    framework = metadata.get("framework", "voxfuse" if "sessions" in metadata else None)
    normalisation = metadata.get("feature_normalize_type")
    if framework not in (None, *FILTERBANKS):
        raise InputError(
            f"{network.name}: is a {framework} model; voxfuse can compute the features of "
            f"{', '.join(FILTERBANKS)} models only"
        )
    if normalisation not in (None, "", "none", "global-mean"):
        raise InputError(
            f"{network.name}: its features need {normalisation!r} normalisation; voxfuse can "
            "give global-mean or none"
        )
    rate = metadata.get("sample_rate")
    spec = {
        "front_end": framework,
        "rate_hz": int(rate) if rate and rate.isdecimal() else rate,
        "subtract_mean": None if normalisation is None else normalisation == "global-mean",
        "full_scale": {"0": 32768, "1": 1}.get(metadata.get("normalize_samples", "")),
    }
    return {key: value for key, value in spec.items() if value is not None}


def _check_spec(matcher: EmbeddingMatcher, network: OnnxNetwork) -> None:
    settings = matcher.settings
    if settings.rate_hz != ANALYSIS_RATE:
        raise InputError(
            f"{network.name}: takes audio at {settings.rate_hz} Hz, but voxfuse computes features "
            f"at {ANALYSIS_RATE} Hz"
        )
    if settings.front_end is None:
        raise InputError(
            f"{network.name}: its metadata names no framework, so its features are unknown; give "
            "--front-end 3d-speaker or wespeaker"
        )
    if not network.takes(shape := matcher.front_end.frame_shape):
        raise InputError(
            f"{network.name}: takes {_in_words(network.frame_shape)}, but the "
            f"{settings.front_end} front end gives {_in_words(shape)}"
        )


def _in_words(frame_shape: Sequence[int | None]) -> str:
    sizes = " by ".join(str(size or "any number of") for size in frame_shape)
    return f"{sizes} values a frame" if sizes else "samples"


def voices_metadata(references: Sequence[Reference]) -> dict[str, str]:
    """Return the ONNX metadata from which `known_voices` reads these references."""
    return {"voices": base64.b64encode(safetensors.numpy.save(pack(references))).decode()}


def _embeddings(references: Sequence[Reference]) -> Floats:
    return np.array([reference.arrays["embedding"] for reference in references], float)
