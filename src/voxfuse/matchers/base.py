"""What every matcher does, and the values that pass through it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from voxfuse.features.sample import Sample
from voxfuse.features.speech.condition import Condition
from voxfuse.settings import Settings
from voxfuse.types import Arrays, Floats, Ints, Progress


@dataclass(frozen=True, eq=False, slots=True)
class Reference:
    """What one matcher keeps of a recording, or of several recordings of one speaker."""

    arrays: Arrays
    condition: Condition


@dataclass(frozen=True, eq=False)
class Background:
    """Recordings of known speakers, for fitting a back end. Each reference is also a probe."""

    references: Sequence[Reference]
    speakers: Ints
    sessions: Ints

    def take(self, rows: Ints) -> "Background":
        chosen = [self.references[row] for row in rows]
        return Background(chosen, self.speakers[rows], self.sessions[rows])


@dataclass(frozen=True, eq=False)
class Pairs:
    """Trials, as indices into a list of models and a list of probes."""

    model: Ints
    probe: Ints

    @classmethod
    def all(cls, models: int, probes: int) -> Self:
        """Every model against every probe, a model at a time."""
        return cls(*np.divmod(np.arange(models * probes), probes))

    def __len__(self) -> int:
        return len(self.model)


@dataclass(frozen=True, eq=False)
class Scores:
    columns: Mapping[str, Floats]
    """One value per pair, higher for the same speaker; NaN where there is none."""
    reasons: Mapping[str, str] = field(default_factory=dict)
    """For each column that can be NaN, why."""


def changed_settings(settings: Settings, unused: Any = None) -> str:
    """Return JSON of the `kind` and of the settings that differ from their defaults.

    A setting that is added later then leaves fingerprints as they were, so its default must mean
    the earlier behaviour, and no default may ever change. `unused` is pydantic's `exclude`.
    """
    values = settings.model_dump(mode="json", exclude=unused, exclude_defaults=True)
    return json.dumps(values | settings.model_dump(include={"kind"}), sort_keys=True)


SettingsType = TypeVar("SettingsType", bound=Settings)


@dataclass(frozen=True, eq=False)
class Matcher(ABC, Generic[SettingsType]):
    """Turns samples into references, and pairs of references into scores.

    It is fitted in two stages. `extractor_params` decide what a reference is. `backend_params`
    only score, so they can be refitted on other speakers while stored references stay valid. A
    score does not depend on the other pairs in its batch.
    """

    settings: SettingsType
    extractor_params: Arrays = field(default_factory=dict)
    backend_params: Arrays = field(default_factory=dict)

    learns_extractor: ClassVar[bool] = False
    runs_kernels: ClassVar[bool] = True
    """Whether a probe is likely to need numba, which then starts while the network runs."""
    scoring_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that have no effect on a reference."""

    @property
    def reference_settings(self) -> str:
        """The settings that shape a reference, in the form that fingerprints hash."""
        return changed_settings(self.settings, set(self.scoring_settings))

    @cached_property
    def without_backend(self) -> Self:
        """The half that makes probes and references."""
        return type(self)(self.settings, self.extractor_params)

    @property
    def describes_condition(self) -> bool:
        """Whether the calibration reads more of it than its scores."""
        own = type(self)
        return (own.terms, own.outlier_scores) != (Matcher.terms, Matcher.outlier_scores)

    def __getstate__(self) -> dict[str, object]:
        """Send a worker the fields, but not what was built from them, such as an ONNX session."""
        return {
            "settings": self.settings,
            "extractor_params": self.extractor_params,
            "backend_params": self.backend_params,
        }

    def extractor_material(self, sample: Sample) -> Floats:
        """Return the rows that `fit_extractor` needs from one background sample."""
        return np.empty((0, 0))

    def fit_extractor(self, material: Floats, *, seed: int, progress: Progress) -> Self:
        return self

    @abstractmethod
    def probe(self, sample: Sample) -> Arrays:
        """Return all that scoring needs of a sample. It may hold frames, and is never stored."""

    def reference(self, probe: Arrays) -> Arrays:
        """Return the part of a probe that may be stored: nothing that can rebuild speech."""
        return probe

    def cohort_probe(self, probe: Arrays) -> Arrays:
        """Return a probe that scores about the same, and may be stored in a system."""
        return self.reference(probe)

    def known_voices(self) -> list[Reference]:
        """Return references that come with the extractor, to be added to any cohort."""
        return []

    @abstractmethod
    def pool(self, references: Sequence[Reference]) -> Arrays:
        """Join several references of one speaker into a model."""

    def fit_backend(self, background: Background, *, seed: int = 0) -> Self:
        return replace(
            self, backend_params=self._learn_backend(background, np.random.default_rng(seed))
        )

    def _learn_backend(self, background: Background, random: np.random.Generator) -> Arrays:
        return {}

    def adapt_backend(self, background: Background, *, seed: int = 0) -> Self:
        """Move a fitted back end towards a population that may be too small to fit it afresh."""
        return self.fit_backend(background, seed=seed)

    def outlier_scores(self, references: Sequence[Reference]) -> dict[str, Floats]:
        """Return how unusual each recording is, by measure. `{}` stands for the matcher's name."""
        return {}

    def terms(
        self, models: Sequence[Reference], probes: Sequence[Reference], pairs: Pairs
    ) -> dict[str, Floats]:
        """Return what the calibration should know of each pair's condition, each from 0 to 1."""
        return {}

    @abstractmethod
    def score(
        self, models: Sequence[Reference], probes: Sequence[Reference], pairs: Pairs
    ) -> Scores: ...


class Roster(tuple[Reference, ...]):
    """References that are scored often, such as a cohort's, with each matcher's work on them."""

    def __init__(self, references: Iterable[Reference]) -> None:
        self.prepared: dict[Hashable, Floats] = {}


def prepared_once(
    references: Sequence[Reference],
    matcher: Hashable,
    prepare: Callable[[Sequence[Reference]], Floats],
) -> Floats:
    if not isinstance(references, Roster):
        return prepare(references)
    if matcher not in references.prepared:
        references.prepared[matcher] = prepare(references)
    return references.prepared[matcher]
