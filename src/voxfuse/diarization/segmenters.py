"""Segmenters say who is active in each frame, before anybody is recognised across a recording."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar, Literal, Protocol, TypeAlias, get_args

import numpy as np

from voxfuse.diarization.model_file import read_or_download
from voxfuse.errors import InputError, VoxfuseError
from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import SpeechDetection
from voxfuse.inference import open_session
from voxfuse.io.recording import ANALYSIS_RATE, Recording
from voxfuse.runtime.workers import worker_count
from voxfuse.types import Floats, Ints, Progress, Seconds, no_progress

SegmenterName: TypeAlias = Literal["pyannote", "windows"]
NetworkMap: TypeAlias = Callable[[Recording, Callable[..., Floats], list[Any]], Iterable[Floats]]
"""Applies a network to its inputs from a piece, perhaps on threads and with a progress bar."""

FRAME_S: Seconds = 0.01
_FRAME_SAMPLES = round(FRAME_S * ANALYSIS_RATE)
_CHUNK_FRAMES = 1000
_HOP_FRAMES = 500
_LEAST_CHUNK_FRAMES = 100
_CHUNKS_PER_BATCH = 4
_MOST_THREADS = 4
"""Each holds about 70 MB for its batch."""
_AROUND_SPEECH_S: Seconds = 1.5
"""The model hears only the detector's speech, and this much on each side."""
_OUTPUT_STEP_SAMPLES = 270
_OUTPUT_WIDTH_SAMPLES = 991
_SPEAKERS_OF_CLASSES = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32
)


def in_turn(
    piece: Recording, network: Callable[..., Floats], inputs: list[Any]
) -> Iterable[Floats]:
    return map(network, inputs)


@contextmanager
def on_threads(jobs: int | None, progress: Progress = no_progress) -> Iterator[NetworkMap]:
    """Give a `NetworkMap` with so many threads, or one for each core up to 4."""
    with ThreadPoolExecutor(jobs or min(worker_count(None), _MOST_THREADS)) as threads:

        def run(
            piece: Recording, network: Callable[..., Floats], inputs: list[Any]
        ) -> Iterator[Floats]:
            start, end = piece.parts[0].start, piece.parts[-1].span.end
            for done, output in enumerate(threads.map(network, inputs), 1):
                progress(f"Minutes {start // 60:.0f} to {math.ceil(end / 60)}", done, len(inputs))
                yield output

        yield run


@dataclass(frozen=True, eq=False)
class Chunk:
    """A stretch within which a segmenter tells speakers apart. Chunks may overlap."""

    frames: Ints
    activity: Floats
    """(frames, local speakers): the probability that each is speaking."""


class Segmenter(Protocol):
    name: ClassVar[SegmenterName]

    def chunks(self, sample: Sample, times: Floats, run: NetworkMap) -> list[Chunk]:
        """Return the chunks of the frames at these `times`. Speech outside them is anybody's."""


@dataclass(frozen=True)
class FixedWindows:
    """Tells nobody apart, so changes of speaker are found only by clustering fixed windows."""

    name: ClassVar[SegmenterName] = "windows"
    cause: str = ""
    """Why it stands in for the segmentation model; empty if it was chosen."""

    def chunks(self, sample: Sample, times: Floats, run: NetworkMap) -> list[Chunk]:
        return []


@dataclass(frozen=True, eq=False)
class SegmentationModel:
    """pyannote's segmentation 3.0, which follows three speakers through 10 s, two at a time."""

    name: ClassVar[SegmenterName] = "pyannote"
    model: bytes = field(repr=False)

    def chunks(self, sample: Sample, times: Floats, run: NetworkMap) -> list[Chunk]:
        speech = sample.derive(SpeechDetection()).widened(_AROUND_SPEECH_S)
        frames = np.flatnonzero(speech.covers(times))
        if not (size := min(len(frames), _CHUNK_FRAMES)):
            return []
        count = 1 + int(np.ceil((len(frames) - size) / _HOP_FRAMES))
        starts = np.linspace(0, len(frames) - size, count).astype(int)
        cuts = [frames[start : start + size] for start in starts]

        def activity(batch: list[Ints]) -> Floats:
            return self._activity(
                np.array([_samples(sample.recording, times[cut]) for cut in batch])
            )

        batches = [cuts[at : at + _CHUNKS_PER_BATCH] for at in range(0, count, _CHUNKS_PER_BATCH)]
        found = (one for batch in run(sample.recording, activity, batches) for one in batch)
        return [Chunk(*pair) for pair in zip(cuts, found, strict=True)]

    def _activity(self, samples: Floats) -> Floats:
        """Return (chunks, frames, 3) for (chunks, samples)."""
        lacking = max(_LEAST_CHUNK_FRAMES * _FRAME_SAMPLES - samples.shape[1], 0)
        padded = np.pad(samples, ((0, 0), (0, lacking)))[:, None]
        (log_shares,) = _session(self.model).run(None, {"input_values": padded})
        middles = np.arange(_FRAME_SAMPLES / 2, samples.shape[1], _FRAME_SAMPLES)
        nearest = np.rint((middles - _OUTPUT_WIDTH_SAMPLES / 2) / _OUTPUT_STEP_SAMPLES).astype(int)
        return np.exp(log_shares.take(nearest, axis=1, mode="clip")) @ _SPEAKERS_OF_CLASSES


@lru_cache(maxsize=1)
def _session(model: bytes) -> Any:
    return open_session(model, name="the segmentation model")


def _samples(recording: Recording, times: Floats) -> Floats:
    """Join the samples of the frames at these times, from any of the recording's parts."""
    owners = np.searchsorted([part.start for part in recording.parts], times) - 1
    joined, offsets = [], np.arange(_FRAME_SAMPLES) - _FRAME_SAMPLES // 2
    for owner in np.unique(owners):
        part = recording.parts[owner]
        middles = np.rint((times[owners == owner] - part.start) * part.rate).astype(int)
        joined.append(part.samples[middles[:, None] + offsets].ravel())
    return np.concatenate(joined, dtype=np.float32)


def open_segmenter(name: SegmenterName) -> Segmenter:
    """Return the segmenter that `$VOXFUSE_SEGMENTER` or else `name` asks for, or fixed windows."""
    if (asked := os.environ.get("VOXFUSE_SEGMENTER") or name) not in get_args(SegmenterName):
        raise InputError(f"VOXFUSE_SEGMENTER is {asked!r}; set it to pyannote or windows")
    try:
        return FixedWindows() if asked == "windows" else SegmentationModel(read_or_download())
    except VoxfuseError as error:
        return FixedWindows(str(error))
