"""Successes out of trials. The chance is a distribution function of eta."""

from types import ModuleType
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats, Integers
from bayescheck.models.families import tabulated
from bayescheck.models.families.base import Family, Support, Typical, added
from bayescheck.models.families.links import LOGIT, PROBIT, ChanceLink, softplus, summed_logs
from bayescheck.models.outcome import Outcome


class Binomial(Family):
    title, name, support = "Binomial", "binomial", Support.SUCCESSES
    options = ("trials", "success", "link")
    link: ChanceLink

    def __init__(self, link: ChanceLink = LOGIT) -> None:
        self.link, self.ratio = link, link.ratio

    def with_link(self, link: ChanceLink) -> Family:
        return {LOGIT: Logistic, PROBIT: Probit}.get(link, Binomial)(link)

    def logpdf(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        if (size == 1).all():
            return np.where(y > 0, self.link.log_below(eta), self.link.log_above(eta))
        log_ways = -np.log1p(size) - special.betaln(y + 1.0, size - y + 1)
        failures = np.where(y < size, (size - y) * self.link.log_above(eta), 0)
        return log_ways + y * self.link.log_below(eta) + failures

    def in_pymc(self, pm: ModuleType, eta: Any, size: Any) -> Any:
        return pm.Binomial.dist(size.astype("int64"), self.link.in_pymc(pm.math, eta))

    def logsf(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        above = special.betainc(y + 1, size - y, self.link.inverse(eta))
        return np.log(np.select([y < 0, y < size], [1, above], 0))

    def draw(self, rng: np.random.Generator, eta: Floats, size: Floats) -> Floats:
        if (size == 1).all():
            return (rng.random((len(eta), len(size))) < self.link.inverse(eta)).astype(float)
        return rng.binomial(size.astype(np.int64), self.link.inverse(eta)).astype(float)

    def variance(self, eta: Floats, size: Floats) -> Floats:
        return size * (chance := self.link.inverse(eta)) * (1 - chance)

    def typical(self, outcome: Outcome) -> Typical:
        successes, trials = outcome.total(outcome.y), outcome.total(outcome.size)
        return Typical(0.0, 1.0, (successes + 0.5) * (trials - successes + 0.5) / (trials + 1))

    def directions(self, outcome: Outcome) -> Floats:
        return (outcome.y == outcome.size).astype(float) - (outcome.y == 0)

    def total(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        """Each side of the link only where it counts."""
        some, not_all = np.flatnonzero(y), np.flatnonzero(size - y)
        successes = self.link.log_below(eta.take(some, axis=1)) @ y[some]
        return successes + self.link.log_above(eta.take(not_all, axis=1)) @ (size - y)[not_all]

    def kernel(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        failures = np.where(y < size, (size - y) * self.link.log_above(eta), 0)
        return y * self.link.log_below(eta) + failures

    def merged(self, outcome: Outcome, kinds: Integers | None) -> tuple[Family, Outcome]:
        return self, added(outcome, kinds)


class Probit(Binomial):
    """The probit link, with its speed-ups."""

    def kernel(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        if (size == 1).all():
            return tabulated.log_ndtr(eta * (2 * y - 1))
        return y * tabulated.log_ndtr(eta) + (size - y) * tabulated.log_ndtr(-eta)

    def total(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        return self.kernel(eta, y, size).sum(axis=1)


class Logistic(Binomial):
    """The logit link, with its speed-ups."""

    title = "Logistic"

    def kernel(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        return y * eta - size * softplus(eta)

    def total(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        """One exponential a cell; with single trials, one log for every 16 cells."""
        odds = np.exp(eta)
        odds += 1
        normaliser = summed_logs(odds) if (size == 1).all() else np.log(odds, out=odds) @ size
        if not (finite := np.isfinite(normaliser)).all():
            normaliser[~finite] = softplus(eta[~finite]) @ size
        return eta @ y - normaliser

    def score(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        return y - self.expected(eta, size)

    def weight(self, eta: Floats, y: Floats, size: Floats) -> Floats:
        smaller = np.exp(-np.abs(eta))
        return size * smaller / (1 + smaller) ** 2
