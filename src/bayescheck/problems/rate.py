"""A constant event rate.

Waits, censored waits, timestamps and counts all have the likelihood rate^n exp(-rate T), for
n events in time T. A Gamma(a, b) prior therefore gives a Gamma(a + n, b + T) posterior.
"""

from collections.abc import Mapping, Sequence
from math import inf, log, nan
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy import special

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.distributions import Gamma, HalfCauchy, InverseGamma, Lomax, PositivePrior
from bayescheck.core.errors import InputError
from bayescheck.report.exhibits import Check, Description, Exhibit
from bayescheck.core.priors import POSITIVE, Chosen, Given, choose
from bayescheck.core.estimates import Estimate, percent, significant
from bayescheck.data import Table, read_table
from bayescheck.inference.density import Density
from bayescheck.inference.references.base import LARGEST
from bayescheck.problems import event_rows
from bayescheck.problems.base import Variable, pymc_prior
from bayescheck.problems.events import Events, describe, read_events
from bayescheck.problems.generative import Forecast, Observed, Rows, poisson
from bayescheck.workflow.checks.events import rate_checks
from bayescheck.problems.scalar import ScalarProblem

if TYPE_CHECKING:
    import pymc as pm

NAMES = ("rate", "mean_wait", "median_wait")


class LogRate(Density):
    names: tuple[str, ...] = NAMES
    free = NAMES[:1]

    def __init__(self, count: float, time: float, prior: PositivePrior) -> None:
        self.count, self.time, self.prior = count, time, prior
        self.start = np.log([(count + 1) / (time + 1 / np.maximum(prior.quantile(0.9), 1e-100))])

    def log(self, points: Floats) -> Floats:
        # Measured from the start, so that a vast count does not swamp the last digits.
        step = points[:, 0] - self.start[0]
        likelihood = self.count * step - self.time * np.exp(self.start[0]) * np.expm1(step)
        return likelihood + self.prior.log_density_of_log(points[:, 0])

    def parameters(self, points: Floats, normals: Floats) -> Floats:
        rate = np.exp(points.clip(-700, 700))
        values = [rate, 1 / rate, log(2) / rate][: len(self.names)]
        return np.hstack(values).clip(1 / LARGEST, LARGEST)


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

    variables = tuple(map(Variable, NAMES))
    highest = inf

    def __init__(self, table: Any = None, *, prior: Given | None = None, **columns: Any) -> None:
        began = perf_counter()
        if isinstance(table, Events):
            self.events = table
        else:
            self.source = None if table is None else read_table(table)
            self.events = read_events(self.source, **columns)
        self.arguments = self.events.arguments
        count, time, units = self.events.count, self.events.time, self.events.units
        self.table, self.seconds = self.events.table, {"read": perf_counter() - began}
        if prior is None and time == 0:
            raise InputError(
                "no time was observed, so the default prior has no scale; give --prior"
            )
        if time == inf:
            raise InputError("the total time overflows; give the times in a larger unit")
        prior = prior or Chosen(Gamma(shape=0.5, rate=time / (count + 1) / 100), default=True)
        self.prior = choose(prior, "a rate", POSITIVE)
        chosen = self.prior.prior
        if time == 0 and count > 0 and not np.isfinite(chosen.sd):
            raise InputError(f"events in no time leave {chosen} without a posterior; use a gamma")
        self.density = LogRate(count, time, chosen)
        if isinstance(chosen, Gamma):
            shape, rate = chosen.shape + count, chosen.rate + time
            waits = InverseGamma(shape, rate), InverseGamma(shape, rate * log(2))
            self.exact = dict(zip(NAMES, [Gamma(shape=shape, rate=rate), *waits], strict=True))
        elif not isinstance(chosen, InverseGamma):  # the prior is flat near a rate of 0
            self.tails = dict.fromkeys(NAMES[1:], count + 1)
        if time == 0 and isinstance(chosen, HalfCauchy | InverseGamma):  # no time tames its tail
            order = chosen.shape if isinstance(chosen, InverseGamma) else 1
            self.tails = {**self.tails, "rate": order - count}
        outside = self.events.outside
        self.description = Description(
            "Event rate",
            "Events were modelled as a Poisson process with a constant rate.",
            describe(self.events),
            [self.prior.stated("rate")],
            len(self.table) - outside if self.table else None,
            self.table.rows_dropped + outside if self.table else 0,
            units=dict(zip(NAMES, [f"per {units.one}", units.many, units.many], strict=True)),
        )

    @property
    def posterior(self) -> Gamma:
        """The exact posterior of the rate."""
        if not isinstance(posterior := self.exact.get("rate"), Gamma):
            raise InputError("only a gamma prior gives a closed form; use the fit's draws")
        return posterior

    @property
    def next_wait(self) -> Lomax:
        """The exact predictive distribution of the wait for the next event."""
        return Lomax(self.posterior.shape, self.posterior.rate)

    def simulate(self, count: int, seed: int | np.random.Generator | None = None) -> pd.DataFrame:
        """Independent draws of the rate from its exact posterior, each with its waits."""
        rng = np.random.default_rng(seed)
        rates = rng.gamma(self.posterior.shape, 1 / self.posterior.rate, (count, 1))
        values = self.density.parameters(np.log(rates), rates[:, :0])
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
        events, constant = self.events, 0.0
        if events.form == "counts":
            terms = special.xlogy(events.counts, events.times) - special.gammaln(events.counts + 1)
            constant = terms.sum()
        elif events.form == "totals" and events.count * events.time > 0:  # a gamma total time
            constant = (events.count - 1) * log(events.time) - special.gammaln(events.count)
        return special.xlogy(events.count, values) - values * events.time + constant

    def pymc_model(self) -> "pm.Model":
        import pymc as pm

        with pm.Model() as model:
            rate = pymc_prior("rate", self.prior.prior, np.exp(self.density.start[0]))
            count, time = pm.Data("count", self.events.count), pm.Data("time", self.events.time)
            pm.Potential("likelihood", count * pm.math.log(rate) - rate * time)
            pm.Deterministic("mean_wait", 1 / rate)
            pm.Deterministic("median_wait", log(2) / rate)
        return model

    def answer(self, estimates: Mapping[str, Estimate], level: float) -> str:
        units = self.events.units
        rate = estimates["rate"].sentence(level, f"events per {units.one}")
        wait = estimates["mean_wait"].sentence(level, units.many)
        return f"The rate is {rate}. The mean wait between events is {wait}."

    def exhibits(self, draws: Floats, level: float, rng: np.random.Generator) -> Sequence[Exhibit]:
        shown = [Exhibit("", charts=[self.curves(level)])]
        unit, share = self.events.units.many, percent(level)
        simulated = np.quantile(rng.exponential(draws[:, 1]), level)
        bound = f"{significant(simulated, 2)} {unit}, by simulation from the chains"
        if self.exact:
            bound = (
                f"{significant(self.next_wait.quantile(level).item(), 5)} {unit} exactly ({bound})"
            )
            text = (
                "A gamma prior acts as so many events in so much time. Both add to the data's, so "
                "the posterior mean is the average of the two rates, weighted by their times."
            )
            shown.append(Exhibit.of_frame("From prior to posterior", text, self.update_table(), 5))
        text = f"With probability {share}, the next event comes within {bound}."
        return [*shown, Exhibit("The next wait", text)]

    def checks(self, draws: Floats, rng: np.random.Generator) -> Sequence[Check]:
        return rate_checks(self.events, draws[:, 0], rng)

    @property
    def observed(self) -> Observed:
        return event_rows.observed(self.events)

    def log_likelihood(self, draws: Floats, rows: Rows) -> Floats:
        counts, times, rates = self.events.counts[rows], self.events.times[rows], draws[:, :1]
        kernel = counts * np.log(rates) - rates * times
        if self.events.are_waits:
            return kernel
        return kernel + special.xlogy(counts, times) - special.gammaln(counts + 1)

    def replicate(self, draws: Floats, rows: Rows, rng: np.random.Generator) -> Floats:
        if not self.events.are_waits:
            return poisson(draws[:, :1] * self.events.times[rows], rng)
        limits = event_rows.limits(self.events)[rows]
        return np.minimum(
            rng.standard_exponential((len(draws), len(limits))) / draws[:, :1], limits
        )

    def with_outcomes(self, values: Floats) -> Self:
        return type(self)(event_rows.with_outcomes(self.events, values), prior=self.prior)

    def forecast(self, new: Table) -> Forecast:
        periods = event_rows.periods(self.events, new)

        def draw(draws: Floats, rows: Rows, rng: np.random.Generator) -> dict[str, Floats]:
            means = draws[:, :1] * periods[rows]
            return {"expected": means, "new": poisson(means, rng), "chance": -np.expm1(-means)}

        text = (
            "The expected count in each period, a new count, and the chance of at least one event."
        )
        return Forecast(text, draw)

    def group_totals(self, codes: Integers) -> dict[str, Floats]:
        counts, times = event_rows.group_totals(self.events, codes)
        return {"events": counts, "time": times}

    @classmethod
    def of_totals(cls, totals: Sequence[float], prior: Chosen[Any] | None) -> Self:
        problem = cls(events=totals[0], total_time=totals[1], prior=prior)
        problem.variables, problem.density.names = problem.variables[:1], NAMES[:1]
        problem.exact = {name: own for name, own in problem.exact.items() if name == "rate"}
        return problem
