"""Every likelihood: against SciPy's, against PyMC's, and each speed-up against the plain form."""

import numpy as np
import pymc as pm
import pytest
from helpers import STANDARD_ERRORS
from pytest import approx
from scipy import special, stats

from bayescheck.models.families import FAMILIES
from bayescheck.models.families.base import Support
from bayescheck.models.families.binomial import LINKS
from bayescheck.models.families.waits import Exponential, WeibullFamily
from bayescheck.models.outcome import Outcome

EVERY = FAMILIES | LINKS | {"exponential": Exponential(), "weibull": WeibullFamily()}
SHAPE, ETA = 1.7, np.linspace(-1.5, 2, 40)[None]
IN_SCIPY = {
    "normal": lambda eta, size: stats.norm(eta, size * SHAPE),
    **dict.fromkeys(
        ["logistic", "binomial", "logit"], lambda eta, size: stats.binom(size, special.expit(eta))
    ),
    "probit": lambda eta, size: stats.binom(size, stats.norm.cdf(eta)),
    "poisson": lambda eta, size: stats.poisson(size * np.exp(eta)),
    "negbinomial": lambda eta, size: stats.nbinom(SHAPE, SHAPE / (SHAPE + size * np.exp(eta))),
    "gamma": lambda eta, _: stats.gamma(SHAPE, scale=np.exp(eta) / SHAPE),
    "exponential": lambda eta, _: stats.expon(scale=np.exp(-eta)),
    "weibull": lambda eta, _: stats.weibull_min(SHAPE, scale=np.exp(-eta)),
}


@pytest.fixture(params=EVERY)
def case(request):
    """A family, SciPy's distribution of each row, outcomes drawn from that, sizes and scales."""
    family = EVERY[request.param]
    size = np.ones(40, int) if family.support is Support.POSITIVE else 1 + np.arange(40) % 5
    scipys = IN_SCIPY[request.param](ETA[0], size)
    names = ["shape"] if request.param == "weibull" else family.default_scales(1.0)
    y = scipys.rvs(random_state=1).astype(float)
    return family, scipys, y, size.astype(float), {name: np.array([[SHAPE]]) for name in names}


def test_logpdf_is_scipys_and_pymcs(case):
    family, scipys, y, size, scales = case
    ours = family.logpdf(ETA, y, size, **scales)[0]
    assert ours == approx(scipys.logpmf(y) if family.support.discrete else scipys.logpdf(y))
    pymcs = family.in_pymc(pm, ETA[0], size, **dict.fromkeys(scales, SHAPE))
    assert ours == approx(pm.logp(pymcs, y).eval(mode="FAST_COMPILE"))


def test_draws_and_moments(case):
    family, scipys, y, size, scales = case
    draws = family.draw(np.random.default_rng(1), ETA.repeat(4000, axis=0), size, **scales)
    below, share = (draws <= scipys.ppf(0.3)).mean(axis=0), scipys.cdf(scipys.ppf(0.3))
    assert (abs(below - share) <= STANDARD_ERRORS * np.sqrt(share * (1 - share) / 4000)).all()
    if isinstance(family, Exponential | WeibullFamily):
        assert family.logsf(ETA, y, size, **scales)[0] == approx(scipys.logsf(y))
    else:
        assert (mean := family.expected(ETA, size))[0] == approx(scipys.mean())
        assert family.variance(mean, size, **scales)[0] == approx(scipys.var())


def test_speed_ups(case):
    family, _, y, size, scales = case

    def plain(shift):
        return family.logpdf(ETA + shift, y, size, **scales)

    slope, bend = (
        (plain(1e-4) - plain(-1e-4)) / 2e-4,
        (2 * plain(0) - plain(1e-4) - plain(-1e-4)) / 1e-8,
    )
    assert family.score(ETA, y, size, **scales) == approx(slope, rel=1e-4, abs=1e-5)
    assert family.weight(ETA, y, size, **scales) == approx(bend, rel=1e-4, abs=1e-5)
    etas = ETA + np.array([[0], [0.4], [-1]])
    scales = {name: value * np.array([[1], [2], [0.5]]) for name, value in scales.items()}
    totals = family.logpdf(etas, y, size, **scales).sum(axis=1)
    assert np.ptp(family.total(etas, y, size, **scales) - totals) < 1e-9
    assert family.kernel(etas, y, size, **scales).sum(axis=1) == approx(
        family.total(etas, y, size, **scales)
    )
    pooled = family.pooled(Outcome("y", y, size)).total(etas[:, :1], **scales)
    assert np.ptp(pooled - family.logpdf(etas[:, :1], y, size, **scales).sum(axis=1)) < 1e-7
