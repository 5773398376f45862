"""The Metropolis-Hastings kernel, and its independence proposal.

With w = log p - log q, a move from x to y is accepted with probability min(1, exp(w(y) - w(x))).
A symmetric random walk has a constant q. An independence proposal ignores the chain's state, so
a whole block of its candidates is evaluated at once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from bayescheck.core.arrays import Booleans, Floats, Integers
from bayescheck.core.errors import InputError, unknown
from bayescheck.core.progress import stage
from bayescheck.inference.approximations.mixture import Mixture
from bayescheck.inference.approximations.proposal import MOST_SCOUTED, fit_proposal, mended
from bayescheck.inference.approximations.search import find_modes
from bayescheck.inference.density import Density, LogDensity, Mode
from bayescheck.inference.samplers.base import Draws, Plan, UnsuitedError

WORTH_A_CHAIN = 5.0  # how far a mode's log mass may be below the greatest
LEAST_EFFICIENCY = 0.2
LONG_STAY = 40  # steps at one point, were the proposal perfect
MOST_MENDINGS = 3
INDEPENDENCE = "Metropolis-Hastings with an independence proposal"
CHEAP = 2e7  # steps × cost


class Kernel(Protocol):
    def propose(self, current: Floats, most: int, rng: np.random.Generator) -> Floats:
        """Candidates (chain, step, coordinate) for as many steps as can be known ahead."""

    def log_density(self, points: Floats) -> Floats | float:
        """The Hastings term, log q."""


@dataclass(frozen=True)
class Independence:
    proposal: Mixture

    def propose(self, current: Floats, most: int, rng: np.random.Generator) -> Floats:
        return self.proposal.draw(len(current) * most, rng).reshape(len(current), most, -1)

    def log_density(self, points: Floats) -> Floats:
        return self.proposal.log_density(points)


@dataclass(frozen=True, eq=False)
class Path:
    """Where the chains went, as arrays (chain, step, ...)."""

    points: Floats
    logps: Floats
    accepted: Booleans

    @classmethod
    def starting_at(cls, density: Density, points: Floats) -> "Path":
        return cls(points[:, None], density(points)[:, None], np.ones((len(points), 1), bool))


def advance(
    density: LogDensity, proposal: Kernel, before: Path, most: int, rng: np.random.Generator
) -> Path:
    """Continue the chains by one block of at most `most` Metropolis-Hastings steps."""
    candidates = proposal.propose(before.points[:, -1], most, rng)
    chains, steps, size = candidates.shape
    proposed = density(candidates.reshape(-1, size)).reshape(chains, steps)
    points = np.concatenate([before.points[:, -1:], candidates], axis=1).reshape(-1, size)
    logps = np.concatenate([before.logps[:, -1:], proposed], axis=1).ravel()
    scores = (logps - proposal.log_density(points)).reshape(chains, steps + 1)
    accepted = _accept(scores, scores + rng.standard_exponential(scores.shape))
    held = _latest(accepted)[:, 1:]
    return Path(points[held], logps[held], accepted[:, 1:])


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


def starting_points(
    density: Density, modes: Sequence[Mode], plan: Plan, rng: np.random.Generator
) -> Floats:
    """The user's starting values; or about each mode in turn, twice as dispersed as it is."""
    weighty = [mode for mode in modes if mode.log_mass > modes[0].log_mass - WORTH_A_CHAIN]
    own = [weighty[chain % len(weighty)] for chain in range(plan.chains)]
    centres, roots = np.array([m.point for m in own]), np.array([m.root for m in own])
    points = centres + 2 * np.vecmat(rng.standard_normal(centres.shape), roots)
    points = np.where(np.isfinite(density(points))[:, None], points, centres)
    if plan.start:
        check_free(density, plan.start)
        values = density.parameters(points, np.zeros((plan.chains, density.latent)))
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
    values = density.parameters(flat, rng.standard_normal((len(flat), density.latent)))
    return values.reshape(*points.shape[:2], -1)


def independence_metropolis(density: Density, plan: Plan, rng: np.random.Generator) -> Draws:
    """Metropolis-Hastings with candidates from a mixture of Student-t laws."""
    modes = find_modes(density, rng)
    proposal = fit_proposal(density, modes, rng, lightest=8 * len(density.start) + 12)
    if plan.may_decline and (proposal.efficiency < LEAST_EFFICIENCY or proposal.leaves_out):
        raise UnsuitedError("the posterior is too far from a mixture of Student-t laws")
    warmup = plan.warmup_or(int(np.clip(20 / max(proposal.efficiency, 1e-9), 25, 1000)))
    # Where steps are cheap, a draw is several of them, which makes up for a rough proposal.
    cheap = density.cost * plan.chains * plan.steps <= CHEAP and plan.chains * plan.steps <= 10**5
    strides = min(int(1.5 / max(proposal.efficiency, 0.1)), 5) if cheap else 1
    plan = replace(plan, thin=plan.thin * strides)
    for mendings in range(MOST_MENDINGS * (len(density.start) <= MOST_SCOUTED), -1, -1):
        start = starting_points(density, modes, plan, rng)
        path = _run(density, Independence(proposal.mixture), start, warmup + plan.steps, rng)
        # A long stay shows a place that the proposal misses, and the search did too.
        places, stays = np.unique(_latest(path.accepted)[:, warmup:], return_counts=True)
        if not (mendings and (long := stays > LONG_STAY / max(proposal.efficiency, 0.2)).any()):
            break
        points = path.points.reshape(-1, len(density.start))[places[long]]
        proposal = mended(density, proposal, points, stays[long] / stays.sum(), rng)
    return Draws(
        report(density, plan.kept(path.points), rng),
        INDEPENDENCE + f", {strides} steps a draw" * (strides > 1),
        warmup,
        {"all": float(path.accepted[:, -plan.steps :].mean())},
    )


def _run(
    density: Density, kernel: Kernel, start: Floats, total: int, rng: np.random.Generator
) -> Path:
    block = int(np.clip(5e7 / (density.cost * len(start)), 64, 2048))
    paths = [Path.starting_at(density, start)]
    with stage("Sampling", total) as tick:
        for done in range(0, total, block):
            paths.append(advance(density, kernel, paths[-1], min(block, total - done), rng))
            tick(block)
    fields = zip(*((path.points, path.logps, path.accepted) for path in paths), strict=True)
    points, logps, accepted = (np.concatenate(parts, axis=1) for parts in fields)
    return Path(points, logps, accepted)


def collapsed_gibbs(density: Density, plan: Plan, rng: np.random.Generator) -> Draws:
    """A Metropolis step for the scales with all else integrated out, then the rest exactly."""
    draws = independence_metropolis(density, plan, rng)
    method = draws.method.replace(
        INDEPENDENCE, "collapsed Gibbs sampling with a Metropolis step for the scales"
    )
    return replace(draws, method=method, acceptance={"scales": draws.acceptance["all"]})
