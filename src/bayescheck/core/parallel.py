"""Work spread over the cores in a way that cannot change the result."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from multiprocessing import Pipe, current_process, get_context, get_start_method
from multiprocessing.context import BaseContext, SpawnContext, SpawnProcess
from threading import Lock, current_thread, main_thread
from types import ModuleType

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS before the controller looks for it)
from threadpoolctl import ThreadpoolController

from bayescheck.core.progress import shown

MEANWHILE = "meanwhile"  # the name of that process
_controller = cache(ThreadpoolController)


def cores() -> int:
    """How many cores this process may use. A pool's worker has one, and starts no processes."""
    if current_process().name not in ("MainProcess", MEANWHILE):
        return 1
    return os.process_cpu_count() or 1


def _one_blas_thread() -> AbstractContextManager[object]:
    return _controller().limit(limits=1, user_api="blas")


class _SharedLimit:
    """The first block to come in sets the limit, and the last to leave lifts it.

    threadpoolctl lets only the thread that set a limit lift it, so one is kept for that.
    """

    def __init__(self) -> None:
        self.lock, self.blocks = Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            if not self.blocks:
                self.keeper = ThreadPoolExecutor(1)
                self.limit = self.keeper.submit(_one_blas_thread).result()
            self.blocks += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.blocks -= 1
            if not self.blocks:
                with self.keeper:
                    self.keeper.submit(self.limit.__exit__, None, None, None).result()


_SHARED_LIMIT = _SharedLimit()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that its sums do not depend on the number of cores.

    OpenBLAS has one limit for the process, which overlapping fits share; MKL has one a thread.
    """
    with _SHARED_LIMIT, _one_blas_thread():
        yield


class _ScriptlessProcess(SpawnProcess):
    def start(self) -> None:
        """A new process runs the `__main__` that it was started from, so show it an empty one."""
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = script


class _ScriptlessContext(SpawnContext):
    Process = _ScriptlessProcess


def _may_fork() -> bool:
    """A fork needs no second import of the libraries. Linux's default, a fork server, does."""
    return sys.platform == "linux" and get_start_method(allow_none=True) != "spawn"


def process_context() -> BaseContext:
    """For workers that never run the user's script."""
    return get_context("fork") if _may_fork() else _ScriptlessContext()


@contextmanager
def meanwhile[R](work: Callable[[], R], worth_it: bool) -> Iterator[Callable[[], R]]:
    """A function that gives the result of `work`, which is begun at once in a fork if it can be.

    Many small calls of NumPy hold the interpreter's lock, so a thread would gain nothing. Work that
    fails in the fork is done again here, where its error can be seen.
    """
    if not (worth_it and _may_fork() and cores() > 1 and current_thread() is main_thread()):
        yield cache(work)
        return
    reading, writing = Pipe(duplex=False)

    def forked() -> None:
        reading.close()
        with suppress(BaseException), shown(False):
            writing.send(work())

    @cache
    def result() -> R:
        with suppress(EOFError):
            return reading.recv()
        return work()

    process = get_context("fork").Process(target=forked, name=MEANWHILE, daemon=True)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning), writing:
        process.start()  # beside threads of ours, whose locks it never takes
    try:
        yield result
    finally:
        process.kill()
        process.join()
        reading.close()


def threaded[T, R](function: Callable[[T], R], pieces: Iterable[T]) -> list[R]:
    """`function` of each piece, in order. NumPy releases the interpreter's lock while it works."""
    pieces = list(pieces)
    if len(pieces) < 2:
        return [function(piece) for piece in pieces]
    pool = ThreadPoolExecutor(cores())
    try:
        return list(pool.map(function, pieces))
    finally:
        pool.shutdown(cancel_futures=True)


def blocks(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `length`."""
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, length, size)]
