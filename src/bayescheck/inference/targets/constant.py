"""A model with no predictors, at a cost that does not grow with its rows."""

from collections.abc import Mapping

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Beta
from bayescheck.inference.targets.base import Target
from bayescheck.inference.targets.merged import MergedRows
from bayescheck.models.constant import ConstantModel
from bayescheck.models.families.base import Family, Pooled
from bayescheck.models.families.lifetime import Lifetime, log_spread, middles
from bayescheck.models.outcome import Outcome


class ConstantTarget(Target):
    """The coordinates are (eta - origin) × the scales, and then the log scales.

    For Weibull waits the first is the log cumulative hazard at a typical wait, which the data fix
    equally well whatever the shape. Without scales it is eta itself.
    """

    model: ConstantModel

    def __init__(self, model: ConstantModel) -> None:
        self.model, self.names = model, model.layout.names
        self.outer = tuple(parameter.name for parameter in model.bounded)
        self.pooled = _pooled(model.merged().family, model.merged().outcome)
        self.cost, self.scale_count = self.pooled.cost, len(self.outer) * bool(model.scales)
        self.start = self._guess()

    def _guess(self) -> Floats:
        row, prior = self.model.merged().outcome, self.model.level.chosen.prior
        if isinstance(self.model.merged().family, Lifetime):
            times, events = middles(row), max(row.total(np.isfinite(row.ends)), 0.5)
            logs = np.log(times[times > 0]) + self.pooled.origin
            # The sd of a log Weibull wait is π / (√6 shape).
            shapes = [1.28 / log_spread(row)] * len(self.model.scales)
            level = np.log(events) - np.logaddexp.reduce(np.prod(shapes) * logs)
            return np.array([level, *np.log(shapes)])
        if isinstance(prior, Beta):
            return np.log((row.y + prior.a) / (row.size - row.y + prior.b))
        return np.log((row.y + 1) / (row.size + 1 / self.model.level.quantile(0.9)))

    def _unfolded(self, points: Floats) -> Floats:
        """With eta as the first coordinate."""
        stretch = np.exp(points[:, 1:].sum(axis=1))
        return np.column_stack([self.pooled.origin + points[:, 0] / stretch, points[:, 1:]])

    def log(self, points: Floats) -> Floats:
        columns = self._unfolded(points).T
        pairs = list(zip(self.model.bounded, columns, strict=True))
        scales = {scale.name: np.exp(column[:, None]) for scale, column in pairs[1:]}
        prior = sum(parameter.unconstrained_logp(column) for parameter, column in pairs)
        return self.pooled.total(columns[0, :, None], **scales) + prior - points[:, 1:].sum(axis=1)

    @np.errstate(over="ignore")
    def parameters(self, points: Floats, variates: Floats) -> Floats:
        eta, log_scales = np.hsplit(self._unfolded(points), [1])
        level = self.model.family.link.inverse(eta)
        return self.model.completed(np.hstack([level, np.exp(log_scales)]))

    def locate(self, values: Mapping[str, float]) -> Floats:
        level, *scales = (values[name] for name in self.outer)
        eta = self.model.family.link.apply(level)
        return np.append((eta - self.pooled.origin) * np.prod(scales), np.log(scales))


def _pooled(family: Family, outcome: Outcome) -> Pooled:
    """The family's own quick form; or else the sum over the distinct rows."""
    if quick := family.pooled(outcome):
        return quick
    origin = 0.0
    if isinstance(family, Lifetime):
        outcome = outcome.distinct()
        some = outcome[np.flatnonzero(middles(outcome))]
        origin = -some.mean(np.log(middles(some)))
    rows = MergedRows(family, outcome, np.ones((len(outcome.y), 1)))
    return Pooled(lambda eta, **scales: rows.total(eta, scales), origin, len(outcome.y))
