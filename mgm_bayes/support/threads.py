"""Process-wide settings that stay in force until the last thread that needs them is done."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager

from threadpoolctl import threadpool_limits


class ReferenceCountedContext:
    """Enter `create_context()` on the first entry, and exit it on the last exit, in any thread.

    A context that restores the previous value on each exit leaves the wrong value behind when two
    `with` blocks overlap without nesting.
    """

    def __init__(self, create_context: Callable[[], AbstractContextManager]) -> None:
        self._create_context = create_context
        self._lock, self._reference_count, self._stack = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._reference_count:
                self._stack.enter_context(self._create_context())
            self._reference_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if not self._reference_count:
                self._stack.close()


def _create_blas_limit() -> AbstractContextManager:
    return threadpool_limits(limits=1, user_api="blas")


@contextmanager
def _hold_blas_limit() -> Iterator[None]:
    """Set and restore the limit in one helper thread, since threadpoolctl ignores any other."""
    with ThreadPoolExecutor(1) as owner:
        limit = owner.submit(_create_blas_limit).result()
        try:
            yield
        finally:
            owner.submit(limit.__exit__, None, None, None).result()


_PROCESS_BLAS_LIMIT = ReferenceCountedContext(_hold_blas_limit)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Use one BLAS thread inside the block, since the chains already occupy the cores."""
    # OpenBLAS with pthreads has one limit per process. MKL and OpenMP have one per thread.
    with _PROCESS_BLAS_LIMIT, _create_blas_limit():
        yield
