"""A regression's answer, predictor by predictor, in the order of the formula."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayescheck.core.arrays import Floats
from bayescheck.core.estimates import Estimate, three_quantiles
from bayescheck.core.text import listed, percent, significant
from bayescheck.models.families.base import Support
from bayescheck.models.families.links import IDENTITY
from bayescheck.report.digits import median_and_span, ratio_step, ratios
from bayescheck.report.subjects import conditions, mean_of
from bayescheck.workflow.effects import Focus, fitted_at, foci, values_of
from bayescheck.workflow.marginal import CodedCells, Marginal, Setting

if TYPE_CHECKING:
    from bayescheck.problems.regression import Regression

MOST_SAID = 3  # predictors, or pairs that interact
MOST_LEVELS, MOST_CELLS = 4, 12
REST = " The command `means` gives the rest."
ALONG_A_CURVE = (0.05, 0.5, 0.95)


@dataclass(frozen=True, eq=False)
class Headline:
    problem: Regression
    estimates: Mapping[str, Estimate]
    draws: Floats
    level: float

    @cached_property
    def marginal(self) -> Marginal:
        return Marginal(self.problem, proportional=True)

    def __str__(self) -> str:
        every = foci(self.marginal)
        sentences = [self._sentence(focus) for focus in every[:MOST_SAID]] or [self._overall()]
        sentences += self._groups()
        if rest := list(dict.fromkeys(n for focus in every[MOST_SAID:] for n in focus if n)):
            sentences.append(f"The table has {listed(rest, 4)} too.")
        held = ", each with the other predictors held alike" * (len(every) > 1)
        figures = f"Figures are posterior medians with {percent(self.level)} intervals{held}."
        return " ".join([*sentences, figures])

    def _sentence(self, focus: Focus) -> str:
        design, (along, by) = self.problem.design, focus
        columns = [j for j, sources in enumerate(design.sources) if along in sources]
        if along in self.marginal.factors:
            simple = by is None and len(columns) == len(self.marginal.factors[along]) - 1
            return self._levels(along) if simple else self._cells(focus)
        (form, *others) = design.forms[along]
        if others or form.width > 1 or form.is_logical or len(form.columns) > 1:
            return self._one_slope(columns[0]) if len(columns) == 1 else self._curve(focus)
        if by is None:
            return self._one_slope(columns[0])
        return self._slopes(along, by) if form.column else self._curve(focus)

    def _overall(self) -> str:
        model = self.problem.model
        cell = CodedCells(model.matrix[:1], np.array([model.outcome.mean(model.offset)]))
        ends = three_quantiles(self.marginal.means(cell, self.draws), self.level)
        where = " in a typical group" * bool(model.groups and model.family.link is not IDENTITY)
        return f"The {mean_of(self.marginal)}{where} is {median_and_span(*ends[:, 0])}."

    def _groups(self) -> list[str]:
        """How much the groups differ."""
        model, parts = self.problem.model, []
        for covariance in model.covariances:
            for effect, sd in zip(covariance.effects, covariance.sds, strict=True):
                column, _, group = effect.rpartition("|")
                of = "" if column == "1" else f" in the slope of {column}"
                parts.append(f"{_said(self.estimates[sd.name])} by {group}{of}")
        function, _ = self.problem.design.response_function or (model.family.link.name, "")
        scale = f", on the {function} scale," * (function != IDENTITY.name)
        return [f"The sd between groups{scale} is {listed(parts, MOST_SAID)}."] * bool(parts)

    @property
    def _changed(self) -> str:
        """What a coefficient adds to, or its exponential multiplies."""
        family, subject = self.problem.model.family, self.problem.subject
        if family.support is Support.RANKS:
            return f"odds of a higher {subject}" if family.ratio else f"latent score of {subject}"
        if family.ratio == "odds ratio":
            return f"odds of {subject}"
        if family.ratio == "hazard ratio":
            return f"hazard of {subject}"
        if family.ratio or family.link is IDENTITY:
            return mean_of(Marginal(self.problem, untransformed=False))
        return f"{family.link.name} of {subject}"

    def _change(self, slope: Estimate) -> str:
        if not self.problem.model.family.ratio:
            return _said(slope)
        middle, interval = ratios(slope)
        return f"{middle} ({interval})"

    @property
    def _verb(self) -> str:
        return "multiplies" if self.problem.model.family.ratio else "changes"

    def _one_slope(self, column: int) -> str:
        name = self.problem.design.names[column]
        slope = self.estimates[name]
        step = ratio_step(self.problem.description, name, slope)
        if np.isin(self.problem.model.matrix[:, column], (0, 1)).all():
            cause, step = f"Where {name} holds, that", 1
        else:
            cause = f"Each extra {'unit' if step == 1 else significant(step)} of {name}"
        return f"{cause} {self._verb} the {self._changed} by {self._change(slope.times(step))}."

    def _contrasts(self, given: pd.DataFrame, against: pd.DataFrame) -> list[str]:
        """Of the linear predictor. One that is a coefficient has that coefficient's figures."""
        matrix = self.marginal.cells(given).matrix - self.marginal.cells(against).matrix
        values = self.problem.model.coefficients(self.draws) @ matrix.T
        found = [Estimate(m, np.nan, a, m, b) for a, m, b in three_quantiles(values, self.level).T]
        for place, row in enumerate(matrix):
            if np.count_nonzero(row) == 1 and row.sum() == 1:
                found[place] = self.estimates[self.problem.design.names[row.argmax()]]
        told = self.marginal.estimable(matrix)
        return [
            self._change(e) + ", by the prior alone," * (not ok)
            for e, ok in zip(found, told, strict=True)
        ]

    def _levels(self, name: str) -> str:
        baseline, *levels = self.marginal.factors[name]
        every = self.marginal.crossed([name])
        changes = self._contrasts(every[1 : MOST_LEVELS + 1], every[:1])
        is_ = " " if name in self.marginal.labelled else " = "
        if len(levels) == 1:
            cause = f"Going from {name}{is_}{baseline.label} to {levels[0].label}"
            return f"{cause} {self._verb} the {self._changed} by {changes[0].rstrip(',')}."
        parts = [f"{c} for {level.label}" for c, level in zip(changes, levels, strict=False)]
        rest = REST * (len(levels) > len(parts))
        verb = "is multiplied" if self.problem.model.family.ratio else "differs"
        return (
            f"Against {name} {baseline.label}, the {self._changed} {verb} by {listed(parts)}.{rest}"
        )

    def _slopes(self, along: str, by: str) -> str:
        settings = (every := values_of(self.marginal, by))[:MOST_LEVELS]
        step = self.problem.description.steps.get(along, 1.0)
        given = pd.DataFrame({by: [setting.value for setting in settings]})
        changes = self._contrasts(given.assign(**{along: step}), given.assign(**{along: 0.0}))
        parts = [f"{c} where {by} is {s.label}" for c, s in zip(changes, settings, strict=True)]
        cause = f"Each extra {'unit' if step == 1 else significant(step)} of {along}"
        rest = REST * (len(every) > len(settings))
        return f"{cause} {self._verb} the {self._changed} by {listed(parts)}.{rest}"

    def _means(self, along: str, settings: list[Setting], by: str | None) -> str:
        """At each setting, for each value of `by`."""
        count, settings = len(settings), settings[:MOST_CELLS]
        given, clauses = pd.DataFrame({along: [setting.value for setting in settings]}), []
        values = values_of(self.marginal, by) if by else [Setting("", None)]
        for value in values[: max(MOST_CELLS // len(settings), 1)]:
            held = given.assign(**{by: value.value}) if by else given
            ends = fitted_at(self.marginal, held, self.draws, self.level).T
            cells = (
                "not told by the data" if np.isnan(e[1]) else median_and_span(*e) for e in ends
            )
            parts = [
                f"{cell} at {along} {s.label}" for cell, s in zip(cells, settings, strict=True)
            ]
            clauses.append(f"with {by} {value.label}, " * bool(by) + listed(parts, MOST_CELLS))
        where = f" {conditions(self.marginal, [along, by or ''])}".rstrip()
        more = REST * (len(clauses) < len(values) or len(settings) < count)
        return f"The {mean_of(self.marginal)} is{':' * bool(by)} {'; '.join(clauses)}.{where}{more}"

    def _cells(self, focus: Focus) -> str:
        return self._means(focus.along, self.marginal.factors[focus.along], focus.by)

    def _curve(self, focus: Focus) -> str:
        values = self.marginal.frame[focus.along].quantile(ALONG_A_CURVE, interpolation="nearest")
        settings = [Setting.of(value, 4) for value in np.unique(values)]
        return (
            f"Along a curve in {focus.along}, t{self._means(focus.along, settings, focus.by)[1:]}"
        )


def _said(estimate: Estimate) -> str:
    return median_and_span(estimate.lower, estimate.median, estimate.upper)
