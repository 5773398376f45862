"""Sum the labels of a mixture out of the likelihood, where each has its own observations.

p(z) p(y | z) = p(y) p(z | y). The first factor is smooth, so NUTS can take it. The second is
z's distribution in the model, which needs it only if something else reads z.
"""

from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescheck.core import limits
from bayescheck.core.arrays import Booleans, Integers
from bayescheck.jags import variables
from bayescheck.jags.edges import Value, guarded, not_finite
from bayescheck.jags.graph import BuildOrder, Graph
from bayescheck.jags.nodes import Block
from bayescheck.jags.symbolic import Symbolic


@dataclass(frozen=True)
class Sum:
    labels: range
    between: set[Block]  # the deterministic blocks from z to its observations
    children: dict[Block, Integers]  # observed blocks, and the row of z that each row reads


def find_sums(graph: Graph, plan: BuildOrder, informed: Booleans) -> dict[Block, Sum]:
    """`informed` marks the vertices that the data depends on."""
    relevant = [block for block in plan.order if informed[graph.rows(block)[0]]]
    taken = plan.tied | {block for members in plan.recursions for block in members}
    sums = {}
    for z in relevant:
        if not z.free or z.call.name not in ("dbern", "dcat") or z.relation.bounds or z.censor:
            continue
        lower, upper = graph.scope.limits(z)
        labels = range(int(lower[0]), int(upper[0]) + 1)
        reached = {z}
        for block in relevant:
            if any(
                p is z or (p in reached and not p.relation.stochastic) for p in plan.parents[block]
            ):
                reached.add(block)
        between = {block for block in reached if not block.relation.stochastic}
        children = [block for block in relevant if block in reached - between - {z}]
        simple = all(child.observed and not child.is_constraint for child in children)
        if simple and len(labels) <= limits.SUMMED_LABELS and not (reached & taken):
            first, last = _rows_read(graph, z, between, children)
            if not any((first < last)[graph.rows(child)].any() for child in children):
                # A row that reads none of z adds the same to every label, wherever it is put.
                rows = {child: last[graph.rows(child)].clip(0) for child in children}
                sums[z] = Sum(labels, between, rows)
                taken |= reached
    return sums


def _rows_read(
    graph: Graph, z: Block, between: set[Block], children: list[Block]
) -> tuple[Integers, Integers]:
    """For each vertex, the first and last row of z that it reads."""
    first, last = np.full(graph.size, len(z)), np.full(graph.size, -1)
    first[graph.rows(z)] = last[graph.rows(z)] = np.arange(len(z))
    passes_on = graph.extra
    for block in (*between, *children):
        passes_on[graph.rows(block)] = True
    child, parent = (ends[passes_on[graph.child]] for ends in (graph.child, graph.parent))
    for _ in range(2 * len(between) + 2):  # the longest path, with an extra vertex at every step
        np.minimum.at(first, child, first[parent])
        np.maximum.at(last, child, last[parent])
    return first, last


def log_joint(scope: Symbolic, z: Block, summed: Sum) -> Value:
    """log p(z = label, its observations): z's rows down, and the labels across."""
    prior = variables.distribution(scope, z)
    columns = []
    for label in summed.labels:
        given = scope.given({z: np.array([float(label)])}, summed.between)
        column = pt.zeros(len(z)) + pm.logp(prior, label, warn_rvs=False)
        for child, rows in summed.children.items():
            terms = _row_by_row(given, child)
            if len(z) == 1:
                column += terms.sum()
            elif np.array_equal(rows, np.arange(len(z))):
                column += terms
            else:
                column = column[scope.tensor(rows)].inc(terms)
        columns.append(column)
    return pt.stack(columns, axis=1)


def _row_by_row(scope: Symbolic, block: Block) -> Value:
    """A block's terms. A row that a label makes impossible spoils no other, nor the gradient."""
    family = block.family
    if family.rank:
        return variables.log_density(scope, block)
    valid, parameters = family.made_valid([scope.tensor(x) for x in scope.parameters(block)])

    def terms(*parameters: Value) -> Value:
        return variables.log_density(scope, block, list(parameters))

    if family.discrete or family.support(*parameters) == (None, None):
        return pt.where(valid, terms(*parameters), -np.inf)
    return pt.where(valid, guarded(terms, parameters, not_finite), -np.inf)


def conditional(z: Block, joint: Value) -> Value:
    """The distribution of z given its observations."""
    weights = pt.special.softmax(joint, axis=1)
    parameter = weights[:, 1] if z.call.name == "dbern" else weights
    return z.family.dist([parameter[0] if len(z) == 1 else parameter], shape=variables.shape(z))
