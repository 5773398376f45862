"""Bayes factors, from the evidence that each fit's reference has already measured."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from bayescheck.core.errors import InputError, option
from bayescheck.core.text import listed
from bayescheck.problems.base import BuiltIn, Problem
from bayescheck.workflow.compare import Fits, rivals
from bayescheck.workflow.runs import Solved


def bayes_factors(fits: Fits) -> pd.DataFrame:
    """The best first, and each against it."""
    fits = rivals(fits)
    _refuse_defaults(fits)
    for name, fit in fits.items():
        if fit.log_evidence is None:
            raise InputError(
                f"{name} has no evidence: that needs a numerical reference or a built-in closed "
                "form, and priors that are all proper and normalised"
            )
    table = pd.DataFrame(
        [fit.log_evidence for fit in fits.values()],
        pd.Index(fits, name="model"),
        ["log_evidence", "error"],
    ).sort_values("log_evidence", ascending=False, kind="stable")
    values, errors = table.to_numpy().T
    return table.assign(
        log_bayes_factor=values - values[0],
        log_bayes_factor_error=np.append(0, np.hypot(errors[1:], errors[0])),
        probability=special.softmax(values),
    )


def _refuse_defaults(fits: Mapping[str, Solved]) -> None:
    """A default is wide on purpose, and its width would decide the factor unless all share it."""
    priors = {name: _priors(fit.problem) for name, fit in fits.items()}
    shared = set.intersection(*map(set, priors.values()))
    for name, own in priors.items():
        if defaults := [key[0] for key, default in own.items() if default and key not in shared]:
            raise InputError(
                f"the models differ in {listed(defaults)}, which has a default prior in {name}; "
                "a Bayes factor depends on that prior's width, so give one that you believe with "
                f"{option('prior')}, or compare by leave-one-out"
            )


def _priors(problem: Problem) -> dict[tuple[str, ...], bool]:
    """Whether each is a default. Under another link, the same name is another parameter."""
    link = problem.model.family.link.name if isinstance(problem, BuiltIn) else ""
    return {
        (prior.name.partition(" (at the")[0], prior.text, link): prior.default
        for prior in problem.description.priors
    }
