"""A user's discrete unknowns, summed or drawn exactly given draws of all the others."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.parallel import blocks
from bayescheck.inference.structure.summing import Summation
from bayescheck.inference.structure.terms import TermGraph, Terms, Treatment
from bayescheck.inference.targets.program import ProgramTarget
from bayescheck.models.program import ProgramModel
from bayescheck.models.views import untransformed


class States:
    def __init__(self, program: ProgramModel, states: Sequence[Any], table: pd.DataFrame) -> None:
        core = ProgramTarget(ProgramModel(untransformed(program.given)), program.predicted)
        labels = pd.Index([label for v in core.pymc.free_RVs for label in program.elements[v.name]])
        summed = np.array([owner in states for owner in core.owners])
        self.table, self.labels, self.outer = table, labels[summed], table[labels[~summed]]
        lowest, highest = (end[summed] for end in core.support)
        if not np.isfinite(highest).all():  # such counts are always among the draws
            highest = np.minimum(highest, 1.5 * table[self.labels].to_numpy().max() + 8)
        graph = TermGraph(core, [part.term for part in program.observations])
        self.summation = Summation(
            graph.reads[:, summed], lowest, (highest - lowest + 1).astype(int)
        )
        treatments = np.where(summed, Treatment.STATE, Treatment.OUTER)
        self._terms = Terms(graph, treatments, len(self.summation.states))
        self.rows = len(program.row_order)

    def _by_state(self) -> Iterator[Floats]:
        """Terms (draw, state, term), for some draws at a time."""
        outer = self.outer.to_numpy()
        for rows in blocks(len(outer), limits.COLLAPSED_CELLS // self._terms.once):
            effects = np.empty((len(outer[rows]), 1, 0))
            yield self._terms(outer[rows], effects, self.summation.states)[:, 0]

    @np.errstate(all="ignore")
    def drawn(self, rng: np.random.Generator) -> pd.DataFrame:
        """The table, with the states."""
        states = np.vstack([self.summation.draw(terms, rng)[0] for terms in self._by_state()])
        others = self.table.drop(columns=self.labels, errors="ignore")
        return pd.concat([others, pd.DataFrame(states, others.index, self.labels)], axis=1)

    @np.errstate(all="ignore")
    def left_out(self) -> Floats:
        return np.vstack([self.summation.left_out(terms, self.rows) for terms in self._by_state()])
