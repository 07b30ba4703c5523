"""Where a graph runs: this machine's cores, or a cluster. `distributed` loads only if needed."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import dask
from dask.delayed import Delayed
from dask.system import CPU_COUNT
from threadpoolctl import threadpool_limits

from daskgraph.cluster.progress import report
from daskgraph.errors import ClusterError, InputError
from daskgraph.options import check_whole
from daskgraph.stores import explaining_storage

CONNECT_SECONDS = 10


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    """A client of single-threaded workers in this process, with a dashboard on loopback.

    The kernels release the GIL, so processes would only add start-up time and copies.
    """
    check_whole("workers", workers, 1)
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=False,
        memory_limit=None,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    )
    with cluster, Client(cluster) as client:
        yield client


@contextmanager
def connect(client: Any) -> Iterator[Any]:
    """The Client that `client` stands for, or None for this machine's cores.

    Only a connection that is opened here is closed here. BLAS keeps to one thread in this process
    meanwhile, since the tasks are the parallelism.
    """
    with threadpool_limits(1), explaining_storage():
        if client is None and "distributed" not in sys.modules:
            yield None
            return
        import distributed

        if client is None:
            try:
                client = distributed.get_client()
            except ValueError:
                client = None
        if client is None or isinstance(client, distributed.Client):
            yield client
        else:
            with _open(client) as opened:
                yield opened


def _open(target: Any) -> Any:
    from distributed import Client

    if isinstance(target, str | PathLike):
        target = os.fspath(target)
        if Path(target).is_file():
            where = {"scheduler_file": target}
        elif ":" in target:
            where = {"address": target}
        else:
            raise InputError(
                f"{target} is neither a scheduler file nor an address like tcp://host:8786."
            )
    elif hasattr(target, "scheduler_address"):
        where = {"address": target}
    else:
        raise InputError(
            f"client is {target!r}; give a Client, a Cluster, an address or a scheduler file."
        )
    try:
        return Client(**where, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No scheduler answers at {target}. Check that it is running there."
        ) from error


def check_workers(client: Any, folder: Path | None) -> None:
    """Fail now, and by name, on a worker that lacks this release or cannot see `folder`."""
    if client is None:
        return

    def inspect(folder: Path | None) -> tuple[str | None, bool]:
        # Nested, so that it travels by value to a worker without daskgraph.
        from importlib.metadata import distributions

        installed = next((found.version for found in distributions(name="daskgraph")), None)
        return installed, folder is None or folder.is_dir()

    for worker, (installed, sees) in client.run(inspect, folder).items():
        if installed != version("daskgraph"):
            raise ClusterError(
                f"Worker {worker} has daskgraph {installed or 'missing'}, and this side has "
                f"{version('daskgraph')}. Install the same release on both."
            )
        if not sees:
            raise ClusterError(
                f"Worker {worker} cannot see {folder}. Put the output (out, --out) on a file "
                "system that all workers share."
            )


def run_here(collection: Any) -> Any:
    """Compute on this machine's cores, whatever client is active."""
    with threadpool_limits(1), explaining_storage():
        return dask.compute(collection, scheduler="threads", num_workers=CPU_COUNT)[0]


def run(client: Any, result: Delayed, steps: Sequence[Delayed], label: str) -> Any:
    """Compute `result`, and report progress as each of the `steps` that it needs finishes."""
    done, count = 0, len(steps) + 1

    def advance() -> None:
        nonlocal done
        done += 1
        report(label, done, count)

    report(label, 0, count)
    if client is None:
        keys = {step.key for step in steps}
        hooks = (None, None, None, lambda key, *_: advance() if key in keys else None, None)
        (value,) = dask.compute(
            result, scheduler="threads", num_workers=CPU_COUNT, callbacks=[hooks]
        )
    else:
        from distributed import as_completed

        future, *others = futures = client.compute([result, *steps])
        try:
            for step in as_completed(others, loop=client.loop):
                if step.status != "finished":
                    step.result()
                advance()
            value = future.result()
        finally:
            for unwanted in futures:
                unwanted.release()
    report(label, count, count)
    return value
