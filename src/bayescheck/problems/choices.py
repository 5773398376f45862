"""A regression's priors: from those that the user named to one for every parameter, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayescheck.core.distributions import Distribution, MultivariateNormal, Normal
from bayescheck.core.errors import InputError, unknown
from bayescheck.core.priors import Chosen, Given, choose_sd, choose_within
from bayescheck.data.design import Design
from bayescheck.models.coefficients import CoefficientPrior, default_priors
from bayescheck.models.families.base import Family, Support, Typical
from bayescheck.models.families.ordinal import Ordinal
from bayescheck.models.parameter import Parameter
from bayescheck.models.regression import RegressionModel
from bayescheck.models.standard import Standard
from bayescheck.problems.base import StatedPrior
from bayescheck.problems.grouped import prior_names

type GivenPriors = Mapping[str, Given | MultivariateNormal]


def resolved(
    given: GivenPriors, design: Design, family: Family, scales: Mapping[str, Distribution]
) -> dict[str, Any]:
    """Under the names that the model has for them."""
    known = [*design.names, *design.terms, "coefficients", *scales, *prior_names(design.groups)]
    known += ["variance"] * (family.gaussian and "sigma" in scales)
    known += (shared := ["gaps"] * (family.support is Support.RANKS))
    if taken := {*scales, *shared}.intersection(design.terms):
        name = taken.pop()
        raise InputError(
            f"{name} is a parameter of this family too; write I({name}) in the formula"
        )
    named: dict[str, Any] = {_resolve(name, known): prior for name, prior in given.items()}
    if len(named) < len(given) or {"sigma", "variance"} <= set(named):
        raise InputError("one parameter is given two priors; sigma and variance count as one")
    return named


def choose_scales(
    named: Mapping[str, Any], family: Family, scales: Mapping[str, Distribution]
) -> list[Parameter]:
    """`scales` has the default of each, which is a beta for a share."""
    chosen, shared = [], named.get("gaps") if family.support is Support.RANKS else None
    for name, default in scales.items():
        key, power = ("variance", 2) if name == "sigma" and "variance" in named else (name, 1)
        given = named.get(key, shared or Chosen(default, True))
        if family.gaussian:
            chosen.append(Parameter(name, choose_sd(given, key), power))
        else:
            prior = choose_within(given, key, 0, default.support[1])
            chosen.append(Parameter(name, prior, bounds=prior.prior.support))
    return chosen


def by_key(bounded: Sequence[Parameter]) -> dict[str, Chosen[Any]]:
    """Under the names that their priors are given by."""
    return {"variance" if scale.power == 2 else scale.name: scale.chosen for scale in bounded}


def _resolve(name: str, known: Sequence[str]) -> str:
    """Spaces, case and backticks matter only where they tell two names apart."""

    def plain(text: str) -> str:
        return "".join(text.replace("`", "").split()).casefold().replace("sd(1|", "sd(")

    matches = {option for option in known if plain(option) == plain(name)}
    if name.strip() in known or len(matches) == 1:
        return name.strip() if name.strip() in known else matches.pop()
    if plain(name).startswith("cor(") and "|" in name:
        raise InputError(
            f"{name} has no prior of its own; write cor({name.rpartition('|')[2]}=lkj(2)"
        )
    raise unknown("parameter", name, known)


def choose_coefficients(
    named: Mapping[str, Any], standard: Standard, typical: Typical
) -> CoefficientPrior:
    """A column's own prior wins over its term's, which wins over `coefficients`."""
    if joint := {name for name, prior in named.items() if isinstance(prior, MultivariateNormal)}:
        if joint != {"coefficients"} or named.keys() & {
            *standard.design.names,
            *standard.design.terms,
        }:
            raise InputError("a joint normal prior goes under 'coefficients', and covers them all")
        return CoefficientPrior(standard, named["coefficients"])
    priors, design = default_priors(standard, typical), standard.design
    for term, columns in design.terms.items():
        shared = named.get(term, None if term == "Intercept" else named.get("coefficients"))
        for name in (design.names[column] for column in columns):
            if (prior := named.get(name, shared)) is not None:
                priors[name] = choose_within(prior, name, -np.inf, np.inf)
    return CoefficientPrior(standard, priors)


def _stated(prior: CoefficientPrior) -> list[StatedPrior]:
    """A default says what it is a prior on."""
    standard, chosen = prior.standard, prior.chosen
    if isinstance(chosen, MultivariateNormal):
        sds = np.sqrt(np.diag(np.asarray(chosen.covariance, float)))
        marginals = map(Normal, np.asarray(chosen.mean, float).tolist(), sds.tolist(), strict=False)
        pairs = zip(prior.names, marginals, strict=True)
        return [StatedPrior.of(f"{name} (jointly normal)", Chosen(p, False)) for name, p in pairs]
    contained, shown = np.count_nonzero(standard.from_orthogonal, axis=1) > 1, []
    for column, name in enumerate(prior.names):
        where = " (averaged over higher-order terms)" * bool(contained[column])
        if column in standard.constant and len(standard.constant) < len(prior.names):
            where = " (at the predictors' means)"
        shown.append(StatedPrior.of(name + where * chosen[name].default, chosen[name]))
    return shown


def stated_priors(model: RegressionModel) -> list[StatedPrior]:
    """Of the coefficients and the family's scales."""
    coefficients = _stated(model.prior)
    scales = [StatedPrior.of(*pair) for pair in by_key(model.scales).items()]
    if isinstance(model.family, Ordinal):
        cuts, first = model.family.cuts, coefficients[0]
        coefficients[0] = replace(first, name=first.name.replace("Intercept", f"−{cuts[0]}", 1))
        scales = [
            replace(s, name=f"{s.name} − {cut}") for s, cut in zip(scales, cuts, strict=False)
        ]
    return [*coefficients, *scales]
