"""bayescheck, with its default settings."""

from time import perf_counter

import numpy as np
import pandas as pd

import bayescheck as bc
from bayescheck.problems.base import Problem
from benchmarks.contenders.harness import Job, contend

RATE_PRIOR = "gamma(shape=4, rate=3)"


def problem(job: Job, table: pd.DataFrame) -> Problem:
    if job["family"] == "rate":
        return bc.Rate(table, waits="y", prior=RATE_PRIOR)
    exposure = "exposure" if job["family"] == "poisson" else None
    options = {"family": job["family"], "exposure": exposure, "priors": job["priors"]}
    return bc.Regression(job["formula"], table, **options)


def sample(job: Job, table: pd.DataFrame, seed: int) -> tuple[float, np.ndarray]:
    draws = 10_000 if job["family"] == "rate" else None
    if job["from_jags"]:
        began = perf_counter()
        data = {name: table[name].to_numpy() for name in table if name not in job["columns"]}
        data |= {"n": len(table)} | (
            {"X": table[job["columns"]].to_numpy()} if job["columns"] else {}
        )
        model = bc.from_jags(job["jags"], data, monitor=job["monitor"])
        building = perf_counter() - began
        fit = bc.fit(model, draws=draws, seed=seed)
        return building + fit.seconds["sample"], fit.draws.values
    fit = bc.fit(problem(job, table), draws=draws, seed=seed)
    width = 1 if job["family"] == "rate" else None
    return fit.seconds["read"] + fit.seconds["sample"], fit.draws.values[..., :width]


if __name__ == "__main__":
    contend(sample)
