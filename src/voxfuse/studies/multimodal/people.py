"""Chimerical people: a real speaker's voice with a real, unrelated face."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from voxfuse.errors import InputError
from voxfuse.evaluation.folds import deal_speakers
from voxfuse.io.scores.table import Names, ScoreTable
from voxfuse.studies.multimodal.systems import EIGHT, FACE, UNVOICED, VOICED
from voxfuse.studies.prosody.scores import SPECTRUM
from voxfuse.training.face_gallery import Gallery
from voxfuse.types import Bools, Ints

TARGETS, IMPOSTORS = 336, 594
BLOCK = TARGETS + IMPOSTORS
"""The size of the thesis's reduced development set. Its other sets are 50 times that."""


def face_halves(gallery: Gallery, *, seed: int) -> list[ScoreTable]:
    """Score the pairs within each half of the people, with a matcher fitted on the other half."""
    people, names = gallery.people, np.array([entry.person for entry in gallery.entries], object)
    half = deal_speakers(np.bincount(people), groups=2, seed=seed)[people]
    tables = []
    for own in (half == 0, half == 1):
        pairs = gallery.pairs(own)
        is_target = people[pairs.model] == people[pairs.probe]
        if is_target.all() or not is_target.any():
            raise InputError(
                f"{gallery.source}: each half of the people needs someone with images from two "
                "sessions, and two people of one sex"
            )
        matcher = gallery.fit(~own)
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
                places = is_target == wanted
                rows[places] = _cycled(table.is_target == wanted, places.sum(), random)
            return table.take(rows)

        return cls(drawn(speech), drawn(faces))

    @property
    def table(self) -> ScoreTable:
        """All eleven scores. Its speakers are the real ones, which folds must keep apart."""
        speech = {name: self.speech.columns[name] for name in (*EIGHT, SPECTRUM)}
        # The unvoiced fraction is one less the voiced, so its distances are the same.
        return self.speech.with_columns({**speech, UNVOICED: speech[VOICED], **self.faces.columns})

    @property
    def count(self) -> int:
        """How many chimerical people are enrolled."""
        return len(set(zip(sides([self.speech])[0], sides([self.faces])[0], strict=True)))


def sides(tables: Sequence[ScoreTable]) -> tuple[Names, Names]:
    """Who is enrolled and who is probed, in each trial of these tables."""
    enrolled, probed = np.hstack(
        [np.array([t.enrolment_speakers, t.probe_speakers]) for t in tables]
    )
    return enrolled, probed


def _cycled(among: Bools, count: int, random: np.random.Generator) -> Ints:
    rows = np.flatnonzero(among)
    rounds = [random.permutation(rows) for _ in range(-(-count // len(rows)))]
    return np.concatenate(rounds)[:count]
