"""The regression problem: a formula, a table, a family and priors."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import compress
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.core.arrays import Booleans, Floats
from bayescheck.core.distributions import MultivariateNormal
from bayescheck.core.errors import InputError, unknown
from bayescheck.report.exhibits import Check, Description, Exhibit
from bayescheck.core.parallel import serial_blas
from bayescheck.core.priors import Chosen, in_conflict
from bayescheck.core.estimates import Estimate, counted, listed
from bayescheck.data import Table, read_table
from bayescheck.data.design import design, restore_design
from bayescheck.inference.references.base import Reference
from bayescheck.inference.samplers.base import Sampler
from bayescheck.problems.base import Variable
from bayescheck.problems.generative import Forecast, Generative, Observed, Rows
from bayescheck.problems.inputs import refuse
from bayescheck.problems.regression import pictures, widening
from bayescheck.problems.regression.answer import answer, readable_steps
from bayescheck.problems.regression.cases import Cases
from bayescheck.problems.regression.choices import GivenPriors, choose_priors
from bayescheck.problems.regression.coefficients import stated, whiten
from bayescheck.inference.samplers.for_nuts import define, reported_variables
from bayescheck.models.families import FAMILIES
from bayescheck.problems.regression.family import Model, Outcome, Scale
from bayescheck.models.standard import standardise
from bayescheck.inference.targets.blocked import System

if TYPE_CHECKING:
    import pymc as pm

MOST_WIDENINGS = 30


class Regression(Generative):
    """The keywords are the flags of `bayescheck regress`.

        Regression("dead ~ dose + (1|tank)", frame, family="logistic", trials="exposed")
        Regression("y ~ x", "data.csv", priors={"x": "normal(0, 1)", "sigma": "halfcauchy(2)"})

    Only in Python: `priors={"coefficients": MultivariateNormal(mean, covariance)}` covers all
    the coefficients, the intercept included, and `correlation` is the known correlation matrix
    of a normal model's errors. `coding` is a saved run's, and stands in for the formula.
    """

    def __init__(
        self,
        formula: str,
        table: Any,
        *,
        family: str = "normal",
        trials: str | None = None,
        exposure: str | None = None,
        known_sd: str | None = None,
        success: str | None = None,
        correlation: ArrayLike | None = None,
        priors: GivenPriors | None = None,
        coding: dict[str, Any] | None = None,
    ) -> None:
        if family not in FAMILIES:
            raise unknown("family", family, FAMILIES)
        self.family = FAMILIES[family]
        given: dict[str, Any] = {"trials": trials, "exposure": exposure, "known_sd": known_sd}
        given |= {"success": success, "correlation": correlation}
        self.arguments = {"formula": formula, "family": family} | given
        size = given.pop(self.family.size_option)
        options = {name: given.pop(name) for name in self.family.options}
        refuse(f"does not go with --family {family}", **given)
        began = perf_counter()
        source = read_table(table)
        read = perf_counter()
        with serial_blas():
            if coding is None:
                self.design = design(formula, source, [size] if size else [], exposure)
            else:
                self.design = restore_design(formula, source, coding)
            if not self.design.names:
                raise InputError("the formula needs an intercept or a predictor beside its groups")
            self.table = self.design.table
            self.size_column = size and self.table.resolve(size)
            outcome = self.family.read(self.design, self.size_column, **options)
            self.standard = standardise(self.design, coding["net_of"] if coding else None)
            self.priors, scales = choose_priors(priors or {}, self.standard, outcome)
            self.variables = [
                *map(Variable, self.design.names),
                *(Variable(scale.name) for scale in scales),
                *(Variable(f"1|{g.name}", {g.name: g.levels}) for g in self.design.groups),
            ]
            self._build(outcome, scales)
            self.widened = self._widen() if coding is None else []
        self.seconds = {"read": read - began, "sample": perf_counter() - read}

    def _build(self, outcome: Outcome, scales: Sequence[Scale]) -> None:
        groups = self.design.groups
        coefficients = whiten(self.standard, self.priors, outcome.information)
        z = self.standard.times(self.design.matrix, coefficients.basis)
        codes, sizes = [group.codes for group in groups], [len(group.levels) for group in groups]
        self.model = Model(self.names, z, outcome, coefficients, scales, codes, sizes)
        self.solver = self.family.solver(self.model)
        self.tails = self.model.tails

    @property
    def _defaults(self) -> Booleans:
        """Which coefficients have a default prior."""
        if isinstance(self.priors, MultivariateNormal):
            return np.zeros(self.model.width, bool)
        return np.array([self.priors[name].default for name in self.design.names])

    def _widen(self) -> list[str]:
        """Widen the defaults that would move the answer, and name them."""
        unbounded = widening.separated(self.model, self.solver, self._defaults)
        identified = self._defaults & ~unbounded
        identified[self.standard.collinear] = False
        changed: set[str] = set()
        latent = widening.hidden_peaks(self.family, self.model, self.solver, identified)
        for _ in range(MOST_WIDENINGS):
            model, solver = self.model, self.solver
            fits = [solver.laplace(), *(System(model, own).laplace() for own in latent)]
            each = [widening.stretches(model, fit, identified, unbounded) for fit in fits]
            factors = np.array(each).max(axis=0)
            log_scales = np.array([own.log_scales for own in (solver.linearisation, *latent)]).max(
                axis=0
            )
            scales, latent = widening.stretched_scales(model, log_scales), []
            wider = {
                *compress(self.names, factors > 1),
                *(s.name for s in scales if s not in model.scales),
            }
            if not wider:
                break
            if not isinstance(self.priors, MultivariateNormal):
                self.priors = widening.stretched(self.priors, factors)
            self._build(model.outcome, scales)
            changed |= wider
        return [name for name in self.names if name in changed]

    def _notes(self) -> Iterator[str]:
        yield from self.design.remarks
        if widening.leans_on_prior(self.model, self.solver):
            separation = self.solver.separation(np.linalg.inv(self.model.coefficients.to_user))
            names = [self.names[column] for column in separation.culprits()] if separation else []
            if names := [name for name in names if name != "Intercept"] or names:
                yield (
                    f"The outcome is separated by {', '.join(names)}: the data fit better the "
                    "further these coefficients go, so the far end of their posterior comes from "
                    "the prior."
                )
        if collinear := [self.names[column] for column in self.standard.collinear]:
            yield (
                f"The data cannot tell the effects of {', '.join(collinear)} apart (collinear or "
                "constant columns): only the prior does, so read them together."
            )

    @cached_property
    def description(self) -> Description:  # type: ignore[override]
        model, table, groups = self.model, self.design.table, self.design.groups
        sentence = f"The outcome was modelled as {self.family.sentence}, "
        sentence += f"by the formula {self.arguments['formula']}"
        sentence += ", with normally distributed group intercepts." if groups else "."
        sizes = [f"{group.name} has {counted(len(group.levels), 'group')}." for group in groups]
        scales = [s.chosen.stated("variance" if s.power == 2 else s.name) for s in model.scales]
        ratio, wider = self.family.ratio, listed(self.widened)
        widened = [f"The default prior of {wider} was widened, to give way to the data."] * bool(
            wider
        )
        return Description(
            self.family.title,
            sentence,
            [*table.notes, *model.outcome.facts, *self.design.notes, *sizes, *widened],
            [*stated(self.standard, self.priors), *scales],
            len(table),
            table.rows_dropped,
            list(self._notes()),
            ratios=dict.fromkeys(self.slopes, ratio) if ratio else {},
            steps=readable_steps(self.standard, self.slopes) if ratio else {},
            minor=self.names[model.width + len(model.scales) :],
        )

    @property
    def slopes(self) -> list[str]:
        return [name for i, name in enumerate(self.design.names) if i not in self.standard.constant]

    def pymc_model(self) -> "pm.Model":
        return define(self.family, self.model, self.solver.linearisation)

    def samplers(self) -> Sequence[Sampler]:
        return [*self.solver.samplers(), self.nuts_sampler(reported_variables(self.model))]

    def reference(self, rng: np.random.Generator) -> Reference:
        return self.solver.reference(rng)

    def answer(self, estimates: Mapping[str, Estimate], level: float) -> str:
        return answer(self.design, self.model, self.slopes, self.description, estimates, level)

    def conflicts(self, draws: Floats) -> Sequence[str]:
        model = self.model
        names = [self.names[i] for i in widening.contradicted(model, self.solver, ~self._defaults)]
        for scale, values in zip(model.scales, draws[:, model.width :].T, strict=False):
            if not scale.chosen.default and in_conflict(scale.chosen.prior, values**scale.power):
                names.append(scale.name)
        return names

    @property
    def cases(self) -> Cases:
        model = self.model
        return Cases(self.family, model, self.design.matrix, model.codes, model.outcome.size)

    def exhibits(self, draws: Floats, level: float, rng: np.random.Generator) -> Sequence[Exhibit]:
        return [
            *pictures.effects(self.design, self.cases, draws, level, rng),
            *pictures.forests(self.design, self.cases, self.slopes, draws, level),
        ]

    def checks(self, draws: Floats, rng: np.random.Generator) -> Sequence[Check]:
        if not self.observed.independent:
            return ()
        return self.family.checks(self.cases.replicates(self.design, draws, rng))

    @property
    def observed(self) -> Observed:
        outcome = self.model.outcome
        independent = outcome.mixing is None
        return Observed(outcome.subject, outcome.y, self.family.discrete, independent=independent)

    def log_likelihood(self, draws: Floats, rows: Rows) -> Floats:
        cases, outcome = self.cases[rows], self.model.outcome
        eta, y = cases.eta(draws), outcome.y[rows]
        if outcome.mixing is not None:  # each row given those before it
            residuals = (outcome.y - self.cases.eta(draws)) / outcome.size
            innovations = residuals @ self._unmixing[rows].T
            size = cases.size * np.diag(outcome.mixing)[rows]
            return self.family.log_likelihood(y - size * innovations, y, size, cases.scales(draws))
        return self.family.log_likelihood(eta, y, cases.size, cases.scales(draws))

    @cached_property
    def _unmixing(self) -> Floats:
        return np.linalg.inv(np.asarray(self.model.outcome.mixing, float))

    def log_prior(self, draws: Floats) -> Floats:
        return self.model.log_prior(draws)

    def prior_draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self.model.prior_draws(count, rng)

    def replicate(self, draws: Floats, rows: Rows, rng: np.random.Generator) -> Floats:
        outcome = self.model.outcome
        if outcome.mixing is None:
            return self.cases.outcomes(draws, rows, rng)["new"]
        expected, new = self.cases.outcomes(draws, slice(None), rng).values()
        errors = (new - expected) / outcome.size @ outcome.mixing.T
        return (expected + errors * outcome.size)[:, rows]

    def with_outcomes(self, values: Floats) -> Self:
        other = copy(self)
        other.model = replace(self.model, outcome=replace(self.model.outcome, y=values))
        other.solver = self.family.solver(other.model)
        return other

    def forecast(self, new: Table) -> Forecast:
        matrix, codes = self.design.apply(new)
        column = self.size_column
        size = self.family.sizes(new, column) if column else np.ones(len(new))
        groups = zip(self.design.groups, codes, strict=True)
        flags = {f"unseen_{group.name}": own < 0 for group, own in groups}
        text = f"The expected value of {self.model.outcome.subject}, and a new observation."
        if any(flag.any() for flag in flags.values()):
            text += " A group that the fit did not see is drawn from the population of groups."
        return Forecast(text, Cases(self.family, self.model, matrix, codes, size).outcomes, flags)

    def specification(self) -> dict[str, Any]:
        def plain(values: Any) -> Any:
            return None if values is None else np.asarray(values, float).tolist()

        named = {"variance" if s.power == 2 else s.name: s.chosen for s in self.model.scales}
        joint = None
        if isinstance(self.priors, MultivariateNormal):
            joint = [plain(self.priors.mean), plain(self.priors.covariance)]
        else:
            named |= self.priors  # type: ignore[arg-type]
        return {
            "arguments": self.arguments | {"correlation": plain(self.arguments["correlation"])},
            "priors": {name: chosen.to_json() for name, chosen in named.items()},
            "joint_prior": joint,
            "coding": self.design.coding() | {"net_of": self.standard.net_of},
        }

    @classmethod
    def restore(cls, specification: dict[str, Any], table: Table | None) -> Self:
        priors: dict[str, Any] = {
            n: Chosen.from_json(p) for n, p in specification["priors"].items()
        }
        if joint := specification["joint_prior"]:
            priors["coefficients"] = MultivariateNormal(*joint)
        coding = specification["coding"]
        return cls(table=table, priors=priors, coding=coding, **specification["arguments"])
