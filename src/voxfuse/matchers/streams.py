"""Short-term prosody as two GMM-UBM streams, voiced and unvoiced, after Luengo et al."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field

from voxfuse.features.phonetics.contours import Contours, Stream
from voxfuse.features.sample import Sample
from voxfuse.matchers.base import Matcher, Pairs, Reference, Scores
from voxfuse.matchers.mixtures import GmmUbmMatcher, GmmUbmSettings
from voxfuse.matchers.packing import nested, under
from voxfuse.settings import Settings
from voxfuse.types import Arrays, Bools, Floats, Progress

VOICED = "voiced"
UNVOICED = "unvoiced"
_UBM_FRAMES_PER_RECORDING = 1000
_MIN_FRAMES = 5
_REASONS = {
    "score": "too few voiced frames",
    VOICED: "too few voiced frames",
    UNVOICED: "too few unvoiced frames",
}


class StreamsSettings(Settings):
    kind: Literal["prosody-streams"] = "prosody-streams"
    features: Contours = Contours()
    gaussians: int = Field(default=128, ge=1, le=4096)
    """The number of Gaussians in each stream."""
    relevance: float = Field(default=16, gt=0)
    top: int = Field(default=5, ge=1)


class _OneStream(GmmUbmSettings):
    features: Stream  # type: ignore[assignment]


class StreamsMatcher(Matcher[StreamsSettings]):
    """The columns `voiced` and `unvoiced` are mean log ratios, and `score` is their sum.

    That is the product rule on the ratios. Without unvoiced frames it is the voiced stream alone.
    """

    learns_extractor = True
    scoring_settings = ("relevance", "top")

    @cached_property
    def _streams(self) -> dict[str, GmmUbmMatcher]:
        shared = self.settings.model_dump(exclude={"kind", "features"})
        return {
            name: GmmUbmMatcher(
                _OneStream(features=self._stream(name), **shared),
                under(name, self.extractor_params),
            )
            for name in (VOICED, UNVOICED)
        }

    def _stream(self, name: str) -> Stream:
        return Stream(contours=self.settings.features, voiced=name == VOICED)

    def extractor_material(self, sample: Sample) -> Floats:
        rows = sample.derive(self.settings.features)
        return rows[:: 1 + len(rows) // _UBM_FRAMES_PER_RECORDING]

    def fit_extractor(self, material: Floats, *, seed: int, progress: Progress) -> Self:
        fitted = {}
        for name, matcher in self._streams.items():
            frames = self._stream(name).of(material) if len(material) else material
            fitted[name] = matcher.fit_extractor(frames, seed=seed, progress=progress)
        params = _joined({name: one.extractor_params for name, one in fitted.items()})
        return replace(self, extractor_params=params)

    def probe(self, sample: Sample) -> Arrays:
        return _joined({name: one.probe(sample) for name, one in self._streams.items()})

    def reference(self, probe: Arrays) -> Arrays:
        return _joined({n: one.reference(under(n, probe)) for n, one in self._streams.items()})

    def cohort_probe(self, probe: Arrays) -> Arrays:
        return _joined({n: one.cohort_probe(under(n, probe)) for n, one in self._streams.items()})

    def pool(self, references: Sequence[Reference]) -> Arrays:
        return _joined({n: one.pool(_only(n, references)) for n, one in self._streams.items()})

    def score(
        self, models: Sequence[Reference], probes: Sequence[Reference], pairs: Pairs
    ) -> Scores:
        columns = {}
        for name, matcher in self._streams.items():
            left, right = _only(name, models), _only(name, probes)
            rows = _has_frames(left)[pairs.model] & _has_frames(right)[pairs.probe]
            columns[name] = np.full(len(pairs), np.nan)
            if rows.any():
                usable = Pairs(pairs.model[rows], pairs.probe[rows])
                columns[name][rows] = matcher.score(left, right, usable).columns["score"]
        both = columns[VOICED] + np.nan_to_num(columns[UNVOICED])
        return Scores({"score": both, **columns}, _REASONS)


def _joined(streams: dict[str, Arrays]) -> Arrays:
    return nested(VOICED, streams[VOICED]) | nested(UNVOICED, streams[UNVOICED])


def _only(name: str, references: Sequence[Reference]) -> list[Reference]:
    return [Reference(under(name, one.arrays), one.condition) for one in references]


def _has_frames(references: Sequence[Reference]) -> Bools:
    return np.array([one.arrays["counts"].sum() for one in references]).round() >= _MIN_FRAMES
