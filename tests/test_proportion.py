import numpy as np
import pytest
from helpers import assert_mean_near
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import bayescheck as bc


@pytest.mark.parametrize("sampler", ["metropolis", pytest.param("nuts", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("prior", "posterior"),
    [((5, 5), (22, 12)), ((10, 3), (27, 10)), ((3, 10), (20, 17)), ((100, 30), (117, 37))],
)
def test_seventeen_of_twenty_four(prior, posterior, sampler):
    problem = bc.Proportion(successes=17, out_of=24, prior=bc.Beta(*prior))
    assert problem.posterior == bc.Beta(*posterior)
    fit = bc.fit(problem, sampler=sampler, seed=1)
    assert fit.verdict == "verified"
    assert_mean_near(fit, "proportion", posterior[0] / sum(posterior))


@given(st.integers(0, 30), st.integers(0, 30), st.floats(1, 20), st.floats(1, 20))
def test_the_closed_form_agrees_with_a_bayes_table(successes, failures, a, b):
    trials = successes + failures
    problem = bc.Proportion(successes=successes, out_of=trials, prior=bc.Beta(a, b))
    values = (np.arange(4000) + 0.5) / 4000
    table = problem.grid(values)
    assert table["likelihood"].to_numpy() == approx(stats.binom.pmf(successes, trials, values))
    assert values @ table["posterior"] == approx(problem.posterior.mean, rel=1e-3)


def test_all_successes_and_one_row():
    assert bc.Proportion(outcome=[1] * 40).posterior == bc.Beta(41, 1)
    assert bc.Proportion(outcome=[12], trials=[20]).posterior == bc.Beta(13, 9)


@pytest.mark.parametrize(
    ("outcome", "level"),
    [([True, False, True], "true"), (["Yes", "No", "Yes"], "yes"), ([" yes ", "NO", "Yes"], "yes")],
)
def test_spellings_of_yes(outcome, level):
    problem = bc.Proportion(outcome=outcome)
    assert problem.posterior == bc.Beta(3, 2)
    assert f"{level} counts as a success" in " ".join(problem.description.facts).lower()


@pytest.mark.parametrize("outcome", [[1, 2, 2], ["alive", "dead", "dead"]])
def test_other_codings_ask_which_level_is_a_success(outcome):
    with pytest.raises(bc.InputError, match="success="):
        bc.Proportion(outcome=outcome)
    assert bc.Proportion(outcome=outcome, success=str(outcome[1])).posterior == bc.Beta(3, 2)


@pytest.mark.parametrize("prior", [None, "beta(0.5, 0.5)", "beta(0.01, 0.01)"])
@pytest.mark.parametrize("successes", [0, 10])
def test_none_or_all(successes, prior):
    fit = bc.fit(bc.Proportion(successes=successes, out_of=10, prior=prior), seed=1)
    assert fit.verdict == "verified"


def test_successes_cannot_exceed_trials():
    with pytest.raises(bc.InputError, match=r"row 2.*cannot exceed"):
        bc.Proportion(outcome=[1, 5], trials=[4, 4])
    with pytest.raises(bc.InputError, match="exceeds out_of=4"):
        bc.Proportion(successes=5, out_of=4)


@pytest.mark.parametrize(("prior", "passed"), [("beta(1, 1)", True), ("beta(100, 900)", False)])
def test_the_total_fails_its_check_under_a_prior_that_contradicts_it(prior, passed):
    (check,) = bc.fit(bc.Proportion(successes=17, out_of=24, prior=prior), seed=1).checks
    assert check.passed == passed
