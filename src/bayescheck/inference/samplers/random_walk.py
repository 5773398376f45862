"""Random-walk Metropolis: the user's own jumps, or jumps tuned during warm-up."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.core.progress import stage
from bayescheck.inference.approximations.search import find_modes
from bayescheck.inference.density import Density
from bayescheck.inference.samplers.base import Draws, Plan
from bayescheck.inference.samplers.metropolis import (
    Path,
    advance,
    check_free,
    report,
    starting_points,
)

TARGET_ACCEPTANCE = 0.375  # the middle of the customary 30 to 45%


@dataclass(frozen=True)
class RandomWalk:
    """A normal jump, `normals @ root`."""

    root: Floats

    def propose(self, current: Floats, most: int, rng: np.random.Generator) -> Floats:
        return (current + rng.standard_normal((len(current), len(self.root))) @ self.root)[:, None]

    def log_density(self, points: Floats) -> float:
        return 0.0


def random_walk_metropolis(density: Density, plan: Plan, rng: np.random.Generator) -> Draws:
    """Sweeps of one joint update, or of one update for each parameter in turn."""
    modes = find_modes(density, rng)
    roots = _jumps(density, modes[0].root, plan)
    sizes = np.ones(len(roots))
    warmup = plan.warmup_or(1000)
    points = np.empty((plan.chains, warmup + plan.steps, len(density.start)))
    accepted = np.empty((warmup + plan.steps, len(roots)))
    path = Path.starting_at(density, starting_points(density, modes, plan, rng))
    with stage("Sampling", len(accepted)) as tick:
        for sweep, rates in enumerate(accepted):
            for update, root in enumerate(roots):
                path = advance(density, RandomWalk(sizes[update] * root), path, 1, rng)
                rates[update] = path.accepted.mean()
            if plan.jump is None and sweep < warmup:  # Robbins-Monro
                sizes *= np.exp((rates - TARGET_ACCEPTANCE) / (1 + sweep) ** 0.7)
            points[:, sweep] = path.points[:, 0]
            tick(1)
    updates = density.free if plan.one_at_a_time else ("all",)
    return Draws(
        report(density, plan.kept(points), rng),
        "random-walk Metropolis" + (", one parameter at a time" if plan.one_at_a_time else ""),
        warmup,
        dict(zip(updates, accepted[warmup:].mean(axis=0).tolist(), strict=True)),
        random_walk=True,
    )


def drift(density: Density, plan: Plan, rng: np.random.Generator) -> Draws:
    """Untuned jumps from the start, for a posterior that is improper and may have no mode."""
    paths = [Path.starting_at(density, np.tile(density.start, (plan.chains, 1)))]
    jump = RandomWalk(np.eye(len(density.start)) / np.sqrt(len(density.start)))
    for _ in range(plan.draws):
        paths.append(advance(density, jump, paths[-1], 1, rng))
    points = np.concatenate([path.points for path in paths[1:]], axis=1)
    return Draws(report(density, points, rng), "random-walk Metropolis", 0)


def _jumps(density: Density, root: Floats, plan: Plan) -> list[Floats]:
    """The root of each update's jump. Left to us, it follows the curvature at the mode."""
    axes = density.axes
    conditional_sds = 1 / np.linalg.norm(axes @ np.linalg.inv(root), axis=1)
    if plan.jump is None and not plan.one_at_a_time:
        return [root * 2 / np.sqrt(len(root))]
    given = np.diag(2.4 * conditional_sds) if plan.jump is None else _given_root(density, plan)
    if plan.one_at_a_time:
        return list((np.linalg.norm(given, axis=0)[:, None] * axes)[:, None])
    return [given @ axes]


def _given_root(density: Density, plan: Plan) -> Floats:
    size = len(density.free)
    jump = plan.jump
    if isinstance(jump, Mapping):
        check_free(density, jump)
        if missing := [name for name in density.free if name not in jump]:
            raise InputError(f"no jump is given for {missing[0]!r}; give one for each parameter")
        jump = [jump[name] for name in density.free]
    values = np.asarray(jump, float)
    if values.shape in ((), (size,)) and (values > 0).all() and np.isfinite(values).all():
        return np.diag(np.broadcast_to(values, size))
    if values.shape == (size, size) and np.linalg.eigvalsh(values)[0] > 0:
        return np.linalg.cholesky(values).T
    raise InputError(
        f"a jump is a positive sd, one sd for each of {size} parameters, or their covariance"
    )
