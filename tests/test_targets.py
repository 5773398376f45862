"""A target of a new shape gets its sampler, reference, audit and evidence with no more code."""

from dataclasses import dataclass

import numpy as np
import pytest
from helpers import STANDARD_ERRORS
from scipy import special, stats

import bayescheck as bc
from bayescheck.core.layout import Layout, Variable
from bayescheck.core.priors import Chosen
from bayescheck.inference.settings import Settings
from bayescheck.inference.solution import solve
from bayescheck.inference.targets.base import Target
from bayescheck.models.families.normal import NormalFamily
from bayescheck.models.model import Generative
from bayescheck.models.outcome import Outcome
from bayescheck.models.parameter import Parameter

GROUPS, X = 5, np.vander([0.0, 1, 2, 4], 2)
CORRELATION = np.array([[1, 0.6], [0.6, 1]])
Y = np.random.default_rng(0).normal(0, 2, (GROUPS, len(X)))
SD = Parameter("sd", Chosen(bc.HalfNormal(2), False))


@dataclass(frozen=True, eq=False)
class Lines(Generative):
    """A line in each group, whose slope and intercept are correlated."""

    layout = Layout([Variable("sd"), Variable("b", {"g": "abcde", "term": ["x", "1"]})])
    bounded, tails = (SD,), {}
    draw_prior = to_pymc = None

    def eta(self, draws, rows, rng=None):
        return (draws[:, 1:].reshape(-1, GROUPS, 2) @ X.T).reshape(len(draws), -1)[:, rows]

    def log_prior(self, draws):
        standard = draws[:, 1:].reshape(-1, GROUPS, 2) / draws[:, :1, None]
        effects = stats.multivariate_normal(cov=CORRELATION).logpdf(standard).sum(axis=-1)
        return super().log_prior(draws) + effects - 2 * GROUPS * np.log(draws[:, 0])


class Collapsed(Target):
    model = Lines(NormalFamily(), Outcome("y", Y.ravel(), np.ones(Y.size)), ())
    names, outer, start = model.layout.names, ("sd",), np.zeros(1)
    latent, blocks, scale_count = 2 * GROUPS, (np.arange(2 * GROUPS).reshape(-1, 2),), 1

    def covariance(self, points):
        prior = np.exp(-2 * points.clip(-30, 30))[..., None] * np.linalg.inv(CORRELATION)
        return np.linalg.inv(X.T @ X + prior)

    def root(self, points):
        return np.linalg.cholesky(self.covariance(points)).mT

    def log(self, points):
        covariance, log_sd = self.covariance(points), points[:, 0]
        fit = np.einsum("gi,pij,gj->p", Y @ X, covariance, Y @ X) / 2
        volume = GROUPS * (np.linalg.slogdet(covariance)[1] / 2 - 2 * log_sd.clip(-30, 30))
        return SD.unconstrained_logp(log_sd) + fit + volume

    def parameters(self, points, variates):
        noise = variates.reshape(-1, GROUPS, 2) @ self.root(points)
        effects = (Y @ X @ self.covariance(points) + noise).reshape(len(variates), -1)
        return np.column_stack([np.resize(np.exp(points), len(effects)), effects])


def test_blocks_of_two_effects():
    sds = np.linspace(0.005, 9.995, 1000)
    covariances = (np.eye(len(X)) + sd**2 * X @ CORRELATION @ X.T for sd in sds)
    logps = [stats.multivariate_normal(cov=each).logpdf(Y).sum() for each in covariances]
    logps += stats.halfnorm(0, 2).logpdf(sds)
    solution = solve(Collapsed(), Settings(seed=1))
    assert (solution.judgement.verdict, solution.judgement.unchecked) == ("verified", [])
    sd, evidence = solution.mcmc["sd"], solution.log_evidence
    assert abs(sd.mean - special.softmax(logps) @ sds) < STANDARD_ERRORS * sd.mcse
    assert evidence.value == pytest.approx(special.logsumexp(logps, b=0.01), abs=1e-3)


def test_a_transposed_factor_fails_the_audit_alone():
    class Transposed(Collapsed):
        def root(self, points):
            return super().root(points).mT

    judgement = solve(Transposed(), Settings(seed=1)).judgement
    assert (judgement.verdict, judgement.agreement.agrees) == ("mismatch", True)
