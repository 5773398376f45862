"""Refuse what JAGS would refuse: undefined parents, invalid parameters, impossible data."""

import numpy as np

from bayescheck.core.arrays import Booleans
from bayescheck.jags.distributions import ALIASES, DISTRIBUTIONS
from bayescheck.jags.evaluate import Evaluator, Read
from bayescheck.jags.functions import shape_of, size
from bayescheck.jags.nodes import Block
from bayescheck.jags.syntax import Call, Expr, Name, walk
from bayescheck.jags.unroll import fitted

# At these ends of the support the density is zero or infinite, unless a parameter has this value.
SHAPED_ENDS: dict[str, list[tuple[float, int, float]]] = {
    "dbeta": [(0, 0, 1), (1, 1, 1)],
    "dchisqr": [(0, 0, 2)],
    "dgamma": [(0, 0, 1)],
    "dlnorm": [(0, 0, np.nan)],
    "dweib": [(0, 0, 1)],
}


def validate(scope: Evaluator, blocks: list[Block]) -> None:
    for block in blocks:
        for expression in block.relation.inputs:
            for read in scope.reads(expression, block.counters):
                _parents_exist(read)
                _categories_fit(scope, read, blocks)
            for part in walk(expression):
                if isinstance(part, Call) and part.name == "interp.lin":
                    _increasing(scope, part.arguments[1], block)
        if block.is_constraint:
            _constraint(scope, block)
        elif block.relation.stochastic:
            _parameters(scope, block)
            _bounds(scope, block)
            if block.observed:
                _support(scope, block)
        else:
            fitted(block, scope.value(block.relation.value, block.counters))


def _parents_exist(read: Read) -> None:
    missing = ~(read.array.known | read.array.defined)[read.positions]
    missing = missing.all(axis=tuple(axis + 1 for axis in read.unknown_axes), keepdims=True)
    if missing.any():
        position = int(read.positions[np.broadcast_to(missing, read.positions.shape)][0])
        label = read.array.label(position)
        problem = f"{label} has no value in the data, and no relation defines it"
        raise read.name.source.error(problem, (read.array.name, position))


def _categories_fit(scope: Evaluator, read: Read, blocks: list[Block]) -> None:
    """An index that is drawn from dcat must not have more categories than the axis has places."""
    for axis in read.unknown_axes:
        index, length = read.name.indices[axis], read.array.shape[axis]
        drawn = [b for b in blocks if isinstance(index, Name) and b.array.name == index.name]
        if drawn and all(b.relation.stochastic and b.call.name == "dcat" for b in drawn):
            reach = min(shape_of(scope.parameters(block)[0])[0] for block in drawn)
            if reach > length:
                problem = f"index {reach} can be drawn, which is out of the range 1:{length}"
                raise read.name.source.error(f"in {read.name.source.text}, {problem}")


def _increasing(scope: Evaluator, points: Expr, block: Block) -> None:
    if (np.diff(scope.ranked(points, block.counters, 1)) <= 0).any():
        raise points.source.error(f"the points {points.source.text} must increase")


def _parameters(scope: Evaluator, block: Block) -> None:
    family, values = block.family, scope.parameters(block)
    drawn = scope.value(block.call.arguments[0], block.counters) if family.rank else np.zeros(1)
    fitted(block, drawn)
    width = (*block.positions.shape, 1)[1]
    for (name, domain), argument, value in zip(
        family.domains.items(), block.call.arguments, values, strict=True
    ):
        if domain.rank == 2 and shape_of(value) != (width, width):
            problem = f"{argument.source.text} is {size(value)}, but must be {width} x {width}"
            raise argument.source.error(problem)
        if (wrong := scope.known(argument, block.counters) & ~domain.holds(value)).any():
            row = int(wrong.argmax())
            instead = "" if domain.rank else f", not {value[row % len(value)]:g}"
            problem = f"the {name} of {block.call.name} must be {domain.wording}{instead}"
            cell = scope.blame(argument, block.counters, wrong)
            raise argument.source.error(f"for {_label(block, wrong)}, {problem}", cell)
    if family is DISTRIBUTIONS["dnormmix"] and len(set(map(shape_of, values))) > 1:
        raise block.call.source.error("dnormmix needs three vectors of one length")
    if family is DISTRIBUTIONS["dwish"] and not (values[1] >= width).all():
        raise block.call.source.error(f"dwish needs fixed degrees of freedom, at least {width}")


def _bounds(scope: Evaluator, block: Block) -> None:
    bounds = block.relation.bounds
    fixed = all(scope.known(a, block.counters).all() for a in block.call.arguments)
    if bounds and bounds.letter == "I" and not fixed:
        raise bounds.source.error(
            "I(,) is ambiguous when the parameters are unknown; "
            "write T(,) for truncation, or use dinterval for censoring"
        )
    lower, upper = scope.limits(block)
    if (empty := lower > upper if block.family.discrete else lower >= upper).any():
        source = (bounds or block.call).source
        raise source.error(f"{source.text} leaves no value for {_label(block, empty)} to take")


def _support(scope: Evaluator, block: Block) -> None:
    values = block.array.values[block.elements]
    lower, upper = scope.limits(block)
    wrong = (values < lower[:, None]) | (values > upper[:, None]) | np.isinf(values)
    if block.family.discrete:
        wrong |= values != values.round()
    if block.call.name == "dmulti":
        wrong |= (abs(values.sum(axis=1) - scope.parameters(block)[1]) > 0)[:, None]
    for end, place, power in SHAPED_ENDS.get(ALIASES.get(block.call.name, block.call.name), ()):
        wrong |= (values == end) & (scope.parameters(block)[place] != power)[:, None]
    _refuse_values(block, wrong)


def _constraint(scope: Evaluator, block: Block) -> None:
    values = block.array.values[block.positions]
    actual = fitted(block, scope.value(block.call, block.counters))
    wrong = scope.known(block.call, block.counters) & ~np.isclose(values, actual, 1e-12, 0)
    second = block.call.arguments[-1]
    if block.call.name == "dinterval":
        points = scope.ranked(second, block.counters, 1)
        if (np.diff(points) < 0).any():
            raise second.source.error(f"the cut points {second.source.text} must increase")
        wrong |= ~np.isin(values, np.arange(points.shape[1] + 1))
    elif block.call.name == "dround":
        units = values * 10.0 ** scope.integers(second, block.counters)[:, 0]
        wrong |= ~np.isclose(units, units.round(), 1e-12, 0)
    _refuse_values(block, wrong[:, None])


def _refuse_values(block: Block, wrong: Booleans) -> None:
    if wrong.any():
        position, bounds = block.elements[wrong][0], block.relation.bounds
        given = f"{block.array.label(position)} is {block.array.values[position]:g}"
        written = block.call.source.text + (f" {bounds.source.text}" if bounds else "")
        cell = block.array.name, int(position)
        raise block.call.source.error(f"{given}, which {written} cannot produce", cell)


def _label(block: Block, rows: Booleans) -> str:
    return block.array.label(block.elements[rows.argmax(), 0])
