"""The verb `plan`, and the refusal of a run that would not fit."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask.utils import format_bytes

from daskgraph.data.files import paths_of
from daskgraph.data.groups import members_of
from daskgraph.data.matrices import run_height, runs_of, stored_values
from daskgraph.data.selection import Selection
from daskgraph.data.sources import Source
from daskgraph.data.survey import surveyed
from daskgraph.errors import InputError
from daskgraph.options import Between, Covariance, LearnOptions, Method, NodesIn
from daskgraph.pipeline import resuming
from daskgraph.pipeline.reading import Request, data_store, prepare, read
from daskgraph.pipeline.staging import SAMPLED_RUNS, can_read, measured, spread_over, survey_of
from daskgraph.result.provenance import identity
from daskgraph.runtime.clients import connect
from daskgraph.runtime.cores import cores, has_memory
from daskgraph.runtime.costs import START_SECONDS, Plan, estimate
from daskgraph.runtime.runner import Runner
from daskgraph.runtime.workers import Cluster
from daskgraph.stores import Claim, StrPath, as_path, check_disk, check_target, stamp, unfinished
from daskgraph.stores.marks import read_mark
from daskgraph.stores.paths import names_in

RESAMPLE_COST = 0.4
"""Of a default `refine`, whose search for neighbours a resample repeats in part."""


def plan(
    data: Any,
    *,
    method: Method = LearnOptions.method,
    regulators: StrPath | Iterable[object] | None = None,
    covariates: Any = None,
    nodes_in: NodesIn | None = None,
    layer: str | None = None,
    names: str | None = None,
    keep_samples: str | Iterable[object] | None = None,
    metadata: Any = None,
    by: Any = None,
    resamples: int | None = None,
    most_variable: int | None = None,
    between: Between = LearnOptions.between,
    covariance: Covariance = LearnOptions.covariance,
    out: StrPath | None = None,
    overwrite: bool = False,
    seed: int = LearnOptions.seed,
    ridge: float | None = None,
    bandwidth: float | None = None,
    features: int | None = None,
    alpha: float | None = None,
    counts: bool | None = None,
    clean: bool = LearnOptions.clean,
) -> Plan:
    """What `learn` would take with the same arguments, and `refine` after it.

    The input and `out` are checked as `learn` checks them, and nothing is written to `out`. Of a
    large input only a few runs of samples are read, so the number of nodes is an estimate, and a
    result in `out` is taken to be of the same data.

    Parameters
    ----------
    data : path-like, AnnData, pandas.DataFrame or array
        As for `learn`, whose other arguments it takes too, less `client`.

    Returns
    -------
    Plan
        Print it, or read fields such as `cpu_seconds`, `worker_memory` and `disk`.

    Examples
    --------
    >>> dg.plan(dg.simulate(nodes=30).data).pairs
    435
    """
    options = LearnOptions(
        method, covariance, seed, ridge, bandwidth, features, alpha, counts, between,
        most_variable, clean, resamples,
    )  # fmt: skip
    request = Request(
        data, regulators, covariates, nodes_in, layer, names, keep_samples, metadata, by
    )
    if out is not None:
        check_target(as_path(out), stamp("network"), overwrite)
    with ExitStack() as stack:
        # A lazy input may live on the active client's workers.
        cluster = None if paths_of(data) else stack.enter_context(connect(None))
        reader = _sampled if options.between == "nodes" else read
        data, _, selection, attributes = prepare(request, options, cluster, None, stack, reader)
    if out is not None:
        folder = unfinished(path := as_path(out))
        finished, begun = read_mark(path), read_mark(folder).get("run", {}).get("identity", {})
        check_target(path, identity(_assuming(attributes, finished)), overwrite)
        resuming.check_unfinished(folder, _assuming(attributes, begun), overwrite)
    return plan_of(data, selection, options)


def _assuming(attributes: dict[str, Any], found: dict[str, Any]) -> dict[str, Any]:
    """A sample gives no fingerprint."""
    return attributes | {"fingerprint": attributes["fingerprint"] or found.get("fingerprint")}


def _sampled(
    request: Request, source: Source, cluster: Cluster | None, work: Claim | None, stack: ExitStack
) -> tuple[xr.Dataset, da.Array | None]:
    """The survey as a few runs foretell it or, if runs are costly to read, as the metadata does."""
    labels, parts = source.labels, measured(source.parts, Runner(cluster))
    cluster = cluster if all(can_read(cluster, part.home) for part in parts) else None
    samples, nodes = labels.sizes["sample"], labels.sizes["node"]
    if samples <= SAMPLED_RUNS * run_height(parts):
        return read(request, Source(labels, parts), cluster, work, stack)
    if (store := data_store(request, labels)) is not None and "copies" in store:
        return store, None
    counts = {"gaps": 0, "detected": samples, "nonzeros": stored_values(parts) / nodes}
    attributes = {"counts": False, "negative": False}
    if not any(part.is_costly for part in parts):
        runs = runs_of(parts)
        runs = runs.blocks[spread_over(runs.numblocks[0])]
        seen = surveyed(labels.isel(sample=slice(len(runs))), survey_of(runs, Runner(cluster)))
        counts = {name: seen[name].to_numpy() * samples / len(runs) for name in counts}
        attributes = {name: seen.attrs[name] for name in attributes}
    variables = {k: ("node", np.full(nodes, np.ceil(v), np.int64)) for k, v in counts.items()}
    return labels.assign(variables).assign_attrs(attributes, fingerprint=""), None


def plan_of(data: xr.Dataset, selection: Selection, options: LearnOptions) -> Plan:
    nodes, stored = len(selection.order), int(data["nonzeros"][selection.order].sum())
    samples = data.sizes["sample"]

    def part(size: int) -> Plan:
        plain = estimate(options.method, nodes, size, selection.neighbors, stored * size / samples)
        more = RESAMPLE_COST * (options.resamples or 0) * (plain.refine_cpu_seconds - START_SECONDS)
        return plain._replace(
            cpu_seconds=plain.cpu_seconds + more, refine_cpu_seconds=plain.refine_cpu_seconds + more
        )

    whole = part(samples)
    if "group" not in data:
        return whole
    parts = [part(len(group)) for group in members_of(data["group"].to_numpy()).values()]
    summed = ("tested", "tiles", "shared_memory", "disk", "result_disk", "cpu_seconds")
    sums: dict[str, Any] = {name: sum(getattr(part, name) for part in parts) for name in summed}
    sums["cpu_seconds"] -= START_SECONDS * (len(parts) - 1)
    copy = 10 * int(data["nonzeros"].sum())  # The input by groups: a float64 and an index a value.
    return whole._replace(**sums | {name: sums[name] + copy for name in ("shared_memory", "disk")})


def check_room(plan: Plan, runner: Runner) -> None:
    """A cluster's memory is not known beforehand, and a resumed run has part of its disk."""
    if runner.cluster is None:
        need = plan.worker_memory + (cores() - 1) * plan.thread_memory
        need += 0 if runner.folder else plan.shared_memory
        if not has_memory(need):
            raise InputError(
                f"{plan.samples:,} samples x {plan.nodes:,} nodes need about {format_bytes(need)} "
                "of memory, which is more than this process may use. Set a folder as out (--out), "
                "use fewer cores (DASK_NUM_WORKERS), keep fewer nodes (most_variable, "
                "--most-variable), or run on a cluster."
            )
    if runner.folder and not names_in(runner.folder):
        check_disk(runner.folder, plan.disk, "This run")
