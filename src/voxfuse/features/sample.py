"""A recording together with everything that has been derived from it."""

from collections.abc import Hashable
from typing import Any, Protocol, TypeVar

from voxfuse.io.recording import Recording

Result_co = TypeVar("Result_co", covariant=True)


class Analysis(Hashable, Protocol[Result_co]):
    """Frozen settings that know how to derive one thing from a sample."""

    def compute(self, sample: "Sample") -> Result_co: ...


class Sample:
    """Runs each analysis on demand, once, so that every matcher shares the result.

    `detector` finds the speech for all of the analyses; with None, the package's default does.

    >>> from voxfuse.features import Pitch, Sample
    >>> from voxfuse.io.source import load_recording
    >>> sample = Sample(load_recording("examples/john-1.flac"))
    >>> sample.derive(Pitch()) is sample.derive(Pitch())
    True
    """

    def __init__(self, recording: Recording, detector: Analysis[Any] | None = None) -> None:
        self.recording, self.detector = recording, detector
        self._derived: dict[Hashable, Any] = {}

    def with_recording(self, recording: Recording) -> "Sample":
        """Return a sample of other audio, such as a degraded copy, with the same detector."""
        return Sample(recording, self.detector)

    def derive(self, analysis: Analysis[Result_co]) -> Result_co:
        """Return the result of an analysis, which is computed on the first call."""
        if analysis not in self._derived:
            self._derived[analysis] = analysis.compute(self)
        return self._derived[analysis]
