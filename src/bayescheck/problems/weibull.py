"""Waits whose hazard rises or falls with age: the survival function is exp(-(rate t)^shape).

A shape of 1 is the constant rate. Above 1, things wear out; below it, they fail early or cluster.
"""

from dataclasses import replace
from functools import partial
from math import inf
from typing import Any, Self

import numpy as np

from bayescheck.core.arrays import Floats, Integers
from bayescheck.core.distributions import POSITIVE, Gamma, InverseGamma
from bayescheck.core.errors import InputError, option
from bayescheck.core.priors import Chosen, Given, choose
from bayescheck.data import Table
from bayescheck.inference.targets.constant import ConstantTarget
from bayescheck.models.constant import ConstantModel
from bayescheck.models.families.waits import WeibullWaits
from bayescheck.models.outcome import Outcome
from bayescheck.models.parameter import Parameter
from bayescheck.problems.base import Apart, Divisible, Forecast, Problem, StatedPrior
from bayescheck.problems.events import Events
from bayescheck.problems.rate import Rate

SHAPE_PRIOR = InverseGamma(2, 2)  # 95% from 0.36 to 8.3


class Weibull(Divisible):
    """Takes the keywords of `Rate`, whose prior it shares, and a prior for the shape.

    Weibull("pumps.csv", waits="hours", event="failed", shape_prior="gamma(mean=2, sd=1)")
    """

    kind = "Weibull"
    model: ConstantModel

    def __init__(
        self,
        table: Any = None,
        *,
        prior: Given | None = None,
        shape_prior: Given | None = None,
        **columns: Any,
    ) -> None:
        constant = Rate(table, prior=prior, **columns)
        self.events, self.subject = constant.events, constant.subject
        self.table, self.seconds = constant.table, constant.seconds
        self.source, self.prior = constant.source, constant.prior
        _require_waits(self.events)
        shape = choose(shape_prior or Chosen(SHAPE_PRIOR, True), "a shape", POSITIVE)
        self.priors, rate = {"prior": constant.prior, "shape_prior": shape}, constant.prior.prior
        # Near a shape of 0 the rate has only its prior, and Γ(1 + 1/shape) outgrows any prior.
        order = (
            rate.shape if isinstance(rate, Gamma) else inf if isinstance(rate, InverseGamma) else 1
        )
        self.model = replace(
            constant.model,
            family=WeibullWaits(),
            scales=[Parameter("shape", shape)],
            tails={"mean_wait": 0, "median_wait": order},
        )
        self.target = ConstantTarget(self.model)
        self.description = replace(
            constant.description,
            title="Weibull waits",
            model="Waits were modelled as Weibull, with survival function exp(−(rate × t)^shape).",
            priors=[*constant.description.priors, StatedPrior.of("shape", shape)],
        )

    def forecast(self, new: Table) -> Forecast:
        periods = self.events.periods(new)
        running = Outcome("wait", periods, np.ones(len(new)), np.ones(len(new), bool))
        return Forecast(replace(self.model, outcome=running), amounts=False, chance=True)

    def group_totals(self, codes: Integers) -> dict[str, Floats]:
        return self.events.group_totals(codes)

    def of_rows(self, rows: Integers) -> Problem:
        return Weibull(**self._given, **self.events.columns_of(rows))

    def apart(self, codes: Integers) -> Apart:
        return self.events.apart(partial(Weibull, **self._given), codes)

    @property
    def _given(self) -> dict[str, Any]:
        return {name: chosen for name, chosen in self.priors.items() if not chosen.default}

    def specification(self) -> dict[str, Any]:
        priors = {name: chosen.to_json() for name, chosen in self.priors.items()}
        return {"arguments": dict(self.events.arguments), "priors": priors}

    @classmethod
    def restore(cls, specification: dict[str, Any], table: Table | None) -> Self:
        priors = {name: Chosen.from_json(p) for name, p in specification["priors"].items()}
        return cls(table, **priors, **specification["arguments"])


def _require_waits(events: Events) -> None:
    if not events.are_waits:
        forms = f"{option('waits')} or {option('times')}"
        raise InputError(f"the Weibull family needs each wait: give {forms}")
    possible = (ends := events.waits.ends) > 0
    if events.form == "waits" and events.table:
        events.table.require(possible, events.arguments["waits"], "a Weibull wait must be above 0")
    if not possible.all():
        raise InputError(
            "two events share a time, but a Weibull wait must be above 0; "
            "give finer times, or count them as one event"
        )
    if len(np.unique(ends[np.isfinite(ends)])) < 2:
        raise InputError("a Weibull shape needs at least two events with different waits")
