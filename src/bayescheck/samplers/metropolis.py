"""The Metropolis-Hastings kernel, and its independence proposal.

With w = log p - log q, a move from x to y is accepted with probability min(1, exp(w(y) - w(x))).
A symmetric random walk has a constant q. An independence proposal ignores the chain's state, so
a whole block of its candidates is evaluated at once.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from bayescheck.arrays import Booleans, Floats, Integers
from bayescheck.density import Density, Surface
from bayescheck.errors import InputError, unknown
from bayescheck.progress import stage
from bayescheck.samplers.base import Draws, Plan, UnsuitedError
from bayescheck.student import Mixture, fit_mixture


class Proposal(Protocol):
    def propose(self, current: Floats, most: int, rng: np.random.Generator) -> Floats:
        """Candidates (chain, step, coordinate) for as many steps as can be known ahead."""

    def log_density(self, points: Floats) -> Floats | float:
        """The Hastings term, log q."""


@dataclass(frozen=True)
class Independence:
    law: Mixture

    def propose(self, current: Floats, most: int, rng: np.random.Generator) -> Floats:
        return self.law.draw(len(current) * most, rng).reshape(len(current), most, -1)

    def log_density(self, points: Floats) -> Floats:
        return self.law.log_density(points)


@dataclass(frozen=True, eq=False)
class Path:
    """Where the chains went, as arrays (chain, step, ...)."""

    points: Floats
    heights: Floats
    accepted: Booleans

    @classmethod
    def starting_at(cls, density: Density, points: Floats) -> "Path":
        return cls(points[:, None], density(points)[:, None], np.ones((len(points), 1), bool))


def advance(
    density: Surface, proposal: Proposal, before: Path, most: int, rng: np.random.Generator
) -> Path:
    """Continue the chains by one block of at most `most` Metropolis-Hastings steps."""
    candidates = proposal.propose(before.points[:, -1], most, rng)
    chains, steps, size = candidates.shape
    proposed = density(candidates.reshape(-1, size)).reshape(chains, steps)
    points = np.concatenate([before.points[:, -1:], candidates], axis=1).reshape(-1, size)
    heights = np.concatenate([before.heights[:, -1:], proposed], axis=1).ravel()
    scores = (heights - proposal.log_density(points)).reshape(chains, steps + 1)
    accepted = _accept(scores, scores + rng.standard_exponential(scores.shape))
    held = _latest(accepted)[:, 1:]
    return Path(points[held], heights[held], accepted[:, 1:])


def _accept(scores: Floats, limits: Floats) -> Booleans:
    """Candidate i is accepted if the current score is below its limit, w(y) - log(uniform)."""
    accepted = np.ones(scores.shape, bool)
    for chain, (own, limit) in enumerate(zip(scores.tolist(), limits.tolist(), strict=True)):
        current, rejected = own[0], []
        for step in range(1, len(own)):
            if current < limit[step]:
                current = own[step]
            else:
                rejected.append(step)
        accepted[chain, rejected] = False
    return accepted


def _latest(accepted: Booleans) -> Integers:
    """For each step, the flat index of the last candidate accepted."""
    index = np.arange(accepted.size).reshape(accepted.shape)
    return np.maximum.accumulate(index * accepted, axis=1)


def starting_points(density: Density, plan: Plan, rng: np.random.Generator) -> Floats:
    """The user's starting values, or points twice as dispersed as the posterior seems to be."""
    mode = density.mode
    points = mode.point + 2 * rng.standard_normal((plan.chains, len(mode.point))) @ mode.root
    points[~np.isfinite(density(points))] = mode.point
    if plan.start:
        check_free(density, plan.start)
        values = density.parameters(points, np.zeros((plan.chains, density.hidden)))
        with np.errstate(all="ignore"):
            rows = (dict(zip(density.names, row, strict=True)) for row in values)
            points = np.array([density.locate(row | dict(plan.start)) for row in rows])
        if not np.isfinite(density(points)).all():
            raise InputError("the starting values are impossible under this model")
    return points


def check_free(density: Density, values: Mapping[str, float]) -> None:
    for name in values:
        if name not in density.free:
            raise unknown("sampled parameter", name, density.free)


def report(density: Density, points: Floats, rng: np.random.Generator) -> Floats:
    """The parameters at points (chain, draw, coordinate), with the hidden ones drawn exactly."""
    flat = points.reshape(-1, points.shape[-1])
    values = density.parameters(flat, rng.standard_normal((len(flat), density.hidden)))
    return values.reshape(*points.shape[:2], -1)


def independence_metropolis(density: Density, plan: Plan, rng: np.random.Generator) -> Draws:
    """Metropolis-Hastings with Student-t candidates fitted at the mode."""
    law, efficiency = fit_mixture(density, rng, lightest=8 * len(density.start) + 12)
    if plan.may_decline and efficiency < 0.2:
        raise UnsuitedError("the posterior is too far from a Student-t")
    warmup = plan.warmup_or(int(np.clip(20 / max(efficiency, 1e-9), 25, 1000)))
    total = warmup + plan.steps
    block = int(np.clip(5e7 / (density.cost * plan.chains), 64, 2048))
    paths = [Path.starting_at(density, starting_points(density, plan, rng))]
    with stage("Sampling", total) as tick:
        for done in range(0, total, block):
            steps = min(block, total - done)
            paths.append(advance(density, Independence(law), paths[-1], steps, rng))
            tick(steps)
    points = np.concatenate([path.points for path in paths], axis=1)
    accepted = np.concatenate([path.accepted for path in paths], axis=1)
    return Draws(
        report(density, plan.kept(points), rng),
        "Metropolis-Hastings with an independence proposal",
        warmup,
        {"all": float(accepted[:, -plan.steps :].mean())},
    )


def collapsed_gibbs(density: Density, plan: Plan, rng: np.random.Generator) -> Draws:
    """A Metropolis step for the scales with all else integrated out, then the rest exactly."""
    draws = independence_metropolis(density, plan, rng)
    method = "collapsed Gibbs sampling with a Metropolis step for the scales"
    return replace(draws, method=method, acceptance={"scales": draws.acceptance["all"]})
