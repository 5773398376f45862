import numpy as np
import pytest
from jags.oracle import assert_same_density, log_density, needs_jags
from scipy import stats

from bayescheck.jags import from_jags
from bayescheck.jags.distributions import ALIASES, DISTRIBUTIONS

pytestmark = pytest.mark.usefixtures("uncompiled")

# Each depends on the unknown u, which lies between 1.5 and 2.5, and no two parameters are alike.
SCALAR = {
    "dnorm": "u, 3 * u",
    "dt": "u, 3 * u, 4",
    "dlogis": "u, 3 * u",
    "ddexp": "u, 3 * u",
    "dunif": "-u, 3 * u",
    "dbeta": "u, 3 * u",
    "dgamma": "u, 0.3 * u",
    "dexp": "u",
    "dchisqr": "3 * u",
    "dlnorm": "u, 3 * u",
    "dweib": "u, 0.3 * u",
    "dpar": "u, 0.3 * u",
    "dbern": "u / 7",
    "dbin": "u / 7, 12",
    "dpois": "u",
    "dnegbin": "u / 7, 2.5",
    "dcat": "u * w",
    "dhyper": "7, 3, 5, u",
    "dnormmix": "u * w, w / u, u + w",
}
MULTIVARIATE = {
    "dmulti": "u * w, 9",
    "ddirch": "u * w",
    "dmnorm": "u * w, u * S",
    "dmnorm.vcov": "u * w, u * S",
    "dmt": "u * w, u * S, 5",
    "dwish": "u * S, 5",
}
DATA = {"w": [1, 2, 4], "S": [[2, 0.5, 0.2], [0.5, 1, -0.3], [0.2, -0.3, 3]]}


def model_text(name, bounds=""):
    row = DISTRIBUTIONS[ALIASES.get(name, name)]
    law = f"{name}({(SCALAR | MULTIVARIATE)[ALIASES.get(name, name)]}) {bounds}"
    axes = ", 1:3" * row.rank
    alone = f"x[{axes[2:]}]" if axes else "x"
    return (
        f"model {{ u ~ dunif(1.5, 2.5); {alone} ~ {law}; for (i in 1:2) {{ y[i{axes}] ~ {law} }} }}"
    )


def test_every_row_has_a_case():
    assert set(SCALAR | MULTIVARIATE) == set(DISTRIBUTIONS)


@needs_jags
@pytest.mark.parametrize("name", [*DISTRIBUTIONS, *ALIASES])
def test_density_is_that_of_real_jags(name):
    assert_same_density(model_text(name), DATA)


@needs_jags
def test_central_hypergeometric_is_that_of_real_jags():
    text = "model { N ~ dunif(50, 900); y ~ dhyper(20, round(N), 30, 1); new ~ dhyper(4, 5, 3, 1) }"
    assert_same_density(text, {"y": 4}, monitor=["N", "new"])


@needs_jags
@pytest.mark.parametrize(
    ("name", "bounds"),
    [(name, "T(0.2, 0.9)") for name in ("dbeta", "dnorm", "dlogis", "dexp")]
    + [(name, "T(u, )") for name in ("dnorm", "dt", "ddexp", "dweib", "dpar", "dchisqr")]
    + [(name, "T(, 4)") for name in ("dgamma", "dlnorm", "dpar", "dpois")]
    + [(name, "T(2, 5)") for name in ("dbin", "dpois", "dnegbin")]
    + [("dgamma", "T(0, )"), ("dpois", "T(1, )")],
)
def test_truncated_density_is_that_of_real_jags(name, bounds):
    assert_same_density(model_text(name, bounds), DATA)


@pytest.mark.parametrize(("law", "lower"), [("dgamma(2, 1)", 0), ("dpar(2, 3)", 3)])
def test_a_variable_cut_above_still_keeps_to_its_support(law, lower):
    model = from_jags(f"model {{ x ~ {law} T(, 5) }}")
    (x,) = model.replace_rvs_by_values([model["x"]])
    assert x.eval({model.value_vars[0]: -40.0}) == pytest.approx(lower)
    assert x.eval({model.value_vars[0]: 40.0}) == pytest.approx(5)


def test_dnorm_takes_a_precision():
    model = from_jags("model { x ~ dnorm(1, 0.01) }", inits={"x": 7})
    assert log_density(model) == pytest.approx(stats.norm(1, 10).logpdf(7))


@pytest.mark.parametrize(("law", "log_survival"), [("dexp(r)", -900), ("dweib(2, r)", -270_000)])
def test_censoring_far_in_the_tail_keeps_its_accuracy(law, log_survival):
    text = f"model {{ r ~ dunif(0, 10); t ~ {law}; late ~ dinterval(t, 300) }}"
    model = from_jags(text, {"late": 1}, inits={"r": 3})
    assert [variable.name for variable in model.free_RVs] == ["r"]
    assert log_density(model) == pytest.approx(log_survival - np.log(10))
