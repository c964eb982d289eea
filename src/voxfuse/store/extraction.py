"""Extraction for a store, whose own speech detector may be too old to tell speech from music."""

from collections.abc import Callable
from dataclasses import replace

from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import EnergyDetection, SpeechDetection
from voxfuse.io.photo import PhotoLike
from voxfuse.system.extractor import Extractable, Extraction, Extractor
from voxfuse.system.voiceprint import NO_VOICE


def extract(
    extractor: Extractor,
    recording: Extractable,
    *,
    face: PhotoLike | None = None,
    count_voices: bool = True,
    on_sample: Callable[[Sample], None] | None = None,
) -> Extraction:
    """Extract a recording. With an energy detector, the learned one must find enough speech too.

    That changes no voiceprint. `on_sample` gets each piece, with the learned detector.
    """
    doubted, seconds = isinstance(extractor.detector.settings, EnergyDetection), []

    def check(sample: Sample) -> None:
        if doubted:
            sample = Sample(sample.recording)
            seconds.append(sample.derive(SpeechDetection()).seconds)
        if on_sample:
            on_sample(sample)

    found = extractor.extract(recording, face=face, count_voices=count_voices, on_sample=check)
    if found.shortfall or not seconds or sum(seconds) >= extractor.min_speech_s:
        return found
    shortfall = extractor.shortfall(found.name, sum(seconds), found.quality.seconds)
    voiceless = replace(found.voiceprint, arrays={}, condition=NO_VOICE)
    return replace(found, voiceprint=voiceless, shortfall=shortfall)
