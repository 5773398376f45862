"""What the user waits for: whole processes, from start to exit."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.contenders.ours import RATE_PRIOR
from benchmarks.running import ONE_THREAD, PEER_PYTHON, Finished, R, execute, header, row
from benchmarks.workloads import Workload

BAYESCHECK = Path(sys.executable).with_name("bayescheck")
LOGISTIC = """model { for (i in 1:N) { y[i] ~ dbern(ilogit(a[k[i]] + b * x[i])) }
for (j in 1:3) { a[j] ~ dnorm(0, 0.25) }
b ~ dnorm(0, 0.25) }"""


def typical(command: list[object], **environment: str) -> Finished:
    """The median of three runs, or one run if it is long."""
    runs = [execute(command, **environment)]
    runs += [execute(command, **environment) for _ in range(2 * (runs[0].seconds < 10))]
    if runs[-1].status:
        raise SystemExit(f"{command} failed:\n{runs[-1].output[-2000:]}")
    return replace(runs[-1], seconds=median(run.seconds for run in runs))


def fitting(workload: Workload, data: Path) -> list[object]:
    if workload.family == "rate":
        return [BAYESCHECK, "rate", data, "--waits", "y", "--prior", RATE_PRIOR, "--seed", 1]
    priors = [f"--prior={name}={prior}" for name, prior in workload.priors.items()]
    options = ["--family", workload.family, *priors, "--seed", 1]
    return [BAYESCHECK, "regress", data, workload.formula, *options]


def scripts(workloads: Mapping[str, Workload], folder: Path) -> None:
    header("Seconds", "bayescheck", "PyMC script", "with --out", "script with plots", "JAGS")
    for name in ("rate", "pima", "linear", "logistic"):
        workload = workloads[name]
        workload.write(folder)
        ours = fitting(workload, folder / "data.csv")
        times = [
            typical(ours),
            typical([*PEER_PYTHON, "script", folder], **ONE_THREAD),
            typical([*ours, "--out", folder / "run"]),
            typical([*PEER_PYTHON, "script-with-plots", folder], **ONE_THREAD),
        ]
        jags = (
            f"{typical([*R, 'jags', folder, 'once']).seconds:.1f}" if workload.rows < 1000 else "–"
        )
        row(workload.title, *(f"{time.seconds:.1f}" for time in times), jags)


def features(workloads: Mapping[str, Workload], folder: Path) -> None:
    header("Command", "Seconds", "Peak MB")

    def measure(title: str, command: list[object], **environment: str) -> None:
        finished = execute(command, **environment) if environment else typical(command)
        row(title, f"{finished.seconds:.2f}", f"{finished.megabytes:,.0f}")

    measure("`--help`", [BAYESCHECK, "--help"])
    totals = [BAYESCHECK, "rate", "--events", 100, "--total-time", 63.09, "--seed", 1]
    for sampler, cache in (("auto", "cold"), ("nuts", "cold"), ("nuts", "warm")):
        flags = f"base_compiledir={folder / sampler}"
        title = f"`rate --sampler {sampler}`, {cache} cache"
        measure(title, [*totals, "--sampler", sampler], PYTENSOR_FLAGS=flags)

    rng, data, run = np.random.default_rng(0), folder / "data.csv", folder / "run"
    columns = {"y": rng.exponential(size=10**7).round(5), "ok": rng.integers(2, size=10**7)}
    csv.write_csv(pa.table(columns), data)
    reading = f"import pandas; pandas.read_csv({str(data)!r}, usecols=['y'])"
    measure("pandas reading one column of 10,000,000 rows", [sys.executable, "-c", reading])
    measure("`rate`, 10,000,000 rows", fitting(workloads["rate"], data))
    measure("`proportion`, 10,000,000 rows", [BAYESCHECK, "proportion", data, "--outcome", "ok"])
    columns = {"y": rng.exponential(size=500_000), "g": rng.integers(10_000, size=500_000)}
    csv.write_csv(pa.table(columns), data)
    measure("`rate --by`, 10,000 groups", [*fitting(workloads["rate"], data), "--by", "g"])
    measure(
        "`rate --family weibull`, 500,000 rows",
        [*fitting(workloads["rate"], data), "--family", "weibull"],
    )

    for rows in (1_000_000, 100_000):
        workload = replace(workloads["logistic"], rows=rows)
        csv.write_csv(pa.table(workload.table().round(6)), data)
        measure(
            f"`regress --out`, logistic, {rows:,} × 20", [*fitting(workload, data), "--out", run]
        )
    measure("`predict`, 100,000 rows", [BAYESCHECK, "predict", run, data, "--csv"])
    smaller = [*fitting(replace(workload, predictors=10), data), "--out", folder / "other"]
    execute(smaller)
    measure("`compare`, two runs of 100,000 rows", [BAYESCHECK, "compare", run, folder / "other"])
    for name in ("groups", "pima"):
        workloads[name].write(folder)
        title = f"`regress --out`, {workloads[name].title.lower()}"
        measure(title, [*fitting(workloads[name], data), "--out", run])
    measure("`calibrate`, of that last run", [BAYESCHECK, "calibrate", run])


def answers(_: Mapping[str, Workload], folder: Path) -> None:
    """The commands that follow a fit, on a logistic regression and on the same model in JAGS."""
    sizes, rng = (300, 100_000), np.random.default_rng(0)
    data, new, seconds = folder / "data.csv", folder / "new.csv", dict[str, list[str]]()
    (folder / "model.jags").write_text(LOGISTIC)
    for rows in sizes:
        x, f = rng.normal(size=rows), rng.integers(3, size=rows)
        y = 1 * (rng.logistic(size=rows) < x + f / 2)
        table = pa.table({"x": x, "f": np.array(list("abc"))[f], "k": f + 1, "y": y})
        csv.write_csv(table, data)
        csv.write_csv(table[:100], new)
        one, other, own = (folder / name for name in ("one", "other", "own"))
        flags = ["--family=logistic", "--prior=coefficients=normal(0, 2)", "--seed=1"]
        execute([BAYESCHECK, "regress", data, "y ~ x", *flags, "--out", other])
        fit = ["regress", data, "y ~ x + f", *flags]
        commands: dict[str, list[object]] = {
            "`regress`": fit,
            "`regress --estimate`": [*fit, "--estimate=-Intercept / x"],
            "`regress --out`": [*fit, "--out", one],
            "`means`, of the factor": ["means", one, "f"],
            "`means`, of the number": ["means", one, "x"],
            "`predict --draws 1000`, 100 rows": ["predict", one, new, "--draws=1000", "--csv"],
            "`compare --bayes-factor`": ["compare", one, other, "--bayes-factor"],
            "JAGS: `run --out`": [
                "run",
                folder / "model.jags",
                "--data",
                data,
                "--seed=1",
                "--out",
                own,
            ],
            "JAGS: `compare`, with the regression": ["compare", one, own],
            "JAGS: `predict`, 100 rows": ["predict", own, new],
            "JAGS: `priors`": ["priors", own],
        }
        for title, words in commands.items():
            seconds.setdefault(title, []).append(f"{typical([BAYESCHECK, *words]).seconds:.1f}")
    header("Seconds", *(f"{rows:,} rows" for rows in sizes))
    for title, cells in seconds.items():
        row(title, *cells)


PARTS = {"scripts": scripts, "features": features, "answers": answers}
