"""Functions and distributions at zero, at infinity, at ties and where they saturate."""

import re

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from jags.oracle import needs_jags
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.compile.mode import Mode
from pytensor.graph import rewrite_graph, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from scipy import special, stats

from bayescheck.jags import from_jags
from bayescheck.jags.data import numeric, open_data
from bayescheck.jags.syntax import parse
from bayescheck.jags.unroll import unroll
from benchmarks.real_jags import run_jags

pytestmark = pytest.mark.usefixtures("uncompiled")

# A sampler's rewrites of the graph, without the time that compiling takes.
REWRITTEN = Mode(linker="py", optimizer="fast_run").excluding("fusion")
U = 0.75  # the value of the unknown u
DATA = {"zero": 0, "k": [0, 1, 3], "tenth": 0.1, "big": 1000, "U": U}

# Each is the mean of a normal. It is tried with u unknown, and with u given as data.
VALUES = {
    "zero times anything": [
        *["zero * log(zero * u)", "log(zero) * zero * u", "zero * (u + u * log(zero))"],
        *["step(-u) * exp(big * 2 * u)", "(u < 0) * (u / (u > 0) - log(zero))"],
        *["sum(k * (log(k) - log(u)))", "sum(k * log(k / u))"],
    ],
    "powers of zero": [
        *["pow(zero, u)", "sum(pow(k / u, u))", "pow(zero * u, zero)", "sum(sqrt(k * u))"],
        *["pow(max(zero, u - 1), 0.5)", "sqrt(u^2 - u * u + zero)", "sd(k * zero * u + u)"],
        *["sum(pow(u - U, k))", "(-u)^3", "sqrt((-u)^2)", "pow(pow(-u, 2), 0.5)"],
        *["pow(pow(-u, -2), -0.5)", "log((-u) * (-u))", "log(pow(-u, 2))", "exp(log(k[2] * u))"],
    ],
    "infinity": [
        *["1 / (1 + exp(u * (log(zero) - u)))", "u / (1 + exp(-u * log(zero)))"],
        *["ilogit(u * log(zero))", "phi(u * log(zero))", "icloglog(u + u * log(zero))"],
        *["exp(inprod(c(u, u, 1), log(k)))", "max(u * log(k))", "min(u, -log(zero))"],
        *["sum(ifelse(k > 0, u * log(k), u))", "tanh(u * log(zero))", "arctan(log(zero * u))"],
        *["ilogit(u * logit(zero * u))", "phi(u * probit(zero * u))", "prod(k * u) + prod(k + u)"],
        *["icloglog(u * cloglog(zero * u))", "interp.lin(log(zero * u), k, k + u)"],
    ],
    "ends of a domain": [
        *["arcsin(min(1, 2 * u))", "arccos(max(-1, -2 * u))", "arccosh(max(1, u))"],
        *["tanh(arctanh(min(1, 2 * u)))", "logfact(zero * u)", "ilogit(logit(min(1, 2 * u)))"],
        *["ilogit(big * u)", "ilogit(-big * u)", "icloglog(big * u)", "icloglog(-big * u)"],
        *["phi(u - U)", "phi(big * u)", "1 - phi(u)", "phi(2 * u) - phi(u)", "log(icloglog(u))"],
        *["interp.lin(1, k, k * u)", "interp.lin(-1, k, k + u)", "interp.lin(3, k, k * u)"],
    ],
    "ties": [
        *["equals(tenth * 3 * (u > 0), 0.3)", "tenth * 3 * (u > 0) == 0.3", "step(zero * -u)"],
        *["equals(u + 3.0E-15, u)", "equals(u + 8.0E-15, u)", "equals(log(zero), log(zero * u))"],
        *["tenth * 3 * (u > 0) != 0.3", "round(-0.5 * (u > 0))", "trunc(-0.5 * u)"],
        *["inprod(rank(c(u, 0, u)), k)", "inprod(order(c(u, 0, u)), k)", "max(u, zero, zero)"],
        *["dinterval(u > 0, k)", "dinterval(zero * u, k)", "(u - 1) && 2", "ifelse(-u, 1, 2)"],
    ],
    "densities and tails": [
        *["dpois(0, zero * u)", "dpois(1, zero * u)", "dbin(0, zero * u, 3)", "dbin(0, u, 0)"],
        *["dnegbin(0, u, zero)", "pnegbin(0, u, zero)", "dgamma(0, 1, u)", "dgamma(0, 2, u)"],
        *["dexp(0, u)", "dexp(-1, u)", "dweib(0, 1, u)", "dweib(0, 2, u)", "dlnorm(0, u, 1)"],
        *["dbeta(0, 1, u)", "dbeta(1, u, 2)", "dpar(1, u, 1)", "dchisqr(0, 3 + u)"],
        *["pexp(0, u)", "pexp(-1, u)", "pweib(0, u, u)", "pgamma(0, u, u)", "plnorm(0, u, 1)"],
        *["pbeta(0, u, u)", "pbeta(1, u, u)", "ppar(0.5, u, 1)", "pbin(3, u, 3)", "ppois(-1, u)"],
        *[
            "pnorm(log(zero), u, 1)",
            "pnorm(-log(zero), u, 1)",
            "pnorm(big, u, 1)",
            "pt(u, U, 1, 3)",
        ],
        *["plogis(-big, u, 1)", "pdexp(big, u, 1)", "ppois(0, zero * u)", "qexp(0, u)"],
    ],
}

# An observed value, and its distribution.
DENSITIES = {
    "point masses": [
        *[(0, "dbern(zero * u)"), (1, "dbern(min(1, 2 * u))"), (0, "dbern(zero * ilogit(u))")],
        *[(0, "dbin(zero * u, 4)"), (4, "dbin(min(1, 2 * u), 4)"), (0, "dbin(u, zero)")],
        *[(0, "dpois(zero * u)"), (0, "dpois(zero * exp(u))"), (0, "dpois(u * pow(zero, u))")],
        *[(0, "dnegbin(u, zero)"), (0, "dnegbin(u, zero * u)"), (0, "dnegbin(1, u)")],
        *[(0, "dnegbin(u / (u + zero * u), u)"), (2, "dcat(k * u + c(0, 0, 1))")],
        *[([0, 1, 2], "dmulti(k^u, 3)"), ([0, 0, 0], "dmulti(k * zero * u, zero)")],
        *[([0, 0.4, 0.6], "ddirch(k * u)"), (1, "dbern(1 - exp(-big * u))")],
        *[(0, "dbern(1 - pow(1 - u, zero))"), (1, "dbern(ilogit(u - log(zero)))")],
    ],
    "ends of the support": [
        *[(0, "dexp(u)"), (0, "dgamma(1, u)"), (0, "dweib(1, u)"), (0, "dbeta(1, u)")],
        *[(1, "dbeta(u, 1)"), (1, "dpar(u, 1)"), (0, "dunif(0, u)"), (1, "dunif(u, 1)")],
        *[(900, "dlogis(u, 1)"), (-900, "dlogis(u, 1)"), (900, "ddexp(u, 1)")],
        *[(3, "dnegbin(1.0E9 / (1.0E9 + u), 1.0E9)"), (2, "dt(u, 1, 1.0E7)")],
    ],
    "truncation in a tail": [
        *[
            (61, "dnorm(u, 1) T(60, )"),
            (-61, "dnorm(u, 1) T(, -60)"),
            (9.5, "dnorm(u, 1) T(9, 10)"),
        ],
        *[(901, "dexp(u) T(900, )"), (71, "dexp(u) T(70, 72)"), (71, "dgamma(2, u) T(70, )")],
        *[(71, "dweib(2, u) T(70, )"), (91, "dchisqr(u) T(90, )"), (71, "dlogis(u, 1) T(70, )")],
        *[
            (71, "ddexp(u, 1) T(70, )"),
            (71, "dt(u, 1, 30) T(70, )"),
            (71, "dpar(20 * u, 1) T(70, )"),
        ],
        *[(71, "dlnorm(u, 9) T(70, )"), (0.95, "dbeta(u, 40) T(0.9, )")],
        *[(1, "dpois(1.0E-20 * u) T(1, )"), (41, "dpois(u) T(40, 45)")],
        *[(1, "dbin(1.0E-20 * u, 5) T(1, )"), (61, "dnegbin(u, 2) T(60, )")],
    ],
    "truncation that cuts nothing": [
        *[(1, "dgamma(2, u) T(zero * u, )"), (1, "dlnorm(u, 1) T(zero * u, 3)")],
        *[(1, "dweib(u, u) T(-u, )"), (1, "dexp(u) T(0.5, -log(zero * u))")],
        *[(1, "dnorm(u, 1) T(0.5, -log(zero * u))"), (1, "dnorm(u, 1) T(log(zero * u), 3)")],
        *[
            (1, "dpois(u) T(step(-u), 3)"),
            (2, "dbin(u, 3) T(1, 3 + step(u))"),
            (2, "dpois(u) T(2, 2)"),
        ],
    ],
}


def numbered(lines):
    """One model, in which each line has its own u, y and m."""
    own = (re.sub(r"\b([uym])\b", rf"\g<1>{number}", line) for number, line in enumerate(lines))
    return "model { other ~ dnorm(0, 1)\n" + "\n".join(own) + "\n}"


def each(name, values):
    return {f"{name}{number}": value for number, value in enumerate(values)}


def sampled(lines, ys, u=U):
    """Each line's log likelihood and its slope in u, as a sampler computes them."""
    text = numbered(f"u ~ dnorm({u}, 1); {line}" for line in lines)
    model = from_jags(text, DATA | each("y", ys), monitor=list(each("u", lines)))
    terms = model.logp([model[name] for name in each("y", ys)], sum=False)
    terms = pm.pytensorf.rewrite_pregrad([term.sum() for term in terms])
    us = [model.rvs_to_values[model[name]] for name in each("u", lines)]
    slopes = pytensor.grad(pt.add(*terms), us, disconnected_inputs="ignore")
    return np.reshape(pm.compile(us, [*terms, *slopes], mode=REWRITTEN)(*[u] * len(us)), (2, -1))


def assert_alike(labels, found, expected, **tolerance):
    found, expected = (dict(zip(labels, x, strict=True)) for x in (found, expected))
    assert found == pytest.approx(expected, **tolerance)


@needs_jags
@pytest.mark.parametrize("group", VALUES)
def test_values_at_the_edges_are_those_of_real_jags(group):
    expressions = VALUES[group]
    text = numbered(f"m <- {expression}" for expression in expressions)
    names = list(each("m", expressions))

    def known(u):
        arrays, _ = unroll(parse(text), numeric(open_data(DATA | each("u", [u] * len(names)))))
        return np.array([arrays[name].values[0] for name in names])

    draws = run_jags(text, DATA | each("u", [U] * len(names)), names)[0]
    expected = np.array([draws[name][0] for name in names])
    assert_alike(expressions, known(U), expected, rel=1e-5, abs=1e-12)
    # With y at 1 above the mean, the likelihood's slope is that of the mean.
    heights, slopes = sampled([f"y ~ dnorm({mean}, 1)" for mean in expressions], expected + 1)
    assert_alike(expressions, heights, [stats.norm.logpdf(1)] * len(names), abs=1e-4)
    differences = (known(U + 1e-6) - known(U - 1e-6)) / 2e-6
    assert_alike(expressions, slopes, differences, rel=1e-3, abs=1e-6)


@needs_jags
@pytest.mark.parametrize("group", DENSITIES)
def test_densities_at_the_edges_are_those_of_real_jags(group):
    ys, laws = zip(*DENSITIES[group], strict=True)

    def in_jags(y, law, u):
        text = f"model {{ other ~ dnorm(0, 1); y ~ {law} }}"
        return -run_jags(text, DATA | {"y": y, "u": u}, ["deviance"])[0]["deviance"][0] / 2

    left, middle, right = (
        np.array([in_jags(*case, U + step) for case in DENSITIES[group]])
        for step in (-0.02, 0, 0.02)
    )
    heights, slopes = sampled([f"y ~ {law}" for law in laws], ys)
    labels = list(map(str, DENSITIES[group]))
    assert_alike(labels, heights, middle, rel=1e-5, abs=1e-5)
    assert_alike(labels, slopes, (right - left) / 0.04, rel=0.02, abs=2e-3)


# JAGS rounds these probabilities to 0 or 1, or holds them 2e-16 away. The exact log is wanted.
LINKS = {
    "ilogit({})": lambda x: (special.log_expit(x), special.log_expit(-x)),
    "1 / (1 + exp(-({})))": lambda x: (special.log_expit(x), special.log_expit(-x)),
    "exp({0}) / (1 + exp({0}))": lambda x: (special.log_expit(x), special.log_expit(-x)),
    "phi({})": lambda x: (special.log_ndtr(x), special.log_ndtr(-x)),
    "1 - phi({})": lambda x: (special.log_ndtr(-x), special.log_ndtr(x)),
    "pnorm({}, 0, 1)": lambda x: (special.log_ndtr(x), special.log_ndtr(-x)),
    "icloglog({} / 10)": lambda x: (np.log(-np.expm1(-np.exp(x / 10))), -np.exp(x / 10)),
    "1 - exp(-exp({} / 10))": lambda x: (np.log(-np.expm1(-np.exp(x / 10))), -np.exp(x / 10)),
}


def density_of(text, data, **options):
    """The log likelihood at many values of u at once, in NumPy."""
    model = from_jags(f"model {{ u ~ dnorm(0, 1)\n{text} }}", data, monitor="u", **options)
    us, rewrite = pt.vector(), in2out(local_check_parameter_to_ninf_switch)
    likelihood = rewrite_graph(model.datalogp, include=[], custom_rewrite=rewrite)
    many = vectorize_graph(likelihood, {model.value_vars[0]: us})
    return pytensor.function([us], many + 0 * us)


@pytest.mark.parametrize("link", LINKS)
def test_a_link_never_saturates(link):
    text = f"""for (i in 1:3) {{ p[i] <- {link.format("u * x[i]")} }}
    for (i in 1:2) {{ y[i] ~ dbern(on[i] * p[g[i]]) }}; k ~ dbin(p[2], 5)"""
    data = {"x": [0.8, 1, 0.7], "g": [3, 1], "on": [1, 1], "y": [0, 1], "k": 2}
    us = np.array([-45, -9, 0, 9, 45.0])

    def exact(u):
        (first, second, third) = (LINKS[link](u * x) for x in data["x"])
        return third[1] + first[0] + np.log(10) + 2 * second[0] + 3 * second[1]

    assert density_of(text, data)(us) == pytest.approx(exact(us), rel=1e-9)
    lines = [f"y ~ dbin({link.format(x)}, 2)" for x in ("u", "-u", "(u - 45)")]
    us = np.array([45 + 1e-5, 45 - 1e-5])
    ends = [sum(LINKS[link](x)) for x in (us, -us, us - 45)]
    slopes = [(above - below) / 2e-5 for above, below in ends]
    assert sampled(lines, [1, 1, 1], 45)[1] == pytest.approx(slopes, rel=1e-5, abs=1e-8)


@pytest.mark.parametrize(
    ("law", "us", "exact"),
    [
        ("dweib(exp(u), 1.0E-5)", [-45, -40], lambda u: u + np.log(1e-5 / 2) - 1e-5),
        ("dt(0, 1, exp(u))", [11, 12, 36, 40], lambda u: stats.t(np.exp(u)).logpdf(2)),
    ],
)
def test_rounding_makes_no_peak_at_an_extreme_parameter(law, us, exact):
    us = np.array(us, float)
    assert density_of(f"y ~ {law}", {"y": 2})(us) == pytest.approx(exact(us), rel=1e-9)


@pytest.mark.parametrize("bounds", ["", "T(1, )"])
def test_a_weibull_is_drawn_by_its_shape_and_rate(bounds):
    model = from_jags(f"model {{ for (i in 1:4000) {{ x[i] ~ dweib(1.5, 0.3) {bounds} }} }}")
    hazards = 0.3 * (pm.draw(model["x"], random_seed=1) ** 1.5 - bool(bounds))
    assert stats.kstest(hazards, "expon").pvalue > 0.001


def test_an_ordered_category_far_in_the_upper_tail_keeps_its_probability():
    text = """for (j in 1:2) { below[j] <- phi(j - u) }
    for (i in 1:2) { y[i] ~ dcat(c(below[1], below[2] - below[1], 1 - below[2])) }"""
    exact = np.log(stats.norm.sf(13) - stats.norm.sf(14)) + stats.norm.logsf(14)
    assert density_of(text, {"y": [2, 3]})([-12.0]) == pytest.approx(exact)


@pytest.mark.parametrize(
    ("text", "y"),
    [
        ("y ~ dcat(c(u, 2 * u))", 1),
        ("y ~ dmulti(c(u, 2 * u), 2)", [1, 1]),
        ("y ~ dweib(0.5, u)", 1),
        ("y ~ dnorm(0, u)", 1),
        ("y ~ dlnorm(0, u)", 1),
        ("y ~ dt(0, u, 3)", 1),
        ("y ~ dnegbin(u / 2, 0)", 0),
        ("y ~ dnegbin(1, u)", 0),
        ("y ~ dpois(u)", 0),
        ("y ~ dmt(c(0, 0), P, 2.5 + u)", [1, 1]),
        ("y ~ dbin(u / 2, 0)", 0),
        ("y ~ ddirch(c(u, 1, 1))", [0.2, 0.3, 0.5]),
        ("t ~ dexp(u); y ~ dinterval(t, 1)", 1),
        ("t ~ dexp(u); y ~ dinterval(t, 0)", 1),
        ("t ~ dnorm(0, 1); y ~ dinterval(t, c(-5, 0, u))", 0),
        ("y ~ dinterval(-6, c(-5, 0, u))", 0),
    ],
)
def test_what_jags_rejects_is_impossible(text, y):
    valid, invalid = density_of(text, {"y": y, "P": np.eye(2)}, inits={"u": 1})([1.0, -1.0])
    assert np.isfinite(valid)
    assert not invalid > -np.inf


@pytest.mark.parametrize(
    ("law", "density"),
    [
        ("dnorm(u, w[i, z[i] + 1])", lambda y, u, w: stats.norm(u, w**-0.5).pdf(y)),
        (
            "dpois(u * (2 * w[i, z[i] + 1] - 1))",
            lambda y, u, w: stats.poisson(u * (2 * w - 1)).pmf(y),
        ),
        (
            "dunif(u - 1, 3 * w[i, z[i] + 1] - 1)",
            lambda y, u, w: stats.uniform(u - 1, 3 * w - u).pdf(y),
        ),
    ],
)
def test_a_label_that_is_impossible_in_one_row_is_possible_in_another(law, density):
    text = f"for (i in 1:2) {{ z[i] ~ dbern(0.5); y[i] ~ {law} }}"
    data = {"y": np.array([1, 2]), "w": np.array([[0.0, 1], [2, 3]])}
    with np.errstate(all="ignore"):
        exact = np.log(np.nan_to_num(density(data["y"][:, None], U, data["w"])).mean(axis=1)).sum()
    assert density_of(text, data, inits={"u": U})([U]) == pytest.approx(exact)
