"""Timed words and speaker turns, chosen from the tiers, speakers or recordings of a timing file."""

import re
from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path, PureWindowsPath
from typing import TypeAlias

from voxfuse.errors import InputError, some_names
from voxfuse.io.annotations.subtitles import read_subtitles
from voxfuse.io.annotations.timing_formats import (
    Kind,
    Timings,
    kind_of,
    read_ctm,
    read_eaf,
    read_elan_export,
    read_labels,
    read_rttm,
    read_tiers,
    read_whole,
)
from voxfuse.io.annotations.transcripts import is_sentences, read_transcript
from voxfuse.io.annotations.turn_files import field_for, recording_names
from voxfuse.io.text import FilePath
from voxfuse.io.timeline import Span, Word, gaps, merged, overlap
from voxfuse.types import Seconds

_WORD_TIER = re.compile(r"\bwords?\b|^ORT\b", re.IGNORECASE)
_PHONE_TIER = re.compile(r"\bphone(me)?s?\b", re.IGNORECASE)
_EDGE_TOLERANCE: Seconds = 0.03
_ROUNDING: Seconds = 0.5
_WHISPER_WINDOW: Seconds = 30
_EVERYBODY = "*"

Passages: TypeAlias = dict[int | None, list[Word]]
"""A transcript's words or segments in time order, by their channel from 0 if it names one."""


def read_words(
    path: Path, label: str | None = None, *, recording: FilePath = "", channel: int | None = None
) -> tuple[Word, ...]:
    """Return at least one word, in time order, without the marks for silence and noise.

    `label` is a tier, a CTM file's recording or a speaker. The audio's path (`recording`)
    and `channel` (from 0) choose within a CTM file that covers several.
    """
    match kind := kind_of(path):
        case "ctm":
            entries = _from_ctm(path, label, recording, channel)
        case "json":
            entries = _from_json(path, label)
        case "subtitles":
            entries = _from_tiers({"cues": [cue for cue, _ in read_subtitles(path)]}, label, path)
        case "rttm":
            raise _holds_turns(path)
        case _:
            entries = _from_tiers(_tiers(path, kind, recording), label, path)
    words = sorted(word for word in entries if word.seconds > 0 and is_speech(word.text))
    if not words:
        raise InputError(f"{path}: no timed words" + (f" in {label!r}" if label else ""))
    return tuple(words)


def read_passages(
    path: Path, label: str | None = None, *, recording: FilePath = "", channel: int | None = None
) -> Passages:
    """Return all that a transcript says: its words, or else its segments.

    Unlike `read_words`, this keeps words of no length or without times, and captions such as
    `[Music]`. The arguments are the same.
    """
    sides: Passages
    match kind := kind_of(path):
        case "ctm":
            timed = _ctm(path, label, recording, channel)
            sides = {side: [*filter(_is_said, words)] for (side, _), words in timed.items()}
        case "json":
            found = read_transcript(read_whole(path), path, whole=True)
            sides = {
                None: (_said_on_tier if found.has_tiers else _of_speaker)(found.words, label, path)
            }
        case "subtitles":
            _, cues = _tier({"cues": [cue for cue, _ in read_subtitles(path)]}, label, path)
            sides = {None: cues}
        case "rttm":
            raise _holds_turns(path)
        case _:
            sides = {None: _said_on_tier(_tiers(path, kind, recording), label, path)}
    for side, words in sides.items():
        sides[side] = sorted((word for word in words if word.text), key=attrgetter("start", "end"))
    if not any(sides.values()):
        raise InputError(f"{path}: no timed words" + (f" in {label!r}" if label else ""))
    return sides


def _said_on_tier(tiers: dict[str, list[Word]], label: str | None, path: Path) -> list[Word]:
    return [*filter(_is_said, _tier(tiers, label, path)[1])]


def _is_said(word: Word) -> bool:
    return is_speech(word.text)


def _holds_turns(path: Path) -> InputError:
    return InputError(f"{path}: RTTM holds turns; select with AUDIO@{path.name}:SPEAKER")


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


def _tiers(path: Path, kind: Kind, recording: FilePath) -> dict[str, list[Word]]:
    if kind == "eaf":
        return read_eaf(path, Path(recording).name)
    if kind == "labels":
        return {"labels": read_labels(path)}
    return read_elan_export(path) if kind == "elan" else read_tiers(path)


def _from_tiers(tiers: dict[str, list[Word]], label: str | None, path: Path) -> list[Word]:
    name, intervals = _tier(tiers, label, path)
    if label is None and is_sentences(intervals):
        raise _not_words(path, name, "sentences")
    return intervals


def _tier(tiers: dict[str, list[Word]], label: str | None, path: Path) -> tuple[str, list[Word]]:
    """Return the tier that is named, or else the one for words, or the only one."""
    names = [name for name in tiers if not _is_repeat(name, tiers)]
    likely = [name for name in names if _WORD_TIER.search(name)]
    usual = likely if len(likely) == 1 else names or tiers
    name = choose(usual if label is None else tiers, label, "tier", path)
    if label is None and not likely and _PHONE_TIER.search(name):
        raise _not_words(path, name, "phones")
    return name, tiers[name]


def _not_words(path: Path, tier: str, held: str) -> InputError:
    return InputError(
        f"{path}: the tier {tier!r} holds {held}, not words. Align the words first, or use it as "
        f"it is with {path.name}:{tier}"
    )


def _is_repeat(name: str, tiers: dict[str, list[Word]]) -> bool:
    first, _, number = name.rpartition("_")
    return number.isdigit() and first in tiers


def _ctm(
    path: Path, label: str | None, recording: FilePath, channel: int | None
) -> dict[tuple[int | None, str], list[Word]]:
    """Return a recording's words by the index and name of their channel: `channel`, or else all."""
    if not (timings := read_ctm(path)):
        return {}
    if label is None:
        label = choose_recording(timings, recording, path)
    named, indices = timings[choose(timings, label, "recording", path)], _channel_indices(timings)
    sides = {(indices.get(name), name): words for name, words in named.items()}
    return {side: words for side, words in sides.items() if side[0] == channel} or sides


def _from_ctm(
    path: Path, label: str | None, recording: FilePath, channel: int | None
) -> list[Word]:
    if len(channels := _ctm(path, label, recording, channel)) > 1:
        names = ", ".join(sorted(name for _, name in channels))
        raise InputError(
            f"{path}: has words for the channels {names}; "
            f"select one of the audio's with @ch1 to @ch{len(channels)}"
        )
    return next(iter(channels.values()), [])


def _from_json(path: Path, label: str | None) -> list[Word]:
    transcript = read_transcript(read_whole(path), path)
    return (_from_tiers if transcript.has_tiers else _of_speaker)(transcript.words, label, path)


def _of_speaker(speakers: dict[str, list[Word]], label: str | None, path: Path) -> list[Word]:
    if label is None:
        return [word for words in speakers.values() for word in words]
    return speakers[choose([*filter(None, speakers)], label, "speaker", path)]


def read_turns(
    path: Path, label: str | None = None, *, recording: FilePath = "", channel: int | None = None
) -> list[Span]:
    """Return at least one span: those marked on a tier, or those in which a speaker is alone.

    The audio's path (`recording`) and `channel` (from 0) choose within an RTTM file.
    """
    match kind := kind_of(path):
        case "rttm":
            label, turns = _from_rttm(path, label, recording, channel)
        case "labels":
            label, turns = _alone([read_labels(path)], label, "label", path)
        case "subtitles":
            cues = read_subtitles(path)
            spoken = ((cue, names) for cue, names in cues if is_speech(cue.text or "".join(names)))
            named = [replace(cue, text=name) for cue, names in spoken for name in names or [""]]
            label, turns = _alone([named], label, "speaker", path)
        case "ctm" | "json":
            raise InputError(f"{path}: holds word timings, not turns; write @words={path.name}")
        case _:
            tiers = _tiers(path, kind, recording)
            label = choose(tiers, label, "tier", path)
            # ELAN marks a stretch by an annotation, which may be empty; Praat by a label.
            turns = merged(turn for turn in tiers[label] if not turn.text or is_speech(turn.text))
    if not turns:
        raise InputError(f"{path}: {label!r} has no speech to select")
    return turns


def _from_rttm(
    path: Path, speaker: str | None, recording: FilePath, channel: int | None
) -> tuple[str, list[Span]]:
    timings = read_rttm(path)
    if not timings:
        raise InputError(f"{path}: the file has no SPEAKER lines")
    channels = timings[choose_recording(timings, recording, path)]
    indices = _channel_indices(timings)
    heard = [turns for name, turns in channels.items() if channel in (None, indices.get(name))]
    speaker = _rttm_speaker(speaker, channels)
    return _alone(heard or [*channels.values()], speaker, "speaker", path)


def _rttm_speaker(name: str | None, channels: dict[str, list[Word]]) -> str | None:
    """Return a speaker's name as the file spells it."""
    fields = {turn.text for turns in channels.values() for turn in turns}
    return name if name is None or name == _EVERYBODY else field_for(name, fields) or name


def _alone(
    channels: list[list[Word]], speaker: str | None, what: str, path: Path
) -> tuple[str, list[Span]]:
    """A speaker's turns, less the time in which another talks on the same channel."""
    names = sorted({turn.text for turns in channels for turn in turns} - {""})
    if speaker == _EVERYBODY or not (speaker or names):
        return _EVERYBODY, merged(turn for turns in channels for turn in turns)
    speaker = choose(names, speaker, what, path)
    alone = []
    for turns in channels:
        others = gaps(turn for turn in turns if turn.text != speaker)
        alone += overlap((turn for turn in turns if turn.text == speaker), others)
    return speaker, merged(alone)


def annotated_channel(
    path: Path, label: str | None, *, recording: FilePath, channel: int | None
) -> int | None:
    """Return the channel (from 0) that a CTM or RTTM file gives its words or speaker, if any.

    A `channel` that is chosen already is returned, or refused if the file contradicts it.
    """
    kind = kind_of(path)
    timings = read_ctm(path) if kind == "ctm" else read_rttm(path) if kind == "rttm" else {}
    if not (indices := _channel_indices(timings)):
        return channel
    if kind == "ctm" and label is not None:
        names = list(timings[choose(timings, label, "recording", path)])
    else:
        channels = timings[choose_recording(timings, recording, path)]
        speaker = _rttm_speaker(label, channels)
        names = [
            name
            for name, turns in channels.items()
            if label in (None, _EVERYBODY) or any(turn.text == speaker for turn in turns)
        ]
    found = [indices[name] for name in names]
    if channel is not None and found and channel not in found:
        raise InputError(
            f"{path}: puts {repr(label) if label else 'its timings'} on channel {found[0] + 1}, "
            f"but channel {channel + 1} is selected. The file selects the channel by itself"
        )
    return found[0] if len(found) == 1 else channel


def _channel_indices(timings: Timings) -> dict[str, int]:
    """Number the channels from 0. Tools that know nothing of channels write 1, or 0, throughout."""
    names = sorted({name for channels in timings.values() for name in channels})
    if all(re.fullmatch("[0-9]{1,3}", name) for name in names):
        first = 0 if any(int(name) == 0 for name in names) else 1
        return {} if names in (["0"], ["1"]) else {name: int(name) - first for name in names}
    if all(re.fullmatch("[A-Ha-h]", name) for name in names):
        return {name: ord(name.upper()) - ord("A") for name in names}
    return {name: index for index, name in enumerate(names) if len(names) > 1}


def allowed_overrun(path: Path) -> Seconds:
    """How far timings may pass the audio's end. Whisper pads it, and hears words in the padding."""
    return _WHISPER_WINDOW if kind_of(path) in ("json", "subtitles") else _ROUNDING


_LISTED = 12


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


def choose_recording(ids: Collection[str], recording: FilePath, path: Path) -> str:
    """Return the file's only recording id, or the one that matches most of the audio's path."""
    if len(ids) == 1:
        return next(iter(ids))
    audio = Path(recording)
    for name in reversed(recording_names(audio) if audio.name else []):
        if field := field_for(name, ids):
            return field
    moved = [name for name in ids if PureWindowsPath(name).stem in (audio.name, audio.stem)]
    if len(moved) != 1 or not audio.name:
        raise InputError(
            f"{path}: covers the recordings {_listed(ids)}, "
            f"and does not say which is {audio.name or 'the array'}"
        )
    return moved[0]


def _listed(names: Collection[str]) -> str:
    return some_names(map(repr, names), _LISTED)


_MARK = re.compile(
    r"!?sil|SIL|!SIL|sp|spn|SPN|nsn|NSN|pau|h#"
    r"|<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}|\([^()]*\)|\+\+[^+]*\+\+|[\W_]*"
)


def is_speech(label: str) -> bool:
    """False for a silence or noise mark, anything wholly in brackets, and bare punctuation."""
    return not _MARK.fullmatch(label)
