"""Whose voices each trial holds: the units that folds keep apart and the bootstrap resamples."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from voxfuse.io.labels import Label
from voxfuse.io.scores.table import Names, ScoreTable, number_names
from voxfuse.types import Ints

_CONTRADICTIONS_ALLOWED = 0.01


@dataclass(frozen=True, eq=False)
class Speakers:
    """A number from 0 for each side of each trial; an unknown probe has its enrolment's."""

    enrolment: Ints
    probe: Ints
    unit: Literal["speakers", "linked speakers", "enrolled speakers", "enrolments", "trials"]

    @property
    def count(self) -> int:
        return int(max(self.enrolment.max(initial=-1), self.probe.max(initial=-1))) + 1


def find_speakers(table: ScoreTable) -> Speakers:
    """Use the speaker ids. Without them, names that target trials link are one speaker."""
    if table.enrolment_speakers is not None and table.probe_speakers is not None:
        (enrolment, probe), _ = number_names(table.enrolment_speakers, table.probe_speakers)
        return Speakers(enrolment, probe, "speakers")
    if table.users is None:
        trials = np.arange(len(table), dtype=np.int32)
        return Speakers(trials, trials, "trials")
    if table.probes is not None and (linked := _linked(table.users, table.probes, table.labels)):
        return linked
    (users,), _ = number_names(table.users)
    named = table.enrolment_speakers is not None
    return Speakers(users, users, "enrolled speakers" if named else "enrolments")


def _linked(users: Names, probes: Names, labels: Ints) -> Speakers | None:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    (left, right), names = number_names(users, probes)
    same, different = labels == Label.TARGET, labels == Label.NONTARGET
    size = 2 * len(names)
    # A name on both sides is one recording, unless that puts nontargets within one speaker.
    for sided in right, right + len(names):
        links = coo_array((np.ones(same.sum(), bool), (left[same], sided[same])), (size, size))
        _, speaker = connected_components(links, directed=False)
        enrolment, probe = speaker[left], speaker[sided]
        if ((enrolment == probe) & different).sum() <= _CONTRADICTIONS_ALLOWED * different.sum():
            enrolled = np.zeros(size, bool)
            enrolled[enrolment] = True
            probe = np.where(enrolled[probe], probe, enrolment)
            number = np.cumsum(enrolled, dtype=np.int32) - 1
            return Speakers(number[enrolment], number[probe], "linked speakers")
    return None
