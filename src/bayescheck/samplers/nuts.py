"""NUTS, through PyMC."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from bayescheck.errors import InputError
from bayescheck.parallel import cores
from bayescheck.samplers.base import Draws, Plan

if TYPE_CHECKING:
    import pymc as pm

STATS = ("diverging", "energy", "tree_depth", "reached_max_treedepth", "step_size")


def nuts(model: "pm.Model", names: Sequence[str], plan: Plan, rng: np.random.Generator) -> Draws:
    """Draws of the named variables, flattened side by side."""
    import pymc as pm

    warmup = plan.warmup_or(1000)
    total = plan.chains * (warmup + plan.steps)
    options = {"nuts": {"target_accept": plan.target_accept}} if model.continuous_value_vars else {}
    with _quiet(), plan.ticker(total) as tick:
        try:
            tree = pm.sample(
                plan.steps,
                tune=warmup,
                chains=plan.chains,
                cores=min(cores(), plan.chains),
                blas_cores=min(cores(), plan.chains),
                model=model,
                var_names=list(names),
                nuts_sampler="pymc",
                random_seed=rng,
                progressbar=False,
                compute_convergence_checks=False,
                callback=lambda **_: tick(1),
                **options,
            )
        except pm.exceptions.SamplingError as error:
            raise InputError(
                "the model gives its starting point no probability; "
                "check the data against the model's support, or give initial values"
            ) from error
    if tree.posterior.sizes["chain"] * tree.posterior.sizes["draw"] < plan.chains * plan.steps:
        raise KeyboardInterrupt  # PyMC swallows it and returns what it has
    columns = [tree.posterior[name].values.reshape(plan.chains, plan.steps, -1) for name in names]
    stats = tree.sample_stats
    return Draws(
        plan.kept(np.concatenate(columns, axis=-1).astype(float)),
        "PyMC's NUTS" + (" with compound steps" if model.discrete_value_vars else ""),
        warmup,
        {"all": float(stats["acceptance_rate"].mean())} if "acceptance_rate" in stats else {},
        {name: plan.kept(stats[name].values) for name in STATS if name in stats},
    )


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence PyMC's running commentary: the verdict speaks for the run."""
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
