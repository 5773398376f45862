import numpy as np
import pytest
from jags.oracle import at_start, needs_jags

from bayescheck.jags import from_jags
from bayescheck.jags.functions import FUNCTIONS, STRUCTURAL
from bayescheck.jags.syntax import Call, parse, walk
from benchmarks.real_jags import run_jags

pytestmark = pytest.mark.usefixtures("uncompiled")

# p is a probability, v a vector, and M a symmetric positive definite matrix; A is 2 x 3.
UNARY = (
    "abs arccos arcsin arcsinh arctan arctanh acos asin asinh atan cos cosh exp log sin sinh sqrt "
    "tan tanh ilogit logit icloglog cloglog phi probit loggam logfact"
)
GROUPS = {
    "unary": [f"{name}(p)" for name in UNARY.split()] + ["arccosh(1 + p)", "acosh(1 + p)"],
    "rounding": [
        *(f"round({x} + 0 * p)" for x in (-3.5, -2.5, 2.5, 3.5)),
        "round(9 * p)",
        "trunc(-9 * p)",
        "step(p - p)",
        "step(-p)",
        "dround(9 * p, 1)",
        "dsum(p, 2, p)",
    ],
    "precedence": ["-p^2", "2^-p", "2^p^2", "1 - p - 2", "8 / p / 2", "pow(p, 2) + 3 * p", "p**3"],
    "logic": [
        *(f"p {operator} 0.3" for operator in (">", ">=", "<", "<=", "==", "!=")),
        *["equals(p, p)", "p && 0 || p", "ifelse(p > 0.3, p, -1)", "0 * log(p - p)"],
        "(p > 0) + (p > 0)",
    ],
    "reductions": [
        *(f"{name}(v)" for name in ("sum", "prod", "mean", "sd", "max", "min", "length")),
        *["sum(M, v, 2)", "max(v, p, 0.1)", "min(p, 0.3)", "inprod(v, A[2, ])", "sum(1:3 + 1)"],
    ],
    "vectors": [
        *["sort(-v)", "rank(v)", "order(v)", "c(p, v, 1)", "c(p * A)", "v * v + p"],
        *["rep(v, 2)", "rep(v, c(2, 0, 1))", "rep(p, 3)", "v[c(3, 1)]", "dim(A)"],
        *["interp.lin(p, c(-1, 0.1, 2), v)", "interp.lin(5, c(-1, 0.1, 2), v)"],
        "dinterval(p, c(0.1, 0.25, 0.9))",
    ],
    "matrices": [
        *[
            "M %*% v",
            "v %*% M",
            "v %*% M %*% v",
            "A %*% M",
            "t(A %*% M)",
            "inverse(M)",
            "logdet(M)",
        ],
        *["M[2:3, c(1, 3)]", "2 * t(v) %*% v"],
    ],
    "distributions": [
        *["dnorm(1, p, 4)", "pnorm(1, p, 4)", "qnorm(p, 1, 4)", "pgamma(1, 2, p)", "qexp(p, 3)"],
        *["logdensity.pois(2, p)", "pbin(2, p, 7)", "logdensity.mnorm(v, 2 * v, M)"],
    ],
}
DATA = {"A": [[1, 2, 3], [5, 7, 11]], "S": [[2, 0.5, 0.2], [0.5, 1, -0.3], [0.2, -0.3, 3]]}


def model_text(expressions):
    lines = [f"out{number} <- {text}" for number, text in enumerate(expressions)]
    start = "p ~ dunif(0.2, 0.8); other ~ dnorm(0, 1); v <- c(3, p, 2); M <- S * p"
    return "\n".join(["model {", start, *lines, "}"])


def test_every_function_has_a_case():
    program = parse(model_text([text for group in GROUPS.values() for text in group]))
    used = {part.name for r in program.model for part in walk(r.value) if isinstance(part, Call)}
    own = {name for name, f in FUNCTIONS.items() if not hasattr(f.apply, "func")} | set(STRUCTURAL)
    assert own - used == {"!", "atanh", "padded :", "inside :"}  # which JAGS 4.3 does not parse


@needs_jags
@pytest.mark.parametrize("known", [True, False], ids=["numpy", "pytensor"])
@pytest.mark.parametrize("group", GROUPS)
def test_values_are_those_of_real_jags(group, known):
    text, data = model_text(GROUPS[group]), DATA | ({"p": 0.37} if known else {})
    names = [f"out{number}" for number in range(len(GROUPS[group]))]
    draws, state = run_jags(text, data, names)
    model = from_jags(text, data, inits=state, monitor=[*names, "other"])
    for name, expression in zip(names, GROUPS[group], strict=True):
        expected = [x[0] for label, x in draws.items() if label.split("[")[0] == name]
        found = np.ravel(at_start(model, name), order="F")
        assert found == pytest.approx(expected, rel=1e-5), expression


def test_what_the_manual_has_and_real_programs_lack():
    text = "model { for (i in 1:3) { v[i] ~ dnorm(0, 1) }; out <- c(!v, !v[1] > 2, v[order(v)]) }"
    model = from_jags(text, inits={"v": [1, 0, -2]}, monitor="out")
    assert at_start(model, "out").tolist() == [0, 1, 0, 1, -2, 0, 1]
