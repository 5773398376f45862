"""The normal distribution that a blocked factor stands for, as a function of standard variates.

The dense unknowns come first. Each nested grouping then follows, from the top down to the leaves.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import linalg

from bayescheck.core.arrays import Floats
from bayescheck.inference.targets.stacks import inverse_root, product, times, transposed
from bayescheck.inference.targets.whitening import Unknowns

if TYPE_CHECKING:
    from bayescheck.inference.targets.blocked import Blocked


class Level(NamedTuple):
    """A nested grouping given its ancestors' b: s = gain (dense [−c, 1] − above b) + spread u."""

    gain: Floats
    spread: Floats
    above: Floats
    dense: Any  # (effect and group, c): one matrix, which may be sparse, or one for each point
    log_det: Floats | float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Factored:
    """The distribution of x at each of several values of the scales."""

    system: Blocked
    factors: Sequence[Floats]  # Λ of each grouping
    noise: Floats  # σ²
    loading: Floats  # Λ'R', of each kind of leaf
    whitener: Floats  # and the inverse root of σ² I + RΛΛ'R'
    upper_levels: Sequence[Level]
    inverses: Sequence[Floats]  # Λ⁻¹ of each crossed grouping
    dense_factor: Floats
    log_volume: Floats
    log_integral: Floats

    @cached_property
    def _levels(self) -> list[Level]:
        system, loading = self.system, self.loading
        gain = product(product(loading, transposed(self.whitener)), self.whitener)
        information = product(loading, transposed(loading)) / self.noise[..., None, None]
        spread = transposed(inverse_root(information, 1.0)[0])
        gain, spread = (kinds.take(system.kinds, axis=-1) for kinds in (gain, spread))
        return [Level(gain, spread, system.above, system.means), *self.upper_levels]

    @property
    def sds(self) -> Floats:
        """Of each nested s given all above it, as an array (point, effect). Its prior's is 1."""
        each = (np.linalg.norm(level.spread, axis=2) for level in self._levels)
        return np.hstack([sds.reshape(len(sds), -1) for sds in each])

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.inv(self.dense_factor[:, :-1, :-1])

    def _solve(self, vectors: Floats, transposed: bool) -> Floats:
        """L⁻¹, or L'⁻¹, times each."""
        if len(self.dense_factor) > 1:
            return np.matvec(self._inverse.mT if transposed else self._inverse, vectors)
        # The vectors get a last 0, since to cut the factor's last row would copy it.
        upper, padded = self.dense_factor[0].T, np.pad(vectors, [(0, 0), (0, 1)]).T
        return linalg.solve_triangular(upper, padded, not transposed, check_finite=False)[:-1].T

    def transform(self, variates: Floats) -> Unknowns:
        system, terms = self.system, self.system.whitened.terms
        nested = [variates[:, system.places[i]].reshape(-1, *terms[i].shape) for i in system.nested]
        return self.transform_apart(variates[:, system.dense], nested)

    def transform_apart(self, dense: Floats, nested: Sequence[Floats]) -> Unknowns:
        """The nested groupings' variates may have a leading axis, for several at each point."""
        system, terms, width = self.system, self.system.whitened.terms, self.system.whitened.width
        c = self._solve(self.dense_factor[:, -1, :-1] + dense, transposed=True)
        x, spherical = system.projection.origin + c @ system.axes.T, {}
        for index, inverse in zip(system.crossed, self.inverses, strict=True):
            effects = x[:, width : (width := width + terms[index].size)]
            spherical[index] = inverse @ effects.reshape(-1, *terms[index].shape)
        extended, ancestors = np.column_stack([-c, np.ones(len(c))]), list[Floats]()
        for depth, index in reversed(list(enumerate(system.nested))):
            level = self._levels[depth]
            left = _rows_times(level.dense, extended).reshape(-1, *terms[index].shape)
            if ancestors:
                ancestors = [b.take(system.parents[depth], axis=-1) for b in ancestors]
                left = left - times(level.above, np.concatenate(ancestors, axis=-2))
            spherical[index] = times(level.gain, left) + times(level.spread, nested[depth])
            if depth:
                ancestors.insert(0, self.factors[index] @ spherical[index])
        return Unknowns(x[:, : system.whitened.width], [spherical[i] for i in range(len(terms))])

    def pull_back(self, gradient: Unknowns) -> Floats:
        system, (by_w, by_s) = self.system, gradient
        pulled = np.empty((len(by_w), system.size))
        crossed = (
            inverse.mT @ by_s[i] for i, inverse in zip(system.crossed, self.inverses, strict=True)
        )
        by_c = np.hstack([by_w, *(each.reshape(len(by_w), -1) for each in crossed)]) @ system.axes
        by_ancestors: Floats | None = None
        for depth, (index, level) in enumerate(zip(system.nested, self._levels, strict=True)):
            own, size = by_s[index], by_s[index].shape[1]
            if by_ancestors is not None:
                own = own + self.factors[index].mT @ by_ancestors[:, :size]
            by_u = times(transposed(level.spread), own)
            pulled[:, system.places[index]] = by_u.reshape(len(own), -1)
            by_left = times(transposed(level.gain), own)
            by_c -= _times_rows(by_left.reshape(len(own), -1), level.dense)[:, :-1]
            if depth < len(system.children):
                passed = 0 if by_ancestors is None else by_ancestors[:, size:]
                by_ancestors = system.children[depth](
                    passed - times(transposed(level.above), by_left)
                )
        pulled[:, system.dense] = self._solve(by_c, transposed=False)
        return pulled

    @property
    def root(self) -> Floats:
        units = np.eye(self.system.whitened.width, len(self.system.dense))
        return self._solve(units @ self.system.axes, transposed=False).T


def _rows_times(rows: Any, vectors: Floats) -> Floats:
    return np.matvec(rows, vectors) if rows.ndim == 3 else vectors @ rows.T


def _times_rows(vectors: Floats, rows: Any) -> Floats:
    return np.vecmat(vectors, rows) if rows.ndim == 3 else vectors @ rows
