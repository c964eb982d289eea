"""The page's files, and the headers that confine a browser to them."""

from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; media-src blob:; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def page_routes() -> list[Route]:
    """One for each file, so that no part of a URL ever becomes a path."""
    files = [one for one in Path(__file__).with_name("static").iterdir() if one.suffix in _TYPES]
    return [
        Route(
            "/" + file.name.removesuffix("index.html"),
            Response(file.read_bytes(), media_type=_TYPES[file.suffix]),
            methods=["GET"],
        )
        for file in files
    ]


def confining(app: ASGIApp) -> ASGIApp:
    async def confined(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await app(scope, receive, sending)

    return confined
