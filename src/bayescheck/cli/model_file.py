"""A model file to a problem.

A Python file defines `model`: a PyMC model, or a function that makes one from the data that it
names. It may also define `reference`, exact posteriors by name. Running it runs its code.
"""

import inspect
import re
import runpy
import sys
import traceback
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayescheck.cli.flags import table_options
from bayescheck.core.errors import InputError, refuse, unknown
from bayescheck.core.precision import precision
from bayescheck.core.text import read_text
from bayescheck.jags import from_jags
from bayescheck.jags.data import Data, open_data
from bayescheck.jags.syntax import ModelError
from bayescheck.models.hints import hints_of
from bayescheck.problems.program import Program, Recipe

JAGS_SUFFIXES = (".jags", ".bug", ".bugs", ".txt")


def read_model(arguments: Namespace) -> Program:
    monitor = re.split(r",(?![^\[]*\])", arguments.monitor) if arguments.monitor else []
    names = [name.strip() for name in monitor]
    problem = _read(arguments.model, _data(arguments), arguments.inits, names)
    problem.table_options = table_options(arguments)
    return problem


@precision()
def _read(path: Path, data: Data | None, inits: str | None, names: Sequence[str]) -> Program:
    """`names` are the variables to report."""
    if path.suffix.lower() in JAGS_SUFFIXES:
        try:
            return Program(from_jags(read_text(path), data, inits=inits, monitor=names or None))
        except ModelError as error:
            raise InputError(f"{path.name}, {error}") from None
    if path.suffix != ".py":
        raise InputError(f"{path.name}: a model file ends in .py, {', '.join(JAGS_SUFFIXES)}")
    if inits:
        raise InputError("--inits is for JAGS models; in PyMC, give initval=")
    path.stat()
    with _running(path):
        defined = runpy.run_path(str(path))
    if "model" not in defined:
        raise InputError(f"{path.name} must define `model`, a PyMC model or a function giving one")
    model, notes, recipe = _built(defined["model"], path, data)
    if not hasattr(model, "free_RVs"):
        raise InputError(f"`model` in {path.name} gives a {type(model).__name__}, not a PyMC model")
    known = [variable.name for variable in model.free_RVs + model.deterministics]
    for name in names:
        if name not in known:
            raise unknown("variable", name, known)
    hints = hints_of(model)
    model.bayescheck = replace(hints, monitor=names or hints.monitor, notes=[*notes, *hints.notes])
    return Program(model, defined.get("reference"), recipe)


def model_again(path: Path, data: str | None, saved: Program) -> Program:
    """The model of a `saved` problem, with its data read as they were then."""
    if path.suffix != ".py":
        raise InputError(f"{path.name}: --model takes the Python file of a PyMC model")
    with redirect_stdout(sys.stderr):
        return _read(path, open_data(data, **saved.table_options) if data else None, None, ())


def _data(arguments: Namespace) -> Data | None:
    options = table_options(arguments)
    if arguments.data:
        return open_data(arguments.data, **options)
    refuse("needs a table, from --data", **options)
    return None


def _built(model: Any, path: Path, data: Data | None) -> tuple[Any, list[str], Recipe | None]:
    """The model, notes on how its data were read, and how to make it for other data."""
    if not inspect.isfunction(model):
        if data:
            raise InputError(f"for --data, `model` in {path.name} must be a function of the data")
        return model, [], None
    wanted = inspect.signature(model).parameters
    keys = data.match(wanted) if data else {}
    if missing := [n for n, p in wanted.items() if p.default is p.empty and n not in keys]:
        advice = f"{data.name} has {', '.join(data.keys)}" if data else "give a file with --data"
        raise InputError(f"{path.name} needs {', '.join(missing)}; {advice}")
    if data and not keys:
        raise InputError(f"{data.name} holds none of {', '.join(wanted)}")
    given = {name: data.value(key) for name, key in keys.items()} if data else {}
    notes = data.notes(keys) if data else []

    def make(**values: Any) -> Any:
        with _running(path), redirect_stdout(sys.stderr):
            return model(**values)

    return make(**given), notes, Recipe(make, given)


@contextmanager
def _running(path: Path) -> Iterator[None]:
    """The file's own code imports from its folder first, and its errors name their line."""
    folder = str(path.resolve().parent)
    sys.path.insert(0, folder)
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        where = "".join(f", line {f.lineno}" for f in frames if f.filename == str(path))
        raise InputError(f"{path.name}{where}: {type(error).__name__}: {error}") from error
    finally:
        # Worker processes may need the folder, but it must not hide what we import later.
        sys.path[:] = [*(entry for entry in sys.path if entry != folder), folder]
