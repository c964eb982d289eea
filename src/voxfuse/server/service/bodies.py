"""Reading a request's fields within limits. Uploads stay in memory and never reach the disk."""

import asyncio
import sys
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from typing import TypeAlias, TypeVar, get_origin

from starlette.datastructures import UploadFile
from starlette.formparsers import FormParser, MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from voxfuse.errors import InputError
from voxfuse.server.service.errors import Refusal
from voxfuse.server.service.forms import Upload
from voxfuse.server.service.policy import MAX_FILES
from voxfuse.settings import Settings

MULTIPART, URLENCODED = "multipart/form-data", "application/x-www-form-urlencoded"
TEXT_BYTES = 16_000
_MAX_PARTS = 3 * MAX_FILES
_SHOWN_CHARACTERS = 100

Form = TypeVar("Form", bound=Settings)
_Items: TypeAlias = Sequence[tuple[str, str | UploadFile]]


class _InMemory(MultiPartParser):
    spool_max_size = sys.maxsize
    ended = False

    def on_end(self) -> None:
        self.ended = True


async def read_form(request: Request, form: type[Form], *, max_bytes: int, seconds: float) -> Form:
    """A field that is unknown, repeated or misplaced is refused: it may be meant as a threshold."""
    if request.method == "GET":
        return _checked(form, request.query_params.multi_items())
    if request.query_params:
        raise InputError("send the fields in the body, not in the URL")
    try:
        async with asyncio.timeout(seconds):
            items = await _read_body(request, max_bytes)
    except TimeoutError:
        raise Refusal(408, "too_slow", f"the body did not arrive in {seconds:g} s") from None
    except (MultiPartException, ValueError) as error:
        raise Refusal(400, "malformed", f"the form cannot be read: {error}") from None
    except ClientDisconnect:
        raise Refusal(400, "malformed", "the body was cut short") from None
    return _checked(form, items)


async def _read_body(request: Request, max_bytes: int) -> _Items:
    def check(size: int) -> None:
        if size > max_bytes:
            raise Refusal(413, "too_large", f"the body is over the limit of {max_bytes:,} bytes")

    async def chunks(limit: int) -> AsyncGenerator[bytes, None]:
        size = 0
        async for chunk in request.stream():
            check(size := size + len(chunk))
            if size > limit:
                raise Refusal(415, "not_a_form", f"send files as {MULTIPART}")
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
        return (await FormParser(request.headers, chunks(TEXT_BYTES)).parse()).multi_items()
    raise Refusal(415, "not_a_form", f"send the fields as {MULTIPART}")


def _checked(form: type[Form], items: _Items) -> Form:
    lists = [key for key, own in form.model_fields.items() if get_origin(own.annotation) is list]
    given: dict[str, list[str | Upload]] = {}
    names: Counter[str] = Counter()
    for key, value in items:
        item = value if isinstance(value, str) else Upload(_label(key, value, names), value.file)
        given.setdefault(_shown(key), []).append(item)
    if twice := [key for key, own in given.items() if len(own) > 1 and key not in lists]:
        raise InputError(f"the request: {twice[0]}: is given more than once")
    values = {key: own if key in lists else own[0] for key, own in given.items()}
    return form.checked(values, source="the request")


def _label(key: str, upload: UploadFile, names: Counter[str]) -> str:
    """Browsers call every recording `blob`, and a message must tell them apart."""
    name = _shown(upload.filename or key)
    names[name] += 1
    return name if names[name] == 1 else f"{name} ({names[name]})"


def _shown(text: str) -> str:
    return "".join(one if one.isprintable() else "?" for one in text[:_SHOWN_CHARACTERS])
