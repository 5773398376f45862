"""Successes out of trials, with a logit link."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.core.exhibits import Check
from bayescheck.data import Table
from bayescheck.data.design import Design
from bayescheck.problems.regression.family import Model, Outcome, Solver
from bayescheck.problems.regression.glm import GlmSolver
from bayescheck.problems.regression.likelihood import SmoothFamily
from bayescheck.problems.regression.replicates import Replicates, count_checks, trend_check
from bayescheck.problems.successes import log_ways, read_successes

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable

FACTORS = 16  # multiplied together before one log is taken


def softplus(eta: Floats) -> Floats:
    """log(1 + exp(eta)) without overflow, several times faster than `np.logaddexp`."""
    return np.log(1 + np.exp(-np.abs(eta))) + np.maximum(eta, 0)


class Logistic(SmoothFamily):
    title = "Logistic regression"
    sentence = "binomial with a logit link"
    size_option = "trials"
    options = ("success",)
    ratio = "odds ratio"
    mean_label = "chance of {}"
    merges = True

    def sizes(self, table: Table, column: str) -> Floats:
        return table.counts(column)

    def read(self, design: Design, size: str | None, **options: Any) -> Outcome:
        if design.response_column is None:
            raise InputError(f"a logistic outcome must be a column, and {design.response} is not")
        data = read_successes(design.table, design.response_column, size, options["success"])
        successes, trials = data.totals
        information = (successes + 0.5) * (trials - successes + 0.5) / (trials + 1)
        y, sizes = data.successes.astype(float), np.array(data.trials)
        return Outcome(y, sizes, data.subject, data.facts, 0.0, 1.0, information)

    def solver(self, model: Model) -> Solver:
        return GlmSolver(self, model)

    def observe(
        self, eta: "TensorVariable", outcome: Outcome, scales: Sequence["TensorVariable"]
    ) -> None:
        import pymc as pm

        # Written out, so that it stays exact where a probability rounds to 0 or 1.
        y, trials = pm.Data("y", outcome.y), pm.Data("trials", outcome.size)
        pm.Potential("outcome", y * eta - trials * pm.math.log1pexp(eta))

    def kernel(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        return y * eta - size * softplus(eta)

    def total(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        """One exponential a cell; with single trials, one log for every 16 cells."""
        odds = np.exp(eta)
        odds += 1
        if (size == 1).all():
            whole = len(y) - len(y) % FACTORS
            products = odds[:, :whole].reshape(len(eta), FACTORS, -1).prod(axis=1)
            normaliser = np.log(products).sum(axis=1) + np.log(odds[:, whole:]).sum(axis=1)
        else:
            normaliser = np.log(odds, out=odds) @ size
        if not (finite := np.isfinite(normaliser)).all():
            normaliser[~finite] = softplus(eta[~finite]) @ size
        return eta @ y - normaliser

    def score(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        return y - self.mean(eta, size)

    def weight(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        smaller = np.exp(-np.abs(eta))
        return size * smaller / (1 + smaller) ** 2

    def directions(self, y: Floats, size: Floats) -> Floats:
        return (y == size).astype(float) - (y == 0)

    def log_likelihood(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        return self.kernel(eta, y, size, scales) + log_ways(y, size)

    def mean(self, eta: Floats, size: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return size / (1 + np.exp(-eta))

    def variance(self, mean: Floats, size: Floats, scales: Floats) -> Floats:
        return mean * (1 - mean / size.clip(1))

    def checks(self, replicates: Replicates) -> Sequence[Check]:
        passed = "The chances are calibrated: outcomes happen as often as predicted."
        found = trend_check(replicates, "Calibration", passed, "The chances are poorly calibrated")
        if replicates.amounts.max() <= 1:
            return found
        return count_checks(replicates, "Try a (1|row) term, with one group a row.", found)

    def simulate(
        self, eta: Floats, size: Floats, scales: Floats, rng: np.random.Generator
    ) -> Floats:
        if (size == 1).all():
            return (rng.random(eta.shape) < self.mean(eta, size)).astype(float)
        return rng.binomial(size.astype(np.int64), special.expit(eta)).astype(float)
