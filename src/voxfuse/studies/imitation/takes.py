"""Measuring one recording: its 12 features, and a system's view of it. Only numbers are kept."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from voxfuse.conversion.shift import Shift
from voxfuse.errors import TooLittleSpeechError
from voxfuse.features.pitch import Pitch
from voxfuse.features.sample import Sample
from voxfuse.features.speech import SpeechDetection
from voxfuse.features.units import UnitKind
from voxfuse.io.source import Source, load_whole
from voxfuse.matchers.measures import moments
from voxfuse.matchers.packing import nested
from voxfuse.studies.attacks import Attempt, probe_of, score_attempts
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.imitation.features import unit_features
from voxfuse.studies.imitation.simulation import simulated
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Arrays

SCORES = "scores"


@dataclass(frozen=True)
class Take:
    source: Source
    claims: tuple[str, ...]
    """The targets against whom the system scores it."""
    shift: Shift | None = None


@dataclass(frozen=True, eq=False)
class Measurer:
    pitch: Pitch
    units: UnitKind
    system: System
    enrolments: Mapping[str, Voiceprint]
    checkpoints: Checkpoints

    def __call__(self, take: Take) -> Arrays:
        """Return `moments`, `f0` (the median), `speech_s`, and under `SCORES` one per claim."""
        name = repr((take.source.digest(), take.claims, take.shift, [*self.enrolments]))
        return self.checkpoints.stage(name, lambda: self._measure(take))

    def _measure(self, take: Take) -> Arrays:
        recording = load_whole(take.source)
        sample = Sample(simulated(recording, take.shift) if take.shift else recording)
        track, speech = sample.derive(self.pitch), sample.derive(SpeechDetection())
        if not (speech.spans and track.voiced.any()):
            raise TooLittleSpeechError(f"{sample.recording.name}: no voiced speech was found")
        probe = probe_of(self.system, sample)
        attempts = [Attempt(target, probe) for target in take.claims]
        return {
            "moments": moments([*unit_features(sample, self.pitch, self.units).values()]),
            "f0": np.array(np.median(track.f0[track.voiced])),
            "speech_s": np.array(speech.seconds),
            **nested(SCORES, score_attempts(self.system, self.enrolments, attempts)),
        }
