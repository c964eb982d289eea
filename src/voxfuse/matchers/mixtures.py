"""Spectral matchers on a universal background model (UBM)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, Self, TypeVar

import numpy as np
from pydantic import Field

from voxfuse.errors import InputError
from voxfuse.features.sample import Sample
from voxfuse.features.spectral.cepstra import SpectralFeatures
from voxfuse.matchers.base import Matcher, Pairs, Reference, Scores
from voxfuse.matchers.vectors import Compensation, VectorMatcher
from voxfuse.models.gmm import Gmm, fit_gmm
from voxfuse.settings import Settings
from voxfuse.types import Arrays, Floats, Progress

_UBM_FRAMES_PER_RECORDING = 600
_MIN_FRAMES_PER_GAUSSIAN = 20
_COHORT_FRAMES = 400
_STORED = ("counts", "sums", "log_likelihood")


class MixtureSettings(Settings):
    features: SpectralFeatures = SpectralFeatures()
    gaussians: int = Field(default=128, ge=1, le=4096)
    relevance: float = Field(default=16, gt=0)
    """The number of frames at which a component's mean moves halfway to the speaker's."""


class GmmUbmSettings(MixtureSettings):
    kind: Literal["gmm-ubm"] = "gmm-ubm"
    top: int = Field(default=5, ge=1)


class SupervectorSettings(MixtureSettings):
    kind: Literal["supervector"] = "supervector"
    compensation: Compensation = Compensation()


Mixture = TypeVar("Mixture", bound=MixtureSettings)


class _MixtureMatcher(Matcher[Mixture]):
    """A reference is the count and the sum of the frames under each Gaussian of the UBM."""

    learns_extractor = True
    scoring_settings = ("relevance", "top", "compensation")

    @cached_property
    def _ubm(self) -> Gmm:
        return Gmm(**self.extractor_params)

    def extractor_material(self, sample: Sample) -> Floats:
        frames = sample.derive(self.settings.features)
        return frames[:: 1 + len(frames) // _UBM_FRAMES_PER_RECORDING]

    def fit_extractor(self, material: Floats, *, seed: int, progress: Progress) -> Self:
        gaussians = self.settings.gaussians
        if len(material) < _MIN_FRAMES_PER_GAUSSIAN * gaussians:
            raise InputError(
                f"{gaussians} Gaussians need {_MIN_FRAMES_PER_GAUSSIAN * gaussians} frames of "
                f"background speech, but the corpus gives {len(material)}"
            )
        ubm = fit_gmm(material, gaussians, seed=seed, progress=progress)
        fields = {"weights": ubm.weights, "means": ubm.means, "variances": ubm.variances}
        return replace(self, extractor_params=fields)

    def probe(self, sample: Sample) -> Arrays:
        found = self._ubm.statistics(sample.derive(self.settings.features))
        values = (found.counts, found.sums, [found.log_likelihood])
        return {name: np.array(one, np.float32) for name, one in zip(_STORED, values, strict=True)}

    def reference(self, probe: Arrays) -> Arrays:
        return {name: probe[name] for name in _STORED}

    def outlier_scores(self, references: Sequence[Reference]) -> dict[str, Floats]:
        """The frames' mean negative log likelihood under the UBM."""
        arrays = [reference.arrays for reference in references]
        misfits = [-one["log_likelihood"][0] / one["counts"].sum() for one in arrays]
        return {"{} features": np.array(misfits, float)}

    def pool(self, references: Sequence[Reference]) -> Arrays:
        return {
            name: np.sum([one.arrays[name] for one in references], axis=0, dtype=float)
            for name in _STORED
        }


class GmmUbmMatcher(_MixtureMatcher[GmmUbmSettings]):
    """The mean log ratio of the probe's frames under the adapted model and under the UBM."""

    def probe(self, sample: Sample) -> Arrays:
        return super().probe(sample) | {"frames": sample.derive(self.settings.features)}

    def pool(self, references: Sequence[Reference]) -> Arrays:
        """Pool the sums, and the frames too if all have them, as a long recording's pieces do."""
        pooled = super().pool(references)
        if all("frames" in one.arrays for one in references):
            pooled["frames"] = np.concatenate([one.arrays["frames"] for one in references])
        return pooled

    def cohort_probe(self, probe: Arrays) -> Arrays:
        """Keep at most one frame in five, out of order: the score is a mean over frames."""
        frames = probe["frames"][:: max(5, len(probe["frames"]) // _COHORT_FRAMES)]
        return probe | {"frames": frames[np.argsort(frames[:, -1])]}

    def score(
        self, models: Sequence[Reference], probes: Sequence[Reference], pairs: Pairs
    ) -> Scores:
        speakers = [
            self._ubm.adapted(one["counts"], one["sums"], relevance=self.settings.relevance)
            for one in (model.arrays for model in models)
        ]
        ratios = np.empty(len(pairs))
        order = np.argsort(pairs.probe, kind="stable")
        for trials in np.split(order, np.flatnonzero(np.diff(pairs.probe[order])) + 1):
            ratios[trials] = self._ubm.log_ratios(
                [speakers[index] for index in pairs.model[trials]],
                probes[pairs.probe[trials[0]]].arrays["frames"],
                top=self.settings.top,
            )
        return Scores({"score": ratios})


class SupervectorMatcher(_MixtureMatcher[SupervectorSettings], VectorMatcher[SupervectorSettings]):
    """The GMM supervector: a recording's adapted means as one vector, scored symmetrically."""

    def cohort_probe(self, probe: Arrays) -> Arrays:
        return {name: sums.astype(np.float32) for name, sums in self.reference(probe).items()}

    def _vectors(self, references: Sequence[Reference]) -> Floats:
        ubm = self._ubm
        scale = np.sqrt(ubm.weights[:, None] / ubm.variances)
        vectors = np.empty((len(references), *scale.shape))
        for vector, reference in zip(vectors, references, strict=True):
            counts = reference.arrays["counts"][:, None]
            shift = reference.arrays["sums"] - counts * ubm.means
            vector[:] = shift * scale / (counts + self.settings.relevance)
        return vectors.reshape(len(references), -1)
