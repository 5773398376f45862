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

EXACT_FIT = 1e-28  # the share of the sum of squares that rounding error leaves
FREER = 2.0  # how much more the free effects must vary than a mode's, for a second climb
MOST_STEPS, MOST_CLIMBS = 60, 6
LONGEST_STEP, SHORT_STEP, WIDEST = 1.5, 0.1, 2.0  # in the linear predictor
AVERAGED = 2e6  # values of the linear predictor, over which a linearisation is averaged
BACKFITS = 2


def regression_target(whitened: Whitened) -> RegressionTarget:
    model = whitened.model
    if not model.groups:
        return _ungrouped(whitened)
    if dense_unknowns(whitened) > limits.SWEPT_UNKNOWNS and len(in_parts(whitened.terms)) > 1:
        return _backfitted(whitened)
    pooled = _ungrouped(replace(whitened, model=replace(model, groups=())))
    about = pooled.relinearised() if pooled.gaussian else pooled.system.linearisation
    guess = np.sqrt(np.mean(about.residuals**2 + 1 / about.weights)) / 2 if pooled.gaussian else 0.5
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
    count = len(whitened.model.scale_names) - len(whitened.model.bounded)
    return np.concatenate([of_family, np.log(sds), np.zeros(count)])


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
    if part.gaussian and dense_unknowns(whitened) <= limits.DENSE_UNKNOWNS:
        w = drawn.w[0]
        system = Blocked(whitened, whitened.linearised(w, w[None] @ whitened.z.T, start))
    target = RegressionTarget(whitened, system, start, parts=list(parts.values()))
    _refuse_exact_fit(target)
    return target


def _ungrouped(whitened: Whitened) -> RegressionTarget:
    model, z = whitened.model, whitened.z
    log_scales = np.full(len(model.scales), np.log(model.typical.unit))
    if model.family.gaussian:
        about = whitened.linearised(np.zeros(whitened.width), np.zeros((1, len(z))), log_scales)
        target = RegressionTarget(whitened, Diagonal(whitened, about), log_scales)
        if model.scales and not _refuse_exact_fit(target):
            target = RegressionTarget(whitened, target.system, _residual_scales(target))
        with suppress(NoModeError):
            return _settled(target) if model.scales else target
        return target
    level = np.linalg.lstsq(z[:5000], np.ones(len(z[:5000])), rcond=1e-6)[0]
    joint = Joint(whitened, point := np.append(model.typical.baseline * level, log_scales))
    with suppress(NoModeError):
        point = joint.mode.point
    w, log_scales = joint.split(point)
    system = Diagonal(whitened, whitened.linearised(w, w[None] @ z.T, log_scales))
    return RegressionTarget(whitened, system, log_scales)


def _residual_scales(target: RegressionTarget) -> Floats:
    """The family's log scales at the start; for sigma, that of the least-squares residuals."""
    system, count = target.system, len(target.model.scales)
    if not (target.gaussian and system.spare_rows > 0 and system.unexplained > 0):
        return target.start[:count]
    log_ratio = np.log(system.unexplained / system.spare_rows) / 2
    return system.linearisation.scales[:count] + log_ratio


def _refuse_exact_fit(target: RegressionTarget) -> bool:
    """Whether the fit is exact. Only an inverse gamma prior then keeps sigma from 0."""
    model, system = target.model, target.system
    if not (target.gaussian and model.scales and system.spare_rows > 0):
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
    if target.gaussian:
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
        spread = (spread + (etas - centre).clip(-WIDEST, WIDEST)) / 2
        change = centre - eta
        eta = eta + change.clip(-LONGEST_STEP, LONGEST_STEP)
        about = whitened.linearised(unknowns.w.mean(axis=0), eta + spread, scales)
        target = RegressionTarget(whitened, Blocked(whitened, about), scales)
        short, climbs = bool(np.abs(change).max() < SHORT_STEP), climbs + caught_up
        if short and (caught_up or climbs == MOST_CLIMBS):
            break
        caught_up = short
    return target
