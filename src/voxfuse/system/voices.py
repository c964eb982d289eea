"""The check that a recording holds one voice.

It always uses the package's own network, so that its error rates hold for every system.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np

from voxfuse.features.filterbank import Filterbank
from voxfuse.features.sample import Sample
from voxfuse.features.speech import SpeechDetection
from voxfuse.io.timeline import Span
from voxfuse.models.compensation import unit_length
from voxfuse.models.onnx_network import OnnxNetwork
from voxfuse.models.two_groups import best_split
from voxfuse.settings import Settings
from voxfuse.system.pretrained import read_model
from voxfuse.types import Floats

_WINDOW_FRAMES = 200
_LEAST_WINDOWS, _LEAST_SHARE = 3, 0.05
_MOST_LIKENESS = 0.7
"""No single speaker of 167 passages of training speech came under 0.72."""
_LISTED = 4


@dataclass(frozen=True, eq=False)
class Window:
    span: Span
    embedding: Floats


class VoiceWindows(Settings):
    """An embedding of every 2 s of speech; none if there are too few for two voices."""

    def compute(self, sample: Sample) -> list[Window]:
        parts, speech = sample.derive(Filterbank()), sample.derive(SpeechDetection())
        energies = speech.rows(parts)
        count = round(len(energies) / _WINDOW_FRAMES)
        if count < 2 * _LEAST_WINDOWS:
            return []
        times = np.concatenate([part.times[speech.covers(part.times)] for part in parts])
        return [
            Window(Span(*times[rows[[0, -1]]].round(1).tolist()), _network().embed(energies[rows]))
            for rows in np.array_split(np.arange(len(times)), count)
        ]


@dataclass(frozen=True)
class TwoVoices:
    """When each voice speaks, to within about a second."""

    first: tuple[Span, ...]
    second: tuple[Span, ...]

    def where(self) -> str:
        return f"one at about {_listed(self.first)}, and another at {_listed(self.second)}"

    def advice(self, name: str) -> str:
        one, other = (f"{name}@{_safest(turns)}" for turns in (self.first, self.second))
        return (
            f"{name} holds two voices: {self.where()}. Select one speaker, by time ({one} or "
            f"{other}) or by their turns (@turns.TextGrid:TIER or @who.rttm:SPEAKER)"
        )


def two_voices(windows: Sequence[Window]) -> TwoVoices | None:
    """Return the turns, if the windows of one recording clearly come from two people."""
    if not windows:
        return None
    vectors = unit_length(np.array([window.embedding for window in windows], float))
    split = best_split(vectors, least=max(_LEAST_WINDOWS, round(_LEAST_SHARE * len(windows))))
    if split is None or split.likeness > _MOST_LIKENESS:
        return None
    turns: tuple[list[Span], list[Span]] = [], []
    for voice, run in groupby(range(len(windows)), key=split.second.item):
        rows = list(run)
        turns[voice].append(Span(windows[rows[0]].span.start, windows[rows[-1]].span.end))
    return TwoVoices(*map(tuple, turns))


@cache
def _network() -> OnnxNetwork:
    return OnnxNetwork(read_model("voxfuse"), name="voxfuse")


def _listed(turns: Sequence[Span]) -> str:
    times = ", ".join(f"{turn.start:.0f}-{turn.end:.0f}" for turn in turns[:_LISTED])
    return f"{times} s" + (f" and {len(turns) - _LISTED} more" if len(turns) > _LISTED else "")


def _safest(turns: Sequence[Span]) -> str:
    """The longest turn, without the ends at which the other voice may still be heard."""
    turn = max(turns, key=lambda span: span.seconds)
    margin = min(1.0, turn.seconds / 4)
    return f"{turn.start + margin:.1f}-{turn.end - margin:.1f}"
