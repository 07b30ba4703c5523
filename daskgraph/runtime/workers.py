"""What a run needs of each worker, checked before the worker's first task, whenever it joins."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from uuid import uuid4

from dask.utils import format_bytes

from daskgraph.errors import ClusterError, DaskgraphError
from daskgraph.stores import Location, as_path
from daskgraph.stores.marks import RELEASE, read_mark
from daskgraph.stores.paths import KEYS, reaching, remove, write_whole

PROBE_SECONDS = 20
EXECUTOR = f"daskgraph {RELEASE}"
"""Our tasks ask for it, and only a worker of this release gets it. So they fail on any other, which
is given tasks as soon as it joins, and would leave wrong values in checkpoints."""


class Cluster(NamedTuple):
    """A client, and the topic on which its unfit workers speak up."""

    client: Any
    topic: str

    def check(self) -> None:
        for _, problem in self.client.get_events(self.topic):
            raise ClusterError(problem)

    def delays(self) -> set[str]:
        """What the run is waiting for, other than its tasks."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        if not workers:
            return {f"Waiting for workers to join {self.client.scheduler.address}."}
        return {
            f"Worker {address} has paused near its memory limit of "
            f"{format_bytes(worker['memory_limit'])}, and takes no tasks. If it stays so, restart "
            "it with more memory or fewer threads; --dry-run gives the need."
            for address, worker in workers.items()
            if worker["status"] == "paused"
        }


@contextmanager
def inspected(client: Any, reads: Location | None, writes: Location | None) -> Iterator[Cluster]:
    """Check the scheduler and the workers now, and each worker that joins during the block."""
    from daskgraph.runtime.tls import isolate_failures

    check_python(client)
    _check_scheduler(client)
    isolate_failures()
    client.run_on_scheduler(isolate_failures)
    cluster = Cluster(client, f"daskgraph-{uuid4().hex}")
    inspector = _inspector(cluster.topic, str(reads or ""), str(writes or ""))
    client.register_plugin(_doorkeeper(cluster.topic), name=cluster.topic)
    client.register_plugin(inspector, name=cluster.topic)
    try:
        cluster.check()
        yield cluster
    finally:
        if client.status == "running":
            with suppress(OSError):
                client.unregister_worker_plugin(cluster.topic)
                client.unregister_scheduler_plugin(cluster.topic)


def check_python(client: Any) -> None:
    """Call this before sending any function: its bytecode can crash another version of Python."""
    found = client.get_versions()
    workers = {f"Worker {address}": versions for address, versions in found["workers"].items()}
    for name, versions in {"The scheduler": found["scheduler"], **workers}.items():
        if problem := _other_python(name, versions):
            raise ClusterError(problem)


def _other_python(name: str, versions: dict[str, Any]) -> str | None:
    theirs = ".".join(versions["host"]["python"].split(".")[:2])
    if theirs == (ours := f"{sys.version_info.major}.{sys.version_info.minor}"):
        return None
    return f"{name} runs Python {theirs}, and this side {ours}. Use one version on all of them."


def _doorkeeper(topic: str) -> Any:
    """A plugin by which the scheduler reports a late worker of another Python, which cannot."""
    from distributed import SchedulerPlugin

    class Doorkeeper(SchedulerPlugin):
        def add_worker(self, scheduler: Any, worker: str) -> None:
            if problem := _other_python(f"Worker {worker}", scheduler.workers[worker].versions):
                scheduler.log_event(topic, problem)

    return Doorkeeper()


def _check_scheduler(client: Any) -> None:
    """The scheduler unpacks every graph, so it too must import daskgraph."""

    def installed() -> str | None:
        from importlib.metadata import distributions

        return next((found.version for found in distributions(name="daskgraph")), None)

    if (found := client.run_on_scheduler(installed)) != RELEASE:
        raise ClusterError(
            f"The scheduler has {f'daskgraph {found}' if found else 'no daskgraph'}. "
            f"Install daskgraph {RELEASE} there, as on this side."
        )


def _inspector(topic: str, reads: str, writes: str) -> Any:
    """A plugin that reports to `topic`, and holds its worker to one BLAS thread.

    It never raises, since a killed client leaves it behind for the cluster's next user.
    """
    from distributed import WorkerPlugin

    release, executor, seconds = RELEASE, EXECUTOR, PROBE_SECONDS

    class Inspector(WorkerPlugin):
        """Nested, so that it travels by value to a worker without daskgraph."""

        limits: Any = None

        def load(self) -> str | None:
            from importlib import import_module
            from importlib.metadata import version

            try:
                if (installed := version("daskgraph")) != release:
                    return f"has daskgraph {installed}. Install {release} there, as on this side."
                if (loaded := import_module("daskgraph.api").__version__) != release:
                    return f"still runs daskgraph {loaded}. Restart it."
                from daskgraph.runtime.cores import one_blas_thread
                from daskgraph.runtime.tls import isolate_failures
            except Exception as error:
                return f"cannot import daskgraph ({error}). Install daskgraph {release} there."
            self.limits = one_blas_thread()
            isolate_failures()
            return None

        async def probe(self) -> str | None:
            from asyncio import to_thread, wait_for

            from daskgraph.runtime.workers import lack_of_access

            try:
                return await wait_for(to_thread(lack_of_access, reads, writes), seconds)
            except TimeoutError:
                return (
                    f"has no answer from {writes or reads} after {seconds} s. "
                    "Check its network and its mounts."
                )

        async def setup(self, worker: Any) -> None:
            from asyncio import to_thread

            if problem := await to_thread(self.load) or await self.probe():
                message = f"Worker {worker.address} {problem}"
                await worker.scheduler.log_event(topic=topic, msg=message)
            else:
                worker.executors[executor] = worker.executors["default"]

        def teardown(self, worker: Any) -> None:
            if self.limits:
                self.limits.restore_original_limits()

    return Inspector()


def lack_of_access(reads: str, writes: str) -> str | None:
    """On a worker: which store it cannot use, and the remedy."""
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
