"""Successes out of trials. The chance is a symmetric distribution function of eta."""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats, Integers
from bayescheck.models.families.base import Family, Link, Outcome, Support, Typical, added

FACTORS = 16  # multiplied together before one log is taken


@dataclass(frozen=True)
class Binomial(Family):
    link: Link = field()
    log_chance: Callable[[Floats], Floats]
    pymc_chance: str  # a function of `pymc.math`
    name, support = "binomial", Support.SUCCESSES
    title = "Binomial"

    def logpdf(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        if (size == 1).all():
            return self.log_chance(eta * (2.0 * y - 1))
        log_ways = -np.log1p(size) - special.betaln(y + 1.0, size - y + 1)
        return log_ways + y * self.log_chance(eta) + (size - y) * self.log_chance(-eta)

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any) -> Any:
        return pm.Binomial.dist(size.astype("int64"), getattr(pm.math, self.pymc_chance)(eta))

    def draw(self, rng: np.random.Generator, eta: Floats, size: Floats) -> Floats:
        if (size == 1).all():
            return (rng.random((len(eta), len(size))) < self.link.inverse(eta)).astype(float)
        return rng.binomial(size.astype(np.int64), self.link.inverse(eta)).astype(float)

    def variance(self, mean: Floats, size: Floats) -> Floats:
        return mean * (1 - mean / size.clip(1))

    def typical(self, outcome: Outcome) -> Typical:
        successes, trials = float(outcome.y.sum()), float(outcome.size.sum())
        return Typical(0.0, 1.0, (successes + 0.5) * (trials - successes + 0.5) / (trials + 1))

    def directions(self, y: Floats, size: Floats) -> Floats:
        return (y == size).astype(float) - (y == 0)

    def merged(self, outcome: Outcome, kinds: Integers | None) -> tuple[Family, Outcome]:
        return self, added(outcome, kinds)


def _softplus(eta: Floats) -> Floats:
    """log(1 + exp(eta)) without overflow, several times faster than `np.logaddexp`."""
    return np.log(1 + np.exp(-np.abs(eta))) + np.maximum(eta, 0)


@np.errstate(over="ignore")
def _expit(eta: Floats) -> Floats:
    """Twice as fast as SciPy's."""
    return 1 / (1 + np.exp(-eta))


class Logistic(Binomial):
    """The logit link, with its speed-ups."""

    title = "Logistic"

    def __init__(self) -> None:
        super().__init__(
            Link("logit", special.logit, _expit), lambda eta: -_softplus(-eta), "invlogit"
        )

    def kernel(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        return y * eta - size * _softplus(eta)

    def total(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        """One exponential a cell; with single trials, one log for every 16 cells."""
        odds = np.exp(eta)
        odds += 1
        if (size == 1).all():
            whole = len(y) - len(y) % FACTORS
            products = odds[:, :whole].reshape(len(eta), FACTORS, -1).prod(axis=1)
            normaliser = np.log(products).sum(axis=1) + np.log(odds[:, whole:]).sum(axis=1)
        else:
            normaliser = np.log(odds, out=odds) @ size
        if not (finite := np.isfinite(normaliser)).all():
            normaliser[~finite] = _softplus(eta[~finite]) @ size
        return eta @ y - normaliser

    def score(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        return y - self.expected(eta, size)

    def weight(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        smaller = np.exp(-np.abs(eta))
        return size * smaller / (1 + smaller) ** 2


LINKS = {
    "logit": Logistic(),
    "probit": Binomial(Link("probit", special.ndtri, special.ndtr), special.log_ndtr, "invprobit"),
}
