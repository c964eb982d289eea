"""The stretches in which one speaker talks, from a TextGrid or an RTTM file."""

from pathlib import Path

from voxfuse.errors import InputError
from voxfuse.io.timeline import Span, gaps, merged, overlap
from voxfuse.io.timings.kinds import choose, choose_recording, kind_of
from voxfuse.io.timings.marks import is_speech
from voxfuse.io.timings.nist import read_rttm
from voxfuse.io.timings.textgrid import read_tiers


def read_turns(path: Path, label: str | None = None, *, recording: str | None = None) -> list[Span]:
    """Return at least one span: those labelled on a tier, or those of an RTTM speaker.

    `recording` is the audio's file name, for an RTTM file that covers several.
    """
    kind = kind_of(path)
    if kind == "textgrid":
        tiers = read_tiers(path)
        label = choose(tiers, label, "tier", path)
        turns = merged(interval for interval in tiers[label] if is_speech(interval.text))
    elif kind == "rttm":
        label, turns = _alone(path, label, recording)
    else:
        raise InputError(
            f"{path}: turns come from a TextGrid or an RTTM file; "
            f"for word timings, write @words={path.name}"
        )
    if not turns:
        raise InputError(f"{path}: {label!r} has no speech to select")
    return turns


def _alone(path: Path, speaker: str | None, recording: str | None) -> tuple[str, list[Span]]:
    """A speaker's turns, less the time in which another talks on the same channel."""
    timings = read_rttm(path)
    if not timings:
        raise InputError(f"{path}: the file has no SPEAKER lines")
    channels = timings[choose_recording(timings, recording, path)].values()
    names = sorted({turn.text for turns in channels for turn in turns})
    speaker = choose(names, speaker, "speaker", path)
    alone = []
    for turns in channels:
        others = gaps(turn for turn in turns if turn.text != speaker)
        alone += overlap((turn for turn in turns if turn.text == speaker), others)
    return speaker, merged(alone)
