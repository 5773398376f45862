"""The probability of an interval, and truncated distributions, accurate in either tail."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescheck.jags.distributions import JagsDistribution, Limits
from bayescheck.jags.edges import Value, guard, guarded, not_finite


def log_below(family: JagsDistribution, x: Value, *parameters: Value) -> Value:
    """log P(X <= x)"""

    def tail(x: Value, *parameters: Value) -> Value:
        return pm.logcdf(family.dist(list(parameters)), x, warn_rvs=False)

    return _within_support(family, tail, [x, *parameters], -np.inf, 0.0)


def log_above(family: JagsDistribution, x: Value, *parameters: Value) -> Value:
    """log P(X > x)"""

    def by_pymc(x: Value, *parameters: Value) -> Value:
        return pm.logccdf(family.dist(list(parameters)), x, warn_rvs=False)

    tail = family.log_survival or by_pymc
    return _within_support(family, tail, [x, *parameters], 0.0, -np.inf)


def _within_support(
    family: JagsDistribution,
    tail: Callable[..., Value],
    values: Sequence[Value],
    before: float,
    after: float,
) -> Value:
    """A tail, which has the given values before and after the support."""

    def term(x: Value, *parameters: Value) -> Value:
        least, greatest = family.support(*parameters)
        least = -np.inf if least is None else least
        early = x < least if family.discrete else x <= least
        late = x >= (np.inf if greatest is None else greatest)
        return pt.where(early, before, pt.where(late, after, tail(x, *parameters)))

    return guarded(term, list(map(pt.as_tensor, values)), lambda t: not_finite(t) | (t >= 0))


def log_between(family: JagsDistribution, limits: Limits, parameters: Sequence[Value]) -> Value:
    """log P(lower <= X <= upper), from whichever tail is the smaller."""
    lower, upper = limits
    if lower is None:
        return pt.zeros(()) if upper is None else log_below(family, upper, *parameters)
    lower = lower - 1 if family.discrete else lower
    beyond = log_above(family, lower, *parameters)
    if upper is None:
        return beyond
    high = beyond < np.log(0.5)
    whole = pt.where(high, beyond, log_below(family, upper, *parameters))
    part = pt.where(
        high, log_above(family, upper, *parameters), log_below(family, lower, *parameters)
    )
    empty = part >= whole
    return pt.where(empty, -np.inf, whole + pt.log1mexp(guard(part - whole, empty)))


def truncated(
    family: JagsDistribution, limits: Limits, parameters: Sequence[Value], **options: Any
) -> Value:
    """Its inputs are the size, the parameters, and the limits that are not None."""
    sides = tuple(limit is not None for limit in limits)
    return pm.CustomDist.dist(
        *parameters,
        *(limit for limit in limits if limit is not None),
        dist=partial(_draw, family, sides),
        logp=partial(_log_density, family, sides),
        class_name="Truncated",
        **options,
    )


def truncated_support(family: JagsDistribution, sides: Sequence[bool], *inputs: Value) -> Limits:
    """From the inputs of a `truncated` variable. `sides` says which limits it has."""
    (lower, upper), parameters = _parted(family, sides, inputs[1:])
    least, greatest = family.support(*parameters)
    if lower is not None:
        least = lower if least is None else pt.maximum(least, lower)
    if upper is not None:
        greatest = upper if greatest is None else pt.minimum(greatest, upper)
    return least, greatest


def _parted(
    family: JagsDistribution, sides: Sequence[bool], inputs: Sequence[Value]
) -> tuple[Limits, list[Value]]:
    count = len(family.domains)
    rest = iter(inputs[count:])
    lower, upper = (next(rest) if side else None for side in sides)
    return (lower, upper), list(inputs[:count])


def _draw(family: JagsDistribution, sides: Sequence[bool], *inputs: Value) -> Value:
    limits, parameters = _parted(family, sides, inputs)
    return pm.Truncated.dist(family.dist(parameters), *limits, size=inputs[-1])


def _log_density(
    family: JagsDistribution, sides: Sequence[bool], x: Value, *inputs: Value
) -> Value:
    (lower, upper), parameters = _parted(family, sides, inputs)
    total = log_between(family, (lower, upper), parameters)
    possible = total > -np.inf
    if lower is not None:
        possible &= x >= lower
    if upper is not None:
        possible &= x <= upper
    term = pm.logp(family.dist(parameters), x, warn_rvs=False)
    return pt.where(possible, term - total, -np.inf)
