"""Noticing that a speaker of a case is also in the population, which would bias the ratio."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxfuse.casework.validation import HASH_DIGITS, Validation
from voxfuse.errors import InputError
from voxfuse.io.corpora.corpus import spelling_key
from voxfuse.matchers.base import Matcher, Pairs, Reference
from voxfuse.matchers.packing import under, unpack
from voxfuse.system.comparison import Role
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats

_MARGIN = 3.0
"""By how much a newcomer may beat the population's highest different-speaker score, in standard
deviations of those scores, divided by the square root of the number of voices."""


@dataclass(frozen=True)
class Closest:
    """The population's speaker who is most like one of the case's recordings."""

    recording: str
    speaker: str
    score: float
    highest: float
    """The most that two different speakers of the population score."""
    limit: float


def voice_scores(
    matcher: Matcher[Any], voices: Sequence[Reference], probes: Sequence[Reference]
) -> Floats:
    """Return (voices, probes) raw scores. The cohort is not used, as it holds these speakers."""
    scores = matcher.score(voices, probes, Pairs.all(len(voices), len(probes)))
    return scores.columns["score"].reshape(len(voices), len(probes))


def refuse_names(validation: Validation, names: Iterable[str]) -> None:
    members = {spelling_key(member.name): member.name for member in validation.members}
    for name in members.keys() & set(map(spelling_key, names)):
        raise _refusal(validation, members[name], "the case names this speaker")


def refuse_file(validation: Validation, name: str, sha256: str) -> None:
    for member in validation.members:
        if (start := sha256[:HASH_DIGITS]) in member.files.split():
            raise _refusal(validation, member.name, f"{name} is one of their files ({start})")


def refuse_voice(
    system: System, validation: Validation, name: str, role: Role, voiceprint: Voiceprint
) -> Closest | None:
    """Return the nearest miss, or None if the system has no matcher that can tell."""
    if (check := validation.voice_check) is None:
        return None
    voices = unpack(under("voices", validation.arrays))
    probe = voiceprint.for_matcher(check.matcher)
    scores = voice_scores(system.scorer.matchers[check.matcher], voices, [probe])[:, 0]
    if np.isnan(scores).all():
        return None
    member = validation.members[validation.arrays["voice_speakers"][np.nanargmax(scores)]]
    score, highest = float(np.nanmax(scores)), check.highest[role]
    limit = highest + _MARGIN * check.deviation[role] / len(voices) ** 0.5
    if score > limit:
        raise _refusal(
            validation,
            member.name,
            f"{name} matches their voice with a {check.matcher} score of {score:.2f}, where no two "
            f"speakers of the population exceed {highest:.2f} and the limit is {limit:.2f}",
        )
    return Closest(name, member.name, score, highest, limit)


def _refusal(validation: Validation, speaker: str, cause: str) -> InputError:
    return InputError(
        f"a speaker of the case seems to be {speaker!r}, one of the {len(validation.members)} "
        f"speakers of the population {validation.corpus}: {cause}. The ratio would be biased. "
        "Remove that speaker from the population, and run `voxfuse calibrate` again"
    )
