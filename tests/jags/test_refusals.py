import re

import pytest

from bayescheck.core.errors import InputError
from bayescheck.jags import from_jags

pytestmark = pytest.mark.usefixtures("uncompiled")

DATA = {"y": [1, 2.5, None], "M": [[1, 2], [3, 4]], "k": [2, 1]}
# The statements, in which @ marks where the error must point, and a part of the message.
CASES = [
    ("a ~ dnorm(0, 1@]", "unexpected ']'"),
    ("a <- 1 < 2 @< 3", "unexpected '<'"),
    ("a <- @$", "unexpected '$'"),
    ("a ~ @dnrom(0, 1)", "did you mean 'dnorm'"),
    ("a ~ @dnt(1, 2, 3)", "dnt is not supported"),
    ("a ~ @dnorm(0)", "write dnorm(mean, precision)"),
    ("a <- @eval(1)", "no function named 'eval'"),
    ("a <- @exp(1, 2)", "exp takes 1 argument"),
    ("@sqrt(a) <- 1", "sqrt is not a link function"),
    ("m ~ dnorm(0, 1); a ~ dnorm(m, 1) @I(0, )", "I(,) is ambiguous"),
    ("a[1:2] ~ ddirch(k) @T(0, )", "ddirch cannot be truncated"),
    ("a ~ dcat(k) @T(1, 2)", "dcat cannot be truncated"),
    ("@a ~ dnorm(b, 1); b ~ dnorm(a, 1)", "a is in a cycle"),
    ("@a <- b; b <- a", "cycle"),
    ("for (i in 1:2) { @a[i] <- a[3 - i] }", "a[1] is in a cycle"),
    ("a ~ dnorm(0, 1); @a <- 2", "a is defined twice"),
    ("for (i in 1:2) { @a ~ dnorm(i, 1) }", "a is defined twice"),
    ("@y[1] <- 2", "y[1] is defined with <-"),
    ("for (i in 1:4) { y[@i] ~ dnorm(0, 1) }", "index 4 is out of the range 1:3"),
    ("a ~ dnorm(y[@k[2] - 1], 1)", "index 0 is out of the range 1:3"),
    ("z ~ dcat(c(1, 1, 1)); a ~ dnorm(@k[z], 1)", "index 3 can be drawn"),
    ("a ~ dnorm(k[@y[2]], 1)", "y[2] is 2.5, not a whole number"),
    ("a ~ dnorm(@M[1], 1)", "M has 2 dimensions"),
    ("a ~ dnorm(@y[3], 1)", "y[3] has no value"),
    ("a ~ dnorm(@b, 1)", "b is not in the data"),
    ("c <- 2 * b; b <- 2 * @d", "d is not in the data"),
    ("for (i in 1:@N) { a[i] ~ dnorm(0, 1) }", "N is not in the data"),
    ("n ~ dpois(2); for (i in 1:@n) { a[i] ~ dnorm(0, 1) }", "n must be fixed by the data"),
    ("n ~ dcat(k); a[@n] ~ dnorm(0, 1)", "n must be fixed by the data"),
    ("a ~ dnorm(@k, 1)", "expected a scalar"),
    ("@a[1:2] ~ dnorm(0, 1)", "a[1:2] is an array of size 2, but is given a scalar"),
    ("a <- @k + y", "cannot combine"),
    ("a <- sum(k[@2:1])", "the range 2:1 is empty"),
    ("a ~ dnorm(0, @-1)", "the precision of dnorm must be positive, not -1"),
    ("a[1:2] ~ dmnorm(k, @M)", "symmetric and positive definite"),
    ("a ~ @dunif(1, 0)", "leaves no value"),
    ("a ~ dexp(1); y[2] ~ @dpois(a)", "y[2] is 2.5, which dpois(a) cannot produce"),
    ("p ~ dbeta(1, 1); k[1] ~ @dbin(p, 1)", "k[1] is 2, which dbin(p, 1) cannot produce"),
    ("p[1:2] ~ ddirch(c(1, 1)); k ~ @dmulti(p, 5)", "cannot produce"),
    ("y[1] ~ @dinterval(0, 5)", "y[1] is 1, which dinterval(0, 5) cannot produce"),
    ("@y ~ ddirch(c(1, 1, 1))", "observed whole or not at all"),
    ("n[1:2] ~ @dmulti(k, 5); y[1] ~ dpois(n[1])", "an unobserved dmulti"),
    ("for (i in @1:1e12) { a[i] ~ dexp(1) }", "the limit is"),
    ("n ~ dunif(2, 9); k[1] ~ dbin(0.5, @n)", "must be a whole number: write round(n)"),
    ("a ~ dexp(1); b <- interp.lin(a, @k, k)", "the points k must increase"),
    ("a ~ dexp(1); b <- @sd(a)", "expected a vector"),
    ("a ~ dexp(1); y[1] ~ @dbeta(2, a)", "y[1] is 1, which dbeta(2, a) cannot produce"),
    ("a ~ dnegbin(@0, 2)", "must be above 0"),
    ("n ~ dbin(0.5, 1); k[1] ~ @dbin(0.5, n)", "found no start at which k[1] is possible"),
]


@pytest.mark.parametrize(("statements", "message"), CASES)
def test_a_refusal_says_what_and_where(statements, message):
    with pytest.raises(InputError) as refusal:
        from_jags(f"model {{\n{statements.replace('@', '')}\n}}", DATA)
    assert str(refusal.value).startswith(f"line 2, column {statements.index('@') + 1}: ")
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("model { a ~ dexp(1)", {}, "ends too soon"),
        ("", {}, "line 1, column 1"),
        ("model { a <- 1 }", {}, "nothing to sample"),
        ("data { a ~ dexp(1) T(1, ) } model { b ~ dexp(a) }", {}, "cannot truncate"),
        ("data { a ~ dexp(-1) } model { b ~ dexp(a) }", {}, "must be positive"),
        (
            "model { a ~ dexp(1); b ~ dexp(1); s ~ dsum(a, b) }",
            {"data": {"s": 2}},
            "continuous unknowns",
        ),
        ("model { a ~ dexp(1); r ~ dround(a, 1) }", {"data": {"r": 0.25}}, "cannot produce"),
        ("var k[3]; model { b ~ dcat(k) }", {"data": DATA}, "the data gives an array of size 2"),
        ("model { rate ~ dexp(1) }", {"monitor": ["rat"]}, "did you mean 'rate'"),
        ("model { a ~ dexp(1) }", {"monitor": ["a[2]"]}, "cannot monitor a[2]"),
        ("model { a ~ dexp(1) }", {"inits": {"a": -1}}, "a cannot start at -1"),
        ("model { a ~ dexp(1) }", {"inits": {"a": [1, 2]}}, "size 2, not a scalar"),
    ],
)
def test_other_refusals(text, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        from_jags(text, **options)
