"""The tables of special functions, against SciPy; and the audit, against a table that is wrong."""

import numpy as np
import pytest
from helpers import regression, simulated
from scipy import special

import bayescheck as bc
from bayescheck.models.families import tabulated

AXIS = np.r_[np.random.default_rng(0).uniform(-12, 12, 100_000), -10, 0, 10, -700, 700]


@pytest.mark.parametrize(("name", "points"), [("log_ndtr", AXIS), ("gammaln", np.exp(AXIS))])
def test_a_table_has_thirteen_digits_and_scipys_edges(name, points):
    x = np.r_[points, 0, np.inf, -np.inf, np.nan, -0.5][None]
    found, expected = getattr(tabulated, name)(x), getattr(special, name)(x)
    np.testing.assert_allclose(found, expected, rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("name", ["log_ndtr", "gammaln"])
def test_a_wrong_table_is_a_mismatch(name, monkeypatch):
    right = getattr(tabulated, name)
    monkeypatch.setattr(tabulated, name, lambda x: 1.05 * right(x))
    if name == "gammaln":
        shares = simulated().assign(y=lambda table: special.expit(table["y"] / 5))
        problem = bc.Regression("y ~ x", shares, family="beta")
    else:
        problem = regression("binomial", link="probit")
    fit = bc.fit(problem, seed=1)
    assert fit.verdict == "mismatch"
    assert not fit.judgement.audit.passed
