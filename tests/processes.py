"""Clients, schedulers and workers as real processes, which can be halted at any tile and killed.

They fork from a server that has done the imports, since those would take most of the time.
"""

import asyncio
import fcntl
import functools
import multiprocessing
import os
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from uuid import uuid4

import distributed
from tiles import shrink

from daskgraph import cli
from daskgraph.data import survey
from daskgraph.result import matrices
from daskgraph.runtime import checkpoints
from daskgraph.steps import clean, covariance, pairs, screen
from daskgraph.stores import locks

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["daskgraph.api", "anndata", "distributed", "pytest", "s3fs", "scipy.linalg"]
)

WORK = [
    ("read", survey, "_survey_run"),
    ("clean", clean, "_cleaned"),
    ("clean", clean, "_sizes"),
    ("covariance", covariance, "_products"),
    ("screen", screen, "_search_tile"),
    ("pairs", pairs, "pair_tile"),
]
"""What takes the time in each long stage."""
PATIENCE = 90
"""Seconds before a wait counts as a hang. A busy machine takes many times what an idle one does."""
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}


def eventually(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} did not come true"
        time.sleep(0.05)
    return value


class Ledger:
    """What any process has computed, and saved to checkpoints. It can hold up all the saving.

    An entry is an empty file, which a limit on the size of files lets through.
    """

    def __init__(self, folder):
        self.folder, self.plan, self.halted = (folder / x for x in ("ledger", "plan", "halted"))
        self.folder.mkdir(exist_ok=True)
        self.plan.touch()

    def install(self, patch=setattr):
        shrink(patch)
        for stage, module, name in WORK:
            _before(patch, module, name, lambda *_, stage=stage: self._enter("computed", stage))
        _before(patch, checkpoints, "_write", lambda _, target, *__: self._wait(target.path))
        _before(patch, matrices, "_listed", lambda *_: self._wait("write", "published"))

    def _wait(self, name, kind="saved"):
        eventually(lambda: self._admit(kind, name))

    def _admit(self, kind, name):
        with self._locked():
            if self.plan.read_text().startswith(f"{name} {self._counts(kind)[name]}\n"):
                self.halted.touch()
            if self.halted.exists():
                return False
            self._enter(kind, name)
            return True

    def _enter(self, kind, name):
        (self.folder / f"{kind} {name} {uuid4().hex}").touch()

    def _counts(self, kind):
        return Counter(entry.name.split()[1] for entry in self.folder.glob(f"{kind} *"))

    @contextmanager
    def _locked(self):
        with self.plan.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def computed(self):
        """Tiles by stage."""
        return self._counts("computed")

    def saved(self):
        """Chunks by checkpoint."""
        return self._counts("saved")

    def halt_after(self, *points):
        """At each in turn. A point is a checkpoint, or "write", and a number of its chunks."""
        self.plan.write_text("".join(f"{name} {chunks}\n" for name, chunks in points))

    def release(self):
        with self._locked():
            self.plan.write_text(self.plan.read_text().partition("\n")[2])
            self.halted.unlink()


def _before(patch, module, name, hook):
    function = getattr(module, name)

    @functools.wraps(function)
    def hooked(*args, **kwargs):
        hook(*args)
        return function(*args, **kwargs)

    patch(module, name, hooked)


class Lab(ExitStack):
    """Processes that work in `folder`, and end with this context."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.ledger, self.environment, self.started = folder, Ledger(folder), {}, 0

    def start(self, function, *args, **environment):
        self.started += 1
        log = self.folder / f"{self.started}.log"
        log.touch()
        setting = (self.folder, log, self.environment | environment)
        process = FORKS.Process(target=_main, args=(*setting, function, *args))
        process.start()
        process.said = log.read_text
        self.callback(kill, process)
        return process

    def command(self, line, **environment):
        return self.start(command, line, **environment)

    def run(self, line, status=0, **environment):
        return ended(self.command(line, **environment), status)

    def scheduler(self, function=None):
        """Its file is `scheduler.json`."""
        (file := self.folder / "scheduler.json").unlink(missing_ok=True)
        process = self.start(function or scheduler)
        eventually(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        return process

    def worker(self, **environment):
        return self.start(worker, **environment)


def ended(process, status=0):
    """What the process printed."""
    process.join(PATIENCE)
    assert process.exitcode == status, process.said()
    assert "Traceback" not in process.said(), process.said()
    return process.said()


def kill(*processes):
    for process in processes:
        process.kill()
        process.join()


def _main(folder, log, environment, function, *args):
    os.chdir(folder)
    os.environ.update(environment)
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    locks.SILENT_BEATS = 3
    Ledger(folder).install()
    function(*args)


def command(line):
    sys.argv = ["daskgraph", *line.split()]
    cli.main()


def scheduler():
    _serve(distributed.Scheduler, port=0)


def worker(**options):
    _serve(distributed.Worker, nthreads=1, **options)


def _serve(kind, **options):
    async def serve():
        async with kind(scheduler_file="scheduler.json", **LOOPBACK, **options) as server:
            await server.finished()

    asyncio.run(serve())
