"""Where a graph runs: this machine's cores, or a cluster. `distributed` loads only if needed."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import dask

from daskgraph.cluster.cores import one_blas_thread, run_here
from daskgraph.cluster.running import explaining_cluster, run
from daskgraph.cluster.workers import Needs, check_scheduler, inspecting
from daskgraph.errors import ClusterError, InputError
from daskgraph.options import check_whole
from daskgraph.stores import Location, explaining_storage, publishing

__all__ = ["check_workers", "connect", "local_cluster", "reporting", "run", "run_here"]

CONNECT_SECONDS = 10


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    """A client of single-threaded workers in this process, with a dashboard on loopback.

    The kernels release the GIL, so processes would only add start-up time and copies. What runs
    outside the cluster, such as reading a file, keeps to as many cores.
    """
    check_whole("workers", workers, 1)
    import pyarrow
    from distributed import Client, LocalCluster

    pyarrow.set_cpu_count(workers)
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
    with dask.config.set(num_workers=workers), cluster, Client(cluster) as client:
        yield client


@contextmanager
def connect(client: Any) -> Iterator[Any]:
    """The Client that `client` stands for, or None for this machine's cores.

    Only a connection that is opened here is closed here. BLAS keeps to one thread in this process
    meanwhile, since the tasks are the parallelism.
    """
    with one_blas_thread(), explaining_storage():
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


def check_workers(client: Any, needs: Needs | None = None) -> None:
    """Fail now, and by name, on a worker that is unfit. `run` checks those that come later."""
    if client is not None:
        with explaining_cluster(client), inspecting(client, needs or Needs()):
            check_scheduler(client)


@contextmanager
def reporting(client: Any, path: Location) -> Iterator[None]:
    """Save Dask's performance report of the block."""
    from distributed import performance_report

    with publishing(path) as new, client.as_current(), performance_report(str(new)):
        yield
