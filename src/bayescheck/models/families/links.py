"""Links between a linear predictor and what it predicts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats

FACTORS = 16  # multiplied together before one log is taken


@dataclass(frozen=True)
class Link:
    name: str
    apply: Callable[[Any], Floats]
    inverse: Callable[[Floats], Floats]


@dataclass(frozen=True)
class ChanceLink(Link):
    """One whose inverse is a distribution function F."""

    above: Callable[[Floats], Floats]  # 1 − F, exact where it is small
    log_below: Callable[[Floats], Floats]  # log F
    log_above: Callable[[Floats], Floats]  # log (1 − F)
    log_between: Callable[[Floats, Floats], Floats]  # log (F(b) − F(a)), exact in both tails
    in_pymc: Callable[[Any, Any], Any]  # F, given `pymc.math`
    ratio: str | None = None  # what the exponential of a slope is called


def log_difference(larger: Floats, smaller: Floats) -> Floats:
    """log(exp(larger) − exp(smaller))."""
    return larger + np.log(-np.expm1(np.fmin(smaller - larger, 0)))


def softplus(eta: Floats) -> Floats:
    """log(1 + exp(eta)) without overflow, several times faster than `np.logaddexp`."""
    return np.log(1 + np.exp(-np.abs(eta))) + np.maximum(eta, 0)


def summed_logs(values: Floats) -> Floats:
    """Along the rows of values that are at least 1, with one log for every 16. It may overflow."""
    whole = values.shape[1] - values.shape[1] % FACTORS
    products = values[:, :whole].reshape(len(values), FACTORS, -1).prod(axis=1)
    return np.log(products).sum(axis=1) + np.log(values[:, whole:]).sum(axis=1)


@np.errstate(over="ignore")
def _expit(eta: Floats) -> Floats:
    """Twice as fast as SciPy's."""
    return 1 / (1 + np.exp(-eta))


@np.errstate(over="ignore")
def _gumbel(eta: Floats) -> Floats:
    return -np.expm1(-np.exp(eta))


def _log_gumbel(eta: Floats) -> Floats:
    """Below −40 it is eta itself."""
    return np.log(_gumbel(np.maximum(eta, -40))) + np.minimum(eta + 40, 0)


@np.errstate(divide="ignore")
def _log_normal(eta: Floats) -> Floats:
    """SciPy's own takes longer, and is needed only where the chance would underflow."""
    logs = np.log(special.ndtr(eta), out=np.empty(np.shape(eta)))
    if np.any(far := eta < -37):
        logs[far] = special.log_ndtr(np.asarray(eta)[far])
    return logs


def _logistic_between(a: Floats, b: Floats) -> Floats:
    return np.log(-np.expm1(a - b)) - softplus(a) - softplus(-b)


def _normal_between(a: Floats, b: Floats) -> Floats:
    """Mirrored, where need be, into the lower half."""
    return log_difference(special.log_ndtr(np.minimum(b, -a)), special.log_ndtr(np.minimum(a, -b)))


IDENTITY, LOG = Link("identity", np.asarray, np.asarray), Link("log", np.log, np.exp)
LOGIT = ChanceLink(
    "logit",
    special.logit,
    _expit,
    lambda eta: _expit(-eta),
    lambda eta: -softplus(-eta),
    lambda eta: -softplus(eta),
    _logistic_between,
    lambda math, eta: math.invlogit(eta),
    "odds ratio",
)
PROBIT = ChanceLink(
    "probit",
    special.ndtri,
    special.ndtr,
    lambda eta: special.ndtr(-eta),
    _log_normal,
    lambda eta: _log_normal(-eta),
    _normal_between,
    lambda math, eta: math.invprobit(eta),
)
CLOGLOG = ChanceLink(
    "cloglog",
    lambda chance: np.log(-np.log1p(-chance)),
    _gumbel,
    lambda eta: np.exp(-np.exp(eta)),
    _log_gumbel,
    lambda eta: -np.exp(eta),
    lambda a, b: log_difference(-np.exp(a), -np.exp(b)),
    lambda math, eta: -math.expm1(-math.exp(eta)),
    "hazard ratio",
)
LINKS = {link.name: link for link in (LOGIT, PROBIT, CLOGLOG)}
