"""Every likelihood: against SciPy's, against PyMC's, and each speed-up against the plain form."""

from functools import partial

import numpy as np
import pymc as pm
import pytest
from helpers import STANDARD_ERRORS
from pytest import approx
from scipy import special, stats

from bayescheck.models.families import FAMILIES
from bayescheck.models.families.base import Support
from bayescheck.models.families.inflated import ZeroInflated
from bayescheck.models.families.lifetime import Lifetime
from bayescheck.models.families.links import LINKS
from bayescheck.models.families.ordinal import Ordinal
from bayescheck.models.families.waits import ExponentialWaits, WeibullWaits
from bayescheck.models.outcome import Outcome

SHAPE, SHARE, ETA = 1.7, 0.2, np.linspace(-1.5, 2, 40)[None]
LATENT = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
EVERY = FAMILIES | {"constant rate": ExponentialWaits(), "Weibull waits": WeibullWaits()}
EVERY |= {f"inflated {name}": ZeroInflated(FAMILIES[name]) for name in ("poisson", "negbinomial")}
EVERY |= {name: FAMILIES["binomial"].with_link(link) for name, link in LINKS.items()}
EVERY |= {f"ordinal {name}": Ordinal(link, "abcd") for name, link in LINKS.items()}
del EVERY["ordinal"]


class Tabulated:
    """As much of SciPy's interface as is needed, from probabilities (value, row)."""

    def __init__(self, table):
        self.table, self.values = table, np.arange(len(table))

    def logpmf(self, y):
        return np.log(self.table[y.astype(int), np.arange(len(y))])

    def cdf(self, y):
        return self.table.cumsum(axis=0)[y, np.arange(len(y))]

    def ppf(self, p):
        return (self.table.cumsum(axis=0) < p).sum(axis=0)

    def rvs(self, random_state):
        return self.ppf(np.random.default_rng(random_state).random(self.table.shape[1]))

    def mean(self):
        return self.values @ self.table

    def var(self):
        return self.values**2 @ self.table - self.mean() ** 2


def inflated(name, eta, size):
    counts = np.arange(1000)[:, None]
    return Tabulated(SHARE * (counts == 0) + (1 - SHARE) * IN_SCIPY[name](eta, size).pmf(counts))


def ordinal(latent, eta, _):
    cuts = np.array([[-np.inf, 0, SHAPE, 2 * SHAPE, np.inf]]).T
    return Tabulated(np.diff(latent.cdf(cuts - eta), axis=0))


def binomial(latent, eta, size):
    return stats.binom(size, latent.cdf(eta))


IN_SCIPY = {
    "normal": lambda eta, size: stats.norm(eta, size * SHAPE),
    "student": lambda eta, _: stats.t(SHAPE, eta, SHAPE),
    **dict.fromkeys(["logistic", "binomial"], partial(binomial, stats.logistic)),
    **{name: partial(binomial, latent) for name, latent in LATENT.items()},
    **{f"ordinal {name}": partial(ordinal, latent) for name, latent in LATENT.items()},
    "poisson": lambda eta, size: stats.poisson(size * np.exp(eta)),
    "negbinomial": lambda eta, size: stats.nbinom(SHAPE, SHAPE / (SHAPE + size * np.exp(eta))),
    **{f"inflated {name}": partial(inflated, name) for name in ("poisson", "negbinomial")},
    "gamma": lambda eta, _: stats.gamma(SHAPE, scale=np.exp(eta) / SHAPE),
    "beta": lambda eta, _: stats.beta(*SHAPE * special.expit([eta, -eta])),
    "exponential": lambda eta, _: stats.expon(scale=np.exp(eta)),
    "weibull": lambda eta, _: stats.weibull_min(SHAPE, scale=np.exp(eta)),
    "lognormal": lambda eta, _: stats.lognorm(SHAPE, scale=np.exp(eta)),
    "constant rate": lambda eta, _: stats.expon(scale=np.exp(-eta)),
    "Weibull waits": lambda eta, _: stats.weibull_min(SHAPE, scale=np.exp(-eta)),
}


@pytest.fixture(params=EVERY)
def case(request):
    """A family, SciPy's distribution of each row, outcomes drawn from that, sizes and scales."""
    family = EVERY[request.param]
    sized = family.gaussian or family.support in (Support.COUNTS, Support.SUCCESSES)
    size = 1 + np.arange(40) % 5 * sized
    scipys = IN_SCIPY[request.param](ETA[0], size)
    names = getattr(family, "times", family).default_scales(1.0)
    scales = {name: np.array([[SHARE if name == "zi" else SHAPE]]) for name in names}
    return family, scipys, scipys.rvs(random_state=1).astype(float), size.astype(float), scales


def test_logpdf_is_scipys_and_pymcs(case):
    family, scipys, y, size, scales = case
    ours = family.logpdf(ETA, y, size, **scales)[0]
    assert ours == approx(scipys.logpmf(y) if family.support.discrete else scipys.logpdf(y))
    pymcs = family.in_pymc(
        pm, pm.math.constant(ETA[0]), size, **{n: s.item() for n, s in scales.items()}
    )
    assert ours == approx(pm.logp(pymcs, y).eval(mode="FAST_COMPILE"))


def test_the_upper_tail_is_scipys(case):
    family, scipys, y, size, scales = case
    if family.support is not Support.RANKS:
        below = scipys.cdf(y.astype(int) if family.support.discrete else y)
        with np.errstate(divide="ignore"):
            assert np.exp(family.logsf(ETA, y, size, **scales))[0] == approx(1 - below, abs=1e-9)


def test_draws_and_moments(case):
    family, scipys, y, size, scales = case
    draws = family.draw(np.random.default_rng(1), ETA.repeat(4000, axis=0), size, **scales)
    below, share = (draws <= scipys.ppf(0.3)).mean(axis=0), scipys.cdf(scipys.ppf(0.3))
    assert (abs(below - share) <= STANDARD_ERRORS * np.sqrt(share * (1 - share) / 4000)).all()
    if not family.robust:
        assert family.expected(ETA, size, **scales)[0] == approx(scipys.mean())
    if isinstance(family, Lifetime):
        assert (logs := family.logsf(ETA, y, size, **scales))[0] == approx(scipys.logsf(y))
        assert family.age(ETA, logs, **scales)[0] == approx(y)
        between = np.log(scipys.cdf(2 * y) - scipys.cdf(y))
        assert family.log_between(ETA, y, 2 * y, **scales)[0] == approx(between)
    elif not family.robust:
        assert family.variance(ETA, size, **scales)[0] == approx(scipys.var())


def test_the_far_tails_are_exact():
    one, weibull, lognormal = np.ones((1, 1)), FAMILIES["weibull"], FAMILIES["lognormal"]
    assert weibull.logsf(0 * one, 1e3 * one, one, 12 * one) == approx(-1e36)
    assert weibull.log_between(0 * one, one / 1e3, one / 500, shape=12 * one) == approx(
        np.log(500.0**-12 - 1e-36)
    )
    # Mills' ratio, at 300 sds either way.
    far = -(300**2) / 2 - np.log(300 * np.sqrt(2 * np.pi)) - 300**-2
    assert lognormal.logsf(0 * one, np.exp(3 * one), one, one / 100) == approx(far, rel=1e-12)
    for ends in np.exp([[3, 4], [-4, -3]]):
        assert lognormal.log_between(0 * one, *ends, one / 100) == approx(far, rel=1e-12)
    assert LINKS["cloglog"].log_below(-800 * one) == approx(-800)


def test_speed_ups(case):
    family, _, y, size, scales = case

    def plain(shift):
        return family.logpdf(ETA + shift, y, size, **scales)

    slope = (plain(1e-4) - plain(-1e-4)) / 2e-4
    bend = (2 * plain(0) - plain(1e-4) - plain(-1e-4)) / 1e-8
    assert family.score(ETA, y, size, **scales) == approx(slope, rel=1e-4, abs=1e-5)
    assert family.weight(ETA, y, size, **scales) == approx(bend, rel=1e-4, abs=1e-5)
    etas = ETA + np.array([[0], [0.4], [-1]])
    scales = {name: value * np.array([[1], [2], [0.5]]) for name, value in scales.items()}
    totals = family.logpdf(etas, y, size, **scales).sum(axis=1)
    assert np.ptp(family.total(etas, y, size, **scales) - totals) < 1e-9
    assert family.kernel(etas, y, size, **scales).sum(axis=1) == approx(
        family.total(etas, y, size, **scales)
    )
    if pooled := family.pooled(Outcome("y", y, size)):
        plain = family.logpdf(etas[:, :1], y, size, **scales).sum(axis=1)
        assert np.ptp(pooled.total(etas[:, :1], **scales) - plain) < 1e-7
    if merged := family.merged(Outcome("y", y, size), None):
        one = merged[0].total(etas[:, :1], merged[1].y, merged[1].size)
        assert np.ptp(one - family.logpdf(etas[:, :1], y, size).sum(axis=1)) < 1e-7


def test_the_probit_is_scipys_into_both_tails():
    eta = np.linspace(-60, 60, 241)
    assert LINKS["probit"].log_below(eta) == approx(special.log_ndtr(eta), rel=1e-12, abs=1e-15)


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_a_links_upper_tail_keeps_its_digits(link):
    eta = np.linspace(-6, 6, 25)
    assert link.above(eta) == approx(np.exp(link.log_above(eta)), rel=1e-12, abs=0)


@pytest.mark.parametrize("phi", [0.02, 3, 500])
def test_both_far_tails_of_a_share(phi):
    y = np.array([1e-30, 1e-9, 0.01, 0.3, 0.6, 0.9, 1 - 1e-9])
    above = np.exp(logs := FAMILIES["beta"].logsf(np.zeros((1, 1)), y, 1, np.array([[phi]]))[0])
    assert above == approx(stats.beta.sf(y, phi / 2, phi / 2), rel=1e-9, abs=1e-300)
    assert -np.expm1(logs) == approx(stats.beta.cdf(y, phi / 2, phi / 2), rel=1e-9, abs=1e-300)
