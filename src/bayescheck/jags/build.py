"""Blocks to a PyMC model."""

from itertools import count
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescheck.jags import summing, variables
from bayescheck.jags.edges import Value
from bayescheck.jags.functions import reshape
from bayescheck.jags.graph import Graph
from bayescheck.jags.monitors import DEVIANCE, Monitor
from bayescheck.jags.nodes import Block
from bayescheck.jags.recursion import Recursion
from bayescheck.jags.symbolic import Symbolic


class Builder:
    """Builds what the data or a monitor depends on, and nothing else."""

    def __init__(
        self, graph: Graph, blocks: list[Block], monitors: dict[str, Monitor], plain: bool
    ) -> None:
        """A `plain` model has no labels summed out, and every prediction can be drawn forwards."""
        self.graph, self.monitors = graph, monitors
        self.informed = self._informed(blocks)
        blocks = [part for block in blocks for part in block.split(self.is_informed(block))]
        self.plan = graph.plan(blocks, plain & ~self.informed)
        self.sums = {} if plain else summing.find_sums(graph, self.plan, self.informed)
        self.scope = Symbolic(graph.scope.arrays, self.plan.order, self._make)
        self.model = pm.Model(coords={k: v for m in monitors.values() for k, v in m.coords.items()})
        self.free: dict[Block, Value] = {}  # the PyMC variable of each free block
        self.scored: dict[Block, Value] = {}  # the variable or potential of each block of data
        self.joints: dict[Block, Value] = {}

    def _informed(self, blocks: list[Block]) -> np.ndarray:
        """The vertices that the data depends on. The rest are predictions."""
        evidence = [self.graph.rows(block) for block in blocks if block.observed or block.censor]
        return self.graph.ancestors(evidence)

    def is_informed(self, block: Block) -> np.ndarray:
        return self.informed[self.graph.rows(block)]

    def build(self, deviance: bool) -> pm.Model:
        summed = {child for each in self.sums.values() for child in each.children}
        with self.model:
            for block in self.plan.order:
                if block in self.sums:
                    self._potential(block, pt.logsumexp(self._joint(block), axis=1))
                elif block.censor:
                    self.scored[block] = self._potential(
                        block, variables.log_window(self.scope, block)
                    )
                elif block.is_constraint:
                    self._potential(block, variables.log_density(self.scope, block))
                elif block.observed and block not in summed:
                    self._observe(block)
                elif block.free and self.is_informed(block)[0]:
                    self.scope.block(block)
            for name, monitor in self.monitors.items():
                self._report(name, monitor)
            if deviance:
                observed = [block for block in self.plan.order if block.observed]
                total = sum(variables.log_density(self.scope, block).sum() for block in observed)
                pm.Deterministic(DEVIANCE, pt.as_tensor(-2.0 * total))
            done: set[Block] = set()
            while tied := [block for block in self.free if block in self.plan.tied - done]:
                self._untie(tied[0])  # which may build other tied blocks
                done.add(tied[0])
        return self.model

    def _make(self, scope: Symbolic, block: Block) -> Value:
        if block.free:
            variable = self.free[block] = self._variable(block)
            rows = (variable[None] if len(block) == 1 else variable).astype("float64")
            return reshape(rows, block.positions.shape[1:])
        if levels := next((each for each in self.plan.recursions if block in each), None):
            scope.tensors |= Recursion(scope, levels).run()
            return scope.tensors[block]
        return scope.value(block.relation.value, block.counters)

    def _variable(self, block: Block) -> Value:
        if block.call.name == "dmulti" and self.is_informed(block)[0]:
            problem = "an unobserved dmulti that the data depends on is not supported"
            raise block.call.source.error(problem)  # PyMC's steps would never move it
        options: dict[str, Any] = {}
        if block in self.plan.tied:
            distribution, options = variables.stand_in(self.scope, block)
        elif block in self.sums:
            distribution = summing.conditional(block, self._joint(block))
        else:
            distribution = variables.distribution(self.scope, block, shape=variables.shape(block))
        name, monitor = self._name(block), self.monitors.get(block.array.name)
        if block not in self.plan.tied:
            options = variables.transform(self.scope, block)
        if monitor and np.array_equal(
            monitor.positions, block.positions.reshape(variables.shape(block))
        ):
            name, options["dims"] = block.array.name, tuple(monitor.coords) or None
        return self.model.register_rv(distribution, name, **options)

    def _joint(self, block: Block) -> Value:
        if block not in self.joints:
            self.joints[block] = summing.log_joint(self.scope, block, self.sums[block])
        return self.joints[block]

    def _observe(self, block: Block) -> None:
        observed = variables.observations(self.scope, block)
        distribution = variables.distribution(self.scope, block, shape=observed.shape)
        self.scored[block] = self.model.register_rv(
            distribution, self._name(block), observed=observed
        )

    def _untie(self, block: Block) -> None:
        """Exchange the stand-in's density for the true one."""
        variable = self.free[block]
        flat = pm.logp(variable, variable, warn_rvs=False).sum()
        self._potential(block, variables.log_density(self.scope, block).sum() - flat)

    def _potential(self, block: Block, terms: Value) -> Value:
        return pm.Potential(self._name(block, "#density"), terms)

    def _report(self, name: str, monitor: Monitor) -> None:
        value = self.scope.gather(monitor.array, monitor.positions[None])
        if name not in self.model.named_vars:
            pm.Deterministic(name, pt.as_tensor(value)[0], dims=tuple(monitor.coords) or None)

    def _name(self, block: Block, suffix: str = "") -> str:
        """The array's own name if it is free to take, otherwise a numbered one."""
        stem = block.array.name + suffix
        names = (f"{stem}#{number}" if number else stem for number in count())
        taken = {*self.model.named_vars, *self.monitors, "chain", "draw"}
        return next(name for name in names if name not in taken)
