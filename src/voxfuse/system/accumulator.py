"""Building one extraction from audio that comes a piece or a recording at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from voxfuse.features.sample import Sample
from voxfuse.features.spectral.audio_fingerprint import AudioFingerprint
from voxfuse.features.speech.condition import Condition
from voxfuse.features.speech.detection import SpeechDetection, SpeechDetector
from voxfuse.features.speech.quality import Quality, QualityCheck
from voxfuse.io.recording import Recording
from voxfuse.io.timeline import Span
from voxfuse.kernels import preloading
from voxfuse.matchers.base import Matcher
from voxfuse.notices import distinct, notice
from voxfuse.runtime.threads import on_one_thread
from voxfuse.system.extraction import Extraction
from voxfuse.system.voiceprint import Voiceprint, pooled
from voxfuse.types import Ints, Seconds


@dataclass(frozen=True, eq=False)
class _PieceAnalysis:
    name: str
    quality: Quality
    speech: tuple[Span, ...]
    audio_fingerprint: Ints
    voice: Voiceprint | None
    """None if the piece holds too little speech."""
    confirmed_seconds: Seconds
    warnings: tuple[str, ...]


@dataclass(eq=False)
class Accumulator:
    """Gathers one speaker's audio, and keeps no samples. `Extractor.accumulator` makes one.

    Examples:
        >>> from voxfuse import System
        >>> from voxfuse.io import load_recording
        >>> accumulator = System.load("default").extractor.accumulator()
        >>> for times in ("0-3", "3-7"):
        ...     accumulator.add(Sample(load_recording(f"examples/john-1.flac@{times}")))
        ...     print(accumulator.result().quality.seconds)
        3.0
        7.0
    """

    matchers: Mapping[str, Matcher[Any]]
    fingerprints: Mapping[str, str]
    min_speech_s: Seconds
    detector: SpeechDetector
    second_detector: SpeechDetector | None
    """It must find enough speech too, but changes no voiceprint."""
    _pieces: list[_PieceAnalysis] = field(default_factory=list, init=False)
    _recordings: list[Extraction] = field(default_factory=list, init=False)

    def add(self, sample: Sample | Extraction) -> None:
        """Add the next piece of one recording, or the extraction of a whole other recording.

        A piece with under `min_speech_s` of speech counts towards the quality, but not the voice.
        An extraction must pass `require_voice`.
        """
        if isinstance(sample, Extraction):
            self._recordings.append(sample.require_matchers(self.fingerprints).require_voice())
        else:
            self._pieces.append(self._analysed(sample))

    def extend(self, samples: Iterable[Sample | Extraction]) -> Self:
        for sample in samples:
            self.add(sample)
        return self

    @on_one_thread
    def result(self) -> Extraction:
        """Return the extraction of all that was added so far. More may be added afterwards.

        Several recordings count as so many files. They share no clock, so the speech regions and
        any diarization are those of the last, which is the pieces if there are any.
        """
        recordings = [*self._recordings, *([self._joined(self._pieces)] if self._pieces else [])]
        if not recordings:
            return self._joined([self._analysed(Sample(Recording.empty("")))])
        if len(recordings) == 1:
            return recordings[0]
        return replace(
            recordings[-1],
            voiceprint=pooled(self.matchers, [one.voiceprint for one in recordings]),
            shortfall=None,
            quality=Quality.joined([one.quality for one in recordings]),
            audio_fingerprint=np.concatenate([one.audio_fingerprint for one in recordings]),
            fingerprints=self.fingerprints,
            notices=distinct(each for one in recordings for each in one.notices),
        )

    @on_one_thread
    def _analysed(self, sample: Sample) -> _PieceAnalysis:
        sample = self.detector.applied_to(sample)
        quality, voice = sample.derive(QualityCheck()), None
        has_voice = quality.speech_seconds >= self.min_speech_s
        needs_numba = has_voice and any(one.runs_kernels for one in self.matchers.values())
        with preloading(is_needed=needs_numba):
            if has_voice:
                probes = {name: matcher.probe(sample) for name, matcher in self.matchers.items()}
                voice = Voiceprint(probes, Condition.of(quality))
        confirming = (self.second_detector or self.detector).applied_to(sample)
        return _PieceAnalysis(
            sample.recording.name,
            quality,
            sample.derive(SpeechDetection()).spans,
            sample.derive(AudioFingerprint()),
            voice,
            confirming.derive(SpeechDetection()).seconds,
            sample.recording.warnings,
        )

    def _joined(self, pieces: Sequence[_PieceAnalysis]) -> Extraction:
        name, voices = pieces[0].name, [piece.voice for piece in pieces if piece.voice]
        confirmed = sum(piece.confirmed_seconds for piece in pieces)
        is_refuted = bool(voices and self.second_detector) and confirmed < self.min_speech_s
        found = Extraction.of(
            name,
            pooled(self.matchers, voices).arrays if voices and not is_refuted else None,
            Quality.joined([piece.quality for piece in pieces]),
            [span for piece in pieces for span in piece.speech],
            np.concatenate([piece.audio_fingerprint for piece in pieces]),
            self.fingerprints,
            needed_seconds=self.min_speech_s,
            speech_seconds=confirmed if is_refuted else None,
        )
        causes = (cause for piece in pieces for cause in piece.warnings)
        return replace(
            found,
            notices=distinct(notice("timings", name=name, cause=cause) for cause in causes),
        )
