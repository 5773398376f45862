"""A proportion. With y successes in n trials, a Beta(a, b) prior gives Beta(a + y, b + n - y)."""

from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any, Self

import numpy as np

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.distributions import Beta
from bayescheck.core.errors import InputError, option, refuse
from bayescheck.core.priors import Chosen, Given, choose
from bayescheck.data import Table, read_table
from bayescheck.data.words import fold
from bayescheck.inference.targets.constant import ConstantTarget
from bayescheck.models.constant import ConstantModel
from bayescheck.models.families.binomial import Logistic
from bayescheck.models.outcome import Outcome
from bayescheck.models.parameter import Parameter
from bayescheck.problems.base import Description, Forecast, Problem, StatedPrior
from bayescheck.problems.inputs import ColumnLike, gather, read_successes, total_successes, whole
from bayescheck.problems.scalar import ScalarProblem


class Proportion(ScalarProblem):
    """The chance of a success, from a table or from totals. The default prior is flat.

    Proportion("trial.csv", outcome="status", success="cured")
    Proportion("batches.csv", outcome="faulty", trials="tested")
    Proportion(successes=17, out_of=24, prior="beta(5, 5)")
    """

    kind, highest = "Proportion", 1.0

    def __init__(
        self,
        table: Any = None,
        *,
        outcome: ColumnLike = None,
        trials: ColumnLike = None,
        success: str | None = None,
        successes: float | None = None,
        out_of: float | None = None,
        prior: Given | None = None,
    ) -> None:
        began, by_outcome = perf_counter(), option("outcome")
        if outcome is not None:
            refuse(f"does not go with {by_outcome}", successes=successes, out_of=out_of)
            self.source = None if table is None else read_table(table)
            self.table, columns = gather(self.source, outcome=outcome, trials=trials)
            self.arguments = columns | {"success": success}
            named = columns["outcome"], columns.get("trials")
            rows, self.subject, facts = read_successes(self.table, *named, success)
        elif successes is not None and out_of is not None and table is None:
            refuse(f"goes with {by_outcome}", trials=trials, success=success)
            self.arguments = {"successes": float(successes), "out_of": float(out_of)}
            rows, self.subject = _totals(successes, out_of), "successes"
            facts = ["The data were given as totals.", total_successes(rows)]
        else:
            totals = f"{option('successes')} and {option('out_of')}"
            raise InputError(f"give a file and {by_outcome}, or else {totals}")
        self.seconds = {"read": perf_counter() - began}
        self.prior = choose(prior or Chosen(Beta(1, 1), default=True), "a proportion", [Beta])
        self.model = ConstantModel(Logistic(), rows, (), Parameter("proportion", self.prior))
        self.target, beta = ConstantTarget(self.model), self.prior.prior
        self.successes, self.trials = float(rows.y.sum()), float(rows.size.sum())
        self.posterior = Beta(beta.a + self.successes, beta.b + (self.trials - self.successes))
        self.exact = {"proportion": self.posterior}
        self.description = Description(
            "Proportion",
            "Trials were modelled as independent, with one chance of success.",
            [*(self.table.notes if self.table else ()), *facts],
            [StatedPrior.of("proportion", self.prior)],
            len(self.table) if self.table else None,
            self.table.rows_dropped if self.table else 0,
        )

    def forecast(self, new: Table) -> Forecast:
        """The trials are in a column named `out_of`, or named as at the fit; or else one a row."""
        if "within" in new.columns and len(new.columns) == 1:
            raise InputError(f"{option('within')} is for a rate; give {option('out_of')}")
        column = next((c for c in new.columns if fold(c) == "outof"), self.arguments.get("trials"))
        trials = new.counts(column) if column else np.ones(len(new))
        outcome = Outcome("successes", 0 * trials, trials)
        return Forecast(replace(self.model, outcome=outcome), column=column)

    def group_totals(self, codes: Integers) -> dict[str, Floats]:
        columns = {"successes": self.model.outcome.y, "trials": self.model.outcome.size}
        return {name: np.bincount(codes, values).astype(float) for name, values in columns.items()}

    def of_rows(self, rows: Integers) -> Problem:
        some = self.model.outcome[rows]
        return Proportion(outcome=some.y, trials=some.size, prior=self.prior)

    @classmethod
    def of_totals(cls, totals: Sequence[float], prior: Chosen[Any] | None) -> Self:
        return cls(successes=totals[0], out_of=totals[1], prior=prior)


def _totals(successes: float, out_of: float) -> Outcome:
    if whole(successes, "successes") > whole(out_of, "out_of"):
        most = option("out_of", int(out_of))
        raise InputError(f"{option('successes')} is {successes:g}, which exceeds {most}")
    return Outcome("successes", np.array([successes], float), np.array([out_of], float))
