"""JAGS's functions and operators, each written once for NumPy and PyTensor.

A value's first axis runs over the rows of a loop, and has length 1 if all rows are alike. The
other axes are those of the JAGS value, which never has an axis of length 1.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile.mode import Mode
from scipy import special

from bayescheck.core.errors import InputError, unknown
from bayescheck.jags import edges, logs, tails
from bayescheck.jags.distributions import ALIASES, DISTRIBUTIONS, JagsDistribution
from bayescheck.jags.edges import Value
from bayescheck.jags.syntax import Call

# For graphs too brief to compile. Multiplying out (a - 1) * log(0) would make it undefined.
INTERPRETED = Mode(linker="py", optimizer="fast_compile").excluding("local_greedy_distributor")
EPSILON = np.finfo(float).eps


@dataclass(frozen=True)
class Function:
    """`apply` takes the module, numpy or pytensor.tensor, and then the arguments."""

    apply: Callable[..., Value]
    arity: int | None = 1


def is_known(value: Value) -> bool:
    return isinstance(value, np.ndarray | np.generic | float | int)


def is_single(value: Value) -> bool:
    """Whether one row stands for all."""
    return (value.shape if is_known(value) else value.type.shape)[0] == 1


def shape_of(value: Value) -> tuple[int, ...]:
    """The shape of one row."""
    return tuple((value.shape if is_known(value) else value.type.shape)[1:])


def reshape(value: Value, shape: tuple[int, ...]) -> Value:
    """Give each row a new shape."""
    if shape_of(value) == shape:
        return value
    return value.reshape((1 if is_single(value) else value.shape[0], *shape))


def with_rank(value: Value, rank: int) -> Value:
    """A scalar may stand for a vector or matrix of one element."""
    if shape_of(value) and len(shape_of(value)) != rank:
        raise InputError(f"expected a {('scalar', 'vector', 'matrix')[rank]}, not {size(value)}")
    return value if shape_of(value) else value[(slice(None), *[None] * rank)]


def size(value: Value) -> str:
    shape = shape_of(value)
    return f"an array of size {' x '.join(map(str, shape))}" if shape else "a scalar"


def _conform(*values: Value) -> list[Value]:
    """Scalars go with anything, and arrays only with arrays of their own shape."""
    shapes = {shape_of(value) for value in values} - {()}
    if sum(prod(shape) > 1 for shape in shapes) > 1:
        raise InputError(f"cannot combine {' with '.join(map(size, values))}")
    axes = (slice(None), *[None] * max(map(len, shapes), default=0))
    return [value[axes] if shapes and not shape_of(value) else value for value in values]


def _elementwise(apply: Callable[..., Value], arity: int = 1) -> Function:
    return Function(lambda xp, *values: apply(xp, *_conform(*values)), arity)


def _either(
    numeric: Callable[..., Value], symbolic: Callable[..., Value], arity: int = 1
) -> Function:
    return _elementwise(lambda xp, *x: (numeric if xp is np else symbolic)(*x), arity)


def _named(name: str, tensor_name: str | None = None, arity: int = 1) -> Function:
    """A function that NumPy or SciPy, and PyTensor, both have."""
    numeric = getattr(np, name, None) or getattr(special, name)
    return _either(numeric, getattr(pt, tensor_name or name), arity)


def _safe(function: Function, steep: Callable[..., Value | None] = lambda *_: None) -> Function:
    """The function, with no gradient where an argument is infinite or the slope is.

    `steep` gives the elements whose slope is infinite, or None if there can be none.
    """

    def apply(xp: Any, *values: Value) -> Value:
        if xp is np:
            return function.apply(xp, *values)
        values = tuple(_conform(*values))
        conditions = [pt.isinf(value) for value in values if edges.may_be_infinite(value)]
        conditions += [edge for edge in [steep(*values)] if edge is not None]
        if not conditions:
            return function.apply(xp, *values)
        edge = reduce(operator.or_, conditions)
        return function.apply(xp, *(edges.guard(value, edge) for value in values))

    return Function(apply, function.arity)


def _at_zero(x: Value) -> Value | None:
    return None if edges.is_regular(x) else pt.eq(x, 0)


def _at_zero_base(base: Value, power: Value) -> Value | None:
    known = edges.fixed(power)
    if edges.is_regular(base) or (known is not None and (known >= 1).all()):
        return None
    return pt.eq(base, 0) & pt.neq(power, 1)


def _at_ends(x: Value) -> Value:
    return pt.eq(abs(x), 1)


def _logical(name: str, tensor_name: str) -> Function:
    test = _named(name, tensor_name, 2).apply
    return Function(lambda xp, a, b: test(xp, a, b).astype("float64"), 2)


def _call(name: str, xp: Any, *values: Value) -> Value:
    return FUNCTIONS[name].apply(xp, *values)


def _true(xp: Any, x: Value) -> Value:
    return x != 0 if xp is np else pt.neq(x, 0)


def _multiply(xp: Any, a: Value, b: Value) -> Value:
    """In JAGS zero times anything is zero, which models rely on to write y * log(y / mean)."""
    if xp is np:
        return np.where((a == 0) | (b == 0), 0.0, a * b)
    zeros = [
        pt.eq(one, 0) & edges.not_finite(other)
        for one, other in [(a, b), (b, a)]
        if edges.may_overflow(other) and not edges.is_regular(one)
    ]
    return pt.where(reduce(operator.or_, zeros), 0.0, a * b) if zeros else a * b


def _known_phi(x: Value) -> Value:
    """In JAGS it is 0 or 1 only at infinity."""
    p = special.ndtr(x)
    return np.where(np.isinf(x), p, np.select([p == 0, p == 1], [EPSILON, 1 - EPSILON], p))


def _flat(value: Value) -> Value:
    """Each row as a vector, in column-major order."""
    reverse = (0, *range(value.ndim - 1, 0, -1))
    return reshape(value.transpose(reverse) if value.ndim > 2 else value, (prod(shape_of(value)),))


def _combine(xp: Any, *values: Value) -> Value:
    vectors = [_flat(value) for value in values]
    zeros = sum(xp.zeros_like(vector[:, :1]) for vector in vectors)
    return xp.concatenate([vector + zeros for vector in vectors], axis=1)


def _reduction(method: str, join: Callable[[Any], Callable[..., Value]]) -> Function:
    def apply(xp: Any, *values: Value) -> Value:
        return reduce(join(xp), [getattr(_flat(value), method)(axis=1) for value in values])

    return Function(apply, None)


def _sd(xp: Any, values: Value) -> Value:
    if not shape_of(values):
        raise InputError("expected a vector, not a scalar")
    return _call("sqrt", xp, _flat(values).var(axis=1, ddof=1))


def _inprod(xp: Any, a: Value, b: Value) -> Value:
    if shape_of(a) != shape_of(b):
        raise InputError(f"cannot combine {size(a)} with {size(b)}")
    a, b = sorted((_flat(a), _flat(b)), key=is_single)
    if xp is pt and any(map(edges.may_be_infinite, (a, b))):
        return _safe(_named("multiply", "mul", 2)).apply(xp, a, b).sum(axis=1)
    return a @ b[0] if is_single(b) and not is_single(a) else (a * b).sum(axis=1)


def _matmul(xp: Any, a: Value, b: Value) -> Value:
    """A vector is a row on the left and a column on the right."""
    if not (shape_of(a) and shape_of(b)):
        return _call("*", xp, a, b)
    if shape_of(a)[-1] != shape_of(b)[0] or max(a.ndim, b.ndim) > 3:
        raise InputError(f"cannot multiply {size(a)} by {size(b)}")
    if a.ndim == b.ndim == 2:
        return _inprod(xp, a, b)
    if is_single(a) and is_single(b):
        return (a[0] @ b[0])[None]
    return (a[:, None] if a.ndim == 2 else a) @ (b[:, :, None] if b.ndim == 2 else b)


def _square(matrix: Value) -> Value:
    matrix = with_rank(matrix, 2)
    if len(set(shape_of(matrix))) > 1:
        raise InputError(f"expected a square matrix, not {size(matrix)}")
    return matrix


def _order(xp: Any, vector: Value) -> Value:
    return xp.argsort(with_rank(vector, 1), axis=1, kind="stable") + 1.0


def _interpolate(xp: Any, x: Value, xs: Value, ys: Value) -> Value:
    """Each segment adds the part of its rise that lies to the left of x."""
    xs, ys = (with_rank(vector, 1) for vector in _conform(xs, ys))
    passed = (with_rank(x, 0)[:, None] - xs[:, :-1]) / (xs[:, 1:] - xs[:, :-1])
    return ys[:, 0] + (xp.clip(passed, 0, 1) * (ys[:, 1:] - ys[:, :-1])).sum(axis=1)


def _interval(_: Any, x: Value, cuts: Value) -> Value:
    """The number of cut points before the first that is not below x."""
    reached = (with_rank(x, 0)[:, None] <= with_rank(cuts, 1)).astype("int64").cumsum(axis=1)
    return (reached < 1).sum(axis=1).astype("float64")


def _log_density(family: JagsDistribution, x: Value, *parameters: Value) -> Value:
    def term(x: Value, *parameters: Value) -> Value:
        return pm.logp(family.dist(list(parameters)), x)

    if any(domain.rank for domain in family.domains.values()):
        return term(x, *parameters)
    return edges.guarded(term, [x, *parameters], edges.not_finite)


def _pnorm(xp: Any, x: Value, mean: Value, precision: Value) -> Value:
    z = _call("*", xp, x - mean, _call("sqrt", xp, precision))
    return special.ndtr(z) if xp is np else _call("phi", xp, z)


def _quantile(family: JagsDistribution, p: Value, *parameters: Value) -> Value:
    if family.rank:
        raise NotImplementedError
    valid, usable = family.made_valid(parameters)
    return pt.where(valid, pm.icdf(family.dist(usable), p), np.nan)


def _of_distribution(
    quantity: Callable[..., Value], family: JagsDistribution, xp: Any, x: Value, *parameters: Value
) -> Value:
    ranks = [domain.rank for domain in family.domains.values()]
    values = map(with_rank, (x, *parameters), (family.rank, *ranks), strict=False)
    try:
        result = quantity(family, *map(pt.as_tensor, values))
    except NotImplementedError:
        raise InputError("this function is not supported") from None
    if xp is np:  # without PyMC's checks: a value that is not known yet is NaN here
        return pm.compile([], result, mode=INTERPRETED)().astype(float)
    return result.astype("float64")


_SMOOTH = "arcsinh arctan cos cosh exp sin sinh tan tanh"
_STEEP_AT_ENDS = "arccos arccosh arcsin arctanh"
_COMPARISONS = {
    ">": ("greater", "gt"),
    ">=": ("greater_equal", "ge"),
    "<": ("less", "lt"),
    "<=": ("less_equal", "le"),
    "==": ("equal", "eq"),
    "!=": ("not_equal", "neq"),
}
FUNCTIONS: dict[str, Function] = {
    **{name: _safe(_named(name)) for name in _SMOOTH.split()},
    **{name: _safe(_named(name), _at_ends) for name in _STEEP_AT_ENDS.split()},
    **{name: _logical(*names) for name, names in _COMPARISONS.items()},
    "equals": _elementwise(lambda _, a, b: (abs(a - b) < 16 * EPSILON).astype("float64"), 2),
    "+": _named("add", arity=2),
    "-": _either(np.subtract, logs.difference, 2),
    "*": _safe(_elementwise(_multiply, 2)),
    "/": _safe(_named("divide", "true_div", 2), lambda _, divisor: _at_zero(divisor)),
    **dict.fromkeys(["^", "pow"], _safe(_named("pow", arity=2), _at_zero_base)),
    "sqrt": _safe(_named("sqrt"), _at_zero),
    "log": _either(np.log, logs.log),
    "abs": _named("abs"),
    "unary -": _named("negative", "neg"),
    "!": _elementwise(lambda xp, x: (~_true(xp, x)).astype("float64")),
    "&&": _elementwise(lambda xp, a, b: (_true(xp, a) & _true(xp, b)).astype("float64"), 2),
    "||": _elementwise(lambda xp, a, b: (_true(xp, a) | _true(xp, b)).astype("float64"), 2),
    "ifelse": _elementwise(lambda xp, test, a, b: xp.where(_true(xp, test), a, b), 3),
    "step": _elementwise(lambda _, x: (x >= 0).astype("float64")),
    # Ties go up in JAGS, whatever the manual says.
    "round": _elementwise(lambda xp, x: xp.floor(x + 0.5)),
    "trunc": _named("trunc"),
    "ilogit": _named("expit", "sigmoid"),
    "logit": _either(special.logit, lambda p: logs.log(p) - logs.log_complement(p)),
    "icloglog": _safe(_either(lambda x: -np.expm1(-np.exp(x)), logs.icloglog)),
    "cloglog": _either(
        lambda p: np.log(-np.log1p(-p)), lambda p: logs.log(-logs.log_complement(p))
    ),
    "phi": _safe(_either(_known_phi, logs.phi)),
    "probit": _safe(
        _either(special.ndtri, lambda p: -np.sqrt(2) * pt.erfcinv(2 * p)),
        lambda p: (p <= 0) | (p >= 1),
    ),
    "loggam": _safe(_named("gammaln"), _at_zero),
    "logfact": _elementwise(lambda xp, x: _call("loggam", xp, x + 1)),
    "sum": _reduction("sum", lambda _: operator.add),
    "prod": _reduction("prod", lambda _: operator.mul),
    "max": _reduction("max", lambda xp: xp.maximum),
    "min": _reduction("min", lambda xp: xp.minimum),
    "mean": Function(lambda _, x: _flat(x).mean(axis=1)),
    "sd": Function(_sd),
    "c": Function(_combine, None),
    "inprod": Function(_inprod, 2),
    "%*%": Function(_matmul, 2),
    "t": Function(lambda _, x: x.mT if x.ndim == 3 else with_rank(x, 1)),
    "inverse": Function(lambda xp, x: xp.linalg.inv(_square(x))),
    "logdet": Function(lambda xp, x: xp.linalg.slogdet(_square(x))[1]),
    "sort": Function(lambda xp, x: xp.sort(with_rank(x, 1), axis=1)),
    "order": Function(_order),
    "rank": Function(lambda xp, x: _order(xp, _order(xp, x))),
    "interp.lin": Function(_interpolate, 3),
    "dinterval": Function(_interval, 2),
    "dround": _elementwise(lambda xp, x, digits: xp.round(x * 10**digits) / 10**digits, 2),
    "dsum": Function(lambda _, *values: sum(with_rank(value, 0) for value in values), None),
}
FUNCTIONS |= {"a" + name[3:]: each for name, each in FUNCTIONS.items() if name.startswith("arc")}
_QUANTITIES: dict[str, Callable[..., Value]] = {
    "logdensity.": _log_density,
    "d": lambda *values: pt.exp(_log_density(*values)),
    "p": lambda *values: pt.exp(tails.log_below(*values)),
    "q": _quantile,
}
FUNCTIONS |= {
    prefix + name[1:]: Function(partial(_of_distribution, of, family), 1 + len(family.domains))
    for name in [*DISTRIBUTIONS, *ALIASES]
    for family in [DISTRIBUTIONS[ALIASES.get(name, name)]]
    for prefix, of in _QUANTITIES.items()
}
FUNCTIONS["pnorm"] = _elementwise(_pnorm, 3)  # as an inverse link, which does not saturate
# These fix the size of their result, so the evaluator works them out before any unknown is drawn.
STRUCTURAL = {":": 2, "padded :": 2, "inside :": 2, "rep": 2, "length": 1, "dim": 1}


def check(call: Call) -> None:
    """Refuse a function that does not exist, or has the wrong number of arguments."""
    arities = {name: function.arity for name, function in FUNCTIONS.items()} | STRUCTURAL
    if call.name not in arities:
        raise call.source.error(unknown("function", call.name, filter(str.isidentifier, arities)))
    if (arity := arities[call.name]) not in (None, len(call.arguments)):
        raise call.source.error(f"{call.name} takes {arity} argument{'s' * (arity != 1)}")
