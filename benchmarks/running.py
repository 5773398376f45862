"""Starting contenders, and printing tables."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
from arviz_stats.base import array_stats

from bayescheck.core.text import significant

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


def runs_of(
    command: list[str], folder: Path, limit: float, chains: int = 4
) -> list[tuple[float, np.ndarray]]:
    """The seconds and the draws (parameter, chain, draw) of each run that a contender finishes."""
    lines = execute([*command, folder], limit, **ONE_THREAD).output.splitlines()
    runs = []
    for _, number, seconds, length in (line.split() for line in lines if line.startswith("RUN ")):
        draws = np.fromfile(folder / f"draws-{number}").reshape(chains, int(length), -1)
        runs.append((float(seconds), np.moveaxis(draws, -1, 0)))
    return runs


def race_row(title: str, commands: list[list[str]], folder: Path, limit: float) -> None:
    """Each contender's ESS per second, and the first's against the best of the others."""
    speeds = [
        median([array_stats.ess(draws).min() / seconds for seconds, draws in runs] or [0])
        for runs in (runs_of(command, folder, limit) for command in commands)
    ]
    cells = (significant(speed, 2) if speed else f"over {limit:g} s" for speed in speeds)
    best = max(speeds[1:], default=0)
    row(title, *cells, f"{significant(speeds[0] / best, 2)}×" if best else "–")


def header(*cells: object) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
