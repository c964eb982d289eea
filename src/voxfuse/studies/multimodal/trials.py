"""Chimerical trials, of a real voice with an unrelated face: their fused scores and error rates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from voxfuse.errors import InputError
from voxfuse.evaluation.metrics import DetCurve, eer
from voxfuse.evaluation.resampling import deal_speakers
from voxfuse.faces.gallery import Gallery
from voxfuse.fusion.node import Node
from voxfuse.fusion.tree import cross_fit, fit_tree
from voxfuse.io.scores import Names, ScoreTable, number_names
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.findings import REPLICATES, rejecting_missing
from voxfuse.studies.multimodal.systems import EIGHT, FACE, UNVOICED, VOICED, Scheme, Tree, title
from voxfuse.studies.prosody.scores import SPECTRUM, joined
from voxfuse.system.extractor import fingerprint
from voxfuse.types import Arrays, Bools, Floats

TARGETS = 336
IMPOSTORS = 594
BLOCK = TARGETS + IMPOSTORS
"""The size of the thesis's reduced development set. Its other sets are 50 times that."""


def face_halves(gallery: Gallery, *, seed: int) -> list[ScoreTable]:
    """Score the pairs within each half of the people, with a matcher fitted on the other half."""
    people, names = gallery.people, np.array([entry.person for entry in gallery.entries], object)
    half = deal_speakers(np.bincount(people), groups=2, seed=seed)[people]
    tables = []
    for members in (half == 0, half == 1):
        pairs = gallery.pairs(members)
        is_target = people[pairs.model] == people[pairs.probe]
        if is_target.all() or not is_target.any():
            raise InputError(
                f"{gallery.source}: each half of the people needs someone with images from two "
                "sessions, and two people of one sex"
            )
        matcher = gallery.fit(~members)
        faceprints = list(map(matcher.probe, gallery.photos))
        tables.append(
            ScoreTable.of(
                {FACE: matcher.score(faceprints, faceprints, pairs)},
                is_target,
                source=gallery.source,
                enrolment_speakers=names[pairs.model],
                probe_speakers=names[pairs.probe],
            )
        )
    return tables


@dataclass(frozen=True, eq=False)
class Chimeras:
    """Row for row, a speech trial and a face trial of the same class."""

    speech: ScoreTable
    faces: ScoreTable

    @classmethod
    def pair(
        cls, speech: ScoreTable, faces: ScoreTable, *, blocks: int, random: np.random.Generator
    ) -> Self:
        """Draw blocks of the thesis's proportions. No real trial repeats before all are used."""
        is_target = np.tile(np.arange(BLOCK) < TARGETS, blocks)

        def drawn(table: ScoreTable) -> ScoreTable:
            rows = np.empty(len(is_target), np.int64)
            for wanted in (True, False):
                places, real = is_target == wanted, np.flatnonzero(table.is_target == wanted)
                rounds = [random.permutation(real) for _ in range(0, places.sum(), len(real))]
                rows[places] = np.concatenate(rounds)[: places.sum()]
            return table.take(rows)

        return cls(drawn(speech), drawn(faces))

    @property
    def table(self) -> ScoreTable:
        """All eleven scores. Its speakers are the real ones, which folds must keep apart."""
        speech = {name: self.speech.columns[name] for name in (*EIGHT, SPECTRUM)}
        # The unvoiced fraction is 1 minus the voiced, so its distances are the same.
        return self.speech.with_columns({**speech, UNVOICED: speech[VOICED], **self.faces.columns})

    @property
    def count(self) -> int:
        """How many chimerical people are enrolled."""
        return len(set(zip(sides([self.speech])[0], sides([self.faces])[0], strict=True)))


def sides(tables: Sequence[ScoreTable]) -> tuple[Names, Names]:
    """Who is enrolled and who is probed, in each trial of these tables."""
    names = np.hstack([np.array([t.enrolment_speakers, t.probe_speakers]) for t in tables])
    return names[0], names[1]


@dataclass(frozen=True, eq=False)
class Fitting:
    trees: Sequence[Tree]
    development: ScoreTable
    test: ScoreTable
    checkpoints: Checkpoints

    def run(self) -> dict[Tree, Floats]:
        """Return what `fit_tree(tree, development)` would give on `test`, for each tree."""
        development, test = self.development, self.test
        earlier = {part for tree in self.trees for part in _earlier_steps(tree)}
        inputs = fingerprint(
            {**development.columns, "labels": development.labels},
            dict(test.columns),
            *(repr(side.tolist()) for side in sides([development])),
        )

        @cache
        def outputs(tree: Tree) -> Arrays:
            if isinstance(tree, str):
                return {"held out": development.columns[tree], "test": test.columns[tree]}
            name = f"fusion {inputs} {tree.title} {tree in earlier}"
            return self.checkpoints.stage(name, lambda: fit(tree))

        def fit(node: Node) -> Arrays:
            step = node.model_copy(update={"inputs": tuple(node.input_names)})
            held_out, tested = (
                {title(part): outputs(part)[kind] for part in node.inputs}
                for kind in ("held out", "test")
            )
            table = development.with_columns(held_out)
            if node not in earlier:
                return {"test": fit_tree(step, table).apply(tested)}
            fitted = cross_fit(step, table)
            return {"held out": fitted.fused, "test": fitted.tree.apply(tested)}

        return {tree: outputs(tree)["test"] for tree in self.trees}


def _earlier_steps(tree: Tree) -> Iterator[Tree]:
    for part in () if isinstance(tree, str) else tree.inputs:
        yield part
        yield from _earlier_steps(part)


_EDGES = np.append(-np.geomspace(1, 1e-4, 400), 0)
"""The bins of a replicate's scores; each is 2% wider than the last."""


class SchemeResults:
    """Error rates, with intervals from resampling real speakers and faces. All draws are paired."""

    def __init__(self, halves: Sequence[Chimeras], outputs: Mapping[Scheme, Sequence[Floats]]):
        self._halves = halves
        self._trials = joined([half.speech for half in halves])
        labels = [half.speech.is_target for half in halves]
        self._scores = {
            system: np.concatenate(list(map(_aligned, by_half, labels)))
            for system, by_half in outputs.items()
        }
        self._rates: dict[Scheme, Floats] = {}

    def curves(self, systems: Mapping[str, Scheme]) -> ScoreTable:
        columns = {name: self._scores[system] for name, system in systems.items()}
        return self._trials.with_columns(columns)

    def rates(self, system: Scheme) -> Floats:
        """The EER, and then its replicates."""
        if system not in self._rates:
            scores, is_target = self._scores[system], self._trials.is_target
            cells = 2 * (np.searchsorted(_EDGES, scores, "right") - 1) + is_target
            ones, shape = np.ones(len(cells), np.float32), (2 * len(_EDGES), len(cells))
            tally = csr_array((ones, (cells, np.arange(len(cells)))), shape)
            counts = (tally @ self._weights).astype(float).T
            replicates = [DetCurve(_EDGES, draw[1::2], draw[::2]).eer for draw in counts]
            self._rates[system] = np.array([eer(scores, is_target), *replicates])
        return self._rates[system]

    @cached_property
    def _weights(self) -> Floats:
        """(trials, replicates): the product of how often each of a trial's people was drawn."""
        random, is_target = np.random.default_rng(0), self._trials.is_target
        weights = np.ones((len(is_target), REPLICATES), np.float32)
        for tables in zip(*((half.speech, half.faces) for half in self._halves), strict=True):
            (enrolled, probed), names = number_names(*sides(tables))
            chances = np.full(len(names), 1 / len(names))
            draws = random.multinomial(len(names), chances, REPLICATES).T.astype(np.float32)
            weights *= draws[enrolled]
            weights[~is_target] *= draws[probed[~is_target]]
        return weights[:, weights[is_target].any(axis=0) & weights[~is_target].any(axis=0)]


def _aligned(scores: Floats, is_target: Bools) -> Floats:
    """Map each score to minus the share of impostors that reach it, a scale that trees share."""
    scores = rejecting_missing(scores)
    impostors = np.sort(scores[~is_target])
    return np.searchsorted(impostors, scores) / len(impostors) - 1
