"""Which elements of a graph's inputs each element of its output may depend on.

A sparse boolean matrix (element, coordinate) is carried through the graph, one operation at a time.
One with no rule here is taken to mix everything, so a dependence may be overstated, but not missed.
"""

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.compile.mode import Mode
from pytensor.graph.traversal import toposort
from pytensor.tensor.basic import Alloc, ExtractDiag, Join, MakeVector, Split
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.math import Dot
from pytensor.tensor.shape import Reshape, SpecifyShape
from pytensor.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedSubtensor,
    IncSubtensor,
    Subtensor,
)
from scipy import sparse

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.inference.obstacles import DeclinedError, Obstacle
from bayescheck.inference.targets.at_once import takes_rows

# These only move the elements of their first input.
MOVES = (DimShuffle, Reshape, SpecifyShape, Subtensor, AdvancedSubtensor, Alloc, ExtractDiag)

# An input's place; and elements of the output and of that input, which broadcast. -1 is none.
type Edges = tuple[int, Integers, Integers]


def dependence(inputs: Sequence[Any], output: Any, values: Mapping[Any, Any]) -> sparse.csr_array:
    """The coordinates are those of the input vectors, end to end. `values` give the shapes."""
    ends = np.cumsum([0, *(len(values[vector]) for vector in inputs)])
    identity = sparse.eye_array(ends[-1], dtype=bool, format="csr")
    reads = {vector: identity[ends[i] : ends[i + 1]] for i, vector in enumerate(inputs)}
    for node in toposort([output]):
        moving = [place for place, variable in enumerate(node.inputs) if variable in reads]
        if not moving:
            continue
        arguments = [np.asarray(values[variable]) for variable in node.inputs]
        for result in node.outputs:
            out = _numbered(values[result])
            reads[result] = sparse.csr_array((out.size, ends[-1]), dtype=bool)
            for place, to, source in _edges(result, arguments, moving, out):
                if place in moving:
                    reads[result] += _carried(reads[node.inputs[place]], to, source, out.size)
    return reads[output]


@np.errstate(all="ignore")
def values_of(variables: Sequence[Any], inputs: Mapping[Any, Floats]) -> dict[Any, Any]:
    plain = Mode(linker="py", optimizer=None)
    evaluate = pytensor.function(list(inputs), variables, mode=plain, on_unused_input="ignore")
    return dict(zip(variables, evaluate(*inputs.values()), strict=True))


def _numbered(array: Any) -> Integers:
    return np.arange(np.size(array)).reshape(np.shape(array))


def _carried(
    reads: sparse.csr_array, to: Integers, source: Integers, size: int
) -> sparse.csr_array:
    if np.broadcast(to, source).size > limits.DEPENDENCES:
        raise DeclinedError(Obstacle.ENTANGLED)
    to, source = np.broadcast_arrays(to, source)
    to, source = to[source >= 0], source[source >= 0]
    if np.diff(reads.indptr)[source].sum() > limits.DEPENDENCES:
        raise DeclinedError(Obstacle.ENTANGLED)
    return sparse.csr_array((np.ones(len(to), bool), (to, source)), (size, reads.shape[0])) @ reads


def _edges(
    result: Any, arguments: Sequence[np.ndarray], moving: Sequence[int], out: Integers
) -> Iterator[Edges]:
    op, ids = result.owner_op, list(map(_numbered, arguments))
    core = op.core_op if isinstance(op, Blockwise) else op

    def unless_zero(place: int) -> Any:
        return place in moving or arguments[place] != 0

    if isinstance(op, Elemwise):
        for place in moving:
            used = np.array(True)
            if isinstance(op.scalar_op, ps.Switch) and 0 not in moving:
                used = (arguments[0] != 0) == (place == 1)
            elif isinstance(op.scalar_op, ps.Mul):
                used = np.all(np.broadcast_arrays(*map(unless_zero, range(len(ids)))), axis=0)
            yield place, out, np.where(used, ids[place], -1)
    elif isinstance(op, MOVES) and list(moving) == [0]:
        yield 0, out, _moved(op, [ids[0], *arguments[1:]])
    elif takes_rows(op):
        trailing = (1,) * (ids[0].ndim - len(ids) + 1)  # the indices are unknown
        if 0 in moving:
            yield _any_choice(ids[0], arguments[1:], moving, out)
        yield from ((i, out, ids[i].reshape(ids[i].shape + trailing)) for i in range(1, len(ids)))
    elif isinstance(op, MakeVector):
        yield from ((place, out[place], ids[place]) for place in moving)
    elif isinstance(op, Join):
        ends = np.cumsum([part.shape[op.axis] for part in ids])[:-1]
        yield from zip(range(len(ids)), np.split(out, ends, op.axis), ids, strict=True)
    elif isinstance(op, Split) and list(moving) == [0]:
        yield 0, out, np.split(ids[0], np.cumsum(arguments[1])[:-1], op.axis)[result.index]
    elif isinstance(op, IncSubtensor | AdvancedIncSubtensor) and max(moving) < 2:
        reading = (Subtensor if isinstance(op, IncSubtensor) else AdvancedSubtensor)(op.idx_list)
        yield 0, out, ids[0]
        yield 1, _moved(reading, [out, *arguments[2:]]), ids[1]
    elif isinstance(op, CAReduce):
        yield 0, np.expand_dims(out, op.axis or tuple(range(ids[0].ndim))), ids[0]
    elif isinstance(core, Dot):
        left, right = ids[0][..., None], ids[1][..., None, :, :]
        in_left, in_right = (np.broadcast_to(unless_zero(i), ids[i].shape) for i in (0, 1))
        yield 0, out[..., None, :], np.where(in_right[..., None, :, :], left, -1)
        yield 1, out[..., None, :], np.where(in_left[..., None], right, -1)
    else:  # everything mixes, but for the batches of a Blockwise
        batch = op.batch_ndim(result.owner) if isinstance(op, Blockwise) else 0
        for place in moving:
            source = ids[place].reshape(*ids[place].shape[:batch], 1, -1)
            yield place, out.reshape(*out.shape[:batch], -1, 1), source


def _any_choice(
    table: Integers, indices: Sequence[np.ndarray], moving: Sequence[int], out: Integers
) -> Edges:
    """An unknown index may pick anything along its own axis. Each gets a new, leading one."""
    unknown = [place - 1 for place in moving if place]
    if out.size * prod(table.shape[axis] for axis in unknown) > limits.DEPENDENCES:
        raise DeclinedError(Obstacle.ENTANGLED)
    indices, rank = list(indices), max(index.ndim for index in indices)
    every = np.ix_(*(range(table.shape[axis]) for axis in unknown))
    for axis, choices in zip(unknown, every, strict=True):
        indices[axis] = choices[..., *[None] * rank]
    return 0, out, table[*indices]


def _moved(op: Any, arguments: Sequence[np.ndarray]) -> Integers:
    scalars = isinstance(op, Subtensor)
    constants = [ps.constant(a.item()) if scalars else pt.constant(a) for a in arguments[1:]]
    storage: list[list[Any]] = [[None]]
    op.perform(op.make_node(pt.constant(arguments[0]), *constants), arguments, storage)
    return storage[0][0]
