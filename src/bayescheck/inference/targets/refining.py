"""How many nodes the plates of a regression need, by measuring the noise of their estimate."""

from collections.abc import Iterator

import numpy as np

from bayescheck.core import limits
from bayescheck.core.arrays import Floats
from bayescheck.inference.obstacles import DeclinedError, Obstacle
from bayescheck.inference.targets.plates import PAIRS, ByLeaf, ByPlate
from bayescheck.inference.targets.regression import RegressionTarget

NODES = (7, 13, 31, 61, 127, 251)
BY_LEAF = ((7, 7), (13, 7), (13, 13), (13, 31))  # the nodes of the upper effects, and of a leaf
# Standard deviations of the estimate of the log density: where nodes are cheap; enough for pairs,
# whose rare errors are large; enough for a lattice; and usable.
SILENT, HUSHED, QUIET, NOISY = 0.1, 0.35, 0.65, 1.2
CHEAP, NESTED = 12_000, 4  # a cost; and how many times that a small nested model may have
PROBES, REPEATS, WIDER = 8, 6, 1.3  # and their spread, in the mode's sds
SCOUTS, FARTHEST, DEEPEST = 400, 4.0, 5.0  # their spread; and how far their density may fall


def by_plate(guide: RegressionTarget) -> ByPlate:
    """With the fewest nodes that make the estimate quiet about the guide's mode.

    Pairs have no heavy tails, so they are only for a problem on which those would be dear.
    """
    form, rng = ByPlate(guide, NODES[0]), np.random.default_rng(0)
    if len(form.start) > limits.IMPORTANCE_UNKNOWNS:
        raise DeclinedError(Obstacle.CROSSED_GROUPS)
    (centre,), (root,) = form.lifted([guide.mode])
    probes = centre + WIDER * rng.standard_normal((PROBES, len(root))) @ root
    nested = len(form.terms) > 1
    affordable = CHEAP * (NESTED if nested and guide.whitened.scant else 1)
    outposts = _outposts(form, centre, root, rng) if form.cost <= affordable else None
    for form in _finer(guide, nested, pairs=outposts is None):
        form.noise = _noise(form, probes, rng)
        enough = SILENT if 2 * form.cost <= CHEAP else QUIET
        enough = HUSHED if form.lattice.nodes in PAIRS else enough
        cheap = form.cost <= affordable
        if cheap and outposts is not None and _noise(form, outposts, rng) > HUSHED:
            continue
        if form.noise < enough or 2 * form.cost > limits.PLATE_COST:
            break
    if not form.noise < NOISY:
        raise DeclinedError(Obstacle.NOISY_PLATES, form.noise)
    return form


def _finer(guide: RegressionTarget, nested: bool, pairs: bool) -> Iterator[ByPlate]:
    for nodes in PAIRS * pairs + (NODES[:2] if nested else NODES):
        yield ByPlate(guide, nodes)
    for nodes, inner in BY_LEAF * nested:
        yield ByLeaf(guide, nodes, inner)


def _outposts(form: ByPlate, centre: Floats, root: Floats, rng: np.random.Generator) -> Floats:
    """The farthest of some points that the posterior reaches. With few events those lie far out."""
    steps = rng.uniform(1, FARTHEST, (SCOUTS, 1)) * rng.standard_normal((SCOUTS, len(root)))
    logps = form(points := centre + steps @ root)
    reached = logps > logps.max() - len(root) / 2 - DEEPEST
    return points[np.argsort(np.vecdot(steps, steps) * reached)[-PROBES:]]


def _noise(form: ByPlate, probes: Floats, rng: np.random.Generator) -> float:
    points = np.tile(probes, (REPEATS, 1))
    estimates = form.by_plate(points, rng.random((len(points), 1)))[:, :-1]
    estimates = estimates.reshape(REPEATS, len(probes), -1)
    with np.errstate(all="ignore"):
        variances = np.nan_to_num(estimates.var(axis=0, ddof=1).sum(axis=1), nan=np.inf)
    return float(np.sqrt(np.quantile(variances, 0.75, method="lower")))
