"""The value of an expression in all the rows of a loop at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np
import pytensor.tensor as pt

from bayescheck.core.arrays import Booleans, Floats, Integers
from bayescheck.core.errors import InputError
from bayescheck.jags.distributions import Limits
from bayescheck.jags.edges import Value
from bayescheck.jags.functions import FUNCTIONS, STRUCTURAL, is_known, reshape, shape_of, with_rank
from bayescheck.jags.nodes import Array, Block, Counters
from bayescheck.jags.syntax import Call, Cell, Expr, ModelError, Name, Number


class Unresolved(ModelError):
    """Something is needed that another relation may yet supply."""

    def __init__(self, error: ModelError, name: str | None = None) -> None:
        super().__init__(str(error), error.cell)
        self.name = name  # of the array that is missing


@dataclass(frozen=True)
class Read:
    """The elements that each row may read. Under an unknown index, that is the whole axis."""

    name: Name
    array: Array
    positions: Integers  # rows (or 1), then one axis for each of the array's
    unknown_axes: tuple[int, ...]

    @property
    def elements(self) -> Integers:
        return self.positions.reshape(len(self.positions), -1)


class Evaluator:
    """Evaluates with NumPy, giving NaN for what is unknown. Subclasses supply the unknowns."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays = arrays

    def gather(self, array: Array, positions: Integers) -> Value:
        return array.values[positions]

    def tensor(self, value: Value) -> Value:
        """A value, made ready to combine with tensors."""
        return value

    def value(self, expression: Expr, counters: Counters) -> Value:
        """Rows (or 1, if all are alike) first, then the JAGS value's axes."""
        match expression:
            case Number(value):
                return np.array([value], dtype=float)
            case Name(name, ()) if name in counters:
                return _collapse(counters[name]).astype(float)
            case Name():
                return _dropped(self._subset(expression, counters))
            case Call(name) if name in STRUCTURAL:
                return _dropped(self._structural(expression, counters))
            case Call(name, arguments):
                return self.apply(expression, [self.value(a, counters) for a in arguments])

    def apply(self, call: Call, values: list[Value]) -> Value:
        try:
            if not all(map(is_known, values)):
                return _dropped(FUNCTIONS[call.name].apply(pt, *map(self.tensor, values)))
            with np.errstate(all="ignore"):
                return _dropped(FUNCTIONS[call.name].apply(np, *values))
        except (InputError, np.linalg.LinAlgError) as error:
            raise call.source.error(f"in {call.source.text}: {error}") from None

    def parameters(self, block: Block) -> list[Value]:
        """The arguments of a block's distribution."""
        domains = block.family.domains.values()
        return [
            self.ranked(argument, block.counters, domain.rank)
            for argument, domain in zip(block.call.arguments, domains, strict=True)
        ]

    def truncation(self, block: Block) -> Limits:
        bounds = block.relation.bounds
        limits = (bounds.lower, bounds.upper) if bounds else (None, None)
        lower, upper = (limit and self.ranked(limit, block.counters, 0) for limit in limits)
        return lower, upper

    def window(self, block: Block) -> Limits:
        """The interval in which a censored block's values lie, ends included."""
        if (censor := block.censor) is None:
            return None, None
        if censor.call.name == "dround":
            half = 0.5 * 0.1 ** self.ranked(censor.call.arguments[1], censor.counters, 0)
            rounded = censor.array.values[censor.positions]
            return rounded - half, rounded + half
        cuts = self.ranked(censor.call.arguments[1], censor.counters, 1)
        interval = int(censor.array.values[censor.positions[0]])
        lower = cuts[:, interval - 1] if interval > 0 else None
        upper = cuts[:, interval] if interval < shape_of(cuts)[0] else None
        if block.family.discrete:
            return None if lower is None else lower // 1 + 1, None if upper is None else upper // 1
        return lower, upper

    def limits(self, block: Block) -> tuple[Floats, Floats]:
        """What NumPy can tell of the least and greatest value in each row."""
        support = block.family.support(*self.parameters(block))
        lower, upper = np.full(len(block), -np.inf), np.full(len(block), np.inf)
        for least, greatest in (support, self.truncation(block), self.window(block)):
            lower = lower if least is None else np.fmax(lower, least)
            upper = upper if greatest is None else np.fmin(upper, greatest)
        return lower, upper

    def ranked(self, expression: Expr, counters: Counters, rank: int) -> Value:
        value = self.value(expression, counters)
        try:
            return with_rank(value, rank)
        except InputError as error:
            raise expression.source.error(f"{expression.source.text}: {error}") from None

    def reads(self, expression: Expr, counters: Counters) -> Iterator[Read]:
        if isinstance(expression, Name) and (expression.indices or expression.name not in counters):
            for index in filter(None, expression.indices):
                yield from self.reads(index, counters)
            yield self.locate(expression, counters)
        elif isinstance(expression, Call) and expression.name not in ("length", "dim"):
            for argument in expression.arguments:
                yield from self.reads(argument, counters)

    def known(self, expression: Expr, counters: Counters) -> Booleans:
        """The rows in which an expression rests on data alone."""
        rows = np.ones(1, dtype=bool)
        for read in self.reads(expression, counters):
            rows = rows & read.array.known[read.elements].all(axis=1)
        return rows

    def blame(self, expression: Expr, counters: Counters, wrong: Booleans) -> Cell | None:
        """The one element of the data that an expression reads in the first row that is wrong."""
        row = int(wrong.reshape(len(wrong), -1).any(axis=1).argmax())
        cells = {
            (read.array.name, int(position))
            for read in self.reads(expression, counters)
            for position in read.elements[row % len(read.elements)]
            if not read.array.defined[position] or read.array.known[position]
        }
        return cells.pop() if len(cells) == 1 else None

    def integers(self, expression: Expr, counters: Counters) -> Integers:
        """A size, a loop's range or a fixed index, as a matrix of rows."""
        source = expression.source
        if not (known := self.known(expression, counters)).all():
            cell = self.blame(expression, counters, ~known)
            raise Unresolved(source.error(f"{source.text} must be fixed by the data", cell))
        values = self.ranked(expression, counters, 1)
        if (wrong := ~np.isfinite(values) | ~np.isclose(values, values.round(), rtol=0)).any():
            problem = f"{source.text} is {values[wrong][0]:g}, not a whole number"
            raise source.error(problem, self.blame(expression, counters, wrong))
        return values.round().clip(-1e18, 1e18).astype(np.intp)

    def array(self, name: Name) -> Array:
        if name.name not in self.arrays:
            problem = f"{name.name} is not in the data, and the model does not define it"
            raise Unresolved(name.source.error(problem, (name.name, 0)), name.name)
        return self.arrays[name.name]

    def locate(self, name: Name, counters: Counters) -> Read:
        array = self.array(name)
        rank = len(array.shape)
        if name.indices and len(name.indices) != rank:
            problem = f"{name.name} has {rank} dimension{'s' * (rank != 1)}"
            raise name.source.error(f"{name.source.text} does not fit: {problem}")
        positions, unknown_axes = np.zeros((1,) * (rank + 1), dtype=np.intp), []
        for axis, index in enumerate(name.indices or (None,) * rank):
            length = array.shape[axis]
            chosen = np.arange(1, length + 1)[None]
            if index and self.known(index, counters).all():
                chosen = self.integers(index, counters)
                if (outside := (chosen < 1) | (chosen > length)).any():
                    problem = f"index {chosen[outside][0]} is out of the range 1:{length}"
                    cell = self.blame(index, counters, outside)
                    raise index.source.error(f"in {name.source.text}, {problem}", cell)
            elif index:
                unknown_axes.append(axis)
            positions = positions * length + _along(chosen - 1, axis, rank)
        return Read(name, array, positions, tuple(unknown_axes))

    def _subset(self, name: Name, counters: Counters) -> Value:
        read = self.locate(name, counters)
        if not read.unknown_axes:
            shape = [length for length in read.positions.shape[1:] if length != 1]
            return self.gather(read.array, _collapse(read.positions).reshape(-1, *shape))

        # Gather every candidate, then choose among them by the unknown indices.
        candidates = _collapse(read.positions)
        axes = [axis + 1 for axis in read.unknown_axes]
        by_choice = np.moveaxis(candidates, axes, range(-len(axes), 0))
        table = self.gather(read.array, by_choice.ravel()).reshape(
            (-1, *by_choice.shape[-len(axes) :])
        )
        corner = [
            slice(1 if axis in read.unknown_axes else None) for axis in range(len(name.indices))
        ]
        fixed = candidates[:, *corner]
        offsets = np.arange(fixed.size).reshape(fixed.shape)
        indices = {
            axis: _along(self.ranked(index, counters, 1) - 1, axis, len(corner))
            for axis, index in enumerate(name.indices)
            if index and axis in read.unknown_axes
        }
        xp = np if all(map(is_known, [table, *indices.values()])) else pt
        if xp is pt:
            table, offsets = self.tensor(table), self.tensor(offsets)
        valid, choices = np.array(True), []
        for axis, index in indices.items():
            index = index if xp is np else self.tensor(index)
            inside = (index >= 0) & (index < read.array.shape[axis]) & (index % 1 <= 0)
            choices.append(xp.where(inside, index, 0).astype("int64"))
            valid = inside & valid
        return xp.where(valid, table[offsets, *choices], np.nan)

    def _structural(self, call: Call, counters: Counters) -> Value:
        first, *others = call.arguments
        if call.name.endswith(":"):
            start, stop = (self.integers(end, counters)[:, :1] for end in call.arguments)
            if (lengths := stop - start + 1).min() < 1:
                raise call.source.error(f"the range {call.source.text} is empty")
            indices = start + np.arange(
                (_same(lengths, call) if call.name == ":" else lengths).max()
            )
            return 1.0 * (indices <= stop if call.name == "inside :" else np.minimum(indices, stop))
        if call.name == "rep":
            vector, times = self.ranked(first, counters, 1), self.integers(others[0], counters)
            each, times = np.arange(shape_of(vector)[0]), _same(times, call)
            if len(times) not in (1, len(each)) or times.min() < 0 or not times.any():
                raise call.source.error("rep needs one count, or one for each element")
            return vector[:, np.tile(each, times) if len(times) == 1 else np.repeat(each, times)]
        if isinstance(first, Name) and not first.indices and first.name not in counters:
            shape = self.array(first).shape
        else:
            shape = shape_of(Evaluator(self.arrays).value(first, counters)) or (1,)
        return np.array([shape if call.name == "dim" else prod(shape)], dtype=float)


def _dropped(value: Value) -> Value:
    return reshape(value, tuple(length for length in shape_of(value) if length != 1))


def _collapse(rows: Integers) -> Integers:
    return rows[:1] if (rows == rows[:1]).all() else rows


def _same(rows: Integers, call: Call) -> Integers:
    if len(_collapse(rows)) > 1:
        raise call.source.error(f"the length of {call.source.text} may not vary within this loop")
    return rows[0]


def _along(indices: Value, axis: int, rank: int) -> Value:
    """Lay each row's indices along one of `rank` axes, so that the axes' indices broadcast."""
    return indices[:, *(slice(None) if other == axis else None for other in range(rank))]
