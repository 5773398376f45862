from math import isnan

import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.workflow.question import parse_question

RATE = stats.gamma(104, scale=1 / 66.09)


@pytest.fixture(scope="module")
def rate():
    return bc.fit(bc.Rate(events=100, total_time=63.09, prior="gamma(shape=4, rate=3)"), seed=1)


@pytest.mark.parametrize(
    ("question", "exact"),
    [
        ("rate > 1.5", RATE.sf(1.5)),
        ("3/2 ≥ rate", RATE.cdf(1.5)),
        ("1.4 < rate <= 1.7", RATE.cdf(1.7) - RATE.cdf(1.4)),
        ("rate < 1.4 or rate > 1.7", RATE.cdf(1.4) + RATE.sf(1.7)),
        ("mean_wait > 0.6", RATE.cdf(1 / 0.6)),
    ],
)
def test_exact_and_sampled_answers(rate, question, exact):
    answer = rate.ask(question)
    assert answer.exact == pytest.approx(exact)
    assert abs(answer.probability - exact) < 4 * answer.mcse < 0.03


def test_what_no_draw_reaches_gets_a_bound(rate):
    assert "is below 0.000" in str(rate.ask("rate > 2.6"))
    assert rate.ask("rate > 2.6").exact == pytest.approx(RATE.sf(2.6), rel=1e-6)


def test_a_joint_question_is_checked_against_the_reference(fits):
    answer = fits["mixed"].ask("1|site[site 0] - 1|site[site 1] > -sd(site) / 2 and exp(x) > 2.7")
    assert isnan(answer.exact)
    assert abs(answer.probability - answer.reference) <= 4 * 2**0.5 * answer.mcse


def test_names_that_contain_one_another():
    values = {"x": 1, "x:z": 2, "I(x > 0)": 3, "e": 4}
    question = parse_question("x < x:z < I(x > 0) < e < 1e1", list(values))
    assert question.holds(lambda name: np.array([values[name]])).all()


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("rat > 1", "did you mean 'rate'"),
        ("rate", "write a comparison"),
        ("rate >", "write a comparison"),
        ("1 > 0", "names no parameter"),
        ("rate > open('made', 'w')", "no parameter named 'open'"),
        ("rate.real > 1", "no parameter"),
        ("rate > 9**9**9", "write a comparison"),
        ("rate > " + "-" * 400 + "1", "longer than"),
    ],
)
def test_refusals(rate, question, message):
    with pytest.raises(bc.InputError, match=message):
        rate.ask(question)
