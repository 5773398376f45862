import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jags.examples import EXAMPLES

from bayescheck.core.errors import InputError
from bayescheck.jags import from_jags
from bayescheck.jags.syntax import Call, Name, Number, Span, parse

NOWHERE = Span("", 0, 0)
# For each operator: its precedence, and the least precedence that needs no brackets on each side.
INFIX = {"||": (1, 1, 2), "&&": (2, 2, 3), "%*%": (7, 7, 8), ":": (8, 9, 9), "^": (10, 11, 9)}
INFIX |= dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], (4, 5, 5))
INFIX |= dict.fromkeys("+-", (5, 5, 6)) | dict.fromkeys("*/", (6, 6, 7))
PREFIX = {"!": 3, "unary -": 9}

words = st.sampled_from(["x", "T", "I", "a.b_2", "data1", "models", "format", "inner", "e"])
gaps = st.sampled_from([" ", "\n", "\t", "\r\n", " # a comment ) \n", " /* ] \n */ "])


def grow(inner):
    def call(name, *arguments):
        return Call(name, arguments, NOWHERE)

    indices = st.lists(st.none() | inner, min_size=1, max_size=3).map(tuple)
    return st.one_of(
        st.builds(call, st.sampled_from(sorted(INFIX)), inner, inner),
        st.builds(call, st.sampled_from([*PREFIX, "exp"]), inner),
        st.builds(Name, words, indices, st.just(NOWHERE)),
    )


expressions = st.recursive(
    st.builds(Number, st.floats(0, 1e300), st.just(NOWHERE))
    | st.builds(Name, words, st.just(()), st.just(NOWHERE)),
    grow,
    max_leaves=10,
)


def tokens(expression, least=0):
    """An expression's text with only the brackets that the manual's precedence requires."""
    match expression:
        case Number(value):
            return [repr(value)]
        case Name(name, indices):
            inside = [t for index in indices for t in [",", *(tokens(index) if index else [])]]
            return [name, "[", *inside[1:], "]"] if indices else [name]
        case Call(name, (left, right)):
            own, on_left, on_right = INFIX[name]
            text = [*tokens(left, on_left), name, *tokens(right, on_right)]
        case Call(name, (argument,)) if name in PREFIX:
            own, text = PREFIX[name], [name[-1], *tokens(argument, PREFIX[name])]
        case Call(name, (argument,)):
            return [name, "(", *tokens(argument), ")"]
    return text if own >= least else ["(", *text, ")"]


@settings(max_examples=200)
@given(expressions, gaps, words)
def test_expressions_survive_printing_and_parsing(expression, gap, following):
    text = gap.join(["model", "{", "y", "<-", *tokens(expression), following, "~", "d()", "}"])
    first, second = parse(text).model
    assert (first.value, second.target.name) == (expression, following)


def test_a_node_named_t_may_follow_a_distribution():
    first, second, third = parse("model { a ~ d(1) T (0, ) b ~ d(1)\nT[1] <- 2 }").model
    assert (first.bounds.letter, second.bounds, third.target.name) == ("T", None, "T")


@pytest.mark.usefixtures("uncompiled")
@settings(max_examples=300)
@given(
    st.sampled_from(sorted(EXAMPLES)),
    st.randoms(use_true_random=True),
    st.sampled_from(["", *"0127,:-yit", "[1]", "[]", "0.5", "1:2", "[i]", "T(0,)"]),
)
def test_a_damaged_model_is_translated_or_refused_and_never_crashes(name, random, patch):
    text, data, *_ = EXAMPLES[name]
    at = random.randrange(len(text))
    with contextlib.suppress(InputError):
        model = from_jags(text[:at] + patch + text[at + random.randrange(2) :], data)
        assert model.free_RVs
