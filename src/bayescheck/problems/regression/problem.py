"""The regression problem: a formula, a table, a family and priors."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.distributions import MultivariateNormal
from bayescheck.errors import InputError, unknown
from bayescheck.exhibits import Description
from bayescheck.parallel import serial_blas
from bayescheck.priors import Chosen
from bayescheck.problems.base import Problem, Variable
from bayescheck.problems.inputs import refuse
from bayescheck.problems.regression.choices import GivenPriors, choose_priors
from bayescheck.problems.regression.coefficients import stated, whiten
from bayescheck.problems.regression.definition import define, reported_variables
from bayescheck.problems.regression.families import FAMILIES
from bayescheck.problems.regression.family import Model, Solver
from bayescheck.problems.regression.standard import standardise
from bayescheck.references.base import Reference
from bayescheck.samplers.base import Sampler
from bayescheck.summaries import Estimate, counted, percent
from bayescheck.tables import Table, read_table
from bayescheck.tables.design import design

if TYPE_CHECKING:
    import pymc as pm


class Regression(Problem):
    """The keywords are the flags of `bayescheck regress`.

        Regression("dead ~ dose + (1|tank)", frame, family="logistic", trials="exposed")
        Regression("y ~ x", "data.csv", priors={"x": "normal(0, 1)", "sigma": "halfcauchy(2)"})

    Only in Python: `priors={"coefficients": MultivariateNormal(mean, covariance)}` covers all
    the coefficients, the intercept included, and `correlation` is the known correlation matrix
    of a normal model's errors.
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
            self.design = design(formula, source, [size] if size else [])
            if not self.design.names:
                raise InputError("the formula needs an intercept or a predictor beside its groups")
            self.table = self.design.table
            self.model = self._numerical(size and self.table.resolve(size), options, priors or {})
        self.seconds = {"read": read - began, "sample": perf_counter() - read}

    def _numerical(self, size: str | None, options: dict[str, Any], priors: GivenPriors) -> Model:
        groups = self.design.groups
        outcome = self.family.read(self.design, size, **options)
        self.standard = standardise(self.design)
        self.priors, scales = choose_priors(priors, self.standard, outcome)
        coefficients = whiten(self.standard, self.priors, outcome.information)
        self.variables = [
            *map(Variable, self.design.names),
            *(Variable(scale.name) for scale in scales),
            *(Variable(f"1|{group.name}", {group.name: group.levels}) for group in groups),
        ]
        z = self.standard.times(self.design.matrix, coefficients.basis)
        codes, sizes = [group.codes for group in groups], [len(group.levels) for group in groups]
        return Model(self.names, z, outcome, coefficients, scales, codes, sizes)

    @cached_property
    def solver(self) -> Solver:
        return self.family.solver(self.model)

    @cached_property
    def description(self) -> Description:  # type: ignore[override]
        model, table, groups = self.model, self.design.table, self.design.groups
        notes = list(self.solver.notes())
        if collinear := self.standard.collinear():
            notes.append(
                f"The data cannot tell the effects of {', '.join(collinear)} apart (collinear or "
                "constant columns): only the prior does, so read them together."
            )
        sentence = f"The outcome was modelled as {self.family.sentence}, "
        sentence += f"by the formula {self.arguments['formula']}"
        sentence += ", with normally distributed group intercepts." if groups else "."
        sizes = [f"{group.name} has {counted(len(group.levels), 'group')}." for group in groups]
        scales = [s.chosen.stated("variance" if s.power == 2 else s.name) for s in model.scales]
        ratio = self.family.ratio
        return Description(
            self.family.title,
            sentence,
            [*table.notes, *model.outcome.facts, *self.design.notes, *sizes],
            [*stated(self.standard, self.priors), *scales],
            len(table),
            table.rows_dropped,
            notes,
            ratios=dict.fromkeys(self.slopes, ratio) if ratio else {},
            minor=self.names[model.width + len(model.scales) :],
        )

    @property
    def slopes(self) -> list[str]:
        return [name for i, name in enumerate(self.design.names) if i not in self.standard.constant]

    def pymc_model(self) -> "pm.Model":
        return define(self.family, self.model, self.solver.working)

    def samplers(self) -> Sequence[Sampler]:
        return [*self.solver.samplers(), self.nuts_sampler(reported_variables(self.model))]

    def reference(self, rng: np.random.Generator) -> Reference:
        return self.solver.reference(rng)

    def answer(self, estimates: Mapping[str, Estimate], level: float) -> str:
        subject, ratio, slopes = self.model.outcome.subject, self.family.ratio, self.slopes
        if not slopes:
            shown = self.names[: self.model.width + len(self.model.scales)][:3]
            parts = [f"{name} is {estimates[name].sentence(level)}" for name in shown]
            return f"For {subject}, {'; '.join(parts)}."
        ranked = sorted(slopes, key=lambda name: -abs(estimates[name].mean / estimates[name].sd))
        parts = []
        for name in ranked[:3]:
            own = estimates[name]
            unit = name if name.endswith("]") else f"one more unit of {name}"
            if ratio:
                lower, middle, upper = (
                    own.say_ratio(v) for v in (own.lower, own.median, own.upper)
                )
                parts.append(f"{middle} for {unit} ({percent(level)} interval {lower} to {upper})")
            else:
                parts.append(own.sentence(level, f"for {unit}"))
        lead = f"The {ratio} of {subject} is" if ratio else f"The mean of {subject} changes by"
        rest = f" These are the clearest 3 of {len(slopes):,} effects." if len(slopes) > 3 else ""
        return f"{lead} {'; '.join(parts)}.{rest}"

    def specification(self) -> dict[str, Any]:
        def listed(values: Any) -> Any:
            return None if values is None else np.asarray(values, float).tolist()

        named = {"variance" if s.power == 2 else s.name: s.chosen for s in self.model.scales}
        joint = None
        if isinstance(self.priors, MultivariateNormal):
            joint = [listed(self.priors.mean), listed(self.priors.covariance)]
        else:
            named |= self.priors  # type: ignore[arg-type]
        return {
            "arguments": self.arguments | {"correlation": listed(self.arguments["correlation"])},
            "priors": {name: chosen.to_json() for name, chosen in named.items()},
            "joint_prior": joint,
        }

    @classmethod
    def restore(cls, specification: dict[str, Any], table: Table | None) -> Self:
        priors: dict[str, Any] = {
            n: Chosen.from_json(p) for n, p in specification["priors"].items()
        }
        if joint := specification["joint_prior"]:
            priors["coefficients"] = MultivariateNormal(*joint)
        return cls(table=table, priors=priors, **specification["arguments"])
