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

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import InverseGamma
from bayescheck.core.errors import InputError
from bayescheck.inference.approximations.search import distinct, weighty
from bayescheck.inference.obstacles import NoModeError
from bayescheck.inference.targets.blocked import Blocked, feasible
from bayescheck.inference.targets.diagonal import Diagonal
from bayescheck.inference.targets.joint import Joint
from bayescheck.inference.targets.regression import RegressionTarget
from bayescheck.inference.targets.whitening import Whitened

EXACT_FIT = 1e-28  # the share of the sum of squares that rounding error leaves
FREER = 2.0  # how much more the free effects must vary than a mode's, for a second climb
MOST_STEPS = 60
LONGEST_STEP, SHORT_STEP = 1.5, 0.1  # in the linear predictor


def regression_target(whitened: Whitened) -> RegressionTarget:
    model = whitened.model
    if not model.groups:
        return _ungrouped(whitened)
    pooled = _ungrouped(replace(whitened, model=replace(model, groups=())))
    about = pooled.relinearised() if pooled.gaussian else pooled.system.linearisation
    guess = np.sqrt(np.mean(about.residuals**2 + 1 / about.weights)) / 2 if pooled.gaussian else 0.5
    log_sds = np.log([min(guess, 3 * group.sd.median) for group in model.groups])
    about = replace(about, log_scales=np.append(about.log_scales, log_sds))
    if not feasible(model):
        return RegressionTarget(whitened, pooled.system, about.log_scales)
    guessed = RegressionTarget(whitened, Blocked(whitened, about), about.log_scales)
    _refuse_exact_fit(guessed)
    try:
        targets = [_settled(guessed)]
    except NoModeError:
        return guessed
    with suppress(NoModeError):
        if sd := free_sd(targets[0]):
            start = np.append(_residual_scales(guessed), np.full(len(log_sds), np.log(sd)))
            targets.append(_settled(RegressionTarget(whitened, guessed.system, start)))
            by_mode = {target.mode: target for target in targets}
            targets = [by_mode[mode] for mode in weighty(distinct(list(by_mode)))]
    return RegressionTarget(whitened, targets[0].system, targets[0].start, targets[1:])


def free_sd(target: RegressionTarget) -> float | None:
    """The sd of freely fitted effects, if it is far above that at the target's scales."""
    if not isinstance(target.system, Blocked):
        return None
    sd, sds = target.system.free_sd(), np.exp(target.start[len(target.model.scales) :])
    return sd if sd > FREER * np.linalg.norm(sds) else None


def _ungrouped(whitened: Whitened) -> RegressionTarget:
    model, z = whitened.model, whitened.z
    log_scales = np.full(len(model.scales), np.log(model.typical.unit))
    if model.family.gaussian:
        about = whitened.linearised(np.zeros(whitened.width), np.zeros(len(z)), log_scales)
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
    system = Diagonal(whitened, whitened.linearised(w, z @ w, log_scales))
    return RegressionTarget(whitened, system, log_scales)


def _residual_scales(target: RegressionTarget) -> Floats:
    """The family's log scales at the start; for sigma, that of the least-squares residuals."""
    system, count = target.system, len(target.model.scales)
    if not (target.gaussian and system.spare_rows > 0 and system.unexplained > 0):
        return target.start[:count]
    log_ratio = np.log(system.unexplained / system.spare_rows) / 2
    return system.linearisation.log_scales[:count] + log_ratio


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
    """At the mode above its start. A linearisation follows by damped Newton steps."""
    whitened = target.whitened
    if target.gaussian:
        return RegressionTarget(whitened, target.system, target.mode.point)
    eta, caught_up = whitened.z @ target.system.linearisation.w, False
    for _ in range(MOST_STEPS):
        # The scales are worth moving only once the effects have caught up.
        log_scales = target.mode.point if caught_up else target.start
        w, effects = target.given(log_scales[None]).unknowns(np.zeros((1, target.latent)))
        change = target.predictor(w, effects)[0] - eta
        eta = eta + change.clip(-LONGEST_STEP, LONGEST_STEP)
        about = whitened.linearised(w[0], eta, log_scales)
        target = RegressionTarget(whitened, Blocked(whitened, about), log_scales)
        short = bool(np.abs(change).max() < SHORT_STEP)
        if short and caught_up:
            break
        caught_up = short
    return target
