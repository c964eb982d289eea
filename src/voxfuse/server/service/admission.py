"""Who is let in, and how much work at once. Both are settled before a body is read."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from voxfuse.server.service.errors import Refusal
from voxfuse.server.service.keys import Key, find_key
from voxfuse.server.service.policy import WAITING_PER_JOB, Scope
from voxfuse.store.database import Database

Result = TypeVar("Result")


async def authorise(request: Request, database: Database, scope: Scope | None) -> Key:
    """Return the request's key if it has the scope. With None, any key will do."""
    challenge = {"WWW-Authenticate": "Bearer"}
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise Refusal(401, "unauthorized", "send a key as `Authorization: Bearer KEY`", challenge)
    key = await run_in_threadpool(find_key, database, secret.strip())
    if key is None:
        raise Refusal(401, "unauthorized", "the key is unknown or revoked", challenge)
    if scope and not key.allows(scope):
        raise Refusal(403, "forbidden", f"this needs a key with the scope `{scope}`")
    return key


class Workshop:
    """A few threads that analyse audio, and a short queue for them. Use it from the event loop."""

    def __init__(self, jobs: int) -> None:
        self.admitted = 0
        self._places = jobs * (1 + WAITING_PER_JOB)
        self._threads = ThreadPoolExecutor(jobs, "analysis")

    @contextmanager
    def place(self) -> Iterator[None]:
        """Held while the upload arrives too, which bounds the memory that uploads take."""
        if self.admitted >= self._places:
            raise Refusal(429, "busy", "the service is busy; try again", {"Retry-After": "1"})
        self.admitted += 1
        try:
            yield
        finally:
            self.admitted -= 1

    async def run(self, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._threads.submit(work))
