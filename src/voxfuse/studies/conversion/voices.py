"""All that the study needs of each voice, analysed once and kept for every pair and size."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxfuse.conversion.analysis import analyse
from voxfuse.conversion.distortion import MEL_CEPSTRA
from voxfuse.conversion.envelopes import envelope_lines
from voxfuse.conversion.mapping import log_f0_moments
from voxfuse.conversion.model import HarmonicSpeech
from voxfuse.conversion.parallel import listed
from voxfuse.conversion.sentences import Sentence, load_sentence
from voxfuse.errors import TooLittleSpeechError
from voxfuse.matchers.packing import nested, under
from voxfuse.models.gmm import Gmm
from voxfuse.studies import identifier
from voxfuse.studies.attacks import enrolled, probe_of
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.conversion.corpus import Voice
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Arrays, Floats, Hertz


@dataclass(frozen=True, eq=False)
class Analyses:
    training: list[Sentence]
    tests: list[HarmonicSpeech]
    lines: list[Floats]
    cepstra: list[Floats]
    """Like the lines, of each test sentence."""


@dataclass(frozen=True, eq=False)
class Enrolment:
    model: Gmm
    voiceprint: Voiceprint
    f0_hz: Hertz
    """The geometric mean in the training sentences."""
    speech_frames: int
    """How long the voice takes over the training sentences."""


def analyses_of(voice: Voice, kept: Checkpoints) -> Analyses:
    arrays = kept.stage(f"analyses {voice.name}", lambda: dict(_analyse(voice)))
    training, tests = range(len(voice.training)), range(len(voice.tests))
    return Analyses(
        [Sentence(**under(f"training {at}", arrays)) for at in training],
        [HarmonicSpeech(**under(f"test {at}", arrays)) for at in tests],
        [arrays[f"lines {at}"] for at in tests],
        [arrays[f"cepstra {at}"] for at in tests],
    )


def _analyse(voice: Voice) -> Iterator[tuple[str, Floats]]:
    for at, source in enumerate(voice.training):
        yield from nested(f"training {at}", vars(Sentence.of(load_sentence(source)))).items()
    for at, source in enumerate(voice.tests):
        sample = load_sentence(source)
        speech = analyse(sample.recording.parts[0])
        yield from nested(f"test {at}", vars(speech)).items()
        yield f"lines {at}", envelope_lines(speech)
        yield f"cepstra {at}", sample.derive(MEL_CEPSTRA)


def enrolment_of(voice: Voice, *, system: System, kept: Checkpoints, seed: int) -> Enrolment:
    arrays = kept.stage(f"enrolment {voice.name}", lambda: _enrol(voice, system, seed))
    training = analyses_of(voice, kept).training
    if not any(one.f0.any() for one in training):
        raise TooLittleSpeechError(f"there is no voiced speech in:{listed(voice.training)}")
    return Enrolment(
        Gmm(**under("identifier", arrays)),
        Voiceprint.from_arrays(under("system", arrays)),
        float(np.exp(log_f0_moments(training)[0])),
        sum(len(one.f0) for one in training),
    )


def _enrol(voice: Voice, system: System, seed: int) -> Arrays:
    samples = list(map(load_sentence, voice.enrolment))
    probes = [probe for sample in samples if (probe := probe_of(system, sample))]
    if not probes:
        raise TooLittleSpeechError(
            f"the system needs {system.recipe.min_speech_s:g} s of speech in a recording, and so "
            f"cannot enrol any of:{listed(voice.enrolment)}"
        )
    model = identifier.fit_model(np.concatenate(list(map(identifier.frames, samples))), seed=seed)
    mixture = {"weights": model.weights, "means": model.means, "variances": model.variances}
    return nested("identifier", mixture) | nested("system", enrolled(system, probes).to_arrays())
