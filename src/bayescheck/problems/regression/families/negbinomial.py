"""Counts that vary more than Poisson counts: the variance is mean + mean² / shape."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Gamma
from bayescheck.core.exhibits import Check
from bayescheck.data.design import Design
from bayescheck.problems.generative import poisson
from bayescheck.problems.regression.families.poisson import Poisson
from bayescheck.problems.regression.family import Outcome
from bayescheck.problems.regression.replicates import Replicates

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable

SHAPE_PRIOR = Gamma(shape=0.5, rate=0.01)  # 95% from 0.05, very clumped, to 250, nearly Poisson


class NegativeBinomial(Poisson):
    title = "Negative binomial regression"
    sentence = "negative binomial with a log link"
    merges = False

    def read(self, design: Design, size: str | None, **options: Any) -> Outcome:
        outcome = super().read(design, size)
        information = min(outcome.information, len(outcome.y))
        return replace(outcome, information=information, scales={"shape": SHAPE_PRIOR})

    def observe(
        self, eta: "TensorVariable", outcome: Outcome, scales: Sequence["TensorVariable"]
    ) -> None:
        import pymc as pm

        mean = pm.Data("exposure", outcome.size) * pm.math.exp(eta)
        y = pm.Data("y", outcome.y.astype(np.int64))
        pm.NegativeBinomial("outcome", mu=mean, alpha=scales[0], observed=y)

    def kernel(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        counts, which = np.unique(y, return_inverse=True)
        spread = np.log1p(self.mean(eta, size) / scales)
        return _rising(counts, scales)[:, which] + y * eta - (y + scales) * spread

    def total(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        counts, repeats = np.unique(y, return_counts=True)
        spread = np.log1p(self.mean(eta, size) / scales)
        rising = _rising(counts, scales) @ repeats
        return rising + eta @ y - spread @ y - scales[:, 0] * spread.sum(axis=1)

    def score(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        return y - (y + scales) * special.expit(eta + np.log(size / scales))

    def weight(self, eta: Floats, y: Floats, size: Floats, scales: Floats) -> Floats:
        log_odds = eta + np.log(size / scales)
        return (y + scales) * special.expit(log_odds) * special.expit(-log_odds)

    def variance(self, mean: Floats, size: Floats, scales: Floats) -> Floats:
        return mean + mean**2 / scales

    def checks(self, replicates: Replicates) -> Sequence[Check]:
        """Not the dispersion, which the shape was fitted to."""
        return self.shape_checks(replicates)

    def simulate(
        self, eta: Floats, size: Floats, scales: Floats, rng: np.random.Generator
    ) -> Floats:
        return poisson(self.mean(eta, size) * rng.gamma(scales, 1 / scales, eta.shape), rng)


def _rising(counts: Floats, shape: Floats) -> Floats:
    """The log of Γ(count + shape) / (Γ(shape) shape^count), accurate for large shapes too."""
    some = np.maximum(counts, 1)  # the value is 0 at both 0 and 1
    return special.gammaln(some) - special.betaln(some, shape) - some * np.log(shape)
