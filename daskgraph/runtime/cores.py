"""This machine's cores: how many may be used, and one BLAS thread on each."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import dask
import dask.threaded
from dask.system import cpu_count
from threadpoolctl import ThreadpoolController

from daskgraph.stores import explaining_storage


def cores() -> int:
    """Dask's `num_workers` if it is set, or what the affinity mask and the cgroup allow."""
    return dask.config.get("num_workers", None) or cpu_count()


def has_memory(need: int) -> bool:
    """Whether the machine and the cgroup allow so many bytes. Up to 2 GiB is taken on trust."""
    if need <= 2**31:
        return True
    from distributed.system import memory_limit

    return need <= memory_limit()


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  It has a BLAS of its own, which numba calls.

    return ThreadpoolController()


def one_blas_thread() -> Any:
    """Takes effect at once, and ends as a context does. The tasks are the parallelism."""
    return _libraries().limit(limits=1)


@contextmanager
def threads() -> Iterator[ThreadPoolExecutor]:
    """A thread for each core. None is still at work when the block ends, even by an error."""
    with one_blas_thread(), explaining_storage(), ThreadPoolExecutor(cores()) as pool:
        yield pool


def run_here(collection: Any) -> Any:
    """Compute on this machine's cores, whatever client is active."""
    with threads() as pool:
        return dask.compute(collection, scheduler=dask.threaded.get, pool=pool)[0]
