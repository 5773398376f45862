"""A model's likelihood by element, for the workflows that score or simulate its data."""

from dataclasses import replace

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.jags import variables
from bayescheck.jags.build import Builder
from bayescheck.jags.functions import is_known
from bayescheck.jags.nodes import Block
from bayescheck.models.hints import Observation


def labels(block: Block) -> list[str]:
    return block.array.labels(block.positions.ravel())


def observations(builder: Builder) -> list[Observation]:
    found = []
    for block, term in builder.scored.items():
        shape, named = variables.shape(block), (block.array.name, block.elements, labels(block))
        if not block.censor:
            values = block.array.values[block.positions].reshape(shape)
            found.append(Observation(*named, values, term, term))
            continue
        lower, upper = (end.reshape(shape) for end in _ends(builder, block))
        whole, window = (
            variables.distribution(builder.scope, each, shape=shape)
            for each in (replace(block, censor=None), block)
        )
        found.append(Observation(*named, lower, term, whole, window, upper))
    return found


def _ends(builder: Builder, block: Block) -> list[Floats]:
    """Of each window. One that is open below starts with the support; an unknown end is NaN."""
    lower, upper = builder.scope.window(block)
    least = block.family.support(*builder.scope.parameters(block))[0]
    lower = next((end for end in (lower, least) if end is not None), np.array(-np.inf))
    ends = lower, np.array(np.inf) if upper is None else upper
    return [np.resize(end if is_known(end) else np.nan, len(block)).astype(float) for end in ends]
