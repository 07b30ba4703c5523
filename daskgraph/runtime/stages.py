"""A run as stages of tiles. Given a folder, it keeps each as it ends and computes none twice."""

import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from dask import delayed
from dask.delayed import Delayed

from daskgraph.runtime.pickled import Checkpoint
from daskgraph.runtime.progress import say
from daskgraph.runtime.running import run, run_in_place
from daskgraph.runtime.workers import Cluster
from daskgraph.stores import DamageError, Location
from daskgraph.stores.paths import names_in
from daskgraph.tasks import naming, task


@dataclass
class Stage:
    """What the builder of a stage's graph works with."""

    name: str
    folder: Location | None
    found: frozenset[str]
    """The checkpoints that an earlier run left."""
    steps: list[Any] = field(default_factory=list)
    """The tasks by which progress is told."""
    count: int = 0

    def tiles(
        self, function: Callable[..., Any], *lists: Sequence[Any], **shared: Any
    ) -> list[Delayed]:
        """As `each`, for the tasks that take the time."""
        tiles = []
        for items in zip(*lists, strict=True):
            name, call = f"{self.name}.{self.count}", function
            self.count += 1
            if self.folder is not None:
                call = _KeptTile(function, Checkpoint(self.folder, name))
            tiles.append(task(call, *items, **shared))
            if name not in self.found:
                self.steps.append(tiles[-1])
        return tiles

    def array(self, name: str) -> Location | None:
        """Where an array that the stage's value refers to belongs. None is memory."""
        return self.folder and self.folder / name


class _KeptTile:
    """A function that looks for its checkpoint first, since Dask repeats a lost worker's tasks."""

    def __init__(self, function: Callable[..., Any], checkpoint: Checkpoint) -> None:
        self.function, self.checkpoint, self.__name__ = function, checkpoint, function.__name__

    def __call__(self, part: Any, *args: Any, **kwargs: Any) -> Any:
        """`part` says which tile this is, and may come from a stage that was computed again."""
        which = zlib.crc32(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
        with suppress(DamageError):
            kept_for, value = self.checkpoint.read()
            if kept_for == which:
                return value
        value = self.function(part, *args, **kwargs)
        self.checkpoint.write((which, value))
        return value


class Stages:
    """Runs one stage after another on `cluster`, with checkpoints in `folder` if there is one."""

    def __init__(self, cluster: Cluster | None, folder: Location | None) -> None:
        self.cluster, self.folder = cluster, folder
        self.found = frozenset(names_in(folder) if folder else ())

    def kept(self, name: str) -> Delayed | None:
        """The task that reads a stage's value, if an earlier run left that whole."""
        if self.folder is None or name not in self.found:
            return None
        checkpoint = Checkpoint(self.folder, name)
        with naming(name):
            if run(self.cluster, task(checkpoint.is_whole)):
                say(f"{name}: finished earlier.")
                return task(checkpoint.read)
        say(f"{name}: a checkpoint is damaged, and is computed again.")
        return None

    def finish(self, name: str, build: Callable[..., Delayed], *args: Any) -> Delayed:
        """Compute `build(stage, *args)`, and give a task that stands for its value."""
        stage = Stage(name, self.folder, self.found)
        with naming(name):
            result = build(stage, *args)
            if tiles := sum(found.startswith(f"{name}.") for found in self.found):
                say(f"{name}: {tiles:,} of {stage.count:,} tiles were finished earlier.")
            if self.folder is None:
                outcome = run_in_place(self.cluster, result, stage.steps, name)
                return delayed(outcome, traverse=False)
            checkpoint = Checkpoint(self.folder, name)
            run(
                self.cluster,
                task(checkpoint.write, result),
                stage.steps,
                name,
                self.folder / "spill",
            )
            return task(checkpoint.read)

    def ensure(self, name: str, build: Callable[..., Delayed], *args: Any) -> Delayed:
        kept = self.kept(name)
        return self.finish(name, build, *args) if kept is None else kept
