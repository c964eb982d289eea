"""Leave-one-out identification, with and without models of the disguises."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxfuse.errors import TooLittleSpeechError
from voxfuse.features.sample import Sample
from voxfuse.io.corpus import distinct_digests, read_corpus, some_names
from voxfuse.io.source import Source, load_whole
from voxfuse.io.text import FilePath
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.studies import identifier
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.dialect.tables import dialect_findings
from voxfuse.studies.dialect.voices import NATURAL, Voice, find_voices
from voxfuse.studies.findings import Findings
from voxfuse.types import Arrays, Floats, Progress, no_progress

_LEAST_FRAMES = 250
"""2 s of speech, or about 8 frames for each Gaussian."""


def study_dialect(
    corpus: FilePath,
    out: FilePath,
    *,
    natural: str = NATURAL,
    seed: int = 0,
    jobs: Workers = None,
    progress: Progress = no_progress,
) -> Findings:
    """Return Tables 5.5 and 5.6 for a manifest with a `style` column.

    When a voice's n-th recording is tested, every voice's model lacks its own n-th recording
    (counting round again if it has fewer), so that the rivals are trained on no more speech.
    """
    recordings = read_corpus(corpus)
    voices = find_voices(recordings, natural)
    labels = [(entry.speaker, entry.style) for entry in recordings]
    digests = distinct_digests(entry.source for entry in recordings)
    checkpoints = Checkpoints.open(out, digests, labels, natural, seed)
    sources = [source for voice in voices for source in voice.sources]
    read = map_in_workers(_frames, sources, jobs=jobs, stage="Analysing", progress=progress)
    by_source = dict(zip(sources, read, strict=True))
    frames = [[by_source[source] for source in voice.sources] for voice in voices]
    for voice, own in zip(voices, frames, strict=True):
        _check_enough(voice, own)

    models = [(at, left_out) for at, own in enumerate(frames) for left_out in range(len(own))]
    turns = np.array([turn for _, turn in models])
    scores = np.empty((len(sources), len(voices)))
    scorer = _Scorer(frames, seed, checkpoints)
    scored = map_in_workers(scorer, models, jobs=jobs, stage="Fitting", progress=progress)
    for (at, left_out), found in zip(models, scored, strict=True):
        scores[turns % len(frames[at]) == left_out, at] = found
    return dialect_findings(recordings.name, voices, scores, seed=seed)


def _frames(source: Source) -> Floats:
    return identifier.frames(Sample(load_whole(source)))


def _check_enough(voice: Voice, frames: Sequence[Floats]) -> None:
    if sum(sorted(map(len, frames))[:-1]) < _LEAST_FRAMES:
        raise TooLittleSpeechError(
            f"{some_names(voice.sources)}: with one left out, these hold under the 2 s of speech "
            f"that a model of '{voice}' needs"
        )


@dataclass(frozen=True, eq=False)
class _Scorer:
    frames: Sequence[Sequence[Floats]]
    """By voice and recording."""
    seed: int
    checkpoints: Checkpoints

    def __call__(self, model: tuple[int, int]) -> Floats:
        return self.checkpoints.stage(f"model {model}", lambda: self._score(*model))["scores"]

    def _score(self, voice: int, left_out: int) -> Arrays:
        """Fit a voice without one recording, and score all the recordings of that turn."""
        own = self.frames[voice]
        kept = np.concatenate([*own[:left_out], *own[left_out + 1 :]])
        model = identifier.fit_model(kept, seed=self.seed)
        tests = [test for other in self.frames for test in other[left_out :: len(own)]]
        return {"scores": np.concatenate([identifier.log_likelihoods([model], x) for x in tests])}
