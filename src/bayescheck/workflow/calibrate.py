"""Simulation-based calibration (Talts et al., 2018, arXiv:1804.06788).

Draw parameters from the prior and data from the model, and fit. If the whole procedure is right,
the true value is equally likely to take any rank among the posterior draws. That also holds for a
sampler that returns the prior, so the log likelihood is ranked too (Modrák et al., 2025).
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers, spaced
from bayescheck.core.errors import InputError
from bayescheck.core.parallel import blocks, serial_blas
from bayescheck.core.precision import precision
from bayescheck.inference.sampling import Attempt, sample
from bayescheck.inference.settings import Settings
from bayescheck.inference.solution import generator
from bayescheck.inference.targets.base import Target
from bayescheck.inference.targets.constant import ConstantTarget
from bayescheck.inference.targets.program import ProgramTarget
from bayescheck.inference.targets.stand_ins import target_of
from bayescheck.inference.unknowns import unknowns_of
from bayescheck.inference.verdict.mixing import MIN_ESS
from bayescheck.models.constant import ConstantModel
from bayescheck.models.model import ALL, Generative
from bayescheck.models.regression import RegressionModel
from bayescheck.problems.base import BuiltIn, Problem
from bayescheck.problems.program import Program, with_plain_rows
from bayescheck.workflow.cluster import distribute
from bayescheck.workflow.pointwise import unknowns_table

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
class Trial[M](ABC):
    model: M
    settings: Settings
    ranked: Sequence[str]

    def __call__(self, seeds: Integers) -> list[Integers | Failure]:
        with serial_blas(), np.errstate(all="ignore"):
            return [self._ranks(np.random.default_rng(seed)) for seed in seeds]

    def _ranks(self, rng: np.random.Generator) -> Integers | Failure:
        try:
            values = self._values(rng)
        except InputError:
            return Failure.REFUSED
        if values is None:
            return Failure.NOT_MIXED
        below, tied = (values[1:] < values[0]).sum(axis=0), (values[1:] == values[0]).sum(axis=0)
        return below + rng.integers(tied + 1)

    def _sampled(self, target: Target, rng: np.random.Generator) -> Attempt | None:
        attempt = sample(target, self.settings, rng, lambda: MIN_ESS)[0]
        return None if attempt.mixing.faults else attempt

    @abstractmethod
    def _values(self, rng: np.random.Generator) -> Floats | None:
        """Of the ranked quantities: at the truth, and then at the draws, if those mixed."""


def _refuse_absurd(y: Floats, discrete: bool) -> None:
    if not np.abs(y).max() < (limits.COUNT if discrete else 1e150):
        raise InputError("the simulated data are out of range")


class BuiltInTrial(Trial[Generative]):
    def _values(self, rng: np.random.Generator) -> Floats | None:
        truth = self.model.draw_prior(1, rng)
        twin = self.model.with_outcomes(y := self.model.simulate(truth, ALL, rng)[0])
        _refuse_absurd(y, twin.family.support.discrete)
        if not (attempt := self._sampled(_target(twin), rng)):
            return None
        points = np.vstack([truth, spaced(attempt.draws.pooled, RANKS - 1)])
        logps = twin.merged().total_log_likelihood(points)
        return np.column_stack([points[:, : len(self.ranked)], logps])


class ProgramTrial(Trial[Any]):
    """The model is PyMC's, or the listing of a JAGS one."""

    def __call__(self, seeds: Integers) -> list[Integers | Failure]:
        with precision():
            return super().__call__(seeds)

    def _values(self, rng: np.random.Generator) -> Floats | None:
        from bayescheck.workflow.programs.joint import JointDensity
        from bayescheck.workflow.programs.simulation import from_the_priors, twin

        truth, data = from_the_priors(self.model, 1, rng)
        for values in data.values():
            _refuse_absurd(values[~np.isnan(values)], not (values % 1 > 0).any())
        other = twin(self.model, {name: values[0] for name, values in data.items()})
        if not (attempt := self._sampled(ProgramTarget(other), rng)):
            return None
        unknowns = unknowns_of(attempt, int(rng.integers(2**62)))
        draws = spaced(unknowns.held if unknowns else np.arange(attempt.size), RANKS - 1)
        joint = JointDensity(with_plain_rows(other))
        table = unknowns_table(other.layout.names, attempt.draws.pooled, unknowns, draws)
        both = pd.concat([truth, joint.completed(table, rng)], join="inner", ignore_index=True)
        return np.column_stack([both[list(self.ranked)], joint.total_log_likelihood(both)])


def _trial(problem: Problem, settings: Settings) -> Trial[Any]:
    if isinstance(problem, BuiltIn):
        model, most = problem.model, limits.REPEATED_ROWS
        if model.outcome.weights is not None and model.outcome.count > most:
            raise InputError(f"calibrate simulates each observation, of up to {most:,}")
        names = model.layout.names[: len(model.layout.main) + EFFECTS]
        return BuiltInTrial(model.unweighted(), settings, names)
    from bayescheck.workflow.programs.simulation import from_the_priors

    assert isinstance(problem, Program)
    program, source = problem.program, problem.listing or problem.program.given
    from_the_priors(source, 1, np.random.default_rng(0))  # to refuse at once what cannot be drawn
    variables = [v for v in program.informed if v.name not in program.hints.unordered]
    top, lower = (
        [
            label
            for v in variables
            if (v in program.latent) == latent
            for label in program.elements[v.name]
        ]
        for latent in (False, True)
    )
    return ProgramTrial(source, settings, [*top, *lower[:EFFECTS]])


def _target(model: Generative) -> Target:
    if isinstance(model, ConstantModel):
        return ConstantTarget(model)
    assert isinstance(model, RegressionModel)
    return target_of(model)


def calibrate(
    problem: Problem, settings: Settings, simulations: int, seed: int | None, scheduler: str | None
) -> Calibration:
    """Test a run's design, priors and sampler settings on data whose true values are known."""
    fewest, most = limits.SIMULATIONS
    if not fewest <= simulations <= most:
        raise InputError(f"simulations is {simulations}; give a number from {fewest} to {most:,}")
    seed = settings.seed if seed is None else replace(settings, seed=seed).seed
    names = (trial := _trial(problem, settings)).ranked
    seeds = generator(seed, "workflow").integers(2**62, size=simulations)
    batches = [seeds[some] for some in blocks(simulations, max(simulations // 100, 2))]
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
