"""Compilation of the loops that NumPy cannot express."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


class _MachineCodeCache(FunctionCache):
    """Loads compiled kernels with numba's runtime alone.

    The stock cache first imports the whole compiler and SciPy's linear algebra, which takes
    longer than comparing two sentences.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Compile on first use, without the GIL, and keep the machine code if a folder is writable.

    The cache notices edits to a kernel's own file only, so a kernel calls no kernel of another.
    Kernels loop in place of array reductions (`min`, `argmax`), whose loading imports SciPy.
    """
    compiled = numba.njit(function, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    with suppress(RuntimeError):
        compiled._cache = _MachineCodeCache(function)
    return compiled
