"""A regression's target, built about the weightiest mode of its scales.

With groups there may be two. A predictor that differs mostly between groups gives one mode with the
pooled slope and small group sds, and another with the slope within groups and sds large enough to
undo it between them. A climb from small sds finds only the first, so a second starts from the fit
that leaves each group free.

Where no mode is found the target stays at its first guess, which is all that NUTS needs.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import InverseGamma
from bayescheck.core.errors import InputError
from bayescheck.inference.approximations.search import distinct, weighty
from bayescheck.inference.obstacles import NoModeError
from bayescheck.inference.targets.blocked import Blocked, dense_unknowns
from bayescheck.inference.targets.diagonal import Diagonal
from bayescheck.inference.targets.joint import Joint
from bayescheck.inference.targets.regression import RegressionTarget
from bayescheck.inference.targets.terms import in_parts
from bayescheck.inference.targets.whitening import Whitened
from bayescheck.models.parameter import Parameter

EXACT_FIT = 1e-28  # the share of the sum of squares that rounding error leaves
FREER = 2.0  # how much more the free effects must vary than a mode's, for a second climb
MOST_STEPS, MOST_CLIMBS = 60, 6
LONGEST_STEP, SHORT_STEP, WIDEST = 1.5, 0.1, 2.0  # in the linear predictor, by its family's width
AVERAGED = 2e6  # values of the linear predictor, over which a linearisation is averaged
BACKFITS = 2
RUNAWAY = 20.0  # the change in a log scale
WEIGHTY = 5.0  # how far a log mass may be below the greatest


def regression_target(whitened: Whitened) -> RegressionTarget:
    model = whitened.model
    if not model.groups:
        return _pooled_fits(whitened)[0]
    if dense_unknowns(whitened) > limits.SWEPT_UNKNOWNS and len(in_parts(whitened.terms)) > 1:
        return _backfitted(whitened)
    pooled, *others = _pooled_fits(replace(whitened, model=replace(model, groups=())))
    if not others:
        return _grouped(whitened, pooled)
    # Each cluster of rows that a robust fit might follow is tried with the groups too.
    fits = [_grouped(whitened, each) for each in (pooled, *others)]
    best, *rest = sorted(fits, key=_log_mass, reverse=True)
    rivals = (fit for fit in rest if _log_mass(fit) > _log_mass(best) - WEIGHTY)
    centres = ((whitened.to_user @ fit.laplace()[0]).tolist() for fit in rivals)
    best.landmarks = [
        pair for beta in centres for pair in zip(model.prior.names, beta, strict=True)
    ]
    return best


def _log_mass(target: RegressionTarget) -> float:
    try:
        return target.mode.log_mass
    except NoModeError:
        return -np.inf


def _grouped(whitened: Whitened, pooled: RegressionTarget) -> RegressionTarget:
    model = whitened.model
    about = pooled.relinearised() if pooled.linear else pooled.system.linearisation
    guess = 0.5 * whitened.eta_width(about.scales)
    if pooled.linear:
        squares = about.residuals**2 + model.outcome.mean(1 / about.weights)
        guess = np.sqrt(model.outcome.mean(squares)) / 2
    medians = np.array([sd.median for sd in model.bounded[len(model.scales) :]])
    start = _scales(whitened, about.scales, np.minimum(guess * whitened.sd_units, 3 * medians))
    guessed = RegressionTarget(whitened, Blocked(whitened, replace(about, scales=start)), start)
    _refuse_exact_fit(guessed)
    try:
        targets = [_settled(guessed)]
    except NoModeError:
        return guessed
    with suppress(NoModeError):
        if sd := free_sd(targets[0]):
            start = _scales(whitened, _residual_scales(guessed), sd * whitened.sd_units)
            targets.append(_settled(RegressionTarget(whitened, guessed.system, start)))
            by_mode = {target.mode: target for target in targets}
            targets = [by_mode[mode] for mode in weighty(distinct(list(by_mode)))]
    targets[0].rivals = targets[1:]
    return targets[0]


def _scales(whitened: Whitened, of_family: Floats, sds: Floats) -> Floats:
    """With no correlations."""
    model = whitened.model
    logs = list(map(Parameter.near, model.bounded[len(model.scales) :], sds.tolist(), strict=False))
    return np.concatenate([of_family, logs, np.zeros(len(model.scale_names) - len(model.bounded))])


def free_sd(target: RegressionTarget) -> float | None:
    """The sd of a row's freely fitted effects, if it is far above that at the target's scales."""
    if not isinstance(target.system, Blocked) or target.parts:
        return None
    model, sd = target.model, target.system.free_sd()
    sds = np.exp(target.start[len(model.scales) : len(model.bounded)]) / target.whitened.sd_units
    return sd if sd > FREER * np.linalg.norm(sds) else None


def _backfitted(whitened: Whitened) -> RegressionTarget:
    """Each part is fitted in turn, given a draw of the other parts' effects."""
    model, rng, parts = whitened.model, np.random.default_rng(0), {}
    shifts, scales = [np.zeros(len(whitened.z))] * len(model.groups), dict[str, float]()
    for own in BACKFITS * in_parts(whitened.terms):
        offset = sum((shift for i, shift in enumerate(shifts) if i not in own), model.offset)
        some = replace(model, groups=[model.groups[index] for index in own], offset=offset)
        parts[own] = part = regression_target(replace(whitened, model=some))
        scales |= zip(part.outer, part.start, strict=True)
        drawn = part.given(part.start[None]).unknowns(rng.standard_normal((1, part.latent)))
        for index, effects in zip(own, drawn.effects, strict=True):
            shifts[index] = whitened.terms[index].add(np.zeros(1), effects)[0]
    start, system = np.array([scales[name] for name in model.scale_names]), part.system
    if part.linear and dense_unknowns(whitened) <= limits.DENSE_UNKNOWNS:
        w = drawn.w[0]
        system = Blocked(whitened, whitened.linearised(w, w[None] @ whitened.z.T, start))
    target = RegressionTarget(whitened, system, start, parts=list(parts.values()))
    _refuse_exact_fit(target)
    return target


def _pooled_fits(whitened: Whitened) -> list[RegressionTarget]:
    """Of a model without groups: one about each mode, weightiest first."""
    model, z, typical = whitened.model, whitened.z, whitened.model.typical
    log_scales = np.array([p.near(typical.scales.get(p.name, typical.unit)) for p in model.scales])
    if model.family.gaussian:
        about = whitened.linearised(np.zeros(whitened.width), np.zeros((1, len(z))), log_scales)
        target = RegressionTarget(whitened, Diagonal(whitened, about), log_scales)
        if model.scales and not _refuse_exact_fit(target):
            target = RegressionTarget(whitened, target.system, _residual_scales(target))
        with suppress(NoModeError):
            return [_settled(target) if model.scales else target]
        return [target]
    some = slice(None, None, len(z) // 5000 + 1)
    level = np.linalg.lstsq(z[some], np.ones(len(z[some])), rcond=1e-6)[0]
    joint = Joint(whitened, np.append(typical.baseline * level, log_scales)).smooth
    points = [joint.start]
    with suppress(NoModeError):
        points, rng = [joint.mode.point], np.random.default_rng(0)
        if model.family.robust:
            starts = joint.other_starts(rng)
            points += [Joint(joint.whitened, start).mode.point for start in starts]
            points.sort(key=lambda point: -joint(point[None]).item())
    if model.scales and not model.family.support.discrete and _ran_away(joint, points[0]):
        points = [joint.start]
    pairs = ((w, s, whitened.linearised(w, w[None] @ z.T, s)) for w, s in map(joint.split, points))
    return [RegressionTarget(whitened, Diagonal(whitened, about), s) for _, s, about in pairs]


def _ran_away(joint: Joint, point: Floats) -> bool:
    """The first scale of a continuous family has no end where the predictors leave no error.

    That is only a funnel if there are no rows to spare. Otherwise the posterior is improper.
    """
    model, away = joint.model, bool(abs(joint.split(point - joint.start)[1][0]) > RUNAWAY)
    if away and not model.saturated:
        raise InputError(
            f"the predictors fit {'most of ' * model.family.robust}{model.outcome.name} exactly, "
            f"so {model.scales[0].name} has no posterior; check that the outcome varies and is "
            "not among the predictors"
        )
    return away


def _residual_scales(target: RegressionTarget) -> Floats:
    """The family's log scales at the start; for sigma, that of the least-squares residuals."""
    system, count = target.system, len(target.model.scales)
    if not (target.linear and system.spare_rows > 0 and system.unexplained > 0):
        return target.start[:count]
    log_ratio = np.log(system.unexplained / system.spare_rows) / 2
    sds = np.exp(system.linearisation.scales[:count] + log_ratio)
    return np.array(list(map(Parameter.near, target.model.scales, sds.tolist(), strict=False)))


def _refuse_exact_fit(target: RegressionTarget) -> bool:
    """Whether the fit is exact. Only an inverse gamma prior then keeps sigma from 0."""
    model, system = target.model, target.system
    if not (target.linear and model.scales and system.spare_rows > 0):
        return False
    exact = system.unexplained <= EXACT_FIT * system.linearisation.weights @ model.outcome.y**2
    if exact and not isinstance(model.scales[0].chosen.prior, InverseGamma):
        raise InputError(
            f"the predictors fit {model.outcome.name} exactly, so sigma has no posterior; "
            "check that the outcome varies and is not among the predictors"
        )
    return bool(exact)


def _settled(target: RegressionTarget) -> RegressionTarget:
    """At the mode above its start. A linearisation follows by damped Newton steps.

    It is averaged over the predictor's own uncertainty, as in a variational fit. At the mode
    alone, many small groups would bias the coefficients.
    """
    whitened = target.whitened
    if target.linear:
        settled = RegressionTarget(whitened, target.system, target.mode.point)
        settled.mode = target.mode
        return settled
    probes = target.probes(int(np.clip(AVERAGED / 2 / len(whitened.z), 2, 16)))
    eta, spread = target.system.linearisation.eta, np.zeros(1)
    climbs, caught_up = 0, False
    for _ in range(MOST_STEPS):
        # The scales are worth moving only once the effects have caught up.
        scales = target.mode.point if caught_up else target.start
        unknowns = target.given(scales[None]).unknowns(probes)
        centre = (etas := whitened.predictor(unknowns)).mean(axis=0)
        width = whitened.eta_width(scales)
        spread = (spread + (etas - centre).clip(-WIDEST * width, WIDEST * width)) / 2
        change = (centre - eta) / width
        eta = eta + width * change.clip(-LONGEST_STEP, LONGEST_STEP)
        about = whitened.linearised(unknowns.w.mean(axis=0), eta + spread, scales)
        target = RegressionTarget(whitened, Blocked(whitened, about), scales)
        short, climbs = bool(np.abs(change).max() < SHORT_STEP), climbs + caught_up
        if short and (caught_up or climbs == MOST_CLIMBS):
            break
        caught_up = short
    return target
