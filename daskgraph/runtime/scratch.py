"""Where a run with no output folder keeps its arrays."""

import atexit
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
        problems = cluster.client.run(lack_of_access, "", str(folder)) if cluster else {"": None}
        yield Runner(cluster, folder if problems and not any(problems.values()) else None)


def lasting_folder() -> Path:
    """A temporary folder that goes when this process ends."""
    folder = tempfile.mkdtemp(prefix="daskgraph-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
