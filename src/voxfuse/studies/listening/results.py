"""The listeners' answers as Tables 5.3 and 5.4, and as one row each."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import TypeAlias

import numpy as np

from voxfuse.errors import InputError
from voxfuse.io.corpora.corpus import spelling_key
from voxfuse.io.scores.tables import write_table
from voxfuse.io.text import FilePath
from voxfuse.studies.findings import THESIS, Cell, Estimate, Findings, Table, rate_estimate
from voxfuse.studies.listening.design import YES, Design, StimulusVoice, Task, right_answer
from voxfuse.studies.listening.experiment import Experiment, Listener, Profile

_Given: TypeAlias = list[tuple[int, str]]
"""Answers, each with its listener's number."""
_Cells: TypeAlias = dict[tuple[Task, frozenset[StimulusVoice]], _Given]


def listening_results(experiment: Experiment) -> Findings:
    """Count every answer so far, also those of listeners who have not finished."""
    design = experiment.design
    listeners = [listener for listener in _listeners(experiment) if listener.answers]
    if not listeners:
        raise InputError(f"{experiment.folder}: no listener has answered yet")
    cells: _Cells = defaultdict(list)
    for listener in listeners:
        for item, answer in zip(listener.items, listener.answers, strict=False):
            cells[item.task, frozenset(design.voices_of(item))].append((listener.number, answer))
    facts = {
        "Stimuli": f"{len(design.stimuli)}, in {len(design.voices)} voices",
        "Language": design.language or "not named",
        "Answers": f"{sum(map(len, cells.values())):,}",
        "Seed": str(design.seed),
        "Intervals": "over two or more listeners; the voices are taken as given",
        "Method": f"{THESIS}, sections 5.1.1 and 5.1.2. Its figures belong to its own voices, "
        "and are not shown",
    }
    tables = [_pair_table(design, cells), _accent_table(design, cells), _listener_table(listeners)]
    return Findings("Listening tests", facts, tables, warnings=list(_warnings(listeners)))


def write_answers(experiment: Experiment, path: FilePath) -> None:
    """One row per answer, with what its listener said of themselves."""
    header = ["listener", *Profile.model_fields, "item", "test"]
    header += ["first", "first_voice", "second", "second_voice", "answer", "right_answer"]
    rows = (row for person in _listeners(experiment) for row in _rows(experiment.design, person))
    write_table(path, header, rows, private=True)


def _listeners(experiment: Experiment) -> list[Listener]:
    """Return the listeners, with each first language in its commonest spelling."""
    listeners = experiment.listeners()
    typed = [" ".join(person.profile.first_language.split()) for person in listeners]
    usual: dict[str, str] = {}
    for spelling, _ in Counter(sorted(typed)).most_common():
        usual.setdefault(spelling_key(spelling), spelling)
    languages = (usual[spelling_key(spelling)] for spelling in typed)
    return [
        replace(person, profile=person.profile.model_copy(update={"first_language": language}))
        for person, language in zip(listeners, languages, strict=True)
    ]


def _rows(design: Design, listener: Listener) -> Iterator[list[object]]:
    who = [listener.number + 1, *listener.profile.model_dump().values()]
    for position, answer in enumerate(listener.answers, 1):
        item = listener.items[position - 1]
        stimuli = [design.stimuli[place] for place in item.stimuli]
        played = [text for stimulus in stimuli for text in (stimulus.name, str(stimulus.voice))]
        right = right_answer(item.task, design.voices_of(item))
        yield [*who, position, int(item.task), *[*played, "", ""][:4], answer, right]


def _share(given: _Given, answer: str) -> Estimate:
    flags = np.array([choice == answer for _, choice in given], bool)
    return rate_estimate(flags, np.array([number for number, _ in given]))


def _pair_table(design: Design, cells: _Cells) -> Table:
    rows = []
    for pair in combinations_with_replacement(design.voices, 2):
        row: list[Cell] = [*map(str, pair)]
        for task in (Task.SAME_SPEAKER, Task.SAME_ACCENT):
            given = cells[task, frozenset(pair)]
            row += [right_answer(task, pair), len(given), _share(given, YES)]
        rows.append(row)
    header = [f"{test} {part}" for test in ("T1", "T2") for part in ("right", "answers", "yes")]
    title = "Table 5.3: Yes answers to 'same speaker?' (T1) and 'same accent?' (T2)"
    return Table("table-5.3", title, ["voice", "other voice", *header], rows)


def _accent_table(design: Design, cells: _Cells) -> Table:
    rows: list[list[Cell]] = []
    for voice in design.voices:
        given = cells[Task.WHICH_ACCENT, frozenset([voice])]
        shares = [Estimate(_share(given, accent).value) for accent in design.accents]
        rows.append([str(voice), len(given), _share(given, voice.accent), *shares])
    header = ["voice", "answers", "right", *design.accents]
    note = "For an imitation, the right accent is the one imitated."
    return Table("table-5.4", "Table 5.4: the accent chosen (T3)", header, rows, [note])


def _listener_table(listeners: Sequence[Listener]) -> Table:
    profiles = [person.profile for person in listeners]
    rows: list[list[Cell]] = [
        ["gave an answer", len(listeners)],
        ["finished", sum(person.finished for person in listeners)],
        ["hearing problem", sum(person.hearing_problem for person in profiles)],
    ]
    for field in ("sex", "competence", "first_language"):
        counts = Counter(getattr(person, field) for person in profiles).most_common()
        rows += [[f"{field.replace('_', ' ')}: {value}", count] for value, count in counts]
    ages = [person.age for person in profiles if person.age]
    notes = [f"Aged {min(ages)} to {max(ages)}."] if ages else []
    return Table("listeners", "Listeners", ["group", "listeners"], rows, notes)


def _warnings(listeners: Sequence[Listener]) -> Iterator[str]:
    groups = {
        "who have not finished": [not person.finished for person in listeners],
        "with a hearing problem": [person.profile.hearing_problem for person in listeners],
        "who are neither native speakers nor advanced learners": [
            person.profile.competence not in ("native", "advanced") for person in listeners
        ],
    }
    for group, flags in groups.items():
        if any(flags):
            yield f"the tables include listeners {group}: {sum(flags)} of {len(flags)}"
