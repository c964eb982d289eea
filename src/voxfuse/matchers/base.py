"""What every matcher does, and the values that pass through it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np

from voxfuse.features.condition import Condition
from voxfuse.features.sample import Sample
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


SettingsType = TypeVar("SettingsType", bound=Settings)


@dataclass(frozen=True, eq=False)
class Matcher(ABC, Generic[SettingsType]):
    """Turns samples into references, and pairs of references into scores.

    It is fitted in two stages. The `front` decides what a reference is. The `back` only scores, so
    it can be refitted on other speakers while stored references stay valid. A score does not
    depend on the other pairs in its batch.
    """

    settings: SettingsType
    front: Arrays = field(default_factory=dict)
    back: Arrays = field(default_factory=dict)

    learns_front: ClassVar[bool] = False
    scoring_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that have no effect on a reference."""

    @property
    def reference_settings(self) -> str:
        return self.settings.model_dump_json(exclude=set(self.scoring_settings))

    def __getstate__(self) -> dict[str, object]:
        """Send a worker the fields, but not what was built from them, such as an ONNX session."""
        return {"settings": self.settings, "front": self.front, "back": self.back}

    def front_material(self, sample: Sample) -> Floats:
        """Return the rows that `fit_front` needs from one background sample."""
        return np.empty((0, 0))

    def fit_front(self, material: Floats, *, seed: int, progress: Progress) -> Self:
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
        """Return references that come with the front, to be added to any cohort."""
        return []

    @abstractmethod
    def pool(self, references: Sequence[Reference]) -> Arrays:
        """Join several references of one speaker into a model."""

    def fit_back(self, background: Background, *, seed: int = 0) -> Self:
        return replace(self, back=self._learn_back(background, np.random.default_rng(seed)))

    def _learn_back(self, background: Background, random: np.random.Generator) -> Arrays:
        return {}

    def adapt_back(self, background: Background, *, seed: int = 0) -> Self:
        """Move a fitted back end towards a population that may be too small to fit it afresh."""
        return self.fit_back(background, seed=seed)

    def strangeness(self, references: Sequence[Reference]) -> Floats | None:
        """Return how unlike the background each recording is, if this matcher can tell."""
        return None

    @abstractmethod
    def score(
        self, models: Sequence[Reference], probes: Sequence[Reference], pairs: Pairs
    ) -> Scores: ...
