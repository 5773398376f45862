"""The rows of a weighted regression, reduced to what its largest grouping leaves of them.

Group j's own columns, with the weights, are Q_j R_j. Every other column y is then split into its
`means` Q_j'y, which are k numbers a group, and what is left `within` the groups. With a single
intercept these are the groups' means and the deviations from them.

The dense unknowns, which are the coefficients and the effects of crossed groupings, are written as
`origin + axes @ c`. The origin is their least-squares fit within the groups, and each direction
that the groups absorb is one of the axes. So nothing cancels, however small the noise is.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse

from bayescheck.core.arrays import Floats
from bayescheck.inference.targets.terms import ReMat, by_effect
from bayescheck.inference.targets.whitening import Linearisation, Whitened

ABSORBED = 1e-14  # the share of a column's sum of squares that rounding error leaves
DEPENDENT = 1e-10  # the same, of its length


class Projection:
    """`within` and `means` have a column for each c, and a last one for the residuals."""

    def __init__(
        self, whitened: Whitened, about: Linearisation, leaf: ReMat, crossed: Sequence[ReMat]
    ) -> None:
        self.roots = np.sqrt(about.weights)
        self.q, self.r = _by_group_qr(leaf, self.roots)
        self._z, self._y = whitened.z * self.roots[:, None], about.residuals * self.roots
        none = sparse.csr_array((0, len(self.roots)))
        self._crossed = (sparse.vstack([none, *(t.sums for t in crossed)]) * self.roots).tocsr()
        (z, z_means), others = self.split(self._z), self._crossed @ self.q.T
        mixed = self._crossed @ z
        rest = (self._crossed @ self._crossed.T - others @ others.T).toarray()
        within = np.block([[z.T @ z, mixed.T], [mixed, rest]])
        means = sparse.hstack([sparse.csr_array(z_means), others.T], format="csr")
        norms = np.diag(within) + (means**2).sum(axis=0)
        self._fit(within, np.sqrt(np.where(norms > 0, norms, 1)))
        residuals, last = self.split(self._left())
        self.unexplained = float(residuals @ residuals)
        used = np.count_nonzero(np.diagonal(self.r)) + self.free.sum()
        self.spare_rows = whitened.model.outcome.count - used
        self.within = np.pad(within * self.free * self.free[:, None], (0, 1))
        self.within[-1, -1] = self.unexplained
        self.means = sparse.hstack([means @ self.axes, last[:, None]], format="csr")

    def split(self, columns: Floats) -> tuple[Floats, Floats]:
        """What is left of weighted columns within the groups, and their means."""
        means = self.q @ columns
        return columns - self.q.T @ means, means

    def products(self, within: sparse.csr_array) -> Floats:
        """Of some rows that have been split off the means, with the columns of `within`."""
        dense = np.hstack([within @ self._z, (within @ self._crossed.T).toarray()])
        return np.column_stack([dense * self.free, within @ self._left()])

    def _left(self) -> Floats:
        """The weighted residuals at the origin."""
        change, effects = np.split(self.origin, [self._z.shape[1]])
        return self._y - self._z @ change - effects @ self._crossed

    def _fit(self, within: Floats, lengths: Floats) -> None:
        """The origin and the axes, from a Cholesky factor with pivoting."""
        size, scaled = len(within), within / lengths / lengths[:, None]
        factor, order, rank, _ = linalg.lapack.dpstrf(scaled, tol=ABSORBED * size)
        rank = np.count_nonzero(np.diag(factor)[:rank] ** 2 > ABSORBED * size)
        free, absorbed = np.split(order - 1, [rank])
        root = factor[:rank, :rank]
        shear = linalg.solve_triangular(root, factor[:rank, rank:], check_finite=False)
        rows, columns = np.nonzero(np.abs(shear) > DEPENDENT)
        places = free[rows], absorbed[columns]
        entries = shear[rows, columns] * lengths[places[1]] / lengths[places[0]]
        self.axes = sparse.eye_array(size) - sparse.csr_array((entries, places), within.shape)
        self.origin, self.free = np.zeros(size), np.isin(np.arange(size), free)
        for _ in range(2):  # the second pass takes up what rounding left
            residuals = self.split(self._left())[0]
            pull = np.append(residuals @ self._z, self._crossed @ residuals) / lengths
            step = linalg.cho_solve((root, False), pull[free], check_finite=False)
            self.origin[free] += step / lengths[free]

    def free_sd(self, effects: int) -> float:
        """The sd of a row's effects when no prior shrinks them, less what is only noise."""
        if self.spare_rows < 1:
            return 0.0
        fitted = self._y - self._z @ self.origin[: self._z.shape[1]] - self.split(self._left())[0]
        total = self.roots @ self.roots
        fitted -= self.roots * (self.roots @ fitted) / total
        noise = effects * self.unexplained / self.spare_rows
        return float(np.sqrt(np.maximum(fitted @ fitted - noise, 0) / total))


def _by_group_qr(term: ReMat, roots: Floats) -> tuple[sparse.csr_array, Floats]:
    """Q' and each group's R, by Gram-Schmidt. A column that adds nothing in a group has a 0."""
    q, r = term.z * roots, np.zeros((len(term.z), *term.shape))

    def sums(values: Floats) -> Floats:
        return np.bincount(term.codes, values, term.groups)

    for a, column in enumerate(q):
        whole = np.sqrt(sums(column**2))
        for b in 2 * [*range(a)]:  # twice, which keeps them orthogonal
            r[b, a] += (part := sums(q[b] * column))
            column -= part[term.codes] * q[b]
        left = np.sqrt(sums(column**2))
        r[a, a] = np.where(left > DEPENDENT * whole, left, 0)
        column *= np.divide(1, r[a, a], np.zeros(term.groups), where=r[a, a] > 0)[term.codes]
    return by_effect(q, term.codes, term.groups), r
