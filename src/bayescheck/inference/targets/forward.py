"""Graphs of a model's variables, evaluated or drawn for many values of their parents."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import ancestors, clone_replace, vectorize_graph
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.tensor.random.op import RandomVariable, RNGConsumerOp

from bayescheck.core.precision import precision
from bayescheck.inference.targets.batch import has_loop, in_numpy


@precision()
@np.errstate(all="ignore")
def forward(
    outputs: Sequence[Any], given: Mapping[Any, np.ndarray], count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Arrays (draw, ...), all at once.

    They are made one at a time if the graph has a loop, which repays compiling; or if it cannot be
    vectorised, as with `pymc.dims` or a distribution that draws by rejection.
    """
    read = ancestors(outputs, blockers=list(given))
    parents = {v: _typed(given[v], v.dtype) for v in read if v in given}
    seed, loops = int(rng.integers(2**63)), any(map(has_loop, outputs))
    if not loops:
        with suppress(AttributeError, NotImplementedError, TypeError, ValueError):
            return _at_once(outputs, parents, count, seed)
    with pytensor.config.change_flags(numba__fastmath=False):
        one = pm.compile(list(parents), list(outputs), seed, mode=None if loops else "FAST_COMPILE")
        rows = [one(*(values[draw] for values in parents.values())) for draw in range(count)]
    return list(map(np.array, zip(*rows, strict=True)))


def _typed(values: np.ndarray, dtype: str) -> np.ndarray:
    """Data are broadcast over the draws, and stay so."""
    distinct = values if values.strides[0] else values[:1]
    return np.broadcast_to(np.asarray(distinct, dtype), values.shape)


def _at_once(
    outputs: Sequence[Any], parents: Mapping[Any, np.ndarray], count: int, seed: int
) -> list[np.ndarray]:
    # Rewriting works in place, so it gets a copy that is cut off from the model.
    alike = {v: pt.constant(values[0]) for v, values in parents.items() if not values.strides[0]}
    inputs = {v: v.type.clone(shape=x.shape[1:])() for v, x in parents.items() if v not in alike}
    graphs = clone_replace(list(outputs), inputs | alike, rebuild_strict=False)
    if any(isinstance(v.owner_op, OpFromGraph) and _is_random(v) for v in ancestors(graphs)):
        # Down to the plain generators inside it, with their sizes as numbers.
        steps = ("ShapeOpt", "canonicalize")
        graphs = rewrite_graph(in_numpy(graphs), steps, exclude=["local_greedy_distributor"])
    graphs = in_numpy(graphs)
    batched = {variable: pt.constant(parents[v]) for v, variable in inputs.items()}
    drawn = list(filter(_is_random, ancestors(graphs)))
    # PyMC seeds no generator that two variables share, as those inside a truncation do.
    for node in (v.owner for v in drawn if isinstance(v.owner_op, RandomVariable)):
        node.inputs[0] = pytensor.shared(np.random.default_rng())
    varying = {*batched, *drawn}
    # One with no parent that varies has no batch of draws to inherit.
    orphans = (v for v in drawn if varying.isdisjoint(ancestors(v.owner.inputs)))
    batched |= {v: change_dist_size(v, count, expand=True) for v in orphans}
    results = pm.compile([], vectorize_graph(graphs, batched), seed, mode="FAST_COMPILE")()
    return [  # one that reads no parent is the same in every draw
        np.broadcast_to(result, (count, *result.shape[result.ndim - output.ndim :]))
        for output, result in zip(outputs, results, strict=True)
    ]


def _is_random(variable: Any) -> bool:
    return isinstance(variable.owner_op, RNGConsumerOp) and hasattr(variable.type, "dtype")
