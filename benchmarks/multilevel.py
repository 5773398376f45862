"""Multilevel regressions: lme4's data sets, from Debian's r-cran-lme4, and simulated ones.

`python -m benchmarks.multilevel NAME...` prints long runs of JAGS, as tests/multilevel keeps them.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import expit

from benchmarks.commands import BAYESCHECK
from benchmarks.running import PEER_PYTHON, execute, header, race_row, row, runs_of

R = ["Rscript", "benchmarks/contenders/multilevel.R"]
CONTENDERS = {
    "bayescheck": [sys.executable, "-m", "benchmarks.contenders.ours", "multilevel"],
    "jags": [*R, "jags"],
    "rstanarm": [*R, "rstanarm"],
    "bambi": [*PEER_PYTHON, "bambi-multilevel"],
}


@dataclass(frozen=True)
class Multilevel:
    formula: str
    table: Callable[[], pd.DataFrame]
    family: str = "normal"
    unit: float = 1.0  # of the priors that everyone is given
    trials: str | None = None
    long_run: int = 100_000  # iterations of JAGS

    def write(self, folder: Path, **settings: int) -> None:
        (table := self.table()).to_csv(folder / "data.csv", index=False)
        job = {name: getattr(self, name) for name in ("formula", "family", "unit", "trials")}
        job |= {"chains": 4, "runs": 5, "draws": 2500 if len(table) < 5000 else 500}
        (folder / "job.json").write_text(json.dumps(job | settings))

    def command(self, folder: Path) -> list[object]:
        flags = ["--family", self.family, *["--trials", self.trials] * bool(self.trials)]
        return [BAYESCHECK, "regress", folder / "data.csv", self.formula, *flags, "--seed", 1]


def from_lme4(name: str) -> pd.DataFrame:
    script = f"data({name}, package='lme4'); write.csv({name}, row.names=FALSE)"
    return pd.read_csv(BytesIO(subprocess.check_output(["Rscript", "-e", script])))


def simulated(
    family: str, rows: int, sizes: Sequence[int], slopes: int, nested: bool
) -> pd.DataFrame:
    """The slopes of x1, x2 and so on vary by g1. A nested grouping lies within the one after it."""
    rng = np.random.default_rng(rows + sum(sizes))
    x = rng.normal(size=(rows, max(slopes, 1)))
    table, eta = pd.DataFrame(x).rename(columns=lambda j: f"x{j + 1}"), 0.3 + 0.4 * x.sum(axis=1)
    for number, size in enumerate(sizes, start=1):
        within = nested and number > 1
        codes = (table[f"g{number - 1}"] if within else rng.permutation(rows)) % size
        table[f"g{number}"], effects = codes, rng.normal(0, 0.7, size)
        eta += effects[codes]
        if number == 1:
            own = 0.3 * effects[:, None] + rng.normal(0, 0.35, (size, slopes))
            eta += np.vecdot(own[codes], x[:, :slopes])
    outcomes = {
        "normal": lambda: eta + rng.normal(size=rows),
        "logistic": lambda: rng.binomial(1, expit(eta)),
        "poisson": lambda: rng.poisson(np.exp(eta)),
    }
    return table.assign(y=outcomes[family]()).round(5)


def simulation(
    family: str, rows: int, *sizes: int, slopes: int = 0, nested: bool = False
) -> Multilevel:
    x = [f"x{number + 1}" for number in range(max(slopes, 1))]
    terms = [f"({' + '.join(['1', *x[:slopes]])} | g1)"]
    terms += [f"(1 | g{number + 1})" for number in range(1, len(sizes))]
    table = partial(simulated, family, rows, sizes, slopes, nested)
    return Multilevel(f"y ~ {' + '.join(x + terms)}", table, family)


LME4 = {
    name: Multilevel(formula, partial(from_lme4, name), **options)
    for name, formula, options in [
        ("sleepstudy", "Reaction ~ Days + (Days | Subject)", {"unit": 50}),
        (
            "cbpp",
            "incidence ~ factor(period) + (1 | herd)",
            {"family": "logistic", "trials": "size"},
        ),
        ("Penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)", {"unit": 2}),
        ("Pastes", "strength ~ 1 + (1 | batch) + (1 | batch:cask)", {"unit": 3}),
        ("Dyestuff2", "Yield ~ 1 + (1 | Batch)", {"unit": 4, "long_run": 200_000}),
        (
            "grouseticks",
            "TICKS ~ factor(YEAR) + cHEIGHT + (1 | LOCATION) + (1 | BROOD) + (1 | INDEX)",
            {"family": "poisson", "long_run": 40_000},
        ),
        (
            "VerbAgg",
            "r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)",
            {"family": "logistic", "long_run": 5000},
        ),
        ("InstEval", "y ~ service + (1 | s) + (1 | d)", {"long_run": 1500}),
    ]
}
RACES = {
    **{name: LME4[name] for name in ("sleepstudy", "grouseticks", "VerbAgg")},
    "Normal, 5,000 rows, 200 groups of 3 effects": simulation("normal", 5000, 200, slopes=2),
    "Logistic, 5,000 rows, 100 groups of 2 effects": simulation("logistic", 5000, 100, slopes=1),
    "Poisson, 3,000 rows, 300 groups in 40": simulation("poisson", 3000, 300, 40, nested=True),
}
LARGE = {
    "InstEval": LME4["InstEval"],
    "Normal, 100,000 rows, 4,000 × 1,500 groups": simulation("normal", 100_000, 4000, 1500),
    "Normal, 25,000 rows, 5,000 groups": simulation("normal", 25_000, 5000),
    "Normal, 250,000 rows, 50,000 groups": simulation("normal", 250_000, 50_000),
    "The same, with a varying slope": simulation("normal", 250_000, 50_000, slopes=1),
    "Logistic, 5,000 rows, 500 groups": simulation("logistic", 5000, 500),
    "Logistic, 50,000 rows, 5,000 groups": simulation("logistic", 50_000, 5000),
}


def races(folder: Path, names: Sequence[str], limit: float) -> None:
    header("ESS per second", *names, "Against the best")
    for title, job in RACES.items():
        job.write(folder)
        race_row(title, [CONTENDERS[name] for name in names], folder, limit)


def large(folder: Path, limit: float) -> None:
    header("Job", "Verdict", "Seconds", "lme4", "With --out", "Peak MB", "Folder MB")
    for title, job in LARGE.items():
        job.write(folder, runs=1)
        plain = execute(job.command(folder))
        saving = execute([*job.command(folder), "--out", folder / "run"])
        theirs = [f"{seconds:.1f}" for seconds, _ in runs_of([*R, "lme4"], folder, limit, 1)]
        row(
            title,
            json.loads((folder / "run/summary.json").read_text())["verdict"],
            f"{plain.seconds:.1f}",
            *theirs or [f"over {limit:g}"],
            f"{saving.seconds:.1f}",
            f"{saving.megabytes:,.0f}",
            f"{sum(file.stat().st_size for file in (folder / 'run').iterdir()) / 1e6:.0f}",
        )


def long_run(job: Multilevel, folder: Path) -> list[list[float]]:
    """The mean, its error, the sd and its error, of the first parameters and the last."""
    job.write(folder, chains=1, runs=1, draws=job.long_run)
    return kept_summaries(runs_of([*R, "jags"], folder, 3600, 1)[0][1])


def kept_summaries(draws: np.ndarray) -> list[list[float]]:
    draws = np.concatenate([draws[:-1][:12], draws[-1:]])
    errors = (array_stats.mcse(draws, method=method) for method in ("mean", "sd"))
    columns = draws.mean(axis=(1, 2)), next(errors), draws.std(axis=(1, 2)), next(errors)
    return [[float(f"{number:.6g}") for number in each] for each in zip(*columns, strict=True)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print(json.dumps({job: long_run(LME4[job], Path(name)) for job in sys.argv[1:]}))
