"""Simulated data for the predictive checks: right models, and models with one plain fault."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import expit

import bayescheck as bc
from bayescheck.problems.base import Problem
from bayescheck.problems.program import Program
from benchmarks.outcomes import spread

LINE = """model { for (i in 1:length(y)) { y[i] ~ dnorm(a + b * x[i], pow(s, -2)) }
a ~ dnorm(0, 0.01); b ~ dnorm(0, 0.01); s ~ dunif(0, 10) }"""


def _lives(eta: np.ndarray, rng: Generator) -> dict[str, np.ndarray]:
    lives, limits = np.exp(eta) * rng.weibull(1.5, len(eta)), rng.exponential(4, len(eta))
    return {"y": np.minimum(lives, limits), "event": lives < limits}


OUTCOMES = {
    "normal": lambda eta, rng: {"y": rng.normal(eta)},
    "student": lambda eta, rng: {"y": eta + rng.standard_t(4, len(eta))},
    "logistic": lambda eta, rng: {"y": rng.random(len(eta)) < expit(eta)},
    "poisson": lambda eta, rng: {"y": rng.poisson(np.exp(eta))},
    "negbinomial": lambda eta, rng: {"y": rng.negative_binomial(2, 2 / (2 + np.exp(eta + 1)))},
    "gamma": lambda eta, rng: {"y": rng.gamma(3, np.exp(eta))},
    "beta": lambda eta, rng: {"y": rng.beta(20 * expit(eta), 20 * expit(-eta))},
    "ordinal": lambda eta, rng: {"y": np.digitize(rng.logistic(eta), [-1, 0, 1])},
    "weibull": _lives,
}


def regression(
    family: str,
    rng: Generator,
    rows: tuple[int, int] = (30, 600),
    grouped: bool = False,
    more: Callable[[dict, Generator], np.ndarray] | None = None,
    after: Callable[[dict, Generator], np.ndarray] | None = None,
) -> Problem:
    """`more` is added to the linear predictor, and `after` takes the outcome's place."""
    count = int(spread(rng, *rows))
    table = {"x": rng.normal(size=count), "z": rng.exponential(size=count) - 1}
    table |= {"f": rng.permutation(np.resize(list("abc"), count))}
    table["g"] = rng.permutation(count) % int(spread(rng, 6, count // 5))
    eta = 0.5 * table["x"] - 0.2 * table["z"] + 0.4 * (table["f"] == "b")
    eta += grouped * rng.normal(0, 0.6, count)[table["g"]] + (more(table, rng) if more else 0)
    table |= OUTCOMES[family](eta, rng) | {"eta": eta}
    table["y"] = after(table, rng) if after else table["y"]
    options = {"event": "event"} if "event" in table else {}
    return bc.Regression("y ~ x + z + f" + " + (1|g)" * grouped, table, family=family, **options)


def waits(rng: Generator, shape: float = 1, drift: float = 0) -> Problem:
    count = int(spread(rng, 100, 600))
    times = rng.weibull(shape, count) * np.exp(drift * np.linspace(0, 1, count))
    limits = rng.exponential(5, count)
    return bc.Rate(waits=np.minimum(times, limits), event=times < limits)


def sparse_counts(rng: Generator, growth: float = 0) -> Problem:
    means = np.exp(growth * np.linspace(0, 1, 2000))
    return bc.Rate(counts=rng.poisson(120 * means / means.sum()))


def jags(rng: Generator, bend: float = 0) -> Problem:
    x = rng.normal(size=int(spread(rng, 100, 400)))
    return Program(bc.from_jags(LINE, {"x": x, "y": rng.normal(x + bend * x**2)}))


def _curve(size: float) -> Callable[[dict, Generator], np.ndarray]:
    return lambda table, _: size * (table["x"] ** 2 - 1).clip(max=4)


def _slopes(table: dict, rng: Generator) -> np.ndarray:
    return rng.normal(0, 0.7, len(table["g"]))[table["g"]] * table["x"]


def _outlier(table: dict, _: Generator) -> np.ndarray:
    return np.append(table["eta"][0] + 7.5, table["y"][1:])


LARGE = (20_000, 100_000)
planted = partial(regression, rows=(200, 600))
type Maker = Callable[[Generator], Problem]

RIGHT: dict[str, Maker] = {
    **{family: partial(regression, family) for family in OUTCOMES},
    "normal, groups": partial(regression, "normal", grouped=True),
    "poisson, groups": partial(regression, "poisson", grouped=True),
    "normal, large": partial(regression, "normal", rows=LARGE),
    "waits": waits,
    "sparse counts": sparse_counts,
    "JAGS": jags,
}
# Each fault, and words of the sentence that should tell of it.
WRONG: dict[str, tuple[Maker, str]] = {
    "A curve": (partial(planted, "normal", more=_curve(0.4)), "bend away"),
    "A curve, logistic": (partial(planted, "logistic", more=_curve(1)), "poorly calibrated"),
    "A curve, Weibull": (partial(planted, "weibull", more=_curve(0.4)), "bend away"),
    "A curve, JAGS": (partial(jags, bend=0.6), "bend away"),
    "A slight curve, large": (
        partial(regression, "normal", rows=LARGE, more=_curve(0.04)),
        "bend away",
    ),
    "An interaction": (
        partial(planted, "normal", more=lambda t, _: (t["f"] == "b") * t["x"]),
        "x:f",
    ),
    "Varying slopes": (partial(planted, "normal", grouped=True, more=_slopes), "(1 + x | g)"),
    "Varying slopes, Poisson": (
        partial(planted, "poisson", grouped=True, more=_slopes),
        "(1 + x | g)",
    ),
    "One row 7.5 sds out": (partial(regression, "normal", after=_outlier), "Row 1 "),
    "Spread along a number": (
        partial(planted, "normal", after=lambda t, rng: rng.normal(t["eta"], np.exp(t["x"] / 2))),
        "changes along",
    ),
    "Spread by a factor": (
        partial(planted, "normal", after=lambda t, rng: rng.normal(t["eta"], 1 + (t["f"] == "c"))),
        "differs by f",
    ),
    "Heavy tails": (
        partial(planted, "normal", after=lambda t, rng: t["eta"] + rng.standard_t(2, len(t["x"]))),
        "student",
    ),
    "Overdispersion": (
        partial(planted, "poisson", more=lambda t, rng: rng.normal(0, 0.8, len(t["x"]))),
        "overdispersed",
    ),
    "Surplus zeros": (
        partial(
            planted,
            "negbinomial",
            after=lambda t, rng: (
                rng.poisson(np.exp(t["eta"] + 2)) * (rng.random(len(t["x"])) > 0.3)
            ),
        ),
        "surplus zeros",
    ),
    "Wear": (partial(waits, shape=1.6), "not exponential"),
    "Drift": (partial(waits, drift=2), "not constant"),
    "Drift in sparse counts": (partial(sparse_counts, growth=2.5), "not constant"),
}
SLOW = ("normal, large", "JAGS")  # right models, of which fewer are run
