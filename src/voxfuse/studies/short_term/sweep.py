"""Scoring every trial with mixtures of every size, from segments that are analysed once."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, cast

import numpy as np

from voxfuse.errors import TooLittleSpeechError
from voxfuse.features.sample import Analysis, Sample
from voxfuse.features.speech.condition import Condition
from voxfuse.features.speech.detection import SpeechDetector
from voxfuse.features.speech.quality import QualityCheck
from voxfuse.io.recording import ANALYSIS_RATE, Audio, Recording
from voxfuse.io.source import load_pieces
from voxfuse.matchers.base import Background, Matcher, Pairs, Reference
from voxfuse.matchers.cohort import UNKNOWN, Cohort
from voxfuse.matchers.kinds import MATCHERS
from voxfuse.matchers.packing import nested, pack, spread_over_speakers, unpack
from voxfuse.matchers.streams import UNVOICED, VOICED
from voxfuse.simulation.handsets import through_handset
from voxfuse.studies.checkpoints import Checkpoints, concatenated
from voxfuse.studies.short_term.protocol import SEGMENT_S, VALIDATION, Call, CallProtocol, Role
from voxfuse.system.recipe import Recipe
from voxfuse.types import Arrays, Floats, Ints, Seconds, no_progress

_SEGMENT = SEGMENT_S * ANALYSIS_RATE


class _Analysed(Sample):
    """A sample with no audio, which holds the saved result of one analysis."""

    def __init__(self, analysis: Hashable, frames: Floats) -> None:
        self._derived = {analysis: frames}


@dataclass(frozen=True, eq=False)
class Segment:
    index: int
    """Of its call, in the protocol."""
    call: Call
    start_s: Seconds
    seconds: Seconds
    condition: Condition
    sample: Sample


def segment_spans(samples: int, role: Role) -> list[tuple[int, int]]:
    """An enrolment is whole, tests overlap by half, and the background is cut without overlap."""
    if role == "enrolment":
        return [(0, samples)]
    if role == "test":
        starts = range(0, samples - _SEGMENT + 1, _SEGMENT // 2)
        return [(start, start + _SEGMENT) for start in starts]
    return list(pairwise([*range(0, samples, _SEGMENT), samples]))


@dataclass(frozen=True, eq=False)
class CallCutter:
    protocol: CallProtocol
    recipe: Recipe
    seed: int
    checkpoints: Checkpoints

    @property
    def analyses(self) -> Mapping[str, Analysis[Floats]]:
        return {name: cast(Any, kind).features for name, kind in self.recipe.matchers.items()}

    def prepare(self, call: int) -> int:
        """Analyse a call, and return how many of its segments hold too little speech."""
        return int(self._kept(call)["silent"][0])

    def segments(self, index: int, matcher: str) -> Iterator[Segment]:
        arrays, call = self._kept(index), self.protocol.calls[index]
        for segment in unpack(arrays) if "conditions" in arrays else ():
            ((start, seconds),) = segment.arrays["span"].tolist()
            sample = _Analysed(self.analyses[matcher], segment.arrays[matcher])
            yield Segment(index, call, start, seconds, segment.condition, sample)

    def _kept(self, call: int) -> Arrays:
        return self.checkpoints.stage(f"call {call}", lambda: self._analyse(call))

    def _analyse(self, index: int) -> Arrays:
        call = self.protocol.calls[index]
        samples, joins = _audio(call)
        if (kind := self.protocol.channel(call)) and len(samples):
            samples = through_handset(samples, kind, np.random.default_rng([self.seed, index]))
        detector = SpeechDetector.of(self.recipe.speech)
        spans, found = segment_spans(len(samples), call.role), []
        for start, end in spans:
            edges = [start, *joins[(start < joins) & (joins < end)].tolist(), end]
            parts = (
                Audio(samples[a:b], ANALYSIS_RATE, a / ANALYSIS_RATE) for a, b in pairwise(edges)
            )
            sample = Sample(Recording(call.speaker, tuple(parts)), detector)
            quality = sample.derive(QualityCheck())
            if quality.speech_seconds >= self.recipe.min_speech_s:
                arrays = {name: sample.derive(kind) for name, kind in self.analyses.items()}
                arrays["span"] = np.array([[start, end - start]]) / ANALYSIS_RATE
                found.append(Reference(arrays, Condition.of(quality)))
        if not found and call.role != "background":
            raise TooLittleSpeechError(
                f"{call.sources[0]}: too little speech in the {call.role} session of speaker "
                f"{call.speaker}, which starts with this file; leave the session out"
            )
        return {"silent": np.array([len(spans) - len(found)])} | (pack(found) if found else {})


def _audio(call: Call) -> tuple[Floats, Ints]:
    """The call's samples, and where its parts meet, so that nothing is measured across a join."""
    wanted = round(call.seconds * ANALYSIS_RATE)
    pieces: list[Floats] = []
    for source in call.sources:
        if not pieces or sum(map(len, pieces)) < wanted:
            pieces += [part.samples for part in next(load_pieces(source)).parts]
    return np.concatenate(pieces)[:wanted], np.unique(np.cumsum(list(map(len, pieces))))


SPECTRUM = "spectrum"
PROSODY = "prosody"
BASELINE = "baseline"
STREAMS = "v+uv"
RAW = "ubm"
Z_NORM = "z-norm"
LABELLED = "hnorm-labelled"
DETECTED = "hnorm-detected"
RIGHT_HANDSET = "right-handset"
"""1 or 0 as the detector agrees with the probe's label; NaN without a label."""
_MOST_UBM_FRAMES = 250_000


def column(system: str, gaussians: int) -> str:
    return f"{system}_{gaussians}"


@dataclass(frozen=True, eq=False)
class Sweep:
    recipe: Recipe
    cutter: CallCutter
    checkpoints: Checkpoints

    def __call__(self, job: tuple[str, int]) -> Arrays:
        """Each trial's `model` and `probe` call, its `start_s`, and `scores/COLUMN`."""
        return self.checkpoints.stage(f"scores {job}", lambda: self._run(*job))

    def _run(self, name: str, gaussians: int) -> Arrays:
        calls = self.cutter.protocol.calls
        segments = [s for index in range(len(calls)) for s in self.cutter.segments(index, name)]
        settings = self.recipe.matchers[name].model_copy(update={"gaussians": gaussians})
        matcher = MATCHERS[settings.kind](settings)
        background = [segment.sample for segment in segments if segment.call.role == "background"]
        rows = np.concatenate(list(map(matcher.extractor_material, background)) or [np.empty(0)])
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_UBM_FRAMES), dtype=int)]
        matcher = matcher.fit_extractor(rows, seed=self.cutter.seed, progress=no_progress)
        blocks = [
            self._score(name, gaussians, matcher, [s for s in segments if s.call.sex == sex])
            for sex in sorted({call.sex for call in calls if call.role == "test"})
        ]
        return concatenated(blocks)

    def _score(
        self, name: str, gaussians: int, matcher: Matcher[Any], segments: Sequence[Segment]
    ) -> Arrays:
        """Try every test against every model of its group. The segments are of one sex."""
        enrolled, tests = (
            [segment for segment in segments if segment.call.role == role]
            for role in ("enrolment", "test")
        )
        left, right = (
            np.array([segment.call.group == VALIDATION for segment in side])
            for side in (enrolled, tests)
        )
        pairs = Pairs(*np.nonzero(left[:, None] == right))
        models, probes = _probes(matcher, enrolled), _probes(matcher, tests)
        scores = matcher.score(models, probes, pairs)
        if name == PROSODY:
            found = {stream: scores.columns[stream] for stream in (VOICED, UNVOICED)}
            found[STREAMS] = scores.columns["score"]
        else:
            cohort, classes = self._cohort(matcher, segments)
            labels, detected = self._labels(tests, classes), cohort.detect_handsets(matcher, probes)
            choices = {
                Z_NORM: np.full(len(tests), UNKNOWN),
                LABELLED: np.where(labels == UNKNOWN, detected, labels),
                DETECTED: detected,
            }
            found = {RAW: scores.columns["score"]}
            for kind, known in choices.items():
                normed = cohort.normalise(scores, matcher, models, probes, pairs, handsets=known)
                found[kind] = normed.columns["score"]
            # In the paper, the handsets of the validation tests are known and the users' are not.
            found[BASELINE] = np.where(right[pairs.probe], found[LABELLED], found[DETECTED])
            agree = np.where(labels == UNKNOWN, np.nan, labels == detected)
            found[RIGHT_HANDSET] = agree[pairs.probe]
        return {
            "model": np.array([segment.index for segment in enrolled])[pairs.model],
            "probe": np.array([segment.index for segment in tests])[pairs.probe],
            "start_s": np.array([segment.start_s for segment in tests])[pairs.probe],
        } | nested("scores", {column(system, gaussians): x for system, x in found.items()})

    def _cohort(
        self, matcher: Matcher[Any], segments: Sequence[Segment]
    ) -> tuple[Cohort, list[str]]:
        """Whole background segments with a handset label, and the names of their classes."""
        settings, seed = self.recipe.cohorts[SPECTRUM], self.cutter.seed
        whole = (one for one in segments if one.seconds == SEGMENT_S and one.call.handset)
        usable = [segment for segment in whole if segment.call.role == "background"]
        if len(usable) < 2:
            raise TooLittleSpeechError(
                f"{self.cutter.protocol.corpus}: too little speech in the background speakers' "
                "sessions to make a cohort for HNorm"
            )
        speakers = np.unique([segment.call.speaker for segment in usable], return_inverse=True)[1]
        rows = spread_over_speakers(speakers, settings.size, np.random.default_rng(seed))
        members = [usable[row] for row in rows]
        classes = sorted({segment.call.handset for segment in members})
        sessions = np.array([segment.index for segment in members])
        background = Background(_probes(matcher, members), speakers[rows], sessions)
        labels = self._labels(members, classes)
        return Cohort.choose(settings, matcher, background, seed=seed, handsets=labels), classes

    def _labels(self, segments: Sequence[Segment], classes: Sequence[str]) -> Ints:
        codes = {name: code for code, name in enumerate(classes)}
        return np.array([codes.get(segment.call.handset, UNKNOWN) for segment in segments])


def _probes(matcher: Matcher[Any], segments: Sequence[Segment]) -> list[Reference]:
    return [Reference(matcher.probe(segment.sample), segment.condition) for segment in segments]
