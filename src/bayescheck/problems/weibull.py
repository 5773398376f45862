"""Waits whose hazard rises or falls with age: the survival function is exp(-(rate t)^shape).

A shape of 1 is the constant rate. Above 1, things wear out; below it, they fail early or cluster.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf, log
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import special

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Gamma, InverseGamma, PositivePrior
from bayescheck.core.errors import InputError
from bayescheck.report.exhibits import Chart, Check, Exhibit, Layer
from bayescheck.core.priors import POSITIVE, Chosen, Given, choose, in_conflict
from bayescheck.core.estimates import Estimate, percent
from bayescheck.data import Table
from bayescheck.inference.density import Density
from bayescheck.inference.references.base import Reference
from bayescheck.inference.references.numerical import numerical_reference
from bayescheck.inference.samplers.base import Sampler
from bayescheck.problems import checks, event_rows
from bayescheck.problems.base import Variable, metropolis_samplers, pymc_prior
from bayescheck.problems.events import Events
from bayescheck.report.forest import three_quantiles
from bayescheck.problems.generative import Forecast, Generative, Observed, Rows
from bayescheck.problems.rate import Rate
from bayescheck.workflow.checks.events import drift_checks, shape_check

if TYPE_CHECKING:
    import pymc as pm

NAMES = ("rate", "shape", "mean_wait", "median_wait")
SHAPE_PRIOR = InverseGamma(2, 2)  # 95% from 0.36 to 8.3
ORDERS = np.arange(9)  # of the series within a bin


def _with_waits(log_rates: Floats, shapes: Floats) -> Floats:
    logs = [log_rates, np.log(shapes), special.gammaln(1 + 1 / shapes) - log_rates]
    return np.exp(np.column_stack([*logs, log(log(2)) / shapes - log_rates]).clip(-230, 230))


class LogWeibull(Density):
    """The coordinates are the log shape, and the log cumulative hazard at a typical wait.

    The likelihood needs Σ t^shape. Log waits are put in narrow bins, and each bin's sum is a short
    series in its moments, so a point costs the same for any number of rows.
    """

    names, free = NAMES, NAMES[:2]
    log_scales = 2

    def __init__(self, events: Events, priors: Sequence[PositivePrior]) -> None:
        logs, ended = np.log(events.times[events.times > 0]), np.log(events.times[events.counts])
        self.priors, self.count, self.origin = priors, events.count, ended.mean()
        logs -= self.origin
        bins = np.unique(logs // (ended.std() / 16), return_inverse=True)[1]
        self.centres = np.bincount(bins, logs) / np.bincount(bins)
        gaps = logs - self.centres[bins]
        moments = np.array([np.bincount(bins, gaps**order) for order in ORDERS])
        self.series, self.cost = moments / special.factorial(ORDERS)[:, None], 4 * len(self.centres)
        shape = 1.28 / logs.std()
        self.start = np.array([log(self.count) - special.logsumexp(shape * logs), log(shape)])

    def _log_rates(self, points: Floats) -> Floats:
        return points[:, 0] * np.exp(-points[:, 1]) - self.origin

    def log(self, points: Floats) -> Floats:
        (level, log_shape), shape = points.T, np.exp(points[:, 1:])
        sums = np.vecdot(np.exp(points[:, :1] + shape * self.centres), shape**ORDERS @ self.series)
        prior = self.priors[0].log_density_of_log(self._log_rates(points))
        prior += self.priors[1].log_density_of_log(log_shape)
        return self.count * (level + log_shape) - np.abs(sums) + prior - log_shape

    def parameters(self, points: Floats, normals: Floats) -> Floats:
        return _with_waits(self._log_rates(points), np.exp(points[:, 1]))

    def locate(self, values: Mapping[str, float]) -> Floats:
        log_rate, log_shape = super().locate(values)
        return np.array([values["shape"] * (log_rate + self.origin), log_shape])


class Weibull(Generative):
    """Takes the keywords of `Rate`, whose prior it shares, and a prior for the shape.

    Weibull("pumps.csv", waits="hours", event="failed", shape_prior="gamma(mean=2, sd=1)")
    """

    variables = tuple(map(Variable, NAMES))

    def __init__(
        self,
        table: Any = None,
        *,
        prior: Given | None = None,
        shape_prior: Given | None = None,
        **columns: Any,
    ) -> None:
        constant = Rate(table, prior=prior, **columns)
        self.events = events = constant.events
        self.table, self.seconds = constant.table, constant.seconds
        _require_waits(events)
        shape = choose(shape_prior or Chosen(SHAPE_PRIOR, True), "a shape", POSITIVE)
        self.priors = {"prior": constant.prior, "shape_prior": shape}
        self.density = LogWeibull(events, [constant.prior.prior, shape.prior])
        # Near a shape of 0 the rate has only its prior, and Γ(1 + 1/shape) outgrows any prior.
        rate = constant.prior.prior
        near_zero = (
            rate.shape if isinstance(rate, Gamma) else inf if isinstance(rate, InverseGamma) else 1
        )
        self.tails = {"mean_wait": 0, "median_wait": near_zero}
        self.description = replace(
            constant.description,
            title="Weibull waits",
            model="Waits were modelled as Weibull, with survival function exp(−(rate × t)^shape).",
            priors=[constant.prior.stated("rate"), shape.stated("shape")],
        )

    def pymc_model(self) -> "pm.Model":
        import pymc as pm

        events, start = self.events, self.density.parameters(self.density.start[None], np.empty(0))
        used = events.times > 0
        with pm.Model() as model:
            rate, shape = map(pymc_prior, NAMES[:2], self.density.priors, start[0])
            ended = pm.Data("ended", events.counts[used].astype(float))
            log_waits = pm.Data("log_waits", np.log(events.times[used]))
            log_hazards = shape * (pm.math.log(rate) + log_waits)
            log_rates = pm.math.log(shape) + log_hazards - log_waits
            pm.Potential("likelihood", ended * log_rates - pm.math.exp(log_hazards))
            pm.Deterministic("mean_wait", pm.math.gamma(1 + 1 / shape) / rate)
            pm.Deterministic("median_wait", log(2) ** (1 / shape) / rate)
        return model

    def samplers(self) -> Sequence[Sampler]:
        return [*metropolis_samplers(self.density), self.nuts_sampler(NAMES)]

    def reference(self, rng: np.random.Generator) -> Reference:
        return numerical_reference(self.density, rng)

    def conflicts(self, draws: Floats) -> Sequence[str]:
        own = zip(NAMES, self.priors.values(), draws.T, strict=False)
        return [name for name, p, values in own if not p.default and in_conflict(p.prior, values)]

    def answer(self, estimates: Mapping[str, Estimate], level: float) -> str:
        shape, wait = estimates["shape"], estimates["median_wait"]
        trend = "rises" if shape.lower > 1 else "falls" if shape.upper < 1 else "may be constant"
        return (
            f"The median wait is {wait.sentence(level, self.events.units.many)}. The shape is "
            f"{shape.sentence(level)}, so the risk of an event {trend} as a wait goes on."
        )

    def exhibits(self, draws: Floats, level: float, rng: np.random.Generator) -> Sequence[Exhibit]:
        x = np.linspace(0, self.events.times.max(), 200)
        survival = np.exp(-_hazards(checks.some_draws(draws, rng), x))
        lower, median, upper = three_quantiles(survival, level)
        layers = [
            Layer("band", "posterior", x, lower, upper, f"{percent(level)} interval"),
            Layer("line", "posterior", x, median, label="fitted"),
            Layer("steps", "data", x, event_rows.survival(self.events, x), label="Kaplan-Meier"),
        ]
        chart = Chart("Survival", f"wait ({self.events.units.many})", "share still waiting", layers)
        return [Exhibit("", charts=[chart])]

    def checks(self, draws: Floats, rng: np.random.Generator) -> Sequence[Check]:
        """On the scale of the fitted cumulative hazard, the waits should be exponential."""
        typical = np.median(draws, axis=0)[None]

        def hazard(waits: Floats) -> Floats:
            return _hazards(typical, waits)[0]

        advice = "The rows may be a mixture of kinds: fit them apart."
        shape = shape_check(self.events, rng, hazard, "Weibull", advice)
        return [*drift_checks(self.events, rng, hazard), shape]

    @property
    def observed(self) -> Observed:
        return event_rows.observed(self.events)

    def log_likelihood(self, draws: Floats, rows: Rows) -> Floats:
        waits, ended = self.events.times[rows], self.events.counts[rows]
        log_waits = np.log(np.maximum(waits, 1e-300))
        log_hazards = draws[:, 1:2] * (np.log(draws[:, :1]) + log_waits)
        return ended * (np.log(draws[:, 1:2]) + log_hazards - log_waits) - np.exp(log_hazards)

    def log_prior(self, draws: Floats) -> Floats:
        rate, shape = self.density.priors
        return rate.log_density(draws[:, 0]) + shape.log_density(draws[:, 1])

    def prior_draws(self, count: int, rng: np.random.Generator) -> Floats:
        rates, shapes = (p.quantile(rng.random(count)).clip(1e-100) for p in self.density.priors)
        return _with_waits(np.log(rates), shapes)

    def replicate(self, draws: Floats, rows: Rows, rng: np.random.Generator) -> Floats:
        limits = event_rows.limits(self.events)[rows]
        hazards = rng.standard_exponential((len(draws), len(limits)))
        return np.minimum(hazards ** (1 / draws[:, 1:2]) / draws[:, :1], limits)

    def with_outcomes(self, values: Floats) -> Self:
        return type(self)(event_rows.with_outcomes(self.events, values), **self.priors)

    def forecast(self, new: Table) -> Forecast:
        periods = event_rows.periods(self.events, new)
        text = "The chance that a wait which starts now ends within the period."
        return Forecast(
            text, lambda draws, rows, _: {"chance": -np.expm1(-_hazards(draws, periods[rows]))}
        )

    def specification(self) -> dict[str, Any]:
        priors = {name: chosen.to_json() for name, chosen in self.priors.items()}
        return {"arguments": dict(self.events.arguments), "priors": priors}

    @classmethod
    def restore(cls, specification: dict[str, Any], table: Table | None) -> Self:
        priors = {name: Chosen.from_json(p) for name, p in specification["priors"].items()}
        return cls(table, **priors, **specification["arguments"])


@np.errstate(over="ignore")
def _hazards(draws: Floats, waits: Floats) -> Floats:
    """Cumulative hazards (draw, wait)."""
    return (draws[:, :1] * waits) ** draws[:, 1:2]


def _require_waits(events: Events) -> None:
    if not events.are_waits:
        raise InputError("--family weibull needs each wait: give --waits or --times")
    possible = (events.times > 0) | ~events.counts
    if events.form == "waits" and events.table:
        events.table.require(possible, events.arguments["waits"], "a Weibull wait must be above 0")
    if not possible.all():
        raise InputError(
            "two events share a time, but a Weibull wait must be above 0; "
            "give finer times, or count them as one event"
        )
    if events.count < 2 or not np.ptp(np.log(events.times[events.counts])) > 0:
        raise InputError("a Weibull shape needs at least two events with different waits")
