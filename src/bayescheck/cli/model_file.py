"""A model file to a problem.

A Python file defines `model`: a PyMC model, or a function that makes one from the data that it
names. It may also define `reference`, exact posteriors by name. Running it runs its code.
"""

import inspect
import re
import runpy
import traceback
from argparse import Namespace
from pathlib import Path
from typing import Any

from bayescheck.errors import InputError, unknown
from bayescheck.jags import from_jags, read_data
from bayescheck.problems.model import Model

JAGS_SUFFIXES = (".jags", ".bug", ".bugs", ".txt")


def read_model(arguments: Namespace) -> Model:
    path, data, inits, monitor = arguments.model, arguments.data, arguments.inits, arguments.monitor
    names = [name.strip() for name in re.split(r",(?![^\[]*\])", monitor)] if monitor else None
    if path.suffix.lower() in JAGS_SUFFIXES:
        # Only comments can hold anything but ASCII.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        return Model(from_jags(text, data, inits=inits, monitor=names))
    if path.suffix != ".py":
        raise InputError(f"{path.name}: a model file ends in .py, {', '.join(JAGS_SUFFIXES)}")
    if inits:
        raise InputError("--inits is for JAGS models; in PyMC, give initval=")
    path.stat()
    try:
        defined = runpy.run_path(str(path))
        model = _built(defined, path, data)
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        where = "".join(f", line {f.lineno}" for f in frames if f.filename == str(path))
        raise InputError(f"{path.name}{where}: {type(error).__name__}: {error}") from error
    for name in names or ():
        known = [variable.name for variable in model.free_RVs + model.deterministics]
        if name not in known:
            raise unknown("variable", name, known)
        model.bayescheck = {"monitor": names}
    return Model(model, defined.get("reference"))


def _built(defined: dict[str, Any], path: Path, data: str | None) -> Any:
    if "model" not in defined:
        raise InputError(f"{path.name} must define `model`, a PyMC model or a function giving one")
    model = defined["model"]
    if not inspect.isfunction(model):
        if data:
            raise InputError(f"for --data, `model` in {path.name} must be a function of the data")
        return model
    wanted = inspect.signature(model).parameters
    given = read_data(data, wanted) if data else {}
    missing = [n for n, p in wanted.items() if p.default is p.empty and n not in given]
    if missing:
        raise InputError(f"{path.name} needs {', '.join(missing)}; give a file with --data")
    if data and not set(wanted) & set(given):
        raise InputError(f"{Path(data).name} holds none of {', '.join(wanted)}")
    return model(**{name: given[name][()] for name in wanted if name in given})
