"""Computing Dask collections with progress, here or on a cluster, and keeping what they give."""

import time
import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any

import dask.array as da
import dask.threaded
from dask import delayed
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from daskgraph.runtime.checkpoints import Checkpoint, Kept
from daskgraph.runtime.cores import threads
from daskgraph.runtime.progress import report, say
from daskgraph.runtime.workers import Cluster
from daskgraph.stores import Location

POLL_SECONDS = 1.0


@dataclass(frozen=True)
class Runner:
    """Where a run computes, and where it keeps its arrays."""

    cluster: Cluster | None = None
    """None is this machine's cores."""
    folder: Location | None = None
    """Of checkpoints, which every worker can reach. None is the workers' memory."""

    def compute(self, *collections: Any, stage: str = "", steps: Collection[Any] = ()) -> Any:
        """The value of a Dask array or Delayed, or a tuple of those of several.

        Progress is shown under the name `stage`, as the tasks with the keys `steps` end.
        """
        together = delayed(_as_tuple)(*collections)
        values = self._run(together.dask, {together.key, *steps}, stage, together.key)
        values = values if self.cluster is None else values.result()
        return values[0] if len(values) == 1 else values

    def share(self, value: Delayed, stage: str = "") -> Delayed:
        """Compute a value once for several later stages. On a cluster it stays there."""
        return constant(self._run(value.dask, {value.key}, stage, value.key))

    def keep(self, stage: str, **arrays: da.Array) -> list[Kept]:
        """Compute arrays of regular chunks together, each to the checkpoint `stage.name`.

        A chunk that an earlier run left whole is not computed again.
        """
        if self.folder is None:
            together = delayed(_as_tuple)(*arrays.values())
            steps = {key for array in arrays.values() for key in _keys(array)}
            values = constant(self._run(together.dask, {together.key, *steps}, stage, together.key))
            return [Kept.of(values[k], array) for k, array in enumerate(arrays.values())]
        checkpoints = [Checkpoint(self.folder, f"{stage}.{k}", x) for k, x in arrays.items()]
        writes = [checkpoint.writes() for checkpoint in checkpoints]
        missing = [self.compute(checkpoint.missing()) for checkpoint in checkpoints]
        keys = {(w.name, *index) for w, some in zip(writes, missing, strict=True) for index in some}
        if kept := (chunks := sum(w.npartitions for w in writes)) - len(keys):
            say(f"{stage}: {kept:,} of {chunks:,} tiles were finished earlier.")
        if keys:
            self._run(HighLevelGraph.merge(*(w.dask for w in writes)), keys, stage)
        return [checkpoint.kept() for checkpoint in checkpoints]

    def _run(self, graph: Any, keys: set[Any], stage: str, result: Any = None) -> Any:
        """Compute `keys`, and give the value of `result` or, on a cluster, its future."""
        tasks, done = dict(graph.cull(keys)), count(1)

        def advance(key: Any, *_: Any) -> None:
            if key in keys:
                report(stage, next(done), len(keys))

        report(stage, 0, len(keys))
        if self.cluster is None:
            # What is asked for is held to the end, so the steps on the way to a result are not.
            wanted = list(keys) if result is None else result
            with threads() as pool:
                hooks = (None, None, None, advance, None)
                return dask.threaded.get(tasks, wanted, pool=pool, callbacks=[hooks])
        from distributed import span

        with span("daskgraph", *filter(None, [stage])), warnings.catch_warnings():
            # Data in the graph outlives a lost worker, as scattered data would not.
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = self.cluster.client.get(tasks, list(keys), sync=False)
        _follow(self.cluster, futures, result, advance)
        return next((future for future in futures if future.key == result), None)


def constant(value: Any) -> Delayed:
    """One key for a value that many tasks take, so that it travels once and is never hashed."""
    return delayed(value, traverse=False)


def _as_tuple(*values: Any) -> tuple[Any, ...]:
    return values


def _keys(array: da.Array) -> list[Any]:
    return list(dask.core.flatten(array.__dask_keys__()))


def _follow(
    cluster: Cluster, futures: list[Any], result: Any, advance: Callable[[Any], None]
) -> None:
    """Wait for all. The graph is already there, for a cluster that grows on demand."""
    ended: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    left, polled, told = len(futures), time.monotonic(), set[str]()
    try:
        while left:
            with suppress(Empty):
                future = ended.get(timeout=POLL_SECONDS)
                if future.status == "error":
                    cluster.check()  # An unfit worker explains a failure better than its symptom.
                if future.status in ("error", "cancelled"):
                    future.result()
                left -= 1
                advance(future.key)
                if future.key != result:
                    future.release()  # Or the loss of its worker would have it computed again.
            if time.monotonic() - polled >= POLL_SECONDS:
                cluster.check()
                for delay in sorted((delays := cluster.delays()) - told):
                    say(delay)
                polled, told = time.monotonic(), delays
        cluster.check()
    except BaseException:
        for unwanted in futures:
            unwanted.release()
        raise
