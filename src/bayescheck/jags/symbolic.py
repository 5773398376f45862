"""Expressions as PyTensor graphs, in which each block is one tensor."""

from collections.abc import Callable, Collection, Mapping
from copy import copy
from typing import Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescheck.core.arrays import Integers
from bayescheck.jags.edges import Value
from bayescheck.jags.evaluate import Evaluator
from bayescheck.jags.functions import is_known, is_single
from bayescheck.jags.nodes import Array, Block

LITERAL = 100  # a single row of up to this many numbers is written into the graph


class Symbolic(Evaluator):
    """Must be used inside a PyMC model. `make` builds a block's tensor when it is first read."""

    def __init__(
        self,
        arrays: dict[str, Array],
        blocks: list[Block],
        make: Callable[[Symbolic, Block], Value],
    ) -> None:
        super().__init__(arrays)
        self.blocks, self.make = blocks, make
        self.tensors: dict[Block, Value] = {}
        self.data: dict[tuple, Value] = {}
        # For each element, its block's number (-1 for none) and its place in that block. The
        # extra last element answers for position -1, which stands for no element.
        self.owners = {array: np.full(array.values.size + 1, -1) for array in arrays.values()}
        self.places = {array: np.zeros_like(owner) for array, owner in self.owners.items()}
        for number, block in enumerate(blocks):
            if not block.observed:
                self.owners[block.array][block.positions] = number
                self.places[block.array][block.positions.ravel()] = np.arange(block.positions.size)

    def block(self, block: Block) -> Value:
        if block not in self.tensors:
            self.tensors[block] = self.make(self, block)
        return self.tensors[block]

    def given(self, values: Mapping[Block, Value], downstream: Collection[Block] = ()) -> Self:
        """A scope in which some blocks are replaced, and those downstream are computed afresh."""
        other = copy(self)
        other.tensors = dict(values)
        other.make = lambda _, block: (
            other.value(block.relation.value, block.counters)
            if block in downstream
            else self.block(block)
        )
        return other

    def tensor(self, value: Value, owner: Block | None = None) -> Value:
        """Data goes in `pm.Data`, so that the compiled code serves other data too.

        Equal arrays share one, unless they have an `owner`: each observed variable needs its own.
        """
        if not is_known(value):
            return value
        value = np.array(value, order="C")
        single = value.ndim == 0 or len(value) == 1
        if (single and value.size <= LITERAL) or np.isnan(value).any():
            return pt.constant(value)
        key = (owner, value.dtype, value.shape, value.tobytes())
        if key not in self.data:
            shape = (1 if single else None, *value.shape[1:])
            self.data[key] = pm.Data(f"data#{len(self.data) + 1}", value, shape=shape)
        return self.data[key]

    def gather(self, array: Array, positions: Integers) -> Value:
        owners = self.owners[array][positions]
        constants = np.append(array.values, np.nan)[positions]
        if (owners < 0).all():
            return constants
        sources, index, size = [], np.empty_like(positions), 0
        for number in np.flatnonzero(np.bincount(owners.ravel() + 1)) - 1:
            chosen = owners == number
            if number < 0:
                source, places = np.unique(constants[chosen], return_inverse=True)
                length = len(source)
            else:
                block = self.blocks[number]
                source = self.block(block)
                if np.array_equal(block.positions, positions) and (
                    len(block) == 1 or not is_single(source)
                ):
                    return source
                length = block.elements.shape[1] * (1 if is_single(source) else len(block))
                places = self.places[array][positions[chosen]] % length
            sources.append(source.ravel() if source.ndim > 1 else source)
            index[chosen], size = places + size, size + length
        if all(map(is_known, sources)):
            return np.concatenate(sources)[index]
        joined = pt.concatenate(list(map(self.tensor, sources))) if sources[1:] else sources[0]
        return self._take(joined, index, size)

    def _take(self, vector: Value, index: Integers, size: int) -> Value:
        """vector[index], as a slice where it is one."""
        first, steps = int(index.flat[0]), np.diff(index.ravel())
        if index.size == 1:
            return vector[first][(None,) * index.ndim]
        if steps[0] < 1 or (steps != steps[0]).any():
            taken = vector[self.tensor(index.ravel())]
        elif index.size == size:
            taken = vector
        else:
            taken = vector[
                first : int(index.flat[-1]) + 1 : int(steps[0]) if steps[0] > 1 else None
            ]
        if len(index) == 1:
            return pt.specify_shape(taken, index.size).reshape(index.shape[1:])[None]
        return taken if index.ndim == 1 else taken.reshape((-1, *index.shape[1:]))
