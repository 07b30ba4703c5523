"""Computing Dask collections with progress, here or on a cluster, and keeping what they give."""

import time
import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

import dask.array as da
import dask.threaded
import numpy as np
from dask import delayed
from dask.blockwise import optimize_blockwise
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from daskgraph.runtime.checkpoints import Checkpoint, Kept
from daskgraph.runtime.cores import threads
from daskgraph.runtime.progress import listening, report, say
from daskgraph.runtime.workers import EXECUTOR, Cluster
from daskgraph.stores import Location
from daskgraph.stores.paths import names_in, remove

POLL_SECONDS = 1.0


@dataclass(frozen=True)
class Runner:
    """Where a run computes, and where it keeps its arrays."""

    cluster: Cluster | None = None
    """None is this machine's cores."""
    folder: Location | None = None
    """Of checkpoints, which every worker can reach. None is the workers' memory."""

    def within(self, name: str) -> Runner:
        """For a part of the run that goes through the same stages as other parts."""
        return Runner(self.cluster, self.folder and self.folder / name)

    def compute(self, *collections: Any, stage: str = "", steps: Collection[Any] = ()) -> Any:
        """The value of a Dask array or Delayed, or a tuple of those of several.

        Progress is shown under the name `stage`, as the tasks with the keys `steps` end.
        """
        together = _together(collections)
        values = self._run(together.dask, {together.key, *steps}, stage, together.key)
        values = values if self.cluster is None else values.result()
        return values[0] if len(values) == 1 else values

    def share(self, value: Delayed, stage: str = "") -> Delayed:
        """Compute a value once for several later stages. On a cluster it stays there."""
        return constant(self._run(value.dask, {value.key}, stage, value.key))

    def keep(self, stage: str, sliced: Collection[str] = (), /, **arrays: da.Array) -> list[Kept]:
        """Compute arrays of regular chunks together, each to the checkpoint `stage.name`.

        A chunk that an earlier run left whole is not computed again. The arrays named in `sliced`
        are stored so that a task can read one place of their second axis alone.
        """
        label = f"{stage}.{next(iter(arrays))}"
        if self.folder is None:
            together = _together(arrays.values())
            steps = {key for array in arrays.values() for key in _keys(array)}
            found = self._run(together.dask, {together.key, *steps}, label, together.key)
            values: Any = constant(found)
            return [Kept.of(values[k], array) for k, array in enumerate(arrays.values())]
        checkpoints = [
            Checkpoint(self.folder, f"{stage}.{k}", x, k in sliced) for k, x in arrays.items()
        ]
        writes = {checkpoint: checkpoint.writes() for checkpoint in checkpoints}
        keys = {key for write in writes.values() for key in _keys(write)}
        begun = [c for c in checkpoints if c.name in self._earlier and c.resume()]
        for checkpoint in set(checkpoints) - set(begun):
            checkpoint.create()
        if begun:
            checks, chunks = self.compute(_together([c.whole() for c in begun])), len(keys)
            for checkpoint, whole in zip(begun, checks, strict=True):
                keys -= {(writes[checkpoint].name, *at) for at in np.argwhere(whole).tolist()}
            if 0 < len(keys) < chunks:
                say(f"{label}: {chunks - len(keys):,} of {chunks:,} tiles were finished earlier.")
        if keys:
            self._run(HighLevelGraph.merge(*(w.dask for w in writes.values())), keys, label)
        return [checkpoint.kept() for checkpoint in checkpoints]

    def repeat(
        self,
        stage: str,
        times: int,
        work: Callable[[Runner, int], np.ndarray],
        shape: tuple[int, ...],
    ) -> np.ndarray:
        """Stack the whole numbers that `work` gives for each turn, in this `shape`.

        A turn has a runner of its own, whose checkpoints go once its numbers are kept.
        """
        found = np.empty((times, *shape), np.int32)
        for turn in range(times):
            report(stage, turn, times)
            with listening(None):
                if (earlier := self._finished(f"{stage}.{turn}", found[turn])) is not None:
                    found[turn] = earlier
                    continue
                found[turn] = work(own := self.within(f"{stage}-{turn}"), turn)
                if own.folder:
                    self.keep(stage, **{str(turn): da.from_array(found[turn], -1)})
                    remove(own.folder)
        report(stage, times, times)
        return found

    def _finished(self, name: str, like: np.ndarray) -> np.ndarray | None:
        """An array of one chunk, if an earlier run left it whole."""
        if self.folder is None or name not in self._earlier:
            return None
        checkpoint = Checkpoint(self.folder, name, da.from_array(like, -1))
        is_whole = checkpoint.resume() and self.compute(checkpoint.whole()).all()
        return self.compute(checkpoint.kept().lazy) if is_whole else None

    @cached_property
    def _earlier(self) -> set[str]:
        """The checkpoints of earlier runs. One listing spares a bucket a question for each."""
        return set(names_in(self.folder)) if self.folder else set()

    def _run(self, graph: Any, keys: set[Any], stage: str, result: Any = None) -> Any:
        """Compute `keys`, and give the value of `result` or, on a cluster, its future."""
        # Fused, a chunk is read, worked on and written by one task, and never travels.
        tasks, done = dict(optimize_blockwise(graph, list(keys)).cull(keys)), count(1)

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

        spans = span("daskgraph", *filter(None, stage.split(".")))
        with spans, dask.annotate(executor=EXECUTOR), warnings.catch_warnings():
            # Data in the graph outlives a lost worker, as scattered data would not.
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = self.cluster.client.get(tasks, list(keys), sync=False)
        _follow(self.cluster, futures, result, advance)
        return next((future for future in futures if future.key == result), None)


def constant(value: Any) -> Delayed:
    """One key for a value that many tasks take, so that it travels once and is never hashed."""
    return delayed(value, traverse=False)


def _together(collections: Collection[Any]) -> Delayed:
    """A tuple of their values. `delayed` would fuse each apart, and repeat what they share."""
    lazy: list[Any] = [x if isinstance(x, da.Array) else delayed(x) for x in collections]
    name, parts = f"gather-{uuid4().hex}", []
    for part in lazy:
        finalize, arguments = part.__dask_postcompute__()
        parts.append((finalize, part.__dask_keys__(), *arguments))
    graph = HighLevelGraph.from_collections(name, {name: (tuple, parts)}, lazy)
    return Delayed(name, graph)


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
