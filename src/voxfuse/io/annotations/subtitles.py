"""Reading and writing SRT and WebVTT subtitles, with the speakers that their cues name."""

import html
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from voxfuse.errors import InputError
from voxfuse.io.annotations.cues import SubtitleCue, arrange_cues
from voxfuse.io.annotations.timing_formats import CUE, clock_seconds, encoding_of
from voxfuse.io.text import printable, read_lines
from voxfuse.io.timeline import Word
from voxfuse.types import Seconds

_VOICE_TAG = re.compile(r"<v(?:\.[^\s>]*)?\s+([^<>]+)>")
_MARKUP = re.compile(r"<[^<>]*>|\{\\[^{}]*\}")
_DASH = r"^(?:- *|(?:>|&gt;){2} *)?"
_IN_BRACKETS = r"(?:[^\[\]\n]|\[[^\[\]\n]*\])+"
_PREFIX = re.compile(
    rf"{_DASH}(?:\[({_IN_BRACKETS})\]:|[(\[](speaker[ _]\w+)[)\]]"
    r"|(?P<bare>[^\s:\[(][^:\n]{0,40}):\s)",
    re.MULTILINE | re.IGNORECASE,
)
_BRACKETS = re.compile(rf"{_DASH}\[([^\]\n]{{1,80}})\](?=\s*[^\s:])", re.MULTILINE)
_SRT_MARKUP = re.compile(r"<(?=[\w/]|.*>)|(?<=--)>|&(?=#?\w+;)", re.DOTALL)
"""SRT has no escapes that every player knows, so only what could be taken for markup gets one."""
_BACKSLASH_MARKUP = re.compile(r"(?<=\{)\\|\\(?=[hnNp])")


def read_subtitles(path: Path) -> list[tuple[Word, list[str]]]:
    """Return each cue with the speakers that it names.

    A name is a voice tag, or a prefix as in `[Anna]:`, `[Anna]` or `Anna:`. The last two also
    occur as `[laughs]` and `Look:`, so they are names only where most cues have them.
    """
    import pysubs2

    events = pysubs2.SSAFile.from_string("".join(_as_srt(path)), "srt", keep_html_tags=True)
    marked = [event.text.replace(r"\N", "\n") for event in events]
    plain = [_MARKUP.sub("", text) + "\n" for text in marked]
    is_prefixed = 2 * sum(bool(_PREFIX.search(text)) for text in plain) >= len(plain)
    spoken = [text for text in plain if not re.fullmatch(r"\s*(\[[^\]]*\]\s*)?", text)]
    is_bracketed = 2 * sum(bool(_BRACKETS.search(text)) for text in spoken) > len(spoken)
    cues = []
    for event, tagged, text in zip(events, marked, plain, strict=True):
        # A wrapped line may begin as in `one thing: it works`.
        is_bare = is_prefixed and (first := _PREFIX.search(text)) and first["bare"]
        prefixes = [
            found
            for found in _PREFIX.finditer(text)
            if not found["bare"] or (is_bare and not (found.start() and found[0][0].islower()))
        ]
        if is_bracketed and _BRACKETS.match(text):
            prefixes = list(_BRACKETS.finditer(text))
        names = _VOICE_TAG.findall(tagged)
        for prefix in [] if names else prefixes:
            names.append(prefix[prefix.lastindex or 0])
            text = text.replace(prefix[0], "", 1)
        cue = Word(event.start / 1000, event.end / 1000, " ".join(html.unescape(text).split()))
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


def subtitles(said: Sequence[tuple[Word, str]], end: Seconds, form: Literal["srt", "vtt"]) -> str:
    """Return subtitles of words or segments with their speakers, for audio that stops at `end`.

    A cue begins with `[Anna]:` in SRT, and with the voice tag `<v Anna>` in WebVTT.
    """
    import pysubs2

    if form not in ("srt", "vtt"):
        raise InputError(f"subtitles are written as 'srt' or 'vtt', not {form!r}")
    document = pysubs2.SSAFile()
    for cue in arrange_cues(said, end, name_columns=len("[]: ") if form == "srt" else None):
        text = _BACKSLASH_MARKUP.sub(_entity, _srt_text(cue) if form == "srt" else _vtt_text(cue))
        document.append(pysubs2.SSAEvent(round(1000 * cue.start), round(1000 * cue.end), text))
    return document.to_string(form, keep_ssa_tags=True)


def _srt_text(cue: SubtitleCue) -> str:
    name, text = _name(cue), printable("\n".join(cue.lines))
    name, text = (_SRT_MARKUP.sub(_entity, part) for part in (name, text))
    if not re.fullmatch(_IN_BRACKETS, name):
        name = re.sub(r"[\[\]]", _entity, name)
    return f"[{name}]: {text}" if name else text


def _vtt_text(cue: SubtitleCue) -> str:
    """Players do not show a voice tag, so a cue without words shows its speaker's name."""
    name = html.escape(_name(cue), quote=False)
    text = html.escape(printable("\n".join(cue.lines)), quote=False) or name
    return f"<v {name}>{text}</v>" if name else text


def _name(cue: SubtitleCue) -> str:
    return re.sub(r"[\t\n]", " ", printable(cue.speaker))


def _entity(found: re.Match[str]) -> str:
    return html.escape(found[0]) if found[0] in "<>&" else f"&#{ord(found[0])};"
