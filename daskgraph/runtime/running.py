"""Computing a graph to its end, with progress, on this machine or on a cluster that may change."""

import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any

import dask.threaded
from dask.delayed import Delayed

from daskgraph.runtime.cores import threads
from daskgraph.runtime.progress import report, say
from daskgraph.runtime.spilling import spilling
from daskgraph.runtime.workers import Cluster
from daskgraph.stores import Location

POLL_SECONDS = 1.0


def run(
    cluster: Cluster | None,
    result: Delayed,
    steps: Sequence[Any] = (),
    label: str = "",
    spill: Location | None = None,
) -> Any:
    """Compute `result`, and report progress as each of the `steps` that it needs finishes.

    A step is a task or its key. With no label, there is no progress. Without a cluster, what
    takes too much memory goes to the folder `spill`.
    """
    outcome = run_in_place(cluster, result, steps, label, spill)
    return outcome if cluster is None else outcome.result()


def run_in_place(
    cluster: Cluster | None,
    result: Delayed,
    steps: Sequence[Any],
    label: str,
    spill: Location | None = None,
) -> Any:
    """The same, but a cluster keeps the value and gives its future."""
    graph = dict(result.__dask_graph__())
    keys = {getattr(step, "key", step) for step in steps} - {result.key}
    done, steps_in_all = count(1), len(keys) + 1

    def advance(key: Any, *_: Any) -> None:
        if key in keys:
            report(label, next(done), steps_in_all)

    report(label, 0, steps_in_all)
    if cluster is None:
        with spilling(spill) as cache, threads() as pool:
            hooks = (None, None, None, advance, None)
            outcome = dask.threaded.get(graph, result.key, cache, pool=pool, callbacks=[hooks])
    else:
        from distributed import span

        with span("daskgraph", *filter(None, [label])), warnings.catch_warnings():
            # Data in the graph outlives a lost worker, as scattered data would not.
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = cluster.client.get(graph, [result.key, *keys], sync=False)
        outcome = _follow(cluster, futures, advance)
    report(label, steps_in_all, steps_in_all)
    return outcome


def _follow(cluster: Cluster, futures: Sequence[Any], advance: Callable[[Any], None]) -> Any:
    """Wait for the first future. The graph is already there, for a cluster that grows on demand."""
    ended: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    future, polled, told = None, time.monotonic(), set[str]()
    try:
        while future is not futures[0]:
            with suppress(Empty):
                future = ended.get(timeout=POLL_SECONDS)
                if future.status == "error":
                    cluster.check()  # An unfit worker explains a failure better than its symptom.
                if future.status in ("error", "cancelled"):
                    future.result()
                if future is not futures[0]:
                    advance(future.key)
                    future.release()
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
    return future
