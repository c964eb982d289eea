"""Prometheus metrics. Every label comes from a fixed set, so none holds a caller's text."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from voxfuse.store.results import DecisionOnly, Identification, Verification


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
        self.streams = Gauge("voxfuse_streams", "Streams open", registry=registry)
        self.speakers = Gauge("voxfuse_speakers", "Speakers enrolled", registry=registry)

    def count_decision(self, result: object) -> None:
        if isinstance(result, Verification | DecisionOnly):
            self.decisions.labels("accepted" if result.accepted else "rejected").inc()
        elif isinstance(result, Identification):
            self.decisions.labels(result.outcome).inc()

    def count_request(self, path: str, status: int, seconds: float) -> None:
        self.requests.labels(path, status).inc()
        self.seconds.labels(path).observe(seconds)
