"""Running one function over many items on every core."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

from voxfuse.errors import VoxfuseError
from voxfuse.types import Progress, no_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

Workers: TypeAlias = int | str | None
"""A number of local processes, None for one per core, or the address of a Dask scheduler."""

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_MAX_CHUNK = 32
_IDLE_S = 120
"""A worker whose parent was killed ends itself after this long."""


def worker_count(jobs: int | None) -> int:
    """`jobs`, or else the number of cores that this process may use."""
    from loky import cpu_count

    return jobs or cpu_count()


def map_in_workers(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    jobs: Workers = None,
    stage: str = "Working",
    progress: Progress = no_progress,
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order. The function must be picklable."""
    workers = min(worker_count(jobs), len(items)) if len(items) > 1 else 1
    results = map(function, items) if workers == 1 else _in_processes(function, items, workers)
    for done, result in enumerate(results, 1):
        progress(stage, done, len(items))
        yield result


def _in_processes(
    function: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Iterator[Result]:
    # Unlike the standard pool, loky's does not run the caller's script again in each worker.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, timeout=_IDLE_S, env=_ONE_THREAD)
    try:
        yield from _in_order(pool, pickle.dumps(function), items, workers)
    except BrokenExecutor:
        raise VoxfuseError(
            "a worker process was killed, perhaps for lack of memory. Run the command again, "
            "with fewer --jobs if need be: it resumes from the analyses that were cached"
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def _in_order(pool: Executor, function: bytes, items: Sequence[Any], workers: int) -> Iterator[Any]:
    """Keep only a few chunks under way, so that results do not pile up in memory."""
    size = min(_MAX_CHUNK, 1 + len(items) // (8 * workers))
    pending: deque[Future[list[Any]]] = deque()
    for start in range(0, len(items), size):
        pending.append(pool.submit(_run_chunk, function, items[start : start + size]))
        if len(pending) > 3 * workers:
            yield from pending.popleft().result()
    while pending:
        yield from pending.popleft().result()


_unpickled_once = lru_cache(maxsize=1)(pickle.loads)


def _run_chunk(function: bytes, items: Sequence[Any]) -> list[Any]:
    return list(map(_unpickled_once(function), items))
