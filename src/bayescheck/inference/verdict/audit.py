"""The audit: each fast density, held to the model's plain log prior and log likelihood.

What a sampler and a reference share is unchecked by their agreement. So take a point s that one of
them visited, draw variates u, and let θ(s, u) be the parameters. By the change of variables,

    log p(θ) + log p(y | θ) + log |det ∂θ/∂(s, u)| − log_joint(s, u)

is the same everywhere, if the target is right. The determinant is found by differences, from the
code that makes the draws. A wrong whitening, Jacobian, sufficient statistic or conditional makes
that gap vary. Its constant value is what the density left out, which turns the reference's integral
into the evidence. Chib (1995, JASA 90, 1313) uses the same identity at one point.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from math import inf, nan
from typing import TYPE_CHECKING, cast

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats, Integers, spaced
from bayescheck.core.distributions import Distribution
from bayescheck.inference.targets.base import Target
from bayescheck.inference.targets.plates import ByPlate
from bayescheck.inference.targets.program import ProgramTarget
from bayescheck.models.constant import ConstantModel
from bayescheck.models.effects import FURTHEST
from bayescheck.models.model import Generative

if TYPE_CHECKING:
    from bayescheck.inference.structure.collapsed import Collapsed

TOLERANCE = 0.01  # of the log density: 1% of a probability
FEWEST = 4  # draws
USELESS = 1.0  # an allowance for rounding, with which a fault would pass
EACH = 4  # draws of the variates at one point, whose determinant they share
STEP = 1e-4  # of a difference
LEAP = 1024  # of a difference that is exact at any length, and loses less to rounding when long
JITTERS, MARGIN = 3, 10  # repeats that measure the rounding error, and the allowance for it
ROUNDING = np.finfo(float).eps

# The gaps at points and variates (point, draw, variate), and a bound on the determinants' errors.
type Gaps = Callable[[Floats, Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Audit:
    """With no `draws`, rounding error hid everything, and nothing was checked."""

    draws: int
    gap: float  # from the constant, at the draw that came nearest to failing
    allowed: float  # there: the tolerance, and what rounding error explains
    constant: float = nan

    @property
    def passed(self) -> bool:
        return not self.gap > self.allowed


def audit(target: Target, points: Floats, rng: np.random.Generator) -> Audit:
    """At as many of the points as the budget allows."""
    model, each = target.model, EACH if target.latent else 1
    if isinstance(target, ProgramTarget):
        return _audit_program(target, _affordable(points, target.cost), rng)
    if isinstance(target, ByPlate):
        return _audit_plates(target, points, rng)
    if not isinstance(model, Generative):
        return _audit_collapsed(cast("Collapsed", target), _affordable(points, target.cost), rng)
    # Under a vague prior a scale goes beyond what its square can hold, where all values act alike.
    is_scale = np.arange(len(target.start)) >= len(target.start) - target.scale_count
    bounds = FURTHEST * np.linspace(0.8, 0.99, len(points))[:, None]  # they must still differ
    points = np.where(is_scale, points.clip(-bounds, bounds), points)
    dense = len(target.start) + len(_dense_variates(target))
    points = _affordable(points, len(model.outcome.y) + dense * (dense + target.latent), each)
    variates = rng.standard_normal((len(points), each, target.latent))
    return _constancy(lambda at, u: _gaps(target, model, at, u), points, variates, rng)


def audit_closed_form(
    model: ConstantModel, exact: Mapping[str, Distribution], rng: np.random.Generator
) -> Audit:
    """The gap of a normalised posterior is the log evidence itself."""
    posterior = exact[model.level.name]
    shares = (np.arange(limits.AUDITED_DRAWS)[:, None] + 0.5) / limits.AUDITED_DRAWS

    def gaps(at: Floats, _: Floats) -> tuple[Floats, Floats]:
        draws = model.completed(posterior.quantile(at))
        return _plain(model, draws) - posterior.log_density(draws[:, 0]), np.zeros(len(at))

    shares = _affordable(shares, len(model.outcome.y))
    return _constancy(gaps, shares, shares[:, None, :0], rng)


def _affordable(points: Floats, cost: int, each: int = 1) -> Floats:
    count = max(np.clip(limits.AUDIT // cost, FEWEST, limits.AUDITED_DRAWS) // each, 2)
    return spaced(points, int(count))


@np.errstate(all="ignore")
def _constancy(gaps_at: Gaps, points: Floats, variates: Floats, rng: np.random.Generator) -> Audit:
    """Rounding error changes with the least move of a point, and a fault does not."""
    gaps, noise = gaps_at(points, variates)
    if (np.isinf(gaps) & np.isfinite(noise)).any():  # only one of the two has probability there
        return Audit(len(gaps), inf, TOLERANCE)
    usable = np.isfinite(gaps + noise)
    if usable.any() and np.ptp(gaps[usable]) > TOLERANCE:
        for _ in range(JITTERS):
            nearby = points + STEP * points.std(axis=0) * rng.standard_normal(points.shape)
            others = gaps_at(nearby, variates + STEP * rng.standard_normal(variates.shape))[0]
            noise = np.maximum(noise, np.abs(others - gaps))
        usable = np.isfinite(gaps + noise)
    if usable.sum() < 2:
        return Audit(0, nan, nan)
    gaps, noise = gaps[usable], noise[usable]
    constant = float(np.median(gaps[noise <= np.median(noise)]))
    gaps, allowed = np.abs(gaps - constant), TOLERANCE + MARGIN * noise.clip(np.median(noise))
    nearest = np.argmax(gaps / allowed)
    if gaps[nearest] <= allowed[nearest] and allowed.min() > USELESS:
        return Audit(0, nan, nan)
    return Audit(len(gaps), float(gaps[nearest]), float(allowed[nearest]), constant)


def _plain(model: Generative, draws: Floats) -> Floats:
    return model.log_prior(draws) + model.total_log_likelihood(draws)


def _gaps(
    target: Target, model: Generative, points: Floats, variates: Floats
) -> tuple[Floats, Floats]:
    """The outer parameters do not depend on the variates, so the determinant has two factors."""
    size, each = points.shape[1], variates.shape[1]
    moves = STEP * np.vstack([np.eye(size), -np.eye(size)])
    moved = (points[:, None] + moves).reshape(2 * size * len(points), size)
    log_volume, noise = np.zeros((2, len(points)))
    if size:
        outer = target.outer_values(moved).reshape(len(points), 2, size, size)
        log_volume, noise = _log_determinant(outer[:, 0], outer[:, 1])
        log_volume -= size * np.log(2 * STEP)
    if target.latent:
        latent = np.array([_latent_volume(target, point) for point in points]).T
        log_volume, noise = log_volume + latent[0], noise + latent[1]
    points = points.repeat(each, axis=0)
    variates = variates.reshape(len(points), target.latent)
    gaps = _plain(model, target.parameters(points, variates)) - target.log_joint(points, variates)
    return gaps + log_volume.repeat(each), noise.repeat(each)


def _latent_volume(target: Target, point: Floats) -> tuple[float, float]:
    """The effects are affine in the variates. One move does for a variate of every block."""
    dense = _dense_variates(target)
    moved = [*dense, *(variates for blocks in target.blocks for variates in blocks.T)]
    moves = np.zeros((len(moved) + 1, target.latent))
    for move, variates in zip(moves, moved, strict=False):
        move[variates] = LEAP
    values = np.delete(target.parameters(point[None], moves), target.outer_columns, axis=1)
    parts = [_log_determinant(values[None, : len(dense), dense], values[-1, dense])]
    first = len(dense)
    for blocks in target.blocks:
        ends = values[first : (first := first + blocks.shape[1]), blocks].swapaxes(0, 1)
        parts.append(_log_determinant(ends, values[-1, blocks][:, None]))
    log_volume, noise = np.hstack(parts).sum(axis=1)
    return log_volume - target.latent * np.log(LEAP), noise


def _dense_variates(target: Target) -> Integers:
    """Those that are in no block."""
    dense = np.ones(target.latent, bool)
    for blocks in target.blocks:
        dense[blocks] = False
    return np.flatnonzero(dense)


def _log_determinant(ends: Floats, starts: Floats) -> tuple[Floats, Floats]:
    """Of each matrix of differences D; and tr |D⁻¹| |E|, which bounds what errors E do to it."""
    signs, logs = np.linalg.slogdet(differences := ends - starts)
    noise, regular = np.full(len(logs), np.inf), (signs != 0) & np.isfinite(logs)
    inverses = np.abs(np.linalg.inv(differences[regular]))
    noise[regular] = ROUNDING * (inverses.mT * np.abs(ends[regular])).sum(axis=(1, 2))
    return logs, noise


@np.errstate(all="ignore")
def _audit_program(target: ProgramTarget, points: Floats, rng: np.random.Generator) -> Audit:
    """The plain form is PyMC's own graph. The parameters are compared too, in posterior sds."""
    logps, plain = target.by_pymc(points)
    sizes = np.abs(np.nan_to_num(plain, posinf=0, neginf=0))
    # A quantity may be nothing but rounding error, as is the sum of effects that add to 0.
    units = np.nan_to_num(plain.std(axis=0)) + 1e-4 * sizes + 1e-10 * sizes.max() + 1e-300
    strays = np.where(np.isfinite(plain), np.abs(target.centre(points) - plain) / units, 0)
    if not strays.max() <= TOLERANCE:
        return Audit(len(points), float(np.nan_to_num(strays.max(), nan=inf)), TOLERANCE)

    def gaps(at: Floats, _: Floats) -> tuple[Floats, Floats]:
        return (logps if at is points else target.by_pymc(at)[0]) - target(at), np.zeros(len(at))

    return _constancy(gaps, points, points[:, None, :0], rng)


@np.errstate(all="ignore")
def _audit_collapsed(target: Collapsed, points: Floats, rng: np.random.Generator) -> Audit:
    """Each plate's node and each state is picked by itself, from a different evaluation.

    PyMC's own density at the point that they make up is what the form expects only if the plates
    and the tables are as independent as they were taken to be.
    """
    whole, expected = target.completed(points, rng)
    gaps = np.abs(target.core.by_pymc(whole)[0] - expected) / (1 + 1e-7 * np.abs(expected))
    missed = target.in_rims(points) + target.in_other_peaks(spaced(points, 2 * FEWEST), rng).mean()
    gap = np.nan_to_num(np.max([gaps.max(), missed.mean()]), nan=inf)
    return worst(
        [Audit(len(points), float(gap), TOLERANCE, 0.0), _audit_program(target.core, whole, rng)]
    )


@np.errstate(all="ignore")
def _audit_plates(target: ByPlate, points: Floats, rng: np.random.Generator) -> Audit:
    """The plates' picked nodes must add up to the joint density, which is itself audited."""
    joint = audit(target.guide, target.split(points)[1], rng)
    points = _affordable(points, target.cost)
    variates, expected = target.picked(points, rng)
    gaps = target.guide.log_joint(target.split(points)[1], variates) - expected
    gap = np.nan_to_num((np.abs(gaps) / (1 + 1e-7 * np.abs(expected))).max(), nan=inf)
    return joint if gap <= TOLERANCE else Audit(len(points), float(gap), TOLERANCE)


def worst(audits: Iterable[Audit]) -> Audit:
    """The nearest to failing. One that could not be made counts as at its limit."""
    return max(audits, key=lambda each: np.nan_to_num(each.gap / each.allowed, nan=1))
