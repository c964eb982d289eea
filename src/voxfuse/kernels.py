"""The loops that NumPy cannot express, compiled by numba and kept in its cache.

numba is slow to import, so that waits until a kernel is called or `preloading` announces one.
"""

import hashlib
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from voxfuse.types import Floats

AnyFunction: TypeAlias = Callable[..., Any]
Function = TypeVar("Function", bound=AnyFunction)

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    # Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
    "nogil": True,
}
_undeclared: list[AnyFunction] = []
"""The kernels that numba does not know yet."""
_loading = threading.Lock()
"""One thread at a time imports numba, or loads a kernel."""
_started = threading.Event()


def kernel(function: Function) -> Function:
    """Run a function as machine code, without the GIL.

    A kernel takes arrays and scalars by position. Called from Python, it gets a copy of each array
    that is not in C order, so it must return what it writes. It may use the kernels and constants
    of its own file, and of any file from which its own imports a kernel by name.
    """
    variants: dict[tuple[Any, ...], AnyFunction] = {}

    @wraps(function)
    def run(*arguments: Any) -> Any:
        values = [np.asarray(v, order="C") if isinstance(v, np.ndarray) else v for v in arguments]
        # numba's `typeof` would take longer than most kernels do.
        kinds = tuple(
            (v.dtype, v.ndim, v.flags.behaved) if isinstance(v, np.ndarray) else type(v)
            for v in values
        )
        if kinds not in variants:
            with _loading:
                if kinds not in variants:
                    variants[kinds] = _compiled(function, values)
        return variants[kinds](*values)

    _undeclared.append(run)
    return cast(Function, run)


@kernel
def dot(one: Floats, other: Floats) -> float:
    """Return the inner product over the length of `one`, for use inside other kernels."""
    total = np.float32(0.0)
    for i in range(len(one)):
        total += one[i] * other[i]
    return float(total)


@contextmanager
def preloading(*, is_needed: bool = True) -> Iterator[None]:
    """Start numba on another thread, while the block runs a network or reads files."""
    thread = threading.Thread(target=dot, args=np.zeros((2, 1)))
    if is_first := is_needed and not _started.is_set():
        _started.set()
        thread.start()
    try:
        yield
    finally:
        if is_first:
            thread.join()


def _compiled(function: AnyFunction, arguments: list[Any]) -> AnyFunction:
    import numba
    from numba.extending import overload

    while _undeclared:
        run = _undeclared.pop()
        overload(run, jit_options=_OPTIONS, strict=False)(_constant(inspect.unwrap(run)))
    types = tuple(map(numba.typeof, arguments))
    # numba raises RuntimeError if no folder is writable, and OSError if the disk is full.
    with suppress(OSError, RuntimeError), _checked_cache(function):
        return cast(AnyFunction, numba.njit(types, cache=True, **_OPTIONS)(function))
    return cast(AnyFunction, numba.njit(types, **_OPTIONS)(function))


def _constant(value: Any) -> AnyFunction:
    return lambda *_, **__: value


@contextmanager
def _checked_cache(function: AnyFunction) -> Iterator[None]:
    """Empty a kernel's cache unless it has its checksum, and store the checksum afterwards.

    numba itself would run damaged machine code, and sees no change in a file that is called into.
    """
    import numba

    folder = Path(numba.njit(cache=True)(function).stats.cache_path)
    name = f"{Path(inspect.getfile(function)).stem}.{function.__name__}"
    stored = folder / f"{name}.sha256"
    sources = b"".join(file.read_bytes() for file in sorted({*_sources(function), Path(__file__)}))

    def files() -> list[Path]:
        return sorted(folder.glob(f"{name}-*.nb[ic]"))

    def checksum() -> bytes:
        return hashlib.sha256(b"".join([sources, *map(Path.read_bytes, files())])).digest()

    before = checksum()
    is_sound = stored.exists() and stored.read_bytes() == before
    for file in () if is_sound else files():
        file.unlink(missing_ok=True)
    yield
    if (after := checksum()) != before or not is_sound:
        stored.write_bytes(after)


def _sources(function: AnyFunction) -> set[Path]:
    """Return a kernel's file, and the files of the kernels that it could call."""
    kernels = (
        inspect.unwrap(value)
        for value in function.__globals__.values()
        if inspect.isfunction(value) and value.__code__ is dot.__code__
    )
    imported = {one.__module__: one for one in kernels if one.__module__ != function.__module__}
    return {Path(inspect.getfile(function))}.union(*map(_sources, imported.values()))
