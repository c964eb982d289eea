"""Calibration trials among held-out speakers, across sessions, lengths and channels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from voxfuse.matchers.base import Pairs
from voxfuse.system.extractor import Extractor
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats, Ints

_CHANNEL_SHARES = {"original": 0.45, "room": 0.2, "line": 0.35}
_SEVERAL = 0.15
_MODEL_SHARES = {"whole": 0.45, "excerpt": 0.17, "passage": 0.23, "several": _SEVERAL}
_PROBE_SHARES = {"whole": 0.45, "excerpt": 0.27, "passage": 0.28, "several": 0.0}
_TARGET_SHARE = 0.3
_MOST_FILES = 8


@dataclass(frozen=True, eq=False)
class Item:
    """One side of a trial."""

    voiceprint: Voiceprint
    speaker: int
    session: int
    """For `several` files, the session that they avoid, and that their targets come from."""
    call: int
    channel: str
    length: str


def pooled_items(
    items: Sequence[Item], extractor: Extractor, random: np.random.Generator
) -> Iterator[Item]:
    """Yield each call's files as one long passage, and enrolments of several files."""
    speakers: dict[tuple[int, str], list[Item]] = defaultdict(list)
    for item in items:
        if item.length == "whole":
            speakers[item.speaker, item.channel].append(item)
    for own in speakers.values():
        for first in {item.call: item for item in own}.values():
            call = [item.voiceprint for item in own if item.call == first.call]
            if len(call) > 1:
                yield replace(first, voiceprint=extractor.join(call), length="passage")
            others = [item.voiceprint for item in own if item.session != first.session]
            if len(others) > 1:
                rows = random.permutation(len(others))[: random.integers(2, _MOST_FILES + 1)]
                model = extractor.pool([others[row] for row in rows])
                yield replace(first, voiceprint=model, length="several")


def draw_trials(
    items: Sequence[Item], sexes: Sequence[str], count: int, random: np.random.Generator
) -> Pairs:
    """Draw both classes with the same mix of conditions, so that a condition is no evidence.

    Targets cross sessions. Impostors have the model's sex, where the corpus gives it.
    """
    speakers, sessions = np.array([(item.speaker, item.session) for item in items]).T
    several = np.array([item.length == "several" for item in items])
    sex = np.array(sexes)[speakers]
    as_model, as_probe = (_chances(items, one) for one in (_MODEL_SHARES, _PROBE_SHARES))
    drawn = []
    for speaker in (everyone := np.unique(speakers)):
        own = speakers == speaker
        alike = ~own & (sex == sex[own][0])
        impostors = alike if alike.any() else ~own
        for others, share in ((own, _TARGET_SHARE), (impostors, 1 - _TARGET_SHARE)):
            size = round(share * count / len(everyone))
            models = _draw(as_model * own, 4 * size, random)
            probes = _draw(as_probe * others, 4 * size, random)
            fair = ~own[probes] | ((sessions[models] == sessions[probes]) == several[models])
            # Rejection is likelier for several files, so both classes take the same share of them.
            kept = [
                np.flatnonzero(fair & (several[models] == kind))[: round(size * part)]
                for kind, part in ((True, _SEVERAL), (False, 1 - _SEVERAL))
            ]
            drawn.append(np.column_stack([models, probes])[np.concatenate(kept)])
    return Pairs(*np.unique(np.concatenate(drawn), axis=0).T)


def _chances(items: Sequence[Item], shares: dict[str, float]) -> Floats:
    kinds = [f"{item.speaker} {item.channel} {item.length}" for item in items]
    _, kind, counts = np.unique(kinds, return_inverse=True, return_counts=True)
    return np.array([_CHANNEL_SHARES[i.channel] * shares[i.length] for i in items]) / counts[kind]


def _draw(weights: Floats, size: int, random: np.random.Generator) -> Ints:
    return random.choice(len(weights), size, p=weights / weights.sum())
