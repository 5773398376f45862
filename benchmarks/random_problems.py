"""Random problems of every family, on simulated data: small, heavy-tailed and rare ones too."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import expit

import bayescheck as bc
from bayescheck.problems.base import Problem
from bayescheck.problems.weibull import Weibull


def spread(rng: Generator, low: float, high: float) -> float:
    """Even on the log scale, so that small values are as common as large ones."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def rate(rng: Generator) -> Problem:
    scale, rows = spread(rng, 1e-3, 1e3), int(spread(rng, 1, 300))
    waits, limits = (
        rng.exponential(scale, rows),
        rng.exponential(scale * spread(rng, 0.02, 50), rows),
    )
    shape = spread(rng, 0.3, 30)
    priors = [None, bc.Gamma(shape=shape, rate=shape * scale), bc.HalfCauchy(1 / scale)]
    prior = priors[rng.choice(3, p=[0.4, 0.4, 0.2])]
    return bc.Rate(waits=np.minimum(waits, limits), event=waits < limits, prior=prior)


def weibull(rng: Generator) -> Problem:
    rows = int(spread(rng, 5, 300))
    waits = rng.weibull(spread(rng, 0.5, 4), rows) * spread(rng, 1e-2, 1e3)
    limit = np.quantile(waits, rng.uniform(0.5, 1))
    return Weibull(waits=np.minimum(waits, limit), event=waits <= limit)


def proportion(rng: Generator) -> Problem:
    trials = int(spread(rng, 1, 1e5))
    successes = rng.binomial(trials, expit(rng.normal(0, 4)))
    prior = bc.Beta(spread(rng, 0.4, 30), spread(rng, 0.4, 30)) if rng.random() < 0.5 else None
    return bc.Proportion(successes=successes, out_of=trials, prior=prior)


def predictors(rng: Generator, rows: int, most: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Correlated, heavy-tailed columns in odd units, and their effect."""
    count = rng.integers(1, most + 1)
    x = rng.standard_t(rng.choice([3, 30]), (rows, count)) + rng.normal(size=(rows, 1))
    columns = {f"x{j}": (x[:, j] + rng.normal(0, 3)) * spread(rng, 0.01, 100) for j in range(count)}
    return columns, x @ rng.normal(0, 0.5 / count**0.5, count)


def regression(family: str, grouped: bool, rng: Generator) -> Problem:
    rows = int(spread(rng, 20 if grouped else 6, 400))
    table, eta = predictors(rng, rows, 2 if grouped else min(rows // 2, 6))
    formula, options = "y ~ " + " + ".join(table), {}
    if grouped:
        table["g"] = rng.permutation(rows) % int(spread(rng, 3, min(rows // 2, 30)))
        eta += rng.normal(0, spread(rng, 0.05, 1.5), rows)[table["g"]]
        formula += " + (1|g)"
    if family == "normal":
        table["y"] = eta + rng.standard_t(rng.choice([3, 30]), rows)
        choices = [{}, {"variance": "inversegamma(0.01, 0.01)"}, {"sigma": "halfcauchy(2)"}]
        options["priors"] = choices[rng.integers(3)]
    elif family == "logistic":
        table["y"] = rng.binomial(1, expit(eta + rng.uniform(-4, 1)))
    else:
        table["time"] = rng.uniform(0.5, 2, rows)
        mean = table["time"] * np.exp(np.minimum(eta, 5) + rng.uniform(-3, 2))
        table["y"] = rng.poisson(mean * (rng.gamma(2, 0.5, rows) if family != "poisson" else 1))
        options["exposure"] = "time"
    return bc.Regression(formula, table, family=family, **options)


def meta_analysis(rng: Generator) -> Problem:
    studies = int(spread(rng, 3, 30))
    errors = rng.uniform(0.3, 2, studies)
    effects = rng.normal(1, np.hypot(errors, spread(rng, 0.01, 3)))
    table = {"study": np.arange(studies), "y": effects, "se": errors}
    priors = {"sd(study)": "halfcauchy(1)"} if rng.random() < 0.5 else {}
    return bc.Regression("y ~ 1 + (1|study)", table, known_sd="se", priors=priors)


PROBLEMS: dict[str, Callable[[Generator], Problem]] = {
    "rate": rate,
    "proportion": proportion,
    "Weibull": weibull,
    "linear": partial(regression, "normal", False),
    "linear, groups": partial(regression, "normal", True),
    "meta-analysis": meta_analysis,
    "logistic": partial(regression, "logistic", False),
    "Poisson": partial(regression, "poisson", False),
    "negative binomial": partial(regression, "negbinomial", False),
    "logistic, groups": partial(regression, "logistic", True),
    "Poisson, groups": partial(regression, "poisson", True),
}
