"""Choosing a cohort of references, and keeping it as plain arrays."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import safetensors.numpy

from voxfuse.features.speech.condition import Condition, as_rows
from voxfuse.matchers.base import Reference
from voxfuse.types import Arrays, Ints


def spread_over_speakers(speakers: Ints, count: int, random: np.random.Generator) -> Ints:
    """Pick `count` rows at random, taking one from every speaker before a second from any."""
    shuffled = random.permutation(len(speakers))
    order = shuffled[np.argsort(speakers[shuffled], kind="stable")]
    turn = np.arange(len(order)) - np.searchsorted(speakers[order], speakers[order])
    return np.sort(order[np.lexsort((random.random(len(order)), turn))[:count]])


def pack(references: Sequence[Reference]) -> Arrays:
    """Join references whose arrays may differ in their first dimension."""
    packed = {"conditions": as_rows([reference.condition for reference in references])}
    for name in references[0].arrays:
        arrays = [reference.arrays[name] for reference in references]
        packed[f"rows/{name}"] = np.concatenate(arrays)
        packed[f"ends/{name}"] = np.cumsum([len(array) for array in arrays])
    return packed


def unpack(packed: Arrays) -> list[Reference]:
    pieces = {
        name: [rows[slice(*ends)] for ends in pairwise([0, *packed[f"ends/{name}"].tolist()])]
        for name, rows in under("rows", packed).items()
    }
    return [
        Reference({name: arrays[index] for name, arrays in pieces.items()}, Condition(*row))
        for index, row in enumerate(packed["conditions"].tolist())
    ]


def to_safetensors(arrays: Arrays) -> bytes:
    """safetensors would write an array that is not in C order wrongly."""
    return safetensors.numpy.save({key: np.asarray(one, order="C") for key, one in arrays.items()})


def nested(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `nested`."""
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}
