"""Deterministic blocks that feed on their own earlier rows, as one `scan` of any length.

Step s computes the rows of level s in every block, and the state holds the last few steps. A block
with too few rows at some level is padded with rows that read nothing and are never read.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate

import numpy as np
import pytensor
import pytensor.tensor as pt

from bayescheck.core.arrays import Integers
from bayescheck.jags.edges import Value
from bayescheck.jags.functions import STRUCTURAL, is_single, reshape, shape_of
from bayescheck.jags.nodes import Block, groups
from bayescheck.jags.symbolic import Symbolic
from bayescheck.jags.syntax import Call, Expr, Name

type Step = Callable[[Sequence[Value], Value], Value]  # of this step's inputs, and the state


class Recursion:
    def __init__(self, scope: Symbolic, levels: Mapping[Block, Integers]) -> None:
        self.levels = levels
        self.steps = 1 + max(level.max() for level in levels.values())
        self.scope = scope.given({block: np.zeros(block.positions.shape) for block in levels})
        self.schedules = {block: self._schedule(level) for block, level in levels.items()}
        widths = [rows.shape[1] * block.elements.shape[1] for block, rows in self.schedules.items()]
        self.width = sum(widths)
        # Where each element lands in the flattened (step, column) table; -1 if it is not ours.
        self.cells = {block.array: np.full(block.array.values.size, -1) for block in levels}
        for (block, rows), left in zip(
            self.schedules.items(), accumulate([0, *widths]), strict=False
        ):
            step, slot = np.nonzero(rows >= 0)
            size = block.elements.shape[1]
            cells = (step * self.width + left + slot * size)[:, None] + np.arange(size)
            self.cells[block.array][block.elements[rows[step, slot]]] = cells
        self.sequences: list[Value] = []
        self.memory = 1  # steps

    def _schedule(self, level: Integers) -> Integers:
        """The rows to compute at each step, padded with -1."""
        rows = np.full((self.steps, np.bincount(level).max()), -1)
        for together in groups(level):
            rows[level[together[0]], : len(together)] = together
        return rows

    def run(self) -> dict[Block, Value]:
        parts = [self._step(block, block.relation.value) for block in self.levels]

        def step(*arguments: Value) -> tuple[Value, Value]:
            *inputs, state = arguments
            new = pt.concatenate([part(inputs, state).ravel() for part in parts])
            return pt.specify_shape(pt.concatenate([state[self.width :], new]), start.shape), new

        start = np.zeros(self.memory * self.width)
        _, table = pytensor.scan(step, self.sequences, [start, None], return_updates=False)
        return {
            block: table.ravel()[self.scope.tensor(self.cells[block.array][block.positions])]
            for block in self.levels
        }

    def _step(self, block: Block, expression: Expr) -> Step:
        reads = list(self.scope.reads(expression, block.counters))
        ours = [
            r
            for r in reads
            if r.array in self.cells and self.cells[r.array][r.positions].max() >= 0
        ]
        if not ours:
            return self._input(block, self.scope.value(expression, block.counters))
        if isinstance(expression, Call) and expression.name not in STRUCTURAL:
            parts = [self._step(block, argument) for argument in expression.arguments]
            return lambda *at: self.scope.apply(expression, [part(*at) for part in parts])
        if not isinstance(expression, Name) or reads[-1].unknown_axes:
            raise expression.source.error(
                f"{expression.source.text} is not supported in a recursion"
            )

        outside = self.scope.value(expression, block.counters)
        cells = self.cells[ours[0].array][ours[0].elements]
        back = np.where(cells < 0, 0, self.levels[block][:, None] * self.width - cells)
        self.memory = max(self.memory, -(-back.max() // self.width))
        distance = self._input(block, reshape(back, shape_of(outside)))
        other = self._input(block, outside)

        def read(inputs: Sequence[Value], state: Value) -> Value:
            back = distance(inputs, state)
            return pt.where(back > 0, state[-back], other(inputs, state))

        return read

    def _input(self, block: Block, value: Value) -> Step:
        """Hand each step its rows of a value. `where` keeps the padding out of the gradient."""
        rows, shape = self.schedules[block], shape_of(value)
        index = np.zeros_like(rows) if is_single(value) else rows.clip(0)
        table = self.scope.tensor(value)[self.scope.tensor(index)]
        real = self.scope.tensor(rows)[:, :, *[None] * len(shape)] >= 0
        self.sequences.append(
            pt.specify_shape(pt.where(real, table, 0), (None, *index.shape[1:], *shape))
        )
        number = len(self.sequences) - 1
        return lambda inputs, _: inputs[number]
