"""NUTS on a PyMC model."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from bayescheck.core.precision import precision
from bayescheck.inference.samplers.base import Algorithm, Draws, Plan
from bayescheck.inference.samplers.engines import WARMUP, Nutpie, PyMC, Run, engine_for
from bayescheck.inference.samplers.reparameterised import reparameterised
from bayescheck.inference.targets.base import Target
from bayescheck.inference.targets.program import ProgramTarget
from bayescheck.inference.targets.regression import RegressionTarget
from bayescheck.models.hints import Hints
from bayescheck.models.model import Generative
from bayescheck.models.views import view

if TYPE_CHECKING:
    import pymc as pm

PILOT = Plan(chains=2, draws=300, warmup=400, target_accept=0.9)
STATS = ("diverging", "energy", "tree_depth", "reached_max_treedepth", "step_size")
_TURN = Lock()


def nuts(target: Target, plan: Plan, rng: np.random.Generator) -> Draws:
    """On the model as PyMC has it, and so on none of the target's fast densities."""
    if isinstance(target, ProgramTarget):
        return sample_model(
            target.model.started, list(target.labels), target.model.hints, plan, rng
        )
    with precision():
        if isinstance(target, RegressionTarget):
            model, names = reparameterised(target)
        else:
            import pymc as pm

            assert isinstance(target.model, Generative)
            model, names = target.model.merged().to_pymc(), list(target.names)
            for name, start in zip(
                target.outer, target.centre(target.start[None])[0], strict=False
            ):
                model.set_initval(model[name], pm.Data(f"{name}: start", start, model=model))
    return sample_model(model, names, Hints(scaled=True), plan, rng)


def sample_model(
    model: pm.Model, names: Sequence[str], hints: Hints, plan: Plan, rng: np.random.Generator
) -> Draws:
    """Draws of the named variables, flattened side by side.

    Predictions are drawn after the chains have run. Inside them they would act as data, and hold
    their parents still.
    """
    from pytensor.graph import ancestors

    predicted = {model[name] for name in hints.predicted}
    late = [name for name in names if predicted.intersection(ancestors([model[name]]))]
    core = view(model, hints.predicted)
    read = set(ancestors([model[name] for name in late], blockers=core.free_RVs))
    parents = [variable.name for variable in core.free_RVs if variable in read]
    early = list(dict.fromkeys([*(name for name in names if name not in late), *parents]))
    dtypes = (value.dtype for value in model.continuous_value_vars)
    with _set_up_pymc(), precision(next(dtypes, "float64")):
        run = Run(Algorithm.FORWARD)
        if early:
            engine = _engine(model, tuple(hints.predicted), tuple(early), hints.scaled, rng)
            run = engine.run(plan, rng)
        values = {name: plan.kept(run.values[name]) for name in early}
        values |= _forward(model, late, {name: values[name] for name in parents}, plan, rng)
    columns = [values[name].reshape(plan.chains, plan.draws, -1) for name in names]
    acceptance = run.stats.get("acceptance_rate")
    stats = {name: plan.kept(run.stats[name]) for name in STATS if name in run.stats}
    if "diverging" in stats:  # a kept draw answers for those that were thinned away before it
        stats["diverging"] = run.stats["diverging"].reshape(plan.chains, plan.draws, -1).any(axis=2)
    return Draws(
        np.concatenate(columns, axis=-1).astype(float),
        run.algorithm,
        plan.warmup_or(WARMUP) if early else 0,
        {} if acceptance is None else {"all": float(acceptance.mean())},
        stats,
    )


def _forward(
    model: pm.Model,
    names: Sequence[str],
    given: Mapping[str, np.ndarray],
    plan: Plan,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """One draw of the named variables for each draw of their parents."""
    import pymc as pm

    if not names:
        return {}
    inputs, outputs = [model[name] for name in given], [model[name] for name in names]
    draw = pm.compile(inputs, outputs, random_seed=int(rng.integers(2**63)))
    points = np.ndindex(plan.chains, plan.draws)
    rows = [draw(*(values[point] for values in given.values())) for point in points]
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


@lru_cache(1)
def _engine(
    whole: pm.Model,
    predicted: tuple[str, ...],
    names: tuple[str, ...],
    scaled: bool | None,
    rng: np.random.Generator,
) -> PyMC | Nutpie:
    """A transform that has a method `tuned` is first fitted to a short pilot run.

    A fit's retries share its generator, and so compile nothing again.
    """
    model = view(whole, predicted)
    transforms = model.rvs_to_transforms
    tunable = [v for v in model.free_RVs if hasattr(transforms[v], "tuned")]
    free = [variable.name for variable in model.free_RVs]
    traced = list(dict.fromkeys([*names, *free])) if tunable else list(names)
    engine = engine_for(model, traced, scaled)
    if tunable:
        pilot = engine.run(PILOT, rng).values
        draws = {
            model[name]: np.concatenate(pilot[name]).astype(model[name].dtype) for name in free
        }
        tuned = {variable: transforms[variable].tuned(variable, draws) for variable in tunable}
        if any(tuned[variable] is not transforms[variable] for variable in tunable):
            transforms.update(tuned)
            engine = engine_for(model, list(names), scaled)
    return engine


@contextmanager
def _set_up_pymc() -> Iterator[None]:
    """Exact arithmetic, and none of PyMC's running commentary: the verdict speaks for the run.

    Fast math lets the compiler reorder sums, which it does differently for code that it finds in
    its cache. NUTS turns a change in the last bit into other draws.

    These settings belong to the whole process, so threads take turns.
    """
    import pytensor

    logger = logging.getLogger("pymc")
    with _TURN, pytensor.config.change_flags(numba__fastmath=False):
        level = logger.level
        logger.setLevel(logging.ERROR)
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        finally:
            logger.setLevel(level)
