"""Getting an open corpus: download or adopt it, check it, and write its manifests."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from voxfuse.errors import InputError, VoxfuseError
from voxfuse.io.corpora.catalogue import CORPORA, MANIFEST, Download, corpus_folder, data_folder
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.io.corpora.folders import AUDIO_SUFFIXES
from voxfuse.io.corpora.listed import KaldiFolder
from voxfuse.io.scores.tables import read_table, write_table
from voxfuse.io.text import FilePath, content_hash, read_lines
from voxfuse.runtime.downloads import download, unpack
from voxfuse.types import Progress, no_progress


@dataclass(frozen=True)
class CorpusStatus:
    """An open corpus, and how much of it is on this computer."""

    name: str
    description: str
    licence: str
    credit: str
    size_bytes: int
    """Of all its archives."""
    download_bytes: int
    """Of the archives that `get_data` would still download."""
    folder: str | None
    """Where its manifest is; None until it is here."""
    files: int
    files_in_whole: int


class _ManifestRow(NamedTuple):
    path: str
    speaker: str
    session: str = ""
    sex: str = ""
    age: str = ""
    part: str = ""
    text: str = ""


def list_data() -> list[CorpusStatus]:
    """List the open corpora, with their sizes and licences and whether they are here.

    Examples:
        >>> {corpus.name: corpus.licence for corpus in list_data()}["librispeech-dev"]
        'CC BY 4.0'
    """
    return [corpus_status(name) for name in CORPORA]


def get_data(
    name: str,
    *,
    source: FilePath | Sequence[FilePath] = (),
    force: bool = False,
    progress: Progress = no_progress,
) -> CorpusStatus:
    """Download an open corpus unless it is here, so that its name works wherever a corpus does.

    Args:
        name: A name from `list_data`.
        source: Archives or folders of it, to use instead of downloading. An archive is checked and
            unpacked; a folder is used where it lies.
        force: Replace the copy that is here.
        progress: Is told the megabytes that have been downloaded.

    Examples:
        >>> get_data("an4").files  # doctest: +SKIP
        1078
    """
    sources = [source] if isinstance(source, str | os.PathLike) else source
    copies = _copies_by_corpus(name, [Path(path).expanduser().absolute() for path in sources])
    if sources and _is_here(name) and not force:
        raise InputError(f"{name}: is already in {corpus_folder(name)}; --force replaces it")
    for whole, paths in copies.items():
        corpus_folder(whole).parent.mkdir(parents=True, exist_ok=True)
        with FileLock(corpus_folder(f".{whole}.lock")):
            if force or not _is_here(whole):
                _install(whole, paths, progress)
        for selection, corpus in CORPORA.items():
            if whole in corpus.selects_from and all(map(_is_here, corpus.selects_from)):
                rows = (row for other in corpus.selects_from for row in _read_manifest(other))
                chosen = [row for row in rows if re.search(corpus.selects, row.path)]
                _write_manifests(corpus_folder(selection), chosen)
    return corpus_status(name)


def corpus_status(name: str) -> CorpusStatus:
    sizes = {
        whole: sum(archive.size_bytes for archive in CORPORA[whole].archives)
        for whole in _published_corpora(name)
    }
    corpus, here = CORPORA[name], _is_here(name)
    return CorpusStatus(
        name,
        corpus.description,
        corpus.licence,
        corpus.credit,
        size_bytes=sum(sizes.values()),
        download_bytes=sum(size for whole, size in sizes.items() if not _is_here(whole)),
        folder=str(corpus_folder(name)) if here else None,
        files=sum(1 for _ in read_lines(corpus_folder(name) / MANIFEST)) - 1 if here else 0,
        files_in_whole=corpus.files,
    )


def _published_corpora(name: str) -> tuple[str, ...]:
    if name not in CORPORA:
        raise InputError(
            f"{name}: not one of {', '.join(CORPORA)}. "
            "For an archive or folder of one of them, add --from PATH to its name"
        )
    return CORPORA[name].selects_from or (name,)


def _is_here(name: str) -> bool:
    return (corpus_folder(name) / MANIFEST).exists()


def _copies_by_corpus(name: str, paths: list[Path]) -> dict[str, list[Path]]:
    """Sort the user's copies among the corpora of a selection; an archive goes by its name."""
    copies: dict[str, list[Path]] = {whole: [] for whole in _published_corpora(name)}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such archive or folder")
        if path.resolve().is_relative_to(corpus_folder(name).parent.resolve()):
            raise InputError(f"{path}: lies among the corpora that this command replaces; move it")
        owners = [
            whole
            for whole in copies
            if len(copies) == 1 or path.is_dir() or CORPORA[whole].archives[0].name == path.name
        ]
        if not owners:
            raise InputError(f"{path}: has not the makers' name; get {' or '.join(copies)} from it")
        for whole in owners:
            copies[whole].append(path)
    return copies


def _install(name: str, copies: list[Path], progress: Progress) -> None:
    """Build the corpus in a draft folder, which takes its name only when it is whole."""
    folder, draft = corpus_folder(name), corpus_folder(f".{name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        files = draft / "files"
        rows = _adopt(name, copies, files) if copies else _download(name, files, progress)
        _write_manifests(draft, rows)
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _adopt(name: str, copies: list[Path], unpacked: Path) -> list[_ManifestRow]:
    folders = [path for path in copies if path.is_dir()]
    pinned = {archive.sha256 for archive in CORPORA[name].archives}
    archives = [path for path in copies if not path.is_dir()]
    for path in archives:
        if all(pinned) and content_hash(path).hex() not in pinned:
            raise InputError(
                f"{path}: has the wrong checksum for {name}, so it is cut short or is another "
                "file. To use it all the same, unpack it and name the folder"
            )
        unpack(path, unpacked)
    rows = [row for root in (unpacked, *folders) for row in _find_files(name, root)]
    if not rows:
        raise InputError(f"{copies[0]}: does not hold {name} in its makers' layout")
    if archives and (expected := CORPORA[name].content_sha256):
        hashes = sorted(content_hash(Path(row.path)) for row in rows)
        if hashlib.sha256(b"".join(hashes)).hexdigest() != expected:
            raise InputError(
                f"{archives[0]}: its recordings have the wrong checksum for {name}. "
                "To use it all the same, unpack it and name the folder"
            )
    return list(dict.fromkeys(rows))


def _download(name: str, unpacked: Path, progress: Progress) -> list[_ManifestRow]:
    downloads = data_folder() / "downloads"
    downloads.mkdir(exist_ok=True)
    paths = {archive: downloads / f"{archive.name}.part" for archive in CORPORA[name].archives}
    fetched = sum(path.stat().st_size for path in paths.values() if path.exists())
    needed = 2 * sum(archive.size_bytes for archive in paths) - fetched
    if shutil.disk_usage(downloads).free < needed:
        raise VoxfuseError(
            f"{name}: needs {needed / 1e9:.1f} GB free in {data_folder()}; "
            "make room, or set VOXFUSE_DATA to a folder on another disk"
        )
    try:
        for archive, path in paths.items():
            download(archive.url, path, stage=f"{archive.name} (MB)", progress=progress)
    except VoxfuseError as error:
        raise VoxfuseError(f"{name}: {error}. {_other_way(name, paths)}") from None
    rows = []
    with suppress(InputError):
        rows = _adopt(name, list(paths.values()), unpacked)
    for path in paths.values():
        path.unlink()
    if not rows:
        raise VoxfuseError(
            f"{name}: the download has the wrong checksum or content, and was deleted. "
            + _other_way(name, paths)
        )
    return rows


def _other_way(name: str, downloads: dict[Download, Path]) -> str:
    options = " ".join(f"--from {archive.name}" for archive in downloads)
    lines = [f"{one.url}\n  SHA-256 {one.sha256}" if one.sha256 else one.url for one in downloads]
    if page := CORPORA[name].page:
        lines = [f"{' and '.join(archive.name for archive in downloads)}, from {page}"]
    return (
        "Try again: a cut download resumes. Or fetch this some other way, and run "
        f"`voxfuse data get {name} {options}`:\n  " + "\n  ".join(lines)
    )


def _find_files(name: str, root: Path) -> Iterator[_ManifestRow]:
    """List a corpus's files in its makers' layout, in or a few levels below `root`."""
    if name == "an4":
        yield from _an4(root)
    elif name == "speechocean762":
        yield from _speechocean(root)
    elif name == "vcc2016":
        for path in _audio_below(root, "[ST][FM][1-3]/[12]0????.*"):
            voice, part = path.parent.name, "train" if path.name.startswith("1") else "eval"
            yield _ManifestRow(str(path), voice, sex=voice[1], part=part)
    elif name == "orl-faces":
        for path in _below(root, "s[0-9]*/[0-9]*.p[gn][mg]"):
            yield _ManifestRow(str(path), path.parent.name)
    else:
        part = name.removeprefix("librispeech-")
        for folder in [root] if root.name == part else _below(root, part)[:1]:
            for one in read_corpus(folder):
                yield _ManifestRow(
                    str(one.source.path), one.speaker, one.session, one.sex, text=one.text
                )


def _an4(root: Path) -> Iterator[_ManifestRow]:
    texts = {
        found[2]: re.sub("</?s>", "", found[1]).strip()
        for path in _below(root, "etc/an4_t*.transcription")
        for line in read_lines(path)
        if (found := re.fullmatch(r"(.*)\((\S+)\)\s*", line))
    }
    for path in _audio_below(root, "an4*_clstk/[fm]*/[!.]*"):
        speaker, part = path.parent.name, "test" if "test" in path.parts[-3] else "train"
        text = texts.get(path.stem, "")
        yield _ManifestRow(str(path), speaker, sex=speaker[0].upper(), part=part, text=text)


def _speechocean(root: Path) -> Iterator[_ManifestRow]:
    for folder in (path.parent for path in _below(root, "t*/spk2age")):
        kaldi = KaldiFolder(folder, folder.parent)
        sexes, ages, texts = map(kaldi.values, ("spk2gender", "spk2age", "text"))
        for utterance, speaker in kaldi.speakers.items():
            path, sex = str(kaldi.source(utterance).path), sexes.get(speaker, "").upper()
            age, text = ages.get(speaker, ""), texts.get(utterance, "")
            yield _ManifestRow(path, speaker, sex=sex, age=age, part=folder.name, text=text)


def _below(root: Path, pattern: str) -> list[Path]:
    return sorted(path for depth in range(3) for path in root.glob("*/" * depth + pattern))


def _audio_below(root: Path, pattern: str) -> list[Path]:
    return [path for path in _below(root, pattern) if path.suffix.lower() in AUDIO_SUFFIXES]


def _read_manifest(name: str) -> Iterator[_ManifestRow]:
    table = read_table(corpus_folder(name) / MANIFEST, known=_ManifestRow._fields)
    for path, *labels in zip(*map(table.texts, _ManifestRow._fields), strict=True):
        yield _ManifestRow(Path(os.path.normpath(corpus_folder(name) / path)).as_posix(), *labels)


def _write_manifests(folder: Path, rows: list[_ManifestRow]) -> None:
    """Write one for each part, then one for the whole. The data folder stays movable."""
    for part in sorted({"", *(row.part for row in rows)}, reverse=True):
        listed = (
            (os.path.relpath(row.path, folder / part), *row[1:])
            if Path(row.path).is_relative_to(folder.parent)
            else row
            for row in rows
            if part in ("", row.part)
        )
        write_table(folder / part / MANIFEST, _ManifestRow._fields, listed)
