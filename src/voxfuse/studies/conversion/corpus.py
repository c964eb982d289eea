"""Dividing parallel sentences into three sets, and finding conversions made elsewhere."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

from voxfuse.conversion.parallel import listed, paired, recordings_in
from voxfuse.errors import InputError
from voxfuse.io.corpus import Corpus, read_corpus
from voxfuse.io.source import Source
from voxfuse.io.text import FilePath

Pair = tuple[str, str]
"""A source voice and a target voice."""


@dataclass(frozen=True)
class Voice:
    """Each set holds the same sentences, in the same order, for every voice."""

    name: str
    sex: str
    training: tuple[Source, ...]
    enrolment: tuple[Source, ...]
    tests: tuple[Source, ...]

    @property
    def sources(self) -> tuple[Source, ...]:
        return (*self.training, *self.enrolment, *self.tests)


def read_voices(folder: FilePath, *, training: int, enrolment: int) -> dict[str, Voice]:
    """Read a corpus, or a folder of the two corpora `train` and `eval`.

    In the order of their names, sentences train the mappings, then enrol the voices. The tests
    are `eval`, or else the sentences that remain.
    """
    halves = [Path(folder, name) for name in ("train", "eval")]
    divided = all(half.is_dir() for half in halves)
    corpora = [read_corpus(one) for one in (halves if divided else [Path(folder)])]
    names = sorted({name for corpus in corpora for name in corpus.speakers})
    if len(names) < 2:
        raise InputError(f"{folder}: holds only the voice {names[0]}; conversion needs two")
    first, *held_out = (_sentences(corpus, names) for corpus in corpora)
    used = training + enrolment
    if len(first[names[0]]) < used + (not divided):
        raise InputError(
            f"{corpora[0].name}: each voice needs {training} sentences to train the mappings and "
            f"{enrolment} to enrol{'' if divided else ', and more to test'}. Ask for fewer with "
            f"--sentences or --enrolment: {names[0]} has {len(first[names[0]])}:"
            f"{listed(first[names[0]])}"
        )
    sexes = {entry.speaker: entry.sex for corpus in corpora for entry in corpus if entry.sex}
    return {
        name: Voice(
            name,
            sexes.get(name, ""),
            own[:training],
            own[training:used],
            held_out[0][name] if divided else own[used:],
        )
        for name, own in first.items()
    }


def _sentences(corpus: Corpus, names: Sequence[str]) -> dict[str, tuple[Source, ...]]:
    voices = {name: [one.source for one in corpus if one.speaker == name] for name in names}
    return {name: tuple(own.values()) for name, own in paired(voices).items()}


def read_conversions(folder: FilePath, voices: Sequence[str]) -> dict[Pair, list[Source]]:
    """Sort the files `SOURCE_to_TARGET_*` and `SOURCE_to_TARGET/*` by their pair."""
    found: dict[Pair, list[Source]] = {}
    unknown = []
    for source in recordings_in(folder):
        pairs = list(_named_pairs(source.path.relative_to(Path(folder).absolute()), voices))
        if len(pairs) == 1:
            found.setdefault(pairs[0], []).append(source)
        else:
            unknown.append(source)
    if unknown:
        raise InputError(
            f"cannot tell which voices these conversions are from and to:{listed(unknown)}\n"
            "Name them SOURCE_to_TARGET_SENTENCE, or put them in folders SOURCE_to_TARGET. "
            f"The voices are {', '.join(voices)}."
        )
    return found


def _named_pairs(path: Path, voices: Sequence[str]) -> Iterator[Pair]:
    for source, target in permutations(voices, 2):
        start = f"{source}_to_{target}"
        if path.parts[0] == start or path.name.startswith((f"{start}_", f"{start}.")):
            yield source, target
