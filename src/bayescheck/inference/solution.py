"""Sample, find the reference, audit, judge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, hypot, inf, isnan, nan
from time import perf_counter
from typing import NamedTuple, cast

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Distribution
from bayescheck.core.estimates import ChainEstimate, Estimate
from bayescheck.core.layout import Layout
from bayescheck.core.parallel import meanwhile, serial_blas
from bayescheck.core.progress import stage
from bayescheck.inference.density import Opaque
from bayescheck.inference.methods import (
    integrand,
    reference_of,
    shared,
    structure,
    takes_long,
    too_large,
)
from bayescheck.inference.obstacles import Decline, DeclinedError, Obstacle
from bayescheck.inference.references.base import Evidence, Reference
from bayescheck.inference.references.closed_form import closed_form
from bayescheck.inference.samplers.base import Draws, Plan
from bayescheck.inference.samplers.random_walk import drift
from bayescheck.inference.sampling import Attempt, Retry, sample
from bayescheck.inference.settings import Settings
from bayescheck.inference.targets.base import Target
from bayescheck.inference.targets.program import ProgramTarget
from bayescheck.inference.targets.regression import RegressionTarget
from bayescheck.inference.unknowns import Unreported, unknowns_of
from bayescheck.inference.verdict.agreement import FALSE_ALARM, compare
from bayescheck.inference.verdict.audit import Audit, audit, audit_closed_form, worst
from bayescheck.inference.verdict.blind_spots import blind_spots, missed_landmarks
from bayescheck.inference.verdict.causes import Remedy, causes
from bayescheck.inference.verdict.clumps import first_clumps
from bayescheck.inference.verdict.conflicts import conflicts
from bayescheck.inference.verdict.cut_tails import tails_cut_short
from bayescheck.inference.verdict.judgement import Judgement
from bayescheck.inference.verdict.mixing import MIN_ESS, TEST_ESS
from bayescheck.inference.verdict.propriety import improprieties
from bayescheck.inference.verdict.tails import existing, tail_order
from bayescheck.models.constant import ConstantModel

STREAMS = ("sample", "reference", "checks", "exhibits", "workflow", "probes", "audit")
DRIFT = 300  # draws a chain, of a posterior that is improper


def generator(seed: int, stream: str) -> np.random.Generator:
    """One of a seed's independent streams."""
    return np.random.default_rng([seed, STREAMS.index(stream)])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution:
    """A posterior found twice, and whether the two agree."""

    layout: Layout
    settings: Settings
    sampler: str
    draws: Draws
    mcmc: Mapping[str, ChainEstimate]
    reference: Reference | None
    expected: Mapping[str, Estimate]  # the reference's summaries
    judgement: Judgement
    log_evidence: Evidence | None = None
    unknowns: Unreported | None = None
    retries: Sequence[Retry] = ()  # what was tried before these draws
    seconds: Mapping[str, float]

    def chains(self, name: str) -> Floats:
        """One parameter's draws, as an array (chain, draw)."""
        return self.draws.values[..., self.layout.names.index(name)]


class _Check(NamedTuple):
    """A reference, or the reason that there is none."""

    reference: Reference | None
    structured: bool = False  # whether it integrated the target's structure
    decline: Decline | None = None
    seconds: float = 0.0

    def form(self, target: Target) -> Target | None:
        """That which it integrated."""
        if not (self.reference and self.reference.integral):
            return None
        return cast("Target", structure(target)) if self.structured else integrand(target)


def _check(target: Target, exact: Mapping[str, Distribution] | None, settings: Settings) -> _Check:
    began = perf_counter()
    try:
        rng = generator(settings.seed, "reference")
        found = (closed_form(exact),) if exact else reference_of(target, rng, settings.level)
        check = _Check(*found)
    except DeclinedError as error:
        check = _Check(None, decline=error.decline)
    return check._replace(seconds=perf_counter() - began)


def solve(
    target: Target,
    settings: Settings,
    exact: Mapping[str, Distribution] | None = None,
    alarm: float = FALSE_ALARM,
) -> Solution:
    """`exact` posteriors serve as the reference. `alarm` is the chance of a false mismatch."""
    layout, probing = target.model.layout, generator(settings.seed, "probes")
    with serial_blas():
        if isinstance(target, ProgramTarget) and (symptoms := improprieties(target)):
            # Short chains, so that the run can be saved and shown like any other.
            return Solution(
                layout=layout,
                settings=settings,
                sampler="metropolis",
                draws=_reported(
                    layout, drift(target, Plan(settings.chains, DRIFT), probing), False
                ),
                mcmc=dict.fromkeys(layout.names, ChainEstimate(nan, nan, nan, nan, nan, nan)),
                reference=None,
                expected={},
                judgement=Judgement(symptoms=symptoms),
                seconds={"sample": 0.0, "reference": 0.0},
            )
        attempt, retries, seconds, check = _both(target, settings, exact)
        if check.reference:
            check = check._replace(reference=check.reference.of(attempt.defined))
        if check.reference and not check.reference.names:
            check = check._replace(reference=None, decline=Decline(Obstacle.UNDEFINED))
        with stage("Judging the draws"):
            form, auditing = check.form(target), generator(settings.seed, "audit")
            audits, evidence = _audits(target, attempt, check.reference, form, auditing)
            judgement = _judged(attempt, check, form, audits, alarm)
            if judgement.verdict == "verified" and judgement.shares_unaudited:
                judgement = Judgement(audit=judgement.audit, decline=Decline(Obstacle.UNAUDITED))
                check = check._replace(reference=None)
            judgement = _with_caveats(target, attempt, check.reference, judgement, probing)
            judgement = replace(judgement, remedy=_remedy(target, settings))
            mcmc, reference, expected = _summaries(target, attempt, check.reference)
    return Solution(
        layout=layout,
        settings=settings,
        sampler=attempt.method.name,
        draws=_reported(layout, attempt.draws, attempt.effects.size > 0 and not settings.draws),
        mcmc=mcmc,
        reference=reference,
        expected=expected,
        judgement=judgement,
        log_evidence=evidence if judgement.verdict == "verified" else None,
        unknowns=unknowns_of(attempt, settings.seed),
        retries=retries,
        seconds={"sample": seconds, "reference": check.seconds},
    )


def _remedy(target: Target, settings: Settings) -> Remedy:
    if isinstance(target, ProgramTarget):
        return Remedy.REWRITE
    chose = settings.sampler != "auto" or settings.wanted_proposal or settings.target_accept
    return Remedy.LEAVE_TO_US if chose else Remedy.SIMPLIFY


def _both(
    target: Target, settings: Settings, exact: Mapping[str, Distribution] | None
) -> tuple[Attempt, list[Retry], float, _Check]:
    """The chains and the reference; side by side where both take long."""
    vast = len(target.names) > limits.SIDE_BY_SIDE and target.leading < len(target.names)
    slow = takes_long(target) and not (exact or vast)
    with meanwhile(partial(_check, target, exact, settings), slow) as waited:

        def check() -> _Check:
            with stage("Finding the reference"):
                return waited()

        def wanted_ess() -> float:
            return TEST_ESS if check().reference else MIN_ESS

        if vast:
            check()  # first, so that its points are let go before the draws are made
        return *sample(target, settings, generator(settings.seed, "sample"), wanted_ess), check()


def _reported(layout: Layout, draws: Draws, may_thin: bool) -> Draws:
    """Without what is unmonitored; and thinned, if many group effects would fill a disk."""
    every = ceil(draws.values.size / limits.KEPT_VALUES) if may_thin else 1
    length = draws.values.shape[1]
    every = next((step for step in range(every, 2 * every) if not length % step), every)
    values = np.ascontiguousarray(draws.values[:, ::every, : len(layout.names)], float)
    if draws.leading is not None and draws.values.dtype != float:
        values[..., : len(layout.main)] = draws.leading[:, ::every, : len(layout.main)]
    stats = {name: stat[:, ::every] for name, stat in draws.stats.items()}
    return replace(draws, values=values, stats=stats, leading=None, kept_every=every)


def _audits(
    target: Target,
    attempt: Attempt,
    reference: Reference | None,
    form: Target | None,
    rng: np.random.Generator,
) -> tuple[list[Audit], Evidence | None]:
    """Of the form that each side used; and the evidence, which needs the reference's constant."""
    if attempt.mixing.faults:
        return [], None
    audits, model = [], target.model
    if attempt.draws.visited is not None and not (reference and attempt.form is form):
        audits.append(audit(attempt.form, attempt.draws.visited, rng))
    if reference and form and reference.integral:
        last, mass = audit(form, reference.integral.visited, rng), reference.integral.log_mass
    elif reference and isinstance(model, ConstantModel):
        last, mass = audit_closed_form(model, reference.exact, rng), Evidence(0.0, 0.0)
    else:
        # Even under NUTS, a built-in target has set the default priors and ruled out a reference.
        if not (audits or isinstance(target, ProgramTarget) or too_large(target)):
            nearby = target.start + rng.normal(0, 0.3, (limits.AUDITED_DRAWS, len(target.start)))
            audits.append(audit(target, nearby, rng))
        return audits, None
    evidence = Evidence(mass.value + last.constant, hypot(mass.error, last.gap))
    return [*audits, last], evidence if last.draws and target.has_evidence else None


def _judged(
    attempt: Attempt, check: _Check, form: Target | None, audits: Sequence[Audit], alarm: float
) -> Judgement:
    mixing, reference = attempt.mixing, check.reference
    if mixing.faults:
        return Judgement(mixing.faults, causes(attempt.columns, attempt.draws, mixing))
    audited = worst(audits) if audits else None
    if reference is None:
        return Judgement(audit=audited, decline=check.decline)
    covered = reference.covered
    return Judgement(
        audit=audited,
        against=reference.method,
        agreement=compare(attempt.defined, reference, mixing.least_ess, alarm, attempt.effects),
        shared=shared(None if attempt.draws.visited is None else attempt.form, form),
        judged=len(mixing.estimates),
        unchecked=[name for name in mixing.estimates if name not in covered],
    )


def _with_caveats(
    target: Target,
    attempt: Attempt,
    reference: Reference | None,
    judgement: Judgement,
    rng: np.random.Generator,
) -> Judgement:
    layout = target.model.layout
    # Elements that are never defined are the gaps in a ragged array.
    undefined = {n: s for n, s in attempt.undefined.items() if s < 1 or not layout.owners[n].shape}
    if judgement.sound and isinstance(target, ProgramTarget) and attempt.form is target:
        covered = set(reference.names if reference else ())
        if symptoms := blind_spots(target.model, attempt.named, covered, rng):
            judgement = Judgement(symptoms=symptoms)
    form, points = attempt.form, attempt.draws.points
    if judgement.sound and isinstance(form, Opaque) and points is not None:
        symptoms = tails_cut_short(form, form.outer, points)
        judgement = Judgement(symptoms=symptoms) if symptoms else judgement
    regression = judgement.sound and isinstance(target, RegressionTarget)
    if regression and (
        symptoms := missed_landmarks(cast("RegressionTarget", target), attempt.named)
    ):
        judgement = Judgement(symptoms=symptoms)
    if not judgement.sound:
        return replace(judgement, undefined=undefined)
    clumps = first_clumps(attempt.columns, [n for n in layout.main if n in attempt.columns])
    contradicted = conflicts(target, attempt.named)
    return replace(judgement, undefined=undefined, clumps=clumps, conflicts=contradicted)


def _summaries(
    target: Target, attempt: Attempt, reference: Reference | None
) -> tuple[dict[str, ChainEstimate], Reference | None, dict[str, Estimate]]:
    """Of what is reported: by the chains; the reference itself; and by the reference."""
    tails, estimates = target.model.tails, attempt.mixing.estimates
    mcmc = {name: estimates[name] for name in target.model.layout.names if name in estimates}
    reference = reference and reference.of(mcmc)
    expected = (
        {n: reference.estimate(n, attempt.level) for n in reference.names} if reference else {}
    )
    expected |= reference.effects.estimates() if reference and reference.effects else {}
    for name in (name for name in mcmc if name in attempt.named):
        order = tails.get(name, inf)
        if reference and name in reference.exact:
            order = inf if not isnan(expected[name].sd) else 1.0 + (not isnan(expected[name].mean))
        elif isnan(order):
            order = tail_order(attempt.columns[name])
            if reference and name in expected:
                order = min(order, tail_order(reference.column(name), reference.weights))
        mcmc[name] = existing(mcmc[name], order)
        if reference and name in expected and name not in reference.exact:
            expected[name] = existing(expected[name], order)
    return mcmc, reference, expected
