"""The design's columns, centred and scaled so that no later step depends on their units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescheck.arrays import Floats
from bayescheck.parallel import blocks
from bayescheck.tables.design import Design

BLOCK = 2048  # rows centred at a time, so that the matrix is never copied whole


@dataclass(frozen=True, eq=False)
class Standard:
    """Standard coefficients are those of the columns `(x - centres) / scales`."""

    design: Design
    constant: tuple[int, ...]  # the intercept's column, or indicators that stand in for it
    centres: Floats
    scales: Floats
    gram: Floats  # the standard columns' mean products

    @cached_property
    def to_user(self) -> Floats:
        """The matrix from standard coefficients to the user's."""
        matrix = np.diag(1 / self.scales)
        matrix[list(self.constant)] -= self.centres / self.scales
        return matrix

    @cached_property
    def from_orthogonal(self) -> Floats:
        """The matrix to standard coefficients from those that get the default priors.

        There, each interaction or power is taken net of its lower-order terms and scaled again,
        so that shifting a predictor changes nothing.
        """
        matrix = np.eye(len(self.scales))
        for column, lower in enumerate(map(list, self.design.margins)):
            if lower and self.constant:
                shared = self.gram[lower, column]
                slopes = np.linalg.lstsq(self.gram[np.ix_(lower, lower)], shared, rcond=1e-13)[0]
                if (left := self.gram[column, column] - shared @ slopes) > 1e-13:
                    matrix[lower, column] = -slopes
                    matrix[:, column] /= np.sqrt(left)
        return matrix

    def times(self, x: Floats, basis: Floats) -> Floats:
        """Standard columns of these rows, multiplied by `basis`."""
        scaled, product = basis / self.scales[:, None], np.empty((len(x), basis.shape[1]))
        for rows in blocks(len(x), BLOCK):
            np.matmul(x[rows] - self.centres, scaled, out=product[rows])
        return product

    def collinear(self) -> Sequence[str]:
        """The columns that take part in an exact, or almost exact, linear relation."""
        values, vectors = np.linalg.eigh(self.from_orthogonal.T @ self.gram @ self.from_orthogonal)
        flat = values < 1e-4 * np.diag(self.gram).min(initial=1, where=np.diag(self.gram) > 0)
        shares = (vectors[:, flat] ** 2).sum(axis=1)
        return [self.design.names[column] for column in np.flatnonzero(shares > 0.003)]


def standardise(design: Design) -> Standard:
    x = design.matrix
    constant = next((c for c in design.terms.values() if _add_to_one(x, c)), ())
    centres = x.mean(axis=0) if constant else np.zeros(x.shape[1])
    centres[list(constant)] = 0
    gram = np.zeros((x.shape[1], x.shape[1]))
    for rows in blocks(len(x), BLOCK):
        centred = x[rows] - centres
        gram += centred.T @ centred / len(x)
    scales = np.sqrt(np.diag(gram))
    # What varies only by rounding error is a constant, of which the data say nothing.
    flat = scales <= 1e-14 * np.abs(centres)
    scales[flat] = np.where(centres[flat] == 0, 1, np.abs(centres[flat]))
    scales[list(constant)] = 1
    return Standard(design, constant, centres, scales, gram / np.outer(scales, scales))


def _add_to_one(x: Floats, columns: tuple[int, ...]) -> bool:
    return all(np.all(abs(part[:, columns].sum(axis=1) - 1) < 1e-12) for part in (x[:20], x))
