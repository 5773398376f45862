"""One stochastic block as a PyMC distribution, a log density, or a transform."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval

from bayescheck.jags.centring import Recentred
from bayescheck.jags.distributions import Limits, Value
from bayescheck.jags.evaluate import Evaluator
from bayescheck.jags.functions import is_known, is_single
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
    return scope.tensor(values.astype(int) if block.family.discrete else values)


def distribution(
    scope: Symbolic, block: Block, parameters: list[Value] | None = None, **options: Any
) -> Value:
    """The distribution of a block's rows, truncated if it has bounds or is censored."""
    parameters = parameters or scope.parameters(block)
    base = block.family.dist([bare(scope, value) for value in parameters], **options)
    lower, upper = _bounds(scope, block, parameters)
    if lower is None and upper is None:
        return base
    if block.call.name == "dcat":
        raise block.call.source.error("dcat cannot be truncated; set its weights to zero instead")
    return pm.Truncated.dist(base, lower, upper, **options)


def _bounds(scope: Symbolic, block: Block, parameters: list[Value]) -> Limits:
    """The bounds that cut into the support. Any others would only make gradients undefined."""
    lower, upper = scope.window(block) if block.censor else scope.truncation(block)
    least, greatest = block.family.support(*parameters) if _is_cut(block) else (None, None)
    if is_known(lower) and (lower <= (least if is_known(least) else -np.inf)).all():
        lower = None
    if is_known(upper) and (upper >= (greatest if is_known(greatest) else np.inf)).all():
        upper = None
    lower, upper = (None if end is None else bare(scope, end) for end in (lower, upper))
    if block.family.discrete:
        return None if lower is None else pt.ceil(lower), None if upper is None else pt.floor(upper)
    return lower, upper


def _is_cut(block: Block) -> bool:
    return bool(block.relation.bounds or block.censor) and block.call.name != "dcat"


def log_density(scope: Symbolic, block: Block, parameters: list[Value] | None = None) -> Value:
    """One term for each row."""
    if block.is_interval:
        outcome = scope.value(block.call, block.counters)
        seen = scope.tensor(block.array.values[block.positions])
        return pt.where(pt.eq(scope.tensor(outcome), seen), 0.0, -np.inf)
    value = observations(scope, block) if block.observed else scope.block(block)
    if block.free:
        value = value.reshape(shape(block)).astype(int if block.family.discrete else float)
    return pt.atleast_1d(pm.logp(distribution(scope, block, parameters), value, warn_rvs=False))


def log_window(scope: Symbolic, block: Block) -> Value:
    """For each censored row, the log of the probability of its interval."""
    parameters = scope.parameters(block)
    base = block.family.dist([bare(scope, value) for value in parameters])
    lower, upper = _bounds(scope, block, parameters)
    if lower is not None and block.family.discrete:
        lower = lower - 1
    if lower is None:
        term = pt.zeros(()) if upper is None else pm.logcdf(base, upper, warn_rvs=False)
    elif upper is None:
        term = pm.logccdf(base, lower, warn_rvs=False)
    else:
        term = pm.math.logdiffexp(*(pm.logcdf(base, end, warn_rvs=False) for end in (upper, lower)))
    return term if term.ndim else pt.full(len(block), term)


def transform(scope: Symbolic, block: Block) -> dict[str, Any]:
    """Where PyMC's own transform would not do, the one to use in its place."""
    if _is_cut(block) and not block.family.discrete and block.call.name != "dnorm":
        parameters = scope.parameters(block)
        cut = [end is not None for end in _bounds(scope, block, parameters)]

        def ends(*inputs: Value) -> Limits:
            """PyMC looks at the truncation alone, and forgets the support."""
            support = _support(block, inputs)
            return tuple(
                (bound if own is None else tighter(bound, own)) if is_cut else own
                for is_cut, bound, own, tighter in zip(
                    cut, inputs[-2:], support, (pt.maximum, pt.minimum), strict=True
                )
            )

        return {"default_transform": Interval(bounds_fn=ends)} if any(cut) else {}
    pooled = block.call.name == "dnorm" and not _is_cut(block) and len(block) > 1
    if pooled and not scope.known(block.call.arguments[1], block.counters).all():
        return {"default_transform": Recentred()}
    return {}


def _support(block: Block, inputs: tuple[Value, ...]) -> Limits:
    """From the inputs of a truncated variable: generator, size, parameters, and two bounds."""
    return block.family.support(*inputs[2:-2])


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
