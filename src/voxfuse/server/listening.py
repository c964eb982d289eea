"""The listening test's routes. A browser learns only an item's number, choices and sound."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from voxfuse.errors import InputError
from voxfuse.server.pages import HEADERS
from voxfuse.studies.listening.design import Design, wav_bytes
from voxfuse.studies.listening.experiment import Experiment, Listener, Profile
from voxfuse.types import Ints

_PAGE = Path(__file__).with_name("static") / "listening"
_MAX_BODY_BYTES = 4096
_HEADERS = HEADERS | {
    "Content-Security-Policy": "default-src 'self'; media-src blob:; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
}


def listening_app(experiment: Experiment, sounds: Sequence[Ints]) -> FastAPI:
    """Build the application. `sounds` holds the samples of each of the design's stimuli."""
    app = FastAPI(openapi_url=None)
    app.middleware("http")(_guard)
    app.add_exception_handler(InputError, _refuse)
    app.add_exception_handler(RequestValidationError, _refuse)

    def find(token: str) -> Listener:
        if (listener := experiment.listener(token)) is None:
            raise HTTPException(404, "this link belongs to no listener of this experiment")
        return listener

    @app.get("/language")
    def language() -> str:
        return experiment.design.language

    @app.post("/listeners", status_code=201)
    def join(
        profile: Profile, token: Annotated[str | None, Query(pattern="^[0-9a-f]{32}$")] = None
    ) -> dict[str, Any]:
        token = experiment.join(profile, token)
        return {"token": token, "number": find(token).number + 1}

    @app.get("/listeners/{token}")
    def state(token: str) -> dict[str, Any]:
        return _state(experiment.design, find(token))

    @app.get("/listeners/{token}/sounds/{position}")
    def sound(token: str, position: int) -> Response:
        listener = find(token)
        if listener.finished or position != len(listener.answers):
            raise HTTPException(404, "this is not the current item")
        heard = [sounds[at] for at in listener.items[position].stimuli]
        return Response(wav_bytes(heard), media_type="audio/wav")

    @app.put("/listeners/{token}/answers/{position}")
    def save(token: str, position: int, answer: Annotated[str, Body(embed=True)]) -> dict[str, Any]:
        experiment.answer(find(token), position, answer)
        return state(token)

    app.mount("/", StaticFiles(directory=_PAGE, html=True))
    return app


def _state(design: Design, listener: Listener) -> dict[str, Any]:
    if listener.finished:
        return {"finished": True}
    position, tasks = len(listener.answers), [item.task for item in listener.items]
    task = tasks[position]
    return {
        "finished": False,
        "position": position,
        "total": len(tasks),
        "test": int(task),
        "number": position - tasks.index(task) + 1,
        "count": tasks.count(task),
        "choices": design.choices(task),
    }


async def _guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    """Take only short JSON bodies, which a page from elsewhere cannot send unasked."""
    if request.method not in ("GET", "HEAD"):
        if request.headers.get("content-type", "").partition(";")[0] != "application/json":
            return JSONResponse({"detail": "send JSON"}, 415)
        length = request.headers.get("content-length", "")
        chunked = "transfer-encoding" in request.headers
        if chunked or not length.isdecimal() or int(length) > _MAX_BODY_BYTES:
            return JSONResponse({"detail": f"state a length of {_MAX_BODY_BYTES} at most"}, 413)
    response = await proceed(request)
    response.headers.update(_HEADERS)
    return response


def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        causes = [f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors()]
        return JSONResponse({"detail": "; ".join(causes)}, 422)
    return JSONResponse({"detail": str(error)}, 422)
