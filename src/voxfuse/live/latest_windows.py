"""Embedding the latest speech of a stream, in windows like those of a whole recording."""

from dataclasses import dataclass, replace

import numpy as np

from voxfuse.diarization.diarizer import Diarizer
from voxfuse.diarization.segmenters import FRAME_S, FixedWindows
from voxfuse.features.sample import Sample
from voxfuse.io.recording import Recording
from voxfuse.io.timeline import Span
from voxfuse.types import Floats, Seconds

STEP_S: Seconds = 0.4
CONTEXT_S: Seconds = 6 * STEP_S
"""What the speech detector hears at each step."""

_WINDOW_S: Seconds = 1.5
_FULL_WINDOW_S = _WINDOW_S - STEP_S
_FULL_HOP_S = 1.5 * STEP_S
"""A window grows until it has the full length, and adds this much to the one before it."""
_LEAST_GROWTH_S: Seconds = 0.1
"""The end of a stretch moves by less as the detector hears what follows it."""


@dataclass(frozen=True, eq=False)
class LiveWindow:
    span: Span
    seconds: Seconds
    """The speech that no earlier window holds."""
    replaces_last: bool
    """Whether it is the last window, grown longer."""
    vector: Floats
    spectrum: Floats
    cepstra: Floats
    """Of the frames that were not heard before."""


class LatestWindows:
    """Follows the speech with one window, and begins another when that is full or at a pause.

    The segmentation model is not used, since it costs too much to run at every step.
    """

    def __init__(self, diarizer: Diarizer) -> None:
        self._diarizer = replace(diarizer, wanted=FixedWindows())
        self._last = Span(-1, 0)
        self._end_before: Seconds = 0

    @property
    def end(self) -> Seconds:
        """Of the speech so far."""
        return self._last.end

    def add(self, context: Recording) -> list[LiveWindow]:
        """Take the last `CONTEXT_S` of the stream, and return the windows with new speech."""
        older = Span(-1, context.parts[-1].span.end - _WINDOW_S)
        speech, found = self._diarizer.embed(Sample(context), ignored=(older,)), []
        for vector, spectrum, size, after in zip(
            speech.vectors, speech.spectra, speech.sizes, speech.sizes.cumsum(), strict=True
        ):
            times, last = speech.times[after - size : after], self._last
            span = Span(float(times[0]), float(times[-1]) + FRAME_S)
            if span.end < last.end + _LEAST_GROWTH_S:
                continue
            is_full = last.seconds >= _FULL_WINDOW_S and last.end - self._end_before >= _FULL_HOP_S
            if not (replaces_last := span.start < last.end and not is_full):
                self._end_before = last.end
            self._last = span
            seconds = span.end - max(span.start, self._end_before)
            cepstra = speech.cepstra[after - size : after][times >= last.end]
            window = vector.copy(), spectrum.astype(np.float32), cepstra
            found.append(LiveWindow(span, seconds, replaces_last, *window))
        return found
