"""The score table of the thesis's speech systems, made once from the `thesis` recipe's matchers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from voxfuse.errors import TooLittleSpeechError
from voxfuse.features.alignment import TranscriptError, align, recognise
from voxfuse.features.condition import Condition
from voxfuse.features.quality import QualityCheck
from voxfuse.features.sample import Sample
from voxfuse.features.units import UnitKind
from voxfuse.io.corpus import Corpus, Entry
from voxfuse.io.scores import NAME_FIELDS, ScoreTable
from voxfuse.io.source import load_whole
from voxfuse.io.timeline import Word
from voxfuse.matchers.base import Background, Matcher, Pairs, Reference
from voxfuse.matchers.kinds import MATCHERS
from voxfuse.matchers.neighbours import NeighbourMatcher, NeighbourSettings
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.prosody.protocol import Side, Split, Trials, make_splits
from voxfuse.system.extractor import Extractor, fingerprint
from voxfuse.system.recipe import Recipe
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Arrays, Floats, Progress, Seconds, no_progress

SPECTRUM = "spectrum.score"


def baseline_scores(
    corpus: Corpus,
    checkpoints: Checkpoints,
    *,
    seed: int = 0,
    jobs: Workers = None,
    progress: Progress = no_progress,
) -> ScoreTable:
    """Return `spectrum.score` and the 14 `prosody.FEATURE` columns, for the best distance and k.

    The units are words if every measured file has timings, and else syllable-like. A pause feature
    is NaN where there are too few such pauses. Impostor trials stay within two halves of the
    speakers, and no speaker of the table is in a cohort or a background mixture. Raises an
    `InputError`, before any audio is read, if the corpus is too small.
    """
    splits = make_splits(corpus, seed=seed)
    timed = all(entry.source.words for split in splits for entry in split.measured)
    systems = {"prosody": thesis_settings("prosody", "words" if timed else "syllables")}
    run = Scoring(corpus.name, checkpoints, seed, jobs, progress)
    return joined([run.score(split, systems).table for split in splits])


def thesis_settings(family: str, units: UnitKind, **changes: object) -> NeighbourSettings:
    """The recipe's `prosody` or `voice_quality` matcher, on these units."""
    settings = Recipe.load("thesis").matchers[family].model_dump()
    settings[family]["units"] = units
    return NeighbourSettings.model_validate(settings | changes)


def joined(tables: Sequence[ScoreTable]) -> ScoreTable:
    """The trials of several tables with the same columns."""
    first = tables[0]
    return ScoreTable.of(
        {name: np.concatenate([one.columns[name] for one in tables]) for name in first.columns},
        np.concatenate([one.labels for one in tables]),
        source=first.source,
        **{
            field: np.concatenate([getattr(one, field) for one in tables])
            for field in NAME_FIELDS
            if getattr(first, field) is not None
        },
    )


@dataclass(frozen=True, eq=False)
class ScoredSplit:
    table: ScoreTable
    trials: Trials
    heard: Mapping[Entry, Voiceprint]
    """The measured files that hold enough speech."""


@dataclass(frozen=True, eq=False)
class Scoring:
    source: str
    checkpoints: Checkpoints
    seed: int
    jobs: Workers
    progress: Progress

    def score(self, split: Split, systems: Mapping[str, NeighbourSettings]) -> ScoredSplit:
        """Return the spectrum's column, and `NAME.FEATURE` for each of the named systems."""
        recipe = Recipe.load("thesis")
        spectrum = self._spectrum(recipe, split.ubm)
        analyses = {_analysis_name(one): NeighbourMatcher(one) for one in systems.values()}
        extractor = Extractor({"spectrum": spectrum, **analyses}, recipe.min_speech_s)
        needs_words = any(one.analysis.units == "words" for one in systems.values())
        listener = Listener(extractor, self.checkpoints, needs_words)
        found = self.map(listener, split.measured, "Measuring")
        heard = {entry: one for entry, one in zip(split.measured, found, strict=True) if one}
        speech = {entry: one.condition.speech_seconds for entry, one in heard.items()}
        trials = Trials.of(split, speech, seed=self.seed, source=self.source)
        columns = {SPECTRUM: self._spectrum_scores(spectrum, trials, heard)}
        for name, settings in systems.items():
            scores = _neighbour_scores(settings, trials, heard)
            columns |= {f"{name}.{feature}": values for feature, values in scores.items()}
        return ScoredSplit(trials.table(columns, source=self.source), trials, heard)

    def map(self, function: Any, items: Sequence[Any], stage: str) -> list[Any]:
        return list(
            map_in_workers(function, items, jobs=self.jobs, stage=stage, progress=self.progress)
        )

    def _spectrum(self, recipe: Recipe, entries: Sequence[Entry]) -> Matcher[Any]:
        settings = recipe.matchers["spectrum"]
        matcher = MATCHERS[settings.kind](settings)

        def fit() -> Arrays:
            read = partial(background_frames, matcher, recipe.min_speech_s)
            found = [one for one in self.map(read, entries, "Reading") if one is not None]
            frames = np.concatenate(found or [np.empty((0, 0))])
            return matcher.fit_extractor(
                frames, seed=self.seed, progress=self.progress
            ).extractor_params

        inputs = fingerprint(matcher.reference_settings, *(one.source.digest() for one in entries))
        return replace(
            matcher, extractor_params=self.checkpoints.stage(f"ubm {self.seed} {inputs}", fit)
        )

    def _spectrum_scores(
        self, matcher: Matcher[Any], trials: Trials, heard: Mapping[Entry, Voiceprint]
    ) -> Floats:
        models = [
            _pooled(matcher, [heard[e].for_matcher("spectrum") for side in sides for e in side])
            for sides in trials.models
        ]
        rows = [np.flatnonzero(trials.pairs.probe == at) for at in range(len(trials.tests))]
        tasks = [
            (test, [models[at] for at in trials.pairs.model[own]])
            for test, own in zip(trials.tests, rows, strict=True)
        ]
        scores = np.empty(len(trials.pairs))
        found = self.map(SpectrumScorer(matcher, self.checkpoints), tasks, "Scoring spectra")
        scores[np.concatenate(rows)] = np.concatenate(found)
        return scores


def _analysis_name(settings: NeighbourSettings) -> str:
    return f"{settings.family} of {settings.analysis.units}"


def _pooled(matcher: Matcher[Any], references: Sequence[Reference]) -> Reference:
    conditions = [one.condition for one in references]
    return Reference(matcher.pool(references), Condition.pooled(conditions))


def _neighbour_scores(
    settings: NeighbourSettings, trials: Trials, heard: Mapping[Entry, Voiceprint]
) -> Mapping[str, Floats]:
    matcher, name = NeighbourMatcher(settings), _analysis_name(settings)

    def point(side: Side) -> Reference:
        whole = _pooled(matcher, [heard[entry].for_matcher(name) for entry in side])
        return Reference(whole.arrays, replace(whole.condition, files=1))

    members = [point(side) for sides in trials.cohort for side in sides]
    owners = np.repeat(np.arange(len(trials.cohort)), list(map(len, trials.cohort)))
    matcher = matcher.fit_backend(Background(members, owners, np.arange(len(members))))
    models = [_pooled(matcher, list(map(point, sides))) for sides in trials.models]
    return matcher.score(models, list(map(point, trials.tests)), trials.pairs).columns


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
