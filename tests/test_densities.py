"""Every NumPy form of a density, held to PyMC's at random points."""

import numpy as np
import pytest
from helpers import regression, simulated
from pytest import approx
from scipy import integrate, stats

import bayescheck as bc
from bayescheck.inference.targets.quadrature import Integrated
from bayescheck.problems.regression.latent import LatentGaussian
from bayescheck.problems.regression.linear import Both, _variance_prior

rng = np.random.default_rng(0)
ROWS = np.arange(60)


def assert_equal_but_for_a_constant(ours, theirs):
    assert np.ptp(theirs) > 0.1
    assert np.ptp(np.subtract(ours, theirs)) < 1e-7 * (1 + np.ptp(theirs))


def pymc_density(problem):
    """PyMC's log density of the coefficients, log scales and effects, from reported values."""
    model, numerical = problem.pymc_model(), problem.model
    names = ["coefficients", *(f"effects_{i}" for i in range(len(numerical.codes)))]
    outputs = model.replace_rvs_by_values([model[name] for name in names])
    reported = model.compile_fn(
        outputs, inputs=model.value_vars, mode="FAST_COMPILE", on_unused_input="ignore"
    )
    logp = model.compile_logp(mode="FAST_COMPILE")
    edges = np.cumsum([numerical.width, len(numerical.scales), *numerical.sizes])

    def density(values):
        coefficients, scales, *effects = np.split(values, edges[:-1])
        point = {f"noise_{i}": np.zeros(size) for i, size in enumerate(numerical.sizes)}
        for index, (scale, value) in enumerate(zip(numerical.scales, scales, strict=True)):
            point[f"given_{index}_log__"] = scale.power * np.log(value)
        w = np.linalg.solve(numerical.coefficients.to_user, coefficients)
        change = w - model["centre"].get_value()
        point["white"] = np.linalg.solve(model["root"].get_value(), change)
        # The effects are affine in their noise, so two evaluations invert them.
        zero = reported(point)[1:]
        one = reported(point | {n: v + 1 for n, v in point.items() if n.startswith("noise")})[1:]
        for index, wanted in enumerate(effects):
            point[f"noise_{index}"] = (wanted - zero[index]) / (one[index] - zero[index])
        return logp(point) - sum(np.log(a - b).sum() for a, b in zip(one, zero, strict=True))

    return density


def near(density, count=6):
    mode = density.mode
    return mode.point + 2 * rng.normal(size=(count, len(mode.point))) @ mode.root


def values_at(density, points, normals=None):
    return density.parameters(points, np.zeros((len(points), 0)) if normals is None else normals)


@pytest.mark.parametrize(
    "problem",
    [
        *(
            bc.Rate(waits=[1, 2, 4], event=[1, 0, 1], prior=prior)
            for prior in (None, "halfnormal(2)", "halfcauchy(2)", "inversegamma(2, 3)")
        ),
        bc.Proportion(successes=3, out_of=11, prior="beta(2, 0.7)"),
    ],
)
def test_rate_and_proportion(problem):
    model, points = problem.pymc_model(), near(problem.density)
    logp = model.compile_logp(mode="FAST_COMPILE")
    theirs = [logp({model.value_vars[0].name: point[0]}) for point in points]
    assert_equal_but_for_a_constant(problem.density(points), theirs)


@pytest.mark.parametrize("family", ["logistic", "binomial", "poisson"])
def test_generalised_linear(family):
    problem = regression(family, rows=1100, priors={"x": "normal(1, 0.1)"})
    density, theirs = problem.solver.fixed, pymc_density(problem)
    points = near(density)
    assert_equal_but_for_a_constant(density(points), list(map(theirs, values_at(density, points))))
    ours, differenced = (
        density.derivatives(points[0]),
        super(type(density), density).derivatives(points[0]),
    )
    assert ours[0] == approx(differenced[0], abs=1e-5)
    assert ours[1] == approx(differenced[1], abs=1e-5)


def test_pymc_is_the_textbook_model():
    priors = {"Intercept": "normal(1, 3)", "coefficients": "normal(0.5, 0.2)"}
    problem = regression("binomial", groups=[4], priors=priors | {"sd(g)": "halfcauchy(2)"})
    table, density = simulated("binomial", groups=[4]), pymc_density(problem)
    points = np.abs(rng.normal(size=(5, 8)))
    slow = []
    for b0, b1, b2, sd, *effects in points:
        eta = (
            b0 + b1 * table["x"] + b2 * table["z"] + np.take(effects, table["g"].str[1].astype(int))
        )
        logp = stats.binom.logpmf(table["y"], table["size"], 1 / (1 + np.exp(-eta))).sum()
        logp += stats.norm.logpdf([b0, b1, b2], [1, 0.5, 0.5], [3, 0.2, 0.2]).sum()
        logp += stats.halfcauchy.logpdf(sd, scale=2) + np.log(sd)
        slow.append(logp + stats.norm.logpdf(effects, 0, sd).sum())
    assert_equal_but_for_a_constant(slow, list(map(density, points)))


def test_merged_rows_and_extreme_predictors():
    table = simulated("logistic", rows=500).assign(x=lambda t: t["x"] > 3)
    for formula, rows in (("y ~ x", 2), ("y ~ z", 500)):
        problem = bc.Regression(formula, table, family="logistic")
        merged, z, y = problem.solver.fixed.rows, problem.model.z, problem.model.outcome.y
        assert len(merged.y) == rows
        w = rng.normal(size=(4, 2)) * [[1], [1e2], [1e3], [1e6]]
        slow = (y * (w @ z.T) - np.logaddexp(0, w @ z.T)).sum(axis=1)
        assert merged.total(w, np.empty((4, 0))) == approx(slow)


LINEAR = [
    {"priors": {"variance": "inversegamma(2, 3)", "Intercept": "normal(2, 0.5)"}},
    {"priors": {"sigma": "halfcauchy(0.3)"}},
    {"priors": {"coefficients": bc.MultivariateNormal([1, 0, -1], np.eye(3) + 0.9)}},
    {"correlation": 0.7 ** np.abs(ROWS - ROWS[:, None])},
]


@pytest.mark.parametrize("options", LINEAR)
def test_each_gibbs_conditional(options):
    problem = regression(**options)
    solver, theirs = problem.solver, pymc_density(problem)

    def joint(c, variance):
        return theirs(problem.model.report(solver.w(c[None]), np.log([[variance]]) / 2)[0])

    mean, precision = solver.diagonal.given_variance(np.array([1.7]))
    cs = mean + 2 * rng.normal(size=(6, 3)) / np.sqrt(precision)
    ours = stats.norm.logpdf(cs, mean, precision**-0.5).sum(axis=1)
    assert_equal_but_for_a_constant(ours, [joint(c, 1.7) for c in cs])

    prior = _variance_prior(problem.model.scales[0], 0.1, 60)
    shape, scale = solver.diagonal.given_coefficients(cs[0], prior.shape, prior.scale)
    variances = np.array([0.5, 0.9, 1.4, 3.0])
    ours = stats.invgamma.logpdf(variances, shape, scale=scale) + np.log(variances)
    ours += prior.remainder(np.log(variances)) if prior.remainder else 0
    assert_equal_but_for_a_constant(ours, [joint(cs[0], variance) for variance in variances])


@pytest.mark.parametrize("options", [*LINEAR, {"known_sd": "size"}])
def test_linear_joint(options):
    problem = regression(**options)
    density, theirs = Both(problem.solver), pymc_density(problem)
    points = near(density)
    assert_equal_but_for_a_constant(density(points), list(map(theirs, values_at(density, points))))


@pytest.mark.parametrize(
    "options",
    [{}, {"groups": [5]}, {"groups": [3, 7]}, {"groups": [7], "known_sd": "size"}],
)
def test_marginal_times_conditional_is_the_joint(options):
    problem = regression(**options)
    density = problem.solver.collapsed if "groups" in options else problem.solver.marginal
    theirs, points = pymc_density(problem), near(density)
    normals = rng.normal(size=(len(points), density.latent))
    ours = density(points) - (normals**2).sum(axis=1) / 2
    latent = [i for i, name in enumerate(density.names) if name not in density.free]
    for index, point in enumerate(points):
        basis = np.vstack([np.zeros(density.latent), np.eye(density.latent)])
        moved = values_at(density, np.tile(point, (len(basis), 1)), basis)[:, latent]
        ours[index] -= np.linalg.slogdet(moved[1:] - moved[0])[1]
    assert_equal_but_for_a_constant(ours, list(map(theirs, values_at(density, points, normals))))


@pytest.mark.parametrize(("family", "groups"), [("poisson", [5]), ("binomial", [3, 7])])
def test_the_hamiltonian_target_and_its_gradient(family, groups):
    problem = regression(family, groups=groups)
    latent = LatentGaussian(problem.family, problem.model, problem.solver.linearisation)
    theirs, basis = pymc_density(problem), np.eye(latent.size)
    ours, expected = [], []
    for scales in latent.scales + rng.normal(size=(5, len(groups))):
        given, z = latent.given(np.tile(scales, (latent.size, 1))), rng.normal(size=latent.size)
        here = np.tile(z, (latent.size, 1))
        stretch = given.gaussian.transform(here + basis) - given.gaussian.transform(here)
        ours.append(given.log(here)[0] - np.linalg.slogdet(stretch)[1])
        expected.append(theirs(given.parameters(here)[0]))
        slope = (given.log(here + 1e-5 * basis) - given.log(here - 1e-5 * basis)) / 2e-5
        assert given.gradient(here)[0] == approx(slope, abs=1e-5)
    assert_equal_but_for_a_constant(ours, expected)


def test_effects_integrated_by_group_against_a_plain_integral():
    problem = regression("poisson", groups=[4])
    model = problem.model
    density = Integrated(problem.family, model, problem.solver.linearisation, nodes=17)
    points, effects = near(density, 4), np.linspace(-8, 8, 8001)
    slow = density.log_prior(points)
    for index, point in enumerate(points):
        for rows in (model.codes[0] == group for group in range(4)):
            means = model.outcome.size[rows] * np.exp(model.z[rows] @ point[:3] + effects[:, None])
            logps = stats.poisson.logpmf(model.outcome.y[rows], means).sum(axis=1)
            logps += stats.norm.logpdf(effects, 0, np.exp(point[3]))
            slow[index] += np.log(integrate.simpson(np.exp(logps)))
    assert_equal_but_for_a_constant(density(points), slow)
