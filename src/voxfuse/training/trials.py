"""Calibration trials among held-out speakers, across sessions, lengths and channels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from voxfuse.errors import TooLittleSpeechError
from voxfuse.matchers.base import Pairs
from voxfuse.system.extractor import Extractor
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.training.plan import MIN_HELD_OUT, Plan, crosses_sessions
from voxfuse.types import Bools, Floats, Ints, Strings

KNOWN, QUESTIONED = "known", "questioned"
"""The `channel` of a trial side that stands for one side of a case."""
SHARED = "shared"
"""The `channel` of a copy whose studio, line or background several speakers share."""
STYLES = ("style", "whisper")
"""The `channel` of a copy in a simulated mood, and of a whispered one."""
_CHANNEL_SHARES = {
    "original": 0.42,
    "room": 0.14,
    "line": 0.26,
    "style": 0.14,
    "whisper": 0.04,
    SHARED: 1.0,
}
_ALIKE_SHARES = {SHARED: 0.22, "style": 0.07, "whisper": 0.06}
"""The shares of the trials whose two sides have the same kind of channel."""
_LONG_SHARE = 0.3
"""The share of the trials between two passages."""
_SEVERAL_SHARE = 0.15
_TARGET_SHARE = 0.3
_FURTHER_CORPORA_SHARE = 0.4
_MODEL_SHARES = {"whole": 0.47, "excerpt": 0.18, "passage": 0.2, "several": _SEVERAL_SHARE}
_PROBE_SHARES = {"whole": 0.52, "excerpt": 0.3, "passage": 0.18, "several": 0.0}
_MOST_FILES = 8


@dataclass(frozen=True, eq=False)
class TrialSide:
    voiceprint: Voiceprint
    speaker: int
    session: int
    """For `several` files, the session that they avoid, and that their targets come from."""
    call: int
    channel: str
    length: str


def grouped(
    sides: Iterable[TrialSide], key: Callable[[TrialSide], Hashable]
) -> list[list[TrialSide]]:
    groups = defaultdict(list)
    for side in sides:
        groups[key(side)].append(side)
    return list(groups.values())


def speakers_with_targets(
    plan: Plan, known: Sequence[TrialSide], questioned: Sequence[TrialSide]
) -> set[int]:
    """Return the speakers who still give a same-speaker trial; refuse a corpus with too few."""
    sessions: dict[int, tuple[set[int], set[int]]] = defaultdict(lambda: (set(), set()))
    for role, sides in enumerate((known, questioned)):
        for side in sides:
            sessions[side.speaker][role].add(side.session)
    usable = {speaker for speaker, both in sessions.items() if crosses_sessions(*both)}
    counts = Counter(plan.speakers[speaker].corpus for speaker in usable)
    for number, corpus in enumerate(plan.corpora):
        if counts[number] < MIN_HELD_OUT:
            raise TooLittleSpeechError(
                f"{corpus.name}: too little speech: {counts[number]} speakers have some on both "
                f"sides in different sessions, need {MIN_HELD_OUT}"
            )
    return usable


def enrolments(
    sides: Sequence[TrialSide], extractor: Extractor, random: np.random.Generator
) -> Iterator[TrialSide]:
    """Yield for each call a model of several files from the speaker's other sessions."""
    whole = (side for side in sides if side.length == "whole")
    for files in grouped(whole, lambda side: (side.speaker, side.channel)):
        for first in {side.call: side for side in files}.values():
            others = [side.voiceprint for side in files if side.session != first.session]
            if len(others) > 1:
                rows = random.permutation(len(others))[: random.integers(2, _MOST_FILES + 1)]
                model = extractor.pool([others[row] for row in rows])
                yield replace(first, voiceprint=model, length="several")


def passages(sides: Sequence[TrialSide], extractor: Extractor) -> Iterator[TrialSide]:
    """Yield the files of each call joined: all of them, the first half, and so on down to three."""
    whole = (side for side in sides if side.length == "whole")
    for call in grouped(whole, lambda side: (side.call, side.channel)):
        while len(call) > 1:
            joined = extractor.join([side.voiceprint for side in call])
            yield replace(call[-1], voiceprint=joined, length="passage")
            call = call[: len(call) // 2] if len(call) >= 6 else []


def training_trials(
    sides: Sequence[TrialSide],
    plan: Plan,
    setups: Mapping[int, int],
    count: int,
    random: np.random.Generator,
) -> Pairs:
    """Draw about `count` trials. Both sides come from one corpus, and share any shared set-up."""
    speakers = np.array([side.speaker for side in sides])
    corpora = np.array([plan.speakers[speaker].corpus for speaker in speakers])
    further = len(plan.corpora) - 1
    shares = [1 - _FURTHER_CORPORA_SHARE, *[_FURTHER_CORPORA_SHARE / max(further, 1)] * further]
    drawn = []
    for corpus, corpus_share in enumerate(np.divide(shares, sum(shares))):
        everyone = len(np.unique(speakers[corpora == corpus]))
        for pool, share in _pools(sides, setups):
            rows = np.flatnonzero(pool & (corpora == corpus))
            if (members := len(np.unique(speakers[rows]))) > 1:
                size = count * corpus_share * share * members / everyone
                among = [sides[row] for row in rows.tolist()]
                drawn.append(rows[_draw_trials(among, plan, size, random)])
    return Pairs(*np.unique(np.concatenate(drawn), axis=0).T)


def _pools(sides: Sequence[TrialSide], setups: Mapping[int, int]) -> Iterator[tuple[Bools, float]]:
    """Yield the sets of sides that are paired among themselves, and their share of the trials.

    Sides drawn independently would seldom both be long, or both have one style or set-up.
    """
    channels = np.array([side.channel for side in sides])
    setup = np.array([setups[side.speaker] for side in sides])
    long = np.array([side.length == "passage" for side in sides])
    pools = [(channels != SHARED, 1 - sum(_ALIKE_SHARES.values()))]
    for channel, share in _ALIKE_SHARES.items():
        groups = setup * (channel == SHARED)
        pools += [((channels == channel) & (groups == one), share) for one in np.unique(groups)]
    for pool, share in pools:
        yield pool, share * (1 - _LONG_SHARE)
        yield pool & long, share * _LONG_SHARE


def _draw_trials(
    sides: Sequence[TrialSide], plan: Plan, count: float, random: np.random.Generator
) -> Ints:
    """Draw both classes with the same mix of conditions, so that a condition is no evidence."""
    rules = _Rules.of(sides, plan.sexes)
    as_model, as_probe = (_chances(sides, shares) for shares in (_MODEL_SHARES, _PROBE_SHARES))
    drawn = []
    for speaker in (everyone := np.unique(rules.speakers)):
        same, impostors = rules.speakers == speaker, rules.impostors(speaker)
        for others, share in ((same, _TARGET_SHARE), (impostors, 1 - _TARGET_SHARE)):
            size = round(share * count / len(everyone))
            models, probes = (
                random.choice(len(chances), 4 * size, p=chances / chances.sum())
                for chances in (as_model * same, as_probe * others)
            )
            fair = ~same[probes] | rules.apart(models, probes)
            # Rejection is likelier for several files, so both classes take the same share of them.
            kept = [
                np.flatnonzero(fair & (rules.several[models] == several))[: round(size * part)]
                for several, part in ((True, _SEVERAL_SHARE), (False, 1 - _SEVERAL_SHARE))
            ]
            drawn.append(np.column_stack([models, probes])[np.concatenate(kept)])
    return np.concatenate(drawn)


def case_trials(
    sides: Sequence[TrialSide], sexes: Sequence[str], count: int, random: np.random.Generator
) -> Pairs:
    """Pair the `known` sides with the `questioned` ones, thinned to about `count` trials.

    A model gets impostors in proportion to its targets, so that its condition is no evidence.
    """
    rules = _Rules.of(sides, sexes)
    questioned = np.array([side.channel == QUESTIONED for side in sides])
    models, targets = np.flatnonzero(~questioned), []
    for model in models:
        same = np.flatnonzero(questioned & (rules.speakers == rules.speakers[model]))
        targets.append(same[rules.apart(model, same)])
    sizes = np.array(list(map(len, targets)))
    weights = np.where(sizes, sizes, np.median(sizes[sizes > 0]))
    kept = min(1, _TARGET_SHARE * count / sizes.sum())
    pairs = []
    for model, same, weight in zip(models, targets, weights / weights.sum(), strict=True):
        impostors = np.flatnonzero(rules.impostors(rules.speakers[model], among=questioned))
        impostors = random.permutation(impostors)[: round((1 - _TARGET_SHARE) * count * weight)]
        pairs += [(model, probe) for probe in (*same[random.random(len(same)) < kept], *impostors)]
    return Pairs(*np.array(pairs).T)


@dataclass(frozen=True, eq=False)
class _Rules:
    """Targets cross sessions, and impostors have the model's sex. Arrays have a value per side."""

    speakers: Ints
    sessions: Ints
    several: Bools
    sexes: Strings

    @classmethod
    def of(cls, sides: Sequence[TrialSide], sexes: Sequence[str]) -> Self:
        speakers, sessions = np.array([(side.speaker, side.session) for side in sides]).T
        several = np.array([side.length == "several" for side in sides])
        return cls(speakers, sessions, several, np.array(sexes)[speakers])

    def apart(self, models: Ints | np.intp, probes: Ints) -> Bools:
        """Whether a speaker's model holds nothing of the session of their probe."""
        return (self.sessions[models] == self.sessions[probes]) == self.several[models]

    def impostors(self, speaker: int, among: Bools | bool = True) -> Bools:
        same = self.speakers == speaker
        alike = among & ~same & (self.sexes == self.sexes[same][0])
        return alike if alike.any() else among & ~same


def _chances(sides: Sequence[TrialSide], shares: dict[str, float]) -> Floats:
    """Weigh the sides so that each speaker's channels and lengths have their shares."""
    kinds = Counter((side.speaker, side.channel, side.length) for side in sides)
    totals: dict[tuple[int, str], float] = defaultdict(float)
    for speaker, channel, length in kinds:
        totals[speaker, channel] += shares[length]
    return np.array(
        [
            _CHANNEL_SHARES[side.channel]
            * shares[side.length]
            / totals[side.speaker, side.channel]
            / kinds[side.speaker, side.channel, side.length]
            for side in sides
        ]
    )
