"""A proportion. With y successes in n trials, a Beta(a, b) prior gives Beta(a + y, b + n - y)."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.distributions import Beta
from bayescheck.core.errors import InputError
from bayescheck.report.exhibits import Check, Description, Exhibit
from bayescheck.core.priors import Chosen, Given, choose
from bayescheck.core.estimates import Estimate
from bayescheck.data import Table, read_table
from bayescheck.data.words import fold
from bayescheck.inference.density import Density
from bayescheck.inference.references.base import LARGEST
from bayescheck.problems import checks
from bayescheck.problems.base import Variable, pymc_prior
from bayescheck.problems.generative import Forecast, Observed, Rows
from bayescheck.problems.inputs import Column, gather, refuse, whole
from bayescheck.problems.scalar import ScalarProblem
from bayescheck.problems.successes import Successes, log_ways, read_successes

if TYPE_CHECKING:
    import pymc as pm


class LogOdds(Density):
    names = free = ("proportion",)

    def __init__(self, successes: float, trials: float, prior: Beta) -> None:
        self.successes, self.trials, self.prior = successes, trials, prior
        self.start = np.log([(successes + prior.a) / (trials - successes + prior.b)])

    def log(self, points: Floats) -> Floats:
        log_p, log_q = special.log_expit(points[:, 0]), special.log_expit(-points[:, 0])
        likelihood = self.successes * log_p + (self.trials - self.successes) * log_q
        return likelihood + self.prior.a * log_p + self.prior.b * log_q

    def parameters(self, points: Floats, normals: Floats) -> Floats:
        return special.expit(points).clip(1 / LARGEST)

    def locate(self, values: Mapping[str, float]) -> Floats:
        return special.logit([values["proportion"]])


class Proportion(ScalarProblem):
    """The chance of a success, from a table or from totals. The default prior is flat.

    Proportion("trial.csv", outcome="status", success="cured")
    Proportion("batches.csv", outcome="faulty", trials="tested")
    Proportion(successes=17, out_of=24, prior="beta(5, 5)")
    """

    variables = (Variable("proportion"),)
    highest = 1.0

    def __init__(
        self,
        table: Any = None,
        *,
        outcome: Column = None,
        trials: Column = None,
        success: str | None = None,
        successes: float | None = None,
        out_of: float | None = None,
        prior: Given | None = None,
    ) -> None:
        began = perf_counter()
        if outcome is not None:
            refuse("does not go with --outcome", successes=successes, out_of=out_of)
            self.source = None if table is None else read_table(table)
            self.table, columns = gather(self.source, outcome=outcome, trials=trials)
            self.arguments = columns | {"success": success}
            self.data = read_successes(
                self.table, columns["outcome"], columns.get("trials"), success
            )
        elif successes is not None and out_of is not None and table is None:
            refuse("goes with --outcome", trials=trials, success=success)
            self.arguments = {"successes": float(successes), "out_of": float(out_of)}
            self.data = _totals(successes, out_of)
        else:
            raise InputError("give a file and --outcome, or else --successes and --out-of")
        self.seconds = {"read": perf_counter() - began}
        self.prior = choose(prior or Chosen(Beta(1, 1), default=True), "a proportion", [Beta])
        self._update()
        self.description = Description(
            "Proportion",
            "Trials were modelled as independent, with one chance of success.",
            [*(self.table.notes if self.table else ()), *self.data.facts],
            [self.prior.stated("proportion")],
            len(self.table) if self.table else None,
            self.table.rows_dropped if self.table else 0,
        )

    def _update(self) -> None:
        self.successes, self.trials = self.data.totals
        chosen = self.prior.prior
        self.density = LogOdds(self.successes, self.trials, chosen)
        self.posterior = Beta(chosen.a + self.successes, chosen.b + (self.trials - self.successes))
        self.exact = {"proportion": self.posterior}

    def log_likelihood_at(self, values: Floats) -> Floats:
        y, n, constant = self.data.successes, self.data.trials, 0.0
        if len(n) < self.trials or n.max() > 1:  # binomial coefficients
            constant = log_ways(y, n).sum()
        failures = special.xlog1py(self.trials - self.successes, -values)
        return special.xlogy(self.successes, values) + failures + constant

    def pymc_model(self) -> "pm.Model":
        import pymc as pm

        with pm.Model() as model:
            proportion = pymc_prior("proportion", self.prior.prior, self.posterior.mean)
            trials = pm.Data("trials", np.int64(self.trials))
            successes = pm.Data("observed", np.int64(self.successes))
            pm.Binomial("successes", n=trials, p=proportion, observed=successes)
        return model

    def answer(self, estimates: Mapping[str, Estimate], level: float) -> str:
        return (
            f"The proportion of {self.data.subject} is {estimates['proportion'].sentence(level)}."
        )

    def exhibits(self, draws: Floats, level: float, rng: np.random.Generator) -> Sequence[Exhibit]:
        text = f"The prior {self.prior.prior} and the data give the posterior {self.posterior}."
        return [Exhibit("", text, [self.curves(level)])]

    def checks(self, draws: Floats, rng: np.random.Generator) -> Sequence[Check]:
        chances = checks.some_draws(draws, rng)
        totals = rng.binomial(int(self.trials), chances[:, 0]).astype(float)
        found = [checks.total_check(self.successes, totals, "successes")]
        rows = checks.some_rows(len(self.data.trials), rng)
        trials = self.data.trials[rows]
        if len(trials) > 1 and trials.max() > 1:
            chances = chances[: checks.ROW_REPLICATES]
            replicated, means = self.replicate(chances, rows, rng), trials * chances
            advice = "The rows differ: try a logistic regression with (1|row), or --by."
            observed = self.data.successes[rows]
            found.insert(
                0,
                checks.dispersion_check(observed, replicated, means, means * (1 - chances), advice),
            )
        return found

    @property
    def observed(self) -> Observed:
        return Observed(self.data.subject, self.data.successes.astype(float), True)

    def log_likelihood(self, draws: Floats, rows: Rows) -> Floats:
        y, n = self.data.successes[rows].astype(float), self.data.trials[rows]
        return special.xlogy(y, draws) + special.xlog1py(n - y, -draws) + log_ways(y, n)

    def replicate(self, draws: Floats, rows: Rows, rng: np.random.Generator) -> Floats:
        return rng.binomial(self.data.trials[rows].astype(np.int64), draws).astype(float)

    def with_outcomes(self, values: Floats) -> Self:
        other = copy(self)
        other.data = replace(self.data, successes=values)
        other._update()
        return other

    def forecast(self, new: Table) -> Forecast:
        """The trials are in a column named `out_of`, or named as at the fit; or else one a row."""
        if "within" in new.columns and len(new.columns) == 1:
            raise InputError("--within is for a rate; give --out-of")
        column = next((c for c in new.columns if fold(c) == "outof"), self.arguments.get("trials"))
        trials = new.counts(column) if column else np.ones(len(new))

        def draw(draws: Floats, rows: Rows, rng: np.random.Generator) -> dict[str, Floats]:
            simulated = rng.binomial(trials[rows].astype(np.int64), draws).astype(float)
            return {"expected": draws * trials[rows], "new": simulated}

        among = f"the trials in column {column!r}" if column else "one trial"
        return Forecast(f"The expected successes in {among}, and a new count of them.", draw)

    def group_totals(self, codes: Integers) -> dict[str, Floats]:
        columns = {"successes": self.data.successes, "trials": self.data.trials}
        return {name: np.bincount(codes, own).astype(float) for name, own in columns.items()}

    @classmethod
    def of_totals(cls, totals: Sequence[float], prior: Chosen[Any] | None) -> Self:
        return cls(successes=totals[0], out_of=totals[1], prior=prior)


def _totals(successes: float, out_of: float) -> Successes:
    if whole(successes, "--successes") > whole(out_of, "--out-of"):
        raise InputError(f"--successes is {successes:g}, which exceeds --out-of {out_of:g}")
    counts, trials = np.array([successes], float), np.array([out_of], float)
    return Successes(counts, trials, "The data were given as totals.", "successes")
