"""Long work says what it is doing, and short work says nothing."""

import io
import sys
import time

import pytest

from bayescheck.core import progress


class Terminal(io.TextIOWrapper):
    def isatty(self):
        return True


@pytest.fixture
def hurried(monkeypatch):
    for name in ("REFRESH", "BAR_AFTER", "FIRST_LINE", "NEXT_LINE"):
        monkeypatch.setattr(progress, f"{name}_SECONDS", 0.01)


def wait_for(text, read):
    deadline = time.monotonic() + 20
    while text not in read():
        assert time.monotonic() < deadline, read()
        time.sleep(0.01)


def test_a_pipe_gets_plain_lines_even_from_work_that_never_ticks(hurried, monkeypatch):
    monkeypatch.setattr(sys, "stderr", pipe := io.StringIO())
    with progress.shown(True), progress.stage("Sampling", 8) as tick:
        with progress.stage("Compiling"):
            wait_for("Sampling 0% > Compiling (", pipe.getvalue)
        tick(2)
        wait_for("Sampling 25% (", pipe.getvalue)
    assert "\r" not in pipe.getvalue()


def test_a_terminal_gets_a_clock_or_a_bar_which_is_then_wiped(hurried, monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal(screen := io.BytesIO(), "utf-8"))
    with progress.shown(True), progress.stage("Compiling"):
        wait_for(b"\rCompiling: 00:0", screen.getvalue)
        with progress.stage("Sampling", 2) as tick:
            tick()
            wait_for(b"\rSampling:  50%|", screen.getvalue)
    assert screen.getvalue().endswith(b" \r")
    assert b"\n" not in screen.getvalue()


def test_short_work_says_nothing(capsys):
    with progress.shown(True), progress.stage("Sampling"):
        time.sleep(2 * progress.REFRESH_SECONDS)
    assert capsys.readouterr().err == ""


def test_hidden_work_says_nothing(hurried, capsys):
    with progress.shown(True), progress.shown(False), progress.stage("Hidden"):
        time.sleep(0.1)
    assert capsys.readouterr().err == ""
