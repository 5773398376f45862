"""Outcomes read as successes out of trials, row by row."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.core.summaries import counted
from bayescheck.data import Table
from bayescheck.problems.inputs import refuse


@dataclass(frozen=True, eq=False)
class Successes:
    successes: Floats
    trials: Floats
    fact: str  # how the columns were read
    subject: str  # what the chance is of

    @property
    def totals(self) -> tuple[float, float]:
        return float(self.successes.sum()), float(self.trials.sum())

    @property
    def facts(self) -> list[str]:
        successes, trials = self.totals
        total = f"{counted(successes, 'success', 'successes')} in {counted(trials, 'trial')}"
        return [self.fact, f"In all, {total}."]


def log_ways(successes: Floats, trials: Floats) -> Floats:
    """The log of the binomial coefficient."""
    return -np.log1p(trials) - special.betaln(successes + 1, trials - successes + 1)


def read_successes(
    table: Table, outcome: str, trials: str | None, success: str | None
) -> Successes:
    if trials is None:
        values, level, sides = table.split(outcome, success, "a success")
        fact = f"In column {outcome!r}, {level} counts as a success{sides}."
        ones = np.broadcast_to(1.0, values.shape)
        return Successes(values.view(np.uint8), ones, fact, f"{outcome} = {level}")
    refuse("names a level, but with --trials the outcome is a count", success=success)
    if outcome == trials:
        raise InputError("the outcome and --trials must be different columns")
    counts, sizes = table.counts(outcome), table.counts(trials)
    table.require(counts <= sizes, outcome, f"successes cannot exceed the trials in {trials!r}")
    fact = f"Column {outcome!r} counts the successes out of column {trials!r}."
    return Successes(counts, sizes, fact, outcome)
