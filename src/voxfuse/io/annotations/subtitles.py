"""The cues of SRT and WebVTT subtitles, and the speakers that they name."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from voxfuse.errors import InputError
from voxfuse.io.annotations.timing_formats import CUE, clock_seconds, encoding_of
from voxfuse.io.text import read_lines
from voxfuse.io.timeline import Word

_VOICE_TAG = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]{1,80})>")
_MARKUP = re.compile(r"<[^<>]*>|\{\\[^{}]*\}")
_PREFIX = re.compile(
    r"^(?:- *|>> *)?(?:\[([^\]\n]{1,80})\]:|[(\[](speaker[ _]\w+)[)\]]"
    r"|(?P<bare>[^\s:\[(][^:\n]{0,40}):\s)",
    re.MULTILINE | re.IGNORECASE,
)
_BRACKETS = re.compile(r"^(?:- *|>> *)?\[([^\]\n]{1,80})\](?=\s*[^\s:])", re.MULTILINE)


def read_subtitles(path: Path) -> list[tuple[Word, list[str]]]:
    """Return each cue with the speakers that it names.

    A name is a voice tag, or a prefix as in `[Anna]:`, `[Anna]` or `Anna:`. The last two also
    occur as `[laughs]` and `Look:`, so they are names only where most cues have them.
    """
    import pysubs2

    events = pysubs2.SSAFile.from_string("".join(_as_srt(path)), "srt", keep_html_tags=True)
    marked = [event.text.replace(r"\N", "\n") for event in events]
    plain = [html.unescape(_MARKUP.sub("", text)) + "\n" for text in marked]
    is_prefixed = 2 * sum(bool(_PREFIX.search(text)) for text in plain) >= len(plain)
    spoken = [text for text in plain if not re.fullmatch(r"\s*(\[[^\]]*\]\s*)?", text)]
    is_bracketed = 2 * sum(bool(_BRACKETS.search(text)) for text in spoken) > len(spoken)
    cues = []
    for event, tagged, text in zip(events, marked, plain, strict=True):
        prefixes = [found for found in _PREFIX.finditer(text) if is_prefixed or not found["bare"]]
        if is_bracketed and _BRACKETS.match(text):
            prefixes = list(_BRACKETS.finditer(text))
        names = _VOICE_TAG.findall(tagged)
        for prefix in [] if names else prefixes:
            names.append(prefix[prefix.lastindex or 0])
            text = text.replace(prefix[0], "", 1)
        cue = Word(event.start / 1000, event.end / 1000, " ".join(text.split()))
        cues.append((cue, [html.unescape(name).strip() for name in names]))
    return cues


def _as_srt(path: Path) -> Iterator[str]:
    """Yield the cues in strict SRT.

    pysubs2 would pass over a faulty time, take WebVTT's notes and ids for text, and take a line
    with the times of two words for a cue.
    """
    from pysubs2.time import ms_to_str

    is_in_cue = False
    for number, line in enumerate(read_lines(path, encoding_of(path)), 1):
        if "-->" in line:
            found = CUE.match(line)
            times = [round(1000 * clock_seconds(time)) for time in found.groups()] if found else []
            if not times or times != sorted(times):
                raise InputError(f"{path}, line {number}: expected a cue's `start --> end`")
            yield f"\n\n{number}\n{' --> '.join(ms_to_str(time, True) for time in times)}\n"
        elif is_in_cue:
            yield re.sub(r"<[\d:.]+>", "", line)
        is_in_cue = "-->" in line or (is_in_cue and bool(line.strip()))
    yield "\n\n0\n"  # Or a last line of digits would be taken for the next cue's number.
