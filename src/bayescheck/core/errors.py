"""The one exception that bad input raises, and how its message names an option."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches

KEYWORDS = {"from": "start", "out": "folder"}  # where Python's name is not the flag's
MOST_LISTED = 24  # names to choose from
_as_flags = ContextVar("as_flags", default=False)


class InputError(ValueError):
    """Input that cannot be used. The message is one line: where, what, and the fix."""


def option(name: str, value: str | int = "") -> str:
    """As the user would type it: `--family weibull` or `family='weibull'`."""
    if _as_flags.get():
        return f"--{name.replace('_', '-')} {value}".rstrip()
    return f"{KEYWORDS.get(name, name)}={repr(value) * (value != '')}"


@contextmanager
def options_as_flags() -> Iterator[None]:
    token = _as_flags.set(True)
    try:
        yield
    finally:
        _as_flags.reset(token)


def refuse(reason: str, **options: object) -> None:
    """Raise if any of these options was given."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{option(name.strip('_'))} {reason}")


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, suggesting the nearest."""
    spellings = {spelling.casefold(): spelling for spelling in known}
    if nearest := get_close_matches(name.casefold(), spellings, n=1):
        return InputError(f"no {kind} named {name!r}; did you mean {spellings[nearest[0]]!r}?")
    listed = ", ".join(map(repr, list(spellings.values())[:MOST_LISTED]))
    more = ", ..." if len(spellings) > MOST_LISTED else ""
    return InputError(f"no {kind} named {name!r}; choose from {listed}{more}")


def described(error: BaseException) -> str:
    """Any error in a short line, such as `KeyError: 'x'`."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}".removesuffix(": ")


class CannotSimulateError(InputError):
    """A user's model has a part from which nothing can be drawn."""
