"""Clients, schedulers and workers as real processes, which can be halted at any tile and killed.

They fork from a server that has done the imports, since those would take most of the time.
"""

import asyncio
import functools
import multiprocessing
import os
import sys
import time
from contextlib import ExitStack

import distributed
from filelock import FileLock

from daskgraph import cli
from daskgraph.result import matrices
from daskgraph.runtime import blocks, pairs, screening
from daskgraph.stats import bad_values
from daskgraph.stores import locks

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["daskgraph.api", "distributed", "pytest", "s3fs", "scipy.linalg"])

TILES = {
    "clean": (bad_values, "finished"),
    "screen": (screening, "screen_sums"),
    "candidates": (screening, "screen_candidates"),
    "pairs": (pairs, "screened_tile"),
    "write": (matrices, "_listed"),
}
KEPT = ("screen", "candidates", "pairs")
"""The stages whose every tile has a checkpoint."""
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}


def eventually(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} did not come true"
        time.sleep(0.05)
    return value


class Ledger:
    """Which tiles were started, in any process. It can hold up all after a certain one."""

    def __init__(self, folder):
        self.file, self.plan, self.halted = (folder / name for name in ("ledger", "plan", "halted"))
        self.file.touch()

    def install(self, patch=setattr):
        """Also makes the tiles small, so that a small run has several in each stage."""
        patch(blocks, "BLOCK_VALUES", 1)
        patch(blocks, "STRIPE_ROWS", 1)
        patch(blocks, "CHUNK_VALUES", 2**12)
        patch(pairs, "TILE_VALUES", 2**16)
        for stage, (module, name) in TILES.items():
            patch(module, name, self._entering(stage, getattr(module, name)))

    def _entering(self, stage, function):
        @functools.wraps(function)
        def entered(*args, **kwargs):
            eventually(lambda: self._admit(stage))
            return function(*args, **kwargs)

        return entered

    def _admit(self, stage):
        with FileLock(f"{self.file}.lock"):
            if self.plan.exists() and self.plan.read_text() == f"{stage} {self.count(stage)}":
                self.halted.touch()
            if self.halted.exists():
                return False
            with self.file.open("a") as file:
                print(stage, file=file)
            return True

    def count(self, *stages):
        return sum(stage in stages for stage in self.file.read_text().split())

    def halt_after(self, stage, tiles):
        self.plan.write_text(f"{stage} {tiles}")

    def release(self):
        with FileLock(f"{self.file}.lock"):
            self.plan.unlink()
            self.halted.unlink()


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
    process.join(200)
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
