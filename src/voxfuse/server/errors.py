"""Every error as a status code and a JSON body that gives the cause."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.io.audio.decoder import TooLongError
from voxfuse.store import errors

MEANINGS = {
    400: "The body is malformed.",
    401: "The key is missing, unknown or revoked.",
    403: "The key lacks the scope.",
    404: "No such speaker.",
    408: "The body came too slowly.",
    409: "The request does not fit what the store holds.",
    413: "The body or a recording is too long.",
    415: "The body is not a form.",
    422: "A field or a file cannot be used, or there is too little speech.",
    429: "The service is busy, or the speaker is locked. See Retry-After.",
    503: "The database is not available.",
}
_KINDS: dict[type[Exception], tuple[int, str]] = {
    errors.UnknownSpeakerError: (404, "unknown_speaker"),
    errors.OddRecordingError: (409, "odd_recording"),
    errors.ConflictError: (409, "conflict"),
    TooLongError: (413, "too_long"),
    TooLittleSpeechError: (422, "too_little_speech"),
    InputError: (422, "bad_input"),
}
_UNROUTED = {404: "not_found", 405: "method_not_allowed"}


@dataclass(frozen=True)
class Problem:
    error: str
    """The kind, for programs."""
    detail: str
    """The cause, for people."""


class HttpError(Exception):
    """An error with its status code and its kind."""

    def __init__(
        self, status: int, kind: str, cause: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(cause)
        self.status, self.kind, self.headers = status, kind, headers


HANDLED = (HttpError, HTTPException, errors.LockedError, errors.StoreUnavailableError, *_KINDS)


async def error_response(request: Request, error: Exception) -> JSONResponse:
    failure = _as_http_error(error)
    problem = Problem(failure.kind, str(failure))
    return JSONResponse(asdict(problem), failure.status, failure.headers)


def _as_http_error(error: Exception) -> HttpError:
    if isinstance(error, HttpError):
        return error
    if isinstance(error, HTTPException):
        kind = _UNROUTED.get(error.status_code, "malformed")
        return HttpError(error.status_code, kind, error.detail, error.headers)
    if isinstance(error, errors.LockedError):
        return HttpError(429, "locked", str(error), {"Retry-After": str(error.seconds)})
    if isinstance(error, errors.StoreUnavailableError):
        # Its message says where the database is, which is for the operator alone.
        logging.getLogger(__name__).error("error: %s", error)
        return HttpError(503, "unavailable", "the database is not available", {"Retry-After": "5"})
    status, kind = next(found for base, found in _KINDS.items() if isinstance(error, base))
    return HttpError(status, kind, str(error).replace("--force overrides", "force=true overrides"))
