"""The outcomes as distortions, and as Tables 5.11 to 5.15 beside the thesis's own, in percent."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np

from voxfuse.studies.checkpoints import concatenated
from voxfuse.studies.conversion import trials
from voxfuse.studies.conversion.trials import Outcomes, Pair, converted
from voxfuse.studies.findings import Cell, Estimate, Table, rate_estimate
from voxfuse.types import Arrays, Bools, Floats

NA = math.nan
"""A voice into itself, and F1 into F2 from 10 sentences, whose files were damaged."""
VOICES = ("F1", "F2", "M1", "M2")
ROLES = ("source", "target", "other")

ORIGINALS = ((100, 0, 0, 0), (0, 100, 0, 0), (0, 0, 99, 1), (0, 0, 0, 100))

NUMBERS = {10: "5.12", 30: "5.13", 80: "5.14"}
"""Each table's number, by training sentences. Its rows are sources and its columns targets."""
CONVERSIONS = {
    (10, "source"): ((NA, NA, 0, 0), (0, NA, 0, 0), (0, 0, NA, 0), (0, 16, 93, NA)),
    (10, "target"): ((NA, NA, 46, 100), (100, NA, 98, 100), (100, 98, NA, 100), (100, 84, 7, NA)),
    (10, "other"): ((NA, NA, 54, 0), (0, NA, 2, 0), (0, 2, NA, 0), (0, 0, 0, NA)),
    (30, "source"): ((NA, 0, 0, 0), (0, NA, 0, 0), (0, 0, NA, 0), (0, 9, 92, NA)),
    (30, "target"): ((NA, 99, 43, 100), (100, NA, 95, 100), (100, 98, NA, 100), (100, 91, 8, NA)),
    (30, "other"): ((NA, 1, 57, 0), (0, NA, 5, 0), (0, 2, NA, 0), (0, 0, 0, NA)),
    (80, "source"): ((NA, 0, 0, 0), (0, NA, 0, 0), (0, 0, NA, 0), (0, 5, 72, NA)),
    (80, "target"): (
        (NA, 100, 87, 100),
        (100, NA, 100, 100),
        (100, 99, NA, 100),
        (100, 95, 28, NA),
    ),
    (80, "other"): ((NA, 0, 13, 0), (0, NA, 0, 0), (0, 1, NA, 0), (0, 0, 0, NA)),
}

ALL = "All"
WITHIN = "Within sex"
ACROSS = "Across sex"
BY_SEX = {(30, WITHIN): (23.0, 76.7, 0.3), (30, ACROSS): (1.1, 90.9, 8.0)}
"""For each role."""


@dataclass(frozen=True, eq=False)
class AttackResults:
    outcomes: Outcomes
    sexes: Mapping[str, str]
    """By voice, in the order of the identifier's models."""
    sizes: Sequence[int]

    @property
    def voices(self) -> list[str]:
        """Women first, as in the thesis."""
        return sorted(self.sexes, key=self.sexes.__getitem__)

    @property
    def counterparts(self) -> dict[str, int]:
        """Each voice's place in the thesis's tables, if there are two women and two men."""
        alike = sorted(self.sexes.values()) == [name[0] for name in VOICES]
        return {name: index for index, name in enumerate(self.voices) if alike}

    def pairs(self, kind: str, group: str) -> list[Pair]:
        return [
            (source, target)
            for source, target in self.outcomes[kind]
            if group in (ALL, WITHIN if self.sexes[source] == self.sexes[target] else ACROSS)
        ]

    def groups(self, kinds: Sequence[str], groups: Sequence[str]) -> list[tuple[str, str]]:
        """Return each kind of attempt with each group that has any pairs."""
        return [case for case in product(kinds, groups) if self.pairs(*case)]

    def pooled(self, kind: str, group: str = ALL) -> Arrays:
        return concatenated([self.outcomes[kind][pair] for pair in self.pairs(kind, group)])

    def taken_for(self, kind: str, pair: Pair, name: str) -> Bools:
        return self.outcomes[kind][pair]["identified"] == list(self.sexes).index(name)

    def roles(self, kind: str, pair: Pair) -> dict[str, Bools]:
        source, target = (self.taken_for(kind, pair, name) for name in pair)
        return dict(zip(ROLES, (source, target, ~source & ~target), strict=True))

    def published(self, matrix: Sequence[Sequence[float]] | None, row: str, column: str) -> float:
        places = self.counterparts
        return matrix[places[row]][places[column]] / 100 if matrix and places else math.nan


def originals(results: AttackResults) -> Table:
    def cell(voice: str, model: str) -> Estimate:
        share = results.taken_for(trials.GENUINE, (voice, voice), model).mean()
        return Estimate(float(share), published=results.published(ORIGINALS, voice, model))

    voices = results.voices
    rows: list[list[Cell]] = [[name, *(cell(name, model) for model in voices)] for name in voices]
    return Table("table-5.11", "Table 5.11: original voices identified", ["Voice", *voices], rows)


def matrices(results: AttackResults, size: int) -> Table:
    def cell(role: str, source: str, target: str) -> Estimate:
        if source == target:
            return Estimate(math.nan)
        share = results.roles(converted(size), (source, target))[role].mean()
        theirs = results.published(CONVERSIONS.get((size, role)), source, target)
        return Estimate(float(share), published=theirs)

    voices, number = results.voices, NUMBERS.get(size)
    title = f"conversions identified, {size} training sentences"
    rows: list[list[Cell]] = [
        [role, source, *(cell(role, source, target) for target in voices)]
        for role in ROLES
        for source in voices
    ]
    header = ["Taken for", "Source", *(f"to {target}" for target in voices)]
    if number:
        return Table(f"table-{number}", f"Table {number}: {title}", header, rows)
    return Table(f"identified-{size}", title.capitalize(), header, rows)


def by_pair(results: AttackResults, size: int) -> Table:
    """The numbers of Figure 5.3."""
    rows: list[list[Cell]] = []
    for pair in permutations(results.voices, 2):
        roles = results.roles(converted(size), pair).values()
        rows.append([" to ".join(pair), *(Estimate(float(flags.mean())) for flags in roles)])
    return Table("pairs", "", ["Pair", *ROLES], rows)


def by_sex(results: AttackResults, kinds: Sequence[str]) -> Table:
    theirs = {(converted(size), group): row for (size, group), row in BY_SEX.items()}
    rows: list[list[Cell]] = []
    for kind, group in results.groups(kinds, (WITHIN, ACROSS, ALL)):
        roles = [results.roles(kind, pair) for pair in results.pairs(kind, group)]
        numbers = np.repeat(np.arange(len(roles)), [len(flags["other"]) for flags in roles])
        printed = theirs.get((kind, group), [math.nan] * 3)
        pooled = zip(concatenated(roles).values(), printed, strict=True)
        cells = [rate_estimate(x, numbers, published=percent / 100) for x, percent in pooled]
        rows.append([kind, group, len(numbers), *cells])
    title = "Table 5.15: whom the identifier takes a disguised voice for"
    note = "Intervals are over the pairs of voices."
    return Table("table-5.15", title, ["Attempt", "Pairs", "Trials", *ROLES], rows, [note])


def distortions(results: AttackResults) -> Table:
    kinds = [trials.IMPOSTOR, trials.SHIFTED, *map(converted, results.sizes)]
    values = {
        " to ".join(pair): [results.outcomes[kind][pair]["distortion_db"] for kind in kinds]
        for pair in permutations(results.voices, 2)
    }
    values[ALL] = [results.pooled(kind)["distortion_db"] for kind in kinds]
    rows: list[list[Cell]] = [[name, *map(_mean, by_kind)] for name, by_kind in values.items()]
    floor = _mean(results.pooled(trials.RESYNTHESISED)["distortion_db"])
    title = "Mel-cepstral distortion from the target's own reading, in dB"
    note = f"Resynthesis alone moves a sentence by {floor} dB."
    return Table("distortion", title, ["Pair", *kinds], rows, [note])


def _mean(values: Floats) -> Estimate:
    known = values[~np.isnan(values)]
    return Estimate(float(known.mean()) if len(known) else math.nan, unit="number")
