"""Running one function over many items on every core, or on a cluster."""

import os
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from functools import lru_cache, partial
from threading import Thread
from typing import Any, TypeAlias, TypeVar

from voxfuse.errors import VoxfuseError
from voxfuse.runtime.cache import code_hash
from voxfuse.runtime.cluster import connect
from voxfuse.types import Progress, no_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

Workers: TypeAlias = int | str | None
"""A number of local processes, None for one per core, or the address of a Dask scheduler."""

_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
_MAX_CHUNK = 32


def worker_count(jobs: int | None) -> int:
    """Return `jobs`, or else the number of cores that this process may use."""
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
    if isinstance(jobs, str):
        results = _on_cluster(function, items, jobs)
    elif len(items) > 1 and (workers := min(worker_count(jobs), len(items))) > 1:
        results = _in_processes(function, items, workers)
    else:
        results = iter(map(function, items))
    for done, result in enumerate(results, 1):
        progress(stage, done, len(items))
        yield result


def _in_processes(
    function: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Iterator[Result]:
    # Unlike the standard pool, loky's does not run the caller's script again in each worker.
    from multiprocessing import Pipe

    from loky import ProcessPoolExecutor

    watched, held = Pipe(duplex=False)
    pool = ProcessPoolExecutor(
        workers, initializer=_end_with_parent, initargs=(watched,), env=_ONE_THREAD
    )
    try:
        task = partial(pool.submit, _run_chunk, pickle.dumps(function))
        for future in _in_order(task, items, lambda: workers):
            yield from future.result()
    except BrokenExecutor:
        raise VoxfuseError(
            "a worker process was killed, perhaps for lack of memory. Run the command again, "
            "with fewer --jobs if need be: it resumes from the analyses that were cached"
        ) from None
    finally:
        pool.shutdown(kill_workers=True)
        held.close()
        watched.close()


def _end_with_parent(pipe: Any) -> None:
    """Exit when the pipe closes. Only the parent holds its other end, however the parent dies."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            pipe.recv_bytes()
        os._exit(1)

    Thread(target=watch, daemon=True).start()


def _on_cluster(
    function: Callable[[Item], Result], items: Sequence[Item], address: str
) -> Iterator[Result]:
    with connect(address) as cluster:
        work = cluster.share(pickle.dumps(function))

        def task(some: Sequence[Item]) -> Future[list[Result]]:
            # Pickled, the items reach the worker as they are: Dask would search them for tasks.
            return cluster.executor.submit(_run_sent_chunk, code_hash(), work, pickle.dumps(some))

        for future in _in_order(task, items, lambda: cluster.size):
            yield from cluster.result(future)


def _in_order(
    submit: Callable[[Sequence[Any]], Future[list[Any]]],
    items: Sequence[Any],
    workers: Callable[[], int],
) -> Iterator[Future[list[Any]]]:
    """Keep only a few chunks under way, so that results do not pile up in memory.

    Chunks shrink towards the end, so that the workers finish together.
    """
    pending: deque[Future[list[Any]]] = deque()
    start = 0
    while start < len(items):
        count = max(workers(), 2)
        size = min(_MAX_CHUNK, 1 + (len(items) - start) // (6 * count))
        pending.append(submit(items[start : start + size]))
        start += size
        if len(pending) > 3 * count:
            yield pending.popleft()
    while pending:
        yield pending.popleft()


_unpickled_once = lru_cache(maxsize=1)(pickle.loads)


def _run_chunk(function: bytes, items: Sequence[Any]) -> list[Any]:
    return list(map(_unpickled_once(function), items))


def _run_sent_chunk(code: str, function: bytes, items: bytes) -> list[Any]:
    if code != code_hash():  # Its numbers could differ.
        raise VoxfuseError(
            "a worker runs another version of voxfuse than this command; "
            "install the same one on every machine, and start the workers again"
        )
    return _run_chunk(bytes(function), pickle.loads(items))
