"""The check that a recording holds one voice, by a system's own network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from voxfuse.features.sample import Sample
from voxfuse.features.speech import SpeechDetection
from voxfuse.io.timeline import Span
from voxfuse.matchers.base import Matcher
from voxfuse.matchers.embedding import EmbeddingMatcher, EmbeddingSettings
from voxfuse.models.compensation import unit_length
from voxfuse.system.notices import Notice, notice
from voxfuse.system.pretrained import load_network
from voxfuse.types import Bools, Floats

_WINDOW_FRAMES = 200
_LEAST_WINDOWS, _LEAST_SHARE = 3, 0.05
_MOST_COSINE = 0.7
"""Between the centres of two voices, unless the network's metadata gives `two_voices_cosine`."""
_LISTED = 4
_STARTS, _PASSES = 2, 5
_LEAST_WITHIN = 0.02


@dataclass(frozen=True, eq=False)
class Window:
    span: Span
    embedding: Floats


def checking_network(matchers: Mapping[str, Matcher[Any]]) -> EmbeddingMatcher:
    """Choose among a system's networks, or take the package's if it has none.

    One from `train-network` comes first: it is the fastest, and the limit was chosen for its kind.
    """
    networks = [matcher for matcher in matchers.values() if isinstance(matcher, EmbeddingMatcher)]
    networks.sort(key=lambda network: network.front_end != "voxfuse")
    return networks[0] if networks else _package_network()


@cache
def _package_network() -> EmbeddingMatcher:
    return load_network(EmbeddingSettings())


def voice_windows(sample: Sample, network: EmbeddingMatcher) -> list[Window]:
    """Embed every 2 s of speech; nothing if there are too few windows for two voices."""
    parts, speech = sample.derive(network.filterbank), sample.derive(SpeechDetection())
    energies = speech.rows(parts)
    count = round(len(energies) / _WINDOW_FRAMES)
    if count < 2 * _LEAST_WINDOWS:
        return []
    times = np.concatenate([part.times[speech.covers(part.times)] for part in parts])
    return [
        Window(Span(*times[rows[[0, -1]]].round(1).tolist()), network.embed(energies[rows]))
        for rows in np.array_split(np.arange(len(times)), count)
    ]


@dataclass(frozen=True)
class TwoVoices:
    """When each voice speaks, to within about a second."""

    first: tuple[Span, ...]
    second: tuple[Span, ...]

    def notice(self, name: str) -> Notice:
        return notice(
            "two_voices",
            name=name,
            first=_listed(self.first),
            second=_listed(self.second),
            first_selector=_selector(self.first),
            second_selector=_selector(self.second),
        )


def two_voices(windows: Sequence[Window], network: EmbeddingMatcher) -> TwoVoices | None:
    """Return the turns, if the windows of one recording clearly come from two people."""
    if not windows:
        return None
    vectors = unit_length(np.array([window.embedding for window in windows], float))
    split = best_split(vectors, least=max(_LEAST_WINDOWS, round(_LEAST_SHARE * len(windows))))
    limit = float(network.network.metadata.get("two_voices_cosine", _MOST_COSINE))
    if split is None or split.cosine > limit:
        return None
    turns: tuple[list[Span], list[Span]] = [], []
    for voice, run in groupby(range(len(windows)), key=split.second.item):
        rows = list(run)
        turns[voice].append(Span(windows[rows[0]].span.start, windows[rows[-1]].span.end))
    return TwoVoices(*map(tuple, turns))


def _listed(turns: Sequence[Span]) -> str:
    times = ", ".join(f"{turn.start:.0f}-{turn.end:.0f}" for turn in turns[:_LISTED])
    return f"{times} s" + (f" and {len(turns) - _LISTED} more" if len(turns) > _LISTED else "")


def _selector(turns: Sequence[Span]) -> str:
    """Select the longest turn, without the ends at which the other voice may still be heard."""
    turn = max(turns, key=lambda span: span.seconds)
    margin = min(1.0, turn.seconds / 4)
    return f"{turn.start + margin:.1f}-{turn.end - margin:.1f}"


@dataclass(frozen=True, eq=False)
class Split:
    second: Bools
    """Which vectors are not in the group of the first."""
    cosine: float
    """The mean cosine between the groups over that within them.

    It estimates the cosine of their centres, whatever the noise and the number of vectors.
    """


def best_split(vectors: Floats, *, least: int) -> Split | None:
    """Run 2-means from the first principal components. Each group needs `least` vectors, from 2."""
    if len(vectors) < 2 * least:
        return None
    centred = vectors - vectors.mean(axis=0)
    starts = np.linalg.svd(centred, full_matrices=False)[0].T[:_STARTS] > 0
    splits = [
        Split(side != side[0], _centre_cosine(vectors[side], vectors[~side]))
        for side in (_two_means(centred, start) for start in starts)
        if least <= side.sum() <= len(side) - least
    ]
    return min(splits, key=lambda split: split.cosine, default=None)


def _two_means(vectors: Floats, side: Bools) -> Bools:
    for _ in range(_PASSES):
        if side.all() or not side.any():
            break
        one, other = vectors[side].mean(axis=0), vectors[~side].mean(axis=0)
        side = (vectors - (one + other) / 2) @ (one - other) > 0
    return side


def _centre_cosine(first: Floats, second: Floats) -> float:
    def within(group: Floats) -> float:
        total, count = group.sum(axis=0), len(group)
        return max((total @ total - count) / (count * (count - 1)), _LEAST_WITHIN)

    return float(first.mean(axis=0) @ second.mean(axis=0) / np.sqrt(within(first) * within(second)))
