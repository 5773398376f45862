"""Run a problem's samplers until the chains mix, within a budget.

The choices here look only at mixing, never at agreement, so a mismatch cannot be retried away.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from math import ceil
from time import perf_counter

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.core.estimates import listed
from bayescheck.inference.density import NoModeError
from bayescheck.inference.references.base import LARGEST
from bayescheck.inference.samplers.base import Draws, Plan, Sampler, UnsuitedError
from bayescheck.inference.settings import Settings
from bayescheck.inference.verdict.mixing import MIN_ESS, Mixing, diagnose
from bayescheck.problems.base import Problem

# With its diagnostics and its report, a run at either limit fits in 8 GB.
MAX_ITERATIONS = 8_000_000  # in all the chains
MAX_VALUES = 120_000_000  # iterations × parameters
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
        """The columns that are discrete or derived."""
        variables = (*self.problem.variables, *self.problem.unmonitored)
        flags = (variable.may_rest for variable in variables for _ in variable.labels)
        return set(compress(self.problem.sampled, flags))

    @cached_property
    def _named(self) -> Mapping[str, Floats]:
        values = np.moveaxis(self.draws.values, -1, 0).clip(-LARGEST, LARGEST, order="C")
        return dict(zip(self.problem.sampled, values, strict=True))

    @cached_property
    def undefined(self) -> Mapping[str, float]:
        """The share of draws in which each derived quantity is NaN, where there are any."""
        shares = {n: np.isnan(c).mean() for n, c in self._named.items() if n in self.may_rest}
        return {name: float(share) for name, share in shares.items() if share}

    @cached_property
    def defined(self) -> Mapping[str, Floats]:
        """Draws (chain, draw) by name."""
        return {name: own for name, own in self._named.items() if name not in self.undefined}

    @cached_property
    def columns(self) -> Mapping[str, Floats]:
        """Those whose mixing can be judged: not a constant that is discrete or derived."""
        varying = {n: c for n, c in self.defined.items() if n not in self.may_rest or _varies(c)}
        reported = [name for name in self.problem.names if name in self.defined]
        if not reported:
            raise InputError("every monitored quantity is undefined in some draws; monitor others")
        if varying.keys().isdisjoint(reported):  # then the constants are all there is to report
            return {name: self.defined[name] for name in reported} | varying
        return varying

    @property
    def resting(self) -> list[str]:
        """A sentence on the reported constants."""
        names = (n for n in self.problem.names if n in self.defined and n not in self.columns)
        held = [f"{name} = {self.defined[name][0, 0]:g}" for name in names]
        sentence = f"The same in every draw, and so not in the tables: {listed(held, 10)}."
        return [sentence] if held else []

    @cached_property
    def mixing(self) -> Mixing:
        divergences = int(np.count_nonzero(self.draws.stats.get("diverging", 0)))
        return diagnose(self.columns, self.level, divergences, self.may_rest)


def _varies(values: Floats) -> bool:
    """By more than rounding error, which is all that moves a correlation matrix's diagonal."""
    return bool(np.ptp(values) > 1e-14 * abs(values.flat[0]))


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
    room = MAX_VALUES // (settings.chains * settings.thin * len(problem.sampled))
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
    if plan.chains * (plan.steps + plan.warmup_or(0)) > MAX_ITERATIONS:
        raise InputError(
            f"{plan.chains} chains of {plan.steps + plan.warmup_or(0):,} iterations exceed the "
            f"limit of {MAX_ITERATIONS:,} in all; lower --draws, --thin or --chains"
        )
    if _values(problem, plan) > MAX_VALUES:
        raise InputError(
            f"{plan.chains} chains of {plan.steps + plan.warmup_or(0):,} iterations of "
            f"{len(problem.sampled):,} parameters exceed the limit of {MAX_VALUES:,} values; "
            "lower --draws, --thin or --chains"
        )
    return plan


def _values(problem: Problem, plan: Plan) -> int:
    return plan.chains * (plan.steps + plan.warmup_or(0)) * len(problem.sampled)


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
    most = min(most, (MAX_ITERATIONS // plan.chains - plan.warmup_or(0)) // plan.thin)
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
