"""Relations and data to blocks: run the loops, size the arrays, work out what the data fixes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod

import numpy as np
import pymc as pm

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.jags.distributions import CONSTRAINTS, DISTRIBUTIONS, UNBOUNDED, distribution
from bayescheck.jags.evaluate import Evaluator, Unresolved
from bayescheck.jags.functions import INTERPRETED, check, shape_of, size
from bayescheck.jags.nodes import Array, Block, Counters, groups
from bayescheck.jags.padding import padded
from bayescheck.jags.syntax import Call, Name, Number, Relation, Script, Span, walk


def unroll(program: Script, data: Mapping[str, Floats]) -> tuple[dict[str, Array], list[Block]]:
    """The arrays, and the blocks that are observed or unknown. Constants are in the arrays."""
    for relation in program.data + program.model:
        _check_names(relation)
    scope = Evaluator(
        {name: Array(name, x.shape or (1,), x.astype(float).ravel()) for name, x in data.items()}
    )
    declared = {name.name: name for name in program.declarations}
    for block in _simulate(scope, _resolve(scope, program.data, declared)):
        target = block.relation.target.source
        raise target.error(f"{target.text} cannot be computed from the data")
    for array in scope.arrays.values():
        array.defined[:] = False
    blocks = _resolve(scope, program.model, declared)
    blocks = [part for block in blocks for part in _without_structural_zeros(scope, block)]
    _fold(scope, [block for block in blocks if not block.relation.stochastic])
    return scope.arrays, [part for block in blocks for part in _by_knowledge(block)]


def _simulate(scope: Evaluator, blocks: list[Block]) -> list[Block]:
    """Draw a data block's random rows, each once its parents are known. Returns what is left."""
    rng, random = np.random.default_rng(0), [block for block in blocks if block.relation.stochastic]
    while drawn := [part for block in random if (part := _computable(scope, block))]:
        for block in drawn:
            if block.relation.bounds or block.is_constraint:
                raise block.call.source.error("a data block cannot truncate or constrain its draws")
            shape = (len(block), *(block.positions.shape[1:] or (1,) * block.family.rank))
            parameters = scope.parameters(block)
            for domain, value in zip(block.family.domains.values(), parameters, strict=True):
                if not domain.holds(value).all():
                    raise block.call.source.error(f"a parameter here must be {domain.wording}")
            values = pm.draw(block.family.dist(parameters, shape=shape), 1, rng, mode=INTERPRETED)
            block.array.fix(block.positions, values.reshape(block.positions.shape))
        _fold(scope, [block for block in blocks if not block.relation.stochastic])
    return [block for block in blocks if not block.array.known[block.positions].all()]


def _check_names(relation: Relation) -> None:
    if relation.stochastic and isinstance(call := relation.value, Call):
        if relation.bounds and (call.name in UNBOUNDED or distribution(call).rank):
            raise relation.bounds.source.error(f"{call.name} cannot be truncated")
        (check if call.name in CONSTRAINTS else distribution)(call)
    for root in (relation.target, *relation.inputs, *(over for _, over in relation.loops)):
        for part in walk(root):
            if isinstance(part, Call):
                check(part)


def _resolve(
    scope: Evaluator, relations: tuple[Relation, ...], declared: dict[str, Name]
) -> list[Block]:
    """Statements come in any order, so try each array in turn until all are placed."""
    waiting: dict[str, list[Relation]] = {name: [] for name in declared if name in scope.arrays}
    for relation in relations:
        waiting.setdefault(relation.target.name, []).append(padded(relation))
    blocks: list[Block] = []
    while waiting:
        errors = {}
        before = len(waiting)
        for name in list(waiting):
            try:
                if name in declared:
                    _declare(scope, declared[name])
                blocks += _place(scope, waiting[name])
                del waiting[name]
            except Unresolved as error:
                errors[name] = error
        folded = _fold(scope, [block for block in blocks if not block.relation.stochastic])
        if len(waiting) == before and not folded:
            if not any(waiting.values()):  # declared in terms of the other block's constants
                break
            raise _root_cause(errors, waiting)
    return [b for b in blocks if b.relation.stochastic or not b.array.known[b.positions].all()]


def _root_cause(errors: dict[str, Unresolved], waiting: dict[str, list[Relation]]) -> Exception:
    """Prefer the error that does not merely wait on another."""
    for error in errors.values():
        if error.name not in waiting:
            return error
    for name, error in errors.items():
        if error.name == name and any(relation.stochastic for relation in waiting[name]):
            problem = f"{name} is not in the data, so its size cannot be found"
            return waiting[name][0].target.source.error(problem, (name, 0))
    first = next(relations[0] for relations in waiting.values() if relations).target
    return first.source.error(
        f"the size of {first.name} cannot be found: {', '.join(waiting)} may form a cycle"
    )


def _declare(scope: Evaluator, name: Name) -> None:
    if None in name.indices:
        raise name.source.error(f"the declaration {name.source.text} needs a size for each axis")
    shape = tuple(int(scope.integers(index, {})[0, 0]) for index in name.indices if index) or (1,)
    if min(shape) < 1:
        raise name.source.error(f"the declaration {name.source.text} has no elements")
    array = scope.arrays.setdefault(name.name, _empty(name, shape))
    if [n for n in array.shape if n != 1] != [n for n in shape if n != 1]:
        given = size(array.values.reshape(1, *array.shape))
        raise name.source.error(f"{name.source.text} is declared, but the data gives {given}")
    array.shape = shape


def _empty(name: Name, shape: tuple[int, ...]) -> Array:
    _within_reason(prod(shape), name.source)
    return Array(name.name, shape, np.full(prod(shape), np.nan))


def _within_reason(count: int, source: Span) -> None:
    if count > limits.JAGS_NODES:
        raise source.error(
            f"{source.text} makes {count:,} nodes; the limit is {limits.JAGS_NODES:,}"
        )


def _place(scope: Evaluator, relations: list[Relation]) -> list[Block]:
    """Find the elements that each of one array's relations defines."""
    pieces = [(relation, rows) for relation in relations for rows in _rows(scope, relation)]
    for relation, counters in pieces:
        for index in filter(None, relation.target.indices):
            scope.integers(index, counters)
    if pieces and (name := relations[0].target).name not in scope.arrays:
        extents = [_extent(scope, *piece) for piece in pieces]
        rank = len(extents[0])  # a relation of any other rank is refused when it is located
        shape = np.max([extent for extent in extents if len(extent) == rank], axis=0)
        scope.arrays[name.name] = _empty(name, tuple(shape.clip(1).tolist()))
    return [_define(scope, *piece) for piece in pieces]


def _rows(scope: Evaluator, relation: Relation) -> Iterator[Counters]:
    """Run the loops, and part the rows so that each range has one length in each part."""
    counters: Counters = {}
    count = 1
    for counter, over in relation.loops:
        if isinstance(over, Call) and over.name == ":":
            start, lengths = _range(scope, over, counters, count)
            _within_reason(total := int(lengths.sum()), over.source)
            values = np.arange(total) + np.repeat(start + lengths - lengths.cumsum(), lengths)
        else:
            table = scope.integers(over, counters)
            lengths = np.full(count, table.shape[1])
            values = np.broadcast_to(table, (count, table.shape[1])).ravel()
        counters = {name: np.repeat(outer, lengths) for name, outer in counters.items()}
        counters[counter], count = values, len(values)
        if count == 0:
            return
    parts = [part for root in (relation.target, *relation.inputs) for part in walk(root)]
    ranges = [part for part in parts if isinstance(part, Call) and part.name == ":"]
    spans = [_range(scope, span, counters, count)[1] for span in ranges]
    ragged = [lengths for lengths in spans if (lengths != lengths[0]).any()]
    for rows in groups(np.column_stack(ragged)) if ragged else [np.arange(count)]:
        yield {name: values[rows] for name, values in counters.items()}


def _range(scope: Evaluator, span: Call, counters: Counters, count: int) -> tuple[np.ndarray, ...]:
    """Where `a:b` starts in each row, and its length."""
    for end in span.arguments:
        scope.ranked(end, counters, 0)
    start, stop = (np.resize(scope.integers(end, counters), count) for end in span.arguments)
    return start, (stop - start + 1).clip(0)


def _extent(scope: Evaluator, relation: Relation, counters: Counters) -> tuple[int, ...]:
    """The least size of an array that holds what a relation defines."""
    indices = relation.target.indices
    if indices and None not in indices:
        return tuple(int(scope.integers(index, counters).max()) for index in indices if index)
    shape = _result_shape(scope, relation, counters)
    lengths, extent = iter(shape), []
    for index in indices:
        chosen = scope.integers(index, counters) if index else None
        length = next(lengths, 1) if chosen is None or chosen.shape[1] > 1 else 1
        extent.append(length if chosen is None else int(chosen.max()))
    return tuple(extent) or shape or (1,)


def _result_shape(scope: Evaluator, relation: Relation, counters: Counters) -> tuple[int, ...]:
    value = relation.value
    if relation.stochastic and isinstance(value, Call):
        if value.name in CONSTRAINTS or distribution(value).rank == 0:
            return ()
        value = value.arguments[0]
    return shape_of(scope.value(value, {name: rows[:1] for name, rows in counters.items()}))


def _define(scope: Evaluator, relation: Relation, counters: Counters) -> Block:
    target = relation.target
    array = scope.arrays[target.name]
    positions = scope.locate(target, counters).positions
    count = max(map(len, counters.values()), default=1)
    shape = [length for length in positions.shape[1:] if length != 1]
    positions = np.broadcast_to(positions.reshape(-1, *shape), (count, *shape))
    times = np.bincount(positions.ravel(), minlength=array.values.size) + array.defined
    if (times > 1).any():
        raise target.source.error(f"{array.label(int(times.argmax()))} is defined twice")
    if not relation.stochastic and (given := array.known[positions]).any():
        position = int(positions[given][0])
        problem = f"{array.label(position)} is defined with <-, so it cannot also be in the data"
        raise target.source.error(problem, (array.name, position))
    array.defined[positions] = True
    block = Block(relation, counters, array, positions)
    if block.is_constraint and not array.known[positions].any():  # then it is only a function
        block = replace(block, relation=replace(relation, stochastic=False))
    return block.take(np.argsort(block.elements[:, 0]))


def _fold(scope: Evaluator, blocks: list[Block]) -> bool:
    """Compute the deterministic rows that rest on data alone, and say whether there were any."""
    folded = False
    while True:
        ready = [part for block in blocks if (part := _computable(scope, block))]
        for block in ready:
            value = scope.value(block.relation.value, block.counters)
            block.array.fix(block.positions, fitted(block, value))
        if not ready:
            return folded
        folded = True


def _computable(scope: Evaluator, block: Block) -> Block | None:
    rows = ~block.array.known[block.elements[:, 0]]
    try:
        if rows.any():
            rows &= scope.known(block.relation.value, block.counters)
    except Unresolved:
        return None
    return block.take(rows) if rows.any() else None


def fitted(block: Block, value: Floats) -> Floats:
    """A value for a block, once it is seen to have the shape of the left-hand side."""
    if shape_of(value) != block.positions.shape[1:]:
        target = block.relation.target.source
        raise target.error(f"{target.text} is {size(block.positions)}, but is given {size(value)}")
    return value


def _without_structural_zeros(scope: Evaluator, block: Block) -> Iterator[Block]:
    """Where a Dirichlet's weight is zero its element is zero, and the rest are a Dirichlet."""
    if (
        not block.free
        or block.is_constraint
        or block.family is not DISTRIBUTIONS["ddirch"]
        or not scope.known(block.call.arguments[0], block.counters).all()
        or (weights := fitted(block, scope.value(block.call.arguments[0], block.counters))).min()
        != 0
    ):
        yield block
        return
    weights = np.broadcast_to(weights, block.positions.shape)
    for rows in groups(weights):
        part, row = block.take(rows), weights[rows[0]]
        part.array.fix(part.positions[:, row == 0], 0.0)
        if np.count_nonzero(row) == 1:
            part.array.fix(part.positions[:, row != 0], 1.0)
        else:
            call = replace(block.call, arguments=(Number(row[row != 0], block.call.source),))
            relation = replace(block.relation, value=call)
            yield replace(part, relation=relation, positions=part.positions[:, row != 0])


def _by_knowledge(block: Block) -> Iterator[Block]:
    """Part the observed rows from the unknown ones, and drop the constants."""
    known = block.array.known[block.elements]
    if (partly := known.any(axis=1) & ~known.all(axis=1)).any():
        position = int(block.elements[partly][~known[partly]][0])
        label = block.array.label(position)
        problem = f"{label} is missing, but a multivariate node is observed whole or not at all"
        raise block.relation.target.source.error(problem, (block.array.name, position))
    for part in block.split(known[:, 0]):
        if part.is_constraint and part.free:
            yield replace(part, relation=replace(part.relation, stochastic=False))
        elif part.relation.stochastic or not part.array.known[part.positions.flat[0]]:
            yield part
