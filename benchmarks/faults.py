"""Problems whose sampler has a planted fault, while their reference stays right."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

import bayescheck as bc
from bayescheck.inference.samplers.base import Draws, Plan, Sampler
from bayescheck.problems.base import Problem
from benchmarks.random_problems import PROBLEMS

REGRESSIONS = ("linear", "logistic", "Poisson", "linear, groups")


def distorted(problem: Problem, change: Callable[[np.ndarray], np.ndarray], column: int) -> Problem:
    """The problem, with one parameter's draws (chain, draw) changed as they are made."""

    def run(sampler: Sampler, plan: Plan, rng: Generator) -> Draws:
        draws = sampler.run(plan, rng)
        draws.values[..., column] = change(draws.values[..., column])
        return draws

    faulty = copy(problem)
    faulty.samplers = lambda: [replace(s, run=partial(run, s)) for s in problem.samplers()]
    return faulty


def _any_parameter(rng: Generator, change: Callable[[np.ndarray], np.ndarray]) -> Problem:
    problem = PROBLEMS[rng.choice(["rate", "proportion", *REGRESSIONS])](rng)
    scalar = isinstance(problem, bc.Rate)  # whose waits may have no sd to be off by
    return distorted(problem, change, 0 if scalar else rng.integers(len(problem.names)))


def shifted_mean(rng: Generator) -> Problem:
    shift = rng.choice([-0.15, 0.15])
    return _any_parameter(rng, lambda draws: draws + shift * draws.std())


def wrong_sd(rng: Generator) -> Problem:
    factor = rng.choice([0.85, 1.15])
    return _any_parameter(rng, lambda draws: draws.mean() + factor * (draws - draws.mean()))


def lost_correlation(rng: Generator) -> Problem:
    """One parameter's chains are swapped round, which leaves every marginal as it was."""
    while True:
        problem = PROBLEMS[rng.choice(REGRESSIONS)](rng)
        draws = bc.fit(problem, draws=200, seed=0).draws.pooled
        correlations = np.abs(np.corrcoef(draws.T) - np.eye(draws.shape[1])).max(axis=0)
        if len(correlated := np.flatnonzero(correlations > 0.25)):
            return distorted(problem, partial(np.roll, shift=1, axis=0), rng.choice(correlated))


FAULTS: dict[str, Callable[[Generator], Problem]] = {
    "A mean off by 0.15 sd": shifted_mean,
    "An sd off by 15%": wrong_sd,
    "A lost correlation, with right marginals": lost_correlation,
}
