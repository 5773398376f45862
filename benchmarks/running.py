"""Starting contenders, and printing tables."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass

PEER_PYTHON = [".tools/peers/bin/python", "-m", "benchmarks.contenders.python_peers"]
R = ["Rscript", "benchmarks/contenders/r_peers.R"]
COMMANDS = {
    "bayescheck": [sys.executable, "-m", "benchmarks.contenders.ours"],
    **{peer: [*PEER_PYTHON, peer] for peer in ("nutpie", "bambi")},
    **{peer: [*R, peer] for peer in ("jags", "mcmcpack", "rstanarm")},
}
# Parallel chains go fastest with one BLAS thread each.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
# A child's peak memory starts at its parent's, so a small process does the measuring.
METER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\nMETER", time.perf_counter() - began, usage.ru_maxrss)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    megabytes: float
    status: int


def execute(command: list[object], limit: float = 600, **environment: str) -> Finished:
    """Run to the end or to the limit, and then stop all that it started."""
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            [sys.executable, "-S", "-c", METER, *map(str, command)],
            stdout=output,
            stderr=output,
            env=os.environ | environment,
            start_new_session=True,
        )
        try:
            with suppress(subprocess.TimeoutExpired):
                process.wait(limit)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        text, _, measures = output.read().partition("\nMETER ")
    seconds, kilobytes = map(float, measures.split() or (limit, "nan"))
    return Finished(text, seconds, kilobytes / 1024, process.wait())


def header(*cells: object) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
