"""Finding who speaks when with a system's network, and selecting one of those voices.

A segmenter marks the frames in which somebody speaks alone. Those are cut into overlapping windows,
which are embedded and clustered. Each change of speaker is then placed at a frame.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from voxfuse.diarization.clustering import Clusters, CohortVectors, Windows, find_speakers
from voxfuse.diarization.result import Diarization, SpeakerCount, Turn, Voice
from voxfuse.diarization.segmenters import Segmenter
from voxfuse.diarization.stereo import crosstalk
from voxfuse.errors import ChoiceNeededError, InputError, TooLittleSpeechError
from voxfuse.features.ranges import runs
from voxfuse.features.sample import Sample
from voxfuse.features.spectral.cepstra import cepstra as to_cepstra
from voxfuse.features.speech.condition import Condition
from voxfuse.features.speech.detection import Speech, SpeechDetector
from voxfuse.features.speech.quality import QualityCheck
from voxfuse.io.annotations.timings import words_within
from voxfuse.io.recording import Audio, Recording
from voxfuse.io.selectors import NthVoice, Ranges
from voxfuse.io.source import RecordingLike, Source, as_recording, load_pieces
from voxfuse.io.timeline import Span, gaps, merged, overlap
from voxfuse.matchers.base import Reference
from voxfuse.matchers.cohort import Cohort
from voxfuse.matchers.embedding import EmbeddingMatcher
from voxfuse.notices import Notice, distinct, notice
from voxfuse.runtime.threads import on_one_thread
from voxfuse.types import Bools, Floats, Ints, Seconds

_STEP_S: Seconds = 0.01
_WINDOW_FRAMES = 150
_HOP_FRAMES = 75
_PAUSE_S: Seconds = 0.2
"""No window reaches across a longer pause, since the speaker may change in it."""
_TURN_PAUSE_S: Seconds = 0.75
"""A shorter pause of one speaker belongs to the turn."""
_CEPSTRA = 24
_MAX_FRAME_LLR = 3.0
"""The most that one frame's log likelihood ratio counts in placing a change."""
_BESIDE_CHANGE_FRAMES = 35
"""The frames to each side of a change without a pause, in which both may be speaking."""
_LEAST_MARGIN = 0.1
"""A window is doubtful if its log likelihood leads another voice's by less."""
_LEAST_FIT = 0.55
"""A window is doubtful if its `Clusters.fit` is lower."""
_LEAST_SPAN_S: Seconds = 0.2
ANY_COUNT = SpeakerCount()

WindowMap: TypeAlias = Callable[[Recording, Callable[..., Floats], list[Any]], Iterable[Floats]]
"""Applies the network to the windows of a piece, perhaps on threads and with a progress bar."""


def in_turn(piece: Recording, embed: Callable[..., Floats], windows: list[Any]) -> Iterable[Floats]:
    return map(embed, windows)


@dataclass(frozen=True, eq=False)
class EmbeddedSpeech:
    """All that diarization keeps of a piece of audio: about 25 MB for an hour."""

    vectors: Floats
    sizes: Ints
    """How many frames each window stands for; together they are all of the frames."""
    joined: Bools
    times: Floats
    cepstra: Floats
    """The time and the cepstrum of each frame of speech."""
    end: Seconds


@dataclass(frozen=True, eq=False)
class Diarizer:
    """A segmenter, a speech detector, and a network with its back end and any cohort."""

    segmenter: Segmenter
    detector: SpeechDetector
    network: EmbeddingMatcher
    back_end: EmbeddingMatcher
    cohort: Cohort | None = field(repr=False)
    fingerprint: str

    @cached_property
    def _cohort_vectors(self) -> CohortVectors:
        members = self.cohort.members if self.cohort else ()
        return CohortVectors(self.back_end.compensated(members).astype(np.float32))

    @on_one_thread
    def embed(
        self, sample: Sample, *, ignored: tuple[Span, ...] = (), run: WindowMap = in_turn
    ) -> EmbeddedSpeech:
        """Embed overlapping windows of a piece's speech, less any `ignored` stretches."""
        sample = self.detector.applied_to(sample)
        parts = sample.derive(self.network.filterbank)
        times = np.concatenate([part.times for part in parts])
        local = _sole_speakers(self.segmenter.activity(sample, times))
        spoken = (local > 0) & ~Speech(ignored).covers(times)
        times, energies = times[spoken], np.concatenate([part.values for part in parts])[spoken]
        starts, ends, sizes, joined = _windows(times, local[spoken]).T
        rows = np.concatenate([part.values for part in self.network.front_end.rows(sample)])[spoken]
        cuts = [rows[start:end] for start, end in zip(starts, ends, strict=True)]
        condition = Condition.of(sample.derive(QualityCheck()))
        embeddings = run(sample.recording, self.network.embed, cuts)
        references = [
            Reference({"embedding": vector}, replace(condition, speech_seconds=len(cut) * _STEP_S))
            for cut, vector in zip(cuts, embeddings, strict=True)
        ]
        vectors = self.back_end.compensated(references).astype(np.float32)
        end = sample.recording.parts[-1].span.end
        coefficients = to_cepstra(energies, 0, _CEPSTRA - 1).astype(np.float16)
        return EmbeddedSpeech(vectors, sizes, joined > 0, times, coefficients, end)

    @on_one_thread
    def cluster(
        self, name: str, pieces: Sequence[EmbeddedSpeech], *, speakers: int | None = None
    ) -> Diarization:
        """Find the voices in a recording's pieces. Without speech there are none."""
        vectors, sizes, joined, times, cepstra = (
            np.concatenate([getattr(piece, column) for piece in pieces])
            for column in ("vectors", "sizes", "joined", "times", "cepstra")
        )
        if not len(sizes):
            return Diarization(name, pieces[-1].end, (), (), (), ())
        windows = Windows(vectors, sizes * _STEP_S, joined)
        clusters = find_speakers(windows, self._cohort_vectors, count=speakers)
        labels, unsure = _label_frames(clusters, sizes, cepstra)
        order = labels[np.sort(np.unique(labels, return_index=True)[1])].tolist()
        names = {label: f"voice{number}" for number, label in enumerate(order, 1)}
        changes = np.flatnonzero((np.diff(labels) != 0) | (np.diff(times) > _TURN_PAUSE_S)) + 1
        turns = [
            Turn(*_edges(times, first, after), names[labels[first]])
            for first, after in pairwise([0, *changes, len(times)])
        ]
        doubtful = overlap((Span(*_edges(times, *run)) for run in runs(unsure)), turns)
        voices = []
        for label, speaker in names.items():
            sure = overlap((turn for turn in turns if turn.speaker == speaker), gaps(doubtful))
            spans = tuple(span for span in sure if span.seconds >= _LEAST_SPAN_S)
            seconds = round(float((labels == label).sum() * _STEP_S), 2)
            selector = f"{speaker}of{speakers}" if speakers else speaker
            voices.append(Voice(speaker, selector, seconds, spans))
        return Diarization(
            name, pieces[-1].end, (*names.values(),), (*turns,), (*voices,), (*merged(doubtful),)
        )

    def diarize(
        self,
        recording: RecordingLike,
        count: SpeakerCount = ANY_COUNT,
        *,
        run: WindowMap = in_turn,
    ) -> Diarization:
        """Find the voices, on both channels of a stereo call.

        Raises `TooLittleSpeechError` if there is no speech.
        """
        recording, name, notices = as_recording(recording), "", list[Notice]()

        def embedded(channel: int | None, ignored: tuple[Span, ...]) -> Iterator[EmbeddedSpeech]:
            nonlocal name
            for piece in load_pieces(recording, channel=channel):
                name = piece.name
                notices.extend(notice("timings", name=name, cause=one) for one in piece.warnings)
                yield self.embed(Sample(piece, self.detector), ignored=ignored, run=run)

        try:
            sides = [list(embedded(None, ()))]
        except ChoiceNeededError as choice:
            if (choice.what, choice.count) != ("channel", 2):
                raise
            sides = [list(embedded(*side)) for side in enumerate(crosstalk(recording))]
        found = self._counted(name, sides, count)
        if not (number := len(found.voices)):
            raise TooLittleSpeechError(f"{name}: too little speech: found none")
        if number < count.least:
            notices.append(notice("fewer_voices", name=name, asked=count.least, count=number))
        return replace(found, notices=distinct([*found.notices, *notices]))

    def _counted(
        self, name: str, sides: Sequence[Sequence[EmbeddedSpeech]], count: SpeakerCount
    ) -> Diarization:
        """Cluster each channel, and again with more or fewer voices until `count` allows them."""
        found = [self.cluster(name, side) for side in sides]
        numbers = np.array([len(one.voices) for one in found])
        if is_forced := (wanted := count.nearest(numbers.sum())) != numbers.sum():
            seconds = np.array([sum(voice.seconds for voice in one.voices) for one in found])
            while (lacking := wanted - numbers.sum()) and seconds.any():
                if lacking > 0:
                    numbers[(seconds / (numbers + 1)).argmax()] += 1
                else:
                    numbers[np.lexsort([-seconds, numbers])[-1]] -= 1
            # A side that is left with no voice keeps one, since channels are never joined.
            found = [
                self.cluster(name, side, speakers=max(int(number), 1))
                for side, number in zip(sides, numbers, strict=True)
            ]
        return _on_one_timeline(found, wanted if is_forced or count.least == count.most else None)

    def locate(self, recording: RecordingLike, voice: NthVoice) -> Voice:
        """Diarize a recording, and return one voice that has sure stretches."""
        found = self.diarize(recording, SpeakerCount.of(voice.among))
        name, voices = found.name, found.voices
        if voice.number > len(voices):
            raise InputError(
                f"{name}: there is no voice{voice.number}, as {len(voices)} "
                f"{'was' if len(voices) == 1 else 'were'} found. If you know that more people "
                f"speak, say how many, as in @voice{voice.number}of{voice.number}"
            )
        if not voices[voice.number - 1].spans:
            raise TooLittleSpeechError(f"{name}: too little speech: all of this voice is doubtful")
        return voices[voice.number - 1]

    def resolve(self, source: Source) -> Source:
        """Replace a `@voice2` selector by that voice's times. Return any other source as it is."""
        if isinstance(source.voice, NthVoice):
            voice = self.locate(source.before_voice(), source.voice)
            return source.with_voice_at(voice.spans, voice.channel)
        return source


def _on_one_timeline(sides: Sequence[Diarization], among: int | None) -> Diarization:
    """Number the voices of all channels by first appearance. `among` is a count that was given."""
    own = [
        (found.turns_of(voice.speaker), replace(voice, channel=side if sides[1:] else None))
        for side, found in enumerate(sides)
        for voice in found.voices
    ]
    turns, voices = list[Turn](), []
    for number, (spans, voice) in enumerate(sorted(own, key=lambda one: one[0]), 1):
        speaker = f"voice{number}"
        selector = f"{speaker}of{among}" if among else speaker
        turns += (Turn(span.start, span.end, speaker) for span in spans)
        voices.append(replace(voice, speaker=speaker, selector=selector))
    return replace(
        sides[0],
        speakers=tuple(voice.speaker for voice in voices),
        turns=tuple(sorted(turns)),
        voices=tuple(voices),
        doubtful=tuple(merged(span for found in sides for span in found.doubtful)),
    )


def load_voice(recording: RecordingLike, voice: Voice) -> Iterator[Recording]:
    """Like `load_pieces`, but only what a voice's selector takes."""
    return load_spans(recording, voice.spans, channel=voice.channel)


def load_spans(
    recording: RecordingLike, spans: tuple[Span, ...], *, channel: int | None = None
) -> Iterator[Recording]:
    """Like `load_pieces`, but only the stretches in `spans`."""
    if isinstance(recording, Source):
        selected = replace(recording, selectors=(*recording.selectors, Ranges(spans)))
        yield from load_pieces(selected, channel=channel)
        return
    for piece in load_pieces(recording, channel=channel):
        parts = [_cut(part, span) for part in piece.parts for span in overlap([part.span], spans)]
        if parts:
            words = piece.words and words_within(piece.words, spans)
            yield replace(piece, parts=tuple(parts), words=words)


def _cut(part: Audio, span: Span) -> Audio:
    first, after = (round((time - part.start) * part.rate) for time in (span.start, span.end))
    return Audio(part.samples[first:after], part.rate, part.start + first / part.rate)


def _sole_speakers(chunks: Iterable[Bools]) -> Ints:
    """Number the local speakers from 1, and return each frame's; 0 for silence and for overlap."""
    numbers, first = [], 1
    for active in chunks:
        numbers.append(np.where(active.sum(axis=1) == 1, first + active.argmax(axis=1), 0))
        first += active.shape[1]
    return np.concatenate(numbers)


def _windows(times: Floats, local_speakers: Ints) -> Ints:
    """Return rows of first frame, frame after, frames stood for, and 1 if joined to the last."""
    rows: list[tuple[Any, ...]] = []
    breaks = np.flatnonzero((np.diff(times) > _PAUSE_S) | (np.diff(local_speakers) != 0)) + 1
    for first, after in pairwise([0, *breaks, len(times)]) if len(times) else ():
        count = 1 + max(0, round((after - first - _WINDOW_FRAMES) / _HOP_FRAMES))
        size = _WINDOW_FRAMES if count > 1 else after - first
        starts = np.linspace(first, after - size, count).round().astype(int)
        borders = np.r_[first, (starts[1:] + starts[:-1] + size) // 2, after]
        rows += zip(starts, starts + size, np.diff(borders), np.arange(count) > 0, strict=True)
    return np.array(rows, np.intp).reshape(-1, 4)


def _label_frames(clusters: Clusters, sizes: Ints, cepstra: Floats) -> tuple[Ints, Bools]:
    """Return each frame's cluster, and whether it is doubtful.

    A change between overlapping windows moves to the frame where a Gaussian of each voice's
    cepstra, fitted on this recording, makes it likeliest.
    """
    own, scores = clusters.labels, clusters.scores
    leads = scores[np.arange(len(own)), own][:, None] - scores
    margins = np.where(own[:, None] == np.arange(clusters.count), np.inf, leads).min(axis=1)
    labels, borders = own.repeat(sizes), np.cumsum(sizes)
    unsure = ((margins < _LEAST_MARGIN) | (clusters.fit < _LEAST_FIT)).repeat(sizes)
    models = [_Gaussian(cepstra[labels == label]) for label in range(clusters.count)]
    # A window that is a whole turn keeps its middle.
    is_whole_turn = (own != np.roll(own, 1)) & (own != np.roll(own, -1))
    reach = np.where(is_whole_turn, (sizes - 1) // 2, sizes - 1)
    for right in np.flatnonzero(clusters.windows.joined & (own != np.roll(own, 1))):
        before, after, border = own[right - 1], own[right], borders[right - 1]
        first, last = border - reach[right - 1], border + reach[right]
        frames = cepstra[first:last]
        ratios = models[before].score(frames) - models[after].score(frames)
        totals = np.cumsum(np.r_[0, ratios.clip(-_MAX_FRAME_LLR, _MAX_FRAME_LLR)])
        change = first + totals.argmax()
        labels[change:border], labels[border:change] = after, before
        unsure[max(change - _BESIDE_CHANGE_FRAMES, 0) : change + _BESIDE_CHANGE_FRAMES] = True
    return labels, unsure


class _Gaussian:
    def __init__(self, frames: Floats) -> None:
        frames = frames[:: 1 + len(frames) // 20_000].astype(float)
        self._mean, covariance = frames.mean(axis=0), np.cov(frames.T, bias=True)
        covariance += np.diag(0.1 * np.diag(covariance) + 1e-4)
        self._whitening = np.linalg.inv(np.linalg.cholesky(covariance))

    def score(self, frames: Floats) -> Floats:
        """Return each frame's log likelihood, but for a constant."""
        distances = np.square((frames - self._mean) @ self._whitening.T).sum(axis=1)
        return np.log(np.diag(self._whitening)).sum() - distances / 2


def _edges(times: Floats, first: int, after: int) -> tuple[Seconds, Seconds]:
    """Return the start of a run of frames and its end, to the millisecond."""
    start, end = times[first] - _STEP_S / 2, times[after - 1] + _STEP_S / 2
    return round(float(start) + 1e-6, 3), round(float(end) + 1e-6, 3)
