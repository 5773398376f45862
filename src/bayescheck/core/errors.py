"""The one exception that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Input that cannot be used. The message is one line: where, what, and the fix."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, suggesting the nearest."""
    options = {option.casefold(): option for option in known}
    if nearest := get_close_matches(name.casefold(), options, n=1):
        return InputError(f"no {kind} named {name!r}; did you mean {options[nearest[0]]!r}?")
    listed = ", ".join(map(repr, list(options.values())[:12]))
    more = ", ..." if len(options) > 12 else ""
    return InputError(f"no {kind} named {name!r}; choose from {listed}{more}")


def described(error: BaseException) -> str:
    """Any error in a short line, such as `KeyError: 'x'`."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}".removesuffix(": ")
