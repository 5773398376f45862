"""A reference posterior: weighted points in independent replicates, which measure its error."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution
from bayescheck.core.estimates import Estimate, three_shares, weighted_quantile
from bayescheck.inference.references.effects import ManyEffects
from bayescheck.inference.targets.base import Integrated

REPLICATES = 16


class Integration(StrEnum):
    CLOSED_FORM = "closed form"
    QUADRATURE = "quadrature"
    IMPORTANCE = "importance sampling"


class Evidence(NamedTuple):
    """The log of an integral, and its standard error."""

    value: float
    error: float


@dataclass(frozen=True, eq=False)
class Integral:
    """How a numerical reference came out."""

    log_mass: Evidence  # of the form's density, which may lack a constant
    error: float  # of the worst coordinate's mean, in posterior sds
    visited: Floats  # some of its points, as likely as the posterior has them
    beforehand: Integrated
    pareto_k: float = nan


@dataclass(frozen=True, eq=False)
class Reference:
    """Points (replicate, point, parameter) with weights (replicate, point) that sum to one.

    Where a parameter's distribution is known exactly, its summaries come from that.
    """

    method: Integration
    names: tuple[str, ...]
    points: Floats
    weights: Floats
    exact: Mapping[str, Distribution] = field(default_factory=dict)
    joint: bool = True  # false when only the marginals are known
    integral: Integral | None = None  # a saved run has it only in words
    effects: ManyEffects | None = None  # beyond the `names`; a saved run has only their summaries

    @property
    def covered(self) -> set[str]:
        return {*self.names, *(self.effects.names if self.effects else ())}

    def of(self, names: Collection[str]) -> Reference:
        """The reference for those of its parameters that are named, and defined."""
        defined = ~np.isnan(self.points.max(axis=(0, 1)))
        kept = [index for index, name in enumerate(self.names) if name in names and defined[index]]
        if len(kept) == len(self.names):
            return self
        names = tuple(self.names[index] for index in kept)
        exact = {name: each for name, each in self.exact.items() if name in names}
        return replace(self, names=names, points=self.points[..., kept], exact=exact)

    def holds(self, names: Collection[str]) -> bool:
        """Whether it has their joint distribution."""
        return set(names) <= set(self.names) and (self.joint or len(names) == 1)

    def column(self, name: str) -> Floats:
        return np.ascontiguousarray(self.points[..., self.names.index(name)])

    def quantile(self, name: str, probabilities: ArrayLike) -> Floats:
        if name in self.exact:
            return self.exact[name].quantile(probabilities)
        return weighted_quantile(self.column(name), self.weights, probabilities)

    def estimate(self, name: str, level: float) -> Estimate:
        if name in self.exact:
            return Estimate.exactly(self.exact[name], level)
        values = self.column(name)
        with np.errstate(all="ignore"):
            mean, variance, error = expectation(values, self.weights)
            sd = np.sqrt(variance)
            sd_error = expectation((values - mean) ** 2, self.weights)[2] / (2 * sd)
        lower, median, upper = self.quantile(name, three_shares(level)).tolist()
        # One error stands for all five numbers, and quantiles are known less well than moments.
        error = max(error, sd_error, sd / self.weights.size**0.6)
        return Estimate(mean, float(sd), lower, median, upper, float(error))


def expectation(values: Floats, weights: Floats) -> tuple[float, float, float]:
    """The weighted mean, the variance about it, and the mean's error between replicates."""
    mean = np.vdot(weights, values)
    deviations = values - mean
    weighted = weights * deviations
    shares = weighted.sum(axis=1)
    error = np.sqrt(shares @ shares * len(shares) / (len(shares) - 1))
    return float(mean), float(np.vdot(weighted, deviations)), float(error)
