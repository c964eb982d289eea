"""Matrix products round differently on several threads, and workers have one."""

from contextlib import ContextDecorator, ExitStack
from threading import Lock

from threadpoolctl import ThreadpoolController


class _OneThread(ContextDecorator):
    """The limit is the whole process's, so it is lifted only when the last caller has left."""

    def __init__(self) -> None:
        self._controller, self._limit = ThreadpoolController(), ExitStack()
        self._lock, self._callers = Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit.enter_context(self._controller.limit(limits=1, user_api="blas"))
            self._callers += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.close()


on_one_thread = _OneThread()
