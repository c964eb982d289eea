"""Finding the recordings in which several voices read the same sentences."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from voxfuse.errors import InputError
from voxfuse.io.corpora.speaker_folders import AUDIO_SUFFIXES
from voxfuse.io.source import Source
from voxfuse.io.text import FilePath

_SHOWN = 12


def recordings_in(folder: FilePath) -> list[Source]:
    """List the audio files in and below a folder, but for hidden ones."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: is not a folder")
    found = [
        Source(str(path), path.absolute())
        for path in sorted(Path(folder).rglob("*"))
        if path.suffix.lower() in AUDIO_SUFFIXES
        and not any(name.startswith(".") for name in path.relative_to(folder).parts)
    ]
    if not found:
        raise InputError(f"{folder}: holds no audio files")
    return found


def by_sentence(voice: str, recordings: Iterable[Source]) -> dict[str, Source]:
    """Name each sentence as its file, less the suffix and a leading `VOICE_` or `VOICE-`."""
    sentences: dict[str, Source] = {}
    own = Path(voice).absolute().name
    for source in recordings:
        name = source.path.stem
        name = name[len(own) + 1 :] if name.startswith((f"{own}_", f"{own}-")) else name
        if name in sentences:
            raise InputError(f"{sentences[name]} and {source} are both the sentence {name!r}")
        sentences[name] = source
    return dict(sorted(sentences.items()))


def paired(voices: Mapping[str, Iterable[Source]]) -> dict[str, dict[str, Source]]:
    """Return each voice's recordings by sentence. Every voice must have every sentence."""
    read = {voice: by_sentence(voice, recordings) for voice, recordings in voices.items()}
    lone = [
        f"{source} has no partner in {', '.join(lacking)}"
        for own in read.values()
        for name, source in own.items()
        if (lacking := [voice for voice, others in read.items() if name not in others])
    ]
    if lone:
        raise InputError(
            f"the sentences do not pair up:{listed(lone)}\n"
            "Give a sentence the same file name in every voice, or take it out."
        )
    return read


def listed(items: Iterable[object]) -> str:
    """Put the first few items on lines of their own, to follow a colon."""
    lines = list(map(str, items))
    more = [f"and {len(lines) - _SHOWN:,} more"] if len(lines) > _SHOWN else []
    return "".join(f"\n  {line}" for line in lines[:_SHOWN] + more)
