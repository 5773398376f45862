import numpy as np
import pytest
from jags.examples import EXAMPLES
from jags.oracle import assert_same_density, at_start, log_density, needs_jags
from pytensor.graph import ancestors
from scipy import stats

from bayescheck.jags import from_jags

pytestmark = pytest.mark.usefixtures("uncompiled")


@needs_jags
@pytest.mark.parametrize("name", EXAMPLES)
def test_joint_density_is_that_of_real_jags(name):
    monitor = ["r", "t", "n"] if name == "censoring" else None
    assert_same_density(*EXAMPLES[name], monitor=monitor)


def names(variables):
    return {variable.name for variable in variables}


def test_labels_are_summed_out_unless_monitored():
    text, data = EXAMPLES["mixture"]
    point = {"w": np.array([0.2, 0.3, 0.5]), "m": np.array([0.0, 1.0, 3.0])}
    model = from_jags(text, data, inits=point, monitor=["w", "m"])
    assert names(model.free_RVs) == {"w", "m"}
    joint = point["w"] * stats.norm(point["m"], [1, 2**-0.5, 3**-0.5]).pdf(np.c_[data["y"]])
    allowed = np.isnan(np.c_[data["z"]]) | (np.c_[data["z"]] == [1, 2, 3])
    prior = (
        stats.dirichlet([1, 2, 3]).logpdf(point["w"])
        + stats.norm([1, 2, 3]).logpdf(point["m"]).sum()
    )
    assert log_density(model) == pytest.approx(prior + np.log((joint * allowed).sum(1)).sum())


def test_labels_that_share_an_observation_stay_in_the_chain():
    model = from_jags(*EXAMPLES["variable selection"], monitor="b")
    assert names(model.discrete_value_vars) == {"on"}


def test_predictions_are_built_only_when_monitored():
    text, data = EXAMPLES["hierarchy"]
    assert from_jags(text, data).bayescheck.predicted == ["again"]
    assert names(from_jags(text, data, monitor="m").free_RVs) == {"m", "t", "a"}


def test_default_monitors_are_the_unknown_elements_and_scalars():
    model = from_jags(*EXAMPLES["any order"])
    assert set(model.bayescheck.monitor) == {"mu.all", "s", "tau_y"}
    assert from_jags(*EXAMPLES["ordered by sort"][:2]).bayescheck.monitor == ["c"]
    model = from_jags(*EXAMPLES["pieces"])
    assert [model.coords[dim] for dim in model.named_vars_to_dims["a"]] == [(2, 3, 6)]


def test_elements_and_the_deviance_can_be_monitored():
    text = """model { m ~ dnorm(0, 1)
    for (i in 1:3) { y[i] ~ dnorm(m, 1); for (j in 1:3) { b[i, j] <- m * i + j } } }"""
    monitor = ["b[3, 1]", "b[2, 1:2]", "deviance"]
    model = from_jags(text, {"y": [1, 2, 4]}, inits={"m": 10}, monitor=monitor)
    np.testing.assert_array_equal(at_start(model, "b"), [[21, 22], [31, np.nan]])
    assert at_start(model, "deviance") == pytest.approx(-2 * stats.norm(10).logpdf([1, 2, 4]).sum())


def test_priors_are_restated_in_plain_words():
    text = """model { for (k in 1:2) { b[k] ~ dnorm(0, 0.01) }
    s ~ dt(0, pow(scale, -2), 1) T(0,); x ~ dnorm(b[1], s); for (i in 1:2) { y[i] ~ dexp(s) } }"""
    hints = from_jags(text, {"scale": 5, "y": [1, None]}, inits={"sigma": 1}).bayescheck
    assert dict(hints.priors) == {
        "b[k]": "dnorm(0, 0.01): normal with mean 0 and sd 10",
        "s": "dt(0, pow(scale, -2), 1) T(0,): Student t with centre 0, scale 5 and degrees of "
        "freedom 1, truncated to at least 0",
        "x": "dnorm(b[1], s): normal with mean b[1] and sd 1/sqrt(s)",
    }
    assert hints.notes == [
        "Missing from the data, and treated as unknown: 1 value of y.",
        "Initial values for no unknown node were ignored: sigma.",
    ]


@pytest.mark.parametrize("law", ["dgamma(0.001, 0.001)", "dgamma(1, 1.0E-4)", "dexp(0.001)"])
def test_vague_priors_start_at_one(law):
    assert at_start(from_jags(f"model {{ x ~ {law} }}"), "x") == pytest.approx(1)


def test_the_graph_does_not_grow_with_the_rows():
    text = """model { x[1] ~ dnorm(0, 1); h[1] <- 0; for (j in 1:5) { a[j] ~ dnorm(0, 1) }
    for (i in 2:N) { x[i] ~ dnorm(x[i - 1], 1); h[i] <- h[i - 1] / 2 + x[i] - mean(x)
    z[i] ~ dbern(0.5); y[i] ~ dnorm(a[g[i]] + h[i] * z[i], 1) } }"""

    def size(rows):
        data = {"N": rows, "y": np.arange(rows), "g": np.arange(rows) % 5 + 1}
        model = from_jags(text, data, monitor="a")
        return sum(v.owner is not None for v in ancestors(model.basic_RVs + model.potentials))

    assert size(200) == size(20_000)


def test_plain_slices_need_no_index_arrays():
    text = """model { for (i in 1:N) { x[i] ~ dnorm(0, 1) }
    for (i in 2:N) { y[i] ~ dnorm(x[i] - x[i - 1], 1) } }"""
    model = from_jags(text, {"N": 300, "y": np.arange(300)})
    assert [data.get_value().tolist() for data in model.data_vars] == [list(range(1, 300))]
