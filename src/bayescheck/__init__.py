"""Bayesian analyses that check their own answers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayescheck.api import Fit, fit, load
    from bayescheck.distributions import (
        Beta,
        Gamma,
        HalfCauchy,
        HalfNormal,
        InverseGamma,
        MultivariateNormal,
        Normal,
    )
    from bayescheck.errors import InputError
    from bayescheck.exhibits import Chart, Exhibit, Layer
    from bayescheck.jags import from_jags
    from bayescheck.priors import parse_prior
    from bayescheck.problems.proportion import Proportion
    from bayescheck.problems.rate import Rate
    from bayescheck.problems.regression import Regression
    from bayescheck.tables import read_table

# Names are imported on first use, so that the command line starts at once.
_HOMES = {
    "api": "Fit fit load",
    "distributions": "Beta Gamma HalfCauchy HalfNormal InverseGamma MultivariateNormal Normal",
    "errors": "InputError",
    "exhibits": "Chart Exhibit Layer",
    "jags": "from_jags",
    "priors": "parse_prior",
    "problems.proportion": "Proportion",
    "problems.rate": "Rate",
    "problems.regression": "Regression",
    "tables": "read_table",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
