"""One stochastic block as a PyMC distribution, a log density, or a transform."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import CholeskyCovTransform, Interval

from bayescheck.jags import tails
from bayescheck.jags.centring import Recentred
from bayescheck.jags.distributions import Limits
from bayescheck.jags.edges import Value, is_continuous
from bayescheck.jags.evaluate import Evaluator
from bayescheck.jags.functions import is_known, is_single, shape_of
from bayescheck.jags.nodes import Block
from bayescheck.jags.symbolic import Symbolic


def shape(block: Block) -> tuple[int, ...]:
    """A block of one row makes a variable without the rows' axis."""
    draw = block.positions.shape[1:] or (1,) * block.family.rank
    return draw if len(block) == 1 else (len(block), *draw)


def bare(scope: Symbolic, value: Value) -> Value:
    """As a tensor, without the rows' axis if one row stands for all."""
    if is_known(value) and is_single(value):
        return scope.tensor(value)[0] if value.size > 1 else pt.as_tensor(value[0])
    return value[0] if is_single(value) else scope.tensor(value)


def observations(scope: Symbolic, block: Block) -> Value:
    values = block.array.values[block.positions].reshape(shape(block))
    return scope.tensor(values.astype(int) if block.family.discrete else values, owner=block)


def distribution(
    scope: Symbolic, block: Block, parameters: list[Value] | None = None, **options: Any
) -> Value:
    """The distribution of a block's rows, truncated if it has bounds or is censored."""
    parameters = parameters or scope.parameters(block)
    if "trials" in block.family.domains and is_continuous(scope.tensor(parameters[1])):
        source = block.call.arguments[1].source
        raise source.error(f"the trials must be a whole number: write round({source.text})")
    limits = _bounds(scope, block, parameters)
    parameters = [bare(scope, value) for value in parameters]
    if all(limit is None for limit in limits):
        return block.family.dist(parameters, **options)
    if block.call.name == "dnorm":  # PyMC has a form of its own, which is quick to draw from
        return pm.Truncated.dist(block.family.dist(parameters, **options), *limits, **options)
    return tails.truncated(block.family, limits, parameters, **options)


def _bounds(scope: Symbolic, block: Block, parameters: list[Value]) -> Limits:
    """The bounds that cut into the support. Any others would only make gradients undefined."""
    lower, upper = scope.window(block) if block.censor else scope.truncation(block)
    least, greatest = block.family.support(*parameters)
    lower = bare(scope, lower) if _cuts(lower, least, 1) else None
    upper = bare(scope, upper) if _cuts(upper, greatest, -1) else None
    if block.family.discrete:
        return None if lower is None else pt.ceil(lower), None if upper is None else pt.floor(upper)
    return lower, upper


def _cuts(bound: Value, edge: Value, inwards: int) -> bool:
    """Whether a bound may lie inside the support's edge."""
    if not is_known(bound):
        return bound is not None
    return bool((inwards * bound > (inwards * edge if is_known(edge) else -np.inf)).any())


def log_density(scope: Symbolic, block: Block, parameters: list[Value] | None = None) -> Value:
    """One term for each row."""
    if block.is_constraint:
        outcome = scope.tensor(scope.value(block.call, block.counters))
        if block.call.name == "dsum" and is_continuous(outcome):
            problem = "dsum of continuous unknowns is not supported; define one as what is left"
            raise block.call.source.error(problem)
        seen = scope.tensor(block.array.values[block.positions])
        term = pt.where(pt.isclose(outcome, seen, rtol=1e-12, atol=0), 0.0, -np.inf)
        return _where_ordered(scope, block, term)
    value = observations(scope, block) if block.observed else scope.block(block)
    if block.free:
        value = value.reshape(shape(block)).astype(int if block.family.discrete else float)
    return pt.atleast_1d(pm.logp(distribution(scope, block, parameters), value, warn_rvs=False))


def log_window(scope: Symbolic, block: Block) -> Value:
    """For each censored row, the log of the probability of its interval."""
    parameters = scope.parameters(block)
    limits = _bounds(scope, block, parameters)
    parameters = [bare(scope, value) for value in parameters]
    term = tails.log_between(block.family, limits, parameters)
    term = pt.where(block.family.allows(*parameters), term, -np.inf)
    if block.censor:
        term = _where_ordered(scope, block.censor, term)
    return pt.zeros(len(block)) + term


def _where_ordered(scope: Symbolic, interval: Block, term: Value) -> Value:
    """All the cut points of a dinterval must increase, and not only those around its value."""
    if interval.call.name != "dinterval":
        return term
    cuts = scope.ranked(interval.call.arguments[1], interval.counters, 1)
    if is_known(cuts) or shape_of(cuts) == (1,):
        return term
    return pt.where((cuts[:, 1:] > cuts[:, :-1]).all(axis=1), term, -np.inf)


def transform(scope: Symbolic, block: Block) -> dict[str, Any]:
    """Where PyMC's own transform would not do, the one to use in its place."""
    if block.call.name == "dwish":
        return {"default_transform": CholeskyCovTransform(n=shape(block)[-1])}
    lower, upper = _bounds(scope, block, scope.parameters(block))
    if lower is None and upper is None:
        pooled = block.call.name == "dnorm" and len(block) > 1
        pooled = pooled and not scope.known(block.call.arguments[1], block.counters).all()
        return {"default_transform": Recentred()} if pooled else {}
    if block.family.discrete or block.call.name == "dnorm":
        return {}
    ends = partial(tails.truncated_support, block.family, (lower is not None, upper is not None))
    return {"default_transform": Interval(bounds_fn=ends)}


def stand_in(scope: Symbolic, block: Block) -> tuple[Value, dict[str, Any]]:
    """A flat distribution and its transform, for a block whose density must come afterwards."""
    size, name = shape(block), block.call.name
    if name in ("ddirch", "ddirich"):
        return pm.Dirichlet.dist(np.ones(size)), {}
    if name in ("dwish", "dmulti"):
        raise block.call.source.error(f"{name} is not supported in a recursion")
    lower, upper = Evaluator(scope.arrays).limits(block)
    if name == "dbern":
        return pm.Bernoulli.dist(0.5, shape=size), {}
    if name == "dcat":
        return block.family.dist([np.ones(int(upper[0]))], shape=size), {}
    if block.family.discrete:
        return pm.DiscreteUniform.dist(lower.min(), min(upper.max(), 2**31), shape=size), {}
    ends = [end.reshape(size) if np.isfinite(end).all() else None for end in (lower, upper)]
    if all(end is None for end in ends):
        return pm.Flat.dist(shape=size), {}
    return pm.Flat.dist(shape=size), {"default_transform": Interval(bounds_fn=lambda *_: ends)}
