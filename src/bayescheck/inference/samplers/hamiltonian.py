"""Metropolis-Hastings with a Hamiltonian proposal, for many coefficients and a few scales.

Given the scales, the coefficients are written as a transform of z, which is nearly standard
normal. The normal part of the dynamics is a rotation and is done exactly, so only the remainder
needs small steps (Shahbaba, Lan, Johnson and Neal's split HMC). The scales then move with z
held fixed, which carries the coefficients along and so avoids the funnel.
"""

from collections.abc import Callable
from functools import partial
from math import ceil, cos, exp, pi, sin

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, spaced
from bayescheck.inference.density import Plain
from bayescheck.inference.samplers.base import Algorithm, Draws, Plan
from bayescheck.inference.samplers.metropolis import Independence, Path, advance
from bayescheck.inference.samplers.sweeps import ScalesProposal, swept
from bayescheck.inference.targets.regression import Conditional, RegressionTarget

TARGET_ACCEPTANCE = 0.8
MOST_LEAPS = 32


def hamiltonian_metropolis(target: RegressionTarget, plan: Plan, rng: np.random.Generator) -> Draws:
    warmup = plan.warmup_or(200)
    z = rng.standard_normal((plan.chains, target.latent))
    proposal = ScalesProposal(target, warmup, rng) if target.outer else None
    scales = proposal.starts(plan.chains, rng) if proposal else np.empty((plan.chains, 0))
    given, step, visited, rates = target.given(scales), pi / 4, [], []
    with np.errstate(all="ignore"):
        logps, slope = given.log(z), given.gradient(z)

    def sweep(number: int) -> Callable[[], Floats]:
        nonlocal z, scales, given, logps, slope, step
        z, logps, slope, moved = _trajectory(given, z, logps, slope, step, rng)
        jumped = 1.0
        if proposal:
            given_z = Plain(lambda points: target.given(points).log(z), target.start)
            here = Path(scales[:, None], logps[:, None], np.ones((plan.chains, 1), bool))
            path = advance(given_z, Independence(proposal), here, 1, rng)
            scales, logps, jumped = path.points[:, 0], path.logps[:, 0], path.accepted.mean()
            given = target.given(scales)
            slope = given.gradient(z)
            proposal.follow(scales)
        if number < 0:
            step *= exp((moved - TARGET_ACCEPTANCE) / (warmup + number + 2) ** 0.6)
            step = min(step, pi / 2)
        visited.append(scales)
        rates.append((moved, jumped))
        return partial(given.parameters, z)

    record = swept(target, plan, warmup, sweep)
    updates = ("coefficients", "scales") if proposal else ("all",)
    acceptance = dict(zip(updates, np.mean(rates[warmup:], axis=0).tolist(), strict=False))
    points = spaced(np.concatenate(visited[warmup:]), limits.AUDITED_DRAWS)
    return record.draws(Algorithm.HAMILTONIAN, warmup, acceptance, points)


def _trajectory(
    given: Conditional,
    z: Floats,
    logps: Floats,
    slope: Floats,
    step: float,
    rng: np.random.Generator,
) -> tuple[Floats, Floats, Floats, float]:
    """About a quarter turn, which takes a normal variable to an independent one."""
    turn = pi / 2 * rng.uniform(0.85, 1.15)
    leaps = min(ceil(turn / step), MOST_LEAPS)
    angle = min(turn / leaps, step)
    momentum = rng.standard_normal(z.shape)
    before = logps - np.vecdot(momentum, momentum) / 2
    end, end_slope = z, slope
    for _ in range(leaps):
        momentum = momentum + angle / 2 * (end_slope + end)
        end, momentum = (
            cos(angle) * end + sin(angle) * momentum,
            cos(angle) * momentum - sin(angle) * end,
        )
        end_slope = given.gradient(end)
        momentum += angle / 2 * (end_slope + end)
    reached = given.log(end)
    after = reached - np.vecdot(momentum, momentum) / 2
    accept = before < after + rng.standard_exponential(len(z))  # NaN is a rejection
    return (
        np.where(accept[:, None], end, z),
        np.where(accept, reached, logps),
        np.where(accept[:, None], end_slope, slope),
        float(accept.mean()),
    )
