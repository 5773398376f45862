"""Run a problem's samplers until the chains mix, within a budget.

The choices here look only at mixing, never at agreement, so a mismatch cannot be retried away.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from time import perf_counter

import numpy as np

from bayescheck.arrays import Floats
from bayescheck.density import NoModeError
from bayescheck.errors import InputError
from bayescheck.problems.base import Problem
from bayescheck.samplers.base import Draws, Plan, Sampler, UnsuitedError
from bayescheck.settings import Settings
from bayescheck.verdict.mixing import MIN_ESS, Mixing, diagnose

MAX_VALUES = 250_000_000  # chains × iterations × parameters: 2 GB
STICKY = 0.05  # effective draws per draw, below which another sampler is tried
TARGET_ACCEPTS = (0.8, 0.95, 0.99)


@dataclass(frozen=True, eq=False)
class Attempt:
    """One run of one sampler."""

    problem: Problem
    sampler: str
    draws: Draws
    level: float

    @cached_property
    def may_rest(self) -> set[str]:
        return {label for v in self.problem.variables if v.may_rest for label in v.labels}

    @cached_property
    def columns(self) -> Mapping[str, Floats]:
        """Draws (chain, draw) by name, without the constant or undefined elements of arrays."""
        values = np.ascontiguousarray(np.moveaxis(self.draws.values, -1, 0))
        named = dict(zip(self.problem.names, values, strict=True))
        varying = {n: c for n, c in named.items() if n not in self.may_rest or np.ptp(c) > 0}
        return varying or named

    @property
    def resting(self) -> list[str]:
        """A sentence on what `columns` leaves out, if that has a value."""
        first = dict(zip(self.problem.names, self.draws.values[0, 0].tolist(), strict=True))
        held = [f"{n} = {v:g}" for n, v in first.items() if n not in self.columns and v == v]
        listed = ", ".join(held[:10]) + f" and {len(held) - 10:,} more" * (len(held) > 10)
        return [f"The same in every draw, and so not in the tables: {listed}."] if held else []

    @cached_property
    def mixing(self) -> Mixing:
        divergences = int(np.count_nonzero(self.draws.stats.get("diverging", 0)))
        return diagnose(self.columns, self.level, divergences, self.may_rest)


@dataclass(frozen=True)
class Sampled:
    attempt: Attempt
    history: tuple[str, ...]  # what was tried first, and why it was not enough
    seconds: float


def sample(
    problem: Problem,
    settings: Settings,
    rng: np.random.Generator,
    wanted_ess: Callable[[], float],
) -> Sampled:
    history: list[str] = []
    seconds, attempt = 0.0, None
    samplers = _candidates(problem, settings)
    for sampler in samplers:
        plan: Plan | None = _first_plan(problem, settings, sampler is not samplers[-1])
        while plan is not None:
            began = perf_counter()
            try:
                attempt = Attempt(problem, sampler.name, sampler.run(plan, rng), settings.level)
            except (UnsuitedError, NoModeError) as error:
                if not plan.may_decline:
                    raise InputError(f"{error}; use --sampler nuts") from error
                what = f"The {sampler.proposal} proposal" if sampler.proposal else "Gibbs sampling"
                history.append(f"{what} was passed over: {error}.")
                break
            finally:
                seconds += perf_counter() - began
            mixing = attempt.mixing
            enough = not mixing.faults and (settings.draws or mixing.least_ess >= wanted_ess())
            following = None if enough else _retry(attempt, sampler, plan, settings, wanted_ess())
            if following is None and not (plan.may_decline and _failed(attempt)):
                return Sampled(attempt, (*history, *attempt.resting), seconds)
            history.append(_account(attempt, plan, following))
            plan = following
    raise AssertionError("the last sampler always returns or raises")


def _failed(attempt: Attempt) -> bool:
    """Whether the sampler is at fault, rather than a short run that the user asked for."""
    mixing = attempt.mixing
    share = 1 / 5 if mixing.faults else STICKY
    return mixing.stuck or mixing.least_ess < share * len(attempt.draws.pooled)


def _candidates(problem: Problem, settings: Settings) -> list[Sampler]:
    offered = problem.samplers()
    name = "nuts" if settings.target_accept else settings.sampler
    proposal = settings.wanted_proposal
    suited = [s for s in offered if name in ("auto", s.name) and proposal in (None, s.proposal)]
    if proposal is None:  # the random walk runs only on request
        suited = [sampler for sampler in suited if sampler.proposal != "random-walk"]
    if not suited:
        wanted = f"the {proposal} proposal" if proposal else f"--sampler {name}"
        others = " or ".join(dict.fromkeys(s.name for s in offered))
        raise InputError(f"{wanted} does not suit this problem; use --sampler {others}")
    return suited


def _first_plan(problem: Problem, settings: Settings, may_decline: bool) -> Plan:
    room = MAX_VALUES // (settings.chains * settings.thin * len(problem.names))
    plan = Plan(
        settings.chains,
        settings.draws or max(min(8000 // settings.chains, room), 500),
        settings.warmup,
        settings.thin,
        settings.start,
        settings.jump,
        settings.one_at_a_time,
        settings.target_accept or TARGET_ACCEPTS[0],
        may_decline,
    )
    if _values(problem, plan) > MAX_VALUES:
        raise InputError(
            f"{plan.chains} chains of {plan.steps + plan.warmup_or(0):,} iterations of "
            f"{len(problem.names):,} parameters exceed the limit of {MAX_VALUES:,} values; "
            "lower --draws, --thin or --chains"
        )
    return plan


def _values(problem: Problem, plan: Plan) -> int:
    return plan.chains * (plan.steps + plan.warmup_or(0)) * len(problem.names)


def _retry(
    attempt: Attempt, sampler: Sampler, plan: Plan, settings: Settings, wanted_ess: float
) -> Plan | None:
    """A better plan for the same sampler, if the budget holds one that is likely to do."""
    mixing = attempt.mixing
    if mixing.divergences:
        higher = [target for target in TARGET_ACCEPTS if target > plan.target_accept]
        free = higher and settings.target_accept is None
        return replace(plan, target_accept=higher[0]) if free else None
    most = min(sampler.most_draws, plan.draws * MAX_VALUES // _values(attempt.problem, plan))
    if settings.draws or plan.draws >= most or mixing.stuck:
        return None
    # A chain that sticks is missing part of the posterior, which more draws would only hide.
    if plan.may_decline and mixing.least_ess < STICKY * len(attempt.draws.pooled):
        return None
    if mixing.least_ess * most / plan.draws < MIN_ESS / 2:
        return None
    factor = max(2, 1.5 * wanted_ess / mixing.least_ess)
    return replace(plan, draws=min(most, 1000 * ceil(plan.draws * factor / 1000)))


def _account(attempt: Attempt, plan: Plan, following: Plan | None) -> str:
    mixing = attempt.mixing
    why = "; ".join(mixing.faults) or f"{mixing.least_ess:,.0f} effective draws"
    if following is None:
        step = "changed sampler"
    elif following.draws > plan.draws:
        step = f"started again with {following.draws:,}"
    else:
        step = f"started again with a target acceptance of {following.target_accept}"
    return (
        f"{plan.draws:,} draws a chain by {attempt.draws.method} were not enough ({why}), "
        f"so the fit {step}."
    )
