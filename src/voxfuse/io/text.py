"""Text in and out of files: always UTF-8, and written whole or not at all."""

import gzip
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

from voxfuse.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]


@contextmanager
def open_text(path: FilePath) -> Iterator[IO[str]]:
    """Stream UTF-8 text, with or without a byte-order mark, gzipped if the name ends in `.gz`."""
    opener = gzip.open if _is_gzip(path) else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as stream:
            yield stream
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: not UTF-8 text; save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')"
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: not a complete gzip file ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def read_text(path: FilePath) -> str:
    """The whole text of a file, with every kind of line end turned into a line feed."""
    with open_text(path) as stream:
        return stream.read()


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` if all goes well."""
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # A pipe or a device must be written to, not replaced.
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error})") from None
    finally:
        if draft.exists():
            draft.unlink()


@contextmanager
def create_text(path: FilePath) -> Iterator[IO[str]]:
    """Stream UTF-8 text into a file that appears only when it is complete."""
    opener = gzip.open if _is_gzip(path) else open
    with replacing(path) as draft, opener(draft, "wt", encoding="utf-8", newline="") as stream:
        yield stream


def write_text(path: FilePath, text: str) -> None:
    with create_text(path) as stream:
        stream.write(text)


def check_outputs(outputs: Iterable[FilePath | None], *, inputs: Iterable[FilePath | None]) -> None:
    """Refuse, before any work is done, an output that is an input, another output or a folder."""
    sources = [Path(path) for path in inputs if path is not None and Path(path).exists()]
    seen: set[Path] = set()
    for output in (Path(path) for path in outputs if path is not None):
        if output.is_dir():
            raise InputError(f"{output}: is a folder; give the name of a file")
        if output.is_file() and any(map(output.samefile, sources)):
            raise InputError(f"{output}: is also an input; write to another file")
        if output.resolve() in seen:
            raise InputError(f"{output}: is named for two outputs; give each its own file")
        seen.add(output.resolve())


def _is_gzip(path: FilePath) -> bool:
    return Path(path).suffix.lower() == ".gz"
