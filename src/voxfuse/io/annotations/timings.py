"""Timed words and speaker turns, chosen from the tiers, speakers or recordings of a timing file."""

import re
from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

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
from voxfuse.io.timeline import Span, Word, gaps, merged, overlap
from voxfuse.types import Seconds

_WORD_TIER = re.compile(r"\bwords?\b|^ORT\b", re.IGNORECASE)
_PHONE_TIER = re.compile(r"\bphone(me)?s?\b", re.IGNORECASE)
_EDGE_TOLERANCE: Seconds = 0.03
_ROUNDING: Seconds = 0.5
_WHISPER_WINDOW: Seconds = 30
_EVERYBODY = "*"


def read_words(
    path: Path, label: str | None = None, *, recording: str = "", channel: int | None = None
) -> tuple[Word, ...]:
    """Return at least one word, in time order, without the marks for silence and noise.

    `label` is a tier, a CTM file's recording or a speaker. The audio's file name (`recording`)
    and `channel` (from 0) choose within a CTM file that covers several.
    """
    match kind := kind_of(path):
        case "ctm":
            entries = _from_ctm(path, label, recording, channel)
        case "json":
            entries = _from_json(path, label)
        case "labels":
            entries = _from_tiers({"labels": read_labels(path)}, label, path)
        case "subtitles":
            entries = _from_tiers({"cues": [cue for cue, _ in read_subtitles(path)]}, label, path)
        case "rttm":
            raise InputError(f"{path}: RTTM holds turns; select with AUDIO@{path.name}:SPEAKER")
        case _:
            entries = _from_tiers(_tiers(path, kind, recording), label, path)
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


def _tiers(path: Path, kind: Kind, recording: str) -> dict[str, list[Word]]:
    if kind == "eaf":
        return read_eaf(path, recording)
    return read_elan_export(path) if kind == "elan" else read_tiers(path)


def _from_tiers(tiers: dict[str, list[Word]], label: str | None, path: Path) -> list[Word]:
    if label is not None:
        return tiers[choose(tiers, label, "tier", path)]
    names = [name for name in tiers if not _is_repeat(name, tiers)]
    likely = [name for name in names if _WORD_TIER.search(name)]
    name = choose(likely if len(likely) == 1 else names or tiers, None, "tier", path)
    sentences = is_sentences(tiers[name])
    if sentences or (not likely and _PHONE_TIER.search(name)):
        raise InputError(
            f"{path}: the tier {name!r} holds {'sentences' if sentences else 'phones'}, not "
            f"words. Align the words first, or use it as it is with {path.name}:{name}"
        )
    return tiers[name]


def _is_repeat(name: str, tiers: dict[str, list[Word]]) -> bool:
    first, _, number = name.rpartition("_")
    return number.isdigit() and first in tiers


def _from_ctm(path: Path, label: str | None, recording: str, channel: int | None) -> list[Word]:
    timings = read_ctm(path)
    if not timings:
        return []
    if label is None:
        label = choose_recording(timings, recording, path)
    channels = timings[choose(timings, label, "recording", path)]
    if len(channels) == 1:
        return next(iter(channels.values()))
    indices = _channel_indices(timings)
    for name, words in channels.items():
        if channel is not None and indices.get(name) == channel:
            return words
    raise InputError(
        f"{path}: has words for the channels {', '.join(sorted(channels))}; "
        f"select one of the audio's with @ch1 to @ch{len(channels)}"
    )


def _from_json(path: Path, label: str | None) -> list[Word]:
    transcript = read_transcript(read_whole(path), path)
    if transcript.has_tiers:
        return _from_tiers(transcript.words, label, path)
    if label is None:
        return [word for words in transcript.words.values() for word in words]
    return transcript.words[choose([*filter(None, transcript.words)], label, "speaker", path)]


def read_turns(
    path: Path, label: str | None = None, *, recording: str = "", channel: int | None = None
) -> list[Span]:
    """Return at least one span: those marked on a tier, or those in which a speaker is alone.

    The audio's file name (`recording`) and `channel` (from 0) choose within an RTTM file.
    """
    match kind := kind_of(path):
        case "rttm":
            label, turns = _from_rttm(path, label, recording, channel)
        case "labels":
            label, turns = _alone([read_labels(path)], label, "label", path)
        case "subtitles":
            spoken = (cue for cue in read_subtitles(path) if is_speech(cue[0].text))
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
    path: Path, speaker: str | None, recording: str, channel: int | None
) -> tuple[str, list[Span]]:
    timings = read_rttm(path)
    if not timings:
        raise InputError(f"{path}: the file has no SPEAKER lines")
    channels = timings[choose_recording(timings, recording, path)]
    indices = _channel_indices(timings)
    heard = [turns for name, turns in channels.items() if channel in (None, indices.get(name))]
    return _alone(heard or [*channels.values()], speaker, "speaker", path)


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
    path: Path, label: str | None, *, recording: str, channel: int | None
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
        names = [
            name
            for name, turns in timings[choose_recording(timings, recording, path)].items()
            if label in (None, _EVERYBODY) or any(turn.text == label for turn in turns)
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


def choose_recording(ids: Collection[str], audio_name: str, path: Path) -> str:
    """Return the file's only recording id, or the one that matches the audio's name."""
    if len(ids) == 1:
        return next(iter(ids))
    names = (audio_name, Path(audio_name).stem) if audio_name else ()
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
    return some_names(map(repr, names), _LISTED)


_MARK = re.compile(
    r"!?sil|SIL|!SIL|sp|spn|SPN|nsn|NSN|pau|h#"
    r"|<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}|\([^()]*\)|\+\+[^+]*\+\+|[\W_]*"
)


def is_speech(label: str) -> bool:
    """False for a silence or noise mark, anything wholly in brackets, and bare punctuation."""
    return not _MARK.fullmatch(label)
