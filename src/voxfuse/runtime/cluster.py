"""A Dask cluster as an `Executor`."""

import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor, Future, wait
from contextlib import contextmanager
from typing import Any

from voxfuse.errors import InputError, VoxfuseError, needs_extra

CONNECT_S = 10
PATIENCE_S = 300
"""How long a cluster may be without any worker."""
_POLL_S = 1
_RESUME = "Run the command again: it resumes from the analyses that were cached"


class Cluster:
    """A Dask client that gives up when no worker is left, where Dask would wait for ever."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self.executor: Executor = client.get_executor(pure=False)
        self.size = self._threads()

    def share(self, work: bytes) -> Any:
        """Return a handle that tasks receive as `work`, which each worker then fetches once.

        It is the result of a task, since data that was only scattered is lost with its worker.
        """
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of its size
            return self._client.submit(bytes, work, pure=False)

    def result(self, future: Future[Any]) -> Any:
        deadline = time.monotonic() + PATIENCE_S
        while not wait([future], _POLL_S).done:
            self.size = self._threads()
            if self.size:
                deadline = time.monotonic() + PATIENCE_S
            elif time.monotonic() > deadline:
                raise VoxfuseError(f"{self._address}: no worker for {PATIENCE_S} s. {_RESUME}")
        return future.result()

    def _threads(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except (OSError, RuntimeError):
            raise VoxfuseError(f"{self._address}: the scheduler is gone. {_RESUME}") from None


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    try:
        import distributed
    except ImportError:
        raise InputError(f"a cluster {needs_extra('cluster')}") from None
    try:
        client = distributed.Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error})") from None
    with client:
        try:
            yield Cluster(client, address)
        except distributed.KilledWorker:
            raise VoxfuseError(
                f"{address}: several workers died on the same files, perhaps for lack of memory"
            ) from None
        except (CancelledError, distributed.client.FutureCancelledError):
            raise VoxfuseError(f"{address}: the scheduler dropped the work. {_RESUME}") from None
