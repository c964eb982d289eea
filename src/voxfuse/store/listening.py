"""When a stream with a claim looks at its audio, whoever is claimed."""

from collections import deque
from dataclasses import dataclass, field

from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import SpeechDetector
from voxfuse.io.recording import Audio, Recording
from voxfuse.live.streams import joined
from voxfuse.types import Seconds

STEP_S: Seconds = 0.5
MOST_SPEECH_S: Seconds = 15.0
MOST_AUDIO_S: Seconds = 60.0
"""Time is up at either."""

_CONTEXT_STEPS = 3
"""The detector hears this many steps, to judge the last."""
_FIRST_LOOK_S: Seconds = 2.0
"""Of speech. In less, a replay could not be recognised."""
_LOOK_GROWTH = 1.35
"""Each look analyses all the audio again, so they come less and less often."""
_PIECE_SPEECH_S: Seconds = 1.0


@dataclass(eq=False)
class Listening:
    """Counts a stream's speech, and keeps its first minute and its latest second of speech."""

    detector: SpeechDetector
    speech_seconds: Seconds = field(default=0.0, init=False)
    pause_seconds: Seconds = field(default=0.0, init=False)
    seconds: Seconds = field(default=0.0, init=False)
    opening: list[Audio] = field(default_factory=list, init=False)
    """The steps of the first minute, from just before the first speech."""
    _context: deque[Audio] = field(default_factory=lambda: deque(maxlen=_CONTEXT_STEPS), init=False)
    _next_look_s: Seconds = field(default=_FIRST_LOOK_S, init=False)
    _piece: list[Audio] = field(default_factory=list, init=False)
    _piece_seconds: Seconds = field(default=0.0, init=False)

    @property
    def is_time_up(self) -> bool:
        return self.speech_seconds >= MOST_SPEECH_S or self.seconds >= MOST_AUDIO_S

    def add(self, step: Audio) -> tuple[Audio, ...]:
        """Take a step. Return a piece with a second of new speech, if this step completes one."""
        self._context.append(step)
        found = self.detector.compute(Sample(Recording("", joined(*self._context))))
        speech = sum(max(span.end - max(span.start, step.start), 0.0) for span in found.spans)
        if not self.speech_seconds:
            self.opening = [*self._context]
        elif self.seconds < MOST_AUDIO_S:
            self.opening.append(step)
        self.seconds += step.seconds
        self.speech_seconds += speech
        self.pause_seconds = 0.0 if speech else self.pause_seconds + step.seconds
        self._piece += [step] if speech else []
        self._piece_seconds += speech
        if self._piece_seconds < _PIECE_SPEECH_S:
            return ()
        piece, self._piece, self._piece_seconds = self._piece, [], 0.0
        return joined(*piece)

    def take_look(self) -> bool:
        """Return whether a look is due, and if so plan the next."""
        if is_due := self.speech_seconds >= self._next_look_s:
            self._next_look_s = _LOOK_GROWTH * self.speech_seconds
        return is_due
