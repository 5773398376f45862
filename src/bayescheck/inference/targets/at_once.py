"""Operations that PyTensor would run by a Python call for each point, and NumPy can do at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import FunctionGraph
from pytensor.graph.rewriting.basic import node_rewriter
from pytensor.tensor.basic import Join
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.linalg.decomposition.cholesky import Cholesky
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.sort import SortOp
from pytensor.tensor.subtensor import AdvancedIncSubtensor, AdvancedSubtensor, Subtensor
from scipy import sparse


def _join(op: Join, batch: int, *parts: np.ndarray) -> np.ndarray:
    shape = np.broadcast_shapes(*(part.shape[:batch] for part in parts))
    whole = [np.broadcast_to(part, shape + part.shape[batch:]) for part in parts]
    return np.concatenate(whole, batch + op.axis)


def _rows(_: Any, batch: int, table: np.ndarray, *indices: np.ndarray) -> np.ndarray:
    """As in `mu[z]`, where z is unknown."""
    rank = max(index.ndim for index in indices)
    points = (
        axis[..., *[None] * (rank - batch)] for axis in np.ix_(*map(range, table.shape[:batch]))
    )
    padded = (np.expand_dims(i, tuple(range(batch, batch + rank - i.ndim))) for i in indices)
    return table[*points, *padded]


def _scatter(op: Any, batch: int, x: np.ndarray, y: np.ndarray, index: np.ndarray) -> np.ndarray:
    """As in `x[index].inc(y)`, of vectors, where the index is fixed."""
    index, shape = index.ravel(), np.broadcast_shapes(x.shape[:batch], y.shape[:batch])
    if op.set_instead_of_inc:
        whole = np.broadcast_to(x, shape + x.shape[batch:]).copy()
        whole[..., index] = y
        return whole
    entries = np.ones(len(index), x.dtype), (index % x.shape[-1], np.arange(len(index)))
    adding = sparse.csr_array(entries, (x.shape[-1], len(index)))
    rows = np.broadcast_to(y, (*y.shape[:batch], len(index))).reshape(-1, len(index))
    return x + (adding @ rows.T).T.reshape(*y.shape[:batch], -1)


IN_BATCHES: dict[type, Callable[..., np.ndarray]] = {
    Join: _join,
    Subtensor: _rows,
    AdvancedSubtensor: _rows,
    AdvancedIncSubtensor: _scatter,
    SortOp: lambda op, batch, x: np.sort(x, batch + op.axis),
    Cholesky: lambda op, _, matrix: np.linalg.cholesky(matrix, upper=not op.lower),
}


class AtOnce(Blockwise):
    def perform(
        self, node: Any, inputs: Sequence[np.ndarray], outputs: Sequence[list[Any]]
    ) -> None:
        outputs[0][0] = IN_BATCHES[type(self.core_op)](self.core_op, self.batch_ndim(node), *inputs)


@node_rewriter([Blockwise])
def at_once(_: FunctionGraph, node: Any) -> list[Any] | None:
    op, indices = node.op.core_op, node.inputs[1:]
    if type(node.op) is not Blockwise or not (function := IN_BATCHES.get(type(op))):
        return None
    if function is _rows and not (takes_rows(op) and all(i.dtype != "bool" for i in indices)):
        return None
    if function is _scatter and not _scatters_vectors(node):
        return None
    return [AtOnce(op, node.op.signature)(*node.inputs)]


def _scatters_vectors(node: Any) -> bool:
    batch, index = node.op.batch_ndim(node), node.inputs[-1]
    vectors = [variable.ndim - batch for variable in node.inputs] == [1, 1, 1]
    fixed = all(index.type.broadcastable[:batch]) and index.dtype != "bool"
    return vectors and fixed and not node.op.core_op.ignore_duplicates


@node_rewriter([SolveTriangular])
def by_inverse(_: FunctionGraph, node: Any) -> list[Any] | None:
    """One inverse of a multivariate normal's factor then serves every value that is tried."""
    matrix, right = node.inputs
    if node.op.unit_diagonal:
        return None
    solved = pt.linalg.inv((pt.tril if node.op.lower else pt.triu)(matrix)) @ right
    return [pt.specify_shape(solved, node.outputs[0].type.shape)]


def takes_rows(op: Any) -> bool:
    """Whether it indexes the leading axes, each by a number or an array, and no others."""
    if not isinstance(op, Subtensor | AdvancedSubtensor):
        return False
    entries = [entry for entry in op.idx_list if entry != slice(None)]
    return entries == list(op.idx_list[: len(entries)]) == list(range(len(entries)))
