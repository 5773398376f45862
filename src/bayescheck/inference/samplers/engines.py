"""Two engines of NUTS: PyMC's own for small, well-scaled or partly discrete models; else nutpie.

PyMC's reuses its compiled code, so it starts at once. nutpie's compiles for some seconds, then
takes far cheaper steps and learns correlations, which unscaled hierarchical models need.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.core.arrays import Floats
from bayescheck.core.errors import InputError
from bayescheck.core.parallel import cores, process_context
from bayescheck.core.progress import stage
from bayescheck.inference.samplers.base import Algorithm, Plan

if TYPE_CHECKING:
    import pymc as pm

WARMUP = 1000
SMALL = 10  # unknowns, up to which compiling would cost more than sampling
LOW_RANK = 150  # unknowns, beyond which learning their correlations costs more than it saves
NUTPIE_STATS = {
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "mean_tree_accept": "acceptance_rate",
}
NO_START = (
    "the model gives its starting point no probability; "
    "check the data against the model's support, or give initial values"
)


@dataclass(frozen=True)
class Run:
    """Arrays (chain, iteration, ...) by name."""

    algorithm: Algorithm
    values: Mapping[str, np.ndarray] = field(default_factory=dict)
    stats: Mapping[str, np.ndarray] = field(default_factory=dict)


def engine_for(model: pm.Model, names: Sequence[str], scaled: bool | None) -> PyMC | Nutpie:
    """`scaled` says whether the posterior is known to be round in the model's coordinates."""
    if scaled or model.discrete_value_vars:
        return PyMC(model, names)
    start = _start(model)
    small = scaled is None and len(start) <= SMALL
    return PyMC(model, names) if small else Nutpie(model, names, start)


def _start(model: pm.Model) -> Floats:
    """The model's initial point, unconstrained and flat."""
    import pytensor

    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        point = model.initial_point(random_seed=0)
    return np.concatenate([point[variable.name].ravel() for variable in model.value_vars])


@dataclass(frozen=True)
class PyMC:
    model: pm.Model
    names: Sequence[str]

    def run(self, plan: Plan, rng: np.random.Generator) -> Run:
        import pymc as pm

        model, warmup = self.model, plan.warmup_or(WARMUP)
        options = {"nuts": {"target_accept": plan.target_accept}}
        with stage("Sampling", plan.chains * (warmup + plan.steps)) as tick, ExitStack() as early:
            early.enter_context(stage("Compiling the model"))

            def advance(**_: object) -> None:
                early.close()  # PyMC compiles within the call, until the first draw
                tick()

            try:
                tree = pm.sample(
                    plan.steps,
                    tune=warmup,
                    chains=plan.chains,
                    cores=min(cores(), plan.chains),
                    blas_cores=min(cores(), plan.chains),
                    mp_ctx=process_context(),
                    model=model,
                    var_names=list(self.names),
                    nuts_sampler="pymc",
                    random_seed=rng,
                    progressbar=False,
                    compute_convergence_checks=False,
                    callback=advance,
                    **(options if model.continuous_value_vars else {}),
                )
            except pm.exceptions.SamplingError as error:
                raise InputError(NO_START) from error
        if tree.posterior.sizes["chain"] * tree.posterior.sizes["draw"] < plan.chains * plan.steps:
            raise KeyboardInterrupt  # PyMC swallows it and returns what it has
        return Run(
            Algorithm.PYMC_COMPOUND if model.discrete_value_vars else Algorithm.PYMC_NUTS,
            {name: tree.posterior[name].values for name in self.names},
            {name: values.values for name, values in tree.sample_stats.items()},
        )


class Nutpie:
    def __init__(self, model: pm.Model, names: Sequence[str], start: Floats) -> None:
        import nutpie

        self.names, self.start = names, start
        with stage("Compiling the model"):
            self.compiled: Any = nutpie.compile_pymc_model(model, var_names=names)

    def _near_start(self, reach: float, rng: np.random.Generator) -> Floats:
        return self.start + rng.uniform(-reach, reach, len(self.start))

    def _reach(self, rng: np.random.Generator) -> float:
        """How far to scatter the chains: by 1, or less if such points are far less probable.

        A step of 1 in the slope of an unscaled predictor can overflow the likelihood.
        """
        logp = np.fmax(self.compiled.logp_func(self.start)[0], -np.inf)
        floor = logp - abs(logp) - 10 * len(self.start)
        for reach in 0.8 ** np.arange(100):
            trials = [self.compiled.logp_func(self._near_start(reach, rng)) for _ in range(8)]
            good = sum(logp > floor and np.isfinite(gradient).all() for logp, gradient in trials)
            if good == len(trials) or (good and logp == -np.inf):
                return reach
        raise InputError(NO_START)

    def run(self, plan: Plan, rng: np.random.Generator) -> Run:
        import nutpie

        reach = self._reach(rng)
        compiled = replace(
            self.compiled,
            initial_point_func=lambda seed: self._near_start(reach, np.random.default_rng(seed)),
        )
        warmup, done = plan.warmup_or(WARMUP), 0
        with stage("Sampling", plan.chains * (warmup + plan.steps)) as tick:

            def advance(chains: Sequence[Any]) -> None:
                nonlocal done
                before, done = done, sum(chain.finished_draws for chain in chains)
                tick(done - before)

            sampler = nutpie.sample(
                compiled,
                draws=plan.steps,
                tune=max(warmup, 1),
                chains=plan.chains,
                cores=min(cores(), plan.chains),
                seed=int(rng.integers(2**63)),
                adaptation="low_rank" if len(self.start) <= LOW_RANK else "diag",
                target_accept=plan.target_accept,
                save_warmup=False,
                progress_bar=False,
                progress_callback=advance,
                blocking=False,  # when it blocks, it swallows Ctrl-C
            )
            try:
                tree = sampler.wait()
            except KeyboardInterrupt:
                sampler.cancel()
                raise
        return Run(
            Algorithm.NUTPIE,
            {name: tree.posterior[name].values for name in self.names},
            {NUTPIE_STATS.get(n, n): values.values for n, values in tree.sample_stats.items()},
        )
