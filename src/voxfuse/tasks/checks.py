"""What a reader should know about the recordings of a comparison."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.features.audio_fingerprint import same_audio
from voxfuse.matchers.base import Pairs
from voxfuse.system.extraction import Extraction
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint

_CLIPPED_SHARE, _LOW_SNR_DB, _LITTLE_SPEECH_S = 0.005, 10, 1.5
_ODD_LOG10_LR = -1.0


def without_voice(system: System, heard: list[Extraction], model: Voiceprint) -> list[str]:
    """Say where a face stands in for a voice, or raise if there is nothing to compare."""
    probe = heard[-1].voiceprint
    short = [
        system.extractor.shortfall(one.name, one.quality)
        for one in heard
        if one.quality.seconds and not one.voiceprint.has_voice
    ]
    if not model.comparable(probe):
        cause = "one side has only a voice and the other only a face, so nothing can be compared"
        if short:
            raise TooLittleSpeechError(f"{short[0]}; {cause}")
        raise InputError(f"{heard[0].name} and {heard[-1].name}: {cause}")
    if model.has_voice and probe.has_voice:
        return [f"{one}: only its face is used" for one in short]
    return [*short, "the result rests on the faces alone, as there are not two voices to compare"]


def without_repeats(given: list[Extraction]) -> tuple[list[Extraction], list[str]]:
    """Counting the same audio twice would overstate how well the speaker is known."""
    repeats: dict[Extraction, str] = {}
    longest_first = sorted(given, key=lambda one: -one.quality.speech_seconds)
    for longer, shorter in combinations(longest_first, 2):
        if longer not in repeats and same_audio(
            longer.audio_fingerprint, shorter.audio_fingerprint
        ):
            repeats[shorter] = f"{shorter.name} repeats {longer.name}: left out"
    return [one for one in given if one not in repeats], list(repeats.values())


def mismatched_enrolments(system: System, enrolled: list[Extraction]) -> Iterator[str]:
    if len(enrolled) < 2:
        return
    voiceprints = [one.voiceprint for one in enrolled]
    count = len(enrolled)
    ratios = system.score(voiceprints, voiceprints, Pairs.all(count, count)).log10_lr
    others = ratios.reshape(count, count)[~np.eye(count, dtype=bool)].reshape(count, -1)
    for one, against in zip(enrolled, others, strict=True):
        if (against <= max(_ODD_LOG10_LR, system.fusion.bounds[0])).mean() > 0.5:
            yield f"{one.name} does not sound like the other known recordings"


def quality_warnings(system: System, heard: Extraction) -> Iterator[str]:
    if heard.two_voices:
        yield heard.two_voices.advice(heard.name)
    quality, coverage = heard.quality, system.fusion.coverage
    outlier_scores = system.scorer.outlier_scores([heard.voiceprint])
    if unlike := [
        name for name, excess in coverage.excess(outlier_scores).items() if excess[0] > 0
    ]:
        yield (
            f"{heard.name} is unlike the calibration data in its {' and '.join(unlike)}, so "
            f"log10 LR is cut to {coverage.shrinkage(outlier_scores)[0]:.0%} or less of what "
            "it would be"
        )
    if quality.speech_seconds < _LITTLE_SPEECH_S:
        yield f"{heard.name} holds only {quality.speech_seconds:.1f} s of speech"
    if quality.snr_db < _LOW_SNR_DB:
        yield f"{heard.name} is noisy: its SNR is {quality.snr_db:.0f} dB"
    if quality.clipped_fraction > _CLIPPED_SHARE:
        yield f"{heard.name} is clipped in {quality.clipped_fraction:.1%} of its samples"
