"""The verb `plan`, and the refusal of a run that would not fit."""

from pathlib import Path
from typing import Any

import xarray as xr
from dask.utils import format_bytes

from daskgraph.data.selection import Selection
from daskgraph.errors import InputError
from daskgraph.options import LearnOptions
from daskgraph.pipeline import resuming
from daskgraph.pipeline.reading import Request, prepare
from daskgraph.result.provenance import identity
from daskgraph.runtime.cores import cores, has_memory
from daskgraph.runtime.costs import Plan, estimate
from daskgraph.runtime.spilling import HELD_BYTES
from daskgraph.runtime.stages import Stages
from daskgraph.stores import (
    StrPath,
    as_path,
    check_disk,
    check_target,
    scratch_beside,
    stamp,
    unfinished,
)


def plan(
    data: Any, *, out: StrPath | None = None, overwrite: bool = False, **keywords: Any
) -> Plan:
    """What `learn` would take with the same arguments, less `client`. Print it, or read its fields.

    The input and `out` are checked as `learn` checks them, and nothing is written to `out`.
    """
    request = Request(data, *(keywords.pop(name, None) for name in Request._fields[1:]))
    options = LearnOptions(**keywords)
    if out is not None:
        check_target(as_path(out), stamp("network"), overwrite)
    with scratch_beside(None) as scratch:
        data, selection, attributes = prepare(request, options, scratch)
    if out is not None:
        check_target(as_path(out), identity(attributes), overwrite)
        resuming.check_unfinished(unfinished(as_path(out)), attributes, overwrite)
    return plan_of(data, selection, options)


def plan_of(data: xr.Dataset, selection: Selection, options: LearnOptions) -> Plan:
    return estimate(options.method, len(selection.order), data.sizes["sample"], selection.neighbors)


def check_room(plan: Plan, stages: Stages) -> None:
    """A cluster's memory is not known beforehand, and a resumed run has part of its disk."""
    spilled, folder = 0, stages.folder
    if stages.cluster is None:
        if isinstance(folder, Path):
            spilled = max(plan.shared_memory - HELD_BYTES, 0)
        need = plan.worker_memory + (cores() - 1) * plan.thread_memory + plan.shared_memory
        if not has_memory(need := need - spilled):
            raise InputError(
                f"{plan.samples:,} samples x {plan.nodes:,} nodes need about {format_bytes(need)} "
                "of memory, which is more than this process may use. Set a folder as out (--out), "
                "use fewer cores (DASK_NUM_WORKERS), keep fewer nodes (most_variable, "
                "--most-variable), or run on a cluster."
            )
    if folder and not stages.found:
        check_disk(folder, plan.disk + spilled, "This run")
