"""Discrete unknowns summed out by variable elimination, and then drawn exactly.

An unknown's bucket holds the terms that read it and nothing eliminated before it. Summing the
bucket over the unknown leaves a message for the next one (Dechter, 1999, Artificial Intelligence
113). For labels that is a mixture's sum, and for a chain of states the forward algorithm.

The unknowns are coloured so that those in one bucket differ. Giving each colour every one of its
values then fills all the tables at once: a chain of any length takes K² evaluations of the terms.
"""

from heapq import heapify, heappop, heappush
from itertools import groupby
from math import prod

import numpy as np
from scipy import sparse

from bayescheck.core import limits
from bayescheck.core.arrays import Booleans, Floats, Integers
from bayescheck.inference.obstacles import DeclinedError, Obstacle

FLOOR = -1e5  # the log density of a row that is impossible, where it must be taken out again
RIM = 0.1  # the last part of a range that was cut short, which must be all but empty


class Summation:
    """`reads` is (term, unknown). Unknown j takes `sizes[j]` values, from `lowest[j]`.

    Tables are arrays (bucket, one axis for each colour, point). After the unknowns' buckets comes
    one for each connected set of them, which ends up with that set's log sum.
    """

    def __init__(self, reads: sparse.csr_array, lowest: Floats, sizes: Integers) -> None:
        self.lowest, self.sizes, self.size = lowest, sizes, len(sizes)
        order, later = _eliminated(reads)
        rank, self.sets = np.argsort(order), 0
        self.colours, self.parents, sets = np.zeros((3, self.size), int)
        for v in reversed(order):
            self.colours[v] = min(set(range(len(later[v]) + 1)) - set(self.colours[later[v]]))
            if later[v]:
                self.parents[v] = min(later[v], key=rank.__getitem__)
                sets[v] = sets[self.parents[v]]
            else:
                self.parents[v], sets[v] = self.size + self.sets, self.sets
                self.sets += 1
        self.shape = tuple(int(sizes[self.colours == c].max()) for c in np.unique(self.colours))
        if prod(self.shape) > limits.SUMMED_STATES:
            raise DeclinedError(Obstacle.JOINT_STATES, limits.SUMMED_STATES)
        self.places = np.indices(self.shape).reshape(len(self.shape), -1)[self.colours]
        self.states = lowest + np.minimum(self.places.T, sizes - 1)
        self.rounds = self._rounds(order)
        read = np.flatnonzero(np.diff(reads.indptr))
        self.unread = np.flatnonzero(np.diff(reads.indptr) == 0)
        buckets = np.array(order)[np.minimum.reduceat(rank[reads.indices], reads.indptr[read])]
        terms, self.homes = reads.shape[0], np.full(reads.shape[0], -1)
        self.homes[read] = buckets
        self.bucketing = _indicator(buckets, read, (self.size + self.sets, terms))
        # From the terms to those that are left: the unread ones, and then the sets' sums.
        left = np.append(np.arange(len(self.unread)), len(self.unread) + sets[buckets])
        self.merging = _indicator(left, np.append(self.unread, read), (left.max() + 1, terms))

    def _rounds(self, order: list[int]) -> list[Integers]:
        """Unknowns of one colour that can go together, each round sorted by parent."""
        levels = np.zeros(self.size + self.sets, int)
        for v in order:
            levels[self.parents[v]] = max(levels[self.parents[v]], levels[v] + 1)
        ranked = np.lexsort((self.parents, self.colours, levels[: self.size]))
        together = groupby(ranked, lambda v: (levels[v], self.colours[v]))
        return [np.array(list(members)) for _, members in together]

    def _tables(self, terms: Floats, allowed: Booleans) -> Floats:
        """Each bucket, with all its messages, from terms (point, state, term)."""
        tables = self.bucketing @ terms.T.reshape(terms.shape[2], -1)
        tables = tables.reshape(len(tables), -1, len(terms))
        tables[~(tables < np.inf)] = -np.inf
        tables[: self.size][~allowed] = -np.inf
        tables = tables.reshape(len(tables), *self.shape, len(terms))
        for members in self.rounds:
            messages = _log_sum(tables[members], 1 + self.colours[members[0]])
            parents, firsts = np.unique(self.parents[members], return_index=True)
            tables[parents] += np.add.reduceat(messages, firsts)
        return tables

    def _sums(self, tables: Floats) -> Floats:
        return tables[self.size :].reshape(self.sets, -1, tables.shape[-1])[:, 0].T

    def __call__(self, terms: Floats) -> Floats:
        """The terms that are left, as an array (point, term)."""
        sums = self._sums(self._tables(terms, self.places < self.sizes[:, None]))
        return np.hstack([terms[:, 0, self.unread], sums])

    def rim(self, terms: Floats, cut: Booleans) -> Floats:
        """At each point, the probability that any of the `cut` unknowns is in its range's rim."""
        ends = self.sizes, np.where(cut, (1 - RIM) * self.sizes, self.sizes)
        whole, inner = (self._sums(self._tables(terms, self.places < e[:, None])) for e in ends)
        return -np.expm1((inner - whole).sum(axis=1))

    def left_out(self, terms: Floats, rows: int) -> Floats:
        """Each of the first terms given all the others: -log E[exp(-term)], over the unknowns.

        A pass back down the buckets gives each one's distribution, on the grid of all the colours.
        """
        terms = np.concatenate([np.fmax(terms[..., :rows], FLOOR), terms[..., rows:]], axis=2)
        logps = self._tables(terms, self.places < self.sizes[:, None])
        logps[self.size :] = -np.log(prod(self.shape))
        for members in reversed(self.rounds):
            axis = 1 + self.colours[members[0]]
            given = np.fmax(logps[members] - _log_sum(logps[members], axis), -np.inf)
            logps[members] = given + _log_sum(logps[self.parents[members]], axis)
        by_state = logps.reshape(len(logps), -1, len(terms))[self.homes[:rows]]
        return -_log_sum(by_state - terms[..., :rows].T, 1)[:, 0].T

    def draw(self, terms: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The unknowns (point, unknown), last eliminated first; and their log probability."""
        tables, points = self._tables(terms, self.places < self.sizes[:, None]), len(terms)
        # For each bucket and colour, the value of the unknown that has that colour there.
        chosen = np.zeros((len(tables), len(self.shape), points), int)
        logps = np.zeros(points)
        for members in reversed(self.rounds):
            colour, given = self.colours[members[0]], chosen[self.parents[members]]
            index = list(given.swapaxes(0, 1))
            index[colour] = np.arange(self.shape[colour])[:, None, None]
            logs = tables[members[:, None], *index, np.arange(points)]
            logs -= _log_sum(logs, 0)
            given[:, colour] = picks = (logs + rng.gumbel(size=logs.shape)).argmax(axis=0)
            chosen[members] = given
            logps += np.take_along_axis(logs, picks[None], 0)[0].sum(axis=0)
        return self.lowest + chosen[np.arange(self.size), self.colours].T, logps


def _eliminated(reads: sparse.csr_array) -> tuple[list[int], list[list[int]]]:
    """The unknowns, fewest neighbours first; and each one's neighbours when its turn came."""
    if np.diff(reads.indptr).max() > np.log2(limits.SUMMED_STATES):
        raise DeclinedError(Obstacle.JOINT_STATES, limits.SUMMED_STATES)
    neighbours = [set(row) - {v} for v, row in enumerate((reads.T @ reads).tolil().rows)]
    heapify(waiting := [(len(others), v) for v, others in enumerate(neighbours)])
    order: dict[int, None] = {}
    while waiting:
        degree, v = heappop(waiting)
        if v in order or degree != len(neighbours[v]):
            continue
        if degree > np.log2(limits.SUMMED_STATES):
            raise DeclinedError(Obstacle.JOINT_STATES, limits.SUMMED_STATES)
        order[v] = None
        for other in neighbours[v]:
            neighbours[other].update(neighbours[v])
            neighbours[other] -= {v, other}
            heappush(waiting, (len(neighbours[other]), other))
    return list(order), list(map(sorted, neighbours))


def _indicator(rows: Integers, columns: Integers, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)


def _log_sum(logs: Floats, axis: int) -> Floats:
    """Several times faster than SciPy's `logsumexp`."""
    highest = logs.max(axis=axis, keepdims=True).clip(-1e300)
    return highest + np.log(np.exp(logs - highest).sum(axis=axis, keepdims=True))
