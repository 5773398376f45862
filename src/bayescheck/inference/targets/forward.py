"""Graphs of a model's variables, evaluated or drawn for many values of their parents."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph import ancestors, vectorize_graph
from pytensor.tensor.random.op import RNGConsumerOp

from bayescheck.core.precision import precision


@precision()
@np.errstate(all="ignore")
def forward(
    outputs: Sequence[Any], given: Mapping[Any, np.ndarray], count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Arrays (draw, ...), all at once; or one at a time, if a distribution cannot be resized."""
    read = list(ancestors(outputs, blockers=list(given)))
    parents = {v: np.asarray(given[v], v.dtype) for v in read if v in given}
    drawn = [v for v in read if v not in given and _is_random(v)]
    # These have no random parent, from which to inherit a batch of draws.
    orphans = [v for v in drawn if {*parents, *drawn}.isdisjoint(ancestors(v.owner.inputs))]
    options = {"mode": "FAST_COMPILE", "random_seed": int(rng.integers(2**63))}
    try:
        batched = {v: pt.constant(values) for v, values in parents.items()}
        batched |= {v: change_dist_size(v, count, expand=True) for v in orphans}
        results = pm.compile([], vectorize_graph(list(outputs), batched), **options)()
    except AttributeError, NotImplementedError, TypeError, ValueError:  # the first, by pymc.dims
        one = pm.compile(list(parents), list(outputs), **options)
        rows = [one(*(values[draw] for values in parents.values())) for draw in range(count)]
        return list(map(np.array, zip(*rows, strict=True)))
    return [  # one that reads no parent is the same in every draw
        np.broadcast_to(result, (count, *result.shape[result.ndim - output.ndim :]))
        for output, result in zip(outputs, results, strict=True)
    ]


def _is_random(variable: Any) -> bool:
    return isinstance(variable.owner_op, RNGConsumerOp) and hasattr(variable.type, "dtype")
