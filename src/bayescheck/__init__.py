"""Bayesian analyses that check their own answers."""

# ruff: noqa: F401

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayescheck.core.environment import drop_unknown_backend, provide_compile_cache

if TYPE_CHECKING:
    from bayescheck.api import Fit, compare, fit, fit_groups, load, prior_predictive
    from bayescheck.core.distributions import (
        LKJ,
        Beta,
        Cauchy,
        Exponential,
        Gamma,
        HalfCauchy,
        HalfNormal,
        InverseGamma,
        Laplace,
        LogNormal,
        MultivariateNormal,
        Normal,
        Student,
        Truncated,
        Uniform,
    )
    from bayescheck.core.errors import InputError
    from bayescheck.core.priors import parse_prior
    from bayescheck.data import read_table
    from bayescheck.jags import from_jags
    from bayescheck.models.hints import Hints
    from bayescheck.problems.proportion import Proportion
    from bayescheck.problems.rate import Rate
    from bayescheck.problems.regression import Regression
    from bayescheck.problems.weibull import Weibull
    from bayescheck.report.exhibits import Chart, Exhibit, Layer
    from bayescheck.report.findings.base import Finding

# Names are imported on first use, so that the command line starts at once.
_HOMES = {
    "api": "Fit compare fit fit_groups load prior_predictive",
    "core.distributions": (
        "Beta Cauchy Exponential Gamma HalfCauchy HalfNormal InverseGamma Laplace LKJ LogNormal "
        "MultivariateNormal Normal Student Truncated Uniform"
    ),
    "core.errors": "InputError",
    "report.exhibits": "Chart Exhibit Layer",
    "jags": "from_jags",
    "core.priors": "parse_prior",
    "problems.proportion": "Proportion",
    "problems.rate": "Rate",
    "problems.regression": "Regression",
    "problems.weibull": "Weibull",
    "data": "read_table",
    "models.hints": "Hints",
    "report.findings.base": "Finding",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_HOME_OF)

provide_compile_cache()


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    drop_unknown_backend()
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
