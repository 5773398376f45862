"""The way from text to model: parse, unroll, check, build, and choose a start."""

from collections.abc import Iterable

import pymc as pm
from pytensor.graph import ancestors

from bayescheck.core.errors import InputError
from bayescheck.core.precision import precision
from bayescheck.core.text import listed
from bayescheck.jags import describe, monitors, observations
from bayescheck.jags.binding import Binding
from bayescheck.jags.build import Builder
from bayescheck.jags.censoring import pair_censored
from bayescheck.jags.data import DataLike, numeric, open_data
from bayescheck.jags.evaluate import Evaluator
from bayescheck.jags.graph import Graph
from bayescheck.jags.nodes import Block
from bayescheck.jags.starts import Start
from bayescheck.jags.syntax import ModelError, Script, parse
from bayescheck.jags.unroll import unroll
from bayescheck.jags.validate import validate
from bayescheck.models.hints import Hints, Listing


@precision()
def from_jags(
    text: str,
    data: DataLike | None = None,
    *,
    inits: DataLike | None = None,
    monitor: str | Iterable[str] | None = None,
) -> pm.Model:
    """The PyMC model that a JAGS model and its data define.

    `data` and `inits` are each a mapping, a data frame, or the path of a JSON file, an R dump or a
    table. `monitor` names the nodes to report, such as `["sigma", "b[2]"]`. The model's
    `bayescheck` attribute is a `Hints`: the variables to report, initial values, and notes.
    """
    program = parse(text)
    binding = Binding(program, open_data({} if data is None else data))
    given = {} if inits is None else numeric(inits)
    names = [monitor] if isinstance(monitor, str) else list(monitor or ())
    try:
        return _translate(program, binding, Listing(text, binding.arrays, given, names), False)
    except ModelError as error:
        raise binding.explained(error) from None


@precision()
def from_listing(listing: Listing, plain: bool = False, script: Script | None = None) -> pm.Model:
    """A model again. A `script` takes the place of its text."""
    program = script or parse(listing.text)
    return _translate(program, Binding(program, open_data(listing.data)), listing, plain)


def _translate(program: Script, binding: Binding, listing: Listing, plain: bool) -> pm.Model:
    given, names = listing.inits, listing.monitor
    arrays, blocks = unroll(program, binding.arrays)
    scope = Evaluator(arrays)
    validate(scope, blocks)
    blocks = pair_censored(scope, blocks)
    graph = Graph(scope, blocks)

    deviance = monitors.DEVIANCE in names and monitors.DEVIANCE not in arrays
    names = [name for name in names if not (deviance and name == monitors.DEVIANCE)]
    reported = monitors.by_name(scope, names) if listing.monitor else monitors.by_default(blocks)
    builder = Builder(graph, blocks, reported, plain)
    binding.refuse_doubtful({b.array.name for b in blocks if builder.is_informed(b).any()})
    model = builder.build(deviance)
    if not model.free_RVs:
        raise InputError("there is nothing to sample: the data fixes every node that is monitored")

    used = {block.array.name for block in blocks if block.free}
    start = Start(builder, {name: value for name, value in given.items() if name in used})

    initial = {variable.name: start.of(block) for block, variable in builder.free.items()}
    notes = binding.notes + describe.notes(builder)
    if simulated := [relation.target.name for relation in program.data if relation.stochastic]:
        names = list(dict.fromkeys(simulated))
        notes.append(f"The data block simulated {listed(names)}, with the same draws in every run.")
    if unused := [name for name in given if name not in used and not name.startswith(".")]:
        notes.append(f"Initial values for no unknown node were ignored: {', '.join(unused)}.")
    model.bayescheck = Hints(
        initial=initial,
        monitor=[*reported, *[monitors.DEVIANCE] * deviance],
        priors=describe.priors(scope, blocks),
        notes=notes,
        observed=describe.observed(blocks),
        unchecked=describe.tricks(blocks),
        supports={v.name: scope.limits(b) for b, v in builder.free.items() if _counts(b)},
        proper=True,  # the language has no other priors
        unordered=[v.name for b, v in builder.free.items() if b.array.name in start.sorted],
        scaled=False,  # BUGS models seldom centre or scale anything
        predicted=_predicted(model),
        listing=listing,
        elements={v.name: observations.labels(block) for block, v in builder.free.items()},
        observations=None if builder.sums else observations.observations(builder),
    )
    return model


def _counts(block: Block) -> bool:
    return block.family.discrete and not block.family.rank


def _predicted(model: pm.Model) -> list[str]:
    """The free variables that no likelihood reads. A sampler may draw them after the rest."""
    informed = set(ancestors(model.observed_RVs + model.potentials))
    return [variable.name for variable in model.free_RVs if variable not in informed]
