"""Probability distributions as small immutable values, for priors and exact posteriors.

SciPy does the work. A moment that does not exist is NaN.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import exp, inf, isfinite, isnan, log, nan, pi, sqrt
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError

LOCATIONS = ("mean", "location", "meanlog", "lower", "upper")  # parameters that may be negative


@lru_cache(256)  # many groups have the same count, and so the same shape
def _standard_lattice(family: Any, count: int, *shapes: float) -> Floats:
    return family.ppf((np.arange(count) + 0.5) / count, *shapes)


@dataclass(frozen=True)
class Distribution:
    """A member of a named family. Its fields are its parameters, and it prints as it is typed."""

    in_scipy: ClassVar[Any]
    in_pymc: ClassVar[tuple[str, ...]]  # the class, and its keywords in the order of the fields
    concave: ClassVar[bool] = False  # whether its log density always is

    def __post_init__(self) -> None:
        for name, value in self.parameters.items():
            if not isfinite(value) or (value <= 0 and name not in LOCATIONS):
                wanted = "finite" if name in LOCATIONS else "positive and finite"
                raise InputError(f"{self} is impossible: {name} must be {wanted}")

    def __str__(self) -> str:
        return format(self)

    def __format__(self, digits: str) -> str:
        values = ", ".join(f"{k}={v:{digits or '.6g'}}" for k, v in self.parameters.items())
        return f"{type(self).__name__.lower()}({values})"

    @property
    def parameters(self) -> dict[str, float]:
        names: tuple[str, ...] = self.__match_args__
        return {name: getattr(self, name) for name in names}

    @property
    def _arguments(self) -> tuple[float, ...]:
        """SciPy's shapes, location and scale. Freezing them would take a millisecond."""
        *shapes, scale = self.parameters.values()
        return *shapes, 0.0, scale

    @cached_property
    def _moments(self) -> list[float]:
        *shapes, location, scale = self._arguments
        mean, variance = self.in_scipy.stats(*shapes)
        moments = location + scale * mean, scale * np.sqrt(variance)
        return [float(moment) if np.isfinite(moment) else nan for moment in moments]

    @cached_property
    def mean(self) -> float:
        return self._moments[0]

    @cached_property
    def sd(self) -> float:
        return self._moments[1]

    @cached_property
    def support(self) -> tuple[float, float]:
        lower, upper = self.in_scipy.support(*self._arguments)
        return float(lower), float(upper)

    @np.errstate(all="ignore")
    def log_density(self, x: ArrayLike) -> Floats:
        return self.in_scipy.logpdf(x, *self._arguments)

    @np.errstate(all="ignore")
    def cdf(self, x: ArrayLike) -> Floats:
        return self.in_scipy.cdf(x, *self._arguments)

    @np.errstate(all="ignore")
    def quantile(self, p: ArrayLike) -> Floats:
        return self.in_scipy.ppf(p, *self._arguments)

    @np.errstate(all="ignore")
    def lattice(self, count: int) -> Floats:
        """The quantile at the middle of each of so many equal shares."""
        *shapes, location, scale = self._arguments
        return location + scale * _standard_lattice(self.in_scipy, count, *shapes)

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The equal-tailed interval that holds `level` of the probability."""
        lower, upper = self.quantile([(1 - level) / 2, (1 + level) / 2])
        return float(lower), float(upper)

    def unconstrained_logp(self, s: Floats) -> Floats:
        """The log density of the log, or of a share's logit: quick, and safe from underflow."""
        return self.log_density(np.exp(s)) + s


@dataclass(frozen=True)
class Gamma(Distribution):
    """Density proportional to x^(shape - 1) exp(-rate x)."""

    shape: float = field(kw_only=True)
    rate: float = field(kw_only=True)
    in_scipy, in_pymc = stats.gamma, ("Gamma", "alpha", "beta")
    __match_args__ = ("shape", "rate")

    @classmethod
    def from_moments(cls, mean: float, sd: float) -> Self:
        if not (mean > 0 and sd > 0):
            raise InputError("a gamma distribution needs a positive mean and sd")
        return cls(shape=(mean / sd) * (mean / sd), rate=mean / sd / sd)

    @property
    def _arguments(self) -> tuple[float, ...]:
        return self.shape, 0.0, 1 / self.rate

    def unconstrained_logp(self, s: Floats) -> Floats:
        scaled = s + log(self.rate)
        return self.shape * scaled - np.exp(scaled) - special.gammaln(self.shape)


@dataclass(frozen=True)
class InverseGamma(Distribution):
    """The distribution of 1/x, where x is Gamma(shape, rate=scale)."""

    shape: float
    scale: float
    in_scipy, in_pymc = stats.invgamma, ("InverseGamma", "alpha", "beta")

    def unconstrained_logp(self, s: Floats) -> Floats:
        scaled = log(self.scale) - s
        return self.shape * scaled - np.exp(scaled) - special.gammaln(self.shape)


@dataclass(frozen=True)
class HalfNormal(Distribution):
    """The absolute value of a normal variable with mean 0 and standard deviation `scale`."""

    scale: float
    in_scipy, in_pymc = stats.halfnorm, ("HalfNormal", "sigma")
    concave = True

    def __format__(self, digits: str) -> str:
        return f"halfnormal({self.scale:{digits or '.6g'}})"

    def unconstrained_logp(self, s: Floats) -> Floats:
        scaled = s - log(self.scale)
        return scaled - np.exp(2 * scaled) / 2 + log(2 / pi) / 2


@dataclass(frozen=True)
class HalfCauchy(Distribution):
    """Density proportional to 1 / (1 + (x / scale)^2)."""

    scale: float
    in_scipy, in_pymc = stats.halfcauchy, ("HalfCauchy", "beta")

    def unconstrained_logp(self, s: Floats) -> Floats:
        scaled = s - log(self.scale)
        return log(2 / pi) - np.logaddexp(scaled, -scaled)


@dataclass(frozen=True)
class Lomax(Distribution):
    """An exponential wait whose rate is Gamma(shape, rate=scale): S(x) = (1 + x/scale)^-shape."""

    shape: float
    scale: float
    in_scipy = stats.lomax


@dataclass(frozen=True)
class Beta(Distribution):
    """Density proportional to x^(a - 1) (1 - x)^(b - 1)."""

    a: float
    b: float
    in_scipy, in_pymc = stats.beta, ("Beta", "alpha", "beta")

    @classmethod
    def from_moments(cls, mean: float, sd: float) -> Self:
        if not (0 < mean < 1 and 0 < sd < sqrt(mean * (1 - mean))):
            raise InputError(
                "a beta distribution needs a mean between 0 and 1 "
                "and a positive sd below sqrt(mean × (1 − mean))"
            )
        total = mean * (1 - mean) / sd / sd - 1
        return cls(mean * total, (1 - mean) * total)

    @property
    def _arguments(self) -> tuple[float, ...]:
        return self.a, self.b, 0.0, 1.0

    def unconstrained_logp(self, s: Floats) -> Floats:
        kernel = self.a * special.log_expit(s) + self.b * special.log_expit(-s)
        return kernel - special.betaln(self.a, self.b)


@dataclass(frozen=True)
class Normal(Distribution):
    """The normal distribution, by its standard deviation (not its precision, as in JAGS)."""

    mean: float = field()
    sd: float = field()
    in_scipy, in_pymc = stats.norm, ("Normal", "mu", "sigma")
    concave = True

    @property
    def _arguments(self) -> tuple[float, ...]:
        return self.mean, self.sd


@dataclass(frozen=True)
class Student(Distribution):
    """`location` plus `scale` times Student's t with `nu` degrees of freedom."""

    nu: float
    location: float
    scale: float
    in_scipy, in_pymc = stats.t, ("StudentT", "nu", "mu", "sigma")

    @property
    def _arguments(self) -> tuple[float, ...]:
        return self.nu, self.location, self.scale


@dataclass(frozen=True)
class Cauchy(Distribution):
    location: float
    scale: float
    in_scipy, in_pymc = stats.cauchy, ("Cauchy", "alpha", "beta")

    @property
    def _arguments(self) -> tuple[float, ...]:
        return self.location, self.scale


@dataclass(frozen=True)
class Laplace(Distribution):
    """Density proportional to exp(-|x - location| / scale)."""

    location: float
    scale: float
    in_scipy, in_pymc = stats.laplace, ("Laplace", "mu", "b")
    concave = True

    @property
    def _arguments(self) -> tuple[float, ...]:
        return self.location, self.scale

    def log_density(self, x: ArrayLike) -> Floats:
        """SciPy's takes the log of the density, which underflows."""
        return -np.abs(np.subtract(x, self.location)) / self.scale - log(2 * self.scale)


@dataclass(frozen=True)
class LogNormal(Distribution):
    """By the mean and the sd of its log."""

    meanlog: float
    sdlog: float
    in_scipy, in_pymc = stats.lognorm, ("LogNormal", "mu", "sigma")

    @property
    def _arguments(self) -> tuple[float, ...]:
        return self.sdlog, 0.0, exp(min(self.meanlog, 700))


@dataclass(frozen=True)
class Exponential(Distribution):
    rate: float
    in_scipy, in_pymc = stats.expon, ("Exponential", "lam")
    concave = True

    @property
    def _arguments(self) -> tuple[float, ...]:
        return 0.0, 1 / self.rate


@dataclass(frozen=True)
class Uniform(Distribution):
    lower: float
    upper: float
    in_scipy, in_pymc = stats.uniform, ("Uniform", "lower", "upper")
    concave = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lower >= self.upper:
            raise InputError(f"{self} is impossible: lower must be below upper")

    @property
    def _arguments(self) -> tuple[float, ...]:
        return self.lower, self.upper - self.lower


@dataclass(frozen=True)
class Truncated(Distribution):
    """A distribution, given that it lies between `lower` and `upper`."""

    whole: Distribution
    lower: float = -inf
    upper: float = inf

    def __post_init__(self) -> None:
        if not (self.lower < self.upper and abs(np.subtract(*self._tails)) > 1e-200):
            raise InputError(f"{self} is impossible: no probability lies within those bounds")

    def __format__(self, digits: str) -> str:
        ends = {"lower": self.lower, "upper": self.upper}.items()
        bounds = "".join(f", {k}={v:{digits or '.6g'}}" for k, v in ends if isfinite(v))
        return f"{format(self.whole, digits)[:-1]}{bounds})"

    @property
    def concave(self) -> bool:  # type: ignore[override]
        return self.whole.concave

    @cached_property
    def _high(self) -> bool:
        """Whether it lies in the upper half, where only the upper tail keeps its digits."""
        return bool(self.whole.cdf(self.lower) > 0.5)

    def _tail(self, x: ArrayLike) -> Floats:
        scipys = self.whole.in_scipy
        return (scipys.sf if self._high else scipys.cdf)(x, *self.whole._arguments)

    @cached_property
    def _tails(self) -> Floats:
        return self._tail([self.lower, self.upper])

    @cached_property
    def _moments(self) -> list[float]:
        points, bounded = self.lattice(20_000), np.isfinite(self.support).all()
        pairs = zip((points.mean(), points.std()), self.whole._moments, strict=True)
        return [float(own) if bounded or not isnan(whole) else nan for own, whole in pairs]

    @cached_property
    def support(self) -> tuple[float, float]:
        return max(self.lower, self.whole.support[0]), min(self.upper, self.whole.support[1])

    def log_density(self, x: ArrayLike) -> Floats:
        inside = np.less_equal(self.lower, x) & np.less_equal(x, self.upper)
        return np.where(inside, self.whole.log_density(x) - log(np.ptp(self._tails)), -inf)

    def cdf(self, x: ArrayLike) -> Floats:
        return ((self._tail(x) - self._tails[0]) / np.diff(self._tails).item()).clip(0, 1)

    def quantile(self, p: ArrayLike) -> Floats:
        scipys, tails = self.whole.in_scipy, np.interp(np.asarray(p, float), [0, 1], self._tails)
        values = (scipys.isf if self._high else scipys.ppf)(tails, *self.whole._arguments)
        return np.clip(values, *self.support)

    def lattice(self, count: int) -> Floats:
        return self.quantile((np.arange(count) + 0.5) / count)


@dataclass(frozen=True)
class LKJ(Distribution):
    """Of a correlation matrix R: density proportional to det(R)^(eta - 1)."""

    eta: float

    def __format__(self, digits: str) -> str:
        return f"lkj({self.eta:{digits or '.6g'}})"


@dataclass(frozen=True, eq=False)
class MultivariateNormal:
    """A joint normal prior for all of a regression's coefficients, in the formula's order."""

    mean: ArrayLike
    covariance: ArrayLike


POSITIVE = (Gamma, InverseGamma, HalfNormal, HalfCauchy)
