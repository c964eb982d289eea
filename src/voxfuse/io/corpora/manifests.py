"""The columns of a manifest that name a recording: its path and its times."""

import re
from collections.abc import Iterator

import numpy as np

from voxfuse.io.annotations.timing_formats import CLOCK, clock_seconds
from voxfuse.io.scores.tables import TextTable
from voxfuse.types import Floats

PATH_TITLES = ("path", "file", "filename", "file_name", "filepath", "file_path", "audio", "wav")
_TIME = re.compile(rf"[-+.]?{CLOCK}(?:e[-+]?\d+)?\s*[a-z]*", re.IGNORECASE)
_UNIT = r"(?:[\W_]*time)?(?:[\W_]*(?:(?P<ms>ms|msec)|s|secs?|seconds))?\W*"


def timed_names(table: TextTable) -> list[str]:
    """Return each row's path, with its times as a selector: `call.wav@12.5-40`."""
    column = table.find(*PATH_TITLES)
    names = table.texts("path" if column is None else column)
    starts = _seconds(table, "start|begin|onset|tmin|xmin")
    if starts is None:  # Speech toolkits pair `offset` with a duration, phoneticians with an onset.
        starts, ends = _seconds(table, "offset"), _seconds(table, "end|stop|tmax|xmax")
    else:
        ends = _seconds(table, "end|stop|offset|tmax|xmax")
    if starts is not None and ends is None:
        lengths = _seconds(table, "duration|dur")
        ends = None if lengths is None else starts + lengths
    missing = np.full(len(table), np.nan)
    times = (_written(missing if column is None else column) for column in (starts, ends))
    return [
        f"{name}@{start or 0}-{end}" if name and (start or end) else name
        for name, start, end in zip(names, *times, strict=True)
    ]


def _seconds(table: TextTable, titles: str) -> Floats | None:
    """Read the column of times with one of these titles. One that holds no time is a label."""
    found = [
        (place, title)
        for place, text in enumerate(table.titles)
        if (title := re.fullmatch(f"(?:{titles}){_UNIT}", text, re.IGNORECASE))
        and any(map(_TIME.fullmatch, table.texts(place)))
    ]
    if not found:
        return None
    (place, title), *others = found
    if others:
        raise table.error(0, f"both {title[0]!r} and {others[0][1][0]!r} give this time; keep one")
    cells = table.texts(place)
    if ":" in "".join(cells) and all(re.fullmatch(CLOCK, cell) for cell in cells if cell):
        return np.array([clock_seconds(cell) if cell else np.nan for cell in cells])
    times = table.numbers(place)
    for row in np.flatnonzero(times < 0).tolist():
        raise table.error(row, f"the time {cells[row]!r} is negative")
    return times / 1000 if title["ms"] else times


def _written(times: Floats) -> Iterator[str]:
    return (
        "" if np.isnan(time) else np.format_float_positional(time, 9, trim="-") for time in times
    )
