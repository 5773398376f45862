"""A user's log density as a vector of terms, evaluated over many points, effects and states.

Each variable has one of three treatments, and varies only along the axes that this needs. So what
depends on the outer parameters alone is computed once a point, however many states are tried.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from enum import IntEnum
from itertools import compress
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph import Constant, FunctionGraph, ancestors, graph_replace
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import toposort
from pytensor.tensor.basic import MakeVector, ScalarFromTensor
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import All, Sum
from pytensor.tensor.rewriting.basic import topo_constant_folding
from pytensor.tensor.shape import Shape, Shape_i

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.precision import precision
from bayescheck.inference.obstacles import DeclinedError, Obstacle
from bayescheck.inference.structure.dependence import dependence, values_of
from bayescheck.inference.targets import batch
from bayescheck.inference.targets.program import ProgramTarget
from bayescheck.models.program import plain


class Treatment(IntEnum):
    OUTER = 0
    EFFECT = 1  # integrated out
    STATE = 2  # summed out


# Of an array (point, node, state, coordinate), the axes along which each treatment varies.
AXES = {
    Treatment.OUTER: (None, 1, 1),
    Treatment.EFFECT: (None, None, 1),
    Treatment.STATE: (1, 1, None),
}


class TermGraph:
    """The terms as a function of one vector for each free variable, and what each one reads."""

    @precision()
    def __init__(self, program: ProgramTarget, first: Sequence[Any] = ()) -> None:
        """The variables or potentials that go `first` have one term for each of their rows."""
        self.sizes = program.sizes
        self.vectors = [pt.tensor(shape=(size,), dtype="float64") for size in self.sizes]
        rest = [v for v in (*program.pymc.basic_RVs, *program.pymc.potentials) if v not in first]
        logps = [plain(logp) for logp in program.pymc.logp([*first, *rest], sum=False)]
        logps = rewrite_graph(logps, include=(), custom_rewrite=in2out(_row_by_row))
        summands = (term for logp in logps[len(first) :] for term in _summands(logp))
        terms = program.graph([*logps[: len(first)], *summands], self.vectors)
        if batch.has_loop(terms):
            raise DeclinedError(Obstacle.RECURSION)
        self.starts = np.split(program.start, np.cumsum(self.sizes)[:-1])
        inputs = dict(zip(self.vectors, self.starts, strict=True))
        self.output = _with_fixed_shapes(batch.in_numpy(terms), inputs)
        values = values_of(list({*ancestors([self.output]), *self.vectors}), inputs)
        self.reads = dependence(self.vectors, self.output, values)
        self._sizes = {variable: np.size(values[variable]) for variable in ancestors([self.output])}

    def cells(self, effects: Set[Any], states: Set[Any], count: int) -> tuple[int, int]:
        """The numbers computed for `count` states: once for each point, and again for each node."""
        by_node, by_state, cells = set(effects), set(states), [0, 0]
        for node in toposort([self.output]):
            for varying in (by_node, by_state):
                varying.update(() if varying.isdisjoint(node.inputs) else node.outputs)
            for result in node.outputs:
                cells[result in by_node] += self._sizes.get(result, 0) * count ** (
                    result in by_state
                )
        return cells[0], cells[1]


class Terms:
    """With a treatment for each coordinate, the same throughout a variable."""

    @precision()
    def __init__(self, graph: TermGraph, treatments: Integers, states: int = 1) -> None:
        firsts = np.cumsum(graph.sizes) - graph.sizes
        effects, summed = (
            set(compress(graph.vectors, treatments[firsts] == treatment))
            for treatment in (Treatment.EFFECT, Treatment.STATE)
        )
        self.count = graph.reads.shape[0]
        self.once, self.each = graph.cells(effects, summed, states)
        self.places = [
            (treatments[first], np.count_nonzero(treatments[:first] == treatments[first]), size)
            for first, size in zip(firsts, graph.sizes, strict=True)
        ]
        inputs = [pt.tensor(shape=(*AXES[treatment], size)) for treatment, _, size in self.places]
        example = (start[None, None, None] for start in graph.starts)
        made = batch.vectorised(
            graph.output, dict(zip(graph.vectors, inputs, strict=True)), *example
        )
        if made is None or not all(all(v.type.broadcastable[1:3]) for v in made.loops):
            raise DeclinedError(Obstacle.UNBATCHED)
        self._function = made.function

    def __call__(self, outer: Floats, effects: Floats, states: Floats) -> Floats:
        """From (point, ·), (point, node, ·) and (state, ·), an array (point, node, state, term)."""
        shape = (*effects.shape[:2], len(states), self.count)
        by_treatment = outer[:, None, None], effects[:, :, None], states[None, None]
        arrays = (
            by_treatment[treatment][..., first : first + size]
            for treatment, first, size in self.places
        )
        try:
            return np.broadcast_to(self._function(*arrays), shape)
        except batch.EXTREME:
            if len(outer) == 1:
                return np.full(shape, -np.inf)
        halves = zip(np.array_split(outer, 2), np.array_split(effects, 2), strict=True)
        return np.concatenate([self(*half, states) for half in halves])


def _with_fixed_shapes(output: Any, inputs: Mapping[Any, Floats]) -> Any:
    """A shape that is computed from an unknown array would seem to differ between the points."""
    shapes = [v for v in ancestors([output]) if isinstance(v.owner_op, Shape | Shape_i)]
    fixed = {v: pt.constant(value) for v, value in values_of(shapes, inputs).items()}
    output = graph_replace(output, fixed, strict=False) if fixed else output
    return rewrite_graph(output, include=(), custom_rewrite=topo_constant_folding)


@node_rewriter([CheckParameterValue])
def _row_by_row(_: FunctionGraph, node: Any) -> list[Any] | None:
    """PyMC makes every row impossible if one has an invalid parameter, which would link them."""
    if not node.op.can_be_replaced_by_ninf:
        return None
    logp = node.inputs[0]
    for condition in _conditions(node.inputs[1:]):
        valid = condition.all(axis=tuple(range(logp.ndim, condition.ndim)))
        logp = pt.where(valid, logp, np.array(-np.inf, logp.dtype))
    return [logp] if node.outputs[0].type.is_super(logp.type) else None


def _conditions(variables: Sequence[Any]) -> Iterator[Any]:
    for variable in variables:
        op = variable.owner_op
        if isinstance(op, MakeVector | ScalarFromTensor) or (
            isinstance(op, All) and not variable.ndim
        ):
            yield from _conditions(variable.owner.inputs)
        else:
            yield pt.as_tensor(variable)


def _summands(total: Any) -> list[Any]:
    """Arrays whose elements add up to those of `total`: a random walk's steps, for instance."""
    op, inputs = total.owner_op, total.owner.inputs if total.owner else []
    if isinstance(op, Sum | DimShuffle):
        return _summands(inputs[0])
    if not isinstance(op, Elemwise):
        return [total]
    whole = [part.type.broadcastable == total.type.broadcastable for part in inputs]
    if isinstance(op.scalar_op, ps.Switch) and whole[1] and _is_impossible(inputs[2]):
        parts = _summands(inputs[1])
        return [total] if parts == [inputs[1]] else [*parts, pt.where(inputs[0], 0.0, -np.inf)]
    if isinstance(op.scalar_op, ps.Add | ps.Sub) and all(whole):
        first, *others = map(_summands, inputs)
        if [first, *others] != [[part] for part in inputs]:
            sign = -1 if isinstance(op.scalar_op, ps.Sub) else 1
            return [*first, *(sign * term for parts in others for term in parts)]
    return [total]


def _is_impossible(value: Any) -> bool:
    while isinstance(value.owner_op, DimShuffle):
        value = value.owner.inputs[0]
    return isinstance(value, Constant) and bool(np.isneginf(value.data).all())
