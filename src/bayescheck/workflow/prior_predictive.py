"""The data that the priors expect, before any are seen."""

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats
from bayescheck.report.exhibits import Chart, Exhibit, Layer
from bayescheck.core.estimates import significant
from bayescheck.inference.solution import generator
from bayescheck.problems import checks
from bayescheck.problems.base import Problem
from bayescheck.problems.generative import generative
from bayescheck.report.finding import Finding

TITLE = "What the priors expect"


@np.errstate(all="ignore")
def prior_predictive(problem: Problem, seed: int = 0) -> Finding:
    """The mean and sd of the outcome in data sets simulated from the priors. It needs no fit."""
    problem, rng = generative(problem, "a prior predictive check"), generator(seed, "workflow")
    observed = problem.observed
    rows = checks.some_rows(len(observed.values), rng)
    simulated = problem.replicate(problem.prior_draws(checks.REPLICATES, rng), rows, rng)
    both = np.nan_to_num(np.vstack([observed.values[rows], simulated])).clip(-1e100, 1e100)
    statistics = {"mean": both.mean(axis=1)} | ({"sd": both.std(axis=1)} if len(rows) > 1 else {})
    seen, means = statistics["mean"][0], statistics["mean"][1:]
    lower, upper = map(significant, np.quantile(means, [0.025, 0.975], method="nearest"))
    of = "mean" if len(rows) > 1 else "number" if observed.discrete else "value"
    text = (
        f"In data simulated from the priors alone, the {of} of {observed.name} runs from {lower} "
        f"to {upper} (95%); in the real data it is {significant(seen)}."
    )
    if min(checks.tails(seen, means)) <= checks.ALARM / 2:
        text += " The priors all but rule that out: check them, and their units."
    labelled = zip((of, "sd"), statistics.values(), strict=False)
    charts = [_chart(f"{name} of {observed.name}", v[0], v[1:]) for name, v in labelled]
    table = pd.DataFrame({name: values[1:] for name, values in statistics.items()})
    return Finding(TITLE, table, [Exhibit(TITLE, text, charts)])


def _chart(label: str, seen: float, simulated: Floats) -> Chart:
    shares = np.linspace(0.01, 0.99, 99)
    x = np.quantile(simulated, shares, method="nearest")
    wide = bool(x[0] >= 0 and seen > 0 and x[-1] > 30 * min(x[49], seen) and x[-1] > 0)
    shown = x > 0 if wide else slice(None)
    layers = [
        Layer("steps", "prior", x[shown], shares[shown], label="simulated from the priors"),
        Layer("rules", "data", [seen], label="the data"),
    ]
    return Chart("", label, "share of data sets at or below", layers, log_x=wide)
