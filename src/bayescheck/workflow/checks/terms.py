"""Score tests for the terms that a formula most often lacks: interactions, and varying slopes."""

from itertools import combinations, islice
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse, special

from bayescheck.core.arrays import Floats, Integers
from bayescheck.workflow.checks.axes import MOST_AXES, Pair
from bayescheck.workflow.checks.statistics import Aspect, Comparison, weighted, worst_gap

if TYPE_CHECKING:
    from bayescheck.problems.regression import Regression

MOST_PRODUCTS, PRODUCT_VALUES = 200, 3_000_000  # pairs of columns; and those × rows
FEWEST_GROUPS = 3


def _main_effects(problem: Regression) -> dict[int, str]:
    """The first columns that each hold one predictor, with their terms."""
    design = problem.design
    columns = ((column, term) for term, span in design.terms.items() for column in span)
    alone = ((column, term) for column, term in columns if len(design.sources[column]) == 1)
    return dict(islice(alone, MOST_AXES))


def interaction_checks(
    problem: Regression, rows: Integers, residuals: Pair, rng: np.random.Generator
) -> list[Comparison]:
    """Whether the residuals follow the product of two predictors that the formula keeps apart."""
    sources, terms = problem.design.sources, _main_effects(problem)
    joined = {frozenset(pair) for each in sources for pair in combinations(each, 2)}
    pairs = [
        (a, b)
        for a, b in combinations(terms, 2)
        if sources[a] != sources[b] and frozenset([*sources[a], *sources[b]]) not in joined
    ][: min(MOST_PRODUCTS, PRODUCT_VALUES // len(rows))]
    if not pairs:
        return []
    used, places = np.unique(pairs, return_inverse=True)
    x = problem.model.matrix[np.ix_(rows, used)].T.copy()
    x -= x.mean(axis=1, keepdims=True)
    x /= x.std(axis=1, keepdims=True).clip(1e-300)
    products, fitted = x[places[:, 0]] * x[places[:, 1]], np.vstack([np.ones(len(rows)), x])
    products -= products @ fitted.T @ np.linalg.pinv(fitted @ fitted.T, hermitian=True) @ fitted
    if not (new := np.flatnonzero(products.std(axis=1) > 1e-6)).size:
        return []
    weights = products[new].T
    test = worst_gap(residuals[0].mean(axis=0) @ weights, weighted(residuals[1], weights, rng))
    one, other = (terms[column] for column in pairs[new[test.place]])
    return [Comparison(Aspect.INTERACTION, test.p, of=one, details={"other": other})]


def slope_checks(problem: Regression, rows: Integers, residuals: Pair) -> list[Comparison]:
    """Whether the residuals have slopes within the groups, where the formula gives them none."""
    stacked = np.vstack([residuals[0].mean(axis=0), residuals[1]]) / (residuals[1].std() or 1)
    by_row, tests = np.ascontiguousarray(stacked.T), []
    for group in problem.model.groups:
        for column, term in _main_effects(problem).items():
            name = problem.design.names[column]
            if f"{name}|{group.name}" not in group.effects:
                slopes = _within(problem.model.matrix[rows, column], group.codes[rows]) @ by_row
                if len(slopes) >= FEWEST_GROUPS:
                    tests.append((_scatter(slopes.T), term, group.name))
    if not tests:
        return []
    p, term, name = min(tests)
    return [Comparison(Aspect.SLOPES, p * len(tests), of=term, details={"group": name})]


def _within(x: Floats, codes: Integers) -> sparse.csr_array:
    """Unit vectors (group, row) along x about its mean, in each group where it varies."""
    centred = x - (np.bincount(codes, x) / np.bincount(codes).clip(1))[codes]
    norms = np.bincount(codes, centred**2) ** 0.5
    weights = centred / norms.clip(1e-300)[codes], (codes, np.arange(len(x)))
    return sparse.csr_array(weights)[np.flatnonzero(norms > 1e-9 * np.abs(x).max())]


def _scatter(slopes: Floats) -> float:
    """The p-value of the first row's sum of squares, among replicates whose terms have variance 1.

    It is chi-squared for normal residuals; for others, the gamma with the replicates' variance.
    """
    squares, mean = slopes**2, slopes.shape[1]
    variance = max(2.0 * mean, squares[1:].var(axis=0, ddof=1).sum())
    seen, *others = squares.sum(axis=1)
    tail = special.gammaincc(mean**2 / variance, seen * mean / variance)
    return float(max(tail, np.mean(others >= seen)))
