"""A mixture of Student-t distributions q, fitted to a posterior p without MCMC.

It serves as an independence proposal, or as an importance density. Either fails where p/q is large:
a chain seldom gets there and then sticks, and an integral leaves the place out. So part of q is far
wider than the rest (Hesterberg, 1995, Technometrics 37), and scouts from a wider mixture still look
for probability where q is thin. New components are put there, and all are refitted by weighted EM
(Cappé, Douc, Guillin, Marin and Robert, 2008, Statistics and Computing 18).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.inference.approximations.mixture import Mixture, StudentT
from bayescheck.inference.approximations.pilot import HEAVIEST, fit_student
from bayescheck.inference.approximations.search import ridge, shares, shoulders
from bayescheck.inference.density import LogDensity, Mode, Opaque

FEW = 6  # dimensions, in which even a poor start can be mended
DEFENSIVE = 0.04  # the share of the wide components
THIN, STICKY = 4.0, 15.0  # ratios p/q from which q is patched, and from which it must be
MISSED = 0.002  # the probability that may lie beyond those
HOPELESS = 0.02  # an efficiency that is not worth mending
MOST_ROUNDS = 16
MOST_PASSES = 3  # that add shoulders
PATIENCE = 4  # rounds without a better mixture
MOST_MODES = 1024  # that get a component each
PATCHES = 4  # new components in a round


@dataclass(frozen=True)
class Proposal:
    core: Mixture
    tails: Mixture
    efficiency: float  # the share of its draws that count
    uncovered: float = 0.0  # the probability that is known to lie where it is still thin

    @property
    def leaves_out(self) -> bool:
        return self.uncovered > 2 * MISSED

    @cached_property
    def mixture(self) -> Mixture:
        return self.core.joined(self.tails, DEFENSIVE)


def fit_proposal(
    density: LogDensity, modes: Sequence[Mode], rng: np.random.Generator, lightest: float
) -> Proposal:
    """A single mode's component has at most `lightest` degrees of freedom."""
    if len(modes) > MOST_MODES:
        return _leaving_out(fit_proposal(density, modes[:MOST_MODES], rng, lightest), modes)
    if len(modes) > 1:
        components = [StudentT(mode.point, mode.root, HEAVIEST) for mode in modes]
        core = Mixture(components, _evened(shares(modes)))
    else:
        component, efficiency = fit_student(density, modes[0], rng, lightest)
        core, log_concave = (
            Mixture.of(component),
            not (density.scale_count or isinstance(density, Opaque)),
        )
        if (log_concave and efficiency > 0.7) or len(component.centre) > limits.SCOUTED_UNKNOWNS:
            return Proposal(core, _tails(density, core), efficiency)
    return _complete(density, core, rng)


def _leaving_out(proposal: Proposal, modes: Sequence[Mode]) -> Proposal:
    """The lesser modes are uncovered, unless other components happen to reach them."""
    log_integral = special.logsumexp([mode.log_mass for mode in modes])
    log_integral += len(modes[0].point) * np.log(2 * np.pi) / 2
    log_q = proposal.mixture.log_density(np.array([mode.point for mode in modes]))
    thin = np.array([mode.logp for mode in modes]) - log_integral - log_q > 2 * np.log(STICKY)
    return replace(proposal, uncovered=proposal.uncovered + shares(modes) @ thin)


def _complete(density: LogDensity, core: Mixture, rng: np.random.Generator) -> Proposal:
    """Scouts find what is near. Shoulders, which may not be, are sought by climbing."""
    proposal, log_integral = _scout(density, core, rng)
    places = ridge(density) if 0 < density.scale_count < len(density.start) else []
    hopeless = proposal.efficiency < HOPELESS and len(density.start) > FEW and not places
    if hopeless or not np.isfinite(log_integral):
        return proposal
    for passes in range(MOST_PASSES, -1, -1):
        if isinstance(density, Opaque):
            places = shoulders(density, proposal.core.draw(1000, rng), rng)
        core, uncovered = _with_shoulders(proposal, places, log_integral)
        if uncovered < MISSED or not passes:
            break
        proposal, log_integral = _scout(density, core, rng)
    return replace(proposal, uncovered=uncovered)


def _with_shoulders(
    proposal: Proposal, places: Sequence[Mode], log_integral: float
) -> tuple[Mixture, float]:
    """The core with a component at each place where it is thin, and roughly their probability."""
    core, uncovered = proposal.core, 0.0
    for place in sorted(places, key=lambda each: -each.log_mass):
        log_mass = place.log_mass + len(place.point) * np.log(2 * np.pi) / 2
        if (share := float(special.expit(log_mass - log_integral))) < MISSED / 10:
            break
        log_q = core.joined(proposal.tails, DEFENSIVE).log_density(place.point[None]).item()
        if place.logp - log_integral - log_q > np.log(STICKY):
            component = StudentT(place.point, place.root, HEAVIEST)
            core = core.joined(Mixture.of(component), np.clip(share, 0.02, 0.9))
            uncovered += share
    return core, uncovered


def mended(
    density: LogDensity,
    proposal: Proposal,
    points: Floats,
    weights: Floats,
    rng: np.random.Generator,
) -> Proposal:
    """With new components at weighted points, at which it has been found too thin."""
    return _complete(density, _with_patches(proposal.core, points, weights, rng, 4 * PATCHES), rng)


def _tails(density: LogDensity, core: Mixture) -> Mixture:
    """The weightiest component with far heavier tails, and stretched along each doubtful axis."""
    component = core.components[int(core.shares.argmax())]
    size = len(component.centre)
    axes = (
        size
        if isinstance(density, Opaque) and size <= limits.SCOUTED_UNKNOWNS
        else density.scale_count
    )
    stretched = []
    for column in component.root.T[size - axes :]:
        along = column / np.linalg.norm(column)
        stretched.append(
            StudentT(
                component.centre, component.root + 4 * np.outer(along, along @ component.root), 3
            )
        )
    heavy = Mixture.of(replace(component, df=0.5 if isinstance(density, Opaque) else 1))
    return heavy.joined(Mixture.of(*stretched), 0.6) if stretched else heavy


@np.errstate(all="ignore")
def _scout(density: LogDensity, core: Mixture, rng: np.random.Generator) -> tuple[Proposal, float]:
    """Patch and refit until fresh scouts find nothing missed, or the mixture stops improving.

    A mixture that needed mending must pass twice running, since one round often overlooks the tip
    of a ridge. The scouts' estimate of the density's log integral comes too.
    """
    size = len(density.start)
    most = 1024 + 256 * size + 16 * len(core.components)
    count = int(np.clip(limits.SCOUTS / density.cost, 256, most))
    best, stale = Proposal(core, _tails(density, core), 0.0), 0
    log_integral, passed = -np.inf, True
    for _ in range(MOST_ROUNDS):
        tried = Proposal(core, _tails(density, core), 0.0)
        wider = [
            StudentT(component.centre, (1 + 2 / size) * component.root, 2)
            for component in core.components
        ]
        scouts = Mixture(wider, _evened(core.shares)).joined(tried.tails, 0.4)
        points = tried.mixture.joined(scouts, 0.5).draw(count, rng)
        logps, log_q = density(points), tried.mixture.log_density(points)
        log_weights = logps - np.logaddexp(log_q, scouts.log_density(points)) + np.log(2)
        if not np.isfinite(log_weights).any():
            break
        weights = special.softmax(log_weights)
        log_integral = special.logsumexp(log_weights, b=1 / count)
        ratios = np.exp((logps - log_integral - log_q).clip(max=500))
        tried = replace(tried, efficiency=min(float(1 / (weights @ ratios)), 1))
        covers = weights[ratios > STICKY].sum() < MISSED and tried.efficiency > 0.5
        if covers and passed:
            return tried, log_integral
        passed = covers
        stale = 0 if tried.efficiency > 1.1 * best.efficiency else stale + 1
        # A mixture that seemed a little better had not yet met all that this one has.
        best = tried if tried.efficiency > 0.8 * best.efficiency else best
        if stale == PATIENCE:
            break
        if (missed := weights * (ratios > THIN)).sum() >= MISSED:
            core = _with_patches(core, points, missed, rng)
        for _ in range(2):
            core = _em_step(core, points, np.minimum(weights, count**-0.5))
        count = max(count, min(2 * count, int(limits.REFITS / density.cost), 4096 + 256 * size))
    return best, log_integral


def _evened(masses: Floats) -> Floats:
    """Shares with some to spare for the light parts, whose masses are only estimates."""
    return 0.85 * masses / masses.sum() + 0.15 * special.softmax(np.log(masses + 1e-12) / 4)


def _with_patches(
    core: Mixture, points: Floats, missed: Floats, rng: np.random.Generator, most: int = PATCHES
) -> Mixture:
    """New components where probability was missed, each shaped like the nearest old one."""
    chosen = points[np.unique(rng.choice(len(points), most, p=missed / missed.sum()))]
    distances = np.array([component.distances(chosen) for component in core.components])
    components = []
    for centre, nearest in zip(chosen, distances.argmin(axis=0), strict=True):
        near = core.components[nearest]
        root = np.linalg.qr(np.vstack([0.7 * near.root, 0.3 * (centre - near.centre)]), mode="r")
        components.append(StudentT(centre, root, HEAVIEST))
    return core.joined(Mixture.of(*components), float(np.clip(missed.sum(), 0.05, 0.5)))


def _em_step(core: Mixture, points: Floats, weights: Floats) -> Mixture:
    """Each component's old centre and scale count as some points, in case few fell to it."""
    size = points.shape[1]
    portions = weights * special.softmax(core.log_parts(points), axis=0)
    components = []
    for component, portion in zip(core.components, portions, strict=True):
        if portion.sum() < MISSED:
            components.append(component)
            continue
        held = portion > 1e-3 * portion.max()
        near, portion = points[held], portion[held] / portion[held].sum()
        trust = 1 / (1 + (2 * size + 2) * (portion @ portion))
        pull = portion * (component.df + size) / (component.df + component.distances(near))
        centre = component.centre + trust * pull @ (near - component.centre) / pull.sum()
        rows = [
            np.sqrt(trust * pull)[:, None] * (near - centre),
            np.sqrt(1 - trust) * component.root,
        ]
        components.append(StudentT(centre, np.linalg.qr(np.vstack(rows), mode="r"), component.df))
    return Mixture(components, _evened(portions.sum(axis=1)))
