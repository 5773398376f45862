"""What the samplers that run sweep by sweep share: their loop, and their proposal of the scales."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.progress import stage
from bayescheck.inference.approximations.mixture import Mixture, StudentT
from bayescheck.inference.approximations.proposal import Proposal, fit_proposal
from bayescheck.inference.approximations.search import find_modes
from bayescheck.inference.samplers.base import Plan, Record
from bayescheck.inference.targets.regression import RegressionTarget
from bayescheck.inference.verdict.many import effective_sizes

DF = 12.0
NOTICED = 0.25  # a difference from the guide, in its sds, that is more than chance
FEWEST_DRAWS, LOOK_EVERY = 700, 100  # a chain
LONGER = 4  # times a plan's draws
HOPELESS = 0.02  # effective draws per draw
MARGIN = 1.05  # on the effective draws that are wanted


def swept(
    target: RegressionTarget, plan: Plan, warmup: int, sweep: Callable[[int], Callable[[], Floats]]
) -> Record:
    """Sweeps are numbered from minus the warm-up. Each returns a function that gives its draws.

    A plan with an `ess` stops once that is reached, which may take more draws than it names.
    """
    if plan.ess:
        room = limits.VALUES // (2 * plan.chains * len(target.names))
        plan = replace(plan, draws=max(min(LONGER * plan.draws, room), plan.draws))
    record = Record(target, plan)
    with (
        stage("Sampling", None if plan.ess else warmup + plan.steps) as tick,
        np.errstate(all="ignore"),
    ):
        for number in range(-warmup, plan.steps):
            parameters, (done, left) = sweep(number), divmod(number + 1, plan.thin)
            tick(1)
            if done > 0 and not left:
                record[:, done - 1] = parameters()
                if plan.ess and done >= FEWEST_DRAWS and not done % LOOK_EVERY:
                    ess = effective_sizes(np.moveaxis(record.leading[:, :done], -1, 0)).min()
                    hopeless = done * LONGER >= plan.draws and ess < HOPELESS * done * plan.chains
                    if ess > MARGIN * plan.ess or hopeless:
                        return record.first(done)
    return record


class ScalesProposal:
    """An independence proposal, fitted to a density that is only a guide to that of the scales.

    During warm-up it moves to where the chains are, and widens if they spread further.
    """

    def __init__(self, guide: RegressionTarget, warmup: int, rng: np.random.Generator) -> None:
        self.fitted = fit_proposal(guide, find_modes(guide, rng), rng, lightest=DF)
        self.warmup, self.visited, sample = warmup, list[Floats](), self.fitted.draw(4000, rng)
        self.centre, self.spread = _centre_and_spread(sample)
        self.shift, self.stretch = np.zeros_like(self.centre), np.ones_like(self.centre)
        # Chains start in every mode, so that R-hat shows if they stay there.
        self.homes = np.array([each.start for each in (guide, *guide.rivals)])
        if guide.rivals:
            modes = (each.mode for each in (guide, *guide.rivals))
            every = Mixture.of(*(StudentT(mode.point, mode.root, DF) for mode in modes))
            self.fitted = Proposal.around(guide, every, 0)

    def starts(self, chains: int, rng: np.random.Generator) -> Floats:
        homes = self.homes[np.arange(chains) % len(self.homes)]
        return homes + rng.uniform(-1, 1, homes.shape) * np.minimum(self.spread, 0.5)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return (
            self.centre + self.shift + self.stretch * (self.fitted.draw(count, rng) - self.centre)
        )

    def log_density(self, points: Floats) -> Floats:
        """Up to a constant."""
        return self.fitted.log_density(
            self.centre + (points - self.centre - self.shift) / self.stretch
        )

    def follow(self, scales: Floats) -> None:
        self.visited.append(scales)
        due = (done := len(self.visited)) >= 50 and done in (self.warmup // 2, self.warmup)
        if due and len(self.homes) == 1:
            centre, spread = _centre_and_spread(np.concatenate(self.visited[done // 3 :]))
            gaps = centre - self.centre
            self.shift = np.where(np.abs(gaps) > NOTICED * self.spread, gaps, 0)
            self.stretch = np.where(spread > (1 + NOTICED) * self.spread, spread / self.spread, 1)


def _centre_and_spread(points: Floats) -> tuple[Floats, Floats]:
    lower, middle, upper = np.quantile(points, [0.16, 0.5, 0.84], axis=0)
    return middle, (upper - lower) / 2
