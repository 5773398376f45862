"""Simulated tables, and comparisons in units of Monte Carlo error."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayescheck as bc
from bayescheck.cli import main

# A correct sampler passes each comparison but for about one time in 150,000.
STANDARD_ERRORS = 4.5


def simulated(family="normal", rows=60, groups=(), seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(3, 2, rows), "z": rng.normal(size=rows)})
    eta = -0.8 + 0.4 * table["x"] - 0.3 * table["z"]
    for name, size in zip("gh", groups, strict=False):
        codes = rng.permutation(rows) % size
        table[name] = [f"{name}{code}" for code in codes]
        eta += rng.normal(0, 0.6, size)[codes]
    table["size"] = rng.integers(1, 6, rows)
    table["y"] = {
        "normal": lambda: eta + rng.normal(size=rows),
        "logistic": lambda: rng.binomial(1, expit(eta)),
        "binomial": lambda: rng.binomial(table["size"], expit(eta)),
        "poisson": lambda: rng.poisson(table["size"] * np.exp(eta)),
    }[family]()
    return table


def regression(family="normal", rows=60, groups=(), **options):
    formula = "y ~ x + z" + "".join(f" + (1|{name})" for name in "gh"[: len(groups)])
    kinds = {
        "binomial": {"family": "logistic", "trials": "size"},
        "poisson": {"family": "poisson", "exposure": "size"},
    }
    options = kinds.get(family, {"family": family}) | options
    return bc.Regression(formula, simulated(family, rows, groups), **options)


def assert_mean_near(fit, name, value, error=0.0):
    own = fit.mcmc[name]
    assert abs(own.mean - value) < STANDARD_ERRORS * np.hypot(own.mcse, error)


def run(capsys, *words):
    """The exit status, standard output and standard error of a command."""
    status = main([str(word) for word in words])
    return status, *capsys.readouterr()


def in_r(packages, script, folder):
    """Run it in the folder, or skip the test if R or one of the packages is not installed."""
    loading = "".join(
        f"if (!suppressMessages(require({name}))) quit(status = 77);" for name in packages.split()
    )
    command = ["Rscript", "-e", loading + script]
    status = subprocess.run(command, cwd=folder).returncode if shutil.which("Rscript") else 77
    if status == 77:
        pytest.skip(f"R with {packages} is not installed")
    assert status == 0
