"""Parallel sentences: pairing two voices' recordings by name, and aligning them frame by frame."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxfuse.conversion.analysis import analyse
from voxfuse.conversion.envelopes import ORDER, envelope_lines, line_frequencies
from voxfuse.conversion.model import STEP, harmonic_rms
from voxfuse.errors import InputError, TooLittleSpeechError, some_lines
from voxfuse.features.filterbank import Filterbank
from voxfuse.features.sample import Sample
from voxfuse.features.spectral.cepstra import SpectralFeatures
from voxfuse.features.speech.detection import EnergyDetection, SpeechDetection, SpeechDetector
from voxfuse.io.corpora.folders import list_folder
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.io.source import Source, load_whole
from voxfuse.io.text import FilePath
from voxfuse.models.compensation import unit_length
from voxfuse.models.dtw import warp
from voxfuse.types import Decibels, Floats, Seconds


def recordings_in(folder: FilePath) -> list[Source]:
    """List the audio files in and below a folder, but for hidden ones."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: is not a folder")
    if not (found := list_folder(Path(folder)).complete()):
        raise InputError(f"{folder}: holds no audio files")
    return found


def _by_sentence(voice: str, recordings: Iterable[Source]) -> dict[str, Source]:
    """Name each sentence as its file, less the suffix and a leading `VOICE_` or `VOICE-`."""
    sentences: dict[str, Source] = {}
    prefix = Path(voice).absolute().name
    for source in recordings:
        name = source.path.stem
        name = name[len(prefix) + 1 :] if name.startswith((f"{prefix}_", f"{prefix}-")) else name
        if name in sentences:
            raise InputError(f"{sentences[name]} and {source} are both the sentence {name!r}")
        sentences[name] = source
    return dict(sorted(sentences.items()))


def paired(voices: Mapping[str, Iterable[Source]]) -> dict[str, dict[str, Source]]:
    """Return each voice's recordings by sentence. Every voice must have every sentence."""
    read = {voice: _by_sentence(voice, recordings) for voice, recordings in voices.items()}
    lone = [
        f"{source} has no partner in {', '.join(lacking)}"
        for sentences in read.values()
        for name, source in sentences.items()
        if (lacking := [voice for voice, others in read.items() if name not in others])
    ]
    if lone:
        raise InputError(
            f"the sentences do not pair up:{some_lines(lone)}\n"
            "Give a sentence the same file name in every voice, or take it out."
        )
    return read


LONGEST_S: Seconds = 60
"""Aligning takes memory in proportion to the square of the length."""
_ALIGNED_ON = SpectralFeatures(coefficients=(0, 12), derivatives=0)
_CONTEXT_FRAMES = 8
_OTHER_WORDS = 0.92
"""Different words align about as badly as a sentence played backwards. Past this share of that
distance, two recordings are taken to hold different words."""


@dataclass(frozen=True, eq=False)
class Sentence:
    """One row for every 10 ms of speech. All but the cepstra are 0 where it is unvoiced."""

    cepstra: Floats
    """Standardised within the sentence, which takes out much of the voice."""
    f0: Floats
    lines: Floats
    noise: Floats
    """The noise's line frequencies, then the natural log of its RMS over that of the harmonics."""

    @classmethod
    def of(cls, sample: Sample) -> "Sentence":
        (audio,), (bank,) = sample.recording.parts, sample.derive(Filterbank())
        speech, cepstra = analyse(audio), sample.derive(_ALIGNED_ON)
        voiced = speech.voiced
        lines, noise = np.zeros((len(voiced), ORDER)), np.zeros((len(voiced), ORDER + 1))
        lines[voiced] = envelope_lines(speech)
        noise[voiced, :ORDER] = line_frequencies(speech.noise_filters[voiced])
        noise[voiced, ORDER] = np.log(
            (speech.noise_rms[voiced] + 1e-9) / (harmonic_rms(speech.amplitudes[voiced]) + 1e-9)
        )
        times = bank.times[sample.derive(SpeechDetection()).covers(bank.times)] - audio.start
        rows = np.rint(times * ANALYSIS_RATE / STEP).astype(int)
        return cls(cepstra / cepstra.std(axis=0), speech.f0[rows], lines[rows], noise[rows])


def load_sentence(source: Source) -> Sample:
    """Load a sentence with the energy detector, which keeps the weak ends that alignment needs."""
    recording = load_whole(source, longest_s=LONGEST_S, what="a sentence")
    sample = Sample(recording, SpeechDetector.of(EnergyDetection()))
    if len(sample.recording.parts) > 1:
        raise InputError(f"{source}: a sentence is one stretch; cut the recording into sentences")
    if not sample.derive(SpeechDetection()).spans:
        raise TooLittleSpeechError(f"{source}: no speech was found")
    return sample


def aligned(source: Sentence, target: Sentence) -> Floats | None:
    """Return both voices' lines and the target's noise side by side, for pairs of voiced frames.

    Returns None if the two do not seem to hold the same words.
    """
    frames = _in_context(source.cepstra)
    path, backwards = (warp(frames, _in_context(target.cepstra[::way])) for way in (1, -1))
    if path.distance > _OTHER_WORDS * backwards.distance:
        return None
    voiced = (source.f0[path.first] > 0) & (target.f0[path.second] > 0)
    first, second = path.first[voiced], path.second[voiced]
    return np.hstack([source.lines[first], target.lines[second], target.noise[second]])


def _in_context(cepstra: Floats) -> Floats:
    """Unit vectors that stress the spectrum's broad shape, and where it comes from and goes."""
    weighted = cepstra / (2 + np.arange(cepstra.shape[1], dtype=np.float32))
    padded = np.pad(weighted, ((_CONTEXT_FRAMES, _CONTEXT_FRAMES), (0, 0)), "edge")
    return unit_length(np.hstack([padded[: len(cepstra)], weighted, padded[-len(cepstra) :]]))


MEL_CEPSTRA = SpectralFeatures(
    filterbank=Filterbank(bands=40), coefficients=(1, 24), derivatives=0, subtract_mean=False
)


def distortion_db(first: Floats, second: Floats) -> Decibels:
    """Return the RMS difference of two sets of `MEL_CEPSTRA` across the bands, along their warp."""
    return float(
        10 / np.log(10) * warp(first, second).distance / np.sqrt(MEL_CEPSTRA.filterbank.bands)
    )
