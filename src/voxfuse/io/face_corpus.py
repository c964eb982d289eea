"""Face crops with their people: a manifest, or a folder of person folders."""

from dataclasses import dataclass
from pathlib import Path

from voxfuse.errors import InputError
from voxfuse.io.corpora.listed import Faults, listed_source
from voxfuse.io.corpus import one_spelling
from voxfuse.io.tables import read_table
from voxfuse.io.text import FilePath

_SUFFIXES = {".png", ".jpg", ".jpeg", ".pgm"}
_COLUMNS = {
    "path": ("path", "file", "filename", "image", "photo"),
    "person": ("person", "speaker", "subject"),
    "session": ("session",),
    "sex": ("sex", "gender"),
}


@dataclass(frozen=True, slots=True)
class FaceEntry:
    """One image. A label that is not known is empty."""

    path: Path
    person: str
    session: str = ""
    sex: str = ""


def read_face_corpus(path: FilePath) -> list[FaceEntry]:
    """List the images and check that each exists. None is decoded."""
    path = Path(path)
    manifest = path / "manifest.csv" if path.is_dir() else path
    entries = _from_folders(path) if not manifest.exists() and path.is_dir() else _listed(manifest)
    if not entries:
        raise InputError(f"{path}: holds no PNG, JPEG or PGM images")
    return entries


def _listed(path: Path) -> list[FaceEntry]:
    table = read_table(path, known=[name for names in _COLUMNS.values() for name in names])
    columns = []
    for title, names in _COLUMNS.items():
        position = table.find(*names)
        absent = position is None and title in ("session", "sex")
        columns.append(
            [""] * len(table) if absent else table.texts(title if position is None else position)
        )
    entries, faults = [], Faults()
    spellings: dict[str, str] = {}
    for line, name, person, session, sex in zip(table.lines, *columns, strict=True):
        with faults.at(line):
            source = listed_source(name, path.parent)
            if not person:
                raise InputError(f"{name}: the person is empty")
            person = one_spelling(person, spellings, "person")
            sex = sex[:1].upper() if sex.casefold() in ("f", "female", "m", "male") else ""
            entries.append(FaceEntry(source.face or source.path, person, session, sex))
    faults.check(path, "Paths are relative to the manifest's folder.")
    return entries


def _from_folders(folder: Path) -> list[FaceEntry]:
    entries = []
    for path in sorted([*folder.glob("*/*"), *folder.glob("*/*/*")]):
        names = path.relative_to(folder).parts
        hidden = any(name.startswith((".", "__MACOSX")) for name in names)
        if path.suffix.lower() in _SUFFIXES and not hidden:
            entries.append(FaceEntry(path, names[0], "".join(names[1:-1])))
    if not entries and any(path.suffix.lower() in _SUFFIXES for path in folder.iterdir()):
        raise InputError(
            f"{folder}: cannot tell whose faces these are. Lay them out as person/image or "
            "person/session/image, or list them in a manifest.csv with `path,person`"
        )
    return entries
