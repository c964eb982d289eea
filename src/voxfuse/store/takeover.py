"""Noticing that another voice has taken over a stream."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from voxfuse.features.sample import Sample
from voxfuse.io.recording import Recording
from voxfuse.system.registry import PACKAGED
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats

_WINDOW_PIECES = 3
_ENROLLED_PIECES = 2
"""For how many pieces the enrolled voice counts."""
_LEAST_PIECES = 6
"""Without an enrolled voice, this many make the reference."""
_PRIOR_COSINE = 0.7
_PRIOR_WINDOWS = 2
"""The usual cosine starts from that, which counts for so many windows."""


@dataclass(eq=False)
class TakeoverWatch:
    """Compares the latest few pieces of speech with the voice so far, by the cosine of vectors.

    How near one person stays to themselves depends on the room, the line and the person. So a
    takeover is a fall from the stream's own usual cosine, by more than `least_fall`.
    """

    least_fall: float
    _reference: Floats = field(default_factory=lambda: np.zeros(1), init=False)
    _pieces_needed: int = field(default=_LEAST_PIECES, init=False)
    _window: deque[tuple[Floats, float | None]] = field(default_factory=deque, init=False)
    """Each piece, with the cosine of any window that it ended."""
    _cosine_sum: float = field(default=_PRIOR_WINDOWS * _PRIOR_COSINE, init=False)
    _windows: int = field(default=_PRIOR_WINDOWS, init=False)
    _is_away: bool = field(default=False, init=False)

    def learn(self, piece: Floats) -> None:
        """Take a piece that is known to be of the voice."""
        self._reference = self._reference + piece
        self._pieces_needed -= 1

    def learn_enrolled(self, vector: Floats) -> None:
        self._reference = self._reference + _ENROLLED_PIECES * vector
        self._pieces_needed = 0

    def add(self, piece: Floats) -> bool:
        """Take the next piece, and return whether another voice has just taken over."""
        if self._pieces_needed > 0:
            self.learn(piece)
            return False
        if len(self._window) < _WINDOW_PIECES - 1:
            self._window.append((piece, None))
            return False
        latest = np.sum([piece, *(earlier for earlier, _ in self._window)], axis=0)
        cosine = latest @ self._reference / np.linalg.norm(latest) / np.linalg.norm(self._reference)
        is_away = bool(cosine < self._cosine_sum / self._windows - self.least_fall)
        if is_away != self._is_away:
            # The next turn needs speech of its own, so that a cosine at the limit does not flutter.
            self._window.clear()
            self._is_away = is_away
            return is_away
        self._window.append((piece, float(cosine)))
        oldest, its_cosine = self._window.popleft()
        if not is_away:
            self.learn(oldest)
            if its_cosine is not None:
                self._cosine_sum, self._windows = self._cosine_sum + its_cosine, self._windows + 1
        return False


def watching_system(system: System) -> System:
    """Return this system if it searches by a speaker network, and else the package's."""
    name = system.search_matcher
    has_network = name and system.recipe.matchers[name].kind == "embedding"
    return system if has_network else System.load(PACKAGED)


def piece_voice(system: System, piece: Recording) -> Voiceprint | None:
    """Extract only what a `watching_system` needs for a search vector."""
    return system.extractor.extract(Sample(piece), cues=[str(system.search_matcher)]).voice
