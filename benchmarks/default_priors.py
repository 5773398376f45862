"""How far default priors move a coefficient from its value under very wide ones."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.special import expit

import bayescheck as bc
from benchmarks.outcomes import spread

FAMILIES = ("normal", "logistic", "poisson", "negbinomial")
WIDER = 1e4  # than each default

type Columns = tuple[str, dict[str, np.ndarray], np.ndarray]  # terms, table and their effect


def skewed(rng: Generator, rows: int) -> Columns:
    x = rng.lognormal(0, spread(rng, 1, 3.5), rows)
    return "x", {"x": x}, 1 - x * spread(rng, 0.2, 3)


def collinear(rng: Generator, rows: int) -> Columns:
    start, gap = rng.normal(0, spread(rng, 10, 1e6), rows), rng.normal(size=rows)
    return "start + end", {"start": start, "end": start + gap}, gap * rng.uniform(0, 1.2)


def shifted(rng: Generator, rows: int) -> Columns:
    x, z = rng.normal(size=(2, rows))
    table = {"x": x + spread(rng, 10, 1e5), "z": z - spread(rng, 10, 1e3)}
    return "x * z", table, x - z / 2 + x * z * rng.uniform(0, 0.5)


def polynomial(rng: Generator, rows: int) -> Columns:
    x, degree = rng.uniform(-1, 1, rows), rng.integers(2, 5)
    terms = " + ".join(["x", *(f"I(x^{power})" for power in range(2, degree + 1))])
    return terms, {"x": 2000 + 15 * x}, np.polyval(rng.normal(0, 1.2, degree + 1), x)


def grouped(rng: Generator, rows: int) -> Columns:
    """A predictor that differs between the groups far more than within them, where it acts."""
    codes, x = np.arange(rows) % 10, rng.normal(size=rows)
    table = {"x": x + rng.normal(0, spread(rng, 1, 30), 10)[codes], "g": codes}
    return "x + (1|g)", table, x * rng.uniform(0.3, 1)


PREDICTORS: dict[str, Callable[[Generator, int], Columns]] = {
    own.__name__: own for own in (skewed, collinear, shifted, polynomial, grouped)
}


def shift(kind: str, family: str, rng: Generator) -> float:
    """The largest, in posterior sds, among the coefficients and any shape; NaN if separated."""
    terms, table, eta = PREDICTORS[kind](rng, rows := int(spread(rng, 40, 1000)))
    mean, shape = np.exp(np.minimum(eta, 4)) * spread(rng, 1, 1e5), spread(rng, 0.3, 3000)
    table["y"] = {
        "normal": lambda: eta + rng.normal(0, spread(rng, 0.01, 3), rows),
        "logistic": lambda: rng.binomial(1, expit(eta)),
        "poisson": lambda: rng.poisson(mean),
        "negbinomial": lambda: rng.poisson(mean * rng.gamma(shape, 1 / shape, rows)),
    }[family]()
    default = bc.Regression(f"y ~ {terms}", table, family=family)
    if any("separated" in note for note in default.description.notes):
        return np.nan
    # A prior on a raw coefficient has to span its whole posterior, which may lie far from 0.
    fit = bc.fit(default, seed=1)
    names = list(default.design.names)
    priors = {
        n: bc.Normal(0, WIDER * (abs(fit.mcmc[n].median) + fit.chains(n).std())) for n in names
    }
    priors |= {"sd(g)": bc.HalfNormal(1e3 * eta.std())} if "g" in table else {}
    if family == "negbinomial":
        priors["shape"] = bc.InverseGamma(0.01, 1e-4)
    # Such a shape may reach 1e13, where rounding error brings NUTS to a crawl.
    options = {"seed": 1, "sampler": "metropolis" if family == "negbinomial" else "auto"}
    wide = bc.fit(bc.Regression(f"y ~ {terms}", table, family=family, priors=priors), **options)
    pairs = [(fit.chains(name), wide.chains(name)) for name in names]
    if family == "negbinomial" and np.log(wide.chains("shape")).std() < 1:  # the data identify it
        pairs.append((np.log(fit.chains("shape")), np.log(wide.chains("shape"))))
    return max(abs(own.mean() - other.mean()) / other.std() for own, other in pairs)
