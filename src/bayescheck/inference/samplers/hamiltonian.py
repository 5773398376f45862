"""Metropolis-Hastings with a Hamiltonian proposal, for many coefficients and a few scales.

Given the scales, the coefficients are written as a transform of z, which is nearly standard
normal. The normal part of the dynamics is a rotation and is done exactly, so only the remainder
needs small steps (Shahbaba, Lan, Johnson and Neal's split HMC). The scales then move with z
held fixed, which carries the coefficients along and so avoids the funnel.
"""

from math import ceil, cos, exp, pi, sin

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, spaced
from bayescheck.core.progress import stage
from bayescheck.inference.approximations.mixture import Mixture, StudentT
from bayescheck.inference.density import Plain
from bayescheck.inference.samplers.base import Algorithm, Draws, Plan
from bayescheck.inference.samplers.metropolis import Independence, Path, advance
from bayescheck.inference.targets.regression import Conditional, RegressionTarget

TARGET_ACCEPTANCE = 0.8
MOST_LEAPS = 32
DF = 6.0
FEWEST_TO_REFIT = 30  # draws of the scales


def hamiltonian_metropolis(target: RegressionTarget, plan: Plan, rng: np.random.Generator) -> Draws:
    warmup = plan.warmup_or(200)
    z = rng.standard_normal((plan.chains, target.latent))
    proposal = _scales_proposal(target) if target.outer else None
    scales = proposal.draw(plan.chains, rng) if proposal else np.empty((plan.chains, 0))
    given = target.given(scales)
    step, visited, kept, rates = pi / 4, [], [], []
    with stage("Sampling", warmup + plan.steps) as tick, np.errstate(all="ignore"):
        logps, slope = given.log(z), given.gradient(z)
        for sweep in range(-warmup, plan.steps):
            z, logps, slope, moved = _trajectory(given, z, logps, slope, step, rng)
            jumped = 1.0
            if proposal:
                given_z = Plain(lambda points, z=z: target.given(points).log(z), target.start)  # type: ignore[misc]
                here = Path(scales[:, None], logps[:, None], np.ones((plan.chains, 1), bool))
                path = advance(given_z, Independence(proposal), here, 1, rng)
                scales, logps, jumped = path.points[:, 0], path.logps[:, 0], path.accepted.mean()
                given = target.given(scales)
                slope = given.gradient(z)
            visited.append(scales)
            if sweep < 0:
                step *= exp((moved - TARGET_ACCEPTANCE) / (warmup + sweep + 2) ** 0.6)
                step = min(step, pi / 2)
                if proposal and len(visited) >= 50 and sweep in (-warmup // 2, -1):
                    proposal = _refit(proposal, np.concatenate(visited[len(visited) // 3 :]))
            else:
                rates.append((moved, jumped))
                if sweep % plan.thin == plan.thin - 1:
                    kept.append(given.parameters(z))
            tick(1)
    updates = ("coefficients", "scales") if proposal else ("all",)
    acceptance = dict(zip(updates, np.mean(rates, axis=0).tolist(), strict=False))
    points = spaced(np.concatenate(visited[warmup:]), limits.AUDITED_DRAWS)
    return Draws(np.stack(kept, axis=1), Algorithm.HAMILTONIAN, warmup, acceptance, visited=points)


def _scales_proposal(target: RegressionTarget) -> Mixture:
    """In equal shares, so that chains start in every mode and R-hat shows if they stay there."""
    modes = [each.mode for each in (target, *target.rivals)]
    return Mixture.of(*(StudentT(mode.point, mode.root, DF) for mode in modes))


def _refit(mixture: Mixture, points: Floats) -> Mixture:
    """Follow the chains, keeping a little of the old spread in case they have barely moved."""
    nearest, components = mixture.log_parts(points).argmax(axis=0), list(mixture.components)
    for index, proposal in enumerate(components):
        if len(near := points[nearest == index]) >= FEWEST_TO_REFIT:
            seen = StudentT.matching(near, np.full(len(near), 1 / len(near)), DF)
            root = np.linalg.qr(np.vstack([seen.root, 0.3 * proposal.root]), mode="r")
            components[index] = StudentT(seen.centre, root, DF)
    return Mixture.of(*components)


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
