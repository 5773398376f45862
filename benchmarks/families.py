"""A simulated regression in each of the further families, with its twin in JAGS."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, ndtr

from benchmarks.commands import BAYESCHECK
from benchmarks.running import PEER_PYTHON, execute, header, race_row, row

CONTENDERS = {
    "bayescheck": [sys.executable, "-m", "benchmarks.contenders.ours", "family"],
    "jags": ["Rscript", "benchmarks/contenders/families.R"],
    "nutpie": [*PEER_PYTHON, "nutpie-family"],
    "bambi": [*PEER_PYTHON, "bambi-family"],
}
SIZES = (300, 100_000)
# The priors of the families' own parameters: ours, and the same for JAGS.
HALF_NORMAL = "halfnormal(5)", "dnorm(0, 1 / 25) T(0, )"
GAMMA = "gamma(shape=2, rate=0.1)", "dgamma(2, 0.1)"
FLAT = "beta(1, 1)", "dbeta(1, 1)"
MODEL = """model {{
  b0 ~ dnorm(0, 1 / 100)
  for (j in 1:3) {{ b[j] ~ dnorm(0, 1 / 2.5^2) }}
  {priors}
  for (i in 1:length(y)) {{ eta[i] <- b0 + b[1] * x1[i] + b[2] * x2[i] + b[3] * x3[i] }}
  {likelihood}
}}"""


@dataclass(frozen=True)
class Twin:
    options: dict
    outcome: Callable[[np.ndarray, Generator], np.ndarray]
    row: str  # in JAGS
    scales: dict[str, tuple[str, str]] = field(default_factory=dict)
    below: str = ""  # the distribution function, if some rows are still running

    def table(self, rows: int) -> pd.DataFrame:
        rng = np.random.default_rng(rows)
        table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["x1", "x2", "x3"])
        table["y"] = self.outcome(0.5 + table.to_numpy() @ [0.5, -0.3, 0.1], rng)
        if self.below:
            limits = rng.exponential(5, rows)
            table = table.assign(event=1 * (table["y"] < limits), y=np.minimum(table["y"], limits))
        return table

    @property
    def jags(self) -> str:
        likelihood = f"for (i in 1:length(y)) {{ {self.row} }}"
        if self.below:
            likelihood = f"for (i in seen) {{ {self.row} }}\n"
            likelihood += f"  for (i in running) {{ event[i] ~ dbern({self.below}) }}"
        priors = "; ".join(f"{name} ~ {text}" for name, (_, text) in self.scales.items())
        return MODEL.format(priors=priors, likelihood=likelihood)

    def job(self) -> dict:
        priors = {"Intercept": "normal(0, 10)", "coefficients": "normal(0, 2.5)"}
        ours = {"gap": "gaps"}
        priors |= {ours.get(name, name): text for name, (text, _) in self.scales.items()}
        options = self.options | {"priors": priors} | ({"event": "event"} if self.below else {})
        monitor = ["b0", "b", *self.scales]
        return {"options": options, "family": options["family"], "text": self.jags} | {
            "monitor": monitor
        }

    def write(self, folder: Path, rows: int) -> None:
        self.table(rows).to_csv(folder / "data.csv", index=False)
        (folder / "job.json").write_text(json.dumps(self.job()))


def _inflated(counts: np.ndarray, rng: Generator) -> np.ndarray:
    return counts * (rng.random(len(counts)) > 0.3)


TWINS = {
    "Student-t": Twin(
        {"family": "student"},
        lambda eta, rng: eta + rng.standard_t(4, len(eta)),
        "y[i] ~ dt(eta[i], 1 / sigma^2, nu)",
        {"sigma": HALF_NORMAL, "nu": GAMMA},
    ),
    "Ordinal": Twin(
        {"family": "ordinal"},
        lambda eta, rng: 1 + np.searchsorted([0, 1.5], eta + rng.logistic(size=len(eta))),
        "low[i] <- ilogit(-eta[i]); high[i] <- ilogit(eta[i] - gap)\n"
        "y[i] ~ dcat(c(low[i], 1 - low[i] - high[i], high[i]))",
        {"gap": HALF_NORMAL},
    ),
    "Gamma": Twin(
        {"family": "gamma"},
        lambda eta, rng: np.exp(eta) * rng.gamma(3, 1 / 3, len(eta)),
        "y[i] ~ dgamma(shape, shape * exp(-eta[i]))",
        {"shape": GAMMA},
    ),
    "Beta": Twin(
        {"family": "beta"},
        lambda eta, rng: rng.beta(15 * expit(eta), 15 * expit(-eta)),
        "y[i] ~ dbeta(phi * ilogit(eta[i]), phi * ilogit(-eta[i]))",
        {"phi": GAMMA},
    ),
    "Probit": Twin(
        {"family": "binomial", "link": "probit"},
        lambda eta, rng: rng.binomial(1, ndtr(eta)),
        "probit(p[i]) <- eta[i]; y[i] ~ dbern(p[i])",
    ),
    "Cloglog": Twin(
        {"family": "binomial", "link": "cloglog"},
        lambda eta, rng: rng.binomial(1, -np.expm1(-np.exp(eta - 1))),
        "cloglog(p[i]) <- eta[i]; y[i] ~ dbern(p[i])",
    ),
    "Zero-inflated Poisson": Twin(
        {"family": "poisson", "zero_inflated": True},
        lambda eta, rng: _inflated(rng.poisson(2 * np.exp(eta)), rng),
        "z[i] ~ dbern(1 - zi); y[i] ~ dpois(z[i] * exp(eta[i]) + 1e-12)",
        {"zi": FLAT},
    ),
    "Zero-inflated negative binomial": Twin(
        {"family": "negbinomial", "zero_inflated": True},
        lambda eta, rng: _inflated(rng.poisson(np.exp(eta) * rng.gamma(3, 1, len(eta))), rng),
        "z[i] ~ dbern(1 - zi); y[i] ~ dnegbin(shape / (shape + z[i] * exp(eta[i]) + 1e-12), shape)",
        {"shape": GAMMA, "zi": FLAT},
    ),
    "Exponential times": Twin(
        {"family": "exponential"},
        lambda eta, rng: np.exp(eta) * rng.exponential(size=len(eta)),
        "y[i] ~ dexp(exp(-eta[i]))",
        below="pexp(y[i], exp(-eta[i]))",
    ),
    "Weibull times": Twin(
        {"family": "weibull"},
        lambda eta, rng: np.exp(eta) * rng.weibull(1.5, len(eta)),
        "y[i] ~ dweib(shape, exp(-shape * eta[i]))",
        {"shape": HALF_NORMAL},
        "pweib(y[i], shape, exp(-shape * eta[i]))",
    ),
    "Lognormal times": Twin(
        {"family": "lognormal"},
        lambda eta, rng: rng.lognormal(eta, 0.8),
        "y[i] ~ dlnorm(eta[i], 1 / sigma^2)",
        {"sigma": HALF_NORMAL},
        "plnorm(y[i], eta[i], 1 / sigma^2)",
    ),
}


def races(folder: Path, names: Sequence[str], limit: float, rows: int) -> None:
    header(f"ESS per second, {rows:,} rows", *names, "Against the best")
    for title, twin in TWINS.items():
        twin.write(folder, rows)
        race_row(title, [CONTENDERS[name] for name in names], folder, limit)


def commands(folder: Path) -> None:
    """Each is the median of three."""
    header("Whole command, 300 rows", "Seconds")
    logistic = Twin({"family": "logistic"}, TWINS["Probit"].outcome, "")
    for title, twin in {"Logistic": logistic, **TWINS}.items():
        twin.write(folder, SIZES[0])
        options = twin.options | ({"event": "event"} if twin.below else {})
        flags = [f"--{k.replace('_', '-')}{f'={v}' * (v is not True)}" for k, v in options.items()]
        command = [BAYESCHECK, "regress", folder / "data.csv", "y ~ x1 + x2 + x3", *flags]
        row(title, f"{median(execute(command).seconds for _ in range(3)):.1f}")
