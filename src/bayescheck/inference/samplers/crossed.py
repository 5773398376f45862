"""Collapsed Gibbs sampling of a normal regression with large crossed groupings.

Each step draws the coefficients together with one large grouping, given the others. That mixes in a
number of sweeps that does not grow with the groups (Papaspiliopoulos, Roberts and Zanella, 2020,
Biometrika 107), and needs no large factor. The part's scales move first, with x integrated out.

The other groupings shift the rows by o. With r the residuals and W the weights, that multiplies the
part's density by exp(g + h·x), where g = (r − o/2)'Wo / σ² and h = −X'Wo / σ². So with x = μ + Au,
its integral gains exp(g + h·μ + |t|² / 2), and u has the mean t = A'h.
"""

from collections.abc import Callable
from itertools import accumulate

import numpy as np
from scipy import sparse

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, spaced
from bayescheck.inference.samplers.base import Algorithm, Draws, Plan
from bayescheck.inference.samplers.sweeps import ScalesProposal, swept
from bayescheck.inference.targets.factored import Factored
from bayescheck.inference.targets.regression import RegressionTarget
from bayescheck.inference.targets.whitening import Unknowns


class Chains:
    """Where they all stand."""

    def __init__(self, target: RegressionTarget, chains: int) -> None:
        self.scales, self.w = np.tile(target.start, (chains, 1)), np.empty((chains, 0))
        self.effects = [np.zeros((chains, *term.shape)) for term in target.whitened.terms]


class Update:
    """The update of one part."""

    def __init__(
        self, target: RegressionTarget, part: RegressionTarget, proposal: ScalesProposal
    ) -> None:
        self.part, self.proposal = part, proposal
        self.places = [target.outer.index(name) for name in part.outer]
        self.own = [target.model.groups.index(group) for group in part.model.groups]
        self.others = [index for index in range(len(target.model.groups)) if index not in self.own]
        about, terms = part.system.linearisation, target.whitened.terms
        # The part was built with an offset, which a last row takes away again.
        built = sparse.csr_array((target.model.offset - part.model.offset)[None])
        shifting = sparse.vstack([*(terms[index].sums for index in self.others), built], "csr")
        weighted = shifting * about.weights
        self.gram, self.with_residuals = weighted @ shifting.T, weighted @ about.residuals
        self.with_w = (weighted @ part.whitened.z).T
        self.with_effects = sparse.vstack([terms[i].sums @ weighted.T for i in self.own], "csr")
        self.ends = list(accumulate(terms[index].size for index in self.own[:-1]))

    def __call__(self, state: Chains, rng: np.random.Generator) -> float:
        """The share of the chains whose scales moved. Each is tried beside its candidate."""
        part, proposal, chains = self.part, self.proposal, len(state.scales)
        both = np.vstack([state.scales[:, self.places], proposal.draw(chains, rng)])
        given = part.given(both)
        normal = given.normal
        assert isinstance(normal, Factored)
        others = (state.effects[index].reshape(chains, -1) for index in self.others)
        b = np.hstack([*others, np.ones((chains, 1))]).T

        def twice(values: Floats) -> Floats:
            return np.vstack([values.T, values.T]) / normal.noise

        g = twice(np.vecdot(self.with_residuals - (self.gram @ b).T / 2, b.T)[None])[:, 0]
        by_b = zip(given.factors, np.hsplit(-twice(self.with_effects @ b), self.ends), strict=True)
        by_s = [factor.mT @ each.reshape(*factor.shape[:2], -1) for factor, each in by_b]
        h = Unknowns(-twice(self.with_w @ b), by_s)
        t = normal.pull_back(h)
        normals = np.tile(rng.standard_normal((chains, part.latent)), (2, 1))
        x = normal.transform(t + normals)
        # h·x is h·μ + t·(t + normals).
        gain = np.vecdot(h.w, x.w) - np.vecdot(t, t / 2 + normals)
        gain += sum(
            np.vecdot(one, s).sum(axis=1) for one, s in zip(h.effects, x.effects, strict=True)
        )
        logps = normal.log_integral + part.whitened.log_scale_prior(both) + g + gain
        held, offered = np.split(logps - proposal.log_density(both), 2)
        accept = held < offered + rng.standard_exponential(chains)  # NaN is a rejection
        chosen, drawn = np.arange(chains) + chains * accept, given.scaled(x)
        state.scales[:, self.places], state.w = both[chosen], drawn.w[chosen]
        for index, effects in zip(self.own, drawn.effects, strict=True):
            state.effects[index] = effects[chosen]
        proposal.follow(both[chosen])
        return float(accept.mean())


def crossed_gibbs(target: RegressionTarget, plan: Plan, rng: np.random.Generator) -> Draws:
    warmup, state = plan.warmup_or(100), Chains(target, plan.chains)
    steps = [Update(target, part, ScalesProposal(part, warmup, rng)) for part in target.parts]
    rates, visited = [], []

    def parameters() -> Floats:
        return target.whitened.parameters(Unknowns(state.w, state.effects), state.scales)

    def sweep(_: int) -> Callable[[], Floats]:
        rates.append([step(state, rng) for step in steps])
        visited.append(state.scales.copy())
        return parameters

    record = swept(target, plan, warmup, sweep)
    points = spaced(np.concatenate(visited[warmup:]), limits.AUDITED_DRAWS)
    acceptance = {"scales": float(np.mean(rates[warmup:]))}
    return record.draws(
        Algorithm.CROSSED_GIBBS, warmup, acceptance, points if target.feasible else None
    )
