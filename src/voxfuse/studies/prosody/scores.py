"""The score table of the thesis's speech systems, made once from the `thesis` recipe's matchers."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np

from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.phonetics.units import UnitKind
from voxfuse.features.sample import Sample
from voxfuse.features.speech.alignment import TranscriptError, align, recognise
from voxfuse.features.speech.condition import Condition
from voxfuse.features.speech.detection import SpeechDetector
from voxfuse.features.speech.quality import QualityCheck
from voxfuse.io.corpora.corpus import Corpus, Entry
from voxfuse.io.scores import NAME_FIELDS, ScoreTable
from voxfuse.io.source import load_whole
from voxfuse.io.timeline import Word
from voxfuse.matchers.base import Background, Matcher, Pairs, Reference
from voxfuse.matchers.kinds import MATCHERS
from voxfuse.matchers.neighbours import NeighbourMatcher, NeighbourSettings
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.studies.checkpoints import Checkpoints, concatenated
from voxfuse.studies.prosody.protocol import SessionTrials, Side, Split, make_splits
from voxfuse.system.extractor import Extractor, fingerprint
from voxfuse.system.recipe import Recipe
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Arrays, Floats, Progress, Seconds, no_progress

SPECTRUM = "spectrum.score"

Systems = Mapping[str, NeighbourSettings]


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
    halves = [run.measure(split, systems.values()) for split in splits]
    return joined([run.score(half, [(half.trials, systems)])[0] for half in halves])


def thesis_settings(
    family: str, units: UnitKind, *, adaptive: bool = True, **changes: object
) -> NeighbourSettings:
    """The recipe's `prosody` or `voice_quality` matcher, on these units and this pitch tracker."""
    settings = Recipe.load("thesis").matchers[family].model_dump()
    settings[family] |= {"units": units, "pitch": Pitch(adaptive=adaptive)}
    return NeighbourSettings.model_validate(settings | changes)


def joined(tables: Sequence[ScoreTable]) -> ScoreTable:
    """Return the trials of several tables with the same columns and fields, end to end."""
    fields = [field for field in ("labels", *NAME_FIELDS) if getattr(tables[0], field) is not None]
    names: Any = concatenated([{field: getattr(t, field) for field in fields} for t in tables])
    return replace(tables[0], columns=concatenated([dict(t.columns) for t in tables]), **names)


@dataclass(frozen=True, eq=False)
class MeasuredSplit:
    trials: SessionTrials
    references: Mapping[Entry, Voiceprint]
    """The measured files that hold enough speech."""
    speech: Mapping[Entry, Seconds]
    spectrum: Matcher[Any]

    def seconds(self, *sides: Side) -> Seconds:
        return sum(self.speech[entry] for entry in chain(*sides))


@dataclass(frozen=True, eq=False)
class Scoring:
    source: str
    checkpoints: Checkpoints
    seed: int
    jobs: Workers
    progress: Progress

    def measure(self, split: Split, systems: Collection[NeighbourSettings]) -> MeasuredSplit:
        """Analyse each file once, for the spectrum and for all of these systems."""
        recipe = Recipe.load("thesis")
        spectrum = self._spectrum(recipe, split.ubm)
        analyses = {_analysis_name(kind): NeighbourMatcher(kind) for kind in systems}
        matchers = {"spectrum": spectrum, **analyses}
        extractor = Extractor(matchers, recipe.min_speech_s, detector=_detector())
        needs_words = any(kind.analysis.units == "words" for kind in systems)
        measure = partial(_file_references, extractor, self.checkpoints, needs_words=needs_words)
        found = self.map(measure, split.measured, "Measuring")
        references = {e: voice for e, voice in zip(split.measured, found, strict=True) if voice}
        speech = {entry: voice.condition.speech_seconds for entry, voice in references.items()}
        trials = SessionTrials.of(split, speech, seed=self.seed, source=self.source)
        return MeasuredSplit(trials, references, speech, spectrum)

    def score(
        self, half: MeasuredSplit, conditions: Sequence[tuple[SessionTrials, Systems]]
    ) -> list[ScoreTable]:
        """Return a table for each condition: `spectrum.score`, and `NAME.FEATURE` for each system.

        The conditions' trials are those of `half`, and may differ in their enrolment only.
        """
        versions = list(dict.fromkeys(trials for trials, _ in conditions))
        spectra = dict(zip(versions, self._spectrum_scores(half, versions), strict=True))
        tables = []
        for trials, systems in conditions:
            columns = {SPECTRUM: spectra[trials]}
            for name, settings in systems.items():
                scores = _neighbour_scores(settings, trials, half.references)
                columns |= {f"{name}.{feature}": values for feature, values in scores.items()}
            tables.append(trials.table(columns, source=self.source))
        return tables

    def map(self, work: Any, items: Sequence[Any], stage: str) -> list[Any]:
        return [*map_in_workers(work, items, jobs=self.jobs, stage=stage, progress=self.progress)]

    def _spectrum(self, recipe: Recipe, entries: Sequence[Entry]) -> Matcher[Any]:
        settings = recipe.matchers["spectrum"]
        matcher = MATCHERS[settings.kind](settings)

        def fit() -> Arrays:
            read = partial(_background_frames, matcher, recipe.min_speech_s)
            found = [frames for frames in self.map(read, entries, "Reading") if frames is not None]
            frames = np.concatenate(found or [np.empty((0, 0))])
            fitted = matcher.fit_extractor(frames, seed=self.seed, progress=self.progress)
            return fitted.extractor_params

        inputs = fingerprint(matcher.reference_settings, *(e.source.digest() for e in entries))
        ubm = self.checkpoints.stage(f"ubm {self.seed} {inputs}", fit)
        return replace(matcher, extractor_params=ubm)

    def _spectrum_scores(self, half: MeasuredSplit, versions: Sequence[SessionTrials]) -> Floats:
        """Return (versions, trials). Each test is read once, for the models of every version."""
        matcher, tests, pairs = half.spectrum, half.trials.tests, half.trials.pairs

        def model_of(sides: Sequence[Side]) -> Reference:
            voices = (half.references[entry] for entry in chain(*sides))
            return _pooled(matcher, [voice.for_matcher("spectrum") for voice in voices])

        models = [list(map(model_of, trials.models)) for trials in versions]
        rows = [np.flatnonzero(pairs.probe == test) for test in range(len(tests))]
        tasks = [
            (test, [version[model] for version in models for model in pairs.model[claims]])
            for test, claims in zip(tests, rows, strict=True)
        ]
        score = partial(_score_spectrum, matcher, self.checkpoints)
        scores = np.empty((len(versions), len(pairs)))
        for claims, found in zip(rows, self.map(score, tasks, "Scoring spectra"), strict=True):
            scores[:, claims] = found.reshape(len(versions), -1)
        return scores


@cache
def _detector() -> SpeechDetector:
    return SpeechDetector.of(Recipe.load("thesis").speech)


def _analysis_name(settings: NeighbourSettings) -> str:
    tracker = "adaptive" if settings.analysis.pitch.adaptive else "fixed"
    return f"{settings.family} of {settings.analysis.units}, {tracker} range"


def _pooled(matcher: Matcher[Any], references: Sequence[Reference]) -> Reference:
    conditions = [reference.condition for reference in references]
    return Reference(matcher.pool(references), Condition.pooled(conditions))


def _neighbour_scores(
    settings: NeighbourSettings, trials: SessionTrials, references: Mapping[Entry, Voiceprint]
) -> Mapping[str, Floats]:
    matcher, name = NeighbourMatcher(settings), _analysis_name(settings)

    def point(side: Side) -> Reference:
        whole = _pooled(matcher, [references[entry].for_matcher(name) for entry in side])
        return Reference(whole.arrays, replace(whole.condition, files=1))

    members = [point(side) for sides in trials.cohort for side in sides]
    owners = np.repeat(np.arange(len(trials.cohort)), list(map(len, trials.cohort)))
    matcher = matcher.fit_backend(Background(members, owners, np.arange(len(members))))
    models = [_pooled(matcher, list(map(point, sides))) for sides in trials.models]
    return matcher.score(models, list(map(point, trials.tests)), trials.pairs).columns


def _background_frames(matcher: Matcher[Any], min_speech_s: Seconds, entry: Entry) -> Floats | None:
    sample = Sample(load_whole(entry.source), _detector())
    enough = sample.derive(QualityCheck()).speech_seconds >= min_speech_s
    return matcher.extractor_material(sample) if enough else None


def find_words(checkpoints: Checkpoints, entry: Entry) -> Arrays:
    """Return the `times` of a file's words, and whether they were `aligned` or recognised."""

    def find() -> Arrays:
        sample, words = Sample(load_whole(entry.source), _detector()), None
        with suppress(TranscriptError):
            words = align(sample, entry.text)
        times = [(word.start, word.end) for word in words or recognise(sample)]
        return {"times": np.reshape(times, (-1, 2)), "aligned": np.array([bool(words)])}

    return checkpoints.stage(f"words {entry.source.digest()} {entry.text}", find)


def _file_references(
    extractor: Extractor, checkpoints: Checkpoints, entry: Entry, *, needs_words: bool
) -> Voiceprint | None:
    """Return the references of one file; None if it has too little speech."""

    def compute() -> Arrays:
        recording = load_whole(entry.source)
        if needs_words and recording.words is None:
            times = find_words(checkpoints, entry)["times"].tolist()
            recording = replace(recording, words=tuple(Word(*span) for span in times))
        probe = extractor.extract(recording).voice
        return extractor.reference(probe).to_arrays() if probe else {}

    name = f"references {entry.source.digest()} {extractor.fingerprints} {entry.text}"
    arrays = checkpoints.stage(name, compute)
    return Voiceprint.from_arrays(arrays) if arrays else None


def _score_spectrum(
    matcher: Matcher[Any], checkpoints: Checkpoints, task: tuple[Side, Sequence[Reference]]
) -> Floats:
    """Score a test against the claimed models. Its files are read again, as no frames are kept."""
    entries, models = task

    def compute() -> Arrays:
        samples = (Sample(load_whole(entry.source), _detector()) for entry in entries)
        frames = np.concatenate([matcher.probe(sample)["frames"] for sample in samples])
        probe = Reference({"frames": frames}, models[0].condition)
        return dict(matcher.score(models, [probe], Pairs.all(len(models), 1)).columns)

    digests = (entry.source.digest() for entry in entries)
    inputs = fingerprint(*digests, matcher.extractor_params, *(model.arrays for model in models))
    return checkpoints.stage(f"spectrum {inputs}", compute)["score"]
