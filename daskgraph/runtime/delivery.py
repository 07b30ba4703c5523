"""Getting the input's values to the workers."""

import operator
from collections.abc import Callable
from functools import cache
from pathlib import Path

import dask.array as da
import numpy as np
from dask import delayed
from dask.delayed import Delayed

from daskgraph.runtime.blocks import blocks_of, cut, store
from daskgraph.runtime.cores import run_here
from daskgraph.stores import Claim, Location
from daskgraph.tasks import each


def is_shared(source: Location | None, work: Claim | None) -> bool:
    """Whether a cluster can read the data store `source`. None is one that is made for this run.

    Workers are taken to share this machine's files only if the output is among them.
    """
    return not isinstance(source, Path | None) or bool(work and isinstance(work.folder, Path))


def raw_blocks(
    values: da.Array, order: np.ndarray, in_place: bool, work: Claim | None
) -> Callable[[], list[Delayed]]:
    """A function that gives the blocks, sent once through the output's bucket or in the graph."""

    @cache
    def blocks() -> list[Delayed]:
        local, shape = blocks_of(values, order), (len(order), values.shape[1])
        if in_place:
            return local
        if work is None:
            return [delayed(block) for block in run_here(local)]
        sent = run_here(store(local, np.ones(shape[1], bool), work.draft() / "raw", shape, "f8"))
        return each(operator.getitem, [delayed(sent, traverse=False)] * len(local), cut(*shape))

    return blocks
