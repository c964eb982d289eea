"""Timed words and speaker turns, chosen from the tiers, speakers or recordings of a timing file."""

import re
from bisect import bisect_right
from collections.abc import Collection, Sequence
from pathlib import Path, PureWindowsPath
from typing import Literal

from voxfuse.errors import InputError
from voxfuse.io.timeline import Span, Word, gaps, merged, overlap
from voxfuse.io.timing_formats import read_ctm, read_rttm, read_tiers, read_whisper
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


def read_turns(path: Path, label: str | None = None, *, recording: str | None = None) -> list[Span]:
    """Return at least one span: those labelled on a tier, or those of an RTTM speaker.

    `recording` is the audio's file name, for an RTTM file that covers several.
    """
    kind = kind_of(path)
    if kind == "textgrid":
        tiers = read_tiers(path)
        label = choose(tiers, label, "tier", path)
        turns = merged(interval for interval in tiers[label] if is_speech(interval.text))
    elif kind == "rttm":
        label, turns = _alone(path, label, recording)
    else:
        raise InputError(
            f"{path}: turns come from a TextGrid or an RTTM file; "
            f"for word timings, write @words={path.name}"
        )
    if not turns:
        raise InputError(f"{path}: {label!r} has no speech to select")
    return turns


def _alone(path: Path, speaker: str | None, recording: str | None) -> tuple[str, list[Span]]:
    """A speaker's turns, less the time in which another talks on the same channel."""
    timings = read_rttm(path)
    if not timings:
        raise InputError(f"{path}: the file has no SPEAKER lines")
    channels = timings[choose_recording(timings, recording, path)].values()
    names = sorted({turn.text for turns in channels for turn in turns})
    speaker = choose(names, speaker, "speaker", path)
    alone = []
    for turns in channels:
        others = gaps(turn for turn in turns if turn.text != speaker)
        alone += overlap((turn for turn in turns if turn.text == speaker), others)
    return speaker, merged(alone)


_RTTM_LINE = re.compile(rb"^\W*(SPEAKER|SPKR-INFO)[ \t]", re.MULTILINE)
_LISTED = 12


def kind_of(path: Path) -> Literal["textgrid", "json", "rttm", "ctm"]:
    with path.open("rb") as file:
        head = file.read(4096).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")
    suffix = path.suffix.lower()
    if b"ooTextFile" in head or head.startswith(b"ooBinaryFile") or suffix == ".textgrid":
        return "textgrid"
    if head.startswith((b"{", b"[")) or suffix == ".json":
        return "json"
    return "rttm" if suffix == ".rttm" or _RTTM_LINE.search(head) else "ctm"


def choose(names: Collection[str], wanted: str | None, what: str, path: Path) -> str:
    """Return `wanted` if it is among `names`, or the only name if none was given."""
    if wanted is None and len(names) == 1:
        return next(iter(names))
    if wanted is not None and wanted in names:
        return wanted
    if not names:
        raise InputError(f"{path}: the file has no {what}")
    if wanted is None:
        raise InputError(f"{path}: name a {what} as {path.name}:NAME; it has {_listed(names)}")
    raise InputError(f"{path}: no {what} {wanted!r}; it has {_listed(names)}")


def choose_recording(ids: Collection[str], audio_name: str | None, path: Path) -> str:
    """Return the file's only recording id, or the one that matches the audio's name."""
    if len(ids) == 1:
        return next(iter(ids))
    names = () if audio_name is None else (audio_name, Path(audio_name).stem)
    found = [name for name in names if name in ids] or [
        name for name in ids if PureWindowsPath(name).stem in names
    ]
    if not found or (len(found) > 1 and found[0] not in names):
        raise InputError(
            f"{path}: covers the recordings {_listed(ids)}, "
            f"and does not say which is {audio_name or 'the array'}"
        )
    return found[0]


def _listed(names: Collection[str]) -> str:
    shown = ", ".join(map(repr, list(names)[:_LISTED]))
    return shown if len(names) <= _LISTED else f"{shown} and {len(names) - _LISTED} more"


_MARK = re.compile(
    r"!?sil|SIL|!SIL|sp|spn|SPN|nsn|NSN|pau|h#"
    r"|<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}|\([^()]*\)|\+\+[^+]*\+\+|[\W_]*"
)


def is_speech(label: str) -> bool:
    """False for a silence or noise mark, anything wholly in brackets, and bare punctuation."""
    return not _MARK.fullmatch(label)
