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
from typing import Self

import numpy as np
from scipy import special

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.inference.approximations import mouths
from bayescheck.inference.approximations.mixture import Mixture, StudentT
from bayescheck.inference.approximations.pilot import HEAVIEST, fit_student
from bayescheck.inference.approximations.search import shares, shoulders
from bayescheck.inference.approximations.walks import ridge
from bayescheck.inference.approximations.warp import Warp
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
NEARLY_NORMAL = 12.0  # degrees of freedom
FEWEST_WARPED, MOST_WARPS = 3, 8  # dimensions, and rounds
GOOD = 0.75  # an efficiency
FAR_OUT = 0.3  # the share of the wide components, while a warp is fitted
NO_WARP = Warp()
PATCHES = 4  # new components in a round
MOUTH_SCOUTS = 8192


@dataclass(frozen=True)
class Proposal:
    """Its mixtures are of the `warp`'s scores, and its methods of the density's own points."""

    core: Mixture
    tails: Mixture
    efficiency: float  # the share of its draws that count
    warp: Warp = NO_WARP
    uncovered: float = 0.0  # the probability that is known to lie where it is still thin

    @classmethod
    def around(
        cls, density: LogDensity, core: Mixture, efficiency: float, warp: Warp = NO_WARP
    ) -> Self:
        return cls(core, _tails(density, core), efficiency, warp)

    @property
    def leaves_out(self) -> bool:
        return self.uncovered > 2 * MISSED

    @cached_property
    def mixture(self) -> Mixture:
        return self.core.joined(self.tails, DEFENSIVE)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.warp.points(self.mixture.draw(count, rng))[0]

    def log_density(self, points: Floats) -> Floats:
        scores, slopes = self.warp.scores(points)
        return self.mixture.log_density(scores) + np.log(slopes).sum(axis=1)

    def place(self, uniforms: Floats) -> tuple[Floats, Floats]:
        scores, log_q = self.mixture.place(uniforms)
        points, log_stretch = self.warp.points(scores)
        return points, log_q - log_stretch

    def in_scores(self, place: Mode) -> Mode:
        (centre,), slopes = self.warp.scores(place.point[None])
        return replace(place, point=centre, root=place.root * slopes)

    def log_ratios(self, places: Sequence[Mode]) -> Floats:
        """log p - log q, where p is not normalised."""
        points = np.array([place.point for place in places])
        return np.array([place.logp for place in places]) - self.log_density(points)


def fit_proposal(
    density: LogDensity, modes: Sequence[Mode], rng: np.random.Generator, lightest: float
) -> Proposal:
    """A single mode's component has at most `lightest` degrees of freedom."""
    if len(modes) > MOST_MODES:
        return _leaving_out(fit_proposal(density, modes[:MOST_MODES], rng, lightest), modes)
    if len(modes) > 1:
        components = [StudentT(mode.point, mode.root, HEAVIEST) for mode in modes]
        core = Mixture(components, _evened(shares(modes)))
        return _complete(density, Proposal.around(density, core, 0), rng)
    component, efficiency = fit_student(density, modes[0], rng, lightest)
    proposal = Proposal.around(density, Mixture.of(component), efficiency)
    log_concave = density.plain_priors and not (density.scale_count or isinstance(density, Opaque))
    if log_concave and efficiency > 0.7:
        return proposal
    if len(density.start) >= FEWEST_WARPED and not (log_concave or _has_ridges(density)):
        proposal = _warped(density, proposal, rng)
    scouted = len(density.start) <= limits.SCOUTED_UNKNOWNS
    return _complete(density, proposal, rng) if scouted else proposal


def _has_ridges(density: LogDensity) -> bool:
    """Whether it has coordinates beside its scales, whose peak moves with those."""
    return 0 < density.scale_count < len(density.start) and not density.guide


@np.errstate(all="ignore")
def _warped(density: LogDensity, proposal: Proposal, rng: np.random.Generator) -> Proposal:
    """Refitted as one component in normal scores, for as long as that helps; or as it was."""
    size, best, stale = len(density.start), replace(proposal, efficiency=0), 0
    count = min(1500 + 100 * size, int(limits.WARPING / density.cost))
    if count < 100 * size or (isinstance(density, Opaque) and density.integers.any()):
        return proposal
    patience = 1 if 2 * count * density.cost > limits.WARPING else 2
    for _ in range(MOST_WARPS):
        scouts = proposal.core.joined(proposal.tails, FAR_OUT)
        points, log_stretch = proposal.warp.points(scores := scouts.draw(count, rng))
        ratios = density(points) + log_stretch - scouts.log_density(scores)
        if not np.isfinite(ratios).any():
            break
        # The heaviest weights are levelled, or a few points would decide everything.
        weights = special.softmax(np.fmin(ratios, np.sort(np.nan_to_num(ratios))[-count // 200]))
        efficiency = min(float(1 / (weights @ weights) / count / (1 - FAR_OUT)), 1)
        stale = 0 if efficiency > 1.1 * best.efficiency else stale + 1
        best = replace(proposal, efficiency=efficiency) if efficiency > best.efficiency else best
        if efficiency > GOOD or stale == patience or np.count_nonzero(weights) < 10 * size:
            break
        warp = Warp.fitted(points, weights)
        component = StudentT.matching(warp.scores(points)[0], weights, 6 + 1.5 * size)
        if not np.diag(component.root).all():
            break
        proposal = Proposal.around(density, Mixture.of(component), 0, warp)
    return best


def about_the_mode(density: LogDensity) -> Proposal:
    """From the curvature alone, at no more points of the density."""
    core = Mixture.of(StudentT(density.mode.point, density.mode.root, NEARLY_NORMAL))
    return Proposal.around(density, core, 1.0)


def _leaving_out(proposal: Proposal, modes: Sequence[Mode]) -> Proposal:
    """The lesser modes are uncovered, unless other components happen to reach them."""
    log_integral = special.logsumexp([mode.log_mass for mode in modes])
    log_integral += len(modes[0].point) * np.log(2 * np.pi) / 2
    thin = proposal.log_ratios(modes) - log_integral > 2 * np.log(STICKY)
    return replace(proposal, uncovered=proposal.uncovered + shares(modes) @ thin)


def _complete(density: LogDensity, proposal: Proposal, rng: np.random.Generator) -> Proposal:
    """Scouts find what is near. Shoulders, which may not be, are sought by climbing."""
    proposal, log_integral = _scout(density, proposal, rng)
    places = ridge(density) if _has_ridges(density) else []
    hopeless = proposal.efficiency < HOPELESS and len(density.start) > FEW and not places
    if hopeless or not np.isfinite(log_integral):
        return proposal
    for passes in range(MOST_PASSES, -1, -1):
        if isinstance(density, Opaque):
            places = shoulders(density, proposal.warp.points(proposal.core.draw(1000, rng))[0], rng)
        if passes == MOST_PASSES and (loose := mouths.loose_places(density, places)):
            proposal, log_integral = _with_mouths(density, proposal, loose, log_integral, rng)
        patched, uncovered = _with_shoulders(proposal, places, log_integral)
        if uncovered < MISSED or not passes:
            break
        proposal, log_integral = _scout(density, patched, rng)
    return replace(proposal, uncovered=uncovered)


@np.errstate(all="ignore")
def _with_mouths(
    density: LogDensity,
    proposal: Proposal,
    places: Sequence[Mode],
    log_integral: float,
    rng: np.random.Generator,
) -> tuple[Proposal, float]:
    """With components about those places, if scouts of their own find it too thin there."""
    bulk = StudentT.matching(proposal.core.draw(1000, rng), np.full(1000, 1e-3), HEAVIEST)
    scored = map(proposal.in_scores, places)
    scouts = outposts = Mixture.of(*(c for p in scored for c in mouths.about(density, p, bulk)))
    count, patched = int(np.clip(limits.SCOUTS / density.cost, 256, MOUTH_SCOUTS)), proposal
    for _ in range(MOST_PASSES + 1):
        points, log_stretch = proposal.warp.points(scores := scouts.draw(count, rng))
        logps = density(points) + log_stretch - log_integral
        weights = np.exp(np.minimum(logps - scouts.log_density(scores), 50)) / count
        missed = weights * (logps - patched.mixture.log_density(scores) > np.log(THIN))
        if not missed.sum() > MISSED:
            break
        levelled = np.minimum(missed / missed.sum(), 0.03)
        patches = _em_step(scouts, scores, levelled)
        patches = _em_step(patches, scores, levelled).heaviest(2 * PATCHES)
        share = float(np.clip(missed.sum(), 0.03, 0.5))
        patched = replace(patched, core=patched.core.joined(patches, share))
        wider = [StudentT(each.centre, 1.3 * each.root, 3) for each in patches.components]
        scouts = outposts.joined(Mixture(wider, patches.shares), 0.6)
    return (proposal, log_integral) if patched is proposal else _scout(density, patched, rng)


def _with_shoulders(
    proposal: Proposal, places: Sequence[Mode], log_integral: float
) -> tuple[Proposal, float]:
    """With a component at each place where it is thin; and roughly their probability."""
    uncovered = 0.0
    for place in sorted(places, key=lambda each: -each.log_mass):
        log_mass = place.log_mass + len(place.point) * np.log(2 * np.pi) / 2
        if (share := float(special.expit(log_mass - log_integral))) < MISSED / 10:
            break
        if proposal.log_ratios([place]).item() - log_integral > np.log(STICKY):
            scored = proposal.in_scores(place)
            patch = Mixture.of(StudentT(scored.point, scored.root, HEAVIEST))
            proposal = replace(
                proposal, core=proposal.core.joined(patch, np.clip(share, 0.02, 0.9))
            )
            uncovered += share
    return proposal, uncovered


def mended(
    density: LogDensity,
    proposal: Proposal,
    points: Floats,
    weights: Floats,
    rng: np.random.Generator,
) -> Proposal:
    """With new components at weighted points, at which it has been found too thin."""
    core = _with_patches(proposal.core, proposal.warp.scores(points)[0], weights, rng, 4 * PATCHES)
    return _complete(density, replace(proposal, core=core), rng)


def _tails(density: LogDensity, core: Mixture) -> Mixture:
    """The weightiest component with far heavier tails, and stretched along each doubtful axis.

    The other coordinates follow that axis; or, as they do once a group sd is as good as 0, stay.
    """
    component = core.components[int(core.shares.argmax())]
    centre, root, size, stretched = component.centre, component.root, len(component.centre), []
    unknown = isinstance(density, Opaque) or not density.plain_priors
    opaque = unknown and size <= limits.SCOUTED_UNKNOWNS
    for axis in range(0 if opaque else size - density.scale_count, size):
        along = root[:, axis] / (sd := np.linalg.norm(root[:, axis]))
        stretched.append(StudentT(centre, root + 4 * np.outer(along, along @ root), 3))
        if size >= FEWEST_WARPED and not _has_ridges(density):
            alone = np.linalg.qr(np.vstack([root, 5 * sd * np.eye(size)[axis]]), mode="r")
            stretched.append(StudentT(centre, alone, 3 + size))
    heavy = Mixture.of(replace(component, df=0.5 if unknown else 1))
    return (
        heavy.joined(Mixture.of(*stretched), 0.6 if size < FEWEST_WARPED else 0.8)
        if stretched
        else heavy
    )


@np.errstate(all="ignore")
def _scout(
    density: LogDensity, first: Proposal, rng: np.random.Generator
) -> tuple[Proposal, float]:
    """Patch and refit until fresh scouts find nothing missed, or the mixture stops improving.

    A mixture that needed mending must pass twice running, since one round often overlooks the tip
    of a ridge. The scouts' estimate of the density's log integral comes too.
    """
    size, core, warp = len(density.start), first.core, first.warp
    most = 1024 + 256 * size + 16 * len(core.components)
    count = int(np.clip(limits.SCOUTS / density.cost, 256, most))
    best, stale = Proposal.around(density, core, 0, warp), 0
    log_integral, passed = -np.inf, True
    for _ in range(MOST_ROUNDS):
        tried = Proposal.around(density, core, 0, warp)
        wider = [
            StudentT(component.centre, (1 + 2 / size) * component.root, 2)
            for component in core.components
        ]
        scouts = Mixture(wider, _evened(core.shares)).joined(tried.tails, 0.4)
        points = tried.mixture.joined(scouts, 0.5).draw(count, rng)
        unwarped, log_stretch = warp.points(points)
        logps, log_q = density(unwarped) + log_stretch, tried.mixture.log_density(points)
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
        if stale == (PATIENCE if warp.knots is None else PATIENCE // 2):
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
