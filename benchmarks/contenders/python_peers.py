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


def family_by_pymc(job: Job, table: pd.DataFrame, seed: int):
    import pymc as pm

    x = pm.math.constant(table[["x1", "x2", "x3"]].to_numpy())
    options, y = job["options"], table["y"].to_numpy()
    with pm.Model():
        eta = pm.Normal("b0", 0, 10) + x @ pm.Normal("b", 0, 2.5, shape=3)
        priors = {
            "halfn": (pm.HalfNormal, 5),
            "gamma": (pm.Gamma, 2, 0.1),
            "beta(": (pm.Beta, 1, 1),
        }
        texts = list(options["priors"].values())[2:]
        pairs = zip(job["monitor"][2:], (priors[text[:5]] for text in texts), strict=True)
        own, mean = {name: kind(name, *rest) for name, (kind, *rest) in pairs}, pm.math.exp(eta)
        chance = (
            pm.math.invprobit(eta) if options.get("link") == "probit" else -pm.math.expm1(-mean)
        )
        observed = {
            "student": lambda: pm.StudentT.dist(own["nu"], mu=eta, sigma=own["sigma"]),
            "ordinal": lambda: pm.OrderedLogistic.dist(eta, pm.math.stack([0, own["gap"]])),
            "gamma": lambda: pm.Gamma.dist(own["shape"], own["shape"] / mean),
            "beta": lambda: pm.Beta.dist(mu=pm.math.invlogit(eta), nu=own["phi"]),
            "binomial": lambda: pm.Bernoulli.dist(chance),
            "poisson": lambda: pm.ZeroInflatedPoisson.dist(1 - own["zi"], mean),
            "negbinomial": lambda: pm.ZeroInflatedNegativeBinomial.dist(
                1 - own["zi"], mu=mean, alpha=own["shape"]
            ),
            "exponential": lambda: pm.Exponential.dist(1 / mean),
            "weibull": lambda: pm.Weibull.dist(own["shape"], mean),
            "lognormal": lambda: pm.LogNormal.dist(eta, own["sigma"]),
        }[job["family"]]()
        if "event" in table:
            observed = pm.Censored.dist(observed, None, np.where(table["event"], np.inf, y))
        pm.modelcontext(None).register_rv(observed, "y", observed=y - (job["family"] == "ordinal"))
        return pm.sample(nuts_sampler="nutpie", **settings(job, seed)), job["monitor"]


def family_by_bambi(job: Job, table: pd.DataFrame, seed: int):
    """With its own priors."""
    import bambi as bmb

    names = {"student": "t", "ordinal": "cumulative", "binomial": "bernoulli"}
    names |= {"poisson": "zero_inflated_poisson", "negbinomial": "zero_inflated_negativebinomial"}
    family, link = names.get(job["family"], job["family"]), job["options"].get("link")
    outcome = "censored(y, status)" if "event" in table else "y"
    if "event" in table:
        table = table.assign(status=np.where(table["event"], "none", "right"))
    if family == "cumulative":
        table = table.assign(y=pd.Categorical(table["y"], ordered=True))
    link = "log" if family in ("gamma", "exponential", "weibull") else link
    model = bmb.Model(f"{outcome} ~ x1 + x2 + x3", table, family=family, link=link)
    tree = model.fit(inference_method="nutpie", **settings(job, seed))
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
        for library in ("pymc" if sys.argv[1].startswith("nutpie") else "bambi", "nutpie"):
            __import__(library)  # before the clock starts
        peers = {"nutpie": by_pymc, "bambi": by_bambi, "bambi-multilevel": multilevel_by_bambi}
        peers |= {"nutpie-family": family_by_pymc, "bambi-family": family_by_bambi}
        contend(timed(peers[sys.argv[1]]))
