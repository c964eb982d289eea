"""The fields of each request."""

from dataclasses import dataclass
from typing import Annotated, BinaryIO

from pydantic import Field, PlainValidator, WithJsonSchema

from voxfuse.server.service.policy import MAX_FILES
from voxfuse.settings import Settings
from voxfuse.store.names import MAX_CHARACTERS
from voxfuse.store.shortlist import SIZE

_MAX_ROWS = 10_000


@dataclass(frozen=True)
class Upload:
    name: str
    """Only ever shown."""
    file: BinaryIO


def _uploaded(value: object) -> Upload:
    if not isinstance(value, Upload):
        raise ValueError("upload the file itself; the service reads no path or URL")
    return value


File = Annotated[
    Upload, PlainValidator(_uploaded), WithJsonSchema({"type": "string", "format": "binary"})
]
Files = Annotated[list[File], Field(max_length=MAX_FILES)]
Text = Annotated[str, Field(json_schema_extra={"minLength": 1, "maxLength": MAX_CHARACTERS})]


class Nothing(Settings):
    pass


class Named(Settings):
    name: Text


class Compare(Settings):
    known: Files = Field(min_length=1, description="Recordings of the known speaker.")
    questioned: File
    known_face: Files = Field(default=[], description="Face crops of the known speaker.")
    questioned_face: File | None = None
    contours: bool = Field(default=False, description="Also give each recording's pitch.")


class Enroll(Named):
    audio: Files = Field(default=[], description="Recordings of the speaker.")
    face: Files = Field(default=[], description="Face crops of the speaker.")
    consent: Text | None = Field(default=None, description="Where their consent is on file.")
    force: bool = Field(
        default=False, description="Store recordings that hold two voices, or are unlike the rest."
    )


class Verify(Named):
    audio: File | None = None
    face: File | None = Field(default=None, description="A face crop. Alone, it never passes.")
    far: float | None = Field(default=None, description="The highest false-accept rate.")
    threshold: float | None = Field(default=None, description="The least log10 LR.")


class Identify(Settings):
    audio: File
    closed: bool = Field(default=False, description="Name the best match, however poor.")
    top: int = Field(default=5, ge=1, le=SIZE, description="How many candidates to list.")


class Page(Settings):
    offset: int = Field(default=0, ge=0, le=10**9)
    limit: int = Field(default=1000, ge=1, le=_MAX_ROWS)


class Audit(Settings):
    name: Text | None = Field(default=None, description="Only this speaker's events.")
    last: int = Field(default=1000, ge=1, le=_MAX_ROWS, description="How many of the latest.")
