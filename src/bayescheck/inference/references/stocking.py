"""A dear regression that draws its effects at each point while it has that point's factor."""

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.parallel import threaded
from bayescheck.inference.targets.regression import RegressionTarget

STOCK = 12  # draws at each point; one of average weight is asked for 8


class Stocking(RegressionTarget):
    """`parameters` gives each stocked draw once, and factorises again only where they run out."""

    def __init__(self, target: RegressionTarget, rng: np.random.Generator) -> None:
        super().__init__(target.whitened, target.system, target.start, target.parts)
        self.rng, self.stock = rng, dict[bytes, list[Floats]]()

    def log(self, points: Floats) -> Floats:
        room = limits.KEPT_VALUES // ((len(self.stock) + len(points)) * len(self.names))
        if room < STOCK:
            return super().log(points)

        def at(task: tuple[Floats, np.random.Generator]) -> float:
            (point, rng), given = task, self.given(task[0][None])
            draws = given.parameters(rng.standard_normal((STOCK, self.latent)))
            self.stock[point.tobytes()] = list(draws)
            return given.normal.log_integral.item()

        tasks = zip(points, self.rng.spawn(len(points)), strict=True)
        return threaded(np.errstate(all="ignore")(at), tasks) + self.whitened.log_scale_prior(
            points
        )

    def parameters(self, points: Floats, variates: Floats) -> Floats:
        values, lacking = np.empty((len(points), len(self.names))), []
        for row, point in enumerate(points):
            if stock := self.stock.get(point.tobytes()):
                values[row] = stock.pop()
            else:
                lacking.append(row)
        if lacking:
            values[lacking] = super().parameters(points[lacking], variates[lacking])
        return values
