"""What a run needs of each worker, checked before the worker's first task, whenever it joins."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from uuid import uuid4

from dask.utils import format_bytes

from daskgraph.errors import ClusterError, DaskgraphError
from daskgraph.stores import Location, as_path
from daskgraph.stores.marks import read_mark
from daskgraph.stores.paths import KEYS, reaching, remove, write_whole
from daskgraph.tasks import RELEASE

PROBE_SECONDS = 20


class Needs(NamedTuple):
    reads: Location | None = None
    """A store."""
    writes: Location | None = None
    """The folder of an unfinished run."""
    shared_memory: int = 0
    thread_memory: int = 0


def shortcoming(worker: Any, reads: str, writes: str, shared: int, per_thread: int) -> str | None:
    """On a worker: what it lacks, and the remedy."""
    limit, threads = worker.memory_manager.memory_limit, worker.state.nthreads
    if limit and (need := shared + threads * per_thread) > limit:
        hint = "" if writes else ", or set out (--out), which keeps the data on disk"
        return (
            f"has {format_bytes(limit)} of memory, and this run needs about {format_bytes(need)} "
            f"for its {threads} threads. Give workers more memory or fewer threads{hint}."
        )
    for url in filter(None, (reads, writes)):
        try:
            if not read_mark(path := as_path(url)):
                return (
                    f"cannot see {url}. Put the input and the output (out, --out) on a file system "
                    f"that all workers share, or in a bucket for which they have {KEYS}."
                )
            if url == writes:
                with reaching(path):
                    write_whole(probe := path / f"{uuid4().hex}.partial", b"")
                    remove(probe)
        except (DaskgraphError, OSError) as error:
            return f"needs access to {url}, and has none: {error}"
    return None


def _inspector(topic: str, needs: Needs) -> Any:
    """A plugin that reports to `topic`, and holds its worker to one BLAS thread.

    It never raises, since a killed client leaves it behind for the cluster's next user.
    """
    from distributed import WorkerPlugin

    release, seconds = RELEASE, PROBE_SECONDS
    arguments = (str(needs.reads or ""), str(needs.writes or ""), *needs[2:])

    class Inspector(WorkerPlugin):
        """Nested, so that it travels by value to a worker without daskgraph."""

        limits: Any = None

        def inspect(self, worker: Any) -> str | None:
            from importlib.metadata import version

            try:
                if (installed := version("daskgraph")) != release:
                    return f"has daskgraph {installed}. Install {release} there, as on this side."
                from daskgraph.cluster.cores import one_blas_thread
                from daskgraph.cluster.workers import shortcoming
            except Exception as error:
                return f"cannot import daskgraph ({error}). Install daskgraph {release} there."
            self.limits = one_blas_thread()
            self.imported.set()
            return shortcoming(worker, *arguments)

        async def setup(self, worker: Any) -> None:
            import asyncio
            import threading

            self.imported = threading.Event()
            inspection = asyncio.ensure_future(asyncio.to_thread(self.inspect, worker))
            while not inspection.done() and not self.imported.is_set():
                await asyncio.wait([inspection], timeout=0.1)
            await asyncio.wait([inspection], timeout=seconds)
            problem: str | None = (
                f"has no answer from {arguments[1] or arguments[0]} after {seconds} s. "
                "Check its network and its mounts."
            )
            if inspection.done():
                problem = inspection.result()
            if problem:
                await worker.scheduler.log_event(
                    topic=topic, msg=f"Worker {worker.address} {problem}"
                )

        def teardown(self, worker: Any) -> None:
            if self.limits:
                self.limits.restore_original_limits()

    return Inspector()


@contextmanager
def inspecting(client: Any, needs: Needs) -> Iterator[Callable[[], None]]:
    """Check the workers now, and give a function that raises for any unfit one that came since."""
    topic = f"daskgraph-{uuid4().hex}"

    def check() -> None:
        for _, problem in client.get_events(topic):
            raise ClusterError(problem)

    client.register_plugin(_inspector(topic, needs), name=topic)
    try:
        check()
        yield check
    finally:
        if client.status == "running":
            with suppress(OSError):
                client.unregister_worker_plugin(topic)


def check_scheduler(client: Any) -> None:
    """The scheduler unpacks every graph, so it too must import daskgraph."""

    def installed() -> str | None:
        from importlib.metadata import distributions

        return next((found.version for found in distributions(name="daskgraph")), None)

    if (found := client.run_on_scheduler(installed)) != RELEASE:
        raise ClusterError(
            f"The scheduler has {f'daskgraph {found}' if found else 'no daskgraph'}. "
            f"Install daskgraph {RELEASE} there, as on this side."
        )
