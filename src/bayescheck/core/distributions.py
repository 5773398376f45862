"""Probability distributions as small immutable values, for priors and exact posteriors.

A moment that does not exist is NaN.
"""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from math import inf, isfinite, log, nan, pi, sqrt
from typing import ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError


class Distribution(Protocol):
    """What every distribution of one variable offers."""

    @property
    def mean(self) -> float: ...
    @property
    def sd(self) -> float: ...
    def log_density(self, x: ArrayLike) -> Floats: ...
    def cdf(self, x: ArrayLike) -> Floats: ...
    def quantile(self, p: ArrayLike) -> Floats: ...
    def interval(self, level: float = 0.95) -> tuple[float, float]: ...


@dataclass(frozen=True)
class Named(ABC):
    """A member of a named family. Its fields are its parameters, and it prints as it is typed."""

    # PyMC's class, and its keywords in the order of the fields.
    in_pymc: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not isfinite(value) or (value <= 0 and name != "mean"):
                wanted = "finite" if name == "mean" else "positive and finite"
                raise InputError(f"{self} is impossible: {name} must be {wanted}")

    def __str__(self) -> str:
        return format(self, ".6g")

    def __format__(self, digits: str) -> str:
        values = ", ".join(f"{k}={v:{digits or '.6g'}}" for k, v in asdict(self).items())
        return f"{type(self).__name__.lower()}({values})"

    @abstractmethod
    def quantile(self, p: ArrayLike) -> Floats: ...

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The equal-tailed interval that holds `level` of the probability."""
        lower, upper = self.quantile([(1 - level) / 2, (1 + level) / 2])
        return float(lower), float(upper)


class Positive(Named):
    """A distribution of x > 0, defined by the density of log x, which cannot underflow."""

    @abstractmethod
    def log_density_of_log(self, s: Floats) -> Floats: ...

    def log_density(self, x: ArrayLike) -> Floats:
        s = np.log(np.maximum(x, np.finfo(float).tiny))
        return np.where(np.less(x, 0), -inf, self.log_density_of_log(s) - s)


@dataclass(frozen=True, kw_only=True)
class Gamma(Positive):
    """Density proportional to x^(shape - 1) exp(-rate x)."""

    shape: float
    rate: float
    in_pymc = ("Gamma", "alpha", "beta")

    @classmethod
    def from_moments(cls, mean: float, sd: float) -> Self:
        if not (mean > 0 and sd > 0):
            raise InputError("a gamma distribution needs a positive mean and sd")
        return cls(shape=(mean / sd) * (mean / sd), rate=mean / sd / sd)

    @property
    def mean(self) -> float:
        return self.shape / self.rate

    @property
    def sd(self) -> float:
        return sqrt(self.shape) / self.rate

    def log_density_of_log(self, s: Floats) -> Floats:
        scaled = s + log(self.rate)
        return self.shape * scaled - np.exp(scaled) - special.gammaln(self.shape)

    def cdf(self, x: ArrayLike) -> Floats:
        return special.gammainc(self.shape, self.rate * np.maximum(x, 0))

    def quantile(self, p: ArrayLike) -> Floats:
        return special.gammaincinv(self.shape, p) / self.rate


@dataclass(frozen=True)
class InverseGamma(Positive):
    """The distribution of 1/x, where x is Gamma(shape, rate=scale)."""

    shape: float
    scale: float
    in_pymc = ("InverseGamma", "alpha", "beta")

    @property
    def mean(self) -> float:
        return self.scale / (self.shape - 1) if self.shape > 1 else nan

    @property
    def sd(self) -> float:
        return self.mean / sqrt(self.shape - 2) if self.shape > 2 else nan

    def log_density_of_log(self, s: Floats) -> Floats:
        scaled = log(self.scale) - s
        return self.shape * scaled - np.exp(scaled) - special.gammaln(self.shape)

    def cdf(self, x: ArrayLike) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            return special.gammaincc(self.shape, self.scale / np.maximum(x, 0))

    def quantile(self, p: ArrayLike) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            return self.scale / special.gammainccinv(self.shape, p)


@dataclass(frozen=True)
class HalfNormal(Positive):
    """The absolute value of a normal variable with mean 0 and standard deviation `scale`."""

    scale: float
    in_pymc = ("HalfNormal", "sigma")

    def __format__(self, digits: str) -> str:
        return f"halfnormal({self.scale:{digits or '.6g'}})"

    @property
    def mean(self) -> float:
        return self.scale * sqrt(2 / pi)

    @property
    def sd(self) -> float:
        return self.scale * sqrt(1 - 2 / pi)

    def log_density_of_log(self, s: Floats) -> Floats:
        scaled = s - log(self.scale)
        return scaled - np.exp(2 * scaled) / 2 + log(2 / pi) / 2

    def cdf(self, x: ArrayLike) -> Floats:
        return special.erf(np.maximum(x, 0) / (self.scale * sqrt(2)))

    def quantile(self, p: ArrayLike) -> Floats:
        return self.scale * sqrt(2) * special.erfinv(p)


@dataclass(frozen=True)
class HalfCauchy(Positive):
    """Density proportional to 1 / (1 + (x / scale)^2)."""

    scale: float
    in_pymc = ("HalfCauchy", "beta")
    mean = sd = nan

    def log_density_of_log(self, s: Floats) -> Floats:
        scaled = s - log(self.scale)
        return log(2 / pi) - np.logaddexp(scaled, -scaled)

    def cdf(self, x: ArrayLike) -> Floats:
        return np.arctan(np.maximum(x, 0) / self.scale) * 2 / pi

    def quantile(self, p: ArrayLike) -> Floats:
        return self.scale * np.tan(np.multiply(p, pi / 2))


@dataclass(frozen=True)
class Lomax(Positive):
    """An exponential wait whose rate is Gamma(shape, rate=scale): S(x) = (1 + x/scale)^-shape."""

    shape: float
    scale: float

    @property
    def mean(self) -> float:
        return self.scale / (self.shape - 1) if self.shape > 1 else nan

    @property
    def sd(self) -> float:
        return self.mean * sqrt(self.shape / (self.shape - 2)) if self.shape > 2 else nan

    def log_density_of_log(self, s: Floats) -> Floats:
        scaled = s - log(self.scale)
        return log(self.shape) + scaled - (self.shape + 1) * np.logaddexp(0, scaled)

    def cdf(self, x: ArrayLike) -> Floats:
        return -np.expm1(-self.shape * np.log1p(np.maximum(x, 0) / self.scale))

    def quantile(self, p: ArrayLike) -> Floats:
        with np.errstate(over="ignore"):
            return self.scale * np.expm1(-np.log1p(np.negative(p)) / self.shape)


@dataclass(frozen=True)
class Beta(Named):
    """Density proportional to x^(a - 1) (1 - x)^(b - 1)."""

    a: float
    b: float
    in_pymc = ("Beta", "alpha", "beta")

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
    def mean(self) -> float:
        return self.a / (self.a + self.b)

    @property
    def sd(self) -> float:
        total = self.a + self.b
        return sqrt(self.a / total * self.b / total / (total + 1))

    def log_density(self, x: ArrayLike) -> Floats:
        kernel = special.xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, np.negative(x))
        return kernel - special.betaln(self.a, self.b)

    def cdf(self, x: ArrayLike) -> Floats:
        return special.betainc(self.a, self.b, np.clip(x, 0, 1))

    def quantile(self, p: ArrayLike) -> Floats:
        return special.betaincinv(self.a, self.b, p)


@dataclass(frozen=True)
class Normal(Named):
    """The normal distribution, by its standard deviation (not its precision, as in JAGS)."""

    mean: float
    sd: float
    in_pymc = ("Normal", "mu", "sigma")

    def log_density(self, x: ArrayLike) -> Floats:
        z = np.subtract(x, self.mean) / self.sd
        return -(z**2) / 2 - log(self.sd) - log(2 * pi) / 2

    def cdf(self, x: ArrayLike) -> Floats:
        return special.ndtr(np.subtract(x, self.mean) / self.sd)

    def quantile(self, p: ArrayLike) -> Floats:
        return self.mean + self.sd * special.ndtri(p)


@dataclass(frozen=True, eq=False)
class MultivariateNormal:
    """A joint normal prior for all of a regression's coefficients, in the formula's order."""

    mean: ArrayLike
    covariance: ArrayLike


type PositivePrior = Gamma | InverseGamma | HalfNormal | HalfCauchy
type Prior = PositivePrior | Beta | Normal
