"""The voices, and each kind of attempt on them, put to the identifier and to the system."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial
from itertools import permutations
from pathlib import Path

import numpy as np

from voxfuse.conversion.analysis import analyse
from voxfuse.conversion.envelopes import envelope_lines
from voxfuse.conversion.mapping import SentencePair, log_f0_moments, train_on
from voxfuse.conversion.model import HarmonicSpeech
from voxfuse.conversion.modification import GREATEST_RATIO, LEAST_RATIO, Shift
from voxfuse.conversion.sentences import (
    MEL_CEPSTRA,
    Sentence,
    distortion_db,
    load_sentence,
    paired,
    recordings_in,
)
from voxfuse.conversion.synthesis import synthesise
from voxfuse.errors import InputError, TooLittleSpeechError, some_lines
from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import SpeechDetection
from voxfuse.io.corpora.catalogue import corpus_path
from voxfuse.io.corpora.corpus import Corpus
from voxfuse.io.recording import Recording
from voxfuse.io.source import Source, load_whole
from voxfuse.io.text import FilePath
from voxfuse.matchers.packing import nested, under
from voxfuse.models.gmm import Gmm
from voxfuse.studies import identifier
from voxfuse.studies.attacks import enrolled, score_attempts
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.tasks.diarization import read_located
from voxfuse.types import Arrays, Floats, Hertz

Pair = tuple[str, str]
"""A source voice and a target voice."""


@dataclass(frozen=True)
class Reader:
    """Each set holds the same sentences, in the same order, for every voice."""

    name: str
    sex: str
    training: tuple[Source, ...]
    enrolment: tuple[Source, ...]
    tests: tuple[Source, ...]

    @property
    def sources(self) -> tuple[Source, ...]:
        return (*self.training, *self.enrolment, *self.tests)


def read_voices(folder: FilePath, *, training: int, enrolment: int) -> dict[str, Reader]:
    """Read a corpus, or a folder of the two corpora `train` and `eval`.

    In the order of their names, sentences train the mappings, then enrol the voices. The tests
    are `eval`, or else the sentences that remain.
    """
    halves = [corpus_path(folder) / name for name in ("train", "eval")]
    divided = all(half.is_dir() for half in halves)
    corpora = [read_located(part) for part in (halves if divided else [Path(folder)])]
    names = sorted({name for corpus in corpora for name in corpus.speakers})
    if len(names) < 2:
        raise InputError(f"{folder}: holds only the voice {names[0]}; conversion needs two")
    first, *held_out = (_sentences(corpus, names) for corpus in corpora)
    used = training + enrolment
    if len(first[names[0]]) < used + (not divided):
        raise InputError(
            f"{corpora[0].name}: each voice needs {training} sentences to train the mappings and "
            f"{enrolment} to enrol{'' if divided else ', and more to test'}. Ask for fewer with "
            f"--sentences or --enrolment: {names[0]} has {len(first[names[0]])}:"
            f"{some_lines(first[names[0]])}"
        )
    sexes = {entry.speaker: entry.sex for corpus in corpora for entry in corpus if entry.sex}
    tests = held_out[0] if divided else {name: read[used:] for name, read in first.items()}
    return {
        name: Reader(name, sexes.get(name, ""), read[:training], read[training:used], tests[name])
        for name, read in first.items()
    }


def _sentences(corpus: Corpus, names: Sequence[str]) -> dict[str, tuple[Source, ...]]:
    voices = {name: [e.source for e in corpus if e.speaker == name] for name in names}
    return {name: tuple(read.values()) for name, read in paired(voices).items()}


def read_conversions(folder: FilePath, voices: Sequence[str]) -> dict[Pair, list[Source]]:
    """Sort the files `SOURCE_to_TARGET_*` and `SOURCE_to_TARGET/*` by their pair."""
    found: dict[Pair, list[Source]] = {}
    unknown = []
    for source in recordings_in(folder):
        path = source.path.relative_to(Path(folder).absolute())
        pairs = [pair for pair in permutations(voices, 2) if _is_named(path, "_to_".join(pair))]
        if len(pairs) == 1:
            found.setdefault(pairs[0], []).append(source)
        else:
            unknown.append(source)
    if unknown:
        raise InputError(
            f"cannot tell which voices these conversions are from and to:{some_lines(unknown)}\n"
            "Name them SOURCE_to_TARGET_SENTENCE, or put them in folders SOURCE_to_TARGET. "
            f"The voices are {', '.join(voices)}."
        )
    return found


def _is_named(path: Path, start: str) -> bool:
    return path.parts[0] == start or path.name.startswith((f"{start}_", f"{start}."))


@dataclass(frozen=True, eq=False)
class Analyses:
    training: list[Sentence]
    tests: list[HarmonicSpeech]
    lines: list[Floats]
    cepstra: list[Floats]
    """`lines` (line spectral frequencies) and `cepstra` have an entry for each test sentence."""


@dataclass(frozen=True, eq=False)
class EnrolledVoice:
    model: Gmm
    voiceprint: Voiceprint
    f0_hz: Hertz
    """The geometric mean in the training sentences."""
    speech_frames: int
    """The length of the training sentences' speech, in 10 ms frames."""


def analyses_of(voice: Reader, checkpoints: Checkpoints) -> Analyses:
    arrays = checkpoints.stage(f"analyses {voice.name}", lambda: dict(_analyse(voice)))
    training, tests = range(len(voice.training)), range(len(voice.tests))
    return Analyses(
        [Sentence(**under(f"training {index}", arrays)) for index in training],
        [HarmonicSpeech(**under(f"test {index}", arrays)) for index in tests],
        [arrays[f"lines {index}"] for index in tests],
        [arrays[f"cepstra {index}"] for index in tests],
    )


def _analyse(voice: Reader) -> Iterator[tuple[str, Floats]]:
    for index, source in enumerate(voice.training):
        yield from nested(f"training {index}", vars(Sentence.of(load_sentence(source)))).items()
    for index, source in enumerate(voice.tests):
        sample = load_sentence(source)
        speech = analyse(sample.recording.parts[0])
        yield from nested(f"test {index}", vars(speech)).items()
        yield f"lines {index}", envelope_lines(speech)
        yield f"cepstra {index}", sample.derive(MEL_CEPSTRA)


def enrolment_of(
    system: System, checkpoints: Checkpoints, seed: int, voice: Reader
) -> EnrolledVoice:
    arrays = checkpoints.stage(f"enrolment {voice.name}", lambda: _enrol(voice, system, seed))
    training = analyses_of(voice, checkpoints).training
    if not any(sentence.f0.any() for sentence in training):
        raise TooLittleSpeechError(f"there is no voiced speech in:{some_lines(voice.training)}")
    return EnrolledVoice(
        Gmm(**under("identifier", arrays)),
        Voiceprint.from_arrays(under("system", arrays)),
        float(np.exp(log_f0_moments(training)[0])),
        sum(len(sentence.f0) for sentence in training),
    )


def _enrol(voice: Reader, system: System, seed: int) -> Arrays:
    samples = list(map(load_sentence, voice.enrolment))
    probes = [probe for sample in samples if (probe := system.extractor.extract(sample).voice)]
    if not probes:
        raise TooLittleSpeechError(
            f"the system needs {system.recipe.min_speech_s:g} s of speech in a recording, and so "
            f"cannot enrol any of:{some_lines(voice.enrolment)}"
        )
    model = identifier.fit_model(np.concatenate(list(map(identifier.frames, samples))), seed=seed)
    voiceprint = enrolled(system, probes)
    return nested("identifier", asdict(model)) | nested("system", voiceprint.to_arrays())


GENUINE = "Genuine"
RESYNTHESISED = "Genuine, resynthesised"
IMPOSTOR = "Impostor, unconverted"
SHIFTED = "Pitch and tempo shifted"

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
class AttackTrials:
    """Called with a pair of voices, or with one voice twice for its natural speech."""

    voices: Mapping[str, Reader]
    enrolments: Mapping[str, EnrolledVoice]
    external: Mapping[str, Mapping[Pair, Sequence[Source]]]
    sizes: Sequence[int]
    system: System
    checkpoints: Checkpoints
    seed: int

    def __call__(self, pair: Pair) -> Outcomes:
        outcomes: Outcomes = {}
        stages = self._natural(pair[0]) if pair[0] == pair[1] else self._disguised(pair)
        for kind, voices, compute in stages:
            files = [source.digest() for source in self.external.get(kind, {}).get(voices, ())]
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
            attempts = self._synthesised(map(mapping, spoken.tests, spoken.lines))
            left_out = np.array([sentence.frames is None for sentence in sentences[:size]])
            return self._score(attempts, target, goals.cepstra) | {"left_out": left_out}

        def made_elsewhere(sources: Sequence[Source]) -> Arrays:
            attempts = [self._attempt(Sample(load_whole(file))) for file in sources]
            return self._score(attempts, target)

        yield SHIFTED, pair, shifted
        for size in self.sizes:
            yield converted(size), pair, partial(mapped, size)
        for kind, pairs in self.external.items():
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
