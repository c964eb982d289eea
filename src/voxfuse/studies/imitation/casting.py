"""Who imitates whom, in which sentences."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import TypeAlias

from voxfuse.errors import InputError, some_names
from voxfuse.io.corpora.corpus import Corpus, Entry, spelling_key
from voxfuse.io.source import Source
from voxfuse.io.text import FilePath
from voxfuse.tasks.diarization import read_located

_Readings: TypeAlias = dict[str, Source]
"""By sentence."""


@dataclass(frozen=True)
class Casting:
    """An imitator and a target, with one recording of each sentence in each tuple."""

    imitator: str
    target: str
    targets: tuple[Source, ...]
    naturals: tuple[Source, ...]
    imitations: tuple[Source, ...]
    """Empty if they are to be simulated."""

    @property
    def sources(self) -> tuple[Source, ...]:
        return (*self.targets, *self.naturals, *self.imitations)


def read_voices(path: FilePath) -> Corpus:
    """Read a corpus, or the `train` and `eval` halves of one that is laid out for conversion."""
    halves = [Path(path, name) for name in ("train", "eval")]
    if Path(path, "manifest.csv").exists() or not all(map(Path.is_dir, halves)):
        return read_located(path)
    return Corpus(str(path), tuple(entry for half in halves for entry in read_located(half)))


def find_castings(
    corpus: Corpus, *, simulate: bool, pairs: Sequence[str], least: int
) -> list[Casting]:
    """Pair up the sentences, of which each casting needs `least`.

    `pairs` keeps the castings named `IMITATOR:TARGET`. Without it, a simulation casts every two
    speakers whose sex has the same label.
    """
    readings = _readings(corpus)
    if simulate:
        sexes = {entry.speaker: entry.sex for entry in corpus if not entry.imitates}
        cast = [(a, b) for a, b in permutations(sexes, 2) if pairs or sexes[a] == sexes[b]]
        advice = "a simulation needs 2 speakers of one sex, or a --pair, with the same sentences"
    else:
        cast = [(speaker, target) for speaker, target in readings if target]
        advice = "no recording names a target in the column `imitates`; name them, or --simulate"
    if not cast:
        raise InputError(f"{corpus.name}: {advice}")
    named = {f"{imitator}:{target}": (imitator, target) for imitator, target in cast}
    if unknown := [pair for pair in pairs if pair not in named]:
        raise InputError(f"{corpus.name}: has no pair {unknown[0]}, only {some_names([*named])}")
    castings = [
        _casting(corpus.name, readings, *named[pair], simulate=simulate)
        for pair in dict.fromkeys(pairs or named)
    ]
    for casting in castings:
        if len(casting.targets) < least:
            raise InputError(
                f"{corpus.name}: {casting.imitator} as {casting.target} needs {least} sentences, "
                f"and has {len(casting.targets)}: "
                + some_names(casting.imitations or casting.naturals)
            )
    return castings


def _readings(corpus: Corpus) -> dict[tuple[str, str], _Readings]:
    """Index the recordings by speaker and whom they imitate, and then by sentence."""
    readings: dict[tuple[str, str], _Readings] = {}
    for entry in corpus:
        if entry.imitates == entry.speaker:
            raise InputError(f"{entry.source}: {entry.speaker} cannot imitate themselves")
        by_sentence = readings.setdefault((entry.speaker, entry.imitates), {})
        first = by_sentence.setdefault(_sentence(entry), entry.source)
        if first is not entry.source:
            raise InputError(
                f"{corpus.name}: {first} and {entry.source} seem to be one sentence by one voice; "
                "tell them apart in a manifest's `sentence` column"
            )
    return readings


def _sentence(entry: Entry) -> str:
    """A sentence is known by its text, or else by its file's name without the speaker's."""
    name = re.sub(f"^{re.escape(entry.speaker)}[-_]", "", entry.source.path.stem)
    return spelling_key(entry.text or name)


def _casting(
    corpus: str,
    readings: Mapping[tuple[str, str], _Readings],
    imitator: str,
    target: str,
    *,
    simulate: bool,
) -> Casting:
    targets, naturals = readings.get((target, ""), {}), readings.get((imitator, ""), {})
    imitations = {} if simulate else readings[imitator, target]
    sentences = imitations or naturals | targets
    for speaker, read in ((target, targets), (imitator, naturals)):
        if unpaired := [source for key, source in sentences.items() if key not in read]:
            raise InputError(
                f"{corpus}: {speaker} has no natural reading of the sentence in "
                f"{some_names(unpaired)}. Recordings pair up by the manifest's `sentence` column, "
                "or else by their file names"
            )
    in_step = (
        tuple(read[key] for key in sentences if read) for read in (targets, naturals, imitations)
    )
    return Casting(imitator, target, *in_step)
