"""Trial lists in VoxCeleb's, Kaldi's, NIST's or CSV form, read into models, probes and speakers."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from voxfuse.errors import InputError
from voxfuse.io.corpora.listed import Faults, KaldiFolder, kaldi_folders, listed_source
from voxfuse.io.scores.labels import Label, parse_label
from voxfuse.io.scores.tables import TextTable, read_blocks
from voxfuse.io.selectors import Channel
from voxfuse.io.source import Source
from voxfuse.io.text import FilePath
from voxfuse.types import Ints, Strings

_ENROLMENT = ("enrolment", "enrollment", "enrol", "enroll", "known", "reference", "model")
_PROBE = ("probe", "test", "questioned", "query", "segment")
_FILE = ("file", "path", "audio", "wav", "utt", "id")
_LABEL = ("label", "key", "target", "is_target", "targettype", "same", "same_speaker", "truth")


def _titles(sides: tuple[str, ...], number: int) -> tuple[str, ...]:
    named = (f"{side}{gap}{word}" for word in _FILE for side in sides for gap in ("_", ""))
    numbered = (f"{word}{gap}{number}" for word in _FILE for gap in ("_", ""))
    return (*sides[:-1], *named, *numbered, sides[-1])


def _speaker_titles(sides: tuple[str, ...], number: int) -> tuple[str, ...]:
    return (*(f"{side}_speaker" for side in sides), f"speaker{number}", f"speaker_{number}")


_SIDES = (_titles(_ENROLMENT, 1), _titles(_PROBE, 2))
_SPEAKERS = (_speaker_titles(_ENROLMENT, 1), _speaker_titles(_PROBE, 2))
_KNOWN = frozenset(title for titles in (*_SIDES, *_SPEAKERS, _LABEL) for title in titles)


def _read_trials(path: Path, numbering: "_Numbering") -> Iterator[tuple[Ints, Ints, Ints, Ints]]:
    """Yield the lines, models, probes and labels of each block of trials."""
    columns = None
    for table in read_blocks(path, known=_KNOWN):
        if columns is None:
            table = _with_first_row(table)
            columns = _named_columns(table) if table.titles else _bare_columns(table)
            side = table.side_column()
        enrolment, probe, label = columns
        known, questioned = (table.texts_or_empty(*titles) for titles in _SPEAKERS)
        labels = _labels(table, label, known, questioned)
        yield (
            np.array(table.lines, np.int32),
            numbering.number(numbering.model, table.texts(enrolment), known, table.lines),
            numbering.number(
                numbering.probe, table.with_sides(probe, side), questioned, table.lines
            ),
            labels,
        )


def _labels(table: TextTable, column: int | None, known: list[str], questioned: list[str]) -> Ints:
    """Where a row names both speakers, they give its label or must agree with it."""
    labels: Ints = np.full(len(table), Label.UNKNOWN, np.int8)
    if column is not None:
        labels = table.labels(column, allow_empty=True)
    for row, (one, other) in enumerate(zip(known, questioned, strict=True)):
        if one and other and (given := labels.item(row)) != Label.SPOOF:
            implied = Label.TARGET if one == other else Label.NONTARGET
            if given not in (Label.UNKNOWN, implied):
                raise table.error(
                    row, f"labelled {Label(given).word}, but the speakers are {one} and {other}"
                )
            labels[row] = implied
    return labels


def _with_first_row(table: TextTable) -> TextTable:
    """Put back a first Kaldi trial that was taken for a header, as happens above numeric ids."""
    if not table.titles or table.delimiter != " " or table.find(*_KNOWN - {"target"}) is not None:
        return table
    line = table.lines[0] - 1 if table.lines else 1
    rows = [list(table.titles), *table.rows]
    return replace(table, titles=(), rows=rows, lines=[line, *table.lines])


def _named_columns(table: TextTable) -> tuple[int, int, int | None]:
    enrolment, probe = (table.find(*titles) for titles in _SIDES)
    if enrolment is None or probe is None:
        raise InputError(
            f"{table.path}: expected the columns `enrolment`, `probe` and optionally `label`; "
            f"it has {', '.join(table.titles)}"
        )
    return enrolment, probe, table.find(*_LABEL)


def _bare_columns(table: TextTable) -> tuple[int, int, int | None]:
    if table.width == 2:
        return 0, 1, None
    if table.width == 4 and table.side_column() == 2:
        return 0, 1, 3
    if table.width != 3:
        raise table.error(
            0,
            "expected `label enrolment probe`, `enrolment probe label` or `enrolment probe`, "
            f"not {table.width} fields; put a path with spaces in double quotes",
        )
    first, last = (
        sum(parse_label(cell) is not None for cell in table.texts(end)) for end in (0, 2)
    )
    return (1, 2, 0) if first > last else (0, 1, 2)


@dataclass(frozen=True, slots=True)
class Model:
    """An enrolment: one or more recordings of one speaker."""

    name: str
    sources: tuple[int, ...]
    """Indices into `Protocol.sources`."""


@dataclass(frozen=True, eq=False)
class Protocol:
    """Trials in the order of their list. Each recording and each model is held once."""

    sources: tuple[Source, ...]
    models: tuple[Model, ...]
    model: Ints
    """For each trial, an index into `models`."""
    probe: Ints
    """For each trial, an index into `sources`."""
    labels: Ints
    """For each trial, its `Label`; `Label.UNKNOWN` where the list gives none."""
    model_speakers: Strings
    """For each of `models`, its speaker."""
    source_speakers: Strings
    """For each of `sources`, its speaker."""

    def __len__(self) -> int:
        return len(self.model)


def read_protocol(path: FilePath, *, root: FilePath | None = None) -> Protocol:
    """Read a trial list, and check that each file it names exists. No audio is decoded.

    Paths are relative to `root`, by default the list's folder. Speakers that the list does not
    name are inferred: recordings joined by a chain of target trials share one.
    """
    path = Path(path)
    if root is not None and not Path(root).is_dir():
        raise InputError(f"{root}: no such folder")
    numbering = _Numbering(path.parent, path.parent if root is None else Path(root))
    blocks = list(_read_trials(path, numbering))
    numbering.faults.check(path, f"Paths are relative to {numbering.root}; --root changes that.")
    lines, model, probe, labels = map(np.concatenate, zip(*blocks, strict=True))
    if not len(lines):
        raise InputError(f"{path}: lists no trials")
    models = tuple(numbering.models)
    is_target = labels == Label.TARGET
    speakers = _infer_speakers(numbering.speakers, models, model[is_target], probe[is_target])
    protocol = Protocol(
        sources=tuple(numbering.sources),
        models=models,
        model=model,
        probe=probe,
        labels=labels,
        model_speakers=speakers[[entry.sources[0] for entry in models]],
        source_speakers=speakers,
    )
    _check_trials(protocol, lambda trial: f"{path}, line {lines[trial]}")
    return protocol


class _Numbering:
    """Numbers the recordings and models of a list, looking each name up once."""

    def __init__(self, beside: Path, root: Path) -> None:
        self.root = root
        self.faults = Faults()
        self.sources: list[Source] = []
        self.speakers: list[str] = []
        self.models: list[Model] = []
        self._kaldi = kaldi_folders(beside, root)
        self._find = cache(self._look_up)
        self._by_content: dict[tuple[str, object], int] = {}
        self._model_by_name: dict[str, int] = {}
        self._seen: dict[object, dict[tuple[str, str], int]] = defaultdict(dict)

    def number(
        self,
        side: Callable[[str, str], int],
        names: list[str],
        speakers: list[str],
        lines: list[int],
    ) -> Ints:
        """Apply `model` or `probe` to each row. An unusable name is noted at its first line."""
        seen, keys = self._seen[side], list(zip(names, speakers, strict=True))
        for key, line in zip(keys, lines, strict=True):
            if key not in seen:
                seen[key] = -1
                with self.faults.at(line):
                    seen[key] = side(*key)
        return np.array([seen[key] for key in keys], np.int32)

    def model(self, name: str, speaker: str) -> int:
        kaldi = _holder(name, self._kaldi, speakers=True)
        if kaldi and kaldi.enrolments.get(name):
            members = [self._source(key, speaker, [kaldi]) for key in kaldi.enrolments[name]]
        else:
            members = [self._source(member, speaker, self._kaldi) for member in self._members(name)]
        if name not in self._model_by_name:
            self._model_by_name[name] = len(self.models)
            self.models.append(Model(name, tuple(dict.fromkeys(members))))
        return self._model_by_name[name]

    def _members(self, name: str) -> list[str]:
        """Split `a.wav|b.wav`, unless the whole of it names one recording."""
        separator = re.search(r"\|", name) or re.search(";", name) or re.search(",", name)
        if separator is None:
            return [name]
        try:
            whole = self._find(name, _holder(name, self._kaldi))
        except InputError:
            whole = None
        # A tier's name would swallow the files that follow it.
        labels = [getattr(item, "label", None) or "" for item in whole.selectors] if whole else []
        if whole and not any(separator[0] in label for label in labels):
            return [name]
        return [member.strip() for member in name.split(separator[0])]

    def probe(self, name: str, speaker: str) -> int:
        return self._source(name, speaker, self._kaldi[::-1])

    def _source(self, name: str, speaker: str, folders: list[KaldiFolder]) -> int:
        kaldi = _holder(name, folders)
        source = self._find(name, kaldi)
        content = os.path.normpath(source.path), source.selectors
        if (index := self._by_content.setdefault(content, len(self.sources))) == len(self.sources):
            self.sources.append(source)
            self.speakers.append("")
        speaker = speaker or (kaldi.speakers.get(name, "") if kaldi else "")
        if speaker and self.speakers[index] not in ("", speaker):
            raise InputError(f"{name}: given to both {self.speakers[index]} and {speaker}")
        self.speakers[index] = speaker or self.speakers[index]
        return index

    def _look_up(self, name: str, kaldi: KaldiFolder | None) -> Source:
        if kaldi and name in kaldi.utterances:
            return kaldi.source(name)
        if kaldi:
            whole = kaldi.source(name[:-4])
            return Source(name, whole.path, (*whole.selectors, Channel(int(name[-1]) - 1)))
        try:
            return listed_source(name, self.root)
        except InputError as error:
            if self._kaldi:
                indices = " or ".join(str(folder.index) for folder in self._kaldi)
                raise InputError(f"{error}, and not an id in {indices}") from None
            raise


def _holder(name: str, folders: list[KaldiFolder], *, speakers: bool = False) -> KaldiFolder | None:
    """The first folder that has this id: an utterance, perhaps with its side, or a speaker."""
    for folder in folders:
        ids = (name, re.sub("@ch[12]$", "", name))
        if any(key in folder.utterances for key in ids) or (speakers and name in folder.enrolments):
            return folder
    return None


def _infer_speakers(given: list[str], models: Sequence[Model], model: Ints, probe: Ints) -> Strings:
    """Name the recordings that enrolments and these target trials connect.

    Each group is called after a named member, or else `speaker-1`, `speaker-2` and so on.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    enrolled = [(entry.sources[0], source) for entry in models for source in entry.sources]
    first = np.array([entry.sources[0] for entry in models])
    links = np.concatenate([enrolled, np.column_stack([first[model], probe])])
    graph = coo_array((np.ones(len(links), bool), tuple(links.T)), (len(given), len(given)))
    groups = connected_components(graph, directed=False)[1].tolist()
    taken = set(given)
    unused = (name for number in count(1) if (name := f"speaker-{number}") not in taken)
    names: dict[int, str] = defaultdict(lambda: next(unused))
    names.update((group, name) for group, name in zip(groups, given, strict=True) if name)
    return np.array([name or names[group] for group, name in zip(groups, given, strict=True)])


def _check_trials(protocol: Protocol, place: Callable[[int], str]) -> None:
    """Refuse a pair with two labels, and a probe that is part of the enrolment it meets."""
    width = len(protocol.sources)
    pairs = protocol.model.astype(np.int64) * width + protocol.probe
    enrolled = [
        index * width + source
        for index, model in enumerate(protocol.models)
        if len(model.sources) > 1
        for source in model.sources
    ]
    if (leaks := np.isin(pairs, enrolled)).any():
        trial = int(leaks.argmax())
        raise InputError(
            f"{place(trial)}: the probe {protocol.sources[protocol.probe[trial]]} is one of the "
            f"recordings that enrol {protocol.models[protocol.model[trial]].name}"
        )
    labelled = np.flatnonzero(protocol.labels != Label.UNKNOWN)
    order = labelled[np.argsort(pairs[labelled], kind="stable")]
    contradicts = (np.diff(pairs[order]) == 0) & (np.diff(protocol.labels[order]) != 0)
    if contradicts.any():
        trial = order[1 + contradicts.argmax()]
        raise InputError(f"{place(trial)}: this pair is listed earlier with another label")
