"""PyMC with nutpie, and Bambi. As `script`, the whole program that an analyst would write."""

import json
import os
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

from benchmarks.contenders.harness import Job, contend


def settings(job: Job, seed: int) -> dict[str, object]:
    draws = job.get("draws", 10_000 if job["family"] == "rate" else 1000)
    return {
        "chains": 4,
        "cores": min(os.cpu_count(), 4),
        "draws": draws,
        "tune": 400,
        "random_seed": seed,
        "progressbar": False,
    }


def by_pymc(job: Job, table: pd.DataFrame, seed: int, sampler: str = "nutpie"):
    import pymc as pm

    with pm.Model():
        if job["family"] == "rate":
            pm.Exponential("y", pm.Gamma("rate", alpha=4, beta=3), observed=table["y"])
        else:
            _regression(job, table)
        tree = pm.sample(nuts_sampler=sampler, **settings(job, seed))
    return tree, job["monitor"]


def _regression(job: Job, table: pd.DataFrame) -> None:
    """With centred predictors, and centred groups since each has many rows."""
    import pymc as pm

    x, y = table[job["columns"]].to_numpy(), table["y"].to_numpy()
    level, slopes = pm.Normal("level", 0, 100), pm.Normal("b", 0, 2.5, shape=x.shape[1])
    pm.Deterministic("b0", level - x.mean(axis=0) @ slopes)
    eta = level + pm.Data("x", x - x.mean(axis=0)) @ slopes
    for k, size in enumerate(job["groups"], start=1):
        effects = pm.Normal(f"u{k}", 0, pm.HalfNormal(f"sd{k}", 2.5), shape=size)
        eta += effects[table[f"g{k}"].to_numpy() - 1]
    if job["family"] == "normal":
        variance = pm.InverseGamma("variance", 0.01, 0.01, initval=1)
        pm.Normal("y", eta, pm.Deterministic("sigma", variance**0.5), observed=y)
    elif job["family"] == "logistic":
        pm.Bernoulli("y", logit_p=eta, observed=y)
    else:
        pm.Poisson("y", table["exposure"].to_numpy() * pm.math.exp(eta), observed=y)


def by_bambi(job: Job, table: pd.DataFrame, seed: int):
    import bambi as bmb

    groups = [f"g{k}" for k in range(1, len(job["groups"]) + 1)]
    priors = {name: bmb.Prior("Normal", mu=0, sigma=2.5) for name in job["columns"]}
    priors["Intercept"] = bmb.Prior("Normal", mu=0, sigma=100)
    for group in groups:
        priors[f"1|{group}"] = bmb.Prior("Normal", mu=0, sigma=bmb.Prior("HalfNormal", sigma=2.5))
    family = {"normal": "gaussian", "logistic": "bernoulli", "poisson": "poisson"}[job["family"]]
    formula = job["formula"] + " + offset(log(exposure))" * (family == "poisson")
    model = bmb.Model(formula, table, family=family, priors=priors, noncentered=False)
    tree = model.fit(inference_method="nutpie", **settings(job, seed))
    scales = ["sigma"] * (family == "gaussian") + [f"1|{group}_sigma" for group in groups]
    return tree, ["Intercept", *job["columns"], *scales, *(f"1|{group}" for group in groups)]


def multilevel_by_bambi(job: Job, table: pd.DataFrame, seed: int):
    """With its own priors. It has no correlations between a group's effects."""
    import bambi as bmb

    outcome, terms = job["formula"].replace("factor(", "C(").split(" ~ ")
    outcome += "[Y]" * (table[outcome].dtype.kind not in "fi")
    family = {"normal": "gaussian", "logistic": "bernoulli", "poisson": "poisson"}[job["family"]]
    model = bmb.Model(f"{outcome} ~ {terms}", table, family=family)
    tree = model.fit(inference_method="nutpie", **settings(job | {"draws": 1000}, seed))
    return tree, list(tree.posterior.data_vars)


def timed(fit):
    def sample(job: Job, table: pd.DataFrame, seed: int) -> tuple[float, np.ndarray]:
        began = perf_counter()
        tree, names = fit(job, table, seed)
        seconds = perf_counter() - began
        parts = (tree.posterior[name].values for name in names)
        return seconds, np.concatenate([p.reshape(*p.shape[:2], -1) for p in parts], axis=-1)

    return sample


def script(folder: Path, plots: bool) -> None:
    """PyMC's own NUTS is the quicker on one parameter, since nutpie compiles every time."""
    import arviz as az

    job, table = json.loads((folder / "job.json").read_text()), pd.read_csv(folder / "data.csv")
    if job["family"] == "rate":
        tree, names = by_pymc(job | {"draws": 2000}, table, 1, "pymc")
    else:
        tree, names = by_pymc(job, table, 1)
    print(az.summary(tree, var_names=names))
    if plots:
        first = {dim: slice(3) for dim in tree.posterior.dims if dim not in ("chain", "draw")}
        tree["posterior"] = tree.posterior.isel(first)
        for plot in (az.plot_trace, az.plot_autocorr, az.plot_dist, az.plot_forest):
            plot(tree, var_names=names[:2], backend="matplotlib").savefig(folder / "plot.png")
        tree.to_netcdf(folder / "peer.nc")


if __name__ == "__main__":
    if sys.argv[1].startswith("script"):
        script(Path(sys.argv[-1]), plots=sys.argv[1] == "script-with-plots")
    else:
        for library in ("pymc" if sys.argv[1] == "nutpie" else "bambi", "nutpie"):
            __import__(library)  # before the clock starts
        peers = {"nutpie": by_pymc, "bambi": by_bambi, "bambi-multilevel": multilevel_by_bambi}
        contend(timed(peers[sys.argv[1]]))
