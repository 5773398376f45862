"""PyMC's distributions, with densities that hold where a probability or a weight is 0 or 1."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import binomln, logpow
from pytensor.tensor.random import basic

from bayescheck.jags import logs
from bayescheck.jags.edges import Value


class BernoulliRV(basic.BernoulliRV):
    pass


class BinomialRV(basic.BinomialRV):
    pass


class DirichletRV(basic.DirichletRV):
    pass


class Bernoulli(pm.Bernoulli):
    rv_op = BernoulliRV()

    def logp(value: Value, p: Value) -> Value:
        term = pt.where(value, logs.log(p), logs.log_complement(p))
        return _where_possible(term, value, 1, p)


class Binomial(pm.Binomial):
    rv_op = BinomialRV()

    def logp(value: Value, n: Value, p: Value) -> Value:
        successes = pt.where(value > 0, value * logs.log(p), 0)
        failures = pt.where(value < n, (n - value) * logs.log_complement(p), 0)
        return _where_possible(binomln(n, value) + successes + failures, value, n, p)


class Dirichlet(pm.Dirichlet):
    rv_op = DirichletRV()

    def logp(value: Value, a: Value) -> Value:
        """An element of weight zero is zero, and the others are a Dirichlet."""
        used = a > 0
        weights, shares = pt.where(used, a, 1), pt.where(used, value, 1)
        terms = logpow(shares, weights - 1) - pt.gammaln(weights)
        term = terms.sum(axis=-1) + pt.gammaln(a.sum(axis=-1))
        possible = pt.where(used, (value >= 0) & (value <= 1), pt.eq(a, 0) & pt.eq(value, 0))
        return pt.where(possible.all(axis=-1) & used.any(axis=-1), term, -np.inf)


def _where_possible(term: Value, value: Value, n: Value, p: Value) -> Value:
    return pt.where((value >= 0) & (value <= n) & (p >= 0) & (p <= 1), term, -np.inf)
