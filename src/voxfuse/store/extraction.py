"""Extraction for a store, whose own speech detector may be too old to tell speech from music."""

from collections.abc import Callable

from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import default_detector
from voxfuse.io.photo import PhotoLike
from voxfuse.system.extraction import Extraction
from voxfuse.system.extractor import Extractable, Extractor


def extract(
    extractor: Extractor,
    recording: Extractable,
    *,
    face: PhotoLike | None = None,
    count_voices: bool = True,
    on_sample: Callable[[Sample], None] | None = None,
) -> Extraction:
    """Extract a recording. With an energy detector, the learned one must find enough speech too.

    `on_sample` gets each piece, with the learned detector.
    """
    hear = on_sample and (lambda sample: on_sample(default_detector().applied_to(sample)))
    return extractor.extract(
        recording, face=face, count_voices=count_voices, confirm_speech=True, on_sample=hear
    )
