"""Work spread over the cores in a way that cannot change the result."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from multiprocessing import current_process

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS before the controller looks for it)
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def cores() -> int:
    """How many cores this process may use. A pool's worker has one, and starts no processes."""
    if current_process().name != "MainProcess":
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def serial_blas() -> AbstractContextManager[object]:
    """Hold BLAS to one thread, so that its sums do not depend on the number of cores."""
    return _controller().limit(limits=1, user_api="blas")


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
