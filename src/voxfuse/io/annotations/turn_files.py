"""Writing speakers' turns as RTTM and as a Praat TextGrid."""

import re
from collections.abc import Iterable, Iterator, Mapping

from voxfuse.io.timeline import Word
from voxfuse.types import Seconds


def rttm_lines(recording: str, turns: Iterable[Word], *, channel: int = 0) -> Iterator[str]:
    """Yield a line for each turn, whose text is its speaker. `channel` counts from 0.

    RTTM's fields are split at white space, so an underscore takes its place in a name.
    """
    for turn in turns:
        yield (
            f"SPEAKER {_field(recording)} {channel + 1} {turn.start:.3f} {turn.seconds:.3f} "
            f"<NA> <NA> {_field(turn.text)} <NA> <NA>\n"
        )


def _field(name: str) -> str:
    return re.sub(r"\s+", "_", name)


def textgrid(tiers: Mapping[str, Iterable[Word]], seconds: Seconds) -> str:
    """Return a TextGrid in Praat's long text form, with an interval tier for each name."""
    extent = ["xmin = 0", f"xmax = {seconds}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *extent]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, labelled) in enumerate(tiers.items(), 1):
        intervals = list(_without_gaps(labelled, seconds))
        tier = ['class = "IntervalTier"', f"name = {_quoted(name)}", *extent]
        tier.append(f"intervals: size = {len(intervals)}")
        for index, interval in enumerate(intervals, 1):
            tier += [f"intervals [{index}]:", f"    xmin = {interval.start}"]
            tier += [f"    xmax = {interval.end}", f"    text = {_quoted(interval.text)}"]
        lines += [f"    item [{number}]:", *(f"        {line}" for line in tier)]
    return "\n".join(lines) + "\n"


def _without_gaps(labelled: Iterable[Word], seconds: Seconds) -> Iterator[Word]:
    """Tile the time from 0: gaps become empty intervals, and overlaps go to the earlier one."""
    now = 0.0
    for interval in sorted(labelled):
        start, end = max(interval.start, now), min(interval.end, seconds)
        if end > start:
            if start > now:
                yield Word(now, start)
            yield Word(start, now := end, interval.text)
    if now < seconds:
        yield Word(now, seconds)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
