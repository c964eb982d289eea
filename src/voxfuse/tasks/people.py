"""A folder of clips for each recurring person of a series, to be heard, named and enrolled."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from voxfuse.diarization.diarizer import load_spans
from voxfuse.errors import InputError
from voxfuse.features.sample import Sample
from voxfuse.io.audio.writing import write_excerpts
from voxfuse.io.corpora.archive import Archive
from voxfuse.io.file_names import check_audio_folder, numbered, relative_stems, safe_name
from voxfuse.io.source import Source, load_excerpts
from voxfuse.tasks.diarization import SpeakerStore
from voxfuse.tasks.indexing import FileVoice
from voxfuse.types import Progress, Seconds

_MOST_CLIPS = 8
_IDENTIFIED_CLIPS = 3

Appearance = tuple[Source, FileVoice]


@dataclass(frozen=True)
class RecurringPerson:
    """A group of voices that is heard in several recordings."""

    name: str
    """`person1` and so on, which is also their folder; or their name in the store."""
    group: int
    """Their place among the `groups`, from 1."""
    recordings: int
    speech_seconds: Seconds
    clips: tuple[str, ...]
    """The files in their folder. Somebody who is enrolled already gets none."""


def check_people_folder(folder: Path, archive: Archive) -> None:
    check_audio_folder(folder, map(str, archive.inputs))
    if folder.is_dir() and any(folder.iterdir()):
        raise InputError(f"{folder}: is not empty, and may hold your names; name a new folder")


def write_people(
    groups: Sequence[Sequence[Appearance]],
    folder: Path,
    min_recordings: int,
    store: SpeakerStore | None,
    actor: str | None,
    progress: Progress,
) -> tuple[RecurringPerson, ...]:
    """Write clips of each group that recurs and is not enrolled, as `folder/person1/STEM.wav`.

    That is a corpus: renaming a person's folder names them, and `Store.enroll_corpus` enrols it.
    """
    taken = {speaker.name for speaker in store.speakers(actor=actor)} if store else set()
    names = (name for number in count(1) if (name := f"person{number}") not in taken)
    files = list({source.path: None for members in groups for source, _ in members})
    stems = dict(zip(files, relative_stems(files), strict=True))
    people = []
    for number, members in enumerate(groups, 1):
        progress("Writing clips", number, len(groups))
        if len(longest := _longest_in_each_file(members)) < min_recordings:
            continue
        known = _enrolled_as(_spread(longest, _IDENTIFIED_CLIPS), store, actor) if store else None
        name, chosen = known or next(names), [] if known else _spread(longest, _MOST_CLIPS)
        own = (Path(safe_name("-".join(stems[source.path].parts))) for source, _ in chosen)
        clips = [folder / name / f"{stem}.wav" for stem in numbered(own)]
        for (source, voice), clip in zip(chosen, clips, strict=True):
            write_excerpts(clip, load_excerpts(source, voice.clip, channel=voice.channel))
        seconds = round(sum(map(_seconds, members)), 1)
        people.append(RecurringPerson(name, number, len(longest), seconds, (*map(str, clips),)))
    return tuple(people)


def _seconds(member: Appearance) -> Seconds:
    return member[1].voiceprint.condition.speech_seconds


def _longest_in_each_file(members: Sequence[Appearance]) -> list[Appearance]:
    files: dict[Path, list[Appearance]] = {}
    for member in members:
        files.setdefault(member[0].path, []).append(member)
    return [max(own, key=_seconds) for own in files.values()]


def _spread(members: Sequence[Appearance], most: int) -> list[Appearance]:
    """Take the longest from each stretch of the series, as rooms and microphones change in it."""
    stretches = np.array_split(np.arange(len(members)), min(most, len(members)))
    return [max((members[place] for place in places), key=_seconds) for places in stretches]


def _enrolled_as(
    members: Sequence[Appearance], store: SpeakerStore, actor: str | None
) -> str | None:
    """Return the name that the store gives to most of these voices, if any."""
    votes = Counter[str | None]()
    for source, voice in members:
        pieces = load_spans(source.before_voice(), voice.clip, channel=voice.channel)
        found = store.system.extractor.extract(map(Sample, pieces))
        votes[store.identify(found, top=1, actor=actor).speaker if found.voice else None] += 1
    ((name, most),) = votes.most_common(1)
    return name if 2 * most > len(members) else None
