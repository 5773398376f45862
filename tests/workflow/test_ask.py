from dataclasses import replace
from math import isnan

import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.core.layout import Layout, Variable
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
    assert question.values(lambda name: np.array([values[name]])).all()


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("rat > 1", "did you mean 'rate'"),
        ("rate", "write a comparison"),
        ("rate >", "write a comparison"),
        ("1 > 0", "names no parameter"),
        ("rate > open('made', 'w')", "no parameter named 'open'"),
        ("rate.real > 1", "no parameter"),
        ("rate > " + "-" * 400 + "1", "longer than"),
    ],
)
def test_refusals(rate, question, message):
    with pytest.raises(bc.InputError, match=message):
        rate.ask(question)


@pytest.mark.parametrize("question", ["rate == 0", "rate > 1 and 2 == 1 / rate"])
def test_equality_of_a_continuous_parameter_is_refused_before_the_fit(command, question):
    for more in ((), ("--by", "site")):
        words = "rate", "rows.csv", "--waits", "wait", *more, "--ask", question
        status, printed, error = command(*words)
        assert (status, printed, "ask about a range" in error) == (2, "", True)


@pytest.fixture(scope="module")
def mixed_kinds(rate):
    """Independent draws of discrete and derived quantities, each held for three steps."""
    rng = np.random.default_rng(1)
    x, k = rng.normal(1, 1, (4, 3000)), rng.binomial(1, 0.3, (4, 3000))
    columns = {"x": x, "k": k, "half": k + 0.5, "slab": k * x, "twice": 2 * x}
    columns |= {"root": np.sqrt(np.where(x > 0, x, np.nan)), "never": x * np.nan}
    layout = Layout([Variable(name, continuous=name == "x") for name in columns])
    draws = replace(rate.draws, values=np.stack(list(columns.values()), -1).repeat(3, axis=1))
    return replace(rate, layout=layout, draws=draws, mcmc={}, reference=None)


@pytest.mark.parametrize(
    ("question", "exact"),
    [("k == 1", 0.3), ("k == 7", 0), ("half == 2.5", 0), ("slab == 0", 0.7), ("k * x == 0", 0.7)],
)
def test_equality_is_answered_where_it_can_have_probability(mixed_kinds, question, exact):
    answer = mixed_kinds.ask(question)
    assert abs(answer.probability - exact) < 4.5 * answer.mcse < 0.03


@pytest.mark.parametrize("question", ["twice == 0", "x == k", "root == 1"])
def test_equality_is_refused_once_the_draws_show_a_continuous_quantity(mixed_kinds, question):
    with pytest.raises(bc.InputError, match="ask about a range"):
        mixed_kinds.ask(question)


@pytest.mark.parametrize(
    ("question", "exact", "undefined"),
    [
        ("root > 1", 0.5 / stats.norm.cdf(1), stats.norm.sf(1)),
        ("log(x) > 0", 0.5 / stats.norm.cdf(1), stats.norm.sf(1)),
        ("x > 0 and root > 1", 0.5, 0),
        ("x < 0 or root > 1", 0.5 + stats.norm.sf(1), 0),
    ],
)
def test_undefined_draws_are_not_counted_as_false(mixed_kinds, question, exact, undefined):
    answer = mixed_kinds.ask(question)
    assert abs(answer.probability - exact) < 4.5 * answer.mcse < 0.03
    assert answer.undefined == pytest.approx(undefined, abs=0.015)
    assert ("undefined in 1" in mixed_kinds.asking(question).extras[0].text) == bool(undefined)


def test_the_reference_leaves_out_what_is_undefined_too(rate):
    answer = rate.ask("log(rate - 1.5) > log(0.2)")
    assert answer.reference == pytest.approx(RATE.sf(1.7) / RATE.sf(1.5), abs=0.003)


def test_a_question_that_is_never_defined_has_no_answer(mixed_kinds):
    assert "has no answer" in mixed_kinds.asking("never > 0").extras[0].text
