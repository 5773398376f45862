"""Effective draws per second beside the peers, then whole commands: `make bench`.

The R peers are Debian's jags, r-cran-rjags, r-cran-mcmcpack, r-cran-rstanarm and r-cran-jsonlite.
"""

import argparse
import json
import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import bayescheck as bc
from bayescheck.core.text import significant
from bayescheck.inference.references.base import Reference
from bayescheck.inference.verdict.agreement import compare
from benchmarks import commands, families, latent_jobs, multilevel
from benchmarks.contenders.ours import problem
from benchmarks.running import COMMANDS, ONE_THREAD, execute, header, row
from benchmarks.workloads import EVERY_PEER, WORKLOADS, Workload


def speed(name: str, folder: Path, reference: Reference, limit: float) -> float | str:
    """The median of the worst parameter's bulk ESS per second, over the runs that agree."""
    if not shutil.which(COMMANDS[name][0]):
        return "not installed"
    finished = execute([*COMMANDS[name], folder], limit, **ONE_THREAD)
    runs = [line.split()[1:] for line in finished.output.splitlines() if line.startswith("RUN ")]
    if not runs:
        return f"over {limit:g} s" if finished.seconds >= limit else "failed"
    speeds = []
    for number, seconds, length in runs:
        draws = np.fromfile(folder / f"draws-{number}").reshape(4, int(length), -1)
        draws = np.moveaxis(draws, -1, 0)
        ess = float(array_stats.ess(draws).min())
        if compare(dict(zip(reference.names, draws, strict=False)), reference, ess).agrees:
            speeds.append(ess / float(seconds))
    return median(speeds) if speeds else "disagreed"


def race(workload: Workload, peers: list[str], limit: float) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        workload.write(folder)
        job, table = json.loads((folder / "job.json").read_text()), pd.read_csv(folder / "data.csv")
        reference = bc.fit(problem(job, table), seed=0).reference
        reference = reference.of([n for n in reference.names if "|" not in n and "wait" not in n])
        entered = ["bayescheck", *(peer for peer in workload.peers if peer in peers)]
        found = {name: speed(name, folder, reference, limit) for name in entered}
    ours, *others = found.values()
    best = max((other for other in others if not isinstance(other, str)), default=None)
    ratio = f"{significant(ours / best, 2)}×" if best and not isinstance(ours, str) else "–"
    cells = (found.get(name, "–") for name in ["bayescheck", *peers])
    row(workload.title, *(c if isinstance(c, str) else significant(c, 2) for c in cells), ratio)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = [*WORKLOADS, *commands.PARTS, "latent", "multilevel", "large"]
    jobs += ["families", "families-large", "families-commands"]
    parser.add_argument("--only", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--peers", nargs="*", choices=EVERY_PEER, default=list(EVERY_PEER))
    parser.add_argument("--limit", type=float, default=75, help="seconds allowed to a contender")
    parser.add_argument("--pima", default="", help="MASS's Pima data; else a simulated stand-in")
    arguments = parser.parse_args()
    workloads = WORKLOADS | {"pima": replace(WORKLOADS["pima"], source=arguments.pima)}
    if chosen := [workloads[name] for name in arguments.only if name in workloads]:
        header("ESS per second", "bayescheck", *arguments.peers, "Against the best")
    for workload in chosen:
        race(workload, arguments.peers, arguments.limit)
    entered = [name for name in multilevel.CONTENDERS if name in ("bayescheck", *arguments.peers)]
    parts = {name: partial(part, workloads) for name, part in commands.PARTS.items()}
    parts["latent"] = latent_jobs.latent
    parts["multilevel"] = partial(multilevel.races, names=entered, limit=arguments.limit)
    parts["large"] = partial(multilevel.large, limit=arguments.limit)
    entered = [name for name in families.CONTENDERS if name in ("bayescheck", *arguments.peers)]
    for name, rows in zip(("families", "families-large"), families.SIZES, strict=True):
        parts[name] = partial(families.races, names=entered, limit=arguments.limit, rows=rows)
    parts["families-commands"] = families.commands
    for name, part in parts.items():
        if name in arguments.only:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))


if __name__ == "__main__":
    main()
