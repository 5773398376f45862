import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayescheck as bc
from bayescheck.cli import main


def simulated_rows(count, seed):
    """An outcome for every kind of problem, each drawn from the model that is fitted to it."""
    rng = np.random.default_rng([seed, count])  # apart from the streams that tests use
    x, group = rng.normal(size=count), np.arange(count) % 6
    exposure, limit = rng.uniform(0.5, 2, count), rng.exponential(3, count)
    mean = exposure * np.exp(1 + x / 2)
    wait, wear = rng.exponential(size=count), rng.weibull(2, count)
    return pd.DataFrame(
        {
            "x": x,
            "site": [f"site {code}" for code in group],
            "kind": rng.choice(["a", "b"], count),
            "exposure": exposure,
            "trials": 10,
            "y": 1 + 2 * x + rng.normal(size=count),
            "shifted": x + rng.normal(size=6)[group] + rng.normal(size=count),
            "yes": rng.random(count) < expit(x),
            "hits": rng.binomial(10, expit(x)),
            "even_hits": rng.binomial(10, 0.3, count),
            "count": rng.poisson(mean),
            "even_count": rng.poisson(2 * exposure),
            "clumped": rng.negative_binomial(2, 2 / (2 + mean)),
            "wait": np.minimum(wait, limit),
            "ended": wait < limit,
            "wear": np.minimum(wear, limit),
            "worn": wear < limit,
        }
    )


PROBLEMS = {
    "waits": lambda rows: bc.Rate(rows, waits="wait", event="ended"),
    "counts": lambda rows: bc.Rate(rows, counts="even_count", exposure="exposure"),
    "weibull": lambda rows: bc.Weibull(rows, waits="wear", event="worn"),
    "proportion": lambda rows: bc.Proportion(rows, outcome="even_hits", trials="trials"),
    "normal": lambda rows: bc.Regression("y ~ x + kind", rows),
    "mixed": lambda rows: bc.Regression("shifted ~ x + (1|site)", rows),
    "logistic": lambda rows: bc.Regression("yes ~ x", rows, family="logistic"),
    "binomial": lambda rows: bc.Regression("hits ~ x", rows, family="logistic", trials="trials"),
    "poisson": lambda rows: bc.Regression("count ~ x", rows, family="poisson", exposure="exposure"),
    "negbinomial": lambda rows: bc.Regression(
        "clumped ~ x", rows, family="negbinomial", exposure="exposure"
    ),
}


@pytest.fixture(scope="session")
def rows():
    return simulated_rows(120, seed=1)


@pytest.fixture(scope="session")
def many_rows():
    return simulated_rows(20_000, seed=2)


@pytest.fixture(scope="session")
def fits(rows):
    class Fits(dict):
        def __missing__(self, kind):
            return self.setdefault(kind, bc.fit(PROBLEMS[kind](rows), seed=1))

    return Fits()


@pytest.fixture(params=PROBLEMS)
def each_fit(request, fits):
    return fits[request.param]


@pytest.fixture
def command(capsys, tmp_path, monkeypatch, rows):
    """Runs the command line in a folder that holds rows.csv: (status, output, errors)."""
    monkeypatch.chdir(tmp_path)
    rows.to_csv("rows.csv", index=False)

    def run(*words):
        return main(list(map(str, words))), *capsys.readouterr()

    return run
