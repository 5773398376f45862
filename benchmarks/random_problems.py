"""Random problems of every family, on simulated data: small, heavy-tailed and rare ones too."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import expit

import bayescheck as bc
from bayescheck.problems.base import Problem
from bayescheck.problems.weibull import Weibull
from benchmarks.outcomes import OUTCOMES, spread


def rate(rng: Generator) -> Problem:
    scale, rows = spread(rng, 1e-3, 1e3), int(spread(rng, 1, 300))
    waits = rng.exponential(scale, rows)
    limits = rng.exponential(scale * spread(rng, 0.02, 50), rows)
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
    formula = "y ~ " + " + ".join(table)
    if grouped:
        table["g"] = rng.permutation(rows) % int(spread(rng, 3, min(rows // 2, 30)))
        eta += rng.normal(0, spread(rng, 0.05, 1.5), rows)[table["g"]]
        formula += " + (1|g)"
    return _fitted(family, formula, table, eta, rng)


def multilevel(shape: str, family: str, rng: Generator) -> Problem:
    """From three groups up, some of one row, with correlations up to ±0.999 and sds down to 0."""
    rows = int(spread(rng, 20, 400))
    table, eta = predictors(rng, rows, 2)
    formula = "y ~ " + " + ".join(table)

    def groups(name: str, most: float) -> np.ndarray:
        count = int(spread(rng, 3, most))
        uneven = rng.choice(count, rows - count, p=rng.dirichlet(np.ones(count)))
        table[name] = rng.permutation(np.append(np.arange(count), uneven))
        return table[name]

    def sd() -> float:
        return spread(rng, 0.05, 1.5) * (rng.random() > 0.15)

    g, normals = groups("g", min(rows // 3, 30)), rng.normal(size=(3, rows))
    eta += sd() * normals[0, g]
    if shape == "slopes":
        correlation, x = rng.choice([0, 0.5, -0.9, 0.999, -0.999]), table["x0"]
        slopes = correlation * normals[0] + np.sqrt(1 - correlation**2) * normals[1]
        eta += sd() / 2 * slopes[g] * (x - x.mean()) / x.std()
        terms = ["(x0 | g)", "(x0 || g)", "(0 + x0 | g)", f"({formula[4:]} | g)"]
        formula += " + " + rng.choice(terms, p=[0.5, 0.15, 0.1, 0.25])
    elif shape == "nested":
        table["h"] = (
            np.arange(rows) if family != "normal" and rng.random() < 0.3 else groups("h", 6)
        )
        eta += sd() * normals[1, np.unique(g * rows + table["h"], return_inverse=True)[1]]
        formula += " + (1 | g/h)"
    else:
        eta += sd() * normals[1, groups("h", min(rows // 3, 12))]
        formula += " + (1 | g) + (1 | h)"
    return _fitted(family, formula, table, eta, rng)


def _fitted(
    family: str,
    formula: str,
    table: dict[str, np.ndarray],
    eta: np.ndarray,
    rng: Generator,
    priors: dict | None = None,
) -> Problem:
    rows, options = len(eta), {"priors": priors or {}}
    if family == "normal":
        table["y"] = eta + rng.standard_t(rng.choice([3, 30]), rows)
        choices = [{}, {"variance": "inversegamma(0.01, 0.01)"}, {"sigma": "halfcauchy(2)"}]
        options["priors"] |= choices[rng.integers(3)]
    elif family == "logistic":
        table["y"] = rng.binomial(1, expit(eta + rng.uniform(-4, 1)))
    else:
        table["time"] = rng.uniform(0.5, 2, rows)
        mean = table["time"] * np.exp(np.minimum(eta, 5) + rng.uniform(-3, 2))
        table["y"] = rng.poisson(mean * (rng.gamma(2, 0.5, rows) if family != "poisson" else 1))
        options["exposure"] = "time"
    return bc.Regression(formula, table, family=family, **options)


def everyday(name: str, grouped: bool, rng: Generator, rows: int = 0) -> Problem:
    """Of one of the other families; some with weights, an offset, or a rare group."""
    rows = rows or int(spread(rng, 30 if grouped else 15, 400))
    table, eta = predictors(rng, rows, 2 if grouped else 4)
    formula, (options, outcomes) = "y ~ " + " + ".join(table), OUTCOMES[name]
    if rng.random() < 0.3:
        table["f"] = np.arange(rows) < max(rows * spread(rng, 0.03, 0.5), 2)
        formula, eta = formula + " + f", eta + table["f"] * rng.normal(0, 2)
    if grouped:
        table["g"] = rng.permutation(rows) % int(spread(rng, 4, min(rows // 4, 30)))
        formula += " + (1|g)"
        eta += rng.normal(0, spread(rng, 0.05, 1), rows)[table["g"]]
    if rng.random() < 0.2:
        table["o"] = rng.normal(0, 0.5, rows)
        formula, eta = formula + " + offset(o)", eta + table["o"]
    table |= outcomes(eta, rng)
    if rng.random() < 0.2:
        table["weights"] = rng.choice([1, 2], rows, p=[0.8, 0.2])
    named = {role: role for role in ("event", "upper", "entry", "weights") if role in table}
    return bc.Regression(formula, table, **options, **named)


def many_rows(rng: Generator) -> Problem:
    """Enough that a polynomial may stand in for the likelihood."""
    return everyday(rng.choice(list(OUTCOMES)), False, rng, int(spread(rng, 4000, 12_000)))


def any_priors(rng: Generator) -> Problem:
    """Priors that are not normal, some of them bounded, and many in conflict with the data."""
    rows, family = int(spread(rng, 15, 400)), rng.choice(["normal", "logistic", "poisson"])
    table, eta = predictors(rng, rows, 3)
    priors = {}
    for name, column in table.items():
        scale = spread(rng, 0.01, 3) / column.std()
        choices = [bc.Student(3, 0, scale), bc.Cauchy(0, scale), bc.Laplace(0, scale)]
        choices += [bc.LogNormal(np.log(scale), 1), bc.Exponential(1 / scale)]
        choices += [bc.Uniform(-scale, scale), bc.Truncated(bc.Normal(0, scale), upper=0)]
        priors[name] = choices[rng.integers(len(choices))]
    return _fitted(family, "y ~ " + " + ".join(table), table, eta, rng, priors)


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
    **{name: partial(everyday, name, False) for name in OUTCOMES},
    **{f"{name}, groups": partial(everyday, name, True) for name in OUTCOMES},
    "any priors": any_priors,
    "many rows": many_rows,
    **{
        f"{title}, {shape}": partial(multilevel, shape, family)
        for shape in ("slopes", "nested", "crossed")
        for title, family in {
            "linear": "normal",
            "logistic": "logistic",
            "Poisson": "poisson",
        }.items()
    },
}
