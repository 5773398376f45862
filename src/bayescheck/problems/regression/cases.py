"""Rows of predictors, fitted or new, and what draws of the parameters say of their outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayescheck.core.arrays import Floats, Integers
from bayescheck.data.design import Design
from bayescheck.problems import checks
from bayescheck.problems.generative import Rows
from bayescheck.problems.regression.family import Family, Model
from bayescheck.problems.regression.replicates import FITTED, Replicates

MOST_AXES = 20


@dataclass(frozen=True, eq=False)
class Cases:
    family: Family
    model: Model
    matrix: Floats
    codes: Sequence[Integers]  # -1 is a group that the fit did not see
    size: Floats

    def __getitem__(self, rows: Rows) -> Self:
        codes = [own[rows] for own in self.codes]
        return replace(self, matrix=self.matrix[rows], codes=codes, size=self.size[rows])

    def fixed(self, draws: Floats) -> Floats:
        """The linear predictor of a typical group."""
        return draws[:, : self.model.width] @ self.matrix.T

    def eta(self, draws: Floats, rng: np.random.Generator | None = None) -> Floats:
        """The linear predictor. With `rng`, an unseen group is drawn from the population."""
        eta, (_, _, sds, *effects) = self.fixed(draws), self.model.parts(draws)
        for sd, own, codes in zip(sds.T, effects, self.codes, strict=True):
            shifts = own[:, codes]
            if rng is not None and (unseen := codes < 0).any():
                shifts[:, unseen] = sd[:, None] * rng.standard_normal((len(sd), unseen.sum()))
            eta += shifts
        return eta

    def scales(self, draws: Floats) -> Floats:
        return self.model.parts(draws)[1]

    @np.errstate(over="ignore")
    def outcomes(self, draws: Floats, rows: Rows, rng: np.random.Generator) -> dict[str, Floats]:
        """The mean of each of these rows, and a simulated observation."""
        own = self[rows]
        eta = own.eta(draws, rng)
        new = self.family.simulate(eta, own.size, self.scales(draws), rng)
        return {"expected": self.family.mean(eta, own.size), "new": new}

    @np.errstate(over="ignore")
    def replicates(self, design: Design, draws: Floats, rng: np.random.Generator) -> Replicates:
        """Of a sample of the fitted rows, for the predictive checks."""
        family, outcome = self.family, self.model.outcome
        rows = checks.some_rows(len(self.size), rng)
        draws = checks.some_draws(draws, rng, checks.ROW_REPLICATES)
        own, table = self[rows], design.table.take(rows)
        means, simulated = self.outcomes(draws, rows, rng).values()
        # Without the group effects: sorted by those, a right model's shrinkage looks like a trend.
        axes = {FITTED: family.mean(own.fixed(draws.mean(axis=0)[None])[0], np.ones(1))}
        axes |= {c: table.numbers(c) for c in design.predictors[:MOST_AXES] if table.is_numeric(c)}
        variances = family.variance(means, own.size, self.scales(draws))
        return Replicates(
            family.mean_label.format(outcome.subject),
            *(outcome.y[rows], family.amounts(own.size), axes, means, variances, simulated),
        )
