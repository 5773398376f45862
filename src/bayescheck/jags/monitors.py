"""Which elements of which arrays are reported."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayescheck.core.arrays import Booleans, Integers
from bayescheck.core.errors import InputError, unknown
from bayescheck.jags.evaluate import Evaluator
from bayescheck.jags.nodes import Array, Block
from bayescheck.jags.syntax import Call, Name, parse_name

DEVIANCE = "deviance"


@dataclass(frozen=True)
class Monitor:
    """The smallest grid that holds the chosen elements. Its other positions are -1."""

    array: Array
    positions: Integers
    coords: dict[str, Integers]  # counted from 1

    @classmethod
    def of(cls, array: Array, chosen: Booleans) -> Monitor:
        if array.name in ("chain", "draw"):
            raise InputError(f"rename the node {array.name}: ArviZ uses that name for an axis")
        if chosen.size == 1:
            return cls(array, np.array(0), {})
        axes = [np.unique(along) for along in np.nonzero(chosen.reshape(array.shape))]
        grid = np.ravel_multi_index(np.ix_(*axes), array.shape)
        coords = {f"{array.name}#axis{n}": along + 1 for n, along in enumerate(axes, 1)}
        return cls(array, np.where(chosen[grid], grid, -1), coords)


def by_default(blocks: list[Block]) -> dict[str, Monitor]:
    """The unknown stochastic nodes that are not censored, and the unknown scalars.

    Where an array is sorted, the result takes its place: its own order is arbitrary.
    """
    chosen: dict[Array, Booleans] = {}
    unsorted = set()
    for block in sorted(blocks, key=lambda block: block.relation.target.source.line):
        wanted = block.free or (block.array.values.size == 1 and not block.observed)
        match block.relation.value:
            case Call("sort", (Name(name),)):
                wanted = True
                unsorted.add(name)
        if wanted and not block.censor:
            chosen.setdefault(block.array, np.zeros_like(block.array.known))[block.positions] = True
    return {a.name: Monitor.of(a, mask) for a, mask in chosen.items() if a.name not in unsorted}


def by_name(scope: Evaluator, names: Iterable[str]) -> dict[str, Monitor]:
    chosen: dict[Array, Booleans] = {}
    for text in names:
        try:
            name = parse_name(text)
            if name.name not in scope.arrays:
                raise unknown("node", name.name, [*scope.arrays, DEVIANCE])
            read = scope.locate(name, {})
            if read.unknown_axes:
                raise InputError("its indices must be fixed")
        except InputError as error:
            problem = str(error).split(": ", 1)[-1]
            raise InputError(f"cannot monitor {text}: {problem}") from None
        chosen.setdefault(read.array, np.zeros_like(read.array.known))[read.positions] = True
    return {array.name: Monitor.of(array, mask) for array, mask in chosen.items()}
