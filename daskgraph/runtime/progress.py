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
    if label and (listener := _listener.get()):
        listener(label, done, count)


def say(message: str) -> None:
    """Tell the user even if no one listens: Python prints a logged warning by default."""
    logging.getLogger("daskgraph").warning(message)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show the progress of `learn` and `refine` on standard error while the block runs."""
    with _bars() if sys.stderr.isatty() else _lines() as listener:
        token = _listener.set(listener)
        try:
            yield
        finally:
            _listener.reset(token)


@contextmanager
def _bars() -> Iterator[Listener]:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bars: dict[str, TaskID] = {}
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:

        def listen(label: str, done: int, count: int) -> None:
            if label not in bars:
                bars[label] = progress.add_task(label)
            progress.update(bars[label], completed=done, total=count)

        yield listen


@contextmanager
def _lines() -> Iterator[Listener]:
    started = printed = time.monotonic()

    def listen(label: str, done: int, count: int) -> None:
        nonlocal started, printed
        now = time.monotonic()
        if done == 0:
            started = now
        elif done < count and now - printed < SECONDS_BETWEEN_LINES:
            return
        printed = now
        line = f"{label}: {done:,} of {count:,} steps"
        if done == count:
            line += f" in {now - started:.1f} s"
        elif done:
            line += f", about {timedelta(seconds=round((now - started) * (count / done - 1)))} left"
        print(line, file=sys.stderr, flush=True)

    yield listen
