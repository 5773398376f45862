"""Which rows depend on which, and an order in which whole blocks can be built.

A vertex is a row, numbered by the first element that it defines. Where every row of a block reads
the same elements, one extra vertex stands between, so that `x[i] - mean(x)` costs 2n edges, not n².
"""

from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import TopologicalSorter

import numpy as np
from scipy.sparse import csgraph, csr_array

from bayescheck.core.arrays import Booleans, Integers
from bayescheck.jags.evaluate import Evaluator, Read
from bayescheck.jags.nodes import Array, Block

SHALLOW = 8  # a recursion of at most this many levels is written out level by level
DRAWN_LEVELS = 1000  # the same, where it must be simulated


@dataclass(frozen=True)
class BuildOrder:
    """Blocks in building order, and how the loops that feed on themselves are broken."""

    order: list[Block]
    parents: dict[Block, list[Block]]
    tied: set[Block]  # free blocks whose parameters read their own rows, as in x[t] ~ f(x[t-1])
    recursions: list[dict[Block, Integers]]  # the same for deterministic blocks: each row's level


class Graph:
    def __init__(self, scope: Evaluator, blocks: list[Block]) -> None:
        self.scope = scope
        self.vertices: dict[Array, Integers] = {}  # for each element; -1 if it is not unknown
        self.first: dict[Array, int] = {}
        self.size = 0
        for array in scope.arrays.values():
            self.first[array], self.vertices[array] = self.size, np.full(array.values.size, -1)
            self.size += array.values.size
        for block in blocks:
            if not block.observed:
                self.vertices[block.array][block.elements] = self.rows(block)[:, None]
        edges = [edge for block in blocks for edge in self._edges(block)]
        self.child, self.parent = np.hstack([np.empty((2, 0), dtype=np.intp), *edges])
        self.matrix = _matrix(self.child, self.parent, self.size)
        self._refuse_cycles(blocks)

    @property
    def extra(self) -> Booleans:
        """Which vertices are not rows."""
        return np.arange(self.size) >= sum(map(len, self.vertices.values()))

    def rows(self, block: Block) -> Integers:
        return self.first[block.array] + block.elements[:, 0]

    def reads(self, block: Block) -> Iterator[Read]:
        for expression in block.relation.inputs:
            yield from self.scope.reads(expression, block.counters)
        if block.censor:
            yield from self.scope.reads(block.censor.call.arguments[1], block.censor.counters)

    def _edges(self, block: Block) -> Iterator[Integers]:
        for read in self.reads(block):
            children, parents = self.rows(block), self.vertices[read.array][read.elements]
            if (parents < 0).all():
                continue
            if len(parents) == 1 < min(len(children), parents.size):
                yield np.stack([children, np.full_like(children, self.size)])
                children, self.size = np.array([self.size]), self.size + 1
            pairs = np.stack(np.broadcast_arrays(children[:, None], parents))
            yield pairs[:, pairs[1] >= 0]

    def _refuse_cycles(self, blocks: list[Block]) -> None:
        cyclic = _on_cycles(self.matrix) >= 0
        for block in blocks:
            if (rows := cyclic[self.rows(block)]).any():
                label = block.array.label(block.elements[rows][0, 0])
                raise block.relation.target.source.error(
                    f"{label} is in a cycle: it depends on itself"
                )

    def ancestors(self, vertices: list[Integers]) -> Booleans:
        """These vertices and all that they depend on."""
        roots = np.concatenate([np.empty(0, dtype=np.intp), *vertices])
        child = np.concatenate([self.child, np.full(len(roots), self.size)])
        matrix = _matrix(child, np.concatenate([self.parent, roots]), self.size + 1)
        reached = np.zeros(self.size + 1, dtype=bool)
        reached[csgraph.breadth_first_order(matrix, self.size, return_predecessors=False)] = True
        return reached[:-1]

    def plan(self, blocks: list[Block], drawn: Booleans) -> BuildOrder:
        """Rows form no cycle, but blocks may: break each by splitting, tying or recursion.

        Nothing can be drawn from a tied block, so cycles among the `drawn` vertices are split.
        """
        tied: set[Block] = set()
        recursions: list[dict[Block, Integers]] = []
        while True:
            parents = self._parents(blocks)
            cut = {block: [] if block in tied else parents[block] for block in blocks}
            for members in recursions:
                outside = [p for block in members for p in parents[block] if p not in members]
                cut |= dict.fromkeys(members, outside)
            if not (cycle := _first_cycle(cut)):
                return BuildOrder(
                    list(TopologicalSorter(cut).static_order()), parents, tied, recursions
                )
            free = [block for block in cycle if block.free]
            deepest = DRAWN_LEVELS if free and drawn[self.rows(free[0])[0]] else SHALLOW
            if free and deepest == SHALLOW and not any(map(_has_moving_support, free)):
                tied.update(free)
                continue
            levels = self._levels(cycle)
            if len(np.unique(np.concatenate(list(levels.values())))) <= deepest:
                parts = {block: block.split(levels[block]) for block in cycle}
                blocks = [part for block in blocks for part in parts.get(block, [block])]
            elif free:
                tied.update(free)
            else:
                recursions.append(levels)

    def _parents(self, blocks: list[Block]) -> dict[Block, list[Block]]:
        owner = np.full(self.size + 1, -1)  # the last place answers for vertex -1
        for number, block in enumerate(blocks):
            owner[self.rows(block)] = number
        parents = {}
        for block in blocks:
            read = np.zeros(len(blocks) + 1, dtype=bool)
            for each in self.reads(block):
                read[owner[self.vertices[each.array][each.positions]]] = True
            parents[block] = [blocks[number] for number in np.flatnonzero(read[:-1])]
        return parents

    def _levels(self, blocks: list[Block]) -> dict[Block, Integers]:
        """For each row, the length of the longest chain of these blocks' rows that leads to it."""
        inside = self.extra
        is_row = np.zeros(self.size, dtype=np.intp)
        for block in blocks:
            inside[self.rows(block)] = is_row[self.rows(block)] = 1
        kept = inside[self.child] & inside[self.parent]
        parents: dict[int, list[int]] = {}
        for child, parent in zip(
            self.child[kept].tolist(), self.parent[kept].tolist(), strict=True
        ):
            parents.setdefault(child, []).append(parent)
        level = np.zeros(self.size, dtype=np.intp)
        for vertex in TopologicalSorter(parents).static_order():
            level[vertex] = max((level[p] + is_row[p] for p in parents.get(vertex, ())), default=0)
        return {block: level[self.rows(block)] for block in blocks}


def _has_moving_support(block: Block) -> bool:
    """A tied block's transform cannot follow its bounds, so these are split if they can be."""
    return bool(block.relation.bounds or block.censor) or block.call.name in ("dunif", "dpar")


def _matrix(child: Integers, parent: Integers, size: int) -> csr_array:
    return csr_array((np.ones(len(child), dtype=bool), (child, parent)), shape=(size, size))


def _on_cycles(matrix: csr_array) -> Integers:
    """The strong component of each vertex that is on a cycle, and -1 for the others."""
    _, components = csgraph.connected_components(matrix, connection="strong")
    return np.where((np.bincount(components)[components] > 1) | matrix.diagonal(), components, -1)


def _first_cycle(parents: dict[Block, list[Block]]) -> list[Block]:
    number = {block: count for count, block in enumerate(parents)}
    edges = [(number[block], number[parent]) for block in parents for parent in parents[block]]
    child, parent = np.array(edges, dtype=np.intp).reshape(-1, 2).T
    components = _on_cycles(_matrix(child, parent, len(parents)))
    return [block for block in parents if components[number[block]] == components.max() >= 0]
