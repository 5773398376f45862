"""Our model, evaluated at the points that real JAGS visits."""

import shutil

import numpy as np
import pytest

from bayescheck.jags import from_jags
from bayescheck.models.program import hints_of
from bayescheck.models.views import view
from benchmarks.real_jags import run_jags

needs_jags = pytest.mark.skipif(
    not shutil.which("jags"), reason="the jags program is not installed (apt install jags)"
)


def jags_log_density(text, data, state):
    """With every unknown given as data, the deviance is -2 times the joint log density."""
    everything = dict(data)
    for name, value in state.items():
        given = np.asarray(data.get(name, value), dtype=float).reshape(value.shape)
        everything[name] = np.where(np.isnan(given), value, given)
    return -run_jags(text, everything, ["deviance"])[0]["deviance"][0] / 2


def started(model):
    return view(model, initial=hints_of(model).initial)


def log_density(model):
    """At the model's initial values, in its own units."""
    return float(model.compile_logp(jacobian=False)(started(model).initial_point()))


def at_start(model, name):
    (value,) = model.replace_rvs_by_values([model[name]])
    evaluate = model.compile_fn(value, inputs=model.value_vars, on_unused_input="ignore")
    return evaluate(started(model).initial_point())


def assert_same_density(text, data, inits=None, monitor=None):
    """The joint log density is JAGS's, constant included, and has a finite gradient."""
    state = run_jags(text, data, [], inits=inits)[1]
    model = from_jags(text, data, inits=state, monitor=monitor)
    expected = jags_log_density(text, data, state)
    assert log_density(model) == pytest.approx(expected, rel=1e-5, abs=1e-5)  # JAGS prints 6 digits
    if model.continuous_value_vars:
        assert np.isfinite(model.compile_dlogp()(started(model).initial_point())).all()
    assert np.isfinite(log_density(from_jags(text, data))), "our own start is impossible"


def assert_same_posterior(ours, theirs):
    """Means and variances of draws (chain, draw) agree within four Monte Carlo errors."""
    from arviz_stats.base import array_stats

    for label, one in ours.items():
        other = theirs[label].reshape(2, -1)
        centre = other.mean()
        for a, b in [(one, other), ((one - centre) ** 2, (other - centre) ** 2)]:
            error = np.hypot(array_stats.mcse(a), array_stats.mcse(b))
            assert abs(a.mean() - b.mean()) < 4 * error, label
        assert array_stats.mcse(one) < 0.05 * other.std(), f"too few draws to judge {label}"
