"""Independent pieces of work on the local cores or on Dask. Where they run changes no number."""

from collections.abc import Callable, Iterator, Sequence
from time import perf_counter
from typing import Any

from bayescheck.core.errors import InputError, option
from bayescheck.core.parallel import cores
from bayescheck.core.progress import shown, stage

WORTH_A_POOL = 4.0  # seconds of work; each new process has its imports to do
CONNECT_SECONDS = 10


def distribute[T, R](work: Callable[[T], R], pieces: Sequence[T], scheduler: str | None) -> list[R]:
    """`work` of each piece, in order. Each piece must carry its own seed."""
    results = _on_dask(work, pieces, scheduler) if scheduler else _locally(work, pieces)
    done = []
    with stage("Fitting", len(pieces)) as tick, shown(False):  # the pieces' own stages are noise
        for result in results:
            done.append(result)
            tick()
    return done


def _locally[T, R](work: Callable[[T], R], pieces: Sequence[T]) -> Iterator[R]:
    """Here, until a piece shows that the rest are worth a pool. The first pays for warming up."""
    for done, piece in enumerate(pieces, start=1):
        began = perf_counter()
        yield work(piece)
        left = pieces[done:]
        if done > 1 and cores() > 1 and (perf_counter() - began) * len(left) > WORTH_A_POOL:
            yield from _by_joblib(work, left, n_jobs=cores())
            return


def _by_joblib[T, R](work: Callable[[T], R], pieces: Sequence[T], **config: Any) -> Iterator[R]:
    from joblib import Parallel, delayed, parallel_config, wrap_non_picklable_objects

    work = wrap_non_picklable_objects(work)  # joblib's own pickler cannot take a PyMC model
    with parallel_config(**config):
        yield from Parallel(return_as="generator")(map(delayed(work), pieces))


def _on_dask[T, R](work: Callable[[T], R], pieces: Sequence[T], address: str) -> Iterator[R]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(f"{option('scheduler')} needs Dask: install bayescheck[dask]") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address!r}; check {option('scheduler')}"
        ) from error
    with client:
        try:
            yield from _by_joblib(work, pieces, backend="dask", client=client, n_jobs=-1)
        except KilledWorker as error:
            raise InputError("Dask's workers kept dying; give them more memory") from error
