"""bayescheck, with its default settings."""

import sys
from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np
import pandas as pd

import bayescheck as bc
from bayescheck.data.design import design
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


def multilevel(job: Job, table: pd.DataFrame) -> Problem:
    """With the priors that multilevel.R gives to JAGS."""
    options, scale = {"family": job["family"], "trials": job["trials"]}, 2.5 * job["unit"]
    model = design(job["formula"], bc.read_table(table))
    priors = {"Intercept": bc.Normal(0, 40 * scale), "coefficients": bc.Normal(0, scale)}
    priors |= {"sigma": bc.HalfNormal(scale)} if job["family"] == "normal" else {}
    for group in model.groups:
        names = [name for each in group.sets for name in each.names]
        sds = (f"sd({name}|{group.name})".replace("Intercept|", "") for name in names)
        priors |= dict.fromkeys(sds, bc.HalfNormal(scale))
        priors |= {f"cor({group.name})": bc.LKJ(2)} if len(names) > 1 else {}
    return bc.Regression(job["formula"], table, priors=priors, **options)


def verified(
    make: Callable[[Job, pd.DataFrame], Problem], job: Job, table: pd.DataFrame, seed: int
) -> tuple[float, np.ndarray]:
    fit = bc.fit(make(job, table), seed=seed)
    assert fit.verdict == "verified", fit.explanation
    return fit.seconds["read"] + fit.seconds["sample"], fit.draws.values


def in_family(job: Job, table: pd.DataFrame) -> Problem:
    return bc.Regression("y ~ x1 + x2 + x3", table, **job["options"])


if __name__ == "__main__":
    makers = {"multilevel": multilevel, "family": in_family}
    contend(partial(verified, makers[sys.argv[1]]) if sys.argv[1] in makers else sample)
