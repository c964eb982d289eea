"""The three groups of speakers, and what each session is used for. Only headers are read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from operator import attrgetter
from typing import Literal

import numpy as np

from voxfuse.errors import InputError
from voxfuse.io.audio.formats import open_decoder
from voxfuse.io.corpora.corpus import Corpus, Entry
from voxfuse.io.source import Source, load_pieces
from voxfuse.matchers.cohort import MIN_PER_HANDSET
from voxfuse.simulation.handsets import CARBON, ELECTRET, FLAT
from voxfuse.types import Seconds

Role = Literal["background", "enrolment", "test"]
BACKGROUND = "background"
VALIDATION = "validation"
USERS = "users"
SEGMENT_S = 10
LONGEST_S: dict[Role, Seconds] = {"background": 30, "enrolment": 130, "test": 50}
_MIN_TESTED = 8
_MIN_TESTED_PER_SEX = 4
_MOST_TESTED_PER_SEX = 100
_MOST_BACKGROUND_PER_SEX = 150
_SESSIONS = 3


@dataclass(frozen=True)
class Call:
    """The files of one session, end to end."""

    speaker: str
    session: str
    sex: str
    """Empty unless the corpus gives every speaker's."""
    sources: tuple[Source, ...]
    seconds: Seconds
    handset: str
    """Its class; empty if that is unknown, and for a simulated flat line."""
    group: str = BACKGROUND
    role: Role = "background"

    def used_as(self, group: str, role: Role) -> "Call":
        return replace(self, group=group, role=role, seconds=min(self.seconds, LONGEST_S[role]))


@dataclass(frozen=True)
class CallProtocol:
    corpus: str
    calls: tuple[Call, ...]
    simulated: bool
    has_sessions: bool

    def speakers(self, group: str) -> int:
        return len({call.speaker for call in self.calls if call.group == group})

    def seconds(self, role: Role) -> list[Seconds]:
        return [call.seconds for call in self.calls if call.role == role]

    def channel(self, call: Call) -> str | None:
        """The kind of handset to simulate, if any."""
        return (call.handset or FLAT) if self.simulated else None


def make_protocol(corpus: Corpus, *, gaussians: int, seed: int) -> CallProtocol:
    """Raises an `InputError` that lists all that the corpus lacks."""
    random = np.random.default_rng(seed)
    simulated = len({entry.condition for entry in corpus} - {""}) < 2
    calls: list[Call] = []
    for sex, speakers in _by_sex(corpus).items():
        dealt = _split([speakers[index] for index in random.permutation(len(speakers))], sex)
        calls += _with_simulated_handsets(dealt) if simulated else dealt
    protocol = CallProtocol(corpus.name, tuple(calls), simulated, corpus.has_sessions)
    if missing := list(_missing(protocol, gaussians)):
        raise InputError(f"{corpus.name}: too small for this study. It needs {'; '.join(missing)}")
    return protocol


Sessions = dict[str, list[Entry]]


def _by_sex(corpus: Corpus) -> dict[str, list[Sessions]]:
    has_sessions = corpus.has_sessions
    speakers: dict[str, Sessions] = defaultdict(lambda: defaultdict(list))
    for entry in sorted(corpus, key=attrgetter("speaker", "session", "source.name")):
        speakers[entry.speaker][entry.session if has_sessions else entry.source.name].append(entry)
    sexes = {entry.speaker: entry.sex for entry in corpus if entry.sex}
    groups = defaultdict(list)
    for name, sessions in speakers.items():
        groups[sexes[name] if len(sexes) == len(speakers) else ""].append(sessions)
    return groups


def _split(speakers: Sequence[Sessions], sex: str) -> list[Call]:
    """Test up to half of the speakers; the rest are the background.

    As in the paper, the first session enrols, users are tested on the second, and validation
    speakers on the third if they have one.
    """
    tested: dict[int, list[Call]] = {}
    for index, sessions in enumerate(speakers):
        if len(sessions) > 1 and len(tested) < min((len(speakers) + 1) // 2, _MOST_TESTED_PER_SEX):
            usable = (call for call in _calls(sessions, sex) if call.seconds >= SEGMENT_S)
            if len(found := list(islice(usable, _SESSIONS))) > 1:
                tested[index] = found
    if len(tested) < _MIN_TESTED_PER_SEX:
        tested = {}
    calls = []
    for found, group in zip(tested.values(), cycle([USERS, VALIDATION])):
        test = found[1 if group == USERS else -1]
        calls += [found[0].used_as(group, "enrolment"), test.used_as(group, "test")]
    others = [sessions for index, sessions in enumerate(speakers) if index not in tested]
    return calls + [
        call.used_as(BACKGROUND, "background")
        for sessions in others[:_MOST_BACKGROUND_PER_SEX]
        for call in islice(_calls(sessions, sex), _SESSIONS)
    ]


def _calls(sessions: Sessions, sex: str) -> Iterator[Call]:
    for session, entries in sessions.items():
        sources, seconds = [], 0.0
        for entry in entries:
            if seconds < max(LONGEST_S.values()):
                sources.append(entry.source)
                seconds += _seconds(entry.source)
        labels = {entry.condition for entry in entries}
        handset = labels.pop() if len(labels) == 1 else ""
        yield Call(entries[0].speaker, session, sex, tuple(sources), seconds, handset)


def _seconds(source: Source) -> Seconds:
    """From the header, unless it gives no length or a part is selected."""
    if not source.selectors:
        with source.path.open("rb") as file, open_decoder(file, source.name) as decoder:
            if decoder.expected_frames:
                return decoder.expected_frames / decoder.rate
    return sum(piece.seconds for piece in load_pieces(source))


def _with_simulated_handsets(calls: Sequence[Call]) -> Iterator[Call]:
    """Enrol on a flat line, and deal out the classes evenly within each group."""
    turns = {
        BACKGROUND: cycle([ELECTRET, CARBON, ""]),
        VALIDATION: cycle([ELECTRET, CARBON]),
        USERS: cycle([CARBON, ELECTRET]),
    }
    for call in sorted(calls, key=lambda call: call.seconds < SEGMENT_S):
        yield replace(call, handset="" if call.role == "enrolment" else next(turns[call.group]))


def _missing(protocol: CallProtocol, gaussians: int) -> Iterator[str]:
    tests = [call for call in protocol.calls if call.role == "test"]
    if len(tests) < _MIN_TESTED:
        yield (
            f"{_MIN_TESTED} speakers with two {'sessions' if protocol.has_sessions else 'files'} "
            f"of {SEGMENT_S} s, {_MIN_TESTED_PER_SEX} of each sex that is to be tested, and as "
            f"many again for the background; {len(tests)} can be tested"
        )
    if (seconds := sum(protocol.seconds("background"))) < gaussians:
        yield (
            f"{gaussians} s of background audio for {gaussians} Gaussians, but has "
            f"{int(seconds)} s (--max-gaussians sets a lower limit)"
        )
    for sex in sorted({call.sex for call in tests}):
        segments: Counter[str] = Counter()
        for call in protocol.calls:
            if call.group == BACKGROUND and call.sex == sex and call.handset:
                segments[call.handset] += int(call.seconds // SEGMENT_S)
        if sum(count >= MIN_PER_HANDSET for count in segments.values()) < 2:
            found = ", ".join(f"{count} {name}" for name, count in segments.items()) or "none"
            yield (
                f"{MIN_PER_HANDSET} stretches of {SEGMENT_S} s in each of two handset classes from "
                f"background speakers{f' of sex {sex}' if sex else ''}, for HNorm, but has {found}"
            )
