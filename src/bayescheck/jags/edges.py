"""Finite gradients where a value is exactly zero or infinite.

`top / (1 + exp(h * log(dose)))` is smooth in h at a dose of 0, but the chain rule meets 0 * inf on
the way. A value that sits on such an edge stays there when the unknowns move a little, so its true
gradient is zero. A guard says so. Guards hide an expression from PyTensor's simplifications, so
they go only where the graph shows that an edge can be reached.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.logprob.abstract import MeasurableOp
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import walk
from pytensor.tensor.basic import Join, MakeVector
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Sum
from pytensor.tensor.shape import Reshape, SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

type Value = Any  # a NumPy array where it is known, otherwise a PyTensor variable

SELECTIONS = (DimShuffle, Reshape, SpecifyShape, Subtensor, AdvancedSubtensor)
KEEP_REGULAR = (ps.Mul, ps.TrueDiv, ps.Pow, ps.Neg, ps.Abs, ps.Sqrt)


class Frozen(ps.UnaryScalarOp):
    """The identity, with a gradient of zero. PyMC strips PyTensor's own from a density."""

    nfunc_spec = ("positive", 1, 1)
    resolve_dtypes = ps.Identity.resolve_dtypes

    def impl(self, x: float) -> float:
        return x

    def pullback(self, inputs: Sequence[Value], *_: Sequence[Value]) -> list[Value]:
        return [inputs[0].zeros_like()]


def guard(value: Value, edge: Value) -> Value:
    """The same value, with no gradient where `edge` holds."""
    if fixed(value) is not None or not _is_real(value):
        return value
    return pt.where(edge, Elemwise(Frozen())(value), value)


def guarded(
    function: Callable[..., Value], values: Sequence[Value], edge: Callable[[Value], Value]
) -> Value:
    """The function's result, with no gradient where the result is on an `edge`."""
    at = edge(function(*values))
    return function(*(guard(value, at) for value in values))


def not_finite(value: Value) -> Value:
    return pt.isinf(value) | pt.isnan(value)


def fixed(value: Value) -> np.ndarray | None:
    """The numbers that a constant or data holds, however they are laid out."""
    while isinstance(value.owner_op, DimShuffle):
        value = value.owner.inputs[0]
    if isinstance(value, Constant):
        return np.asarray(value.data)
    return value.get_value(borrow=True) if isinstance(value, SharedVariable) else None


def operation(value: Value) -> Any:
    """What made a value: the scalar operation, if it works element by element."""
    made = value.owner_op
    return made.scalar_op if isinstance(made, Elemwise) else made


def _is_real(value: Value) -> bool:
    return getattr(value.type, "dtype", "").startswith("float")


def carried(value: Value) -> list[Value]:
    """The inputs whose elements an operation only selects or arranges. None, if it computes."""
    made = operation(value)
    if isinstance(made, (*SELECTIONS, Frozen)):
        return value.owner.inputs[:1]
    if isinstance(made, ps.Switch):
        return value.owner.inputs[1:]
    if isinstance(made, Join | MakeVector):
        return [part for part in value.owner.inputs if _is_real(part)]
    return []


@lru_cache(1024)
def is_regular(value: Value) -> bool:
    """Whether a value is almost surely neither zero nor infinite."""
    if (numbers := fixed(value)) is not None:
        return bool((np.isfinite(numbers) & (numbers != 0)).all())
    made = operation(value)
    if isinstance(made, MeasurableOp):
        return _is_real(value)
    if isinstance(made, ps.Exp | ps.Sigmoid):
        return not may_be_infinite(value.owner.inputs[0])
    if isinstance(made, ps.Add | Sum):
        return any(map(is_regular, value.owner.inputs)) and not may_be_infinite(value)
    parts = value.owner.inputs if isinstance(made, KEEP_REGULAR) else carried(value)
    return bool(parts) and all(map(is_regular, parts))


def may_be_infinite(value: Value) -> bool:
    """Whether infinite data, a guarded operation or the state of a recursion leads to a value."""
    return any(
        np.isinf(numbers).any()
        if (numbers := fixed(source)) is not None
        else source.owner is None or isinstance(operation(source), Frozen)
        for source in _sources(value)
    )


def may_overflow(value: Value) -> bool:
    grows = any(isinstance(operation(source), ps.Exp | ps.Pow) for source in _sources(value))
    return grows or may_be_infinite(value)


def is_continuous(value: Value) -> bool:
    """Whether a continuous unknown reaches a value without being rounded or compared."""
    return any(
        isinstance(operation(source), MeasurableOp | ps.Sigmoid)
        for source in _sources(value, (ps.Floor, ps.Trunc))
    )


def _sources(value: Value, stops: tuple[type, ...] = ()) -> Iterator[Value]:
    """What a value is computed from, as far back as the unknowns and the probabilities."""

    def inputs(part: Value) -> list[Value]:
        if part.owner is None or isinstance(operation(part), (MeasurableOp, ps.Sigmoid, *stops)):
            return []
        return [each for each in part.owner.inputs if _is_real(each)]

    return walk([value], inputs)
