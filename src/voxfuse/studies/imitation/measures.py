"""What is measured on each utterance: the 12 features of section 5.2.2, and a system's scores."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from voxfuse.conversion.modification import Shift, shifted
from voxfuse.errors import TooLittleSpeechError
from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.phonetics.prosody import Prosody
from voxfuse.features.phonetics.units import FRAME_S, UnitKind
from voxfuse.features.phonetics.voice_quality import VoiceQuality
from voxfuse.features.ranges import runs
from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import SpeechDetection
from voxfuse.io.recording import Recording
from voxfuse.io.source import Source, load_whole
from voxfuse.matchers.measures import moments, unit_values
from voxfuse.matchers.packing import nested
from voxfuse.studies.attacks import score_attempts
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Arrays, Bools, Floats

FEATURES = (
    *("log_duration", "voiced_length", "unvoiced_length"),
    *("log_mean_f0", "log_max_f0", "log_min_f0", "log_f0_range"),
    *("f0_slope", "absolute_f0_slope"),
    *("jitter_absolute_s", "shimmer_db", "shimmer_apq3"),
)
"""Lengths are in 10 ms frames, and slopes in hertz per second."""


def unit_features(sample: Sample, pitch: Pitch, units: UnitKind) -> dict[str, Floats]:
    """Each feature with one value per unit, NaN where it is undefined."""
    prosody, track = Prosody(pitch=pitch, units=units), sample.derive(pitch)
    frames = zip(*prosody.find_units(sample).ranges(track.times), strict=True)
    contours = [_contour(track.times[start:end], track.f0[start:end]) for start, end in frames]
    voiced, unvoiced, slope = np.reshape(contours, (-1, 3)).T
    values = unit_values(sample, prosody) | {
        **unit_values(sample, VoiceQuality(pitch=pitch, units=units)),
        "voiced_length": voiced * (pitch.step_s / FRAME_S),
        "unvoiced_length": unvoiced * (pitch.step_s / FRAME_S),
        "absolute_f0_slope": slope,
    }
    return {name: values[name] for name in FEATURES}


def _contour(times: Floats, f0: Floats) -> tuple[float, float, float]:
    """The mean voiced and unvoiced run, and the sum of the F0 steps' sizes per second."""
    voiced = ~np.isnan(f0)
    steps = np.abs(np.diff(f0[voiced]))
    slope = steps.sum() / np.ptp(times[voiced]) if len(steps) else np.nan
    return _mean_run(voiced), _mean_run(~voiced), slope


def _mean_run(mask: Bools) -> float:
    return mask.sum() / len(runs(mask)) if mask.any() else np.nan


def shift_between(natural: Arrays, target: Arrays) -> Shift:
    """One ratio of pitch and one of tempo for all of a casting's sentences."""
    return Shift(
        pitch=float(np.median(target["f0"]) / np.median(natural["f0"])),
        tempo=float(natural["speech_s"].sum() / target["speech_s"].sum()),
    )


def simulated(recording: Recording, shift: Shift) -> Recording:
    tempo = shift.tempo
    parts = tuple(
        replace(shifted(part, pitch=shift.pitch, tempo=tempo), start=part.start / tempo)
        for part in recording.parts
    )
    words = recording.words and tuple(
        replace(word, start=word.start / tempo, end=word.end / tempo) for word in recording.words
    )
    return replace(recording, name=f"{recording.name} (simulated)", parts=parts, words=words)


SCORES = "scores"


@dataclass(frozen=True, eq=False)
class Measurer:
    pitch: Pitch
    units: UnitKind
    system: System
    enrolments: Mapping[str, Voiceprint]
    checkpoints: Checkpoints

    def __call__(self, source: Source, shift: Shift | None = None) -> Arrays:
        """Return `moments`, `f0` (the median), `speech_s`, and under `SCORES` one per enrolment."""
        name = repr((source.digest(), shift))
        return self.checkpoints.stage(name, lambda: self._measure(source, shift))

    def _measure(self, source: Source, shift: Shift | None) -> Arrays:
        recording = load_whole(source)
        sample = Sample(simulated(recording, shift) if shift else recording)
        track, speech = sample.derive(self.pitch), sample.derive(SpeechDetection())
        if not (speech.spans and track.voiced.any()):
            raise TooLittleSpeechError(f"{sample.recording.name}: no voiced speech was found")
        probe = self.system.extractor.extract(sample).voice
        attempts = [(target, probe) for target in self.enrolments]
        return {
            "moments": moments([*unit_features(sample, self.pitch, self.units).values()]),
            "f0": np.array(np.median(track.f0[track.voiced])),
            "speech_s": np.array(speech.seconds),
            **nested(SCORES, score_attempts(self.system, self.enrolments, attempts)),
        }
