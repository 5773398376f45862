"""The design's columns, centred and scaled so that no later step depends on their units."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.errors import InputError
from bayescheck.core.parallel import blocks

if TYPE_CHECKING:  # which spares a rate the formula parser
    from bayescheck.data.design import Design

BLOCK = 2048  # rows centred at a time, so that the matrix is never copied whole
ROUNDING = 2e-14  # a share of a number that rounding error may reach
EXACT = 1e-10  # what is left of a standard column that others determine
FAR = 100  # sds from 0

type Entry = tuple[int, int, float]  # of a matrix: row, column, value


@dataclass(frozen=True, eq=False)
class Standard:
    """Standard coefficients are those of the columns `(x - centres) / scales`."""

    design: Design
    constant: tuple[int, ...]  # the intercept's column, or indicators that stand in for it
    centres: Floats
    scales: Floats
    root: Floats  # R'R is the standard columns' mean products
    # To standard coefficients from those that get the default priors. There, each interaction or
    # power is net of its lower-order terms and scaled again, so that a shift changes nothing.
    from_orthogonal: Floats

    @cached_property
    def to_user(self) -> Floats:
        """The matrix from standard coefficients to the user's."""
        matrix = np.diag(1 / self.scales)
        matrix[list(self.constant)] -= self.centres / self.scales
        return matrix

    @cached_property
    def from_user(self) -> Floats:
        matrix = np.diag(self.scales)
        matrix[list(self.constant)] += self.centres
        return matrix

    @property
    def units(self) -> Floats:
        """The size of each coefficient that moves the linear predictor by 1, net of the others."""
        return np.diag(self.from_orthogonal) / self.scales

    def orthogonal(self, standard: Floats) -> Floats:
        """From standard coefficients to those that get the defaults, in the user's units."""
        return self.units[:, None] * np.linalg.solve(self.from_orthogonal, standard)

    @property
    def net_of(self) -> list[Entry]:
        """Where `from_orthogonal` is not the identity."""
        matrix = self.from_orthogonal
        places = np.argwhere(matrix != np.eye(len(matrix))).tolist()
        return [(row, column, float(matrix[row, column])) for row, column in places]

    def times(self, x: Floats, basis: Floats) -> Floats:
        """Standard columns of these rows, multiplied by `basis`."""
        scaled, product = basis / self.scales[:, None], np.empty((len(x), basis.shape[1]))
        for rows in blocks(len(x), BLOCK):
            np.matmul(x[rows] - self.centres, scaled, out=product[rows])
        return product

    @cached_property
    def collinear(self) -> Integers:
        """The columns that take part in a linear relation which is exact but for rounding."""
        _, values, vectors = np.linalg.svd(self.root @ self.from_orthogonal)
        noise = np.abs(vectors @ self.from_orthogonal.T) @ _rounding(self.centres, self.scales)
        shares = (vectors[values < np.maximum(noise, EXACT)] ** 2).sum(axis=0)
        return np.flatnonzero(shares > 1e-6)


def standardise(
    design: Design, weights: Floats | None, net_of: Iterable[Entry] | None = None
) -> Standard:
    """Each row counts as its weight. `net_of` is `from_orthogonal` as a saved run holds it."""
    x = design.matrix

    def centred(rows: slice) -> Floats:
        gaps = x[rows] - centres
        return gaps if weights is None else gaps * np.sqrt(weights[rows, None] / average)

    average = 1.0 if weights is None else weights.mean()
    constant = next((c for c in design.terms.values() if _add_to_one(x, c)), ())
    centres = np.average(x, 0, weights) if constant else np.zeros(x.shape[1])
    centres[list(constant)] = 0
    gram = np.zeros((x.shape[1], x.shape[1]))
    for rows in blocks(len(x), BLOCK):
        part = centred(rows)
        gram += part.T @ part / len(x)
    scales = np.sqrt(np.diag(gram))
    # What varies only by rounding error is a constant, of which the data say nothing.
    flat = scales <= 1e-14 * np.abs(centres)
    scales[flat] = np.where(centres[flat] == 0, 1, np.abs(centres[flat]))
    scales[list(constant)] = 1
    values, vectors = np.linalg.eigh(gram / np.outer(scales, scales))
    root = np.sqrt(values.clip(0))[:, None] * vectors.T
    if values[0] < 1e-6:  # the products have lost half of the digits, which a QR factor keeps
        root = np.zeros_like(gram)
        for rows in blocks(len(x), 8 * BLOCK):
            part = centred(rows) / (scales * np.sqrt(len(x)))
            root = np.linalg.qr(np.vstack([root, part]), mode="r")
    matrix = np.eye(len(scales))
    if net_of is None:
        net_of = _net_of_margins(design, root, _rounding(centres, scales)) if constant else ()
    for row, column, value in net_of:
        matrix[row, column] = value
    return Standard(design, constant, centres, scales, root, matrix)


def _rounding(centres: Floats, scales: Floats) -> Floats:
    """How much of each standard column may be rounding error."""
    return ROUNDING * (1 + np.abs(centres) / scales)


def _net_of_margins(design: Design, root: Floats, rounding: Floats) -> Iterator[Entry]:
    for column, lower in enumerate(map(list, design.margins)):
        if not lower:
            continue
        slopes = np.linalg.lstsq(root[:, lower], root[:, column], rcond=1e-15)[0]
        left = float(np.linalg.norm(root[:, column] - root[:, lower] @ slopes))
        if left > rounding[column]:
            yield column, column, 1 / left
            yield from (
                (row, column, -slope / left)
                for row, slope in zip(lower, slopes.tolist(), strict=True)
            )
        elif rounding[far := lower[rounding[lower].argmax()]] > FAR * ROUNDING:
            raise InputError(
                f"{design.names[far]} lies so far from 0 that {design.names[column]} is lost in "
                "rounding; write center() around the predictor, or use poly()"
            )


def _add_to_one(x: Floats, columns: tuple[int, ...]) -> bool:
    return all(np.all(abs(part[:, columns].sum(axis=1) - 1) < 1e-12) for part in (x[:20], x))
