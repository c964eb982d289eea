"""From calls to the frames of their segments, analysed once for mixtures of every size."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from voxfuse.errors import TooLittleSpeechError
from voxfuse.features.condition import Condition
from voxfuse.features.handsets import through_handset
from voxfuse.features.quality import QualityCheck
from voxfuse.features.sample import Analysis, Sample
from voxfuse.io.recording import ANALYSIS_RATE, Audio, Recording
from voxfuse.io.source import load_pieces
from voxfuse.matchers.base import Reference
from voxfuse.matchers.packing import pack, unpack
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.short_term.protocol import SEGMENT_S, Call, Protocol, Role
from voxfuse.types import Arrays, Floats, Ints, Seconds

_SEGMENT = SEGMENT_S * ANALYSIS_RATE


class _Analysed(Sample):
    """A sample of which only one analysis is left."""

    def __init__(self, analysis: Hashable, frames: Floats) -> None:
        self._derived = {analysis: frames}


@dataclass(frozen=True, eq=False)
class Segment:
    call: int
    start_s: Seconds
    seconds: Seconds
    condition: Condition
    sample: Sample


def segment_spans(samples: int, role: Role) -> list[tuple[int, int]]:
    """An enrolment is whole, tests overlap by half, and the background is cut without overlap."""
    if role == "enrolment":
        return [(0, samples)]
    if role == "test":
        return [(at, at + _SEGMENT) for at in range(0, samples - _SEGMENT + 1, _SEGMENT // 2)]
    return list(pairwise([*range(0, samples, _SEGMENT), samples]))


@dataclass(frozen=True, eq=False)
class Segmenter:
    protocol: Protocol
    analyses: Mapping[str, Analysis[Floats]]
    """By the name of the matcher that reads each."""
    min_speech_s: Seconds
    seed: int
    checkpoints: Checkpoints

    def prepare(self, call: int) -> int:
        """Analyse a call, and return how many of its segments hold too little speech."""
        return int(self._kept(call)["silent"][0])

    def segments(self, call: int, matcher: str) -> list[Segment]:
        arrays, analysis = self._kept(call), self.analyses[matcher]
        return [
            Segment(call, start, seconds, one.condition, _Analysed(analysis, one.arrays[matcher]))
            for one in (unpack(arrays) if "conditions" in arrays else ())
            for start, seconds in one.arrays["span"].tolist()
        ]

    def _kept(self, call: int) -> Arrays:
        return self.checkpoints.stage(f"call {call}", lambda: self._analyse(call))

    def _analyse(self, index: int) -> Arrays:
        call = self.protocol.calls[index]
        samples, joins = _audio(call)
        if (kind := self.protocol.channel(call)) and len(samples):
            samples = through_handset(samples, kind, np.random.default_rng([self.seed, index]))
        spans, found = segment_spans(len(samples), call.role), []
        for start, end in spans:
            edges = [start, *joins[(start < joins) & (joins < end)].tolist(), end]
            parts = (
                Audio(samples[a:b], ANALYSIS_RATE, a / ANALYSIS_RATE) for a, b in pairwise(edges)
            )
            sample = Sample(Recording(call.speaker, tuple(parts)))
            quality = sample.derive(QualityCheck())
            if quality.speech_seconds >= self.min_speech_s:
                arrays = {name: sample.derive(one) for name, one in self.analyses.items()}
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
