"""A regression outside the normal family, with its nested effects integrated out plate by plate.

A plate is a group of the topmost nested grouping, with all the groups inside it. The plates are
independent given the scales θ and the dense unknowns, and their variates u are nearly standard
normal. So each is integrated on a lattice of its own, without bias.

The coordinates are the dense unknowns' variates, nearly standard normal at every θ, and then θ.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from math import log

import numpy as np
from scipy.linalg import block_diag

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.core.parallel import blocks, threaded
from bayescheck.inference.approximations.climbing import climb
from bayescheck.inference.approximations.lattice import Lattice, hashed, pick
from bayescheck.inference.density import Mode, Plain
from bayescheck.inference.obstacles import DeclinedError, Obstacle
from bayescheck.inference.targets.base import Integrated, Target
from bayescheck.inference.targets.blocked import Blocked
from bayescheck.inference.targets.factored import Factored
from bayescheck.inference.targets.regression import RegressionTarget
from bayescheck.inference.targets.terms import totals_by

PAIRS, NODES = (2, 4), (7, 13, 31, 61, 127, 251)
# Standard deviations of the estimate of the log density: where nodes are cheap; enough for pairs,
# whose rare errors are large; enough for a lattice; and usable.
SILENT, HUSHED, QUIET, NOISY = 0.1, 0.35, 0.65, 1.2
CHEAP = 12_000  # a cost
PROBES, REPEATS, WIDER = 8, 6, 1.3  # and their spread, in the mode's sds
SCOUTS, FARTHEST, DEEPEST = 400, 4.0, 5.0  # their spread; and how far their density may fall
MOST_STEPS = 12  # of a climb from the guide's mode


class ByPlate(Target):
    """The one variate seeds the choice of a node in each plate."""

    guide: RegressionTarget
    latent = 1

    def __init__(self, guide: RegressionTarget, nodes: int) -> None:
        assert isinstance(guide.system, Blocked)
        self.guide, self.system, self.model, self.names = (
            guide,
            guide.system,
            guide.model,
            guide.names,
        )
        self.outer = (*self.model.prior.names, *guide.outer)
        self.start = np.append(np.zeros(len(self.system.dense)), guide.start)
        self.scale_count, self.noise = len(guide.start), 0.0
        self.terms = [guide.whitened.terms[index] for index in self.system.nested]
        top = np.arange(self.terms[-1].groups)
        plates = [*accumulate(reversed(self.system.parents), np.take, initial=top)][::-1]
        pairs = zip(plates, self.terms, strict=True)
        self.plate_of = np.concatenate([np.tile(own, len(term.z)) for own, term in pairs])
        self.lattice = Lattice(self.plate_of, nodes, flings=False)
        self._of_rows, self._of_effects = totals_by(self.terms[-1].codes), totals_by(self.plate_of)
        self._cells = nodes * (len(guide.whitened.z) + 3 * len(self.plate_of))
        self.cost = 2 * self.system.cost + 3 * self._cells

    @property
    def integrated(self) -> Integrated:
        plates = self.terms[-1].groups
        return Integrated(len(self.plate_of), self.lattice.nodes, 0, plates, self.noise)

    @property
    def leading(self) -> int:
        return self.guide.leading

    @property
    def single_will_do(self) -> bool:
        return self.guide.single_will_do

    @cached_property
    def _unbounded(self) -> Floats:
        """1 for the effects that only the prior holds in, as in a group with no events."""
        outcome = self.model.outcome
        directions = self.model.family.directions(outcome.y, outcome.size)
        if directions is None or self.lattice.nodes in PAIRS:
            return np.zeros(len(self.plate_of))
        means = (np.bincount(t.codes, directions) / np.bincount(t.codes) for t in self.terms)
        pairs = zip(means, self.terms, strict=True)
        return np.concatenate([np.tile(abs(mean) == 1, len(t.z)) for mean, t in pairs]) * 1.0

    def split(self, points: Floats) -> list[Floats]:
        return np.hsplit(points, [len(self.system.dense)])

    def _weigh(self, points: Floats, shifts: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """By (node, point): u, and each plate's log density and log q. Last, the other terms."""
        (dense, scales), whitened = self.split(points), self.guide.whitened
        given = self.guide.given(scales)
        assert isinstance(given.normal, Factored)
        reach = given.normal.sds**-self._unbounded if self._unbounded.any() else None
        u, log_q, _ = self.lattice(shifts, reach)
        parts = np.split(u, np.cumsum([term.size for term in self.terms[:-1]], dtype=int), axis=2)
        nested = [p.reshape(*u.shape[:2], *t.shape) for p, t in zip(parts, self.terms, strict=True)]
        x = given.normal.transform_apart(dense, nested)
        eta = whitened.predictor(unknowns := given.scaled(x)).reshape(-1, len(whitened.z))
        rows = whitened.of_rows(whitened.model.family.kernel, eta, np.tile(scales, (len(u), 1)))
        s = np.concatenate([x.effects[i].reshape(*u.shape[:2], -1) for i in self.system.nested], 2)
        logps = self._of_rows(rows).reshape(*u.shape[:2], -1) - self._of_effects(s**2) / 2
        rest = whitened.log_prior(unknowns.w, scales) + given.normal.log_volume
        rest -= sum((x.effects[index] ** 2).sum(axis=(1, 2)) for index in self.system.crossed) / 2
        return u, np.where(logps < np.inf, logps, -np.inf), self._of_effects(log_q), rest

    def _in_blocks(self, work: Callable[[slice], Floats], count: int) -> Floats:
        """Threads repay only the long loops of a point that fills a block by itself."""
        size = 4 * limits.TILE_VALUES // (self._cells + self.system.cells)
        each = map if size > 1 else threaded
        return np.concatenate(list(each(np.errstate(all="ignore")(work), blocks(count, size))))

    def by_plate(self, points: Floats, keys: Floats) -> Floats:
        """The log of each plate's estimate, and last the other terms. `keys` fix the shifts."""

        def work(rows: slice) -> Floats:
            _, logps, log_q, rest = self._weigh(
                points[rows], hashed(keys[rows], len(self.plate_of))
            )
            highest = (ratios := logps - log_q).max(axis=0)
            sums = np.exp(ratios - highest).sum(axis=0)
            return np.column_stack([highest + np.log(sums) - log(len(ratios)), rest])

        return self._in_blocks(work, len(points))

    def log(self, points: Floats) -> Floats:
        pieces = blocks(len(points), limits.COLLAPSED_CELLS // self.terms[-1].groups)
        return np.concatenate([self.by_plate(points[p], points[p]).sum(axis=1) for p in pieces])

    def picked(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """All the guide's variates, with a node picked in each plate; and its log joint there."""
        places = np.r_[self.system.dense, *(self.system.places[i] for i in self.system.nested)]
        seed, order = rng.integers(2**63), np.argsort(places)

        def work(rows: slice) -> Floats:
            some = points[rows]
            u, logps, log_q, rest = self._weigh(some, hashed(some, len(self.plate_of)))
            picks = pick(logps - log_q, np.random.default_rng([seed, rows.start]))
            chosen = np.take_along_axis(u, picks[..., self.plate_of], 0)[0]
            total = rest + np.take_along_axis(logps, picks, 0)[0].sum(axis=1)
            return np.column_stack([np.hstack([self.split(some)[0], chosen])[:, order], total])

        both = self._in_blocks(work, len(points))
        return both[:, :-1], both[:, -1]

    def parameters(self, points: Floats, variates: Floats) -> Floats:
        rng = np.random.default_rng(variates[:4].flatten().view(np.uint32))
        return self.guide.parameters(self.split(points)[1], self.picked(points, rng)[0])

    def above(self, modes: Sequence[Mode]) -> Sequence[Mode]:
        """With the same shifts at every point the estimate is smooth, and can be climbed."""
        smooth = Plain(lambda at: self.by_plate(at, at[:, :0]).sum(axis=1), self.start)
        starts, roots = _lifted(self, [*modes, *(rival.mode for rival in self.guide.rivals)])
        points, _, logps = climb(smooth, starts, roots, MOST_STEPS, enough=0.05)
        return list(map(Mode, points, roots, logps.tolist()))

    @cached_property
    def mode(self) -> Mode:
        return self.above([self.guide.mode])[0]


def _lifted(form: ByPlate, modes: Sequence[Mode]) -> tuple[Floats, Floats]:
    """The points and the roots of the guide's modes, with the dense variates standard normal."""
    zeros = np.zeros(len(form.system.dense))
    roots = [block_diag(np.eye(len(zeros)), mode.root) for mode in modes]
    return np.array([np.append(zeros, mode.point) for mode in modes]), np.array(roots)


def by_plate(guide: RegressionTarget) -> ByPlate:
    """With the fewest nodes that make the estimate quiet about the guide's mode.

    Pairs have no heavy tails, so they are only for a problem on which those would be dear.
    """
    form, rng = ByPlate(guide, NODES[0]), np.random.default_rng(0)
    if len(form.start) > limits.IMPORTANCE_UNKNOWNS:
        raise DeclinedError(Obstacle.CROSSED_GROUPS)
    (centre,), (root,) = _lifted(form, [guide.mode])
    probes = centre + WIDER * rng.standard_normal((PROBES, len(root))) @ root
    outposts = _outposts(form, centre, root, rng) if form.cost <= CHEAP else None
    for nodes in (*PAIRS, *NODES) if outposts is None else NODES:
        form = ByPlate(guide, nodes)
        form.noise = _noise(form, probes, rng)
        enough = HUSHED if nodes in PAIRS else SILENT if 2 * form.cost <= CHEAP else QUIET
        if outposts is not None and form.cost <= CHEAP and _noise(form, outposts, rng) > HUSHED:
            continue
        if form.noise < enough or 2 * form.cost > limits.PLATE_COST:
            break
    if not form.noise < NOISY:
        raise DeclinedError(Obstacle.NOISY_PLATES, form.noise)
    return form


def _outposts(form: ByPlate, centre: Floats, root: Floats, rng: np.random.Generator) -> Floats:
    """The farthest of some points that the posterior reaches. With few events those lie far out."""
    steps = rng.uniform(1, FARTHEST, (SCOUTS, 1)) * rng.standard_normal((SCOUTS, len(root)))
    logps = form(points := centre + steps @ root)
    reached = logps > logps.max() - len(root) / 2 - DEEPEST
    return points[np.argsort(np.vecdot(steps, steps) * reached)[-PROBES:]]


def _noise(form: ByPlate, probes: Floats, rng: np.random.Generator) -> float:
    points = np.tile(probes, (REPEATS, 1))
    estimates = form.by_plate(points, rng.random((len(points), 1))).reshape(
        REPEATS, len(probes), -1
    )
    with np.errstate(all="ignore"):
        variances = np.nan_to_num(estimates.var(axis=0, ddof=1).sum(axis=1), nan=np.inf)
    return float(np.sqrt(np.quantile(variances, 0.75, method="lower")))
