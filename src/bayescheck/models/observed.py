"""An outcome's likelihood in PyMC: an observed variable where one can say it, or a potential."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayescheck.core.arrays import Booleans, Floats
from bayescheck.core.layout import free_key
from bayescheck.models.families.base import Family
from bayescheck.models.families.lifetime import Lifetime
from bayescheck.models.outcome import Outcome


def observe(family: Family, outcome: Outcome, eta: Any, scales: Mapping[str, Any]) -> None:
    """Add it to the current model."""
    import pymc as pm

    model = pm.modelcontext(None)
    key = free_key(outcome.name, {*model.named_vars, *model.coords})
    y = pm.Data(
        f"{key}: observed", outcome.y.astype(np.int64 if family.support.discrete else float)
    )
    size = pm.Data(f"{key}: size", np.array(outcome.size, float))
    eta = eta + pm.math.zeros_like(size)
    if outcome.correlation_root is not None:
        factor = (size * scales.get("sigma", 1.0))[:, None] * outcome.correlation_root
        pm.MvNormal(key, eta, chol=factor, observed=y)
    elif any(column is not None for column in (outcome.upper, outcome.entry, outcome.weights)):
        pm.Potential(key, _total(family, outcome, eta, y, size, scales))
    elif outcome.censored is not None:
        upper = pm.Data(f"{key}: limit", np.where(outcome.censored, outcome.y, np.inf))
        pm.Censored(key, family.in_pymc(pm, eta, size, **scales), None, upper, observed=y)
    else:
        model.register_rv(family.in_pymc(pm, eta, size, **scales), key, observed=y)


def _total(
    family: Family, outcome: Outcome, eta: Any, y: Any, size: Any, scales: Mapping[str, Any]
) -> Any:
    """Each kind of row is taken apart, since a branch that is not used can spoil a gradient."""
    import pymc as pm

    weights = np.ones(len(outcome.y)) if outcome.weights is None else outcome.weights
    seen = np.flatnonzero(outcome.exact)
    total = weights[seen] @ pm.logp(family.in_pymc(pm, eta[seen], size[seen], **scales), y[seen])
    if not isinstance(family, Lifetime):
        return total

    def logsf(times: Floats, held: Booleans) -> Any:
        some = times[held] > 0
        safe = np.where(some, times[held], 1.0)
        return some * family.logsf_in_pymc(pm, eta[np.flatnonzero(held)], safe, **scales)

    if (censored := ~outcome.exact).any():
        total += weights[censored] @ logsf(outcome.y, censored)
    if (closed := censored & np.isfinite(outcome.ends)).any():
        fall = logsf(outcome.ends, closed) - logsf(outcome.y, closed)
        total += weights[closed] @ pm.math.log1mexp(fall)
    if outcome.entry is not None:
        total -= weights @ logsf(outcome.entry, weights > 0)
    return total
