"""What a mapping learns from: two voices' readings of one sentence, frame against frame."""

from dataclasses import dataclass

import numpy as np

from voxfuse.conversion.all_pole import ORDER, line_frequencies
from voxfuse.conversion.analysis import analyse
from voxfuse.conversion.envelopes import envelope_lines
from voxfuse.conversion.model import STEP, harmonic_rms
from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.features.cepstra import SpectralFeatures
from voxfuse.features.filterbank import Filterbank
from voxfuse.features.sample import Sample
from voxfuse.features.speech import SpeechDetection
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.io.source import Source, load_whole
from voxfuse.models.compensation import unit_length
from voxfuse.models.dtw import warp
from voxfuse.types import Floats, Seconds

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
    """Its line frequencies, then the natural log of its RMS over that of the harmonics."""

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
    sample = Sample(load_whole(source, longest_s=LONGEST_S, what="a sentence"))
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
