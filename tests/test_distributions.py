import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import bayescheck as bc
from bayescheck.core.distributions import Lomax

positive = st.floats(0.05, 50)
SHARES = np.array([0.001, 0.1, 0.5, 0.9, 0.999])
FAMILIES = {
    "gamma": lambda a, b: (bc.Gamma(shape=a, rate=b), stats.gamma(a, scale=1 / b)),
    "inversegamma": lambda a, b: (bc.InverseGamma(a, b), stats.invgamma(a, scale=b)),
    "halfnormal": lambda a, _: (bc.HalfNormal(a), stats.halfnorm(scale=a)),
    "halfcauchy": lambda a, _: (bc.HalfCauchy(a), stats.halfcauchy(scale=a)),
    "lomax": lambda a, b: (Lomax(a, b), stats.lomax(a, scale=b)),
    "beta": lambda a, b: (bc.Beta(a + 0.5, b + 0.5), stats.beta(a + 0.5, b + 0.5)),
    "normal": lambda a, b: (bc.Normal(-a, b), stats.norm(-a, b)),
}


@pytest.mark.parametrize("family", FAMILIES)
@given(positive, positive)
def test_agrees_with_scipy(family, a, b):
    ours, theirs = FAMILIES[family](a, b)
    x = theirs.ppf(SHARES)
    assert ours.quantile(SHARES) == approx(x)
    assert ours.cdf(x) == approx(SHARES)
    assert ours.log_density(x) == approx(theirs.logpdf(x), abs=1e-8)
    moments = [value if np.isfinite(value) else np.nan for value in (theirs.mean(), theirs.std())]
    assert [ours.mean, ours.sd] == approx(moments, nan_ok=True)


@pytest.mark.parametrize("family", sorted(set(FAMILIES) - {"lomax"}))
@given(positive, positive)
def test_prints_as_it_is_parsed(family, a, b):
    prior, _ = FAMILIES[family](a, b)
    assert bc.parse_prior(f"{prior:.17g}") == prior


@given(st.floats(0.01, 0.99), st.floats(0.01, 0.9))
def test_mean_and_sd(mean, share):
    sd = share * (mean * (1 - mean)) ** 0.5
    for family in ("gamma", "beta", "normal"):
        prior = bc.parse_prior(f" {family.title()} ( sd = {sd!r}, mean={mean!r} )")
        assert (prior.mean, prior.sd) == approx((mean, sd))


@pytest.mark.parametrize("family", ["gamma", "inversegamma", "beta", "normal"])
@given(st.floats(0.001, 0.6), st.floats(0.02, 0.39), st.floats(0.5, 0.99))
def test_range(family, lower, width, mass):
    prior = bc.parse_prior(f"{family}(lower={lower!r}, upper={lower + width!r}, mass={mass!r})")
    assert prior.interval(mass) == approx((lower, lower + width))


@given(st.text("gamanorlbet()=,.-/0123 e*_[]'", max_size=30) | st.text(max_size=20))
def test_any_text_is_a_prior_or_a_clear_error(text):
    try:
        assert np.isfinite(bc.parse_prior(text).quantile(0.5))
    except bc.InputError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gamma(4, 3)", "rate or a scale"),
        ("gamma(shape=4, scale=3)", r"write gamma\(shape=, rate=\)"),
        ("gamma(shape=-4, rate=3)", "shape must be positive"),
        ("gama(shape=4, rate=3)", "did you mean 'gamma'"),
        ("beta(mean=0.5, sd=0.6)", "sd below"),
        ("beta(1, 2, 3)", "write beta"),
        ("beta(lower=0.5, upper=2)", "no distribution of this family"),
        ("normal(0, 0)", "sd must be positive"),
        ("normal(0, 1e999)", "finite"),
        ("normal(0, 1/0)", "not a number"),
        ("normal(0, mean=1)", "write normal"),
        ("normal(0, __import__('os').getpid())", "not a number"),
    ],
)
def test_impossible_priors(text, message):
    with pytest.raises(bc.InputError, match=message):
        bc.parse_prior(text)
