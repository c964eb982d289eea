"""The fields of each request, and reading them within limits. Uploads never reach the disk."""

import asyncio
import sys
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Annotated, BinaryIO, TypeAlias, TypeVar, get_origin
from urllib.parse import parse_qsl

from pydantic import Field, PlainValidator, WithJsonSchema
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from voxfuse.errors import InputError
from voxfuse.server.errors import HttpError
from voxfuse.settings import Settings
from voxfuse.store.identify import SHORTLIST_SIZE
from voxfuse.store.records import MAX_CHARACTERS

MULTIPART, URLENCODED = "multipart/form-data", "application/x-www-form-urlencoded"
TEXT_BYTES = 16_000
_MAX_FILES, _MAX_PARTS, _MAX_ROWS = 10, 30, 10_000
_SHOWN_CHARACTERS = 100


@dataclass(frozen=True)
class Upload:
    name: str
    """The file name, which is only shown and never opened."""
    file: BinaryIO


def _uploaded(value: object) -> Upload:
    if not isinstance(value, Upload):
        raise ValueError("upload the file itself; the service reads no path or URL")
    return value


File = Annotated[
    Upload, PlainValidator(_uploaded), WithJsonSchema({"type": "string", "format": "binary"})
]
Files = Annotated[list[File], Field(max_length=_MAX_FILES)]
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
    top: int = Field(default=5, ge=1, le=SHORTLIST_SIZE, description="How many candidates to list.")


class Page(Settings):
    offset: int = Field(default=0, ge=0, le=10**9)
    limit: int = Field(default=1000, ge=1, le=_MAX_ROWS)


class Audit(Settings):
    name: Text | None = Field(default=None, description="Only this speaker's events.")
    last: int = Field(default=1000, ge=1, le=_MAX_ROWS, description="How many of the latest.")


Form = TypeVar("Form", bound=Settings)
_Items: TypeAlias = Sequence[tuple[str, str | UploadFile]]


class _InMemory(MultiPartParser):
    spool_max_size = sys.maxsize
    ended = False

    def on_end(self) -> None:
        self.ended = True


async def read_form(request: Request, form: type[Form], *, max_bytes: int, seconds: float) -> Form:
    """Read a form. An unknown, repeated or misplaced field is refused, as it may be a threshold."""
    if request.method == "GET":
        return _checked(form, request.query_params.multi_items())
    if request.query_params:
        raise InputError("send the fields in the body, not in the URL")
    try:
        async with asyncio.timeout(seconds):
            items = await _read_body(request, max_bytes)
    except TimeoutError:
        raise HttpError(408, "too_slow", f"the body did not arrive in {seconds:g} s") from None
    except (MultiPartException, ValueError) as error:
        raise HttpError(400, "malformed", f"the form cannot be read: {error}") from None
    except ClientDisconnect:
        raise HttpError(400, "malformed", "the body was cut short") from None
    return _checked(form, items)


async def _read_body(request: Request, max_bytes: int) -> _Items:
    def check(size: int) -> None:
        if size > max_bytes:
            raise HttpError(413, "too_large", f"the body is over the limit of {max_bytes:,} bytes")

    async def chunks(limit: int) -> AsyncGenerator[bytes, None]:
        size = 0
        async for chunk in request.stream():
            check(size := size + len(chunk))
            if size > limit:
                raise HttpError(415, "not_a_form", f"send files as {MULTIPART}")
            yield chunk

    check(int(request.headers.get("content-length", 0)))
    kind = request.headers.get("content-type", URLENCODED).partition(";")[0].strip().lower()
    if kind == MULTIPART:
        parser = _InMemory(
            request.headers, chunks(max_bytes), max_files=_MAX_PARTS, max_fields=_MAX_PARTS
        )
        form = await parser.parse()
        if not parser.ended:  # Its last field would be lost without a word.
            raise MultiPartException("it lacks its closing boundary")
        return form.multi_items()
    if kind == URLENCODED:
        return _urlencoded(b"".join([chunk async for chunk in chunks(TEXT_BYTES)]))
    raise HttpError(415, "not_a_form", f"send the fields as {MULTIPART}")


def _urlencoded(body: bytes) -> _Items:
    """Read text as in a multipart form, whether its bytes are escaped or, as by `curl -d`, not."""

    def decoded(octets: str) -> str:
        try:
            return octets.encode("latin-1").decode()
        except UnicodeDecodeError:
            return octets

    pairs = parse_qsl(body.decode("latin-1"), keep_blank_values=True, encoding="latin-1")
    return [(decoded(key), decoded(value)) for key, value in pairs]


def _checked(form: type[Form], items: _Items) -> Form:
    lists = [
        key for key, field in form.model_fields.items() if get_origin(field.annotation) is list
    ]
    given: dict[str, list[str | Upload]] = {}
    names: Counter[str] = Counter()
    for key, value in items:
        item = value if isinstance(value, str) else Upload(_label(key, value, names), value.file)
        given.setdefault(_shown(key), []).append(item)
    if twice := [key for key, items in given.items() if len(items) > 1 and key not in lists]:
        raise InputError(f"the request: {twice[0]}: is given more than once")
    values = {key: items if key in lists else items[0] for key, items in given.items()}
    return form.checked(values, source="the request")


def _label(key: str, upload: UploadFile, names: Counter[str]) -> str:
    """Name an upload for messages. Browsers call every recording `blob`, so repeats get numbers."""
    name = _shown(upload.filename or key)
    names[name] += 1
    return name if names[name] == 1 else f"{name} ({names[name]})"


def _shown(text: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in text[:_SHOWN_CHARACTERS])
