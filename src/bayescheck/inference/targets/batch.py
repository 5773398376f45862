"""A PyTensor graph of one point, evaluated at many.

The graph is vectorised and run by NumPy, which takes a fraction of a second to prepare where
compiling takes several. Only a graph with a loop, or with much data, is compiled.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.graph import Constant, FunctionGraph, graph_replace, vectorize_graph
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors, graph_inputs
from pytensor.scan.op import Scan
from pytensor.tensor.basic import MakeVector
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Sum
from pytensor.tensor.rewriting.basic import topo_constant_folding

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.parallel import blocks
from bayescheck.core.progress import stage
from bayescheck.inference.targets.at_once import at_once, by_inverse

CELLS_A_ROW = 8  # that NumPy works through in the time of one row of a built-in likelihood
CALL_COST = 4000  # rows that take as long as one call from Python
MOST_LOOPS = 12  # operations that NumPy cannot do for all points at once
TILE_CELLS = 2**21
# What a point that is too extreme raises, in place of a density of zero.
EXTREME = (np.linalg.LinAlgError, ArithmeticError, IndexError, ValueError, AssertionError)

# Operations that PyTensor would run by a Python call for each element.
IN_NUMPY: dict[type, Callable[..., Any]] = {
    ps.Softplus: lambda x: pt.maximum(x, 0) + pt.log1p(pt.exp(-pt.abs(x))),
    ps.Log1mexp: lambda x: pt.where(x < -0.7, pt.log1p(-pt.exp(x)), pt.log(-pt.expm1(x))),
    ps.Clip: lambda x, lower, upper: pt.minimum(pt.maximum(x, lower), upper),
    ps.Second: lambda shaped, x: pt.where(pt.eq(shaped, 0), x, x),
    ps.Identity: lambda x: x,
}


class Batch:
    """From points (point, coordinate) to the `simplified` vector of each; NaN where it fails."""

    def __init__(self, point: Any, output: Any, example: Floats) -> None:
        cells, points = cells_of(output), pt.tensor(shape=(None, len(example)), dtype="float64")
        suits = cells <= limits.INTERPRETED_CELLS and not has_loop(output)
        made = (
            vectorised(in_numpy(output), {point: points}, np.tile(example, (2, 1)))
            if suits
            else None
        )
        self.interpreted = bool(made)
        if made:
            self._evaluate, loops = made
            self.cost = 10 + cells // CELLS_A_ROW + len(loops) * CALL_COST // 4
            self._tile = max(TILE_CELLS // cells, 4)
        else:
            with stage("Compiling the model"), pytensor.config.change_flags(numba__fastmath=False):
                one = pm.compile([point], output, on_unused_input="ignore", trust_input=True)
                one(example)
            self._evaluate = lambda points: np.array([one(row).copy() for row in points])
            self.cost, self._tile = CALL_COST + cells // (4 * CELLS_A_ROW), 1024
        with np.errstate(all="ignore"):  # an error here is the model's own, so it is not caught
            self.width = self._evaluate(example[None]).shape[-1]

    @np.errstate(all="ignore")
    def __call__(self, points: Floats) -> Floats:
        points, values = np.ascontiguousarray(points), np.full((len(points), self.width), np.nan)
        pending = [range(len(points))[tile] for tile in blocks(len(points), self._tile)]
        while pending:
            rows = pending.pop()
            try:
                values[rows.start : rows.stop] = self._evaluate(points[rows.start : rows.stop])
            except EXTREME:
                pending += [rows[: len(rows) // 2], rows[len(rows) // 2 :]] * (len(rows) > 1)
        return values


class Vectorised(NamedTuple):
    function: Callable[..., Floats]
    loops: Sequence[Any]  # the variables that take a Python call for each point


@np.errstate(all="ignore")
def vectorised(output: Any, batched: Mapping[Any, Any], *example: Floats) -> Vectorised | None:
    """A function of the `batched` inputs, each in place of its key, if NumPy suits the graph."""
    try:
        many = vectorize_graph(output, batched)
        many = rewrite_graph(many, include=("merge",), custom_rewrite=topo_constant_folding)
        many = rewrite_graph(many, include=(), custom_rewrite=in2out(_bare, at_once))
        if len(loops := [v for v in ancestors([many]) if _loops(v.owner_op)]) > MOST_LOOPS:
            return None
        inputs, plain = list(batched.values()), Mode(linker="py", optimizer=None)
        function = pytensor.function(inputs, many, mode=plain, on_unused_input="ignore")
        function(*example)
    except NotImplementedError, TypeError, ValueError:  # not every operation can be vectorised
        return None
    return Vectorised(function, loops)


def has_loop(output: Any) -> bool:
    return any(isinstance(op, Scan) for op in _ops(output))


def in_numpy(output: Any) -> Any:
    return rewrite_graph(output, include=(), custom_rewrite=in2out(_as_ufuncs, by_inverse))


def simplified(output: Any) -> Any:
    """With the data as constants, and rewritten to be stable, as compiling would leave it."""
    shared = (v for v in graph_inputs([output]) if isinstance(v, SharedVariable))
    data = {v: v.type.filter_variable(pt.constant(v.get_value())) for v in shared}
    return rewrite_graph(
        graph_replace(output, data) if data else output,
        include=(
            *("inline_ofg_expansion", "lower_xtensor", "canonicalize", "stabilize", "specialize"),
            *("local_check_parameter_to_ninf_switch", "local_useless_unbatched_blockwise"),
        ),
        # Multiplying out (a - 1) * log(0) would make it undefined.
        exclude=("cxx_only", "BlasOpt", "local_pow_to_nested_squaring", "local_greedy_distributor"),
    )


def magnitude(total: Any) -> Any:
    """A sum with each of its terms made positive, which bounds what rounding can do to it."""

    @cache
    def of(value: Any) -> Any:
        if not value.owner:
            return pt.abs(value)
        op, parts = value.owner.op, value.owner.inputs
        kind = op.scalar_op if isinstance(op, Elemwise) else op
        if isinstance(kind, ps.Add | ps.Sub | ps.Neg):
            return reduce(pt.add, map(of, parts))
        if isinstance(kind, ps.Mul) and sum(not isinstance(p, Constant) for p in parts) == 1:
            return reduce(pt.mul, map(of, parts))
        if isinstance(kind, ps.Switch):
            return pt.where(parts[0], of(parts[1]), of(parts[2]))
        if isinstance(kind, Sum | DimShuffle | MakeVector) and value.dtype == "float64":
            return op(*map(of, parts))
        return pt.abs(value)

    return of(total)


def cells_of(output: Any) -> int:
    """About how many numbers are computed for one point."""
    arrays = [v for v in ancestors([output]) if isinstance(v.type, pt.TensorType)]
    longest = max(
        (max(v.data.shape, default=1) for v in arrays if isinstance(v, Constant)), default=1
    )
    sizes = (prod(n or longest for n in v.type.shape[:2]) for v in arrays if v.owner)
    return 1 + sum(min(size, 100 * longest + 10_000) for size in sizes)


def _ops(output: Any) -> list[Any]:
    return [variable.owner.op for variable in ancestors([output]) if variable.owner]


def _loops(op: Any) -> bool:
    """Whether it would be run by a Python call for each point."""
    return type(op) is Blockwise and not (
        op.gufunc_spec or getattr(op.core_op, "gufunc_spec", None)
    )


@node_rewriter([Elemwise, OpFromGraph])
def _as_ufuncs(_: FunctionGraph, node: Any) -> list[Any] | None:
    if isinstance(node.op, OpFromGraph):
        return inline_ofg_node(node)
    build = IN_NUMPY.get(type(node.op.scalar_op))
    return [build(*node.inputs).astype(node.outputs[0].dtype)] if build else None


class _Bare(Elemwise):
    """NumPy's function alone. On a few points, PyTensor's checks take longer than that does."""

    def perform(self, node: Any, inputs: Sequence[Floats], outputs: Sequence[list[Any]]) -> None:
        outputs[0][0] = np.asarray(self.nfunc(*inputs), node.outputs[0].dtype)


@node_rewriter([Elemwise])
def _bare(_: FunctionGraph, node: Any) -> list[Any] | None:
    op = node.op
    if type(op) is not Elemwise or not op.nfunc_spec or op.nfunc_spec[1:] != (len(node.inputs), 1):
        return None
    # NumPy would take the log of a small integer in half precision.
    exact = node.inputs[0].dtype in ("float64", node.outputs[0].dtype)
    return [_Bare(op.scalar_op, nfunc_spec=op.nfunc_spec)(*node.inputs)] if exact else None
