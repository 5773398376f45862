"""Bytes as text, and numbers and lists as a sentence has them."""

import re
from collections.abc import Callable, Sequence
from math import floor, isfinite, log10
from pathlib import Path

from bayescheck.core.errors import InputError, option

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def as_utf8(name: str, raw: bytes, encoding: str | None = None) -> tuple[bytes, str]:
    """The text of a table, a model or its data; and its encoding, which chardet names."""
    import chardet

    encoding = encoding or chardet.detect(raw, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{name} is not text, a workbook or Parquet; see {option('encoding')}")
    if encoding.lower() in ("utf-8", "utf-8-sig"):
        return raw.removeprefix(b"\xef\xbb\xbf"), "utf-8"
    try:
        return raw.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except LookupError:
        raise InputError(f"no encoding named {encoding!r}; try utf-8, cp1252 or utf-16") from None
    except UnicodeError:
        raise InputError(f"{name} is not {encoding} text; pass {option('encoding')}") from None


def read_text(path: Path) -> str:
    return "\n".join(as_utf8(path.name, path.read_bytes())[0].decode(errors="replace").splitlines())


def significant(value: float, digits: int = 3) -> str:
    """The value to so many significant digits; a dash if it is undefined."""
    if value != value:
        return "–"
    shortened = float(f"{value:.{digits}g}")
    return f"{shortened:,.0f}" if 1000 <= abs(shortened) < 1e12 else f"{shortened:.{digits + 3}g}"


def rounded(value: float, error: float) -> str:
    """The value, down to the decimal place of the error's leading digit.

    A value smaller than its error keeps one digit, so that a positive number never reads as 0.
    """
    if not (isfinite(value) and isfinite(error) and error > 0) or value == 0:
        return significant(value, 6)
    magnitude = floor(log10(abs(value)))
    place = max(min(floor(log10(error)), magnitude), magnitude - 14)
    if not -5 <= magnitude < 12:
        return f"{value:.{magnitude - place}e}"
    return f"{round(value, -place):,.{max(-place, 0)}f}"


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def counted(count: float, noun: str, plural: str = "") -> str:
    """For instance `1 event` or `1,200 events`."""
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def listed(parts: Sequence[str], most: int = 6, show: Callable[[str], str] = str) -> str:
    """The first few as a sentence lists them, and how many more there are."""
    shown = [*map(show, parts[:most]), *[f"{len(parts) - most:,} more"] * (len(parts) > most)]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(text: str) -> str:
    """A value as an error shows it: on one line, and short."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def inert(cell: object) -> object:
    """Text that a spreadsheet would take for a formula, kept as text. A number may be negative."""
    if not isinstance(cell, str) or re.fullmatch(r"-\d[\d.,e-]*", cell):
        return cell
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
