"""log(p) and log(1 - p) of a probability that has rounded to 0 or 1.

Every inverse link is built as `sigmoid(t)`, and the log odds t never saturate. These functions find
t in the graph, behind any indexing, and work from it.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.basic import equal_computations

from bayescheck.jags.edges import Value, carried, fixed, guard, is_regular, operation


def phi(x: Value) -> Value:
    """The smaller tail of the normal is erfcx(|x| / sqrt(2)) exp(-x² / 2) / 2."""
    sign = pt.where(x < 0, -1.0, 1.0)
    tail = pt.log(pt.erfcx(sign * x / np.sqrt(2)) / 2) - x**2 / 2
    return pt.sigmoid(sign * (pt.log1p(-pt.exp(tail)) - tail))


def icloglog(x: Value) -> Value:
    """1 - exp(-exp(x)). Beyond the limits its log is x, and it is 1, to the last digit."""
    hazard = pt.exp(pt.clip(x, -40, 700))
    return pt.sigmoid(pt.where(x < -40, x, hazard + pt.log(-pt.expm1(-hazard))))


def difference(a: Value, b: Value) -> Value:
    """a - b. Two probabilities near 1 are subtracted by way of their complements."""
    if (t := _log_odds(b)) is None:
        return a - b
    if _is_one(a):
        return pt.sigmoid(pt.zeros_like(a) - t)
    if (s := _log_odds(a)) is None:
        return a - b
    return pt.where(t > 0, pt.sigmoid(-t) - pt.sigmoid(-s), a - b)


def log(p: Value) -> Value:
    if (exact := _exact_log(p)) is not None:
        return exact
    return pt.log(p if is_regular(p) else guard(p, (p <= 0) | pt.isinf(p)))


def log_complement(p: Value) -> Value:
    """log(1 - p)"""
    if (t := _log_odds(p)) is not None:
        return _log_sigmoid(-t)
    if isinstance(operation(p), ps.Sub) and _is_one(p.owner.inputs[0]):
        return pt.zeros_like(p) + log(p.owner.inputs[1])
    if any(_exact_log(part) is not None for part in carried(p)):
        return _arranged(p, log_complement)
    if (exact := _exact_log(p)) is not None:
        return pt.log1mexp(guard(exact, exact >= 0))
    return pt.log1p(-guard(p, p >= 1))


def _log_sigmoid(t: Value) -> Value:
    negative = t < 0
    return pt.where(negative, t, 0) - pt.log1p(pt.exp(pt.where(negative, t, -t)))


def _exact_log(p: Value) -> Value | None:
    """The log of what is made of links and exponentials, which are never negative."""
    if (t := _log_odds(p)) is not None:
        return _log_sigmoid(t)
    match operation(p), p.owner_op_and_inputs[1:]:
        case ps.Exp(), (x,):
            return x
        case ps.Sub(), (one, x) if _is_one(one) and _exact_log(x) is not None:
            return pt.zeros_like(p) + log_complement(x)
        case ps.Mul() | ps.TrueDiv() as made, factors:
            logs = list(map(_exact_log, factors))
            if all(known is None for known in logs):
                return None
            return _log_product(made, factors, logs)
    exact = {part: known for part in carried(p) if (known := _exact_log(part)) is not None}
    return _arranged(p, lambda x: exact[x] if x in exact else log(x)) if exact else None


def _log_product(made: ps.ScalarOp, factors: Sequence[Value], logs: list[Value]) -> Value:
    """The factors that have no exact log stay together, since two of them may be negative."""
    pairs = list(zip(factors, logs, strict=True))
    if isinstance(made, ps.TrueDiv):
        top, bottom = (log(factor) if known is None else known for factor, known in pairs)
        return top - bottom
    others = [factor for factor, known in pairs if known is None]
    total = sum(known for known in logs if known is not None)
    return total + log(reduce(pt.mul, others)) if others else total


def _log_odds(p: Value) -> Value | None:
    match operation(p), p.owner_op_and_inputs[1:]:
        case ps.Sigmoid(), (t,):
            return t
        case ps.TrueDiv(), (top, bottom) if (odds := _beside_one(bottom)) is not None:
            if _is_one(top):  # 1 / (1 + exp(-t))
                return pt.zeros_like(p) - odds.owner.inputs[0]
            return odds.owner.inputs[0] if equal_computations([top], [odds]) else None
    log_odds = {part: _log_odds(part) for part in carried(p)}
    if all(t is None for t in log_odds.values()):
        return None
    for part in log_odds:  # the ends of a row of cumulative probabilities
        if (numbers := fixed(part)) is not None and np.isin(numbers, (0, 1)).all():
            log_odds[part] = pt.where(part > 0, np.inf, -np.inf)
    return None if None in log_odds.values() else _arranged(p, log_odds.__getitem__)


def _beside_one(total: Value) -> Value | None:
    """exp(x), of 1 + exp(x)."""
    if not isinstance(operation(total), ps.Add):
        return None
    match [part for part in total.owner.inputs if not _is_one(part)]:
        case [other] if len(total.owner.inputs) == 2 and isinstance(operation(other), ps.Exp):
            return other
    return None


def _arranged(value: Value, function: Callable[[Value], Value]) -> Value:
    """The same selection or arrangement, of a function of each part."""
    parts = carried(value)
    inputs = [function(x).astype("float64") if x in parts else x for x in value.owner.inputs]
    return value.owner.op(*inputs)


def _is_one(value: Value) -> bool:
    return (numbers := fixed(value)) is not None and bool((numbers == 1).all())
