"""Whether some columns predict an outcome perfectly, or part of it: a linear programme."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from bayescheck.core.arrays import Booleans, Floats, Integers
from bayescheck.inference.targets.whitening import Whitened
from bayescheck.models.families.ordinal import Ordinal

AT_ONCE = 1000  # rows added to the programme each round


def separated_with_groups(whitened: Whitened) -> bool:
    """Whether the coefficients and the groups' effects together can put every row on its side.

    The likelihood then levels off as the coefficients and the sds grow in step. A few whole groups
    nearly always show that they cannot, so the programme starts with those.
    """
    from scipy.optimize import linprog

    family, outcome, terms = whitened.model.family, whitened.model.outcome, whitened.terms
    if not terms or (directions := family.directions(outcome)) is None:
        return False
    rows = np.flatnonzero(outcome.size > 0)
    directions, gaps = directions[rows], np.empty((len(rows), 0))
    if isinstance(family, Ordinal):
        rows, directions, gaps = family.sides(outcome.y)
    if not (len(rows) and directions.all()):
        return False
    order = np.argsort(min(terms, key=lambda term: term.groups).codes[rows], kind="stable")
    for count in AT_ONCE * 4 ** np.arange(12):
        some = order[:count]
        effects = (term.sums[:, rows[some]].T for term in terms)
        x = sparse.hstack([*effects, whitened.z[rows[some]], -gaps[some]], format="csr")
        losses = sparse.diags_array(-directions[some]) @ x
        solution = linprog(np.zeros(x.shape[1]), losses, -np.ones(len(some)), bounds=(None, None))
        if not solution.success or count >= len(order):
            break
    return bool(solution.success)


@dataclass(frozen=True, eq=False)
class Separation:
    """The columns in question are `z @ basis`. Each is scaled, so that its units do not matter.

    `directions` is the way that each row wants its predictor to go, or 0 if it wants it to stay.
    """

    z: Floats
    directions: Floats
    basis: Floats
    varies: Booleans
    count: int  # of the columns in question; any after those only go along

    @classmethod
    def of(cls, whitened: Whitened, columns: Floats) -> Self | None:
        """None if the family's likelihood cannot rise for ever."""
        rows, count = whitened.merged, columns.shape[1]
        if (directions := rows.family.directions(rows.outcome)) is None:
            return None
        z, informative = rows.z[:, : whitened.width], rows.outcome.size > 0
        if isinstance(rows.family, Ordinal):  # each cut is a trial, and the gaps are free too
            beside, directions, gaps = rows.family.sides(rows.outcome.y)
            z, columns = np.hstack([z[beside], -gaps]), block_diag(columns, np.eye(gaps.shape[1]))
        elif not informative.all():
            z, directions = z[informative], directions[informative]
        covariance = np.atleast_2d(np.cov(z.T, ddof=0))
        sds = np.sqrt(np.abs(np.diag(columns.T @ covariance @ columns)))
        sizes = np.linalg.norm(z[:AT_ONCE] @ columns, axis=0) / np.sqrt(len(z[:AT_ONCE]))
        varies = sds > 1e-7 * sizes
        scales = np.where(varies, sds, np.where(sizes > 0, sizes, 1))
        return cls(z, directions, columns / scales, varies, count)

    def culprits(self) -> Integers:
        """A small set of columns along which no row's likelihood falls and some row's rises."""
        direction = np.abs(self._direction(self.z, self.directions, least=True))
        return np.flatnonzero(
            direction[: self.count] > 1e-7 * direction[self.varies].max(initial=0)
        )

    def unbounded(self) -> Booleans:
        """The columns whose coefficients are not fixed by the rows that cannot be separated."""
        z, directions = self.z, self.directions
        while len(z) and (direction := self._direction(z, directions, least=False)).any():
            gains = directions * (z @ (self.basis @ direction))
            z, directions = z[left := gains < 1e-6 * gains.max()], directions[left]
        if len(z) == len(self.z):
            return np.zeros(self.count, bool)
        values, vectors = np.linalg.eigh(self.basis.T @ (z.T @ z) @ self.basis)
        return (vectors[: self.count, values < 1e-12 * len(self.z)] ** 2).sum(axis=1) > 1e-8

    def _direction(self, z: Floats, directions: Floats, least: bool) -> Floats:
        """Zero if there is none. Either the least that gains 1, or the most that a box can gain."""
        from scipy.optimize import linprog

        gain = directions @ z @ self.basis / len(z)
        used = np.arange(0, len(z), len(z) // AT_ONCE + 1)
        for _ in range(30):
            x, sides = z[used] @ self.basis, directions[used]
            losses, fixed = -sides[sides != 0, None] * x[sides != 0], x[sides == 0]
            fixed = np.vstack([gain, fixed]) if least else fixed
            solution = linprog(
                np.tile(np.where(self.varies, 1, 1e-6), 2) if least else np.append(-gain, gain),
                A_ub=np.hstack([losses, -losses]),
                b_ub=np.zeros(len(losses)),
                A_eq=np.hstack([fixed, -fixed]),
                b_eq=(np.arange(len(fixed)) == 0) * float(least),
                bounds=(0, None if least else 1),
            )
            if not solution.success:
                break
            direction = np.subtract(*solution.x.reshape(2, -1))
            if gain @ direction < 1e-9:
                break
            change = z @ (self.basis @ direction)
            harm = np.where(directions == 0, np.abs(change), -directions * change)
            if harm.max() < 1e-7 * np.abs(change).max():
                return direction
            used = np.union1d(used, np.argsort(-harm)[:AT_ONCE])
        return np.zeros(len(gain))
