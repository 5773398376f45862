"""The blocked Cholesky factor of a regression's coefficients and effects, given its scales.

As in lme4, a group's effects are b = Λ s, with s standard normal and ΛΛ' their covariance. Those of
the largest grouping, the leaves, are independent given the rest. Integrating them out leaves the
rest with the precision

    within / σ² + prior + Σ_j M_j' (σ² I + R_j ΛΛ' R_j')⁻¹ M_j,

where R, the means M and `within` are those of the `Projection`. Each grouping in which the leaves
are nested is then integrated out in turn, group by group. That leaves one dense matrix, for the
coefficients and any crossed groupings. Nothing here grows with the rows, and only that last matrix
costs more than in proportion to its groups (Bates, Mächler, Bolker and Walker, 2015, JSS 67). A
last row and column stand for the residuals, so the factor also solves for the mean.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers
from bayescheck.inference.targets.factored import Factored, Level
from bayescheck.inference.targets.projection import Projection
from bayescheck.inference.targets.stacks import inverse_root, product, shared_product, transposed
from bayescheck.inference.targets.terms import by_effect, totals_by
from bayescheck.inference.targets.whitening import Linearisation, Whitened

REACH = 60  # of log sigma
SMALLEST = 1e-4  # an sd, as a share of a group's own standard error, that is as good as 0
FULL = 0.1  # the share of entries from which a matrix is held dense


def dense_unknowns(whitened: Whitened) -> int:
    crossed = (term for index, term in enumerate(whitened.terms) if index not in whitened.nested)
    return whitened.width + sum(term.size for term in crossed)


class Blocked:
    """Works on x: the change in w from the linearisation's, then every grouping's s."""

    def __init__(self, whitened: Whitened, linearisation: Linearisation) -> None:
        self.whitened, self.linearisation, terms = whitened, linearisation, whitened.terms
        self.row_count = whitened.model.outcome.count
        self.nested = whitened.nested
        self.crossed = [index for index in range(len(terms)) if index not in self.nested]
        ends = list(accumulate((term.size for term in terms), initial=whitened.width))
        self.size, self.places = ends[-1], [slice(*pair) for pair in pairwise(ends)]
        self.dense = np.r_[: whitened.width, *(self.places[index] for index in self.crossed)]
        chain, crossed = ([terms[index] for index in some] for some in (self.nested, self.crossed))
        self.projection = rows = Projection(whitened, linearisation, chain[0], crossed)
        self.unexplained, self.spare_rows = rows.unexplained, rows.spare_rows
        self.axes, self.means = _held(rows.axes), _held(rows.means)
        self.floors = [SMALLEST / np.sqrt(self._information(index)) for index in self.crossed]
        self.parents = [np.asarray(below.parents(above)) for below, above in pairwise(chain)]
        self.children = list(map(totals_by, self.parents))
        self._reduce_ancestors()
        # Groups with the same R, such as those of one size, act as one.
        distinct, self.kinds = np.unique(transposed(rows.r), axis=2, return_inverse=True)
        self.r = np.ascontiguousarray(distinct)  # R', for each kind
        self.alike, between = np.bincount(self.kinds), self._between()
        self._tabulated = between is not None
        self._parts = _held(sparse.vstack([*self._fixed_parts(), *[between] * self._tabulated]))
        self._count_costs()

    def _information(self, index: int) -> Floats:
        """About each effect, in the group that has most."""
        term = self.whitened.terms[index]
        by_group = (term.sums**2 @ self.linearisation.weights).reshape(term.shape)
        return by_group.max(axis=1).clip(1e-300)

    def _reduce_ancestors(self) -> None:
        """The means of the columns of the groupings above the leaves, and their products within."""
        leaf, *above = (self.whitened.terms[index] for index in self.nested)
        rows = self.projection
        z = np.vstack([leaf.z[:0], *(term.z for term in above)]) * rows.roots
        within, means = rows.split(z.T)
        self.above = transposed(means.T.reshape(len(z), *leaf.shape)).copy()
        if above:
            sums = by_effect(within.T, above[0].codes, above[0].groups)
            products = np.hstack([sums @ within, rows.products(sums)])
            self._within_parents = products.reshape(len(z), above[0].groups, -1).mT.copy()

    def _fixed_parts(self) -> Iterator[sparse.coo_array]:
        """Of the dense matrix: the prior's, the one within groups, and one for each of Σ⁻¹."""
        whitened, rows = self.whitened, self.projection
        placed = sparse.hstack([rows.axes, -rows.origin[:, None]], format="csr")
        prior = sparse.csr_array(whitened.prior_rows) @ placed[: whitened.width]
        gaps = whitened.prior_means - whitened.prior_rows @ self.linearisation.w
        # A last row keeps the matrix positive definite where the residuals are 0.
        last = sparse.eye_array(1, placed.shape[1], k=placed.shape[0])
        prior = sparse.vstack([prior + sparse.csr_array(gaps[:, None]) @ last, last])
        yield _flat(prior.T @ prior)
        yield _flat(sparse.coo_array(rows.within))
        first = whitened.width
        for term in (whitened.terms[index] for index in self.crossed):
            kinds = np.zeros(term.groups, np.intp)
            yield _outer_products(placed[first : (first := first + term.size)], kinds)

    def _between(self) -> sparse.coo_array | None:
        """The leaves' part for each entry of each kind's inverse, if that table is worth having."""
        means, (size, kinds) = self.projection.means, self.r.shape[1:]
        counts = np.diff(means.indptr).reshape(size, -1).sum(axis=0, dtype=float)
        entries = min(counts @ counts, kinds * (size * means.shape[1]) ** 2)
        most = min(16 * size * np.prod(means.shape), limits.TABULATED)
        return None if self.parents or entries > most else _outer_products(means, self.kinds)

    def _count_costs(self) -> None:
        width, (size, kinds) = self.means.shape[1], self.r.shape[1:]
        entries = self._parts.size // (3 if sparse.issparse(self._parts) else 40)
        self.cells = width**2 + 4 * size**2 * kinds  # held for each point
        self.cost = 100 + width**2 * (width + 200) // 400 + entries + (2 + size**2) * size * kinds
        for term in (self.whitened.terms[index] for index in self.nested * (not self._tabulated)):
            front = term.size * (width + self.above.shape[1])
            self.cells += front
            self.cost += front * (len(term.z) + self.above.shape[1] + width // 30)

    @cached_property
    def _leaf_rows(self) -> Floats:
        """The means of the ancestors' columns and the dense ones, as a matrix for each leaf."""
        means = self.projection.means.toarray().reshape(*self.above.shape[::2], -1)
        return np.ascontiguousarray(np.hstack([self.above, means.swapaxes(1, 2)]))

    def free_sd(self) -> float:
        return self.projection.free_sd(self.size - self.whitened.width)

    @np.errstate(all="ignore")
    def given(self, factors: Sequence[Floats], log_sigma: Floats) -> Factored:
        """With each grouping's Λ (point, effect, effect), and the weights divided by sigma²."""
        log_sigma = log_sigma.clip(-REACH, REACH)
        noise = np.exp(2 * log_sigma)[:, None]
        loading = shared_product(factors[self.nested[0]].mT, self.r)
        whitener, log_dets = inverse_root(product(transposed(loading), loading), noise)
        log_volume = len(self.r) * len(self.kinds) * log_sigma - log_dets @ self.alike
        weights, inverses = [np.ones_like(noise), 1 / noise], []
        for index, floor in zip(self.crossed, self.floors, strict=True):
            # Below the floor, effects are in proportion to their sd.
            lengths = np.linalg.norm(factors[index], axis=2)
            raised = np.maximum(floor * np.sqrt(noise) / lengths, 1)[..., None] * factors[index]
            inverses.append(inverse := _lower_inverse(raised))
            weights.append(inverse.mT @ inverse)
            log_volume += self.whitened.terms[index].groups * _log_det(inverse)
        if self._tabulated:
            weights.append(product(transposed(whitener), whitener))
        matrix = np.hstack([each.reshape(len(noise), -1) for each in weights]) @ self._parts
        matrix = matrix.reshape(len(noise), *self.projection.within.shape)
        levels = [] if self._tabulated else self._eliminate(matrix, whitener, factors, noise)
        log_volume -= sum(level.log_det for level in levels)
        np.einsum("kii->ki", matrix)[:] *= 1 + 4e-15  # which spares most absurd scales a failure
        factor = _cholesky(matrix)
        log_volume -= _log_det(factor[:, :-1, :-1])
        misfit = self.row_count * log_sigma + factor[:, -1, -1] ** 2 / 2
        return Factored(
            system=self,
            factors=factors,
            noise=noise,
            loading=loading,
            whitener=whitener,
            upper_levels=levels,
            inverses=inverses,
            dense_factor=factor,
            log_volume=log_volume,
            log_integral=log_volume - misfit,
        )

    def _eliminate(
        self, matrix: Floats, whitener: Floats, factors: Sequence[Floats], noise: Floats
    ) -> list[Level]:
        """Add the nested groupings' parts to the dense matrix, from the leaves upward.

        A group's front holds its rows of the precision, and those of its ancestors so far.
        """
        width, levels = matrix.shape[1], list[Level]()

        def flat(rows: Floats) -> Floats:
            return rows[..., -width:, :].swapaxes(-1, -2).reshape(len(rows), -1, width)

        rows = product(whitener.take(self.kinds, axis=-1), self._leaf_rows)
        matrix += (dense := flat(rows)).mT @ dense
        front = product(transposed(rows[..., :-width, :]), rows) if self.parents else rows
        for index, children in zip(self.nested[1:], self.children, strict=True):
            front = children(front)
            if not levels:
                front = front + self._within_parents / noise[..., None, None]
            factor, size = factors[index][..., None], factors[index].shape[1]
            scaled = shared_product(factors[index].mT, front[:, :size])
            inverse, log_dets = inverse_root(product(scaled[:, :, :size], factor), 1.0)
            rows = product(inverse, scaled[:, :, size:])
            above, dense, spread = rows[..., :-width, :], flat(rows), transposed(inverse)
            matrix -= dense.mT @ dense
            front = front[:, size:, size:] - product(transposed(above), rows)
            levels.append(Level(spread, spread, above, dense, log_dets.sum(axis=1)))
        return levels


def _held(matrix: sparse.sparray) -> sparse.csr_array | Floats:
    small = np.prod(matrix.shape) < 2**12
    return (
        matrix.toarray() if small or matrix.nnz > FULL * np.prod(matrix.shape) else matrix.tocsr()
    )


def _flat(matrix: sparse.sparray) -> sparse.coo_array:
    """The lower triangle, as one row."""
    return sparse.tril(matrix).reshape(1, -1)


def _outer_products(rows: sparse.csr_array, kinds: Integers) -> sparse.coo_array:
    """Of rows M_aj by effect and group: Σ M_aj' M_bj over each kind, in row (a, b, kind)."""
    entries, groups, width, count = rows.tocoo(), len(kinds), rows.shape[1], kinds.max() + 1
    size, (effect, group) = rows.shape[0] // groups, np.divmod(entries.row, np.intp(groups))
    places = effect * width + entries.col
    right = sparse.csr_array((entries.data, (group, places)), (groups, size * width))
    places = kinds[group] * size * width + places, group
    sums = (
        sparse.csr_array((entries.data, places), (count * size * width, groups)) @ right
    ).tocoo()
    kept = sums.row % width >= sums.col % width
    (first, p), (b, q) = (np.divmod(each[kept], width) for each in sums.coords)
    places = (first % size * size + b) * count + first // size, p * np.intp(width) + q
    return sparse.coo_array((sums.data[kept], places), (size**2 * count, width**2))


def _log_det(triangular: Floats) -> Floats:
    return np.log(np.einsum("kii->ki", triangular)).sum(axis=1)


def _lower_inverse(factors: Floats) -> Floats:
    """By forward substitution, which never raises."""
    inverse, identity = np.zeros_like(factors), np.eye(factors.shape[1])
    for a, unit in enumerate(identity):
        inverse[:, a] = (unit - np.vecmat(factors[:, a], inverse)) / factors[:, a, a, None]
    return inverse


def _cholesky(matrices: Floats) -> Floats:
    """From their lower triangles. At absurd scales rounding leaves no factor, and it is NaN."""
    if len(matrices) == 1:  # in place, which for a large one takes half the time
        factor, failed = lapack.dpotrf(matrices[0].T, overwrite_a=True)
        return np.full_like(matrices, np.nan) if failed else factor.T[None]
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return np.concatenate([_cholesky(half) for half in np.array_split(matrices, 2)])
