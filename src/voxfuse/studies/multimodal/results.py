"""Error rates on chimerical trials, with intervals from resampling the real speakers and faces."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from voxfuse.evaluation.curves import DetCurve
from voxfuse.evaluation.metrics import eer
from voxfuse.io.scores.table import ScoreTable, number_names
from voxfuse.studies.estimates import REPLICATES, rejecting_missing
from voxfuse.studies.multimodal.people import Chimeras, sides
from voxfuse.studies.multimodal.systems import System
from voxfuse.studies.prosody.scores import joined
from voxfuse.types import Bools, Floats

_EDGES = np.append(-np.geomspace(1, 1e-4, 400), 0)
"""The bins of a replicate's scores; each is 2% wider than the last."""


class Results:
    """All systems share their draws, so differences between them are paired."""

    def __init__(self, halves: Sequence[Chimeras], outputs: Mapping[System, Sequence[Floats]]):
        self._halves = halves
        self._trials = joined([half.speech for half in halves])
        self._scores = {
            system: np.concatenate(
                [
                    _aligned(one, half.speech.is_target)
                    for one, half in zip(own, halves, strict=True)
                ]
            )
            for system, own in outputs.items()
        }
        self._rates: dict[System, Floats] = {}

    def curves(self, systems: Mapping[str, System]) -> ScoreTable:
        return self._trials.with_columns({name: self._scores[one] for name, one in systems.items()})

    def rates(self, system: System) -> Floats:
        """The EER, and then its replicates."""
        if system not in self._rates:
            scores, is_target = self._scores[system], self._trials.is_target
            cells = 2 * (np.searchsorted(_EDGES, scores, "right") - 1) + is_target
            places = cells, np.arange(len(cells))
            tally = csr_array(
                (np.ones(len(cells), np.float32), places), (2 * len(_EDGES), len(cells))
            )
            counts = (tally @ self._weights).astype(float).T
            replicates = [DetCurve(_EDGES, one[1::2], one[::2]).eer for one in counts]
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
    """Minus the share of impostors that score as high: a scale that two fitted trees share."""
    scores = rejecting_missing(scores)
    impostors = np.sort(scores[~is_target])
    return np.searchsorted(impostors, scores) / len(impostors) - 1
