"""The peak of the effects given the outer parameters, by Newton's method in all plates at once.

A plate is a set of effects that shares no term with any other: a group's, or a whole chain. The
effects are coloured so that those in one term differ. Moving every effect of a colour together then
gives all the differences (Curtis, Powell and Reid, 1974), in c² + c + 1 evaluations for c colours.
With the effects in reverse Cuthill-McKee order the curvature is banded, so one call of LAPACK
factorises every plate at every point.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import csgraph

from bayescheck.core.arrays import Booleans, Floats, Integers

DIFFERENCE = 0.01  # in an effect's sd given the others
RESOLUTION = 1e-11  # the least step, as a share of the effect itself
LONGEST = 1000  # of a step, in differences, where the curvature is not that of a peak

# From outer parameters (point, ·) and effects (point, node, ·) to terms (point, node, term).
type TermFunction = Callable[[Floats, Floats], Floats]


class Plates:
    """From which terms read which effects. Here the effects are in `order`, plate by plate."""

    def __init__(self, reads: sparse.csr_array) -> None:
        linked = sparse.csr_array(reads.T @ reads)
        self.order = csgraph.reverse_cuthill_mckee(linked, symmetric_mode=True)
        self.reads, self.size = reads[:, self.order].astype(float), len(self.order)
        self.linked = sparse.csr_array(self.reads.T @ self.reads)
        self.count, self.of = csgraph.connected_components(self.linked, directed=False)
        self.sizes = np.bincount(self.of)
        self.firsts = self.sizes.cumsum() - self.sizes
        self.band = int(np.subtract(*self.linked.nonzero()).max())
        # To each plate's sum of terms, and then that of the terms which read no effect.
        plates = np.full(reads.shape[0], self.count)
        terms, effects = self.reads.nonzero()
        plates[terms] = self.of[effects]
        entries = np.ones(len(plates)), (plates, np.arange(len(plates)))
        self.adding = sparse.csr_array(entries, (self.count + 1, len(plates)))

    def totals(self, values: Floats | Booleans) -> Floats:
        """By plate, of an array (..., effect)."""
        return np.add.reduceat(values, self.firsts, axis=-1)

    def colours(self) -> Integers:
        colours, (ends, others) = np.full(self.size, -1), (self.linked.indptr, self.linked.indices)
        for effect in range(self.size):
            taken = set(colours[others[ends[effect] : ends[effect + 1]]].tolist())
            colours[effect] = min(set(range(len(taken) + 1)) - taken)
        return colours


@dataclass(eq=False)
class Peaks:
    """At each point, a normal approximation to the effects: `centres + L'⁻¹ normals`."""

    centres: Floats  # (point, effect)
    factors: Floats  # L, as an array (point, column, distance below the diagonal)
    logps: Floats  # (point, plate) at the centres, and last the terms that read no effect
    steps: Floats  # of the differences
    gains: Floats  # (point, plate): what Newton's last step was to add

    def solve(self, right: Floats, transposed: bool) -> Floats:
        """L⁻¹, or L'⁻¹, times each of some vectors (vector, point, effect)."""
        if self.factors.shape[2] == 1:
            return right / self.factors[..., 0]
        band = self.factors.reshape(-1, self.factors.shape[2]).T
        columns = right.reshape(len(right), -1)
        return lapack.dtbtrs(band, columns.T, "L", "NT"[transposed])[0].T.reshape(right.shape)


class Newton:
    def __init__(self, plates: Plates, terms: TermFunction) -> None:
        self.plates, self.terms, colours = plates, terms, plates.colours()
        units = np.eye(colours.max() + 1)
        moves = np.vstack([units, *map(sum, combinations(units, 2))])
        self.stencil = np.vstack([0 * units[0], moves, -moves])[:, colours]
        self.differences = sum(self._differences(colours))

    def _differences(self, colours: Integers) -> Iterator[sparse.csr_array]:
        """Parts of the matrix from terms (node, term) to rows (effect, band and then gradient)."""
        plates, count = self.plates, colours.max() + 1
        width, moves = plates.band + 2, len(self.stencil) // 2
        centre, ahead, behind = np.split(np.eye(len(self.stencil)), [1, 1 + moves])
        slopes, bends = (ahead - behind) / 2, 2 * centre - ahead - behind
        readers = np.full((count, plates.reads.shape[0]), -1)  # each term's effect of each colour
        terms, effects = plates.reads.nonzero()
        readers[colours[effects], terms] = effects

        def part(weights: Floats, effect: Integers, place: Integers | int) -> sparse.csr_array:
            used = np.flatnonzero(effect >= 0)
            entries = np.ones(len(used)), ((effect * width + place)[used], used)
            summing = sparse.csr_array(entries, (plates.size * width, len(effect)))
            return sparse.kron(sparse.csr_array(weights[None]), summing, format="csr")

        for colour, effect in enumerate(readers):
            yield part(slopes[colour], effect, width - 1)
            yield part(bends[colour], effect, 0)
        for both, (a, b) in zip(bends[count:], combinations(range(count), 2), strict=True):
            first, gap = np.minimum(readers[a], readers[b]), np.abs(readers[a] - readers[b])
            yield part((both - bends[a] - bends[b]) / 2, first, gap)

    def _derivatives(self, outer: Floats, x: Floats, h: Floats) -> tuple[Floats, Floats, Floats]:
        """The plates' log densities, the gradient, and the band of the negative Hessian."""
        terms = self.terms(outer, x[:, None] + h[:, None] * self.stencil)
        both = (self.differences @ terms.reshape(len(x), -1).T).T.reshape(*x.shape, -1)
        below = np.pad(h, [(0, 0), (0, self.plates.band)], constant_values=1)
        scales = h[..., None] * sliding_window_view(below, self.plates.band + 1, axis=1)
        return (self.plates.adding @ terms[:, 0].T).T, both[..., -1] / h, both[..., :-1] / scales

    def climb(self, outer: Floats, start: Floats, h: Floats, most: int, enough: float) -> Peaks:
        """At most so many steps, until no plate's would add `enough` to its log density."""
        plates, shape = self.plates, (len(outer), self.plates.size)
        x, h = np.broadcast_to(start, shape).copy(), np.broadcast_to(h, shape).copy()
        factors = np.zeros((*shape, plates.band + 1))
        factors[..., 0] = DIFFERENCE / h
        logps = np.full((len(x), plates.count + 1), -np.inf)
        peaks = Peaks(x, factors, logps, h, np.full((len(x), plates.count), np.inf))
        moves, on = np.zeros(shape), np.arange(len(x))
        for _ in range(most):
            trial = x[on] + moves[on]
            reached, gradient, band = self._derivatives(outer[on], trial, h[on])
            usable = np.isfinite(plates.totals(gradient + band.sum(axis=2)))
            better = usable & (reached[:, :-1] > logps[on, :-1] - enough)
            taken = better[:, plates.of]
            gradient, band = np.where(taken, gradient, 0), np.where(taken[..., None], band, 0)
            band[..., 0] += ~taken
            new = Peaks(trial, self._cholesky(band, gradient, h[on]), reached, h, logps)
            pull = new.solve(gradient[None], transposed=False)
            x[on] = np.where(taken, trial, x[on])
            factors[on] = np.where(taken[..., None], new.factors, factors[on])
            moves[on] = np.where(taken, new.solve(pull, transposed=True)[0], moves[on] / 4)
            suited = DIFFERENCE / np.sqrt(band[..., 0])
            # Differences that were far too short, or too long, may have misjudged the curvature.
            doubtful = plates.totals(np.abs(np.log10(suited / h[on])) > 2) > 0
            suited = suited.clip(h[on] / 1e4, h[on] * 1e3)
            h[on] = np.maximum(np.where(taken, suited, h[on]), RESOLUTION * np.abs(x[on]))
            logps[on] = np.where(
                np.pad(better, [(0, 0), (0, 1)], constant_values=True), reached, logps[on]
            )
            gains = np.where(doubtful, np.inf, plates.totals(pull[0] ** 2) / 2)
            peaks.gains[on] = np.where(better, gains, peaks.gains[on])
            possible = np.isfinite(logps[on]).all(axis=1)
            if not len(on := on[possible & (peaks.gains[on].max(axis=1) > enough)]):
                break
        trusted = peaks.gains <= enough
        x += np.where(trusted[:, plates.of], moves, 0)
        logps[:, :-1] += np.where(trusted, peaks.gains, 0)
        return peaks

    def _cholesky(self, band: Floats, gradient: Floats, h: Floats) -> Floats:
        """A plate that does not curve downward has its diagonal raised until it does."""
        plates, diagonal = self.plates, band[..., 0]
        flat = np.maximum(np.abs(gradient) / (LONGEST * h), 1e-10 / h**2)
        diagonal[:] = np.where(diagonal > 0, diagonal, np.maximum(-diagonal, flat))
        if not plates.band:
            return np.sqrt(band)
        rows = np.ascontiguousarray(band).reshape(-1, plates.band + 1)
        factors, first, damping = rows.copy(), 0, 0.01
        while failed := lapack.dpbtrf(factors[first:].T, lower=True, overwrite_ab=True)[1]:
            effect = (first + failed - 1) % plates.size
            start = first + failed - 1 - effect + plates.firsts[plates.of[effect]]
            first, damping = start, 10 * damping if start == first else 0.1
            plate = slice(first, first + plates.sizes[plates.of[effect]])
            factors[plate] = rows[plate]
            factors[plate, 0] *= 1 + damping
        return factors.reshape(band.shape)
