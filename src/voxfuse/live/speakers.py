"""A stream without a claim: who speaks now."""

from itertools import count

import numpy as np

from voxfuse.io.recording import ANALYSIS_RATE, Audio
from voxfuse.io.text import FilePath
from voxfuse.live.latest_windows import CONTEXT_S, STEP_S, LatestWindows
from voxfuse.live.naming import Identify, VoiceName, VoiceNamer
from voxfuse.live.streams import LiveStream, StreamEvent
from voxfuse.live.tracking import VoiceTracker
from voxfuse.system.system import System
from voxfuse.types import Seconds


def stream(rate: int, *, system: System | FilePath | None = None) -> "SpeakerStream":
    """Follow who speaks in live audio. `Store.stream` also names those who are enrolled.

    Args:
        rate: The sample rate in Hz.
        system: As for `compare`.

    Returns:
        A stream. Its `add(samples)` and `finish()` return a `speaker` event for each change of the
        current voice. The events do not depend on the size of the chunks.

    Examples:
        >>> import soundfile
        >>> live = stream(16_000)
        >>> for who in ("john-1", "cori-1", "john-2"):
        ...     for chunk in soundfile.blocks(f"examples/{who}.flac", 320):
        ...         for event in live.add(chunk):
        ...             print(who, event.voice)
        john-1 voice1
        cori-1 voice2
        john-2 voice1
        >>> live.finish()
        []
    """
    return SpeakerStream(rate, System.load(system))


class SpeakerStream(LiveStream):
    """Gives a `speaker` event whenever the current voice or its name changes."""

    def __init__(self, rate: int, system: System, identify: Identify | None = None) -> None:
        super().__init__(rate, STEP_S)
        self._windows, self._tracker = LatestWindows(system.diarizer), VoiceTracker()
        self._namer = VoiceNamer(identify) if identify else None
        self._context = Audio(np.empty(0, np.float32), ANALYSIS_RATE)
        self._voices: dict[int, tuple[str, VoiceName]] = {}
        self._numbers = count(1)
        self._told: tuple[str, str | None] | None = None

    @property
    def pause_s(self) -> Seconds:
        return self.time - self._windows.end

    def _hear(self, step: Audio) -> list[StreamEvent]:
        return self._changes(is_last=False) if self._track(step) else []

    def _end(self, rest: Audio) -> list[StreamEvent]:
        return self._changes(is_last=True) if self._track(rest) or self._told else []

    def _track(self, step: Audio) -> bool:
        """Return whether there is new speech."""
        samples = np.r_[self._context.samples, step.samples][-round(CONTEXT_S * step.rate) :]
        self._context = Audio(samples, step.rate, step.span.end - len(samples) / step.rate)
        if latest := self._windows.add(self._recording(self._context)):
            self._tracker.add(latest)
        if self._namer:
            for window in latest:
                self._namer.keep(window, self._context)
        return bool(latest)

    def _changes(self, *, is_last: bool) -> list[StreamEvent]:
        if (label := self._tracker.voice) not in self._voices:
            known = self._tracker.known
            self._voices = {old: one for old, one in self._voices.items() if old in known}
            self._voices[label] = f"voice{next(self._numbers)}", VoiceName()
        voice, name = self._voices[label]
        if self._namer:
            like = self._recording(self._context)
            self._namer.look(name, self._tracker.windows_of(label), like, is_last=is_last)
        if self._told == (voice, name.speaker):
            return []
        self._told = voice, name.speaker
        return [StreamEvent("speaker", self.time, voice, name.speaker, name.log10_lr)]
