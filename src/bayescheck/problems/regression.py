"""A regression: a formula, a table, a family and priors."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import log10
from time import perf_counter
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import MultivariateNormal
from bayescheck.core.errors import InputError
from bayescheck.core.parallel import serial_blas
from bayescheck.core.priors import Chosen
from bayescheck.core.text import counted, listed
from bayescheck.data import Table, read_table
from bayescheck.data.design import Design, design, restore_design
from bayescheck.inference.separation import Separation, separated_with_groups
from bayescheck.inference.targets.regression import RegressionTarget
from bayescheck.inference.targets.stand_ins import target_of
from bayescheck.inference.widening import leans_on_prior, widened
from bayescheck.models.families.base import Support
from bayescheck.models.families.links import IDENTITY
from bayescheck.models.families.ordinal import Ordinal
from bayescheck.models.outcome import Outcome
from bayescheck.models.regression import RegressionModel
from bayescheck.models.standard import standardise
from bayescheck.problems import choices, grouped
from bayescheck.problems.base import BuiltIn, Description, Forecast
from bayescheck.problems.families import choose_family
from bayescheck.problems.lifetimes import check_censoring, require_starts
from bayescheck.problems.outcomes import (
    SIZES,
    Response,
    read_response,
    read_sizes,
    typical_of,
    without_weightless,
)

COLUMNS = (*SIZES, "event", "censored", "entry", "weights")  # in which every row needs a value
MOST_CODES = 6


class Regression(BuiltIn):
    """The keywords are the flags of `bayescheck regress`.

        Regression("dead ~ dose + (1|tank)", frame, family="logistic", trials="exposed")
        Regression("y ~ x", "data.csv", priors={"x": "normal(0, 1)", "sigma": "halfcauchy(2)"})

    Only in Python: `priors={"coefficients": MultivariateNormal(mean, covariance)}` covers all
    the coefficients, the intercept included, and `correlation` is the known correlation matrix
    of a normal model's errors. `coding` is a saved run's, and stands in for the formula.
    """

    kind = "Regression"
    model: RegressionModel

    @serial_blas()
    def __init__(
        self,
        formula: str,
        table: Any,
        *,
        family: str = "normal",
        link: str | None = None,
        trials: str | None = None,
        exposure: str | None = None,
        known_sd: str | None = None,
        success: str | None = None,
        order: str | Sequence[object] | None = None,
        zero_inflated: bool = False,
        event: str | None = None,
        censored: str | None = None,
        upper: str | None = None,
        entry: str | None = None,
        weights: str | None = None,
        correlation: ArrayLike | None = None,
        priors: choices.GivenPriors | None = None,
        coding: dict[str, Any] | None = None,
    ) -> None:
        given: dict[str, Any] = {"trials": trials, "exposure": exposure, "known_sd": known_sd}
        given |= {"success": success, "correlation": correlation, "link": link, "order": order}
        given |= {"event": event, "censored": censored, "upper": upper, "entry": entry}
        given |= {"zero_inflated": zero_inflated or None}
        likelihood = choose_family(family, given)
        if likelihood.support is Support.TIMES:
            check_censoring(given)
        began, source = perf_counter(), read_table(table)
        read, given["weights"] = perf_counter(), weights
        given |= {role: source.resolve(given[role]) for role in (*COLUMNS, "upper") if given[role]}
        self.arguments = {"formula": formula, "family": family} | given
        self.design = restore_design(formula, source, coding) if coding else self._design(source)
        self.table, response = self.design.table, read_response(likelihood, self.design, given)
        self.subject, self._facts = response.subject, response.facts
        self.model = self._model(response, priors or {}, coding)
        self.widened: list[str] = []
        if coding is None:
            self.target, self.widened = widened(self.model)
            self.model = self.target.model
        self.seconds = {"read": read - began, "sample": perf_counter() - read}

    def _design(self, source: Table) -> Design:
        given = self.arguments
        if given["weights"]:
            source = without_weightless(source, given["weights"])
        needed, gappy = filter(None, map(given.get, COLUMNS)), filter(None, [given["upper"]])
        coded = design(given["formula"], source, needed, given["exposure"], gappy)
        if given["upper"] and coded.response_column:
            require_starts(source, coded.response_column, given["upper"])
        if not coded.names:
            raise InputError("the formula needs an intercept or a predictor beside its groups")
        for group in coded.groups:
            grouped.refuse_hopeless(group)
        return coded

    def _model(
        self, response: Response, priors: choices.GivenPriors, coding: dict[str, Any] | None
    ) -> RegressionModel:
        (family, outcome, *_), coded = response, self.design
        known_sd, offset = bool(self.arguments["known_sd"]), coded.offset(coded.table)
        typical = typical_of(response, offset, coded.has_intercept, known_sd)
        scales = {} if known_sd else family.default_scales(typical.unit)
        named = choices.resolved(priors, coded, family, scales)
        bases = coding and map(np.array, coding.get("bases", ()))
        standard = standardise(coded, outcome.weights, coding["net_of"] if coding else None)
        prior = choices.choose_coefficients(named, standard, typical)
        if prior.others and outcome.correlation_root is not None:
            raise InputError("with a correlation matrix, the coefficients' priors must be normal")
        shared = named, typical.unit, outcome.weights, bases or None
        return RegressionModel(
            family=family,
            outcome=outcome,
            scales=choices.choose_scales(named, family, scales),
            matrix=coded.matrix,
            prior=prior,
            groups=[grouped.group_term(group, *shared) for group in coded.groups],
            typical=typical,
            offset=offset,
        )

    @cached_property
    def target(self) -> RegressionTarget:  # type: ignore[override]
        return target_of(self.model)

    @cached_property
    def slopes(self) -> list[str]:
        constant = self.model.prior.standard.constant
        return [name for column, name in enumerate(self.design.names) if column not in constant]

    @cached_property
    def basis(self) -> list[str]:
        """The columns of splines and polynomials, whose coefficients mean nothing alone."""
        design = self.design
        spans = (span for term, span in design.terms.items() if re.search(r"\b(bs|poly)\(", term))
        return [design.names[column] for span in spans for column in span]

    @property
    def _title(self) -> str:
        title, grouped = self.model.family.title, bool(self.model.groups)
        if self.arguments["known_sd"]:
            kind = "meta-regression" if self.design.predictors else "meta-analysis"
            return f"{'Random-effects' if grouped else 'Common-effect'} {kind}"
        if grouped:  # a person's name keeps its capital
            named = title.startswith(("Poisson", "Weibull"))
            title = f"Multilevel {title if named else title[0].lower() + title[1:]}"
        return f"{title} regression"

    @cached_property
    def description(self) -> Description:  # type: ignore[override]
        model, family, table = self.model, self.model.family, self.design.table
        link = "" if family.link is IDENTITY else f" with a {family.link.name} link"
        sentence = f"The outcome was modelled as {family.name}{link}, "
        sentence += f"by the formula {self.arguments['formula']}"
        kinds = (
            "effects" if any(group.matrix.shape[1] > 1 for group in model.groups) else "intercepts"
        )
        sentence += f", with normally distributed group {kinds}." if model.groups else "."
        facts = [*table.notes, *self._facts, *self.design.notes]
        facts += [f"{g.name} has {counted(len(g.levels), 'group')}." for g in model.groups]
        facts += [
            f"{name} is taken as a number; write C({name}) if it labels groups."
            for name in self.design.predictors
            if name in self.design.names
            and _may_be_codes(model.matrix[:, self.design.names.index(name)])
        ]
        if wider := listed(self.widened):
            facts.append(f"The default prior of {wider} was widened, to give way to the data.")
        ratio = family.ratio
        return Description(
            self._title,
            sentence,
            facts,
            [*choices.stated_priors(model), *grouped.stated_priors(model)],
            len(table),
            table.rows_dropped,
            list(self._notes()),
            ratios={name: ratio for name in self.slopes if ratio and name not in self.basis},
            steps=self._steps() if ratio else {},
            text=self.arguments["formula"],
        )

    def _steps(self) -> dict[str, float]:
        """For each numeric column whose sd is far from 1, the power of ten nearest to it."""
        sds = dict(zip(self.design.names, self.model.prior.standard.scales.tolist(), strict=True))
        steps = {n: 10.0 ** round(log10(sds[n])) for n in self.slopes if not n.endswith("]")}
        return {name: step for name, step in steps.items() if step != 1}

    def _notes(self) -> Iterator[str]:
        yield from self.design.remarks
        for group in self.design.groups:
            yield from grouped.doubts(group, self.model)
        if names := self._separating():
            yield (
                f"The outcome is separated by {', '.join(names)}: the data fit better the "
                "further these coefficients go, so the far end of their posterior comes from "
                "the prior."
            )
        elif separated_with_groups(self.target.whitened):
            yield (
                "The outcome is separated once each group has its own effects: the data cannot "
                "rule out coefficients and group sds that are all far larger, so the far end of "
                "their posterior comes from the priors."
            )
        if collinear := [self.names[column] for column in self.model.prior.standard.collinear]:
            yield (
                f"The data cannot tell the effects of {', '.join(collinear)} apart (collinear or "
                "constant columns): only the prior does, so read them together."
            )

    def _separating(self) -> list[str]:
        """The coefficients along which the likelihood rises for ever."""
        if not leans_on_prior(self.target):
            return []
        whitened = self.target.whitened
        separation = Separation.of(whitened, np.linalg.inv(whitened.to_user))
        names = [self.design.names[j] for j in separation.culprits()] if separation else []
        return [name for name in names if name != "Intercept"] or names

    def forecast(self, new: Table) -> Forecast:
        forecast = self.typical_forecast(new)
        pairs = zip(self.model.groups, self.design.groups_of(new), strict=True)
        groups = [replace(term, codes=rows.codes, matrix=rows.matrix) for term, rows in pairs]
        flags = {f"unseen_{group.name}": group.codes < 0 for group in groups}
        return Forecast(replace(forecast.model, groups=groups), flags=flags)  # type: ignore[call-arg]

    def typical_forecast(self, new: Table) -> Forecast:
        matrix, sizes = self.design.apply(new), read_sizes(self.model.family, new, self.arguments)
        outcome = Outcome(self.model.outcome.name, 0 * sizes, sizes)
        offset = self.design.offset(new)
        model = replace(self.model, outcome=outcome, matrix=matrix, groups=(), offset=offset)
        return Forecast(model, typical=bool(self.model.groups))

    def specification(self) -> dict[str, Any]:
        def plain(values: Any) -> Any:
            return None if values is None else np.asarray(values, float).tolist()

        named, chosen, joint = choices.by_key(self.model.bounded), self.model.prior.chosen, None
        named |= grouped.correlation_priors(self.model)
        learnt = {"net_of": self.model.prior.standard.net_of}
        learnt["bases"] = [plain(covariance.basis) for covariance in self.model.covariances]
        if isinstance(chosen, MultivariateNormal):
            joint = [plain(chosen.mean), plain(chosen.covariance)]
        else:
            named |= chosen
        arguments = self.arguments | {"correlation": plain(self.arguments["correlation"])}
        if isinstance(self.model.family, Ordinal):
            arguments["order"] = list(self.model.family.levels)
        return {
            "arguments": arguments,
            "priors": {name: prior.to_json() for name, prior in named.items()},
            "joint_prior": joint,
            "coding": self.design.coding() | learnt,
        }

    @classmethod
    def restore(cls, specification: dict[str, Any], table: Table | None) -> Self:
        saved = specification["priors"].items()
        priors: dict[str, Any] = {name: Chosen.from_json(prior) for name, prior in saved}
        if joint := specification["joint_prior"]:
            priors["coefficients"] = MultivariateNormal(*joint)
        coding = specification["coding"]
        return cls(table=table, priors=priors, coding=coding, **specification["arguments"])


def _may_be_codes(x: Floats) -> bool:
    """Whether its values are 1, 2, 3 and so on, up to a few, and often repeated."""
    few = x.min() == 1 and 3 <= x.max() <= min(MOST_CODES, len(x) / 5)
    return bool(few and np.array_equal(np.unique(x), np.arange(x.max()) + 1))
