"""Recordings with their speakers: a manifest, a folder per person, or a Kaldi folder."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import overload

from voxfuse.errors import InputError, InputWarning, some_names
from voxfuse.io.corpora.catalogue import corpus_path
from voxfuse.io.corpora.folders import list_folder
from voxfuse.io.corpora.listed import Faults, KaldiFolder, listed_source
from voxfuse.io.corpora.manifests import PATH_TITLES, timed_names
from voxfuse.io.scores.tables import TextTable, read_table
from voxfuse.io.source import Source
from voxfuse.io.text import FilePath, read_text

_COLUMNS = {
    "path": PATH_TITLES,
    "speaker": ("speaker", "speaker_id", "spk", "spk_id", "client_id"),
    "session": ("session", "session_id"),
    "sex": ("sex", "gender"),
    "condition": ("condition",),
    "text": ("text", "transcript", "sentence"),
    "words": ("words",),
    "style": ("style",),
    "accent": ("accent", "dialect"),
    "imitates": ("imitates",),
}
_SEXES = {"f": "F", "female": "F", "m": "M", "male": "M", "na": "", "n/a": "", "unknown": ""}


@dataclass(frozen=True, slots=True)
class Entry:
    """One recording. A label that is not known is empty."""

    source: Source
    speaker: str
    session: str = ""
    sex: str = ""
    """`F`, `M`, or any other label as it was written."""
    condition: str = ""
    text: str = ""
    style: str = ""
    """The way of speaking, such as `natural` or the name of a disguise."""
    accent: str = ""
    imitates: str = ""
    """The speaker whom this recording is meant to sound like."""


@dataclass(frozen=True)
class Corpus(Sequence[Entry]):
    name: str
    entries: tuple[Entry, ...]

    @property
    def speakers(self) -> tuple[str, ...]:
        """Each speaker once, in order of appearance."""
        return tuple(dict.fromkeys(entry.speaker for entry in self.entries))

    @property
    def has_sessions(self) -> bool:
        return any(entry.session for entry in self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Entry, ...]: ...
    def __getitem__(self, index: int | slice) -> Entry | tuple[Entry, ...]:
        return self.entries[index]


def read_corpus(path: FilePath) -> Corpus:
    """Read a corpus and check that its files exist. No audio is decoded.

    Args:
        path: A manifest, a folder of speaker folders, a Kaldi folder, or an open corpus's name.

    Examples:
        >>> _ = Path("corpus.csv").write_text("path,speaker\\nexamples/john-1.flac,john")
        >>> read_corpus("corpus.csv").speakers
        ('john',)
    """
    path = corpus_path(path)
    if not path.is_dir():
        entries = _from_kaldi(path.parent) if path.name == "wav.scp" else _from_manifest(path)
    elif (path / "manifest.csv").exists():
        entries = _from_manifest(path / "manifest.csv")
    elif (path / "wav.scp").exists():
        entries = _from_kaldi(path)
    else:
        entries = _from_folders(path)
    if not entries:
        raise InputError(f"{path}: lists no recordings")
    return Corpus(str(path), tuple(entries))


def distinct_digests(sources: Iterable[Source]) -> list[str]:
    """The digest of each recording. A copy is refused, as it would be tested on itself."""
    seen: dict[str, Source] = {}
    for source in sources:
        if (digest := source.digest()) in seen:
            raise InputError(f"{source} is a copy of {seen[digest]}; take one out")
        seen[digest] = source
    return list(seen)


def spelling_key(label: str) -> str:
    """Return a label without its case and Unicode form, for comparing spellings."""
    return unicodedata.normalize("NFKC", label).casefold()


def usual_spelling(name: str, seen: dict[str, str], what: str) -> str:
    """Return the first spelling of a name. Accept another Unicode form, but not another case."""
    usual = seen.setdefault(spelling_key(name), name)
    if unicodedata.normalize("NFC", usual) != unicodedata.normalize("NFC", name):
        raise InputError(f"is {name!r} the {what} {usual!r}? Use one spelling")
    return usual


def _from_manifest(path: Path) -> list[Entry]:
    table = read_table(path, known=[name for names in _COLUMNS.values() for name in names])
    _, *columns = manifest_columns(table, _COLUMNS)
    entries, faults = [], Faults()
    first_lines: dict[Source, int] = {}
    spellings: dict[str, str] = {}
    for line, name, *cells in zip(table.lines, timed_names(table), *columns, strict=True):
        speaker, session, sex, condition, text, words, style, accent, imitates = cells
        with faults.at(line):
            source = listed_source(name, path.parent)
            if first_lines.setdefault(source, line) != line:
                raise InputError(f"{name}: already listed on line {first_lines[source]}")
            if not speaker:
                raise InputError(f"{name}: the speaker is empty")
            speaker = usual_spelling(speaker, spellings, "speaker")
            if words:
                source = source.with_words(words, path.parent)
            labels = (session, _sex(sex), condition, text, style, accent, imitates)
            entries.append(Entry(source, speaker, *labels))
    faults.check(path, "Paths are relative to the manifest's folder.")
    return [
        replace(entry, imitates=spellings.get(spelling_key(entry.imitates), entry.imitates))
        if entry.imitates
        else entry
        for entry in entries
    ]


def manifest_columns(table: TextTable, titles: Mapping[str, Sequence[str]]) -> Iterator[list[str]]:
    """Yield the cells of each column, found by any of its titles. The first two are required."""
    for index, (name, aliases) in enumerate(titles.items()):
        position = table.find(*aliases)
        absent = position is None and index > 1
        cells = [""] * len(table) if absent else table.texts(name if position is None else position)
        if name in ("condition", "style", "accent"):
            first: dict[str, str] = {}
            cells = [first.setdefault(spelling_key(cell), cell) for cell in cells]
        yield cells


def _from_kaldi(folder: Path) -> list[Entry]:
    kaldi = KaldiFolder(folder)
    if kaldi.utterances and not kaldi.speakers:
        raise InputError(f"{folder}: a Kaldi folder needs utt2spk or spk2utt to name its speakers")
    texts, sexes = kaldi.values("text"), kaldi.values("spk2gender")
    sessions = {key: "".join(line.value.split()[:1]) for key, line in kaldi.segments.items()}
    if len(set(sessions.values())) == len(sessions):
        sessions = {}  # With one segment to a recording, a recording need not be a session.
    entries, faults = [], Faults()
    for key, line in kaldi.utterances.items():
        with faults.at(line.number):
            if not (speaker := kaldi.speakers.get(key)):
                raise InputError(f"{key}: has no speaker in utt2spk")
            session, sex = sessions.get(key, ""), _sex(sexes.get(speaker, ""))
            entries.append(Entry(kaldi.source(key), speaker, session, sex, text=texts.get(key, "")))
    faults.check(kaldi.index, "Each entry of wav.scp must be the path of an audio file.")
    return entries


def _from_folders(folder: Path) -> list[Entry]:
    transcripts, sexes = cache(_librispeech_texts), cache(_librispeech_sexes)
    entries = []
    for source, speaker, session in _speaker_files(folder):
        path, chapter = source.path, source.path.parent
        text = transcripts(chapter / f"{speaker}-{session}.trans.txt").get(path.stem, "")
        sex = sexes(chapter.parent.parent.parent / "SPEAKERS.TXT").get(speaker, "")
        entries.append(Entry(source, speaker, session, sex, text=text))
    return entries


def _librispeech_texts(path: Path) -> dict[str, str]:
    lines = read_text(path).splitlines() if path.is_file() else []
    return {key: text for key, _, text in (line.partition(" ") for line in lines)}


def _librispeech_sexes(path: Path) -> dict[str, str]:
    lines = read_text(path).splitlines() if path.is_file() else []
    rows = (line.split("|") for line in lines)
    return {row[0].strip(): _sex(row[1].strip()) for row in rows if len(row) > 1}


def _sex(label: str) -> str:
    return _SEXES.get(label.casefold(), label)


_NOT_A_SPEAKER = re.compile(
    r"librispeech|libritts|vox(celeb)?[12]?([-_].*)?|(train|dev|test|eval)(-(clean|other).*)?"
    r"|wave?s?(\d\d)?|aac|flac|audio|data|speakers|(fe)?male|dr[1-8]",
    re.IGNORECASE,
)


def _speaker_files(folder: Path) -> Iterator[tuple[Source, str, str]]:
    """Yield each recording with its speaker and session, below the outer folders of a download."""
    listing = list_folder(folder)
    sources = listing.complete()
    if listing.unknown:
        _warn_of_unknown(folder, listing.unknown)
    if not sources:
        raise InputError(f"{folder}: holds no manifest.csv, no wav.scp and no audio files")
    levels = [source.path.relative_to(folder.absolute()).parts[:-1] for source in sources]
    while _is_outer_level(levels):
        levels = [names[1:] for names in levels]
    for source, names in zip(sources, levels, strict=True):
        if not 1 <= len(names) <= 2:
            raise InputError(
                f"{source}: cannot tell whose speech this is. Lay the corpus out as speaker/file "
                "or speaker/session/file, or list it in a manifest.csv with `path,speaker`"
            )
        yield source, names[0], "".join(names[1:])


def _is_outer_level(levels: list[tuple[str, ...]]) -> bool:
    depth = min(map(len, levels))
    if depth < 2:
        return False
    names = {names[0] for names in levels}
    return all(map(_NOT_A_SPEAKER.fullmatch, names)) or (len(names) == 1 and depth > 2)


def _warn_of_unknown(folder: Path, names: list[str]) -> None:
    kinds = Counter(Path(name).suffix.lower() or "no suffix" for name in names)
    counts = some_names([f"{kind}: {count:,}" for kind, count in kinds.most_common()])
    message = (
        f"{folder}: passed over {len(names):,} of its files for their suffix ({counts}), such as "
        f"{Path(names[0]).relative_to(folder)}. If they are audio, list them in a manifest.csv"
    )
    warnings.warn(InputWarning(message), stacklevel=2)
