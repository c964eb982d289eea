"""The handset classes of HNorm: learnt from labelled recordings, or read from the condition."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from voxfuse.features.speech.condition import Condition, quality_measures
from voxfuse.matchers.base import Matcher, Pairs, Reference
from voxfuse.matchers.packing import nested, pack, under, unpack
from voxfuse.types import Arrays, Ints

UNKNOWN = -1


def by_condition(references: Sequence[Reference]) -> Ints:
    """Four classes that need no labels: wide or narrow band, quiet or noisy."""
    _, narrow, noisy, _ = quality_measures([reference.condition for reference in references]).T
    return 2 * (narrow > 0.5) + (noisy > 0.5)


def fit_detector(matcher: Matcher[Any], references: Sequence[Reference], handsets: Ints) -> Arrays:
    """Pool each class as if it were one speaker. For a GMM-UBM, that gives a GMM per class."""
    classes, models = np.unique(handsets), []
    for handset in classes:
        own = [references[row] for row in np.flatnonzero(handsets == handset).tolist()]
        condition = Condition.pooled([one.condition for one in own])
        models.append(Reference(matcher.reference(matcher.pool(own)), condition))
    return {"classes": classes} | nested("models", pack(models))


def detect(detector: Arrays, matcher: Matcher[Any], probes: Sequence[Reference]) -> Ints:
    """The class whose model scores highest in the matcher's first column, or `UNKNOWN`."""
    models = unpack(under("models", detector))
    columns = matcher.score(models, probes, Pairs.all(len(models), len(probes))).columns
    table = next(iter(columns.values())).reshape(len(models), len(probes))
    return np.where(np.isnan(table).any(axis=0), UNKNOWN, detector["classes"][table.argmax(axis=0)])
