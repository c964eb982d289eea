"""The copies of a recording that training learns from: as it is, degraded, and cut short."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product

import numpy as np

from voxfuse.features import channels
from voxfuse.features.sample import Sample
from voxfuse.features.speech import Speech, SpeechDetection, SpeechDetector
from voxfuse.io.recording import Audio, Recording
from voxfuse.io.source import Source, load_pieces
from voxfuse.io.timeline import Span
from voxfuse.io.timings import words_within
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.system.extractor import Extractor
from voxfuse.training.plan import Utterance
from voxfuse.training.trials import TrialSide
from voxfuse.types import Floats, Seconds

CHANNELS = ("original", "room", "line")
COPIES = tuple(product(CHANNELS, ("whole", "excerpt")))
_DEGRADE = {"room": channels.random_wideband, "line": channels.random_line}
LONGEST_S = 90.0
_EXCERPT_S = (0.9, 5.0)


@dataclass(frozen=True, eq=False)
class Augmenter:
    """Does the work on one utterance, in a worker process."""

    extractor: Extractor
    seed: int
    kept: AnalysisCache
    kinds: tuple[tuple[str, str], ...] = COPIES

    def items(self, utterance: Utterance) -> list[TrialSide]:
        """One for each of the `kinds` of copy that holds enough speech."""
        copy, digest = self._copies(utterance), utterance.source.digest()
        items = []
        for kind in self.kinds:
            key = f"{digest} {kind} {self.seed} {utterance.call}"
            load = partial(copy, *kind)
            if voiceprint := self.extractor.extract_cached(load, key, self.kept).voice:
                items.append(
                    TrialSide(
                        voiceprint, utterance.speaker, utterance.session, utterance.call, *kind
                    )
                )
        return items

    def extractor_material(self, utterance: Utterance) -> dict[str, list[Floats]]:
        copy = self._copies(utterance)
        samples = [copy(channel, "whole") for channel in CHANNELS]
        spoken = [one for one in samples if one.derive(SpeechDetection()).seconds > 0]
        return {
            name: [matcher.extractor_material(sample) for sample in spoken]
            for name, matcher in self.extractor.matchers.items()
            if matcher.learns_extractor
        }

    def _copies(self, utterance: Utterance) -> Callable[[str, str], Sample]:
        @cache
        def whole(channel: str) -> Sample:
            if channel == "original":
                return _shortened(fullest_piece(utterance.source, self.extractor.detector))
            recording = whole("original").recording
            seed = [self.seed, CHANNELS.index(channel), utterance.call]
            parts = [
                replace(part, samples=_DEGRADE[channel](part.samples, np.random.default_rng(seed)))
                for part in recording.parts
                if len(part.samples)
            ]
            degraded = replace(recording, parts=tuple(parts) or recording.parts)
            return Sample(degraded, self.extractor.detector)

        def copy(channel: str, length: str) -> Sample:
            sample = whole(channel)
            if length == "whole":
                return sample
            size = sum(len(part.samples) for part in sample.recording.parts)
            random = np.random.default_rng(
                [self.seed, CHANNELS.index(channel), utterance.call, size]
            )
            seconds = float(np.exp(random.uniform(*np.log(_EXCERPT_S))))
            return _around_speech(sample, seconds, random.uniform(0.2, 0.8))

        return copy


def fullest_piece(source: Source, detector: SpeechDetector) -> Sample:
    """The recording; or, if it is long enough to come in pieces, the one with the most speech."""
    samples = (Sample(piece, detector) for piece in load_pieces(source))
    return max(samples, key=lambda sample: sample.derive(SpeechDetection()).seconds)


def _shortened(sample: Sample) -> Sample:
    too_long = sample.recording.seconds > LONGEST_S
    return _around_speech(sample, LONGEST_S, 0.5) if too_long else sample


def _around_speech(sample: Sample, seconds: float, place: float) -> Sample:
    """Cut out `seconds` around the moment by which the share `place` of the speech is spoken."""
    speech = sample.derive(SpeechDetection())
    if not speech.spans:
        return sample
    middle = moment(speech, place)
    return sample.with_recording(
        within(sample.recording, Span(middle - seconds / 2, middle + seconds / 2))
    )


def moment(speech: Speech, share: float) -> Seconds:
    """The time by which this share of the speech is spoken."""
    spoken = np.cumsum([span.seconds for span in speech.spans])
    at = int(np.searchsorted(spoken, share * spoken[-1]))
    return speech.spans[at].end - (spoken[at] - share * spoken[-1])


def within(recording: Recording, span: Span) -> Recording:
    parts = []
    for part in recording.parts:
        first, last = (max(0, round((t - part.start) * part.rate)) for t in (span.start, span.end))
        if len(samples := part.samples[first:last]):
            parts.append(Audio(samples, part.rate, part.start + first / part.rate))
    words = recording.words and words_within(recording.words, [part.span for part in parts])
    return replace(recording, parts=tuple(parts), words=words)
