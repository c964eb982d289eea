"""Prometheus metrics. Every label comes from a fixed set, so none holds a caller's text."""

import time
from collections.abc import Collection

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from voxfuse.server.operations import DecisionOnly
from voxfuse.store.results import Identification, Verification


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "voxfuse_requests", "Requests", ["path", "status"], registry=registry
        )
        self.seconds = Histogram("voxfuse_request_seconds", "Latency", ["path"], registry=registry)
        self.decisions = Counter(
            "voxfuse_decisions", "Answers given", ["outcome"], registry=registry
        )
        self.admitted = Gauge("voxfuse_admitted", "Uploads in work or waiting", registry=registry)
        self.speakers = Gauge("voxfuse_speakers", "Speakers enrolled", registry=registry)

    def count_decision(self, result: object) -> None:
        if isinstance(result, Verification | DecisionOnly):
            self.decisions.labels("accepted" if result.accepted else "rejected").inc()
        elif isinstance(result, Identification):
            self.decisions.labels(result.outcome).inc()


def counting(app: ASGIApp, metrics: Metrics, paths: Collection[str]) -> ASGIApp:
    """Wrap an application so that its requests are counted and timed."""

    async def counted(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        path, start = scope["path"] if scope["path"] in paths else "other", time.perf_counter()

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                metrics.requests.labels(path, message["status"]).inc()
                metrics.seconds.labels(path).observe(time.perf_counter() - start)
            await send(message)

        return await app(scope, receive, sending)

    return counted
