"""A recording together with everything that has been derived from it."""

from collections.abc import Hashable
from typing import Any, Protocol, TypeVar

from voxfuse.io.recording import Recording

Result_co = TypeVar("Result_co", covariant=True)


class Analysis(Hashable, Protocol[Result_co]):
    """Frozen settings that know how to derive one thing from a sample."""

    def compute(self, sample: "Sample") -> Result_co: ...


class Sample:
    """Runs each analysis on demand, once, so that every matcher shares the result."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self._derived: dict[Hashable, Any] = {}

    def derive(self, analysis: Analysis[Result_co]) -> Result_co:
        if analysis not in self._derived:
            self._derived[analysis] = analysis.compute(self)
        return self._derived[analysis]
