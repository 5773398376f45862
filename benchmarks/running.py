"""Starting contenders, and printing tables."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from threading import Timer
from time import perf_counter

PEER_PYTHON = [".tools/peers/bin/python", "-m", "benchmarks.contenders.python_peers"]
R = ["Rscript", "benchmarks/contenders/r_peers.R"]
COMMANDS = {
    "bayescheck": [sys.executable, "-m", "benchmarks.contenders.ours"],
    **{peer: [*PEER_PYTHON, peer] for peer in ("nutpie", "bambi")},
    **{peer: [*R, peer] for peer in ("jags", "mcmcpack", "rstanarm")},
}
# Parallel chains go fastest with one BLAS thread each.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    megabytes: float
    status: int


def execute(command: list[object], limit: float = 600, **environment: str) -> Finished:
    """Run to the end or to the limit, and then stop all that it started."""
    with tempfile.TemporaryFile("w+") as output:
        began = perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=output,
            env=os.environ | environment,
            start_new_session=True,
        )

        def stop() -> None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        timer = Timer(limit, stop)
        timer.start()
        try:
            _, process.returncode, usage = os.wait4(process.pid, 0)
        finally:
            timer.cancel()
            stop()
        seconds = perf_counter() - began
        output.seek(0)
        return Finished(output.read(), seconds, usage.ru_maxrss / 1024, process.returncode)


def header(*cells: object) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
