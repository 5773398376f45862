"""How a fit went, in sentences. A saved run keeps them as they were."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayescheck.core.errors import option
from bayescheck.core.text import counted, listed, significant
from bayescheck.inference.methods import Shared
from bayescheck.inference.obstacles import Decline, Obstacle
from bayescheck.inference.references.base import Integration, Reference
from bayescheck.inference.references.importance import EVEN, MAX_PARETO_K
from bayescheck.inference.samplers.base import Algorithm, Draws
from bayescheck.inference.sampling import Retry
from bayescheck.inference.solution import Solution
from bayescheck.inference.targets.base import Integrated
from bayescheck.inference.verdict.agreement import Agreement
from bayescheck.inference.verdict.causes import Cause, Remedy, Symptom
from bayescheck.inference.verdict.judgement import Judgement
from bayescheck.inference.verdict.mixing import MAX_R_HAT, MIN_ESS, Diagnostic, Fault

ALGORITHMS = {
    Algorithm.GIBBS: "Gibbs sampling",
    Algorithm.METROPOLIS_WITHIN_GIBBS: "Gibbs sampling with a Metropolis step for sigma",
    Algorithm.COLLAPSED_GIBBS: "collapsed Gibbs sampling with a Metropolis step for the scales",
    Algorithm.CROSSED_GIBBS: "collapsed Gibbs sampling, one large grouping at a time",
    Algorithm.INDEPENDENCE: "Metropolis-Hastings with an independence proposal",
    Algorithm.COLLAPSED_METROPOLIS: "collapsed Metropolis-Hastings with an independence proposal",
    Algorithm.RANDOM_WALK: "random-walk Metropolis",
    Algorithm.ONE_AT_A_TIME: "random-walk Metropolis, one parameter at a time",
    Algorithm.HAMILTONIAN: "Metropolis-Hastings with a Hamiltonian proposal",
    Algorithm.PYMC_NUTS: "PyMC's NUTS",
    Algorithm.PYMC_COMPOUND: "PyMC's NUTS with compound steps",
    Algorithm.NUTPIE: "nutpie's NUTS",
    Algorithm.FORWARD: "drawing from the model directly",
    None: "",
}
OBSTACLES = {
    Obstacle.NO_MODE: "the posterior has no peak to build on",
    Obstacle.NO_PROBABILITY: "the model gives no probability to any point that was tried",
    Obstacle.COUNTLESS_MODES: "the posterior has more modes than the search could find",
    Obstacle.SEVERAL_MODES: "the posterior has more than one mode",
    Obstacle.POOR_PROPOSAL: "the posterior is too far from a mixture of Student-t distributions",
    Obstacle.UNKNOWNS: "{:,} unknowns are too many to integrate numerically",
    Obstacle.DISCRETE_UNKNOWNS: "the model has more than {} discrete unknowns",
    Obstacle.CROSSED_GROUPS: "there are too many crossed groups to integrate",
    Obstacle.UNDEFINED: "all that it would cover is undefined in some draws",
    Obstacle.RECURSION: "a deterministic recursion hides which unknowns are independent",
    Obstacle.UNBATCHED: "one of the model's operations can only be run a point at a time",
    Obstacle.ENTANGLED: "too many of the model's terms depend on too many of its unknowns",
    Obstacle.JOINT_STATES: "summing out its discrete unknowns takes over {:,} joint states",
    Obstacle.LEFT_OUTER: "{:,} unknowns are left that fall into no independent groups or chains",
    Obstacle.COSTLY_STRUCTURE: "its groups or states are too many to integrate out in good time",
    Obstacle.NOISY_PLATES: (
        "the integral over its effects is too rough (an error of {:.2g} in the log)"
    ),
    Obstacle.PLATE_MODES: "the effects of some group have more than one mode",
    Obstacle.FUNNEL: "importance sampling could not reach a funnel, a narrow ridge or every mode",
    Obstacle.PARETO_K: (
        f"importance sampling was unreliable (Pareto k is {{:.2f}}, above {MAX_PARETO_K})"
    ),
    Obstacle.INACCURATE: "the integral was not accurate enough (its own error is {:.2g} sd)",
    Obstacle.UNAUDITED: "it would rest on the same density as they do",
}
SPLIT = "check for a prior in conflict with the data, or for clusters of rows that differ."
UNAUDITED = (
    "A fast density could not be audited, since rounding error hides too much; "
    "center() helps, where a predictor lies far from 0."
)
SHARED = {
    Shared.NOTHING: "no more than the model",
    Shared.WHITENING: "the whitened coordinates and the family's fast likelihood",
    Shared.DENSITY: "one fast form of the posterior density",
    Shared.DENSITY_AND_EFFECTS: "one collapsed density, and the exact conditional of the rest",
}


@dataclass(frozen=True, kw_only=True)
class Words:
    explanation: str
    causes: Mapping[str, str]  # each with the next step
    caveats: Sequence[str]  # what else a reader must know before using the answer
    history: Sequence[str]  # what was tried before these draws
    sampler: str
    reference: str
    worst: str  # of the tests of agreement
    shared: str = ""  # by the two sides, and how that was checked

    @classmethod
    def of(cls, solution: Solution) -> Words:
        judgement, draws = solution.judgement, solution.draws
        return cls(
            explanation=explanation(judgement),
            causes={s.cause.value: _advice(s, judgement.remedy) for s in judgement.symptoms},
            caveats=[*_closed_forms(solution.reference), *_caveats(judgement)],
            history=[*map(_retry, solution.retries), *_constants(solution), *_kept(draws)],
            sampler=ALGORITHMS[draws.algorithm]
            + f", {draws.strides} steps a draw" * (draws.strides > 1),
            reference=_reference(solution.reference) if solution.reference else "",
            worst=_worst(judgement.agreement) if judgement.agreement else "",
            shared=_shared(judgement),
        )


def explanation(judgement: Judgement) -> str:
    advice = " ".join(_advice(symptom, judgement.remedy) for symptom in judgement.symptoms)
    audit = judgement.audit
    if judgement.improper:
        return advice
    if judgement.faults:
        return f"The chains did not mix: {_faults(judgement.faults)}. {advice}"
    if judgement.symptoms:
        return (
            f"The chains passed R-hat and ESS, but may not have seen the whole posterior. {advice}"
        )
    if audit and not audit.passed:
        return (
            f"The audit failed: a fast density strays by {significant(audit.gap, 2)} from the "
            f"model's plain one (the limit is {significant(audit.allowed, 2)}). That is a fault in "
            f"bayescheck, so do not use this answer. {option('sampler', 'nuts')} draws without it."
        )
    blind = f" {UNAUDITED}" * bool(audit and not audit.draws)
    if (test := judgement.agreement) is None:
        return f"The chains mixed, but have no reference: {_obstacle(judgement.decline)}.{blind}"
    against = "the " * (judgement.against is Integration.CLOSED_FORM) + str(judgement.against)
    if not test.agrees:
        return (
            f"The chains mixed but disagree with {against}: the {_worst(test)} is "
            f"{abs(test.worst_z):.1f} standard errors too {'high' if test.worst_z > 0 else 'low'} "
            f"(the limit is {test.limit:.1f}). One of the two is wrong, so use neither until "
            "you know which; another sampler gives a third opinion."
        )
    bias = f"A bias of {test.detectable:.2f} posterior sd"
    if (test.detectable_in_effects or 0) > test.detectable + 0.01:
        bias += f" ({test.detectable_in_effects:.2f} in a group's effect)"
    text = (
        f"The chains mixed and agree with {against} on all {test.tests:,} tests. "
        f"{bias} would have been caught.{blind}"
    )
    if unchecked := judgement.unchecked:
        return (
            f"In part: the reference covers {judgement.judged - len(unchecked):,} of "
            f"{judgement.judged:,} parameters, and not {_by_variable(unchecked)}, "
            f"whose chains only mixed. {text}"
        )
    return text


def _obstacle(decline: Decline | None) -> str:
    return OBSTACLES[decline.obstacle].format(decline.value) if decline else ""


def _worst(test: Agreement) -> str:
    statistic, names = test.worst or ("", ())
    return f"{statistic} of {' and '.join(names)}" if names else str(statistic)


def _by_variable(names: Sequence[str]) -> str:
    counts = Counter(name.partition("[")[0] for name in names)
    first = {name.partition("[")[0]: name for name in reversed(names)}
    return listed([f"{n:,} of {stem}[...]" if n > 1 else first[stem] for stem, n in counts.items()])


def _faults(faults: Sequence[Fault]) -> str:
    def worded(diagnostic: Diagnostic, name: str, value: float) -> str:
        match diagnostic:
            case Diagnostic.NEVER_MOVED:
                return f"a chain never moved in {name}"
            case Diagnostic.R_HAT:
                return f"R-hat of {name} is {min(value, 99):.3f}, above {MAX_R_HAT}"
            case Diagnostic.ESS:
                return f"{name} has {counted(int(value), 'effective draw')}, below {MIN_ESS}"
        return counted(value, "divergent transition")

    return "; ".join(worded(*fault) for fault in faults)


def _advice(symptom: Symptom, remedy: Remedy) -> str:
    cause, names, values = symptom
    pairs = list(zip(names, values, strict=False))
    built_in = {
        Remedy.LEAVE_TO_US: "leave the choice of sampler to bayescheck",
        Remedy.SIMPLIFY: (
            "drop the terms that the data say least about, group terms first, or give them firmer "
            f"priors with {option('prior')}"
        ),
    }.get(remedy)
    match cause:
        case Cause.DIVERGENCES:
            step = built_in or (
                f"raise {option('target_accept')}, tighten the priors on scales, or write the "
                "model in non-centred form"
            )
            return f"NUTS met curvature that it could not follow: {step}."
        case Cause.JUMP_TOO_LARGE | Cause.JUMP_TOO_SMALL:
            size, step = (
                ("large", "shrink") if cause is Cause.JUMP_TOO_LARGE else ("small", "widen")
            )
            return (
                f"The jump is too {size} ({values[0]:.1%} accepted; aim for 30 to 45%): "
                f"{step} it, or leave it to be tuned."
            )
        case Cause.TREND:
            return (
                f"{names[0]} was still drifting from its starting value: "
                f"lengthen {option('warmup')}, or start nearer the answer."
            )
        case Cause.CORRELATED:
            return (
                f"{' and '.join(names)} are correlated ({values[0]:.2f}), so separate jumps creep "
                "along a ridge: centre the predictors, or let a joint jump be tuned."
            )
        case Cause.STUCK:
            return (
                f"A chain is stuck: {built_in or 'try other starting values, or another sampler'}."
            )
        case Cause.APART:
            return (
                f"The chains settled at different values of {names[0]}, so the posterior may have "
                f"several modes: {built_in or 'constrain the model, or use firmer priors'}."
            )
        case Cause.TOO_FEW_DRAWS if values[0] < np.inf:
            return (
                f"There are too few draws: try {option('draws', int(float(f'{values[0]:.1g}')))}."
            )
        case Cause.TOO_FEW_DRAWS:
            return f"Enough draws would be too many: {built_in or 'try another sampler'}."
        case Cause.CUT_SHORT:
            return (
                f"The prior of {names[0]} is so vague that about {values[0]:.0%} of the posterior "
                "lies at values too extreme for floating point, and is missing from the draws. "
                "Give it a prior that rules those out, such as a half-normal on a standard "
                "deviation."
            )
        case Cause.IMPROPER:
            ways = " or as ".join(
                f"{n} {'grows' if sign > 0 else 'falls'}" for n, sign in pairs[:3]
            )
            return (
                f"The posterior is improper: its probability does not run out as {ways}. No "
                "summary of it means anything. Give a proper prior, or drop what the data cannot "
                "tell."
            )
        case Cause.DISCRETE_STUCK:
            return (
                f"A discrete unknown never moved ({listed([f'{n} = {v:g}' for n, v in pairs])}), "
                "though the model allows it other values: sum it out of the model, or, if it is "
                "certain, give it as data."
            )
    return f"The chains never visited a mode near {names[0]} = {significant(values[0], 4)}: " + (
        "start them there, or constrain the model." if not built_in else SPLIT
    )


def _closed_forms(reference: Reference | None) -> list[str]:
    """Those that were recognised in a user's model."""
    if not (reference and reference.integral and reference.exact):
        return []
    forms = listed([f"{name} ~ {exact}" for name, exact in reference.exact.items()])
    return [f"The model is conjugate. Its exact posterior is {forms}."]


def _caveats(judgement: Judgement) -> list[str]:
    caveats, shares = [], judgement.undefined.items()
    if parts := [f"{name} in {significant(100 * s, 2)}% of the draws" for name, s in shares]:
        caveats.append(f"Undefined, and so not in the tables: {listed(parts)}.")
    if clumps := judgement.clumps:
        parts = [
            f"{share:.0%} from {significant(lower, 4)} to {significant(upper, 4)}"
            for share, (lower, upper) in zip(clumps.shares, clumps.ends, strict=True)
        ]
        caveats.append(f"The posterior of {clumps.name} has separate modes: {listed(parts)}.")
    if names := listed(judgement.conflicts):
        caveats.append(
            f"The data are in conflict with the prior given for {names}: the answer is a "
            "compromise that neither supports. Check that prior, and its units."
        )
    return caveats


def _retry(retry: Retry) -> str:
    method, plan, outcome, algorithm, following = retry
    if isinstance(outcome, Decline):
        what = f"The {method.proposal} proposal" if method.proposal else "Gibbs sampling"
        return f"{what} was passed over: {_obstacle(outcome)}."
    step = "changed sampler"
    if following and following.draws > plan.draws:
        step = f"started again with {following.draws:,}"
    elif following:
        step = f"started again with a target acceptance of {following.target_accept}"
    why = _faults(outcome.faults) or f"{outcome.least_ess:,.0f} effective draws"
    return (
        f"{plan.draws:,} draws a chain by {ALGORITHMS[algorithm]} were not enough ({why}), "
        f"so the fit {step}."
    )


def _kept(draws: Draws) -> list[str]:
    text = (
        f"The tables and the verdict use every draw. With so many parameters, only 1 draw in "
        f"{draws.kept_every} is kept for questions, predictions and the saved run."
    )
    return [text] * (draws.kept_every > 1)


def _constants(solution: Solution) -> list[str]:
    columns = zip(solution.layout.names, solution.draws.pooled.T, strict=True)
    held = [
        f"{n} = {c[0]:g}" for n, c in columns if n not in solution.mcmc and not np.isnan(c).any()
    ]
    return [f"The same in every draw, and so not in the tables: {listed(held, 10)}."] * bool(held)


def _reference(reference: Reference) -> str:
    if (integral := reference.integral) is None:
        return f"the closed form, {listed([f'{n} ~ {d}' for n, d in reference.exact.items()])}"
    important = reference.method is Integration.IMPORTANCE
    parts = ["scrambled-Sobol importance sampling" if important else "adaptive quadrature"]
    parts += _beforehand(integral.beforehand)
    if important:
        k = integral.pareto_k
        parts.append(
            f"Pareto k {k:.2f}" if k <= MAX_PARETO_K else f"no weight {EVEN} times the mean"
        )
    size = f"{reference.weights.size:,} points; own error {integral.error:.1g} posterior sd"
    return f"{', with '.join(parts)} ({size})"


def _beforehand(integrated: Integrated) -> list[str]:
    effects, nodes, states, plates, noise = integrated
    parts = [f"{counted(states, 'discrete unknown')} summed out"] * bool(states)
    if plates:
        how = f"on {nodes} lattice nodes (an error of {noise:.1g} in the log, without bias)"
        sets = f"{effects:,} effects in {counted(plates, 'independent set')}"
        return [*parts, f"{sets} integrated {how if nodes > 1 else 'exactly'}"]
    return parts + ["the coefficients and any effects integrated exactly"] * bool(effects)


def _shared(judgement: Judgement) -> str:
    parts, audit = [], judgement.audit
    if judgement.agreement:
        parts.append(f"The sampler and the reference share {SHARED[judgement.shared]}.")
    if audit and audit.draws:
        parts.append(
            "Each density that was used was audited against the model's plain log prior and log "
            f"likelihood; at the worst of {audit.draws} draws it strayed by "
            f"{significant(audit.gap, 1)}, where {significant(audit.allowed, 2)} was allowed."
        )
    elif audit:
        parts.append(UNAUDITED)
    return " ".join(parts)
