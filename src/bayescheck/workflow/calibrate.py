"""Simulation-based calibration (Talts et al., 2018, arXiv:1804.06788).

Draw parameters from the prior and data from the model, and fit. If the whole procedure is right,
the true value is equally likely to take any rank among the posterior draws. That also holds for a
sampler that returns the prior, so the log likelihood is ranked too (Modrák et al., 2025).
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
import pandas as pd
from scipy import special

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers, spaced
from bayescheck.core.errors import InputError
from bayescheck.core.parallel import blocks, serial_blas
from bayescheck.inference.sampling import sample
from bayescheck.inference.settings import Settings
from bayescheck.inference.solution import generator
from bayescheck.inference.targets.base import Target
from bayescheck.inference.targets.constant import ConstantTarget
from bayescheck.inference.targets.stand_ins import target_of
from bayescheck.inference.verdict.mixing import MIN_ESS
from bayescheck.models.constant import ConstantModel
from bayescheck.models.model import ALL, Generative
from bayescheck.models.regression import RegressionModel
from bayescheck.workflow.cluster import distribute

SIMULATIONS = 200
RANKS = 100  # 99 draws leave this many places for the truth
CUTS = np.arange(5, RANKS, 5)  # where the distribution of the ranks is tested
ALARM = 0.005  # the chance that a right procedure fails, over all quantities and cuts
MOST_FAILED = 0.1
EFFECTS = 3  # group effects that are ranked
LIKELIHOOD = "log likelihood"


class Failure(Enum):
    REFUSED = auto()  # as the simulated data would be, were they a user's
    NOT_MIXED = auto()


@dataclass(frozen=True, eq=False)
class Calibration:
    table: pd.DataFrame  # a row for each quantity, the log likelihood last
    below: Integers  # how many of its ranks fall below each cut
    fitted: int
    failures: Mapping[Failure, int]
    seed: int

    @property
    def verdict(self) -> str:
        if not self.table["passed"].all():
            return "miscalibrated"
        failed = sum(self.failures.values())
        return "inconclusive" if failed > MOST_FAILED * (self.fitted + failed) else "calibrated"

    @property
    def band(self) -> tuple[Integers, Integers]:
        """The least and the greatest count at each cut that the test would pass."""
        passes = _tail(np.arange(self.fitted + 1)[:, None], self.fitted) * self.below.size > ALARM
        return passes.argmax(axis=0), self.fitted - passes[::-1].argmax(axis=0)


@dataclass(frozen=True)
class Trial:
    model: Generative
    settings: Settings
    ranked: int  # the first so many parameters

    def __call__(self, seeds: Integers) -> list[Integers | Failure]:
        with serial_blas(), np.errstate(all="ignore"):
            return [self._ranks(np.random.default_rng(seed)) for seed in seeds]

    def _ranks(self, rng: np.random.Generator) -> Integers | Failure:
        truth = self.model.draw_prior(1, rng)
        twin = self.model.with_outcomes(y := self.model.simulate(truth, ALL, rng)[0])
        if not np.abs(y).max() < (limits.COUNT if twin.family.support.discrete else 1e150):
            return Failure.REFUSED
        try:
            attempt = sample(_target(twin), self.settings, rng, lambda: MIN_ESS)[0]
        except InputError:
            return Failure.REFUSED
        if attempt.mixing.faults:
            return Failure.NOT_MIXED
        points = np.vstack([truth, spaced(attempt.draws.pooled, RANKS - 1)])
        values = np.column_stack(
            [points[:, : self.ranked], twin.merged().total_log_likelihood(points)]
        )
        below, tied = (values[1:] < values[0]).sum(axis=0), (values[1:] == values[0]).sum(axis=0)
        return below + rng.integers(tied + 1)


def _target(model: Generative) -> Target:
    if isinstance(model, ConstantModel):
        return ConstantTarget(model)
    assert isinstance(model, RegressionModel)
    return target_of(model)


def calibrate(
    model: Generative, settings: Settings, simulations: int, seed: int | None, scheduler: str | None
) -> Calibration:
    """Test a run's design, priors and sampler settings on data whose true values are known."""
    fewest, most = limits.SIMULATIONS
    if not fewest <= simulations <= most:
        raise InputError(f"simulations is {simulations}; give a number from {fewest} to {most:,}")
    seed = settings.seed if seed is None else replace(settings, seed=seed).seed
    if model.outcome.weights is not None and model.outcome.count > limits.REPEATED_ROWS:
        raise InputError(f"calibrate simulates each observation, of up to {limits.REPEATED_ROWS:,}")
    names = model.layout.names[: len(model.layout.main) + EFFECTS]
    seeds = generator(seed, "workflow").integers(2**62, size=simulations)
    batches = [seeds[some] for some in blocks(simulations, max(simulations // 100, 2))]
    trial = Trial(model.unweighted(), settings, len(names))
    outcomes = [one for batch in distribute(trial, batches, scheduler) for one in batch]
    failures = Counter(outcome for outcome in outcomes if isinstance(outcome, Failure))
    fitted = np.array([outcome for outcome in outcomes if not isinstance(outcome, Failure)], int)
    ranks = pd.DataFrame(fitted.reshape(-1, len(names) + 1), columns=[*names, LIKELIHOOD])
    p_values, below = rank_test(ranks.to_numpy())
    columns = {
        "mean_rank": (ranks.mean() + 0.5) / RANKS,
        "coverage_90": ((ranks >= 5) & (ranks < 95)).mean(),
        "p_value": p_values,
        "passed": p_values > ALARM,
    }
    table = pd.DataFrame(columns).rename_axis("quantity")
    return Calibration(table, below, len(ranks), failures, seed)


def rank_test(ranks: Integers) -> tuple[Floats, Integers]:
    """For ranks (simulation, quantity): each one's p-value, and how many fall below each cut.

    Those counts are binomial. Bonferroni's correction covers every cut and quantity.
    """
    below = np.column_stack([(ranks < cut).sum(axis=0) for cut in CUTS])
    return np.minimum(_tail(below, len(ranks)).min(axis=1) * below.size, 1), below


def _tail(below: Integers, count: int) -> Floats:
    shares = CUTS / RANKS
    return 2 * np.minimum(
        special.bdtr(below, count, shares), special.bdtr(count - below, count, 1 - shares)
    )
