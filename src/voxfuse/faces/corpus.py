"""Images with their people: a manifest, or a folder for each person."""

from dataclasses import dataclass
from pathlib import Path

from voxfuse.errors import InputError
from voxfuse.io.corpora.catalogue import corpus_path
from voxfuse.io.corpora.corpus import manifest_columns, usual_spelling
from voxfuse.io.corpora.listed import Faults, listed_source
from voxfuse.io.scores.tables import read_table
from voxfuse.io.text import FilePath

_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".pgm"}
_FACE_COLUMNS = {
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
    path = corpus_path(path)
    manifest = path / "manifest.csv" if path.is_dir() else path
    listed = manifest.exists() or not path.is_dir()
    entries = _faces_in_manifest(manifest) if listed else _faces_in_folders(path)
    if not entries:
        raise InputError(f"{path}: holds no PNG, JPEG or PGM images")
    return entries


def _faces_in_manifest(path: Path) -> list[FaceEntry]:
    table = read_table(path, known=[name for names in _FACE_COLUMNS.values() for name in names])
    columns = manifest_columns(table, _FACE_COLUMNS)
    entries, faults = [], Faults()
    spellings: dict[str, str] = {}
    for line, name, person, session, sex in zip(table.lines, *columns, strict=True):
        with faults.at(line):
            source = listed_source(name, path.parent)
            if not person:
                raise InputError(f"{name}: the person is empty")
            person = usual_spelling(person, spellings, "person")
            sex = sex[:1].upper() if sex.casefold() in ("f", "female", "m", "male") else ""
            entries.append(FaceEntry(source.face or source.path, person, session, sex))
    faults.check(path, "Paths are relative to the manifest's folder.")
    return entries


def _faces_in_folders(folder: Path) -> list[FaceEntry]:
    entries = []
    for path in sorted([*folder.glob("*/*"), *folder.glob("*/*/*")]):
        names = path.relative_to(folder).parts
        hidden = any(name.startswith((".", "__MACOSX")) for name in names)
        if path.suffix.lower() in _IMAGE_SUFFIXES and not hidden:
            entries.append(FaceEntry(path, names[0], "".join(names[1:-1])))
    if not entries and any(path.suffix.lower() in _IMAGE_SUFFIXES for path in folder.iterdir()):
        raise InputError(
            f"{folder}: cannot tell whose faces these are. Lay them out as person/image or "
            "person/session/image, or list them in a manifest.csv with `path,person`"
        )
    return entries
