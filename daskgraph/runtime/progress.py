"""Progress goes to whoever listens: a bar on a terminal, plain lines in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TaskID

Listener = Callable[[str, int, int], None]
SECONDS_BETWEEN_LINES = 10

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(label: str, done: int, count: int) -> None:
    """`label` is a stage, or `stage.part` where a stage has several."""
    if label and (listener := _listener.get()):
        listener(label, done, count)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def say(message: str) -> None:
    """Tell the user even if no one listens: Python prints a logged warning by default."""
    logging.getLogger("daskgraph").warning(message)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show the progress of `learn` and `refine` on standard error while the block runs.

    Examples
    --------
    >>> with dg.show_progress():
    ...     net = dg.learn(dg.simulate().data)
    """
    with _bars() if sys.stderr.isatty() else _lines() as listener, listening(listener):
        yield


@contextmanager
def _bars() -> Iterator[Listener]:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bars: dict[str, TaskID] = {}
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:

        def listen(label: str, done: int, count: int) -> None:
            if (stage := label.partition(".")[0]) not in bars:
                bars[stage] = progress.add_task(label)
            if done == 0:
                progress.reset(bars[stage], total=count, description=label)
            progress.update(bars[stage], completed=done)

        yield listen


@contextmanager
def _lines() -> Iterator[Listener]:
    """A line as each stage begins, and now and then during a long one, with the time so far."""
    began = started = printed = time.monotonic()
    stage = ""

    def listen(label: str, done: int, count: int) -> None:
        nonlocal started, printed, stage
        now = time.monotonic()
        if done == 0:
            started, before, stage = now, stage, label.partition(".")[0]
            if stage == before:
                return
            line = stage
        elif done < count and now - printed >= SECONDS_BETWEEN_LINES:
            left = _clock((now - started) * (count / done - 1))
            line = f"{label}: {done:,} of {count:,} steps, about {left} left"
        else:
            return
        printed = now
        print(f"[{_clock(now - began)}] {line}", file=sys.stderr, flush=True)

    yield listen


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
