"""Run a target's samplers until the chains mix, within a budget.

The choices here look only at mixing, never at agreement, so a mismatch cannot be retried away.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from time import perf_counter
from typing import NamedTuple

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError, option
from bayescheck.inference.methods import SAMPLERS, Method
from bayescheck.inference.obstacles import Decline, DeclinedError
from bayescheck.inference.samplers.base import Algorithm, Draws, Plan
from bayescheck.inference.settings import Settings
from bayescheck.inference.targets.base import Target
from bayescheck.inference.verdict.mixing import MIN_ESS, TEST_ESS, Mixing, diagnose

DRAWS = 8000  # in all, at first
LEAST = 2400  # with fewer, one of 100,000 effects would fail R-hat by chance
STICKY = 0.05  # effective draws per draw, below which another sampler is tried
TARGET_ACCEPTS = (0.8, 0.95, 0.99)


@dataclass(frozen=True, eq=False)
class Attempt:
    """One run of one sampler."""

    method: Method
    form: Target
    draws: Draws
    level: float

    @cached_property
    def may_be_constant(self) -> set[str]:
        """The columns that are discrete or derived."""
        return {name for name, of in self.form.model.layout.owners.items() if not of.continuous}

    @cached_property
    def named(self) -> Mapping[str, Floats]:
        """The leading columns."""
        leading = self.draws.values if self.draws.leading is None else self.draws.leading
        values = np.moveaxis(leading[..., : self.form.leading], -1, 0)
        values = values.clip(-limits.LARGEST, limits.LARGEST, order="C")
        return dict(zip(self.form.names, values, strict=False))

    @property
    def effects(self) -> Floats:
        """The other columns, as they are."""
        return self.draws.values[..., self.form.leading :]

    @property
    def size(self) -> int:
        return self.draws.values[..., 0].size

    @cached_property
    def undefined(self) -> Mapping[str, float]:
        """The share of draws in which each derived quantity is NaN, where there are any."""
        shares = {n: np.isnan(c).mean() for n, c in self.named.items() if n in self.may_be_constant}
        return {name: float(share) for name, share in shares.items() if share}

    @cached_property
    def defined(self) -> Mapping[str, Floats]:
        """Draws (chain, draw) by name."""
        return {name: chains for name, chains in self.named.items() if name not in self.undefined}

    @cached_property
    def columns(self) -> Mapping[str, Floats]:
        """Those whose mixing can be judged: not a constant that is discrete or derived."""
        varying = {
            n: c for n, c in self.defined.items() if n not in self.may_be_constant or _varies(c)
        }
        reported = [name for name in self.form.model.layout.names if name in self.defined]
        if not reported:
            raise InputError("every monitored quantity is undefined in some draws; monitor others")
        if varying.keys().isdisjoint(reported):  # then the constants are all there is to report
            return {name: self.defined[name] for name in reported} | varying
        return varying

    @cached_property
    def mixing(self) -> Mixing:
        divergences = int(np.count_nonzero(self.draws.stats.get("diverging", 0)))
        names = self.form.names[self.form.leading :]
        effects = (names, self.effects) if names else None
        return diagnose(self.columns, self.level, divergences, self.may_be_constant, effects)


def _varies(values: Floats) -> bool:
    """By more than rounding error, which is all that moves a correlation matrix's diagonal."""
    return bool(np.ptp(values) > 1e-14 * abs(values.flat[0]))


class Retry(NamedTuple):
    """A sampler that declined; or a run that was not enough, and the plan that followed, if any."""

    method: Method
    plan: Plan
    outcome: Decline | Mixing
    algorithm: Algorithm | None = None
    following: Plan | None = None


def sample(
    target: Target, settings: Settings, rng: np.random.Generator, wanted_ess: Callable[[], float]
) -> tuple[Attempt, list[Retry], float]:
    """The last attempt, what came before it, and the seconds that all their sampling took."""
    retries, seconds, candidates = [], 0.0, _candidates(target, settings)
    for method, form in candidates:
        plan: Plan | None = _first_plan(form, settings, method is not candidates[-1][0])
        while plan is not None:
            began = perf_counter()
            try:
                attempt = Attempt(method, form, method.run(form, plan, rng), settings.level)
            except DeclinedError as error:
                if not plan.may_decline:
                    advice = option("sampler", "nuts")
                    raise InputError(
                        f"the posterior has no peak to build on; use {advice}"
                    ) from error
                retries.append(Retry(method, plan, error.decline))
                break
            finally:
                seconds += perf_counter() - began
            mixing, plan = attempt.mixing, replace(plan, draws=attempt.draws.values.shape[1])
            ess = mixing.leading_ess
            enough = not mixing.faults and (
                settings.draws or ess >= TEST_ESS or plan.single or ess >= wanted_ess()
            )
            following = None if enough else _retry(attempt, plan, settings, wanted_ess())
            if following is None and not (plan.may_decline and _failed(attempt)):
                return attempt, retries, seconds
            retries.append(Retry(method, plan, mixing, attempt.draws.algorithm, following))
            plan = following
            del attempt  # whose draws may fill the memory
    raise AssertionError("the last sampler always returns or raises")


def _failed(attempt: Attempt) -> bool:
    """Whether the sampler is at fault, rather than a short run that the user asked for."""
    mixing = attempt.mixing
    share = 1 / 5 if mixing.faults else STICKY
    return mixing.stuck or mixing.least_ess < share * attempt.size


def _candidates(target: Target, settings: Settings) -> list[tuple[Method, Target]]:
    name = "nuts" if settings.target_accept else settings.sampler
    proposal = settings.wanted_proposal
    named = (m for m in SAMPLERS if name in ("auto", m.name) and proposal in (None, m.proposal))
    # The random walk runs only on request.
    asked = (method for method in named if proposal or method.proposal != "random-walk")
    if suited := [(method, form) for method in asked if (form := method.form(target))]:
        return suited
    wanted = f"the {proposal} proposal" if proposal else option("sampler", name)
    others = dict.fromkeys(option("sampler", m.name) for m in SAMPLERS if m.form(target))
    raise InputError(f"{wanted} does not suit this problem; use {' or '.join(others)}")


def _first_plan(form: Target, settings: Settings, may_decline: bool) -> Plan:
    columns, chains = len(form.names), settings.chains
    draws = max(min(DRAWS // chains, limits.VALUES // (chains * settings.thin * columns)), 500)
    if form.leading < columns:
        draws = max(
            min(DRAWS // chains, limits.KEPT_VALUES // (chains * columns)), LEAST // chains, 500
        )
    plan = Plan(
        chains=settings.chains,
        draws=settings.draws or draws,
        warmup=settings.warmup,
        thin=settings.thin,
        start=settings.start,
        jump=settings.jump,
        one_at_a_time=settings.one_at_a_time,
        target_accept=settings.target_accept or TARGET_ACCEPTS[0],
        may_decline=may_decline,
        ess=0 if settings.draws else TEST_ESS,
        single=not settings.draws
        and chains * draws * columns > limits.KEPT_VALUES
        and form.single_will_do,
    )
    advice = f"lower {option('draws')}, {option('thin')} or {option('chains')}"
    if plan.chains * (plan.steps + plan.warmup_or(0)) > limits.ITERATIONS:
        raise InputError(
            f"{plan.chains} chains of {plan.steps + plan.warmup_or(0):,} iterations exceed the "
            f"limit of {limits.ITERATIONS:,} in all; {advice}"
        )
    if _values(columns, plan) > _most_values(plan):
        raise InputError(
            f"{plan.chains} chains of {plan.steps + plan.warmup_or(0):,} iterations of "
            f"{columns:,} parameters exceed the limit of {_most_values(plan):,} values; "
            f"{advice}"
        )
    return plan


def _most_values(plan: Plan) -> int:
    return limits.SINGLE_VALUES if plan.single else limits.VALUES


def _values(columns: int, plan: Plan) -> int:
    return plan.chains * (plan.steps + plan.warmup_or(0)) * columns


def _retry(attempt: Attempt, plan: Plan, settings: Settings, wanted_ess: float) -> Plan | None:
    """A better plan for the same sampler, if the budget holds one that is likely to do."""
    mixing = attempt.mixing
    if mixing.divergences:
        higher = [target for target in TARGET_ACCEPTS if target > plan.target_accept]
        free = higher and settings.target_accept is None
        return replace(plan, target_accept=higher[0]) if free else None
    most = min(
        attempt.method.most_draws,
        plan.draws * _most_values(plan) // _values(len(attempt.form.names), plan),
    )
    most = min(most, (limits.ITERATIONS // plan.chains - plan.warmup_or(0)) // plan.thin)
    if settings.draws or plan.draws >= most or mixing.stuck:
        return None
    # A chain that sticks is missing part of the posterior, which more draws would only hide.
    if plan.may_decline and mixing.least_ess < STICKY * attempt.size:
        return None
    if mixing.least_ess * most / plan.draws < MIN_ESS / 2:
        return None
    factor = max(2, 1.5 * wanted_ess / mixing.least_ess)
    return replace(plan, draws=min(most, 1000 * ceil(plan.draws * factor / 1000)), ess=0)
