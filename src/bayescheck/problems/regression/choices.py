"""From the priors that the user named to one prior for every parameter."""

from collections.abc import Mapping, Sequence
from typing import Any

from bayescheck.core.distributions import HalfNormal, MultivariateNormal, Normal
from bayescheck.core.errors import InputError, unknown
from bayescheck.core.priors import POSITIVE, Chosen, Given, choose
from bayescheck.problems.regression.coefficients import SLOPE_SD, CoefficientPriors, default_priors
from bayescheck.problems.regression.family import Outcome, Scale
from bayescheck.problems.regression.standard import Standard

type GivenPriors = Mapping[str, Given | MultivariateNormal]


def choose_priors(
    given: GivenPriors, standard: Standard, outcome: Outcome
) -> tuple[CoefficientPriors, Sequence[Scale]]:
    design = standard.design
    scales = dict(outcome.scales)
    scales |= {f"sd({g.name})": HalfNormal(SLOPE_SD * outcome.spread) for g in design.groups}
    known = [*design.names, *design.terms, "coefficients", *scales]
    known += ["variance"] if "sigma" in scales else []
    named: dict[str, Any] = {_resolve(name, known): prior for name, prior in given.items()}
    if len(named) < len(given) or {"sigma", "variance"} <= set(named):
        raise InputError("one parameter is given two priors; sigma and variance count as one")
    chosen = []
    for name, default in scales.items():
        key, power = ("variance", 2) if name == "sigma" and "variance" in named else (name, 1)
        prior = choose(named.pop(key, Chosen(default, True)), key, POSITIVE)
        chosen.append(Scale(name, prior, power))
    return _coefficients(named, standard, outcome), chosen


def _resolve(name: str, known: Sequence[str]) -> str:
    """Spaces, case and backticks matter only where they tell two names apart."""

    def plain(text: str) -> str:
        return "".join(text.replace("`", "").split()).casefold()

    matches = {option for option in known if plain(option) == plain(name)}
    if name.strip() in known or len(matches) == 1:
        return name.strip() if name.strip() in known else matches.pop()
    raise unknown("parameter", name, known)


def _coefficients(named: dict[str, Any], standard: Standard, outcome: Outcome) -> CoefficientPriors:
    """A column's own prior wins over its term's, which wins over `coefficients`."""
    design = standard.design
    if any(isinstance(prior, MultivariateNormal) for prior in named.values()):
        if set(named) != {"coefficients"}:
            raise InputError("a joint normal prior goes under 'coefficients', and covers them all")
        return named["coefficients"]
    priors = default_priors(standard, outcome.baseline, outcome.spread)
    for term, columns in design.terms.items():
        shared = named.get(term, None if term == "Intercept" else named.get("coefficients"))
        for name in (design.names[column] for column in columns):
            if (prior := named.get(name, shared)) is not None:
                priors[name] = choose(prior, name, [Normal])
    return priors
