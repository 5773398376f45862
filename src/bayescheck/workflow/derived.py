"""Functions of the parameters, summarised and tested against the reference as parameters are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.core.estimates import ChainEstimate, Estimate
from bayescheck.core.parallel import threaded
from bayescheck.core.text import significant
from bayescheck.inference.references.base import Reference
from bayescheck.inference.solution import Solution
from bayescheck.inference.verdict.agreement import FALSE_ALARM, compare
from bayescheck.inference.verdict.judgement import Verdict
from bayescheck.inference.verdict.mixing import MAX_R_HAT, MIN_ESS, summarise
from bayescheck.inference.verdict.tails import existing, tail_order
from bayescheck.workflow.question import parse_quantity


@dataclass(frozen=True, kw_only=True)
class Derived(ChainEstimate):
    """Parameters can mix and agree while a function of them does not, so it has its own verdict."""

    name: str
    reference: Estimate | None
    verdict: Verdict


class BothSides(NamedTuple):
    """Of one quantity: in the chains (chain, draw), and at the reference's points."""

    drawn: Floats
    points: Floats | None

    def combined(self, function: Callable[[Floats, Floats], Floats], other: BothSides) -> BothSides:
        with np.errstate(all="ignore"):
            both = self.points is not None and other.points is not None
            points = function(self.points, other.points) if both else None  # type: ignore[arg-type]
            return BothSides(function(self.drawn, other.drawn), points)


def values_of(
    fit: Solution, names: Sequence[str], function: Callable[[Floats], Floats]
) -> list[BothSides]:
    """`function` takes an array (point, name) to one (point, quantity)."""

    def at(column: Callable[[str], Floats]) -> list[Floats]:
        given = np.stack(list(map(column, names)), axis=-1)
        with np.errstate(all="ignore"):
            found = function(given.reshape(-1, len(names))).clip(-limits.LARGEST, limits.LARGEST)
        return list(found.T.reshape(-1, *given.shape[:2]))

    drawn, reference = at(fit.chains), fit.reference
    if reference and reference.holds(names):
        return list(map(BothSides, drawn, at(reference.column), strict=True))
    return [BothSides(chains, None) for chains in drawn]


def derive(fit: Solution, named: Sequence[tuple[str, BothSides]]) -> list[Derived]:
    """They share one chance of a false mismatch."""
    return threaded(lambda pair: _derived(fit, *pair, FALSE_ALARM / len(named)), named)


def _derived(fit: Solution, name: str, values: BothSides, alarm: float) -> Derived:
    if undefined := np.isnan(values.drawn).mean():
        raise InputError(
            f"{name} is undefined in {significant(100 * undefined, 2)}% of the draws, so it has "
            "no estimate"
        )
    mcmc, expected = summarise(values.drawn, fit.settings.level), None
    verdict: Verdict = "converged" if fit.judgement.sound else fit.judgement.verdict
    if mcmc.sd == 0:
        return Derived(**vars(mcmc), name=name, reference=None, verdict=verdict)
    if mcmc.r_hat > MAX_R_HAT or min(mcmc.ess_bulk, mcmc.ess_tail) < MIN_ESS:
        verdict = "inconclusive"
    order = tail_order(values.drawn)
    if fit.reference and values.points is not None:
        reference = _reference(fit.reference, name, values.points)
        order = min(order, tail_order(reference.column(name), reference.weights))
        expected = existing(reference.estimate(name, fit.settings.level), order)
        if verdict == "converged":
            agrees = compare({name: values.drawn}, reference, mcmc.ess_bulk, alarm).agrees
            verdict = fit.judgement.verdict if agrees else "mismatch"
    return Derived(**vars(existing(mcmc, order)), name=name, reference=expected, verdict=verdict)


def _reference(whole: Reference, name: str, points: Floats) -> Reference:
    """Its far points may lie where the quantity is undefined, and the chains never went."""
    defined = ~np.isnan(points)
    weights = whole.weights * defined
    return replace(
        whole,
        names=(name,),
        points=np.where(defined, points, points.flat[weights.argmax()])[..., None],
        weights=weights / weights.sum(),
        exact={},
        effects=None,
    )


def estimate(fit: Solution, text: str) -> Derived:
    quantity = parse_quantity(text, fit.layout.names)
    names = quantity.parameters

    def function(points: Floats) -> Floats:
        return quantity.values(lambda name: points[:, [names.index(name)]])

    return derive(fit, [(text, values_of(fit, names, function)[0])])[0]
