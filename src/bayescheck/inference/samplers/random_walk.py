"""Random-walk Metropolis: the user's own jumps, or jumps tuned during warm-up."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.core.progress import stage
from bayescheck.inference.approximations.search import find_modes
from bayescheck.inference.samplers.base import Algorithm, Draws, Plan
from bayescheck.inference.samplers.metropolis import (
    Path,
    advance,
    check_outer,
    draws_at,
    starting_points,
)
from bayescheck.inference.targets.base import Target

TARGET_ACCEPTANCE = 0.375  # the middle of the customary 30 to 45%


@dataclass(frozen=True)
class RandomWalk:
    """A normal jump, `normals @ root`."""

    root: Floats

    def propose(self, current: Floats, most: int, rng: np.random.Generator) -> Floats:
        return (current + rng.standard_normal((len(current), len(self.root))) @ self.root)[:, None]

    def log_density(self, points: Floats) -> float:
        return 0.0


def random_walk_metropolis(target: Target, plan: Plan, rng: np.random.Generator) -> Draws:
    """Sweeps of one joint update, or of one update for each parameter in turn."""
    modes = find_modes(target, rng, complete=False)
    roots = _jumps(target, modes[0].root, plan)
    sizes = np.ones(len(roots))
    warmup = plan.warmup_or(1000)
    points = np.empty((plan.chains, warmup + plan.steps, len(target.start)))
    accepted = np.empty((warmup + plan.steps, len(roots)))
    path = Path.starting_at(target, starting_points(target, modes, plan, rng))
    with stage("Sampling", len(accepted)) as tick:
        for sweep, rates in enumerate(accepted):
            for update, root in enumerate(roots):
                path = advance(target, RandomWalk(sizes[update] * root), path, 1, rng)
                rates[update] = path.accepted.mean()
            if plan.jump is None and sweep < warmup:  # Robbins-Monro
                sizes *= np.exp((rates - TARGET_ACCEPTANCE) / (1 + sweep) ** 0.7)
            points[:, sweep] = path.points[:, 0]
            tick(1)
    updates = target.outer if plan.one_at_a_time else ("all",)
    algorithm = Algorithm.ONE_AT_A_TIME if plan.one_at_a_time else Algorithm.RANDOM_WALK
    acceptance = dict(zip(updates, accepted[warmup:].mean(axis=0).tolist(), strict=True))
    return replace(
        draws_at(target, plan.kept(points), algorithm, plan, warmup, rng), acceptance=acceptance
    )


def drift(target: Target, plan: Plan, rng: np.random.Generator) -> Draws:
    """Untuned jumps from the start, for a posterior that is improper and may have no mode."""
    paths = [Path.starting_at(target, np.tile(target.start, (plan.chains, 1)))]
    jump = RandomWalk(np.eye(len(target.start)) / np.sqrt(len(target.start)))
    for _ in range(plan.draws):
        paths.append(advance(target, jump, paths[-1], 1, rng))
    points = np.concatenate([path.points for path in paths[1:]], axis=1)
    return draws_at(target, points, Algorithm.RANDOM_WALK, plan, 0, rng)


def _jumps(target: Target, root: Floats, plan: Plan) -> list[Floats]:
    """The root of each update's jump. Left to us, it follows the curvature at the mode."""
    axes = target.axes
    conditional_sds = 1 / np.linalg.norm(axes @ np.linalg.inv(root), axis=1)
    if plan.jump is None and not plan.one_at_a_time:
        return [root * 2 / np.sqrt(len(root))]
    given = np.diag(2.4 * conditional_sds) if plan.jump is None else _given_root(target, plan)
    if plan.one_at_a_time:
        return list((np.linalg.norm(given, axis=0)[:, None] * axes)[:, None])
    return [given @ axes]


def _given_root(target: Target, plan: Plan) -> Floats:
    size = len(target.outer)
    jump = plan.jump
    if isinstance(jump, Mapping):
        check_outer(target, jump)
        if missing := [name for name in target.outer if name not in jump]:
            raise InputError(f"no jump is given for {missing[0]!r}; give one for each parameter")
        jump = [jump[name] for name in target.outer]
    values = np.asarray(jump, float)
    if values.shape in ((), (size,)) and (values > 0).all() and np.isfinite(values).all():
        return np.diag(np.broadcast_to(values, size))
    if values.shape == (size, size) and np.linalg.eigvalsh(values)[0] > 0:
        return np.linalg.cholesky(values).T
    raise InputError(
        f"a jump is a positive sd, one sd for each of {size} parameters, or their covariance"
    )
