"""A family from its name and options, and advice where the name or the outcome does not suit."""

from difflib import get_close_matches
from typing import Any

import numpy as np

from bayescheck.core.errors import InputError, option, refuse, unknown
from bayescheck.data import Table
from bayescheck.data.levels import yes_no_pair
from bayescheck.models.families import FAMILIES
from bayescheck.models.families.base import Family, Support
from bayescheck.models.families.inflated import ZeroInflated
from bayescheck.models.families.links import LINKS

ALIKE = 0.8  # how nearly two spellings must match
# What other programs call a family: ours, and any option that it needs.
OTHER_NAMES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(["gaussian", "linear"], ("normal",)),
    **dict.fromkeys(["t", "studentt", "robust"], ("student",)),
    **dict.fromkeys(["bernoulli", "logit", "binary"], ("logistic",)),
    **{link: ("binomial", "link", link) for link in ("probit", "cloglog")},
    **dict.fromkeys(["cumulative", "ordered", "polr", "orderedlogistic"], ("ordinal",)),
    **dict.fromkeys(["nb", "negbin", "nbinom", "negativebinomial"], ("negbinomial",)),
    **dict.fromkeys(["zip", "zeroinflatedpoisson"], ("poisson", "zero_inflated")),
    **dict.fromkeys(["zinb", "zeroinflatednegbinomial"], ("negbinomial", "zero_inflated")),
    "exp": ("exponential",),
}
# Families that we lack, and the nearest thing.
LACKING = {
    **dict.fromkeys(["cox", "coxph", "survival"], "weibull has proportional hazards"),
    **dict.fromkeys(["betabinomial", "quasibinomial"], "use binomial, with a (1|row) term"),
    "quasipoisson": "negbinomial allows for overdispersion",
    "loglogistic": "lognormal is much like it",
    **dict.fromkeys(["multinomial", "categorical"], "ordinal is for levels that have an order"),
}


def choose_family(name: str, options: dict[str, Any]) -> Family:
    """`options` are a regression's, each None if it was not given."""
    if name not in FAMILIES:
        raise _misnamed(name)
    family, link = FAMILIES[name], options["link"]
    others = {key: value for key, value in options.items() if key not in family.options}
    refuse(f"does not go with {option('family', name)}", **others)
    if link is not None:
        if link not in LINKS:
            raise unknown("link", link, LINKS)
        family = family.with_link(LINKS[link])
    return ZeroInflated(family) if options["zero_inflated"] else family


def _misnamed(name: str) -> InputError:
    letters = "".join(filter(str.isalnum, str(name).casefold()))
    match get_close_matches(letters, [*FAMILIES, *OTHER_NAMES, *LACKING], 1, ALIKE):
        case [nearest] if nearest in LACKING:
            advice = LACKING[nearest]
        case [nearest]:
            ours, *more = OTHER_NAMES.get(nearest, (nearest,))
            advice = f"did you mean {ours!r}{f', with {option(*more)}' if more else ''}?"
        case _:
            advice = f"choose from {', '.join(FAMILIES)}"
    return InputError(f"no family named {name!r}; {advice}")


def suiting(table: Table, column: str, refused: Family) -> str:
    """A clause that names a family which takes this outcome, unless it is of the refused kind."""
    name = _by_numbers(table, column) if table.is_numeric(column) else _by_levels(table, column)
    if name is None or FAMILIES[name].support is refused.support:
        return ""
    if refused.support is Support.SHARES and name == "normal":
        return f"; for shares with 0 or 1, use {option('family', 'binomial')} on their counts"
    if refused.support is Support.SUCCESSES and FAMILIES[name].support is Support.COUNTS:
        trials = f"for successes out of several trials give {option('trials')}"
        return f"; {trials}, or else {option('family', name)} would suit this outcome"
    return f"; {option('family', name)} would suit this outcome"


def _by_levels(table: Table, column: str) -> str | None:
    levels = table.labels(column)[1]
    return (
        "logistic"
        if len(levels) == 2 or yes_no_pair(levels)
        else "ordinal" * (len(levels) < 12) or None
    )


def _by_numbers(table: Table, column: str) -> str | None:
    try:
        values = table.numbers(column)
    except InputError:  # a stray word, which suits no family
        return None
    tests = {
        "logistic": np.isin(values, (0, 1)),
        "poisson": (values >= 0) & (values % 1 == 0),
        "beta": (values > 0) & (values < 1),
        "gamma": values > 0,
    }
    return next((name for name, holds in tests.items() if holds.all()), "normal")
