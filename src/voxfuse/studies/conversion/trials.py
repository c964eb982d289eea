"""Making each kind of attempt, and putting it to the identifier and to the system."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from voxfuse.conversion.mapping import SentencePair, train_on
from voxfuse.conversion.model import HarmonicSpeech
from voxfuse.conversion.modification import GREATEST_RATIO, LEAST_RATIO, Shift
from voxfuse.conversion.sentences import MEL_CEPSTRA, distortion_db, load_sentence
from voxfuse.conversion.synthesis import synthesise
from voxfuse.features.sample import Sample
from voxfuse.features.speech import SpeechDetection
from voxfuse.io.recording import Recording
from voxfuse.io.source import Source, load_whole
from voxfuse.studies import identifier
from voxfuse.studies.attacks import score_attempts
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.conversion.voices import Enrolment, Pair, Voice, analyses_of
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Arrays, Floats

GENUINE, RESYNTHESISED = "Genuine", "Genuine, resynthesised"
IMPOSTOR, SHIFTED = "Impostor, unconverted", "Pitch and tempo shifted"

Outcomes = dict[str, dict[Pair, Arrays]]
"""By kind of attempt and by pair: the arrays of `score_attempts`, `identified` (a voice's number,
or -1) and `distortion_db`. Conversions also say which training sentences were `left_out`."""
_Stage = tuple[str, Pair, Callable[[], Arrays]]


def converted(size: int) -> str:
    return f"Converted, {size} sentences"


@dataclass(frozen=True, eq=False)
class _Attempt:
    probe: Voiceprint | None
    identified: int = -1
    cepstra: Floats | None = None


@dataclass(frozen=True, eq=False)
class Trials:
    """Called with a pair of voices, or with one voice twice for its natural speech."""

    voices: Mapping[str, Voice]
    enrolments: Mapping[str, Enrolment]
    foreign: Mapping[str, Mapping[Pair, Sequence[Source]]]
    sizes: Sequence[int]
    system: System
    checkpoints: Checkpoints
    seed: int

    def __call__(self, pair: Pair) -> Outcomes:
        outcomes: Outcomes = {}
        stages = self._natural(pair[0]) if pair[0] == pair[1] else self._disguised(pair)
        for kind, voices, compute in stages:
            files = [source.digest() for source in self.foreign.get(kind, {}).get(voices, ())]
            arrays = self.checkpoints.stage(repr((kind, voices, files)), compute)
            outcomes.setdefault(kind, {})[voices] = arrays
        return outcomes

    def _natural(self, name: str) -> Iterable[_Stage]:
        voice = self.voices[name]
        attempts = cache(lambda: [self._attempt(load_sentence(source)) for source in voice.tests])

        def claiming(target: str) -> Arrays:
            goals = analyses_of(self.voices[target], self.checkpoints).cepstra
            return self._score(attempts(), target, goals)

        def resynthesised() -> Arrays:
            analyses = analyses_of(voice, self.checkpoints)
            return self._score(self._synthesised(analyses.tests), name, analyses.cepstra)

        for target in self.voices:
            yield GENUINE if target == name else IMPOSTOR, (name, target), partial(claiming, target)
        yield RESYNTHESISED, (name, name), resynthesised

    def _disguised(self, pair: Pair) -> Iterable[_Stage]:
        source, target = pair
        spoken, goals = (analyses_of(self.voices[name], self.checkpoints) for name in pair)
        files = zip(self.voices[source].training, self.voices[target].training, strict=True)
        sentences = list(map(SentencePair, files, spoken.training, goals.training))

        def shifted() -> Arrays:
            start, goal = self.enrolments[source], self.enrolments[target]
            ratios = goal.f0_hz / start.f0_hz, start.speech_frames / goal.speech_frames
            shift = Shift(*np.clip(ratios, LEAST_RATIO, GREATEST_RATIO))
            return self._score(self._synthesised(map(shift, spoken.tests)), target, goals.cepstra)

        def mapped(size: int) -> Arrays:
            mapping = train_on(sentences[:size], seed=self.seed).mapping
            attempts = self._synthesised(map(mapping.converted, spoken.tests, spoken.lines))
            left_out = np.array([sentence.frames is None for sentence in sentences[:size]])
            return self._score(attempts, target, goals.cepstra) | {"left_out": left_out}

        def made_elsewhere(sources: Sequence[Source]) -> Arrays:
            attempts = [self._attempt(Sample(load_whole(file))) for file in sources]
            return self._score(attempts, target)

        yield SHIFTED, pair, shifted
        for size in self.sizes:
            yield converted(size), pair, partial(mapped, size)
        for kind, pairs in self.foreign.items():
            if sources := pairs.get(pair):
                yield kind, pair, partial(made_elsewhere, sources)

    def _synthesised(self, sentences: Iterable[HarmonicSpeech]) -> list[_Attempt]:
        return [self._attempt(Sample(Recording("", (synthesise(speech),)))) for speech in sentences]

    def _attempt(self, sample: Sample) -> _Attempt:
        if not sample.derive(SpeechDetection()).spans:
            return _Attempt(None)
        models = [enrolment.model for enrolment in self.enrolments.values()]
        likeliest = identifier.log_likelihoods(models, identifier.frames(sample)).argmax()
        probe = self.system.extractor.extract(sample).voice
        return _Attempt(probe, int(likeliest), sample.derive(MEL_CEPSTRA))

    def _score(
        self, attempts: Sequence[_Attempt], target: str, goals: Sequence[Floats] = ()
    ) -> Arrays:
        """`goals` are the cepstra of the target's own readings, where the sentences are known."""
        voiceprints = {name: enrolment.voiceprint for name, enrolment in self.enrolments.items()}
        claims = [(target, attempt.probe) for attempt in attempts]
        distortions = np.full(len(attempts), np.nan)
        for index, goal in enumerate(goals):
            if (cepstra := attempts[index].cepstra) is not None:
                distortions[index] = distortion_db(cepstra, goal)
        return score_attempts(self.system, voiceprints, claims) | {
            "identified": np.array([attempt.identified for attempt in attempts]),
            "distortion_db": distortions,
        }
