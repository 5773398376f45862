"""Counts over an exposure, with a log link."""

from collections.abc import Sequence
from math import log
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.core.exhibits import Check
from bayescheck.core.summaries import counted
from bayescheck.data import Table
from bayescheck.data.design import Design
from bayescheck.problems.checks import distribution_check
from bayescheck.problems.generative import poisson
from bayescheck.problems.regression.family import Model, Outcome, Solver
from bayescheck.problems.regression.glm import GlmSolver
from bayescheck.problems.regression.likelihood import SmoothFamily
from bayescheck.problems.regression.replicates import Replicates, count_checks, mean_check

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable


class Poisson(SmoothFamily):
    title = "Poisson regression"
    sentence = "Poisson with a log link"
    size_option = "exposure"
    ratio = "rate ratio"
    mean_label = "rate of {}"
    merges = True

    def sizes(self, table: Table, column: str) -> Floats:
        exposure = table.numbers(column)
        table.require(exposure > 0, column, "an exposure must be positive")
        return exposure

    def read(self, design: Design, size: str | None, **options: Any) -> Outcome:
        if (column := design.response_column) is None:
            raise InputError(f"counts must be a column, and {design.response} is not")
        y, exposure = design.table.counts(column), np.ones(len(design.table))
        facts = [f"Counts are in column {column!r}: {counted(y.sum(), 'event')} in all."]
        if size is not None:
            exposure = self.sizes(design.table, size)
            facts.append(f"Rates are per unit of the exposure in column {size!r}.")
        events = float(y.sum()) + 0.5
        return Outcome(y, exposure, column, facts, log(events / exposure.sum()), 1.0, events)

    def solver(self, model: Model) -> Solver:
        return GlmSolver(self, model)

    def observe(
        self, eta: "TensorVariable", outcome: Outcome, scales: Sequence["TensorVariable"]
    ) -> None:
        import pymc as pm

        mean = pm.Data("exposure", outcome.size) * pm.math.exp(eta)
        pm.Poisson("outcome", mean, observed=pm.Data("y", outcome.y.astype(np.int64)))

    def kernel(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        return y * eta - self.mean(eta, size)

    def total(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        return eta @ y - np.exp(eta) @ size

    def score(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        return y - self.mean(eta, size)

    def weight(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        return self.mean(eta, size)

    def directions(self, y: Floats, size: Floats) -> Floats:
        return -(y == 0).astype(float)

    def log_likelihood(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        return self.kernel(eta, y, size, scales) + y * np.log(size) - special.gammaln(y + 1)

    def mean(self, eta: Floats, size: Floats) -> Floats:
        return size * np.exp(eta)

    def variance(self, mean: Floats, size: Floats, scales: Floats) -> Floats:
        return mean

    def checks(self, replicates: Replicates) -> Sequence[Check]:
        return count_checks(replicates, "Try --family negbinomial.", self.shape_checks(replicates))

    def shape_checks(self, replicates: Replicates) -> list[Check]:
        advice = "Look for surplus zeros, for outliers, or for groups that need a (1|group) term."
        shape = distribution_check(replicates.y, replicates.simulated, "the counts", advice)
        return [*mean_check(replicates), shape]

    def simulate(
        self, eta: Floats, size: Floats, scales: Floats, rng: np.random.Generator
    ) -> Floats:
        return poisson(self.mean(eta, size), rng)
