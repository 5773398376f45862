"""The `bayescheck` command. Nothing heavy is imported until the flags have been read."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from bayescheck.cli.flags import build_parser
from bayescheck.errors import InputError
from bayescheck.progress import shown

BAD_INPUT, INTERRUPTED = 2, 130


def console() -> int:
    """`main`, in a process of its own, whose imports leave little for the collector to find."""
    gc.set_threshold(200_000)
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
        arguments = build_parser().parse_args(argv)
        arguments.argv = argv
        module, function = arguments.handler.split(":")
        with shown(True):
            status = getattr(import_module(f"bayescheck.cli.{module}"), function)(arguments)
        sys.stdout.flush()
    except InputError as error:
        return _fail(str(error))
    except BrokenPipeError:  # the reader has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        return _fail("out of memory; use fewer rows, predictors or draws")
    except KeyboardInterrupt:
        print("bayescheck: interrupted", file=sys.stderr)
        return INTERRUPTED
    return status


def _fail(message: str) -> int:
    line = "".join(letter if letter.isprintable() else " " for letter in message)
    print(f"bayescheck: {line}", file=sys.stderr)
    return BAD_INPUT
