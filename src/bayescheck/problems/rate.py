"""A constant event rate.

Waits, censored waits, timestamps and counts all have the likelihood rate^n exp(-rate T), for
n events in time T. A Gamma(a, b) prior therefore gives a Gamma(a + n, b + T) posterior.
Only events that are known to an interval have another likelihood.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import inf, log, nan
from time import perf_counter
from typing import Any, Self

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.distributions import POSITIVE, Gamma, HalfCauchy, InverseGamma, Lomax
from bayescheck.core.errors import InputError, option
from bayescheck.core.priors import Chosen, Given, choose
from bayescheck.data import Table, read_table
from bayescheck.inference.targets.constant import ConstantTarget
from bayescheck.models.constant import ConstantModel
from bayescheck.models.families.base import Family
from bayescheck.models.families.poisson import Poisson
from bayescheck.models.families.waits import LEAST_TIME, ExponentialWaits
from bayescheck.models.outcome import Outcome
from bayescheck.models.parameter import Parameter
from bayescheck.problems.base import Apart, Description, Forecast, Problem, StatedPrior
from bayescheck.problems.events import Events, describe, read_events
from bayescheck.problems.scalar import ScalarProblem

NAMES = ("rate", "mean_wait", "median_wait")


class Rate(ScalarProblem):
    """Events per unit of time, from a table or from totals.

    The keywords are the flags of `bayescheck rate`, with `start` for `--from`. Without a table,
    a column's values may stand in for its name:

        Rate("pumps.csv", waits="hours", event="failed", unit="hours", per="year")
        Rate(waits=[3.2, 1.6], prior="gamma(shape=4, rate=3)")
        Rate(events=100, total_time=63.09)

    The default prior is half an event in a hundredth of the mean wait: nearly Jeffreys' prior,
    but proper, and the same in any unit.
    """

    kind, highest = "Rate", inf

    def __init__(self, table: Any = None, *, prior: Given | None = None, **columns: Any) -> None:
        began = perf_counter()
        self.source = None if table is None else read_table(table)
        self.events = read_events(self.source, **columns)
        self.arguments = self.events.arguments
        count, time, units = self.events.count, self.events.time, self.events.units
        self.table, self.seconds = self.events.table, {"read": perf_counter() - began}
        if prior is None and time == 0:
            raise InputError(
                f"no time was observed, so the default prior has no scale; give {option('prior')}"
            )
        if time == inf:
            raise InputError("the total time overflows; give the times in a larger unit")
        prior = prior or Chosen(Gamma(shape=0.5, rate=time / (count + 1) / 100), default=True)
        self.prior = choose(prior, "a rate", POSITIVE)
        chosen = self.prior.prior
        if time == 0 and count > 0 and not np.isfinite(chosen.sd):
            raise InputError(f"events in no time leave {chosen} without a posterior; use a gamma")
        tails = {}
        if isinstance(chosen, Gamma) and self.events.bracketed:
            tails = dict.fromkeys(NAMES[1:], chosen.shape + count)
        elif isinstance(chosen, Gamma):
            shape, rate = chosen.shape + count, chosen.rate + time
            waits = InverseGamma(shape, rate), InverseGamma(shape, rate * log(2))
            self.exact = dict(zip(NAMES, [Gamma(shape=shape, rate=rate), *waits], strict=True))
        elif not isinstance(chosen, InverseGamma):  # the prior is flat near a rate of 0
            tails = dict.fromkeys(NAMES[1:], count + 1)
        if time == 0 and isinstance(chosen, HalfCauchy | InverseGamma):  # no time tames its tail
            order = chosen.shape if isinstance(chosen, InverseGamma) else 1
            tails["rate"] = order - count
        family, outcome = _likelihood(self.events)
        self.model = ConstantModel(family, outcome, (), Parameter("rate", self.prior), True, tails)
        self.subject = f"the wait ({units.many})" if self.events.are_waits else outcome.name
        outside = self.events.outside
        self.description = Description(
            "Event rate",
            "Events were modelled as a Poisson process with a constant rate.",
            describe(self.events),
            [StatedPrior.of("rate", self.prior)],
            len(self.table) - outside if self.table else None,
            self.table.rows_dropped + outside if self.table else 0,
            units=dict(zip(NAMES, [f"per {units.one}", units.many, units.many], strict=True)),
        )

    @cached_property
    def target(self) -> ConstantTarget:  # type: ignore[override]
        return ConstantTarget(self.model)

    @property
    def posterior(self) -> Gamma:
        """The exact posterior of the rate."""
        if not isinstance(posterior := self.exact.get("rate"), Gamma):
            raise InputError(
                "a closed form needs a gamma prior and no intervals; use the fit's draws"
            )
        return posterior

    @property
    def next_wait(self) -> Lomax:
        """The exact predictive distribution of the wait for the next event."""
        return Lomax(self.posterior.shape, self.posterior.rate)

    def simulate(self, count: int, seed: int | np.random.Generator | None = None) -> pd.DataFrame:
        """Independent draws of the rate from its exact posterior, each with its waits."""
        rng = np.random.default_rng(seed)
        rates = rng.gamma(self.posterior.shape, 1 / self.posterior.rate, (count, 1))
        values = self.model.completed(rates)
        return pd.DataFrame(values, columns=NAMES).assign(next_wait=rng.exponential(values[:, 1]))

    def update_table(self) -> pd.DataFrame:
        """Counts and times add up, so the posterior mean is the weighted average of two rates."""
        prior, posterior = self.prior.prior, self.posterior
        counts = [prior.shape, self.events.count, posterior.shape]
        times = [prior.rate, self.events.time, posterior.rate]
        rates = [count / time if time else nan for count, time in zip(counts, times, strict=True)]
        rows = {"count": counts, "time": times, "rate": rates, "weight": np.divide(times, times[2])}
        return pd.DataFrame(rows, index=["prior", "data", "posterior"]).T

    def log_likelihood_at(self, values: Floats) -> Floats:
        """Totals are taken for the time that so many events took, whose density is a gamma."""
        count, time, logps = self.events.count, self.events.time, super().log_likelihood_at(values)
        return logps + log(count / time) if self.events.form == "totals" and count * time else logps

    def forecast(self, new: Table) -> Forecast:
        outcome = Outcome("events", np.zeros(len(new)), self.events.periods(new))
        return Forecast(replace(self.model, family=Poisson(), outcome=outcome), chance=True)

    def group_totals(self, codes: Integers) -> dict[str, Floats]:
        return self.events.group_totals(codes)

    def of_rows(self, rows: Integers) -> Problem:
        return Rate(
            prior=None if self.prior.default else self.prior, **self.events.columns_of(rows)
        )

    def apart(self, codes: Integers) -> Apart | None:
        prior = None if self.prior.default else self.prior
        return (
            self.events.apart(partial(Rate, prior=prior), codes) if self.events.bracketed else None
        )

    @classmethod
    def of_totals(cls, totals: Sequence[float], prior: Chosen[Any] | None) -> Self:
        problem = cls(events=totals[0], total_time=totals[1], prior=prior)
        problem.model = replace(problem.model, waits=False)
        problem.exact = {name: exact for name, exact in problem.exact.items() if name == "rate"}
        return problem


def _likelihood(events: Events) -> tuple[Family, Outcome]:
    if not events.are_waits:
        name = events.arguments.get("counts", "events")
        return Poisson(), Outcome(name, events.counts, events.times.clip(LEAST_TIME))
    return ExponentialWaits(), events.waits
