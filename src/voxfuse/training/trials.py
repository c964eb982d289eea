"""Calibration trials among held-out speakers, across sessions, lengths and channels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from voxfuse.matchers.base import Pairs
from voxfuse.system.extractor import Extractor
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Bools, Floats, Ints, Strings

KNOWN, QUESTIONED = "known", "questioned"
"""The `channel` of an item that stands for one side of a case."""
_CHANNEL_SHARES = {"original": 0.45, "room": 0.2, "line": 0.35}
_SEVERAL = 0.15
_MODEL_SHARES = {"whole": 0.45, "excerpt": 0.17, "passage": 0.23, "several": _SEVERAL}
_PROBE_SHARES = {"whole": 0.45, "excerpt": 0.27, "passage": 0.28, "several": 0.0}
_TARGET_SHARE = 0.3
_MOST_FILES = 8


@dataclass(frozen=True, eq=False)
class TrialSide:
    """One side of a trial."""

    voiceprint: Voiceprint
    speaker: int
    session: int
    """For `several` files, the session that they avoid, and that their targets come from."""
    call: int
    channel: str
    length: str


def pooled_items(
    items: Sequence[TrialSide], extractor: Extractor, random: np.random.Generator
) -> Iterator[TrialSide]:
    """Yield each call's files as one long passage, and enrolments of several files."""
    speakers: dict[tuple[int, str], list[TrialSide]] = defaultdict(list)
    for item in items:
        if item.length == "whole":
            speakers[item.speaker, item.channel].append(item)
    for own in speakers.values():
        for first in {item.call: item for item in own}.values():
            yield from passages([item for item in own if item.call == first.call], extractor)
            others = [item.voiceprint for item in own if item.session != first.session]
            if len(others) > 1:
                rows = random.permutation(len(others))[: random.integers(2, _MOST_FILES + 1)]
                model = extractor.pool([others[row] for row in rows])
                yield replace(first, voiceprint=model, length="several")


def passages(items: Sequence[TrialSide], extractor: Extractor) -> Iterator[TrialSide]:
    """Yield the files of each call that has several, joined."""
    calls: dict[int, list[TrialSide]] = defaultdict(list)
    for item in items:
        calls[item.call].append(item)
    for call in calls.values():
        if len(call) > 1:
            joined = extractor.join([item.voiceprint for item in call])
            yield replace(call[-1], voiceprint=joined, length="passage")


def draw_trials(
    items: Sequence[TrialSide], sexes: Sequence[str], count: int, random: np.random.Generator
) -> Pairs:
    """Draw both classes with the same mix of conditions, so that a condition is no evidence.

    Targets cross sessions. Impostors have the model's sex, where the corpus gives it.
    """
    rules = _Rules.of(items, sexes)
    as_model, as_probe = (_chances(items, one) for one in (_MODEL_SHARES, _PROBE_SHARES))
    drawn = []
    for speaker in (everyone := np.unique(rules.speakers)):
        own, impostors = rules.speakers == speaker, rules.impostors(speaker)
        for others, share in ((own, _TARGET_SHARE), (impostors, 1 - _TARGET_SHARE)):
            size = round(share * count / len(everyone))
            models = _draw(as_model * own, 4 * size, random)
            probes = _draw(as_probe * others, 4 * size, random)
            fair = ~own[probes] | rules.apart(models, probes)
            # Rejection is likelier for several files, so both classes take the same share of them.
            kept = [
                np.flatnonzero(fair & (rules.several[models] == kind))[: round(size * part)]
                for kind, part in ((True, _SEVERAL), (False, 1 - _SEVERAL))
            ]
            drawn.append(np.column_stack([models, probes])[np.concatenate(kept)])
    return Pairs(*np.unique(np.concatenate(drawn), axis=0).T)


def cross_trials(
    items: Sequence[TrialSide], sexes: Sequence[str], count: int, random: np.random.Generator
) -> Pairs:
    """Pair the `known` items with the `questioned` ones, thinned to about `count` trials.

    A model gets impostors in proportion to its targets, so that its condition is no evidence.
    """
    rules = _Rules.of(items, sexes)
    asked = np.array([item.channel == QUESTIONED for item in items])
    models = np.flatnonzero(~asked)
    owns = (np.flatnonzero(asked & (rules.speakers == rules.speakers[at])) for at in models)
    targets = [own[rules.apart(at, own)] for at, own in zip(models, owns, strict=True)]
    sizes = np.array(list(map(len, targets)))
    weights = np.where(sizes, sizes, np.median(sizes[sizes > 0]))
    kept = min(1, _TARGET_SHARE * count / sizes.sum())
    pairs = []
    for model, own, weight in zip(models, targets, weights / weights.sum(), strict=True):
        impostors = np.flatnonzero(rules.impostors(rules.speakers[model], among=asked))
        impostors = random.permutation(impostors)[: round((1 - _TARGET_SHARE) * count * weight)]
        pairs += [(model, probe) for probe in (*own[random.random(len(own)) < kept], *impostors)]
    return Pairs(*np.array(pairs).T)


@dataclass(frozen=True, eq=False)
class _Rules:
    """Which items may meet in a trial. Each array has a value for each item."""

    speakers: Ints
    sessions: Ints
    several: Bools
    sexes: Strings

    @classmethod
    def of(cls, items: Sequence[TrialSide], sexes: Sequence[str]) -> Self:
        speakers, sessions = np.array([(item.speaker, item.session) for item in items]).T
        several = np.array([item.length == "several" for item in items])
        return cls(speakers, sessions, several, np.array(sexes)[speakers])

    def apart(self, models: Ints | np.intp, probes: Ints) -> Bools:
        """Whether a speaker's model holds nothing of the session of their probe."""
        return (self.sessions[models] == self.sessions[probes]) == self.several[models]

    def impostors(self, speaker: int, among: Bools | bool = True) -> Bools:
        own = self.speakers == speaker
        alike = among & ~own & (self.sexes == self.sexes[own][0])
        return alike if alike.any() else among & ~own


def _chances(items: Sequence[TrialSide], shares: dict[str, float]) -> Floats:
    kinds = [f"{item.speaker} {item.channel} {item.length}" for item in items]
    _, kind, counts = np.unique(kinds, return_inverse=True, return_counts=True)
    return np.array([_CHANNEL_SHARES[i.channel] * shares[i.length] for i in items]) / counts[kind]


def _draw(weights: Floats, size: int, random: np.random.Generator) -> Ints:
    return random.choice(len(weights), size, p=weights / weights.sum())
