"""A corpus as voices: each speaker's natural one, and their disguises."""

from dataclasses import dataclass

from voxfuse.errors import InputError
from voxfuse.io.corpus import Corpus, some_names, spelling_key
from voxfuse.io.source import Source

NATURAL = "natural"


@dataclass(frozen=True)
class Voice:
    speaker: str
    disguise: str
    """Empty for the speaker's natural voice."""
    sources: tuple[Source, ...]

    def __str__(self) -> str:
        return f"{self.speaker}, {self.disguise or NATURAL}"


def find_voices(corpus: Corpus, natural: str = NATURAL) -> list[Voice]:
    """Group the recordings. A style that is empty, or is `natural`, is no disguise."""
    groups: dict[tuple[str, str], list[Source]] = {}
    for entry in corpus:
        disguise = "" if spelling_key(entry.style) == spelling_key(natural) else entry.style
        groups.setdefault((entry.speaker, disguise), []).append(entry.source)
    voices = [Voice(*labels, tuple(sources)) for labels, sources in groups.items()]
    if not any(voice.disguise for voice in voices):
        raise InputError(
            f"{corpus.name}: no recording is disguised. Give a manifest with `path,speaker,style`, "
            f"where the style is {natural!r} or the name of a disguise"
        )
    for voice in voices:
        if (voice.speaker, "") not in groups:
            raise InputError(
                f"{corpus.name}: {voice.speaker} has no recordings in the style {natural!r} to "
                f"set against {some_names(voice.sources)}; add some, or name it with --natural"
            )
    if alone := [voice.sources[0] for voice in voices if len(voice.sources) < 2]:
        raise InputError(
            f"{corpus.name}: to leave one out, each speaker needs 2 recordings or more in each "
            f"of their styles; there is no second one for {some_names(alone)}"
        )
    if len(corpus.speakers) < 2:
        raise InputError(f"{corpus.name}: identification needs 2 speakers or more; it has one")
    return voices
