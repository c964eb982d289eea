"""Aliases that put units and element types into signatures."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Seconds: TypeAlias = float
Hertz: TypeAlias = float
Decibels: TypeAlias = float

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Strings: TypeAlias = NDArray[np.str_]

Arrays: TypeAlias = dict[str, NDArray[Any]]
"""Named numeric arrays: the form in which references and fitted parameters are stored."""

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called by long work with the name of its stage, the steps done and the steps in all."""


def no_progress(stage: str, done: int, total: int) -> None:
    """Report nothing: the default wherever a `Progress` is taken."""
