"""The `bayescheck` command. Nothing heavy is imported until the flags have been read."""

import gc
import os
import sys
import tempfile
import traceback
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from bayescheck.cli.flags import build_parser, joined
from bayescheck.core.errors import InputError, described, options_as_flags
from bayescheck.core.progress import discard, shown

BAD_INPUT, UNEXPECTED, INTERRUPTED, PIPE_CLOSED = 2, 3, 130, 141


def console() -> int:
    """`main`, in a process of its own, whose imports leave little for the collector to find."""
    gc.set_threshold(200_000)
    os.environ["MPLBACKEND"] = "agg"  # a command opens no window, whatever its parent does
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, TextIOWrapper) and sys.stdout.encoding.lower() != "utf-8":
        # A terminal shows what it can; a file or a pipe gets every letter.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        arguments = build_parser().parse_args(joined(argv))
        arguments.argv = argv
        module, function = arguments.handler.split(":")
        with shown(True), options_as_flags():
            status = getattr(import_module(f"bayescheck.cli.{module}"), function)(arguments)
        sys.stdout.flush()
    except InputError as error:
        return _fail(str(error))
    except BrokenPipeError:  # the reader has seen enough
        discard(sys.stdout)
        return PIPE_CLOSED
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _fail("out of memory; use fewer rows, predictors or draws")
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except SystemExit:
        raise
    except BaseException as error:  # a panic in a compiled library is not an Exception
        return _fail(_unexpected(error), UNEXPECTED)
    return status


def _unexpected(error: BaseException) -> str:
    message = f"unexpected error, probably a bug in bayescheck: {described(error)}"
    details = "".join(traceback.format_exception(error))
    try:
        with tempfile.NamedTemporaryFile(prefix="bayescheck-", suffix=".txt", delete=False) as file:
            file.write(details.encode(errors="backslashreplace"))
    except OSError:
        print(details, file=sys.stderr)
        return message
    return f"{message}. The traceback is in {file.name}"


def _fail(message: str, status: int = BAD_INPUT) -> int:
    line = "".join(letter if letter.isprintable() else " " for letter in message)
    try:
        print(f"bayescheck: {line}", file=sys.stderr)
    except OSError:
        discard(sys.stderr)
    return status
