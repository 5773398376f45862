"""Normal errors, with an unknown sd or a known one for each row."""

from collections.abc import Sequence
from math import log, pi
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import HalfNormal
from bayescheck.core.errors import InputError
from bayescheck.core.exhibits import Check
from bayescheck.data import Table
from bayescheck.data.design import Design
from bayescheck.problems.checks import distribution_check
from bayescheck.problems.regression.coefficients import SLOPE_SD, cholesky
from bayescheck.problems.regression.family import Family, Model, Outcome, Solver
from bayescheck.problems.regression.linear import LinearSolver
from bayescheck.problems.regression.mixed import MixedSolver
from bayescheck.problems.regression.replicates import Replicates, mean_check, spread_check

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable


class Gaussian(Family):
    title = "Linear regression"
    sentence = "normal"
    size_option = "known_sd"
    options = ("correlation",)
    mean_label = "{}"
    discrete = False

    def amounts(self, size: Floats) -> Floats:
        return np.ones(len(size))

    def sizes(self, table: Table, column: str) -> Floats:
        sds = table.numbers(column)
        table.require(sds > 0, column, "a standard deviation must be positive")
        return sds

    def read(self, design: Design, size: str | None, **options: Any) -> Outcome:
        y, table = design.response_values(), design.table
        facts = [f"The outcome is {design.response}."]
        # A line through the origin has to span the outcome's whole size, not just its spread.
        spread = float(y.std() if design.has_intercept else np.sqrt(np.mean(y**2)))
        if size is None:
            spread = spread if spread > 1e-14 * abs(y[0]) else float(abs(y[0])) or 1.0
            sds, scales = np.ones(len(y)), {"sigma": HalfNormal(SLOPE_SD * spread)}
            information = len(y) / spread**2
        else:
            sds, scales = self.sizes(table, size), {}
            facts.append(f"Column {size!r} holds each row's known standard deviation.")
            spread, information = max(spread, float(np.median(sds))), float((sds**-2).sum())
        mixing = None
        if (correlation := options["correlation"]) is not None:
            if design.groups or table.rows_dropped:
                raise InputError("a correlation matrix needs complete rows, and no (1|group)")
            mixing = cholesky(correlation, len(y), "the correlation matrix")
            if not np.allclose(np.diag(correlation), 1):
                raise InputError("a correlation matrix has ones on its diagonal")
            facts.append("The errors have a known correlation matrix.")
        baseline = float(y.mean())
        return Outcome(
            y, sds, design.response, facts, baseline, spread, information, scales, mixing
        )

    def solver(self, model: Model) -> Solver:
        return MixedSolver(model) if model.codes else LinearSolver(model)

    def observe(
        self, eta: "TensorVariable", outcome: Outcome, scales: Sequence["TensorVariable"]
    ) -> None:
        import pymc as pm

        y, sd = pm.Data("y", outcome.y), scales[0] if scales else pm.Data("sds", outcome.size)
        if outcome.mixing is None:
            pm.Normal("outcome", eta, sd, observed=y)
        else:
            factor = sd[..., None] * pm.Data("mixing", outcome.mixing)
            pm.MvNormal("outcome", eta, chol=factor, observed=y)

    def log_likelihood(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        sd = size * scales.prod(axis=1, keepdims=True)
        return -(((y - eta) / sd) ** 2) / 2 - np.log(sd) - log(2 * pi) / 2

    def mean(self, eta: Floats, size: Floats) -> Floats:
        return eta

    def variance(self, mean: Floats, size: Floats, scales: Floats) -> Floats:
        return (size * scales.prod(axis=1, keepdims=True)) ** 2

    def checks(self, replicates: Replicates) -> Sequence[Check]:
        advice = "Look for outliers, or try the log of the outcome."
        shape = distribution_check(*replicates.residuals, "the residuals", advice)
        return [*mean_check(replicates), *spread_check(replicates), shape]

    def simulate(
        self, eta: Floats, size: Floats, scales: Floats, rng: np.random.Generator
    ) -> Floats:
        return eta + size * scales.prod(axis=1, keepdims=True) * rng.standard_normal(eta.shape)
