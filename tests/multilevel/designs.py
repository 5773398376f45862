"""One simulated table, with groupings that are nested, crossed, uneven and of single rows."""

import numpy as np
import pandas as pd
from scipy.special import expit

import bayescheck as bc


def table(family="normal", rows=240, seed=0):
    rng = np.random.default_rng(seed)
    a = np.append(np.arange(60), rng.integers(55, size=rows - 60))
    frame = pd.DataFrame({"x": rng.normal(3, 2, rows), "z": rng.normal(size=rows), "a": a})
    frame = frame.assign(b=a // 2, c=a // 20, h=rng.integers(5, size=rows), row=range(rows))
    frame["f"] = rng.choice(["p", "q", "r"], rows)
    eta = 0.2 * frame["x"] - 0.5 + rng.normal(0, 0.5, 60)[a] + rng.normal(0, 0.5, 5)[frame["h"]]
    eta += rng.normal(0, 0.4, 30)[frame["b"]] * (1 + frame["z"])
    outcomes = {
        "normal": eta + rng.normal(size=rows),
        "logistic": rng.binomial(1, expit(eta)),
        "gamma": rng.gamma(3, np.exp(eta) / 3),
    }
    return frame.assign(y=outcomes.get(family, rng.poisson(np.exp(eta))))


def problem(terms, family="normal", rows=240, **options):
    return bc.Regression(f"y ~ x + {terms}", table(family, rows), family=family, **options)


TERMS = {
    "intercepts": "(1|a)",
    "slopes": "(x|a)",
    "slopes alone": "(0 + x|b)",
    "uncorrelated": "(1 + x + z || b)",
    "six effects": "(x * z + f | b)",
    "nested": "(z|a) + (1|b) + (1|c)",
    "slopes above": "(1|a) + (x + z|b)",
    "three levels": "(1|row) + (1|a) + (z|b)",
    "crossed": "(x|a) + (z|h) + (1|f)",
    "nested and crossed": "(1|a) + (z|b) + (x|h)",
}
