"""Where a run with no output folder keeps its arrays."""

import atexit
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dask import delayed
from dask.utils import format_bytes

from daskgraph.errors import ClusterError
from daskgraph.runtime.runner import Runner
from daskgraph.runtime.workers import Cluster, lack_of_access
from daskgraph.stores import scratch_beside
from daskgraph.stores.marks import mark_unfinished

HELD_BYTES = 2**29
"""Arrays up to this size in all stay in memory, which is quicker."""


@contextmanager
def scratch_runner(cluster: Cluster | None, size: int) -> Iterator[Runner]:
    """With a temporary folder if `size` bytes are many and every worker can reach one."""
    if size <= HELD_BYTES:
        yield Runner(cluster)
        return
    with scratch_beside(None) as folder:
        mark_unfinished(folder, {})
        if cluster is None or _is_shared(cluster, folder):
            yield Runner(cluster, folder)
        else:
            _check_memory(cluster, size)
            yield Runner(cluster)


def _is_shared(cluster: Cluster, folder: Path) -> bool:
    """Of workers yet to come, the first is asked."""
    problems = cluster.client.run(lack_of_access, "", str(folder)).values()
    return not any(problems or [Runner(cluster).compute(delayed(lack_of_access)("", str(folder)))])


def _check_memory(cluster: Cluster, size: int) -> None:
    """Without a folder, a worker needs whole arrays, of which its tasks read parts."""
    workers = cluster.client.scheduler_info(n_workers=-1)["workers"].values()
    if (limit := min((worker["memory_limit"] or size for worker in workers), default=size)) < size:
        raise ClusterError(
            f"This run keeps about {format_bytes(size)} of arrays. The workers cannot see this "
            f"side's temporary folder, and one has only {format_bytes(limit)} of memory. Give "
            "`learn` an output (out, --out), or set TMPDIR to a folder that all of them share."
        )


def lasting_folder() -> Path:
    """A temporary folder that goes when this process ends."""
    folder = tempfile.mkdtemp(prefix="daskgraph-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
