"""The WebSocket `/v1/stream`. A client sends its fields as JSON, then audio, then the text `end`.

It gets events as JSON. An error has the body of a request's, and closes with 4000 plus its status.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python
from starlette.websockets import WebSocket, WebSocketDisconnect

from voxfuse.errors import InputError
from voxfuse.io.audio.decoder import TooLongError
from voxfuse.live.pcm import PcmDecoder
from voxfuse.live.streams import LiveStream, StreamEvent
from voxfuse.server import forms
from voxfuse.server.errors import HANDLED, HttpError, described
from voxfuse.server.metrics import Metrics
from voxfuse.server.policy import MESSAGE_BYTES, Policy
from voxfuse.store.claim_stream import ClaimStream
from voxfuse.types import Seconds

_Result = TypeVar("_Result")

_SLOWEST_PACE = 0.5
"""Of real time."""
_KEY_CHECK_S: Seconds = 5
"""The key is checked again after so much audio, and before each event."""
_GATHERING_S: Seconds = 0.1
"""How long the packets of a live call are left to gather."""
_WAITED_S: Seconds = 0.001
"""A message that takes longer was not there yet."""


class StreamClient:
    """An accepted WebSocket, whose client is waited for only while it keeps pace with its audio."""

    def __init__(self, socket: WebSocket, policy: Policy) -> None:
        self._socket, self._policy = socket, policy
        self._credit_s = policy.stream_wait_seconds
        self._has_waited = False

    async def fields(self) -> forms.StreamFields:
        """Read the first message."""
        headers = self._socket.headers
        # A browser opens a WebSocket for any site's page, which it would not do for a request.
        if "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host"):
            raise HttpError(403, "forbidden", "a page from another origin may not open a stream")
        if self._socket.query_params:
            raise InputError("send the fields in the first message, not in the URL")
        message, given = await self._receive(), None
        with suppress(ValueError, RecursionError):
            given = json.loads(message[: forms.TEXT_BYTES]) if isinstance(message, str) else None
        if not isinstance(given, dict):
            raise HttpError(400, "malformed", 'begin with a JSON object, such as {"rate": 16000}')
        return forms.StreamFields.checked(given, source="the request")

    async def audio(self, stream: LiveStream, sample_bytes: int) -> AsyncIterator[bytes]:
        """Yield one step of the stream at a time.

        A hand-over to a thread costs more than a brief message, and a client who sends a file must
        not hold up the live ones.
        """
        held, size = b"", stream.samples_to_next_step * sample_bytes
        per_second = sample_bytes * stream.rate
        while isinstance(message := await self._receive((size - len(held)) / per_second), bytes):
            earned_s = len(message) / per_second / _SLOWEST_PACE
            self._credit_s = min(self._credit_s + earned_s, self._policy.stream_wait_seconds)
            held += message
            while len(held) >= size:
                yield held[:size]
                held, size = held[size:], stream.samples_to_next_step * sample_bytes
        if message != "end":
            raise HttpError(400, "malformed", "send audio in binary messages, then the text `end`")
        yield held

    async def send(self, document: dict[str, Any]) -> None:
        async with asyncio.timeout(self._policy.stream_wait_seconds):
            await self._socket.send_json(document)

    async def close(self, code: int, reason: str = "") -> None:
        async with asyncio.timeout(self._policy.stream_wait_seconds):
            await self._socket.close(code, reason)

    async def _receive(self, lacking_s: Seconds = 0) -> str | bytes:
        """Return the next message. The next step of the stream needs `lacking_s` more audio."""
        start = time.monotonic()
        try:
            async with asyncio.timeout(self._credit_s):
                if self._has_waited:  # Waking for each packet costs as much as its analysis.
                    await asyncio.sleep(min(lacking_s, _GATHERING_S))
                asked = time.monotonic()
                message = await self._socket.receive()
        except TimeoutError:
            lag = f"{self._policy.stream_wait_seconds:g} s"
            raise HttpError(408, "too_slow", f"the stream has fallen {lag} behind") from None
        self._credit_s -= (now := time.monotonic()) - start
        self._has_waited = now - asked > _WAITED_S
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        content = message["text"] if message.get("bytes") is None else message["bytes"]
        if len(content) > MESSAGE_BYTES:
            raise HttpError(413, "too_large", f"a message may hold {MESSAGE_BYTES:,} bytes")
        return content


async def served(
    socket: WebSocket, policy: Policy, talk: Callable[[StreamClient], Awaitable[None]]
) -> int:
    """Accept a WebSocket, `talk` to it and close it. Return the status, as of a request."""
    await socket.accept()
    client, status = StreamClient(socket, policy), 400
    with suppress(WebSocketDisconnect, TimeoutError):
        try:
            await talk(client)
        except HANDLED as error:
            failure, body = described(error)
            status, wait = failure.status, (failure.headers or {}).get("Retry-After")
            await client.send(body | ({"retry_after": int(wait)} if wait else {}))
            await client.close(4000 + status, failure.kind)
        else:
            status = 200
            await client.close(1000)
    return status


@dataclass(frozen=True)
class StreamRelay:
    """Passes a client's audio to a stream, and the events back."""

    client: StreamClient
    policy: Policy
    threads: Executor
    metrics: Metrics
    check_key: Callable[[], Awaitable[object]]

    async def run(self, open_stream: Callable[[], LiveStream], fields: forms.StreamFields) -> None:
        stream, decoder = await self._in_thread(open_stream), PcmDecoder(fields.encoding)
        try:
            async for data in self.client.audio(stream, fields.encoding.sample_bytes):
                checks = stream.time // _KEY_CHECK_S
                events = await self._in_thread(partial(_add, stream, decoder, data))
                if events or stream.time // _KEY_CHECK_S > checks:
                    await self._tell(stream, events)
                self._check_limits(stream)
            await self._tell(stream, await self._in_thread(stream.finish))
        finally:
            # However it ends, a claim is settled, and accepted audio is remembered as such.
            with suppress(*HANDLED):
                await self._in_thread(stream.finish)

    def _check_limits(self, stream: LiveStream) -> None:
        if stream.time > 60 * (minutes := self.policy.max_stream_minutes):
            raise TooLongError(f"the stream: longer than the limit of {minutes:g} minutes")
        if stream.pause_s > (seconds := self.policy.stream_pause_seconds):
            raise HttpError(408, "silent", f"the stream has held no speech for {seconds:g} s")

    async def _tell(self, stream: LiveStream, events: list[StreamEvent]) -> None:
        await self.check_key()
        for event in events:
            document = asdict(event)
            if isinstance(stream, ClaimStream) and event.kind != "changed":
                self.metrics.decisions.labels(event.kind).inc()
                document["result"] = to_jsonable_python(stream.result, inf_nan_mode="null")
            await self.client.send(document)

    async def _in_thread(self, work: Callable[[], _Result]) -> _Result:
        return await asyncio.wrap_future(self.threads.submit(work))


def _add(stream: LiveStream, decoder: PcmDecoder, data: bytes) -> list[StreamEvent]:
    return stream.add(decoder.decode(data))
