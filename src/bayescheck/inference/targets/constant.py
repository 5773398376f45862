"""A model with no predictors, at a cost that does not grow with its rows."""

from collections.abc import Mapping

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.distributions import Beta
from bayescheck.inference.targets.base import Target
from bayescheck.models.constant import ConstantModel


class ConstantTarget(Target):
    """The coordinates are (eta - origin) × the scales, and then the log scales.

    For Weibull waits the first is the log cumulative hazard at a typical wait, which the data fix
    equally well whatever the shape. Without scales it is eta itself.
    """

    model: ConstantModel

    def __init__(self, model: ConstantModel) -> None:
        self.model, self.names = model, model.layout.names
        self.outer = tuple(parameter.name for parameter in model.bounded)
        self.pooled = model.merged().family.pooled(model.merged().outcome)
        self.cost, self.scale_count = self.pooled.cost, len(self.outer) * bool(model.scales)
        self.start = self._guess()

    def _guess(self) -> Floats:
        if self.model.scales:
            logs = np.log(self.model.outcome.y[self.model.outcome.y > 0]) + self.pooled.origin
            shape = 1.28 / logs.std()  # the sd of a log Weibull wait is π / (√6 shape)
            return np.array([np.log(len(logs)) - np.logaddexp.reduce(shape * logs), np.log(shape)])
        row, prior = self.model.merged().outcome, self.model.level.chosen.prior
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
