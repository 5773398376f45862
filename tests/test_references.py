import numpy as np
import pytest
from helpers import STANDARD_ERRORS
from scipy import stats

from bayescheck.inference.obstacles import DeclinedError
from bayescheck.inference.references.importance import pareto_k
from bayescheck.inference.references.numerical import numerical_reference
from bayescheck.inference.references.quadrature import quadrature
from bayescheck.inference.targets.base import Target


class Known(Target):
    def __init__(self, log, size):
        self.log, self.start = log, np.full(size, 0.3)
        self.names = self.outer = tuple(f"x{i}" for i in range(size))

    def log(self, points): ...

    def parameters(self, points, normals):
        return points


def assert_within_its_error(reference, mean, sd):
    for name in reference.names:
        found = reference.estimate(name, 0.9)
        assert found.mcse < 0.02 * sd
        assert abs(found.mean - mean) < STANDARD_ERRORS * found.mcse
        assert abs(found.sd - sd) < STANDARD_ERRORS * found.mcse


@pytest.mark.parametrize(
    ("method", "size"),
    [("quadrature", 1), ("quadrature", 2), ("quadrature", 3), ("importance sampling", 12)],
)
def test_a_skewed_density(method, size):
    exact = stats.loggamma(3)
    density = Known(lambda x: exact.logpdf(x).sum(axis=1), size)
    reference = numerical_reference(density, np.random.default_rng(1))
    assert reference.method == method
    assert_within_its_error(reference, exact.mean(), exact.std())


def test_quadrature_finds_a_far_mode():
    def log(x):
        return np.logaddexp(stats.norm.logpdf(x[:, 0]), stats.norm.logpdf(x[:, 0], 15))

    density = Known(log, 1)
    reference = quadrature(density, density.mode, np.random.default_rng(1))
    assert_within_its_error(reference, 7.5, (1 + 7.5**2) ** 0.5)


@pytest.mark.parametrize("k", [0.2, 0.9])
def test_pareto_k_of_a_known_tail(k):
    weights = stats.genpareto(k).ppf((np.arange(50_000) + 0.5) / 50_000)
    assert round(pareto_k(np.log(weights)), 1) == k


def test_importance_sampling_declines_a_funnel():
    def log(x):
        width = np.exp(3 * np.tanh(x[:, :1]) + x[:, :1])
        return stats.norm.logpdf(x[:, 0], 0, 3) + stats.norm.logpdf(x[:, 1:], 0, width).sum(axis=1)

    with pytest.raises(DeclinedError, match=r"PARETO_K|INACCURATE"):
        numerical_reference(Known(log, 20), np.random.default_rng(1))


def test_no_mode_no_reference():
    for log in (lambda x: x[:, 0], lambda x: np.full(len(x), -np.inf)):
        with pytest.raises(DeclinedError):
            numerical_reference(Known(log, 1), np.random.default_rng(1))
