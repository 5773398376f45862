"""Planted faults: in the draws alone, and in code that the sampler and the reference share.

Each is a context in which the fault is in force, and gives a problem that suffers from it.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
from numpy.random import Generator

import bayescheck as bc
from bayescheck.inference import sampling
from bayescheck.inference.targets.blocked import Blocked
from bayescheck.inference.targets.diagonal import Diagonal, Independent
from bayescheck.inference.targets.factored import Factored
from bayescheck.inference.targets.whitening import Whitened
from bayescheck.models.parameter import Parameter
from bayescheck.problems.base import Problem
from bayescheck.problems.program import Program
from benchmarks.latent_models import normal_groups
from benchmarks.random_problems import PROBLEMS

REGRESSIONS = ("linear", "logistic", "Poisson", "linear, groups")
NORMAL = ("linear", "linear, groups", "meta-analysis")

type Change = Callable[[np.ndarray], np.ndarray]


def distorting(change: Change, column: int | slice) -> AbstractContextManager:
    """One parameter's draws (chain, draw) are changed as they are made, by every sampler."""

    def run(method, *arguments):
        draws = method.run(*arguments)
        draws.values[..., column] = change(draws.values[..., column])
        return draws

    faulty = [replace(method, run=partial(run, method)) for method in sampling.SAMPLERS]
    return patch.object(sampling, "SAMPLERS", faulty)


def _after(owner: type, name: str, change: Callable) -> AbstractContextManager:
    """The method returns `change(self, result, *arguments)`."""
    right = getattr(owner, name)
    return patch.object(owner, name, lambda self, *a: change(self, right(self, *a), *a))


@contextmanager
def _in_draws(rng: Generator, change: Change) -> Iterator[Problem]:
    problem = PROBLEMS[rng.choice(["rate", "proportion", *REGRESSIONS])](rng)
    scalar = isinstance(problem, bc.Rate)  # whose waits may have no sd to be off by
    with distorting(change, 0 if scalar else rng.integers(len(problem.names))):
        yield problem


def shifted_mean(rng: Generator) -> AbstractContextManager[Problem]:
    shift = rng.choice([-0.15, 0.15])
    return _in_draws(rng, lambda draws: draws + shift * draws.std())


def wrong_sd(rng: Generator) -> AbstractContextManager[Problem]:
    factor = rng.choice([0.85, 1.15])
    return _in_draws(rng, lambda draws: draws.mean() + factor * (draws - draws.mean()))


@contextmanager
def lost_correlation(rng: Generator) -> Iterator[Problem]:
    """One parameter's chains are swapped round, which leaves every marginal as it was."""
    correlated = ()
    while not len(correlated):
        problem = PROBLEMS[rng.choice(REGRESSIONS)](rng)
        draws = bc.fit(problem, draws=200, seed=0).draws.pooled
        correlations = np.abs(np.corrcoef(draws.T) - np.eye(draws.shape[1])).max(axis=0)
        correlated = np.flatnonzero(correlations > 0.25)
    with distorting(partial(np.roll, shift=1, axis=0), rng.choice(correlated)):
        yield problem


@contextmanager
def lost_neck(rng: Generator) -> Iterator[Problem]:
    """No chain enters a centred funnel's last 5 to 15%, and in the rest they mix perfectly."""
    share = rng.uniform(0.05, 0.15)

    def without_neck(draws):
        neck = draws[..., 1] < np.quantile(draws[..., 1], share)
        draws[neck] = rng.choice(draws[~neck], neck.sum())
        return draws

    with distorting(without_neck, slice(None)):
        yield Program(normal_groups(rng).model)


@contextmanager
def wrong_whitening(rng: Generator) -> Iterator[Problem]:
    """One whitened column is 5% too long or too short."""
    right, place, factor = Whitened.of, rng.random(), rng.choice([0.95, 1.05])

    def wrong(*arguments):
        whitened = right(*arguments)
        whitened.z[:, int(place * whitened.width)] *= factor
        return whitened

    with patch.object(Whitened, "of", wrong):
        yield PROBLEMS[rng.choice([*REGRESSIONS, "meta-analysis", "negative binomial"])](rng)


@contextmanager
def lost_jacobian(rng: Generator) -> Iterator[Problem]:
    """Of the log of sigma, a shape or a rate.

    Without that of a group sd the fast density is improper, and each run is slow.
    """

    def lost(parameter, logp, s):
        return logp if parameter.name.startswith("sd(") else logp - s

    with _after(Parameter, "unconstrained_logp", lost):
        yield PROBLEMS[rng.choice(["linear", "linear, groups", "negative binomial", "Weibull"])](
            rng
        )


@contextmanager
def wrong_statistic(rng: Generator) -> Iterator[Problem]:
    """The sums of squares, of the residuals or of the groups' means, are off by 5%."""
    factor = rng.choice([0.95, 1.05])

    def squares(system, *_):
        system.unexplained *= factor

    def between(_, table):
        return table * factor

    with _after(Diagonal, "__init__", squares), _after(Blocked, "_between", between):
        yield PROBLEMS[rng.choice(NORMAL)](rng)


@contextmanager
def wrong_conditional(rng: Generator) -> Iterator[Problem]:
    """The variance of the coefficients and effects, given the scales, is off by 10%."""
    factor = rng.choice([0.9, 1.1]) ** 0.5

    def wrong(owner: type) -> AbstractContextManager:
        right = owner.transform
        return patch.object(owner, "transform", lambda self, u: right(self, factor * u))

    with wrong(Independent), wrong(Factored):
        yield PROBLEMS[rng.choice(NORMAL)](rng)


FAULTS: dict[str, Callable[[Generator], AbstractContextManager[Problem]]] = {
    "A mean off by 0.15 sd": shifted_mean,
    "An sd off by 15%": wrong_sd,
    "A lost correlation, with right marginals": lost_correlation,
    "A funnel with its neck cut off": lost_neck,
    "Shared: a whitened column off by 5%": wrong_whitening,
    "Shared: a lost Jacobian": lost_jacobian,
    "Shared: a sum of squares off by 5%": wrong_statistic,
    "Shared: a conditional variance off by 10%": wrong_conditional,
}
