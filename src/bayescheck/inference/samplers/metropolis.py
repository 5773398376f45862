"""The Metropolis-Hastings kernel, and its independence proposal.

With w = log p - log q, a move from x to y is accepted with probability min(1, exp(w(y) - w(x))).
A symmetric random walk has a constant q. An independence proposal ignores the chain's state, so
a whole block of its candidates is evaluated at once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Protocol

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Booleans, Floats, Integers, spaced
from bayescheck.core.errors import InputError, unknown
from bayescheck.core.parallel import blocks
from bayescheck.core.progress import stage
from bayescheck.inference.approximations.proposal import Proposal, fit_proposal, mended
from bayescheck.inference.approximations.search import find_modes
from bayescheck.inference.density import LogDensity, Mode, Opaque
from bayescheck.inference.obstacles import DeclinedError, Obstacle
from bayescheck.inference.samplers.base import Algorithm, Draws, Plan, Record
from bayescheck.inference.targets.base import Target
from bayescheck.inference.verdict.many import effective_sizes
from bayescheck.models.program import ProgramModel

WORTH_A_CHAIN = 5.0  # how far a mode's log mass may be below the greatest
LEAST_EFFICIENCY = 0.2
LONG_STAY = 40  # steps at one point, were the proposal perfect
MOST_MENDINGS = 3
MOST_STRIDES = 5
MARGIN = 1.15  # for the parameter that mixes worse than the coordinates do


class Kernel(Protocol):
    def propose(self, current: Floats, most: int, rng: np.random.Generator) -> Floats:
        """Candidates (chain, step, coordinate) for as many steps as can be known ahead."""

    def log_density(self, points: Floats) -> Floats | float:
        """The Hastings term, log q."""


class Sampled(Protocol):
    def draw(self, count: int, rng: np.random.Generator) -> Floats: ...

    def log_density(self, points: Floats) -> Floats: ...


@dataclass(frozen=True)
class Independence:
    proposal: Sampled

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
    def starting_at(cls, density: LogDensity, points: Floats) -> Path:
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


def _accept(scores: Floats, ceilings: Floats) -> Booleans:
    """Candidate i is accepted if the current score is below its limit, w(y) - log(uniform)."""
    accepted = np.ones(scores.shape, bool)
    for chain, (offers, limit) in enumerate(zip(scores.tolist(), ceilings.tolist(), strict=True)):
        current, rejected = offers[0], []
        for step in range(1, len(offers)):
            if current < limit[step]:
                current = offers[step]
            else:
                rejected.append(step)
        accepted[chain, rejected] = False
    return accepted


def _latest(accepted: Booleans) -> Integers:
    """For each step, the flat index of the last candidate accepted."""
    index = np.arange(accepted.size).reshape(accepted.shape)
    return np.maximum.accumulate(index * accepted, axis=1)


def starting_points(
    target: Target, modes: Sequence[Mode], plan: Plan, rng: np.random.Generator
) -> Floats:
    """The user's starting values; or about each mode in turn, twice as dispersed as it is."""
    weighty = [mode for mode in modes if mode.log_mass > modes[0].log_mass - WORTH_A_CHAIN]
    homes = [weighty[chain % len(weighty)] for chain in range(plan.chains)]
    centres, roots = np.array([m.point for m in homes]), np.array([m.root for m in homes])
    points = centres + 2 * np.vecmat(rng.standard_normal(centres.shape), roots)
    points = np.where(np.isfinite(target(points))[:, None], points, centres)
    if plan.start:
        check_outer(target, plan.start)
        values = target.centre(points)
        with np.errstate(all="ignore"):
            rows = (dict(zip(target.names, row, strict=True)) for row in values)
            points = np.array([target.locate(row | dict(plan.start)) for row in rows])
        if not np.isfinite(target(points)).all():
            raise InputError("the starting values are impossible under this model")
    return points


def check_outer(target: Target, values: Mapping[str, float]) -> None:
    for name in values:
        if name not in target.outer:
            raise unknown("sampled parameter", name, target.outer)


def draws_at(
    target: Target,
    points: Floats,
    algorithm: Algorithm,
    plan: Plan,
    warmup: int,
    rng: np.random.Generator,
) -> Draws:
    """The parameters at points (chain, draw, coordinate), with the latent ones drawn exactly."""
    record, flat = Record(target, plan), points.reshape(-1, points.shape[-1])
    for rows in blocks(len(flat), limits.DRAWN_VALUES // len(target.names)):
        variates = rng.standard_normal((len(flat[rows]), target.latent))
        places = np.divmod(np.arange(*rows.indices(len(flat))), plan.draws)
        record[places] = target.parameters(flat[rows], variates)
    draws = record.draws(algorithm, warmup, {}, spaced(flat, limits.AUDITED_DRAWS))
    return replace(draws, points=flat) if isinstance(target.model, ProgramModel) else draws


def independence_metropolis(target: Target, plan: Plan, rng: np.random.Generator) -> Draws:
    """Metropolis-Hastings with candidates from a mixture of Student-t distributions."""
    modes = find_modes(target, rng, complete=plan.may_decline)
    proposal = fit_proposal(target, modes, rng, lightest=8 * len(target.start) + 12)
    if plan.may_decline and (proposal.efficiency < LEAST_EFFICIENCY or proposal.leaves_out):
        raise DeclinedError(Obstacle.POOR_PROPOSAL)
    warmup = plan.warmup_or(int(np.clip(20 / max(proposal.efficiency, 1e-9), 25, 1000)))
    # Where steps are cheap, a draw is several of them, which makes up for a rough proposal.
    steps = plan.chains * plan.steps
    cheap = target.cost * steps <= limits.STRIDES and steps <= 10**5
    strides = min(int(1.5 / max(proposal.efficiency, 0.1)), MOST_STRIDES) if cheap else 1
    # Where they are dear, half the run shows how many it needs.
    measured = bool(plan.ess) and not cheap and (isinstance(target, Opaque) or bool(target.guide))
    first = plan.steps // 2 if measured else strides * plan.steps
    mendable = len(target.start) <= limits.SCOUTED_UNKNOWNS and (cheap or not target.guide)
    for mendings in range(MOST_MENDINGS * mendable, -1, -1):
        start = Path.starting_at(target, starting_points(target, modes, plan, rng))
        path = _run(target, proposal, start, warmup + first, rng)
        # A long stay shows a place that the proposal misses, and the search did too.
        places, stays = _stays(path, warmup)
        if not (mendings and (long := stays > LONG_STAY / max(proposal.efficiency, 0.2)).any()):
            break
        points = path.points.reshape(-1, len(target.start))[places[long]]
        proposal = mended(target, proposal, points, stays[long] / stays.sum(), rng)
    if measured:
        path, steps = _continued(target, proposal, path, first, plan, rng)
        strides = ceil(steps / plan.steps)
        plan = replace(plan, draws=steps // strides // plan.thin)
    plan = replace(plan, thin=plan.thin * strides)
    draws = draws_at(target, plan.kept(path.points), Algorithm.INDEPENDENCE, plan, warmup, rng)
    acceptance = {"all": float(path.accepted[:, -plan.steps :].mean())}
    return replace(draws, acceptance=acceptance, strides=strides)


def collapsed_metropolis(target: Target, plan: Plan, rng: np.random.Generator) -> Draws:
    """On the outer parameters. The rest are drawn given each draw of those."""
    draws = independence_metropolis(target, plan, rng)
    return replace(draws, algorithm=Algorithm.COLLAPSED_METROPOLIS)


def _continued(
    target: Target, proposal: Proposal, path: Path, done: int, plan: Plan, rng: np.random.Generator
) -> tuple[Path, int]:
    """Until the last so many steps hold the effective draws that are wanted, if they soon can."""
    while True:
        kept = path.points[:, -done :: ceil(done / plan.steps)]
        shortfall = MARGIN * plan.ess / effective_sizes(np.moveaxis(kept, -1, 0)).min()
        needed = done * shortfall if done * shortfall <= MOST_STRIDES * plan.steps else plan.steps
        if not needed > done:
            return path, done
        unit = 100 * plan.thin * ceil(needed / plan.steps)
        more = unit * ceil(needed / unit) - done
        path, done = _run(target, proposal, path, more, rng), done + more


def _stays(path: Path, warmup: int) -> tuple[Integers, Integers]:
    """The points that were accepted, by their flat index, and for how many steps each was kept."""
    return np.unique(_latest(path.accepted)[:, warmup:], return_counts=True)


def _run(
    density: LogDensity, proposal: Proposal, before: Path, total: int, rng: np.random.Generator
) -> Path:
    block = int(np.clip(limits.METROPOLIS_BLOCK / (density.cost * len(before.points)), 64, 2048))
    paths, kernel = [before], Independence(proposal)
    with stage("Sampling", total) as tick:
        for done in range(0, total, block):
            paths.append(advance(density, kernel, paths[-1], min(block, total - done), rng))
            tick(block)
    fields = zip(*((path.points, path.logps, path.accepted) for path in paths), strict=True)
    points, logps, accepted = (np.concatenate(parts, axis=1) for parts in fields)
    return Path(points, logps, accepted)
