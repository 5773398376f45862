"""Normal regression without groups, from sufficient statistics."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import numpy as np
from scipy import linalg

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import InverseGamma
from bayescheck.core.errors import InputError
from bayescheck.inference.approximations.search import find_modes
from bayescheck.inference.density import Density, Mode, NoModeError, Plain
from bayescheck.inference.references.base import Reference
from bayescheck.inference.references.numerical import numerical_reference
from bayescheck.inference.samplers.base import Draws, Plan, Sampler, UnsuitedError
from bayescheck.inference.samplers.gibbs import Diagonal, VariancePrior, gibbs
from bayescheck.inference.samplers.metropolis import collapsed_gibbs
from bayescheck.problems.base import metropolis_samplers
from bayescheck.problems.regression.family import Linearisation, Model, Scale
from bayescheck.problems.regression.joint import Joint

EXACT_FIT = 1e-28  # the share of the sum of squares that rounding error leaves


class LinearSolver:
    """The coefficients are `w = origin + c @ vectors.T`, where `diagonal` describes c."""

    free_sd = None  # there are no groups to leave free
    peaks: Mapping[Mode, Linearisation] = {}

    def __init__(self, model: Model) -> None:
        self.model = model
        z, y = _independent(model)
        rows, means = model.coefficients.rows, model.coefficients.means
        gram = z.T @ z
        unit = model.outcome.spread**2 if model.own_scales else 1.0
        shares, self.vectors = linalg.eigh(gram / unit, gram / unit + rows.T @ rows)
        information, rows = shares.clip(0) * unit, rows @ self.vectors
        precision = np.vecdot(rows.T, rows.T)
        # Sums of squares are taken about the least-squares fit, so that none cancels. Where
        # the data say nothing, the prior's mean stands in for that fit.
        known = shares > 1e-11
        origin = np.where(known, y @ z @ self.vectors, means @ rows)
        origin /= np.where(known, information, precision)
        self.origin = self.vectors @ origin
        residuals = y - z @ self.origin
        rss, fit = float(residuals @ residuals), residuals @ z @ self.vectors
        pull = (means - rows @ origin) @ rows
        self.diagonal = Diagonal(len(y), rss, fit, information, pull, precision)
        self.spare_rows = len(y) - int(known.sum())
        self.exact_fit = self.spare_rows > 0 and rss <= EXACT_FIT * float(y @ y)

    def w(self, c: Floats) -> Floats:
        return self.origin + c @ self.vectors.T

    @cached_property
    def log_sigma(self) -> Floats:
        """A first guess: empty if the sds are known."""
        if not self.model.own_scales:
            return np.empty(0)
        if self.exact_fit and not isinstance(self.model.scales[0].chosen.prior, InverseGamma):
            raise exact_fit_error(self.model)
        if self.exact_fit or self.spare_rows < 1:
            return np.log([self.model.outcome.spread])
        return np.log([self.diagonal.rss / self.spare_rows]) / 2

    @cached_property
    def marginal(self) -> "Marginal":
        return Marginal(self)

    @cached_property
    def best_log_sigma(self) -> Floats:
        """The mode, or else the first guess: NUTS needs no more than a place to begin."""
        try:
            return self.marginal.mode.point if self.model.own_scales else self.log_sigma
        except NoModeError:
            return self.log_sigma

    @cached_property
    def linearisation(self) -> Linearisation:
        log_sigma = self.best_log_sigma
        variance = np.exp([2 * log_sigma.sum()])
        w = self.w(self.diagonal.given_variance(variance)[0][0])
        outcome = self.model.outcome
        return Linearisation(
            w, outcome.y - self.model.z @ w, 1 / (variance * outcome.size**2), log_sigma
        )

    def samplers(self) -> Sequence[Sampler]:
        metropolis = metropolis_samplers(Both(self))
        if not self.model.own_scales:
            return metropolis
        # With hardly a row to spare, sigma and the coefficients form a funnel.
        collapsed = Sampler("gibbs", partial(collapsed_gibbs, self.marginal))
        return [Sampler("gibbs", self.gibbs), collapsed, *metropolis]

    def gibbs(self, plan: Plan, rng: np.random.Generator) -> Draws:
        (mode, *others), warmup = find_modes(self.marginal, rng), plan.warmup_or(100)
        if others and plan.may_decline:
            raise UnsuitedError("the posterior has more than one mode")
        prior = _variance_prior(self.model.scales[0], mode.point[0], self.diagonal.rows)
        starts = np.exp(2 * (mode.point + 3 * mode.root[0] * rng.standard_normal(plan.chains)))
        chains = gibbs(self.diagonal, prior, starts, warmup + plan.steps, rng)
        c, variances, accepted = map(plan.kept, chains)
        w = self.w(c.reshape(variances.size, -1))
        values = self.model.report(w, np.log(variances).reshape(-1, 1) / 2)
        method = "Gibbs sampling" + (" with a Metropolis step for sigma" * bool(prior.remainder))
        acceptance = {"sigma": float(accepted.mean())} if prior.remainder else {}
        return Draws(values.reshape(*variances.shape, -1), method, warmup, acceptance)

    def reference(self, rng: np.random.Generator) -> Reference:
        if not self.model.own_scales:
            return numerical_reference(Both(self), rng)
        return numerical_reference(self.marginal, rng, "the coefficients integrated exactly")

    def laplace(self) -> tuple[Floats, Floats]:
        mean, precision = self.diagonal.given_variance(np.exp([2 * self.best_log_sigma.sum()]))
        return self.w(mean[0]), self.vectors / precision @ self.vectors.T

    def separation(self, columns: Floats) -> None:
        return None


class Marginal(Density):
    """The density of log sigma, with the coefficients integrated out."""

    log_scales = 1

    def __init__(self, solver: LinearSolver) -> None:
        self.solver, model = solver, solver.model
        self.names, self.free = model.names, (model.scales[0].name,)
        self.start, self.latent, self.cost = solver.log_sigma, model.width, model.width

    def log(self, points: Floats) -> Floats:
        diagonal, variance = self.solver.diagonal, np.exp(2 * points[:, 0])
        mean, precision = diagonal.given_variance(variance)
        likelihood = -diagonal.rows * points[:, 0] - diagonal.squares(mean).clip(0) / variance / 2
        prior = np.vecdot(diagonal.pull - diagonal.precision * mean / 2, mean)
        prior += self.solver.model.log_scale_prior(points)
        return likelihood + prior - np.log(precision).sum(axis=1) / 2

    def parameters(self, points: Floats, normals: Floats) -> Floats:
        mean, precision = self.solver.diagonal.given_variance(np.exp(2 * points[:, 0]))
        return self.solver.model.report(self.solver.w(mean + normals / np.sqrt(precision)), points)


class Both(Joint):
    """The density of the coefficients and log sigma together."""

    def __init__(self, solver: LinearSolver) -> None:
        super().__init__(solver.model, solver.origin, solver.log_sigma)
        self.solver, self.cost = solver, solver.model.width
        self.to_c = np.linalg.inv(solver.vectors).T

    def log(self, points: Floats) -> Floats:
        w, log_scales = self.split(points)
        log_sigma, diagonal = log_scales.sum(axis=1), self.solver.diagonal
        squares = diagonal.squares((w - self.solver.origin) @ self.to_c)
        likelihood = -diagonal.rows * log_sigma - squares * np.exp(-2 * log_sigma) / 2
        return likelihood + self.log_prior(points)

    @cached_property
    def mode(self) -> Mode:
        """Built on sigma's own mode: with few rows the joint one lies far down a funnel."""
        solver, linearisation = self.solver, self.solver.linearisation
        precision = solver.diagonal.given_variance(np.exp([2 * linearisation.log_scales.sum()]))[1][
            0
        ]
        roots = [(solver.vectors / np.sqrt(precision)).T]
        roots += [solver.marginal.mode.root] if len(linearisation.log_scales) else []
        point = np.append(linearisation.w, linearisation.log_scales)
        return Mode(point, linalg.block_diag(*roots), float(self(point[None])[0]))


def exact_fit_error(model: Model) -> InputError:
    return InputError(
        f"the predictors fit {model.outcome.subject} exactly, so sigma has no posterior; "
        "check that the outcome varies and is not among the predictors"
    )


def _independent(model: Model) -> tuple[Floats, Floats]:
    """The design and response, transformed to have independent errors of one variance."""
    outcome = model.outcome
    z, y = model.z, outcome.y
    if not model.own_scales:
        z, y = z / outcome.size[:, None], y / outcome.size
    if outcome.mixing is not None:
        z, y = (linalg.solve_triangular(outcome.mixing, part, lower=True) for part in (z, y))
    return z, y


def _variance_prior(scale: Scale, log_sigma: float, rows: int) -> VariancePrior:
    """The prior as an inverse gamma with its slope and curvature at the mode, and a remainder."""
    prior = scale.chosen.prior
    if isinstance(prior, InverseGamma) and scale.power == 2:
        return VariancePrior(prior.shape, prior.scale)
    at = 2 * log_sigma
    slope, curvature = Plain(lambda s: scale.log_prior(s[:, 0] / 2), np.zeros(1)).derivatives(
        np.array([at])
    )
    bend = max(curvature.item(), 0)
    shape, inverse = max(bend - slope.item(), 0.5 - rows / 2), bend * np.exp(at)
    return VariancePrior(
        shape, inverse, lambda s: scale.log_prior(s / 2) + shape * s + inverse * np.exp(-s)
    )
