"""Copies of a population's sessions that are as short, narrow and noisy as a case's recording."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import numpy as np

from voxfuse.features import channels
from voxfuse.features.condition import Condition
from voxfuse.features.filterbank import Filterbank
from voxfuse.features.quality import QualityCheck
from voxfuse.features.sample import Sample
from voxfuse.features.speech import SpeechDetection, SpeechDetector
from voxfuse.io.recording import ANALYSIS_RATE, Audio, Recording
from voxfuse.io.timeline import Span, Word
from voxfuse.io.timings import words_within
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.system.extractor import Extractor
from voxfuse.training.augmentation import LONGEST_S, fullest_piece, moment, within
from voxfuse.training.plan import Utterance
from voxfuse.training.trials import TrialSide
from voxfuse.types import Floats

_BANK = Filterbank()
_TELEPHONE_HZ = 4500
_WIDER = 1.1
"""By this factor a recording must be wider than the case's before it is filtered."""
_SKIRT_HZ = 250
"""How far above a filter's edge the bandwidth is measured."""
_CODECS = ("gsm", "gsm", "mu-law", "a-law")
_CLOSE_DB, _ATTEMPTS = 1.0, 4
_SPARE = 1.6
"""Seconds of audio that are read for each second of speech that is needed."""


@dataclass(frozen=True)
class TargetCondition:
    """What is copied from a case's recording. Nothing of its voice or its own handset is."""

    condition: Condition
    noise_db: tuple[float, ...]
    """The spectrum of its background, at the centres of the filterbank's bands."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        frames = np.concatenate([part.values for part in sample.derive(_BANK)])
        frames = frames[frames.max(axis=1) > 0]
        quiet = frames[np.argsort(frames.mean(axis=1))[: 1 + len(frames) // 12]]
        edges = _BANK.edges_hz
        emphasis = np.abs(1 - _BANK.preemphasis * np.exp(2j * np.pi * edges / ANALYSIS_RATE)) ** 2
        density = np.exp(quiet).mean(axis=0) / (edges[2:] - edges[:-2]) / emphasis[1:-1]
        noise_db = (10 * np.log10(density / density.max())).round(1)
        return cls(Condition.of(sample.derive(QualityCheck())), tuple(noise_db.tolist()))

    @property
    def seconds(self) -> float:
        return min(self.condition.speech_seconds, LONGEST_S)

    def imposed_on(self, sample: Sample, random: np.random.Generator) -> Sample:
        """Narrow the band, and add the case's kind of noise until the SNR reads as the case's.

        Wideband speech that must pass for a call also gets a random handset and line codec.
        """
        measured, wanted = sample.derive(QualityCheck()), self.condition
        if not measured.speech_seconds:
            return sample
        recording, codec = sample.recording, None
        samples = np.concatenate([part.samples for part in recording.parts])
        if measured.bandwidth_hz > _WIDER * wanted.bandwidth_hz:
            low_hz = 20.0
            if wanted.bandwidth_hz < _TELEPHONE_HZ < measured.bandwidth_hz:
                low_hz, codec = random.uniform(200, 350), random.choice(_CODECS)
                samples = channels.filtered(samples, channels.microphone(random, spread_db=8))
            band = channels.band(low_hz, max(wanted.bandwidth_hz - _SKIRT_HZ, 2 * low_hz))
            samples = channels.filtered(samples, band)
        noise = channels.filtered(random.standard_normal(len(samples), np.float32), self._noise)
        allowed = 10 ** (-wanted.snr_db / 10)
        added = max(allowed - 10 ** (-measured.snr_db / 10), 1e-9)
        for _ in range(_ATTEMPTS):
            mixed = channels.with_noise(samples, noise, snr_db=-10 * np.log10(added))
            copy = _refilled(sample, channels.coded(mixed, codec) if codec else mixed)
            snr_db = copy.derive(QualityCheck()).snr_db
            corrected = max(added + allowed - 10 ** (-snr_db / 10), 1e-9)
            if not abs(snr_db - wanted.snr_db) > _CLOSE_DB or corrected == added:
                break
            added = corrected
        return copy

    def _noise(self, hertz: Floats) -> Floats:
        centres = _BANK.edges_hz[1:-1]
        return 10 ** (np.interp(hertz, centres, self.noise_db, left=-60) / 20)


@dataclass(frozen=True, eq=False)
class Simulator:
    """Makes and analyses the copies of one session, in a worker process."""

    extractor: Extractor
    seed: int
    cache: AnalysisCache
    cuts: int
    """The most copies to cut from a session. They do not overlap."""

    def sides(self, job: tuple[Sequence[Utterance], TargetCondition]) -> list[TrialSide]:
        """A session with less speech than the case's recording gives one shorter copy."""
        utterances, wanted = job
        first, digests = utterances[0], [utterance.source.digest() for utterance in utterances]
        seed = [self.seed, int(digests[0][:8], 16), round(1000 * wanted.seconds)]

        @cache
        def session() -> Sample:
            detector = self.extractor.detector
            joined = _joined(utterances, _SPARE * self.cuts * wanted.seconds + 2, detector)
            return wanted.imposed_on(Sample(joined, detector), np.random.default_rng(seed))

        sides = []
        for cut in range(self.cuts):
            key = f"{digests} {wanted} {self.seed} {cut} of {self.cuts}"
            load = partial(_cut, session, wanted.seconds, cut)
            if voiceprint := self.extractor.extract_cached(load, key, self.cache).voice:
                sides.append(
                    TrialSide(voiceprint, first.speaker, first.session, cut, "like", "whole")
                )
        return sides


def _joined(utterances: Sequence[Utterance], seconds: float, detector: SpeechDetector) -> Recording:
    """Up to `seconds` of the files, one after another. Their parts stay apart."""
    parts: list[Audio] = []
    words: list[Word] = []
    for utterance in utterances:
        recording = fullest_piece(utterance.source, detector).recording
        later = parts[-1].span.end + 1 if parts else 0
        for part in recording.parts:
            if len(samples := part.samples[: round(max(seconds, 0) * part.rate)]):
                parts.append(Audio(samples, part.rate, part.start + later))
                seconds -= parts[-1].seconds
        words += [Word(w.start + later, w.end + later, w.text) for w in recording.words or ()]
        if seconds < 0.1:
            break
    kept = tuple(parts) or recording.parts
    timed = recording.words and words_within(words, [part.span for part in kept])
    return replace(recording, parts=kept, words=timed)


def _refilled(sample: Sample, samples: Floats) -> Sample:
    recording = sample.recording
    pieces = np.split(samples, np.cumsum([len(part.samples) for part in recording.parts])[:-1])
    parts = (
        replace(part, samples=piece) for part, piece in zip(recording.parts, pieces, strict=True)
    )
    return sample.with_recording(replace(recording, parts=tuple(parts)))


def _cut(session: Callable[[], Sample], seconds: float, index: int) -> Sample:
    """The session's `index`th stretch with this much speech; empty if it has none to spare."""
    sample = session()
    recording, speech = sample.recording, sample.derive(SpeechDetection())
    if speech.seconds < (index + 1) * seconds:
        nothing = Recording(recording.name, (Audio(np.empty(0, np.float32), ANALYSIS_RATE),))
        return sample.with_recording(nothing) if index else sample
    start, end = (
        moment(speech, min(part * seconds / speech.seconds, 1)) for part in (index, index + 1)
    )
    return sample.with_recording(within(recording, Span(start if index else 0, end)))
