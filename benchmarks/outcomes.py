"""Simulated outcomes of the families beyond normal, logistic and Poisson, given a predictor."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr

type Columns = dict[str, np.ndarray]


def spread(rng: Generator, low: float, high: float) -> float:
    """Even on the log scale, so that small values are as common as large ones."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def student(eta: np.ndarray, rng: Generator) -> Columns:
    """One in three has a far cluster of rows."""
    cluster = (rng.random(len(eta)) < rng.choice([0, 0, rng.uniform(0, 0.4)])) * spread(rng, 3, 30)
    return {"y": eta + cluster + rng.standard_t(spread(rng, 1, 100), len(eta))}


def ordinal(eta: np.ndarray, rng: Generator) -> Columns:
    latent = eta + rng.logistic(size=len(eta))
    cuts = np.quantile(latent, np.sort(rng.uniform(0.02, 0.98, rng.integers(2, 7))))
    return {"y": np.searchsorted(cuts, latent)}


def gamma(eta: np.ndarray, rng: Generator) -> Columns:
    return {"y": np.exp(eta) * rng.gamma(spread(rng, 0.3, 300), spread(rng, 0.01, 100), len(eta))}


def beta(eta: np.ndarray, rng: Generator) -> Columns:
    mean, phi = expit(eta + rng.uniform(-3, 1)), spread(rng, 2, 500)
    return {"y": rng.beta(mean * phi, (1 - mean) * phi).clip(1e-9, 1 - 1e-9)}


def binary(chance: Callable[[np.ndarray], np.ndarray], eta: np.ndarray, rng: Generator) -> Columns:
    return {"y": rng.binomial(1, chance(eta + rng.uniform(-2, 0.5)))}


def inflated(overdispersed: bool, eta: np.ndarray, rng: Generator) -> Columns:
    mean = np.exp(np.minimum(eta, 5) + rng.uniform(-0.5, 3))
    mean *= rng.gamma(2, 0.5, len(eta)) if overdispersed else 1
    return {"y": rng.poisson(mean) * (rng.random(len(eta)) > max(rng.uniform(-0.1, 0.6), 0))}


def lifetimes(family: str, eta: np.ndarray, rng: Generator) -> Columns:
    """Up to 90% still running; some inspected now and then, and some entering late."""
    rows, width = len(eta), 1.0 if family == "exponential" else spread(rng, 0.05, 2)
    errors = rng.normal(size=rows) if family == "lognormal" else -rng.gumbel(size=rows)
    times = np.exp(width * (eta + errors)) * spread(rng, 0.01, 1000)
    share = max(rng.uniform(0.1, 1), 8 / rows)
    limits = np.quantile(times, share) * np.exp(width * rng.normal(0, 0.3, rows))
    columns = {"y": np.minimum(times, limits), "event": times < limits}
    if rng.random() < 0.35:
        visits = np.quantile(columns["y"], np.linspace(0.1, 0.9, rng.integers(3, 8)))
        place, edges = np.searchsorted(visits, times), np.r_[0, visits, np.nan]
        columns = {"y": edges[place], "upper": edges[place + 1]}
    if rng.random() < 0.3:
        columns["entry"] = columns["y"] * rng.random(rows) ** width * (rng.random(rows) < 0.5)
    return columns


# The options of the regression, and its columns.
OUTCOMES: dict[str, tuple[dict, Callable[[np.ndarray, Generator], Columns]]] = {
    "Student-t": ({"family": "student"}, student),
    "ordinal": ({"family": "ordinal"}, ordinal),
    "ordinal probit": ({"family": "ordinal", "link": "probit"}, ordinal),
    "gamma": ({"family": "gamma"}, gamma),
    "beta": ({"family": "beta"}, beta),
    "probit": ({"family": "binomial", "link": "probit"}, partial(binary, ndtr)),
    "cloglog": (
        {"family": "binomial", "link": "cloglog"},
        partial(binary, lambda eta: -np.expm1(-np.exp(eta))),
    ),
    **{
        f"zero-inflated {title}": (
            {"family": family, "zero_inflated": True},
            partial(inflated, family != "poisson"),
        )
        for title, family in {"Poisson": "poisson", "negative binomial": "negbinomial"}.items()
    },
    **{
        f"{family} times": ({"family": family}, partial(lifetimes, family))
        for family in ("exponential", "weibull", "lognormal")
    },
}
