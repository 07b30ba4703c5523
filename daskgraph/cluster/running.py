"""Computing a graph to its end, with progress, on this machine or on a cluster that may change."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any

import dask.threaded
from dask.delayed import Delayed

from daskgraph.cluster.cores import threads
from daskgraph.cluster.progress import report, say
from daskgraph.cluster.workers import Needs, inspecting
from daskgraph.errors import ClusterError

POLL_SECONDS = 1.0
NO_NEEDS = Needs()
RESUME = "Repeat the command: with an output folder, what was finished is kept."


def run(
    client: Any, result: Delayed, steps: Sequence[Any], label: str, needs: Needs = NO_NEEDS
) -> Any:
    """Compute `result`, and report progress as each of the `steps` that it needs finishes."""
    return fetch(client, run_in_place(client, result, steps, label, needs))


def fetch(client: Any, outcome: Any) -> Any:
    """The value of what `run_in_place` gave."""
    if client is None:
        return outcome
    with explaining_cluster(client):
        return outcome.result()


def run_in_place(
    client: Any, result: Delayed, steps: Sequence[Any], label: str, needs: Needs = NO_NEEDS
) -> Any:
    """The same, but a cluster keeps the value and gives its future.

    A step is a task or its key. With no label, there is no progress.
    """
    graph = dict(result.__dask_graph__())
    keys = {getattr(step, "key", step) for step in steps} - {result.key}
    done, steps_in_all = count(1), len(keys) + 1

    def advance(key: Any, *_: Any) -> None:
        if key in keys:
            report(label, next(done), steps_in_all)

    report(label, 0, steps_in_all)
    if client is None:
        with threads() as pool:
            hooks = (None, None, None, advance, None)
            outcome = dask.threaded.get(graph, result.key, pool=pool, callbacks=[hooks])
    else:
        from distributed import span

        with explaining_cluster(client), inspecting(client, needs) as check:
            with span(label or "daskgraph"), warnings.catch_warnings():
                # Data in the graph outlives a lost worker, as scattered data would not.
                warnings.filterwarnings("ignore", "Sending large graph")
                futures = client.get(graph, [result.key, *keys], sync=False)
            outcome = _follow(client, futures, advance, check)
    report(label, steps_in_all, steps_in_all)
    return outcome


def _follow(
    client: Any, futures: Sequence[Any], advance: Callable[[Any], None], check: Callable[[], None]
) -> Any:
    """Wait for the first future. The graph is already there, for a cluster that grows on demand."""
    ended: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    future, polled, waiting = None, time.monotonic(), False
    try:
        while future is not futures[0]:
            with suppress(Empty):
                future = ended.get(timeout=POLL_SECONDS)
                if future.status not in ("finished", "lost"):
                    check()  # An unfit worker explains a failure better than its symptom does.
                    future.result()
                if future is not futures[0]:
                    advance(future.key)
                    future.release()
            if time.monotonic() - polled >= POLL_SECONDS:
                check()
                polled, was_waiting, waiting = time.monotonic(), waiting, not client.nthreads()
                if waiting and not was_waiting:
                    say(f"Waiting for workers to join {client.scheduler.address}.")
        check()
    except BaseException:
        for unwanted in futures:
            unwanted.release()
        raise
    return future


@contextmanager
def explaining_cluster(client: Any) -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise ClusterError(
            f"Workers kept dying in the task {error.task}, perhaps for lack of memory. Their logs "
            f"say why. {RESUME}"
        ) from error
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise ClusterError(f"The scheduler went away, or cancelled the run. {RESUME}") from error
