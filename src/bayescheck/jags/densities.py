"""Distributions whose density in PyMC fails at an edge, or is lost in rounding far out."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.continuous import PositiveContinuous
from pymc.distributions.dist_math import binomln, logpow
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random import basic
from pytensor.tensor.random.utils import normalize_size_param

from bayescheck.jags import logs
from bayescheck.jags.edges import Value


class BernoulliRV(basic.BernoulliRV):
    pass


class BinomialRV(basic.BinomialRV):
    pass


class DirichletRV(basic.DirichletRV):
    pass


class StudentTRV(basic.StudentTRV):
    pass


class WeibullRV(SymbolicRandomVariable):
    name = "weibull"
    extended_signature = "[rng],[size],(),()->[rng],()"

    @classmethod
    def rv_op(cls, shape: Value, rate: Value, *, rng: Value = None, size: Value = None) -> Value:
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        next_rng, wait = pt.random.exponential(
            pt.ones_like(shape) / rate, size=size, rng=rng, return_next_rng=True
        )
        inputs = [rng, size, shape, rate]
        return cls(inputs=inputs, outputs=[next_rng, wait ** (1 / shape)])(*inputs)


class StableBernoulli(pm.Bernoulli):
    rv_op = BernoulliRV()

    def logp(value: Value, p: Value) -> Value:
        term = pt.where(value, logs.log(p), logs.log_complement(p))
        return _where_possible(term, value, 1, p)


class StableBinomial(pm.Binomial):
    rv_op = BinomialRV()

    def logp(value: Value, n: Value, p: Value) -> Value:
        successes = pt.where(value > 0, value * logs.log(p), 0)
        failures = pt.where(value < n, (n - value) * logs.log_complement(p), 0)
        return _where_possible(binomln(n, value) + successes + failures, value, n, p)


class StableDirichlet(pm.Dirichlet):
    rv_op = DirichletRV()

    def logp(value: Value, a: Value) -> Value:
        """An element of weight zero is zero, and the others are a Dirichlet."""
        used = a > 0
        weights, shares = pt.where(used, a, 1), pt.where(used, value, 1)
        terms = logpow(shares, weights - 1) - pt.gammaln(weights)
        term = terms.sum(axis=-1) + pt.gammaln(a.sum(axis=-1))
        possible = pt.where(used, (value >= 0) & (value <= 1), pt.eq(a, 0) & pt.eq(value, 0))
        return pt.where(possible.all(axis=-1) & used.any(axis=-1), term, -np.inf)


class StableStudentT(pm.StudentT):
    rv_op = StudentTRV()

    def logp(value: Value, nu: Value, mu: Value, sigma: Value) -> Value:
        """For many degrees the log gammas cancel, and the first terms of their series stand in."""
        gammas = pt.gammaln((nu + 1) / 2) - pt.gammaln(nu / 2) - pt.log(nu / 2) / 2
        constant = pt.where(nu < 1e5, gammas, -0.25 / nu) - np.log(2 * np.pi) / 2
        term = constant - pt.log(sigma) - (nu + 1) / 2 * pt.log1p(((value - mu) / sigma) ** 2 / nu)
        return pt.where((nu > 0) & (sigma > 0), term, -np.inf)


class StableWeibull(PositiveContinuous):
    """By its rate. The scale, rate^(-1 / shape), swamps the other terms when the shape is small."""

    rv_type = WeibullRV
    rv_op = WeibullRV.rv_op

    @classmethod
    def dist(cls, power: Value, rate: Value, **options: Any) -> Value:
        return super().dist([power, rate], **options)

    def logp(value: Value, shape: Value, rate: Value) -> Value:
        term = pt.log(shape) + pt.log(rate) + logpow(value, shape - 1) - rate * value**shape
        return pt.where((value >= 0) & (shape > 0) & (rate > 0), term, -np.inf)

    def logcdf(value: Value, shape: Value, rate: Value) -> Value:
        return pt.log1mexp(-rate * pt.maximum(value, 0) ** shape)

    def icdf(value: Value, shape: Value, rate: Value) -> Value:
        return (-pt.log1p(-value) / rate) ** (1 / shape)


def _where_possible(term: Value, value: Value, n: Value, p: Value) -> Value:
    return pt.where((value >= 0) & (value <= n) & (p >= 0) & (p <= 1), term, -np.inf)
