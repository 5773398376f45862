"""Where the chains start: at the user's values, or else somewhere moderate and possible."""

from collections.abc import Mapping

import numpy as np
import pymc as pm

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.errors import InputError
from bayescheck.jags import variables
from bayescheck.jags.build import Builder
from bayescheck.jags.evaluate import Evaluator
from bayescheck.jags.functions import INTERPRETED, size
from bayescheck.jags.nodes import Array, Block
from bayescheck.jags.syntax import Call, Name, walk

SWEEPS = 50  # through the blocks of a recursion
AFRESH = 0.05  # the chance that a value which has strayed starts again
TRIES = 2000  # to find discrete values that the data allows


class Start(Evaluator):
    """A value for every node."""

    def __init__(self, builder: Builder, inits: Mapping[str, Floats]) -> None:
        super().__init__(builder.scope.arrays)
        self.builder = builder
        self.values = {a: np.where(a.known, a.values, 1.0) for a in self.arrays.values()}
        self.inits = {
            self.arrays[name]: _fitted(self.arrays[name], value) for name, value in inits.items()
        }
        blocks = [block for block in builder.plan.order if not block.observed]
        self.sorted = {
            argument.name
            for block in builder.plan.order
            for root in block.relation.inputs
            for call in walk(root)
            if isinstance(call, Call) and call.name == "sort"
            for argument in call.arguments
            if isinstance(argument, Name)
        }
        with np.errstate(all="ignore"):
            for _ in range(SWEEPS if builder.plan.tied or builder.plan.recursions else 1):
                if not sum(map(self._update, blocks)):
                    break
            for block in builder.free:
                self._check(block)
            if any(block.family.discrete for block in builder.free) or any(
                block.is_constraint for block in builder.plan.order
            ):
                self._search()

    def gather(self, array: Array, positions: Integers) -> Floats:
        return self.values[array][positions]

    def of(self, block: Block) -> np.ndarray:
        values = self.gather(block.array, block.positions).reshape(variables.shape(block))
        return values.astype(int if block.family.discrete else float)

    def _update(self, block: Block) -> bool:
        """Set a block from its parents, and say whether that changed it."""
        before = self.gather(block.array, block.positions)
        if block.free:
            value = self._moderate(block)
            if block.array in self.inits:
                given = self.inits[block.array][block.positions]
                value = np.where(np.isnan(given), value, given)
        else:
            value = self.value(block.relation.value, block.counters)
        self.values[block.array][block.positions] = value
        return not np.allclose(before, value, equal_nan=True)

    def _moderate(self, block: Block) -> Floats:
        value = np.nan_to_num(
            block.family.start(*self.parameters(block)), nan=1, posinf=1, neginf=1
        )
        if block.family.rank:
            return value.reshape(-1, *block.positions.shape[1:])
        lower, upper = self.limits(block)
        if block.family.discrete:
            return np.clip(value, np.ceil(lower), np.floor(upper))
        if block.array.name in self.sorted:  # ties would give ordered categories no probability
            value = value + block.positions - block.array.values.size / 2
        margin = np.minimum(1, (upper - lower) / 2)
        return np.where(
            value <= lower, lower + margin, np.where(value >= upper, upper - margin, value)
        )

    def _check(self, block: Block) -> None:
        values = self.gather(block.array, block.elements)
        lower, upper = (end[:, None] for end in self.limits(block))
        if block.family.discrete:
            inside = (lower <= values) & (values <= upper) & (values == values.round())
        else:
            inside = (lower < values) & (values < upper) | (block.family.rank == 1) & (values == 1)
        if not inside.all():
            label, value = block.array.label(block.elements[~inside][0]), values[~inside][0]
            problem = f"{label} cannot start at {value:g}; give an initial value inside its support"
            raise block.call.source.error(problem)

    def _search(self) -> None:
        """Redraw the discrete ancestors of impossible rows until there are none."""
        builder, rng = self.builder, np.random.default_rng(0)
        graph, free = builder.graph, builder.free
        blocks = [block for block in builder.plan.order if block.observed or block in free]
        unread = {child for z, s in builder.sums.items() if z not in free for child in s.children}
        blocks = [block for block in blocks if block not in unread]
        with builder.model:
            terms = [variables.log_density(builder.scope, block) for block in blocks]
        density = pm.compile(list(free.values()), terms, mode=INTERPRETED, on_unused_input="ignore")
        discrete = [block for block in free if block.family.discrete and not block.family.rank]
        for _ in range(TRIES):
            results = zip(blocks, density(*map(self.of, free)), strict=True)
            wrong = {block: rows for block, term in results if (rows := ~(term > -np.inf)).any()}
            if not wrong:
                return
            suspect = graph.ancestors([graph.rows(block)[rows] for block, rows in wrong.items()])
            if not sum(self._redraw(block, suspect[graph.rows(block)], rng) for block in discrete):
                break
        block, rows = next(iter(wrong.items()))
        position = int(block.elements[rows][0, 0])
        label = block.array.label(position)
        problem = (
            f"found no start at which {label} is possible; check the data or give initial values"
        )
        raise block.call.source.error(problem, (block.array.name, position))

    def _redraw(self, block: Block, rows: np.ndarray, rng: np.random.Generator) -> int:
        """A bounded value goes anywhere, and a count mostly grows: it must cover what was seen."""
        now = self.gather(block.array, block.positions)
        lower, upper = Evaluator(self.arrays).limits(block)
        bounded = np.isfinite(upper)
        lower = np.ceil(np.where(bounded, lower, np.maximum(lower, 0.75 * now - 1)))
        upper = np.floor(np.where(bounded, upper, np.minimum(2 * now + 1, 1e9)))
        new = lower + np.floor(rng.random(len(block)) * (upper - lower + 1).clip(1))
        new = np.where(rng.random(len(block)) < AFRESH, self._moderate(block), new)
        moved = rows & (rng.random(len(block)) < 0.5)
        self.values[block.array][block.positions[moved]] = new[moved]
        return int(rows.sum())


def _fitted(array: Array, value: Floats) -> Floats:
    if [n for n in value.shape if n != 1] != [n for n in array.shape if n != 1]:
        wanted = size(array.values.reshape(1, *array.shape).squeeze()[None])
        raise InputError(f"the initial value of {array.name} is {size(value[None])}, not {wanted}")
    return value.ravel()
