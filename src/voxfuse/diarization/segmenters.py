"""Segmenters say who is active in each frame, before anybody is recognised across a recording."""

from collections.abc import Iterable, Mapping
from typing import Literal, Protocol, TypeAlias

from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import SpeechDetection
from voxfuse.types import Bools, Floats


class Segmenter(Protocol):
    def activity(self, sample: Sample, times: Floats) -> Iterable[Bools]:
        """Return (frames, local speakers) for consecutive chunks, which cover the frames' `times`.

        A column stands for one speaker within its chunk only. Several are set where people overlap.
        """


class FixedWindows:
    """Takes all that the speech detector finds for one local speaker.

    Changes of speaker are then found only by clustering the fixed windows that are cut from it.
    """

    def activity(self, sample: Sample, times: Floats) -> Iterable[Bools]:
        return [sample.derive(SpeechDetection()).covers(times)[:, None]]


SegmenterName: TypeAlias = Literal["windows"]
SEGMENTERS: Mapping[SegmenterName, type[Segmenter]] = {"windows": FixedWindows}
