"""Prosody or voice quality as one vector of statistics, scored with regard to their covariance."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Literal, Self

import numpy as np

from voxfuse.features.phonetics.prosody import UNIT_FEATURES
from voxfuse.features.phonetics.voice_quality import MEASURES
from voxfuse.features.sample import Sample
from voxfuse.features.speech.condition import quality_measures
from voxfuse.matchers.base import Background, Matcher, Pairs, Reference, Scores, changed_settings
from voxfuse.matchers.measures import (
    MeasureSettings,
    mean_and_deviation,
    moments,
    pitch_dynamics,
    unit_values,
)
from voxfuse.matchers.packing import nested, under
from voxfuse.models.compensation import shift_of_means
from voxfuse.models.two_covariance import TwoCovariance
from voxfuse.types import Arrays, Floats

_TYPICAL_SLOPE = 100.0
_OUTLIER_DEVIATIONS = 4.0
_REASON = "too few voiced syllables to measure"


class ProfileSettings(MeasureSettings):
    kind: Literal["profile"] = "profile"


class ProfileMatcher(Matcher[ProfileSettings]):
    """The vector holds each measure's mean and log deviation; for prosody, pitch dynamics too.

    Pauses are left out, as a sentence holds too few. A statistic that a recording lacks counts as
    typical, and a recording that lacks half of them has no score.
    """

    @property
    def reference_settings(self) -> str:
        return changed_settings(self.settings, {"prosody": {"pause_frames"}})

    def probe(self, sample: Sample) -> Arrays:
        analysis = self.settings.analysis
        values = unit_values(sample, analysis)
        if self.settings.family == "voice-quality":
            return {"moments": moments([np.log(values[name] + 1e-7) for name in MEASURES])}
        columns = [
            np.arcsinh(values[name] / _TYPICAL_SLOPE) if name.endswith("slope") else values[name]
            for name in UNIT_FEATURES
        ]
        return {"moments": moments([*columns, *pitch_dynamics(sample, analysis.pitch).values()])}

    def pool(self, references: Sequence[Reference]) -> Arrays:
        return {"moments": np.sum([one.arrays["moments"] for one in references], axis=0)}

    def _learn_backend(self, background: Background, random: np.random.Generator) -> Arrays:
        vectors, terms, seconds = _describe(background.references)
        ridge = np.diag([1e-9, *[1.0] * (terms.shape[1] - 1)])
        means = np.column_stack(
            [
                np.linalg.solve(terms[rows].T @ terms[rows] + ridge, terms[rows].T @ column[rows])
                for column, rows in zip(vectors.T, ~np.isnan(vectors.T), strict=True)
            ]
        )
        limits = _OUTLIER_DEVIATIONS * np.nan_to_num(vectors - terms @ means).std(axis=0)
        centred = _centred(vectors, terms @ means, limits)
        rows = ~np.isnan(centred[:, 0])
        model = TwoCovariance.fit(centred[rows], seconds[rows], background.speakers[rows])
        return {"means": means, "limits": limits} | nested("model", asdict(model))

    def adapt_backend(self, background: Background, *, seed: int = 0) -> Self:
        vectors, terms, seconds = _describe(background.references)
        means, limits = self.backend_params["means"], self.backend_params["limits"]
        residuals = _centred(vectors, terms @ means, limits)
        rows = ~np.isnan(residuals[:, 0])
        speakers = background.speakers[rows]
        means = means + shift_of_means(residuals[rows], terms[rows], speakers)
        centred = _centred(vectors, terms @ means, limits)[rows]
        model = self._model.adapted(centred, seconds[rows], speakers)
        params = {"means": means, "limits": limits} | nested("model", asdict(model))
        return replace(self, backend_params=params)

    @property
    def _model(self) -> TwoCovariance:
        return TwoCovariance(**under("model", self.backend_params))

    def score(
        self, models: Sequence[Reference], probes: Sequence[Reference], pairs: Pairs
    ) -> Scores:
        params, model = self.backend_params, self._model
        left, right = (
            model.project(_centred(vectors, terms @ params["means"], params["limits"]), seconds)
            for vectors, terms, seconds in map(_describe, (models, probes))
        )
        ratios = [
            model.log_ratio(left[pairs.model[rows]], right[pairs.probe[rows]])
            for rows in np.array_split(np.arange(len(pairs)), 1 + len(pairs) // 5000)
        ]
        # Gaussian tails are too thin for voices, so large ratios are compressed.
        return Scores({"score": 2 * np.arcsinh(np.concatenate(ratios) / 2)}, {"score": _REASON})


def _describe(references: Sequence[Reference]) -> tuple[Floats, Floats, Floats]:
    """Return the vectors, the terms on which their mean depends, and the seconds of speech."""
    mean, deviation = mean_and_deviation(np.stack([one.arrays["moments"] for one in references]))
    conditions = [reference.condition for reference in references]
    terms = np.column_stack([np.ones(len(references)), quality_measures(conditions)[:, :3]])
    seconds = np.array([condition.speech_seconds for condition in conditions])
    return np.hstack([mean, np.log(deviation + 0.01)]), terms, seconds


def _centred(vectors: Floats, means: Floats, limits: Floats) -> Floats:
    usable = np.isnan(vectors).mean(axis=1, keepdims=True) < 0.5
    return np.where(usable, np.nan_to_num(vectors - means).clip(-limits, limits), np.nan)
