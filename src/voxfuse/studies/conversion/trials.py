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
from voxfuse.studies.attacks import Attempt, probe_of, score_attempts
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


def converted(size: int) -> str:
    return f"Converted, {size} sentences"


@dataclass(frozen=True, eq=False)
class _Heard:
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
    kept: Checkpoints
    seed: int

    def __call__(self, pair: Pair) -> Outcomes:
        outcomes: Outcomes = {}
        stages = self._natural(pair[0]) if pair[0] == pair[1] else self._disguised(pair)
        for kind, own, compute in stages:
            files = [source.digest() for source in self.foreign.get(kind, {}).get(own, ())]
            outcomes.setdefault(kind, {})[own] = self.kept.stage(repr((kind, own, files)), compute)
        return outcomes

    def _natural(self, name: str) -> Iterable[tuple[str, Pair, Callable[[], Arrays]]]:
        voice = self.voices[name]
        heard = cache(lambda: [self._hear(load_sentence(source)) for source in voice.tests])

        def claiming(target: str) -> Arrays:
            return self._judge(heard(), target, analyses_of(self.voices[target], self.kept).cepstra)

        def resynthesised() -> Arrays:
            own = analyses_of(voice, self.kept)
            return self._judge(self._speak(own.tests), name, own.cepstra)

        for target in self.voices:
            yield GENUINE if target == name else IMPOSTOR, (name, target), partial(claiming, target)
        yield RESYNTHESISED, (name, name), resynthesised

    def _disguised(self, pair: Pair) -> Iterable[tuple[str, Pair, Callable[[], Arrays]]]:
        source, target = pair
        own, wanted = (analyses_of(self.voices[name], self.kept) for name in pair)
        files = zip(self.voices[source].training, self.voices[target].training, strict=True)
        sentences = list(map(SentencePair, files, own.training, wanted.training))

        def shifted() -> Arrays:
            start, goal = self.enrolments[source], self.enrolments[target]
            ratios = goal.f0_hz / start.f0_hz, start.speech_frames / goal.speech_frames
            shift = Shift(*np.clip(ratios, LEAST_RATIO, GREATEST_RATIO))
            return self._judge(self._speak(map(shift, own.tests)), target, wanted.cepstra)

        def mapped(size: int) -> Arrays:
            mapping = train_on(sentences[:size], seed=self.seed).mapping
            heard = self._speak(map(mapping.converted, own.tests, own.lines))
            left_out = np.array([one.frames is None for one in sentences[:size]])
            return self._judge(heard, target, wanted.cepstra) | {"left_out": left_out}

        def made_elsewhere(sources: Sequence[Source]) -> Arrays:
            return self._judge([self._hear(Sample(load_whole(one))) for one in sources], target)

        yield SHIFTED, pair, shifted
        for size in self.sizes:
            yield converted(size), pair, partial(mapped, size)
        for kind, pairs in self.foreign.items():
            if sources := pairs.get(pair):
                yield kind, pair, partial(made_elsewhere, sources)

    def _speak(self, sentences: Iterable[HarmonicSpeech]) -> list[_Heard]:
        return [self._hear(Sample(Recording("", (synthesise(one),)))) for one in sentences]

    def _hear(self, sample: Sample) -> _Heard:
        if not sample.derive(SpeechDetection()).spans:
            return _Heard(None)
        models = [one.model for one in self.enrolments.values()]
        likeliest = identifier.log_likelihoods(models, identifier.frames(sample)).argmax()
        return _Heard(probe_of(self.system, sample), int(likeliest), sample.derive(MEL_CEPSTRA))

    def _judge(self, heard: Sequence[_Heard], target: str, goals: Sequence[Floats] = ()) -> Arrays:
        """`goals` are the cepstra of the target's own readings, where the sentences are known."""
        voiceprints = {name: one.voiceprint for name, one in self.enrolments.items()}
        attempts = [Attempt(target, one.probe) for one in heard]
        distortions = np.full(len(heard), np.nan)
        for at, goal in enumerate(goals):
            if (cepstra := heard[at].cepstra) is not None:
                distortions[at] = distortion_db(cepstra, goal)
        return score_attempts(self.system, voiceprints, attempts) | {
            "identified": np.array([one.identified for one in heard]),
            "distortion_db": distortions,
        }
