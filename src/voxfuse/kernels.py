"""Compilation, with numba, of the loops that NumPy cannot express."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numba
from numba.extending import overload

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    # Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}


def kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Compile a function on first use, without the GIL, and cache its machine code on disk.

    If the cache is damaged or cannot be written, the kernel runs without it. numba notices edits
    to a kernel's own file only, so a kernel must not call a kernel of another file.
    """
    compiled = uncached = numba.njit(function, **_OPTIONS)
    with suppress(RuntimeError):  # No folder is writable.
        compiled = numba.njit(function, cache=True, **_OPTIONS)

    @wraps(function)
    def run(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        nonlocal compiled
        try:
            return compiled(*args, **kwargs)
        except Exception:  # A damaged pickle raises anything. The kernel's own errors recur below.
            failed, compiled = compiled, uncached
        with suppress(OSError):
            failed.recompile()  # This empties the cache, which the next process fills again.
        return uncached(*args, **kwargs)

    # Let other kernels call it.
    overload(run, jit_options=_OPTIONS, strict=False)(lambda *_, **__: function)
    return run
