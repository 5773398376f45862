"""What long work is doing, on stderr: a bar or a clock on a terminal, else a line now and then.

Work marks its stages and passes nothing around. A thread of its own does the writing, so that one
long call, such as a compilation, shows progress too.
"""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Lock, Thread
from time import monotonic
from typing import TextIO

REFRESH_SECONDS = 0.2
BAR_AFTER_SECONDS = 0.5
FIRST_LINE_SECONDS = 8.0
NEXT_LINE_SECONDS = 15.0
BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
CLOCK = "{desc}: {elapsed}"


@dataclass(eq=False)
class _Stage:
    name: str
    total: int | None
    began: float
    done: int = 0

    def tick(self, steps: int = 1) -> None:
        self.done += steps

    def __str__(self) -> str:
        return f"{self.name} {min(self.done / self.total, 1):.0%}" if self.total else self.name


class _Display:
    """The stages that are under way, outermost first, and what has been written about them."""

    def __init__(self) -> None:
        self.stream = sys.stderr
        self.stages: list[_Stage] = []
        self.lock, self.closed = Lock(), Event()
        self.width = 0  # of the bar now on the terminal
        self.next_line = 0.0

    def watch(self) -> None:
        show = self._show_bar if self.stream.isatty() else self._show_line
        while not self.closed.wait(REFRESH_SECONDS):
            with self.lock:
                if self.stages:
                    show(monotonic())

    def remove(self, stage: _Stage) -> None:
        with self.lock:
            self.stages.remove(stage)
            if self.width and not self.stages:
                self._write("\r" + " " * self.width + "\r")
                self.width = 0

    def _show_bar(self, now: float) -> None:
        lasting = [stage for stage in self.stages if now - stage.began >= BAR_AFTER_SECONDS]
        if not lasting:
            return
        from tqdm import tqdm

        stage = lasting[-1]
        text = tqdm.format_meter(
            min(stage.done, stage.total or 0),
            stage.total or 0,
            now - stage.began,
            ncols=min(shutil.get_terminal_size().columns, 80) - 1,
            prefix=stage.name,
            ascii=self.stream.encoding.lower() != "utf-8",
            bar_format=BAR if stage.total else CLOCK,
        )
        self._write("\r" + text.ljust(self.width))
        self.width = len(text)

    def _show_line(self, now: float) -> None:
        seconds = now - self.stages[0].began
        if seconds >= FIRST_LINE_SECONDS and now >= self.next_line:
            self._write(f"{' > '.join(map(str, self.stages))} ({seconds:.0f} s so far)\n")
            self.next_line = now + NEXT_LINE_SECONDS

    def _write(self, text: str) -> None:
        try:
            print(text, end="", file=self.stream, flush=True)
        except OSError:  # the work goes on though nobody reads about it
            discard(self.stream)


def discard(stream: TextIO) -> None:
    """Send the rest of a broken stream nowhere, so that no later write or flush fails."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


_display: ContextVar[_Display | None] = ContextVar("display", default=None)


@contextmanager
def shown(wanted: bool) -> Iterator[None]:
    """Show the stages that this thread begins within the block, or hide them."""
    if wanted == (_display.get() is not None):
        yield
        return
    display = _Display() if wanted else None
    token = _display.set(display)
    if display:
        Thread(target=display.watch, name="bayescheck progress", daemon=True).start()
    try:
        yield
    finally:
        _display.reset(token)
        if display:
            display.closed.set()


@contextmanager
def stage(name: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Mark work that may be long. `tick(steps=1)`, from any thread, counts towards `total`."""
    display, current = _display.get(), _Stage(name, total, monotonic())
    if display:
        display.stages.append(current)
    try:
        yield current.tick
    finally:
        if display:
            display.remove(current)
