"""The stages that read audio. Each keeps its result, but never frames, in the checkpoints."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from voxfuse.errors import TooLittleSpeechError
from voxfuse.features.alignment import TranscriptError, align, recognise
from voxfuse.features.quality import QualityCheck
from voxfuse.features.sample import Sample
from voxfuse.io.corpus import Entry
from voxfuse.io.source import load_whole
from voxfuse.io.timeline import Word
from voxfuse.matchers.base import Matcher, Pairs, Reference
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.system.extractor import Extractor, fingerprint
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Arrays, Floats, Seconds


def background_frames(matcher: Matcher[Any], min_speech_s: Seconds, entry: Entry) -> Floats | None:
    sample = Sample(load_whole(entry.source))
    enough = sample.derive(QualityCheck()).speech_seconds >= min_speech_s
    return matcher.extractor_material(sample) if enough else None


def find_words(checkpoints: Checkpoints, entry: Entry) -> Arrays:
    """Return the `times` of a file's words, and whether they were `aligned` or recognised."""

    def find() -> Arrays:
        sample, words = Sample(load_whole(entry.source)), None
        with suppress(TranscriptError):
            words = align(sample, entry.text)
        times = [(word.start, word.end) for word in words or recognise(sample)]
        return {"times": np.reshape(times, (-1, 2)), "aligned": np.array([bool(words)])}

    return checkpoints.stage(f"words {entry.source.digest()} {entry.text}", find)


@dataclass(frozen=True, eq=False)
class Listener:
    """Makes a file's references; None for too little speech."""

    extractor: Extractor
    checkpoints: Checkpoints
    needs_words: bool

    def __call__(self, entry: Entry) -> Voiceprint | None:
        name = f"references {entry.source.digest()} {self.extractor.fingerprints} {entry.text}"
        arrays = self.checkpoints.stage(name, lambda: self._references(entry))
        return Voiceprint.from_arrays(arrays) if arrays else None

    def _references(self, entry: Entry) -> Arrays:
        recording = load_whole(entry.source)
        if self.needs_words and recording.words is None:
            times = find_words(self.checkpoints, entry)["times"].tolist()
            recording = replace(recording, words=tuple(Word(*span) for span in times))
        try:
            probe = self.extractor.probe(Sample(recording))
        except TooLittleSpeechError:
            return {}
        return self.extractor.reference(probe).to_arrays()


@dataclass(frozen=True, eq=False)
class SpectrumScorer:
    """Scores the frames of a test's files, which it reads again, against the claimed models."""

    matcher: Matcher[Any]
    checkpoints: Checkpoints

    def __call__(self, task: tuple[Sequence[Entry], Sequence[Reference]]) -> Floats:
        entries, models = task
        inputs = fingerprint(
            *(entry.source.digest() for entry in entries),
            self.matcher.extractor_params,
            *(model.arrays for model in models),
        )
        return self.checkpoints.stage(f"spectrum {inputs}", lambda: self._score(*task))["score"]

    def _score(self, entries: Sequence[Entry], models: Sequence[Reference]) -> Arrays:
        samples = (Sample(load_whole(entry.source)) for entry in entries)
        frames = np.concatenate([self.matcher.probe(sample)["frames"] for sample in samples])
        probe = Reference({"frames": frames}, models[0].condition)
        return dict(self.matcher.score(models, [probe], Pairs.all(len(models), 1)).columns)
