"""Writing speakers' turns as RTTM and as a Praat TextGrid."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from voxfuse.io.text import FilePath
from voxfuse.io.timeline import Word
from voxfuse.types import Seconds

_MISREAD = re.compile(
    r"#N/A|#NA|-?1\.#IND|-?1\.#QNAN|-?NaN|-?nan|<NA>|N/A|NA|NULL|None|n/a|null|\*|\".*"
    r"|.*[\x00-\x08\x0e-\x1b\ud800-\udfff].*"
)
"""Names that pyannote's loader takes for no value or for a quotation, or that are not text."""


def rttm_lines(recording: str, turns: Sequence[tuple[Word, int]]) -> Iterator[str]:
    """Yield a line for each turn, whose text is its speaker, on its channel from 0."""
    (recording,) = rttm_fields([recording]).values()
    speakers = rttm_fields({turn.text for turn, _ in turns})
    for turn, channel in turns:
        yield (
            f"SPEAKER {recording} {channel + 1} {turn.start:.3f} {turn.seconds:.3f} "
            f"<NA> <NA> {speakers[turn.text]} <NA> <NA>\n"
        )


def rttm_fields(names: Collection[str]) -> dict[str, str]:
    """Spell each name as a field of its own. Fields are split at white space.

    Underscores take its place, unless two names would then be alike, or one would be misread. Such
    a name is percent-encoded, as in a URL.
    """
    uses = Counter(spelling for name in names for spelling in {*_spellings(name)})
    spellings = {name: _spellings(name) for name in names}
    return {
        name: encoded if uses[plain] > 1 or _MISREAD.fullmatch(plain) else plain
        for name, (encoded, _, plain) in spellings.items()
    }


def field_for(name: str, fields: Collection[str]) -> str | None:
    """Return the one of an RTTM file's `fields` that spells this name, if any."""
    return next((spelling for spelling in _spellings(name) if spelling in fields), None)


def _spellings(name: str) -> tuple[str, str, str]:
    """Return a name percent-encoded, as it is, and with underscores."""

    def encode(found: re.Match[str]) -> str:
        return "".join(f"%{byte:02X}" for byte in os.fsencode(found[0]))

    plain = re.sub(r"\s+", "_", name)
    first = "|^." if _MISREAD.fullmatch(plain) else ""
    return re.sub(rf"[%\s\x00-\x1f\udc80-\udcff]{first}", encode, name), name, plain


def recording_names(audio: FilePath) -> list[str]:
    """Return a file's stem with more and more of its folders, and the same with its suffix."""
    path = Path(os.path.abspath(audio))  # noqa: PTH100 (Path.resolve would follow links.)
    folders = path.parts[1:-1]
    return [
        "/".join([*folders[len(folders) - depth :], name])
        for name in (path.stem, path.name)
        for depth in range(len(folders) + 1)
    ]


def recording_ids(files: Iterable[Path]) -> dict[Path, str]:
    """Give each audio file the first of its `recording_names` that no other has, as a field."""
    names = {file: recording_names(file) for file in files}
    uses = Counter(name for own in {*map(tuple, names.values())} for name in {*own})
    chosen = {
        file: next((name for name in own if uses[name] == 1), own[-1])
        for file, own in names.items()
    }
    fields = rttm_fields({*chosen.values()})
    return {file: fields[name] for file, name in chosen.items()}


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
