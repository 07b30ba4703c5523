"""Where a graph runs: this machine's cores, or a cluster. `distributed` loads only if needed."""

import json
import logging
import os
import re
import sys
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import dask

from daskgraph.errors import ClusterError, InputError
from daskgraph.options import check_whole
from daskgraph.runtime.cores import one_blas_thread
from daskgraph.runtime.workers import Cluster, check_python, inspected
from daskgraph.stores import Location, explaining_storage, publishing, shown

CERTIFICATES = "DASK_DISTRIBUTED__COMM__TLS__{CA_FILE,CLIENT__CERT,CLIENT__KEY}"
RESUME = "Repeat the command: with an output folder, what was finished is kept."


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
def connect(
    target: Any, reads: Location | None = None, writes: Location | None = None
) -> Iterator[Cluster | None]:
    """What `run` takes: a cluster whose workers can use these stores, or None for this machine.

    BLAS keeps to one thread in this process meanwhile, since the tasks are the parallelism.
    """
    with one_blas_thread(), explaining_storage(), client_of(target) as client:
        if client is None:
            yield None
        else:
            with _explaining(client), inspected(client, reads, writes) as cluster:
                yield cluster


def client_of(target: Any) -> AbstractContextManager[Any]:
    """The Client that `target` stands for, or else the active one, if any. Closes only its own."""
    if target is None and "distributed" not in sys.modules:
        return nullcontext()
    from distributed import Client, get_client

    if target is None:
        try:
            target = get_client()
        except ValueError:
            return nullcontext()
    if isinstance(target, Client):
        return nullcontext(target)
    patience = os.environ.get("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "15s")
    try:
        address = target if hasattr(target, "scheduler_address") else _address(target)
        return Client(address, timeout=patience, set_as_default=False)
    except OSError as error:
        raise ClusterError(
            f"No scheduler answers at {shown(target)}. Check that it is running there and, if it "
            f"uses TLS, that the address starts with tls:// and it accepts {CERTIFICATES}."
        ) from error


def _address(target: Any) -> str:
    from distributed import Security

    address = str(target)
    with suppress(KeyError, OSError, TypeError, ValueError):
        address = json.loads(Path(target).read_bytes())["address"]
    if not re.fullmatch(r"(inproc://.*|((tcp|tls|ucx|ws|wss)://)?[^/@]*:\d+/?)", address):
        raise InputError(
            f"client (--scheduler) is {shown(target)}; give a Client, a Cluster, an address such "
            "as tcp://host:8786, or a scheduler file that exists."
        )
    if address.startswith("tls") and not Security().get_tls_config_for_role("client")["cert"]:
        raise ClusterError(f"The scheduler at {address} uses TLS. Set {CERTIFICATES}.")
    return address


@contextmanager
def _explaining(client: Any) -> Iterator[None]:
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


@contextmanager
def reporting(client: Any, path: Location) -> Iterator[None]:
    """Save Dask's performance report of the block."""
    from distributed import performance_report

    check_python(client)
    with publishing(path) as new, client.as_current(), performance_report(str(new)):
        yield
