"""The benchmark's jobs, on simulated data, with one model and one set of priors for everyone."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

EVERY_PEER = ("jags", "mcmcpack", "rstanarm", "nutpie", "bambi")
NO_MCMCPACK = ("jags", "rstanarm", "nutpie", "bambi")  # it has no exposures or crossed groups


@dataclass(frozen=True)
class Workload:
    title: str
    family: str
    rows: int
    predictors: int = 0
    groups: tuple[int, ...] = ()
    intercept: float = 0.3
    strength: float = 1.0  # the sd of the linear predictor
    peers: tuple[str, ...] = EVERY_PEER
    from_jags: bool = False  # bayescheck is given the JAGS text
    source: str = ""  # a real table, with the outcome in column y

    def table(self) -> pd.DataFrame:
        if self.source:
            real = pd.read_csv(self.source)
            return real.drop(columns="y").set_axis(self.columns, axis=1).assign(y=real["y"])
        rng = np.random.default_rng(self.rows + self.predictors)
        # Neighbouring predictors are correlated, as real ones tend to be.
        x = rng.normal(size=(self.rows, self.predictors + 1))
        x = (x[:, 1:] + 0.5 * x[:, :-1]) / 1.25**0.5
        slopes = rng.normal(size=self.predictors)
        eta = self.intercept + x @ slopes * self.strength / max(np.linalg.norm(slopes), 1e-9)
        table = pd.DataFrame(x, columns=self.columns)
        for index, size in enumerate(self.groups):
            table[f"g{index + 1}"] = codes = rng.permutation(self.rows) % size + 1
            eta += rng.normal(0, 0.7, size)[codes - 1]
        if self.family == "poisson":
            table["exposure"] = rng.uniform(0.5, 2, self.rows)
        outcomes = {
            "rate": lambda: rng.exponential(0.63, self.rows),
            "normal": lambda: eta + rng.normal(size=self.rows),
            "logistic": lambda: rng.binomial(1, expit(eta)),
            "poisson": lambda: rng.poisson(table["exposure"] * np.exp(eta)),
        }
        return table.assign(y=outcomes[self.family]())

    @property
    def columns(self) -> list[str]:
        return [f"x{index + 1}" for index in range(self.predictors)]

    @property
    def formula(self) -> str:
        groups = [f"(1|g{index + 1})" for index in range(len(self.groups))]
        return "y ~ " + " + ".join(self.columns + groups)

    @property
    def priors(self) -> dict[str, str]:
        # So wide an intercept's prior means the same to the peers that centre the predictors.
        priors = {"Intercept": "normal(0, 100)", "coefficients": "normal(0, 2.5)"}
        priors |= {"variance": "inversegamma(0.01, 0.01)"} if self.family == "normal" else {}
        return priors | {f"sd(g{i + 1})": "halfnormal(2.5)" for i in range(len(self.groups))}

    @property
    def jags(self) -> str:
        if self.family == "rate":
            return "model {\n  for (i in 1:n) { y[i] ~ dexp(rate) }\n  rate ~ dgamma(4, 3)\n}\n"
        numbers = range(1, len(self.groups) + 1)
        eta = "b0 + inprod(X[i, ], b)" + "".join(f" + u{k}[g{k}[i]]" for k in numbers)
        likelihood = {
            "normal": f"y[i] ~ dnorm({eta}, tau)",
            "logistic": f"logit(p[i]) <- {eta}; y[i] ~ dbern(p[i])",
            "poisson": f"log(m[i]) <- {eta} + log(exposure[i]); y[i] ~ dpois(m[i])",
        }
        lines = [f"for (i in 1:n) {{ {likelihood[self.family]} }}", "b0 ~ dnorm(0, 0.0001)"]
        lines.append(f"for (j in 1:{self.predictors}) {{ b[j] ~ dnorm(0, 0.16) }}")
        if self.family == "normal":
            lines += ["tau ~ dgamma(0.01, 0.01)", "sigma <- 1 / sqrt(tau)"]
        for k, size in zip(numbers, self.groups, strict=True):
            lines.append(f"sd{k} ~ dnorm(0, 0.16) T(0, )")
            lines.append(f"for (j in 1:{size}) {{ u{k}[j] ~ dnorm(0, 1 / sd{k}^2) }}")
        return "model {\n  " + "\n  ".join(lines) + "\n}\n"

    @property
    def monitor(self) -> list[str]:
        """JAGS's names, in the order of bayescheck's parameters."""
        if self.family == "rate":
            return ["rate"]
        numbers = range(1, len(self.groups) + 1)
        scales = ["sigma"] * (self.family == "normal") + [f"sd{k}" for k in numbers]
        return ["b0", "b", *scales, *(f"u{k}" for k in numbers)]

    def write(self, folder: Path) -> None:
        """All that a contender needs."""
        self.table().to_csv(folder / "data.csv", index=False)
        (folder / "model.jags").write_text(self.jags)
        derived = {
            name: getattr(self, name) for name in ("columns", "formula", "priors", "monitor")
        }
        large = self.rows * max(self.predictors, 10) >= 100_000
        (folder / "job.json").write_text(json.dumps(asdict(self) | derived | {"large": large}))


ONLY_JAGS = {"peers": ("jags",), "from_jags": True}
WORKLOADS = {
    "rate": Workload("Exponential rate, 100 waits", "rate", 100, peers=("jags", "nutpie")),
    "pima": Workload("Logistic, 532 × 7", "logistic", 532, 7),
    "logistic": Workload("Logistic, 100,000 × 20", "logistic", 100_000, 20),
    "linear": Workload("Linear, 100,000 × 20", "normal", 100_000, 20),
    "groups": Workload(
        "Normal, 20,000 rows in 500 groups", "normal", 20_000, 3, (500,), peers=NO_MCMCPACK
    ),
    "poisson": Workload(
        "Poisson with exposure, 10,000 × 10", "poisson", 10_000, 10, peers=NO_MCMCPACK
    ),
    "wide": Workload("Logistic, 2,000 × 150", "logistic", 2000, 150),
    "rare": Workload(
        "Logistic, about 10 events in 5,000 rows", "logistic", 5000, 5, intercept=-6.7
    ),
    "separated": Workload("Logistic, separated, 100 × 5", "logistic", 100, 5, strength=1000),
    "logistic-groups": Workload(
        "Logistic, 10,000 rows in 200 groups", "logistic", 10_000, 4, (200,), peers=NO_MCMCPACK
    ),
    "crossed": Workload(
        "Normal, 5,000 rows in 100 × 50 crossed groups",
        "normal",
        5000,
        3,
        (100, 50),
        peers=NO_MCMCPACK,
    ),
    "text-rate": Workload("JAGS text: rate, 100 waits", "rate", 100, **ONLY_JAGS),
    "text-line": Workload("JAGS text: linear, 50 × 2", "normal", 50, 2, **ONLY_JAGS),
    "text-logistic": Workload(
        "JAGS text: logistic, 10,000 × 5", "logistic", 10_000, 5, **ONLY_JAGS
    ),
    "text-groups": Workload(
        "JAGS text: normal, 10,000 rows in 100 groups", "normal", 10_000, 3, (100,), **ONLY_JAGS
    ),
}
