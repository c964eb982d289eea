"""Timed words from a TextGrid, a CTM file or Whisper's JSON."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path

from voxfuse.errors import InputError
from voxfuse.io.timeline import Span, Word
from voxfuse.io.timings.kinds import choose, choose_recording, kind_of
from voxfuse.io.timings.marks import is_speech
from voxfuse.io.timings.nist import read_ctm
from voxfuse.io.timings.textgrid import read_tiers
from voxfuse.io.timings.whisper import read_whisper
from voxfuse.types import Seconds

_WORD_TIER = re.compile(r"\bwords?\b|^ORT\b", re.IGNORECASE)
_PHONE_TIER = re.compile(r"\bphone(me)?s?\b", re.IGNORECASE)
_EDGE_TOLERANCE: Seconds = 0.03


def read_words(
    path: Path,
    label: str | None = None,
    *,
    recording: str | None = None,
    channel: int | None = None,
) -> tuple[Word, ...]:
    """Return at least one word, in time order, without the marks for silence and noise.

    `label` is a TextGrid's tier, a CTM file's recording or a WhisperX speaker. The audio's file
    name (`recording`) and `channel` (from 0) choose within a CTM file that covers several.
    """
    match kind_of(path):
        case "textgrid":
            entries = _from_textgrid(path, label)
        case "ctm":
            entries = _from_ctm(path, label, recording, channel)
        case "json":
            entries = _from_whisper(path, label)
        case "rttm":
            raise InputError(f"{path}: RTTM holds turns; select with AUDIO@{path.name}:SPEAKER")
    words = sorted(word for word in entries if word.seconds > 0 and is_speech(word.text))
    if not words:
        raise InputError(f"{path}: no timed words" + (f" in {label!r}" if label else ""))
    return tuple(words)


def words_within(words: Sequence[Word], spans: Sequence[Span]) -> tuple[Word, ...]:
    """Keep the words that lie inside one of the ordered spans; a word that is cut is left out."""
    starts = [span.start for span in spans]
    kept = []
    for word in words:
        span = spans[max(bisect_right(starts, (word.start + word.end) / 2) - 1, 0)]
        inside = Word(max(word.start, span.start), min(word.end, span.end), word.text)
        if inside.seconds > max(word.seconds - _EDGE_TOLERANCE, 0):
            kept.append(inside)
    return tuple(kept)


def _from_textgrid(path: Path, label: str | None) -> list[Word]:
    tiers = read_tiers(path)
    if label is not None:
        return tiers[choose(tiers, label, "tier", path)]
    names = [name for name in tiers if not _is_repeat(name, tiers)]
    likely = [name for name in names if _WORD_TIER.search(name)]
    name = choose(likely if len(likely) == 1 else names or tiers, None, "tier", path)
    sentences = sum(word.text.count(" ") >= 2 for word in tiers[name])
    if 2 * sentences > len(tiers[name]) or (not likely and _PHONE_TIER.search(name)):
        raise InputError(
            f"{path}: the tier {name!r} holds {'sentences' if sentences else 'phones'}, not "
            f"words. Align the words first, or use it as it is with {path.name}:{name}"
        )
    return tiers[name]


def _is_repeat(name: str, tiers: dict[str, list[Word]]) -> bool:
    first, _, number = name.rpartition("_")
    return number.isdigit() and first in tiers


def _from_ctm(
    path: Path, label: str | None, recording: str | None, channel: int | None
) -> list[Word]:
    timings = read_ctm(path)
    if not timings:
        return []
    if label is None:
        label = choose_recording(timings, recording, path)
    channels = timings[choose(timings, label, "recording", path)]
    names = sorted(channels)
    if len(names) == 1:
        return channels[names[0]]
    if channel is None or channel >= len(names):
        raise InputError(
            f"{path}: has words for the channels {', '.join(names)}; "
            f"select one of the audio's with @ch1 to @ch{len(names)}"
        )
    return channels[names[channel]]


def _from_whisper(path: Path, label: str | None) -> list[Word]:
    speakers = read_whisper(path)
    if label is None:
        return [word for words in speakers.values() for word in words]
    return speakers[choose([name for name in speakers if name], label, "speaker", path)]
