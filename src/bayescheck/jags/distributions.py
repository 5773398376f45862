"""JAGS's distributions, in JAGS's parameterisation, as PyMC's.

Parameters arrive with one leading axis that runs over the rows of a loop.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import binomln

from bayescheck.core.errors import unknown
from bayescheck.jags.densities import (
    StableBernoulli,
    StableBinomial,
    StableDirichlet,
    StableStudentT,
    StableWeibull,
)
from bayescheck.jags.edges import Value, fixed, guard, is_regular
from bayescheck.jags.syntax import Call

type Limits = tuple[Value | None, Value | None]


@dataclass(frozen=True)
class JagsDistribution:
    parameters: str  # "name:domain" for each, in JAGS's order; the domains are DOMAINS's keys
    pymc: Callable[..., tuple[Any, dict[str, Value]]]  # the PyMC class and its arguments
    meaning: str  # in plain words; {1:sd} is the second parameter, a precision, as an sd
    start: Callable[..., Value]  # where a chain may start
    support: Callable[..., Limits] = lambda *_: (None, None)
    discrete: bool = False
    log_survival: Callable[..., Value] | None = None  # where PyMC's underflows in the tail
    rank: int = 0  # of one draw: scalar, vector or matrix

    @property
    def domains(self) -> dict[str, Domain]:
        pairs = (parameter.split(":") for parameter in self.parameters.split())
        return {name: DOMAINS[domain] for name, domain in pairs}

    def dist(self, parameters: list[Value], **options: Any) -> Value:
        family, arguments = self.pymc(*map(pt.as_tensor, parameters))
        return family.dist(**arguments, **options)

    def allows(self, *parameters: Value) -> Value:
        """In which rows the parameters of a scalar or categorical distribution are valid."""
        pairs = zip(self.domains.values(), parameters, strict=True)
        valid = reduce(and_, (domain.holds(value) for domain, value in pairs))
        least, greatest = self.support(*parameters)
        spread = self.discrete or least is None or greatest is None
        return valid if spread else valid & (pt.as_tensor(least) < greatest)

    def made_valid(self, parameters: Sequence[Value]) -> tuple[Value, list[Value]]:
        """`allows`, and the parameters with 0.5, 1, 1 in the other rows, which suits any family.

        For one invalid row, PyMC raises an error or makes every row impossible.
        """
        valid = self.allows(*parameters)
        return valid, [
            pt.where(pt.shape_padright(valid, value.ndim - 1), value, 1.0 if place else 0.5)
            for place, value in enumerate(parameters)
        ]


@dataclass(frozen=True)
class Domain:
    """What a parameter must be: `holds` gives one truth value for each row."""

    wording: str
    holds: Callable[[Value], Value]
    rank: int = 0


def _positive_definite(matrices: Value) -> Value:
    symmetric = np.isclose(matrices, matrices.mT, atol=1e-7).all(axis=(1, 2))
    return symmetric & (np.linalg.eigvalsh(np.nan_to_num(matrices))[:, 0] > 0)


DOMAINS = {
    "real": Domain("finite", lambda x: abs(x) < np.inf),
    "+": Domain("positive", lambda x: x > 0),
    "0+": Domain("zero or more", lambda x: x >= 0),
    "count": Domain("a whole number, zero or more", lambda x: (x >= 0) & (x % 1 <= 0)),
    "unit": Domain("between 0 and 1", lambda x: (x >= 0) & (x <= 1)),
    "+unit": Domain("above 0 and at most 1", lambda x: (x > 0) & (x <= 1)),
    "vector": Domain("finite", lambda x: (abs(x) < np.inf).all(axis=-1), 1),
    "+vector": Domain("positive", lambda x: (x > 0).all(axis=-1), 1),
    "weights": Domain("zero or more, and not all zero", lambda x: (x.min(1) >= 0) & x.any(1), 1),
    "matrix": Domain("symmetric and positive definite", _positive_definite, 2),
}


def _positive(*_: Value) -> Limits:
    return 0.0, None


def _unit(*_: Value) -> Limits:
    return 0.0, 1.0


def _first(location: Value, *_: Value) -> Value:
    return location


def _near_one(shape: Value, rate: Value) -> Value:
    """The point nearest 1 within an sd of a gamma's mean: a vague prior's mean may be huge."""
    return np.clip(1.0, (shape - np.sqrt(shape)) / rate, (shape + np.sqrt(shape)) / rate)


def _shares(weights: Value) -> Value:
    """Negative weights stay negative, and so invalid."""
    return weights / abs(weights.sum(axis=-1, keepdims=True))


def _off_zero(parameter: Value) -> Value:
    return parameter if is_regular(parameter) else guard(parameter, pt.eq(parameter, 0))


def _negative_binomial(p: Value, size: Value) -> tuple[Any, dict[str, Value]]:
    """A size of 0 always gives 0, and so does a probability of 1, which stands in for it."""
    certain = pt.eq(p, 1) & (size >= 0) | pt.eq(size, 0) & (p > 0) & (p <= 1)
    return pm.NegativeBinomial, {"n": pt.where(certain, 1, size), "p": pt.where(certain, 1, p)}


def _multinomial(weights: Value, trials: Value) -> tuple[Any, dict[str, Value]]:
    """With no trials the weights may all be zero."""
    weights = pt.where(pt.eq(trials, 0)[..., None] & (weights >= 0), 1, weights)
    return pm.Multinomial, {"n": trials.astype("int64"), "p": _off_zero(_shares(weights))}


def _hypergeometric(*parameters: Value) -> tuple[Any, dict[str, Value]]:
    """Fisher's noncentral one: P(x) is in proportion to C(n1, x) C(n2, m1 - x) psi^x."""
    n1, n2, m1, psi = parameters
    if isinstance(psi, pt.TensorConstant) and (psi.data == 1).all():
        return pm.HyperGeometric, {"N": n1 + n2, "k": n1, "n": m1}
    n1, n2, m1, psi = map(pt.shape_padright, parameters)
    x = pt.arange(pt.minimum(n1, m1).max() + 1)
    possible = (x <= n1) & (x <= m1) & (m1 - x <= n2)
    logs = binomln(n1, x.clip(0, n1)) + binomln(n2, (m1 - x).clip(0, n2)) + x * pt.log(psi)
    return pm.Categorical, {"p": pt.special.softmax(pt.where(possible, logs, -np.inf), axis=-1)}


def _from_two(degrees: Value) -> Value:
    """JAGS gives no probability to a dmt of under 2 degrees, which cuts short their prior."""
    return degrees if fixed(degrees) is not None else pt.where(degrees >= 2, degrees, np.nan)


def _mirrored(family: str) -> Callable[..., Value]:
    """The log survival function of a distribution that is symmetric about its first parameter."""
    return lambda x, centre, *others: pm.logcdf(
        DISTRIBUTIONS[family].dist([-centre, *others]), -x, warn_rvs=False
    )


def _from_one(weights: Value) -> Value:
    """PyMC counts categories from 0 and JAGS from 1, so category 0 gets no weight."""
    return pt.concatenate([pt.zeros_like(weights[..., :1]), _shares(weights)], axis=-1)


def _apportion(weights: Value, size: Value) -> Value:
    """Whole counts that add up to `size`, in proportion to the weights."""
    return np.diff(np.round(_shares(weights).cumsum(axis=1) * size[:, None]), prepend=0)


DISTRIBUTIONS = {
    "dnorm": JagsDistribution(
        "mean:real precision:+",
        lambda mu, tau: (pm.Normal, {"mu": mu, "sigma": tau**-0.5}),
        "normal with mean {0} and sd {1:sd}",
        _first,
    ),
    "dt": JagsDistribution(
        "centre:real precision:+ degrees:+",
        lambda mu, tau, k: (StableStudentT, {"nu": k, "mu": mu, "sigma": tau**-0.5}),
        "Student t with centre {0}, scale {1:sd} and degrees of freedom {2}",
        _first,
        log_survival=_mirrored("dt"),
    ),
    "dlogis": JagsDistribution(
        "centre:real rate:+",
        lambda mu, tau: (pm.Logistic, {"mu": mu, "s": 1 / tau}),
        "logistic with centre {0} and scale {1:inverse}",
        _first,
        log_survival=lambda x, mu, tau: -pt.softplus(tau * (x - mu)),
    ),
    "ddexp": JagsDistribution(
        "centre:real rate:+",
        lambda mu, tau: (pm.Laplace, {"mu": mu, "b": 1 / tau}),
        "Laplace with centre {0} and scale {1:inverse}",
        _first,
        log_survival=_mirrored("ddexp"),
    ),
    "dunif": JagsDistribution(
        "lower:real upper:real",
        lambda a, b: (pm.Uniform, {"lower": a, "upper": b}),
        "uniform between {0} and {1}",
        lambda a, b: (a + b) / 2,
        lambda a, b: (a, b),
    ),
    "dbeta": JagsDistribution(
        "a:+ b:+",
        lambda a, b: (pm.Beta, {"alpha": a, "beta": b}),
        "beta with shapes {0} and {1}",
        lambda a, b: a / (a + b),
        _unit,
        log_survival=lambda x, a, b: pt.log(pt.betainc(b, a, 1 - x)),
    ),
    "dgamma": JagsDistribution(
        "shape:+ rate:+",
        lambda shape, rate: (pm.Gamma, {"alpha": shape, "beta": rate}),
        "gamma with shape {0} and rate {1}",
        _near_one,
        _positive,
        log_survival=lambda x, shape, rate: pt.log(pt.gammaincc(shape, rate * x)),
    ),
    "dexp": JagsDistribution(
        "rate:+",
        lambda rate: (pm.Exponential, {"lam": rate}),
        "exponential with rate {0}, so mean {0:inverse}",
        lambda rate: _near_one(1.0, rate),
        _positive,
        log_survival=lambda x, rate: -rate * x,
    ),
    "dchisqr": JagsDistribution(
        "degrees:+",
        lambda k: (pm.Gamma, {"alpha": k * 0.5, "beta": 0.5}),
        "chi-squared with degrees of freedom {0}",
        _first,
        _positive,
        log_survival=lambda x, k: pt.log(pt.gammaincc(k / 2, x / 2)),
    ),
    "dlnorm": JagsDistribution(
        "mean:real precision:+",
        lambda mu, tau: (pm.LogNormal, {"mu": mu, "sigma": tau**-0.5}),
        "log-normal, whose log has mean {0} and sd {1:sd}",
        lambda mu, _: np.exp(mu),
        _positive,
    ),
    "dweib": JagsDistribution(
        "shape:+ rate:+",
        lambda v, rate: (StableWeibull, {"power": v, "rate": rate}),
        "Weibull with survival function exp(-{1} * x^{0})",
        lambda v, rate: rate ** (-1 / v),
        _positive,
        log_survival=lambda x, v, rate: -rate * x**v,
    ),
    "dpar": JagsDistribution(
        "shape:+ minimum:+",
        lambda alpha, c: (pm.Pareto, {"alpha": alpha, "m": c}),
        "Pareto with shape {0} and minimum {1}",
        lambda alpha, c: c * (1 + 1 / alpha),
        lambda _, c: (c, None),
        log_survival=lambda x, alpha, c: alpha * pt.log(c / x),
    ),
    "dbern": JagsDistribution(
        "probability:unit",
        lambda p: (StableBernoulli, {"p": p}),
        "1 with probability {0}, otherwise 0",
        lambda p: p >= 0.5,
        _unit,
        discrete=True,
    ),
    "dbin": JagsDistribution(
        "probability:unit trials:count",
        lambda p, n: (StableBinomial, {"n": n.astype("int64"), "p": p}),
        "binomial with probability {0} in {1} trials",
        lambda p, n: np.round(p * n),
        lambda _, n: (0.0, n),
        discrete=True,
        log_survival=lambda x, p, n: pt.log(pt.betainc(x + 1, n - x, p)),
    ),
    "dpois": JagsDistribution(
        "mean:0+",
        lambda mean: (pm.Poisson, {"mu": _off_zero(mean)}),
        "Poisson with mean {0}",
        np.round,
        _positive,
        discrete=True,
        log_survival=lambda x, mean: pt.log(pt.gammainc(x + 1, mean)),
    ),
    "dnegbin": JagsDistribution(
        "probability:+unit size:0+",
        _negative_binomial,
        "negative binomial: the failures before {1} successes of probability {0}",
        lambda p, r: np.round(r * (1 - p) / p),
        _positive,
        discrete=True,
        log_survival=lambda x, p, r: pt.where(r > 0, pt.log(pt.betainc(x + 1, r, 1 - p)), -np.inf),
    ),
    "dcat": JagsDistribution(
        "weights:weights",
        lambda weights: (pm.Categorical, {"p": _off_zero(_from_one(weights))}),
        "one of 1, 2, ... with probabilities in proportion to {0}",
        lambda weights: 1 + weights.argmax(axis=1),
        lambda weights: (1.0, weights.shape[-1]),
        discrete=True,
    ),
    "dhyper": JagsDistribution(
        "first:count second:count drawn:count ratio:+",
        _hypergeometric,
        "hypergeometric: the first kind among {2} drawn from {0} and {1}, at odds ratio {3}",
        lambda n1, n2, m1, _: np.round(m1 * n1 / np.maximum(n1 + n2, 1)),
        lambda n1, n2, m1, _: ((m1 - n2) * (m1 > n2), m1 - (m1 - n1) * (m1 > n1)),
        discrete=True,
    ),
    "dnormmix": JagsDistribution(
        "means:vector precisions:+vector weights:+vector",
        lambda mu, tau, p: (pm.NormalMixture, {"w": _shares(p), "mu": mu, "sigma": tau**-0.5}),
        "a mixture of normals with means {0}, precisions {1} and weights in proportion to {2}",
        lambda mu, *_: mu[:, 0],
    ),
    "dmulti": JagsDistribution(
        "weights:weights trials:count",
        _multinomial,
        "multinomial in {1} trials with probabilities in proportion to {0}",
        _apportion,
        _positive,
        discrete=True,
        rank=1,
    ),
    "ddirch": JagsDistribution(
        "weights:weights",
        lambda alpha: (StableDirichlet, {"a": alpha}),
        "Dirichlet with weights {0}",
        _shares,
        _unit,
        rank=1,
    ),
    "dmnorm": JagsDistribution(
        "mean:vector precision:matrix",
        lambda mu, omega: (pm.MvNormal, {"mu": mu, "tau": omega}),
        "multivariate normal with mean {0} and covariance the inverse of {1}",
        _first,
        rank=1,
    ),
    "dmnorm.vcov": JagsDistribution(
        "mean:vector covariance:matrix",
        lambda mu, sigma: (pm.MvNormal, {"mu": mu, "cov": sigma}),
        "multivariate normal with mean {0} and covariance {1}",
        _first,
        rank=1,
    ),
    "dmt": JagsDistribution(
        "centre:vector precision:matrix degrees:+",
        lambda mu, omega, k: (pm.MvStudentT, {"nu": _from_two(k), "mu": mu, "tau": omega}),
        "multivariate t with centre {0}, scale the inverse of {1} and degrees of freedom {2}",
        _first,
        rank=1,
    ),
    "dwish": JagsDistribution(
        "R:matrix degrees:count",  # PyMC would cut fractional degrees to a whole number
        lambda r, k: (pm.Wishart, {"nu": k, "V": pt.linalg.inv(r)}),
        "Wishart with degrees of freedom {1} and mean {1} times the inverse of {0}",
        lambda r, k: k[:, None, None] * np.linalg.inv(r),
        rank=2,
    ),
}
ALIASES = {
    "dbinom": "dbin",
    "dchisq": "dchisqr",
    "ddirich": "ddirch",
    "dmultinom": "dmulti",
    "dnbinom": "dnegbin",
    "dweibull": "dweib",
}
# Functions that may be observed, and then constrain their arguments.
CONSTRAINTS = ("dinterval", "dround", "dsum")
UNBOUNDED = (*CONSTRAINTS, "dcat", "dhyper", "dnormmix")  # as in JAGS, these take no T(,)
UNSUPPORTED = (
    "dbetabin df dgen.gamma dmstate dnchisqr dnt dsample dscaled.gamma dscaled.wishart sum"
)


def distribution(call: Call) -> JagsDistribution:
    """The distribution that a call names, once its arguments have been counted."""
    distribution = DISTRIBUTIONS.get(ALIASES.get(call.name, call.name))
    if call.name in UNSUPPORTED.split():
        raise call.source.error(f"the distribution {call.name} is not supported")
    if distribution is None:
        raise call.source.error(unknown("distribution", call.name, DISTRIBUTIONS))
    if len(call.arguments) != len(distribution.domains):
        raise call.source.error(f"write {call.name}({', '.join(distribution.domains)})")
    return distribution
