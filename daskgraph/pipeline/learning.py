"""The verb `learn`."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import xarray as xr

from daskgraph.data.matrices import dense
from daskgraph.data.selection import are_counts
from daskgraph.errors import warn_unless_converged
from daskgraph.options import Between, Covariance, LearnOptions, Method, NodesIn
from daskgraph.pipeline import resuming
from daskgraph.pipeline.planning import check_room, plan_of
from daskgraph.pipeline.reading import Request, prepare
from daskgraph.result.assembly import assemble
from daskgraph.result.matrices import with_matrices
from daskgraph.result.provenance import identity
from daskgraph.result.store import read_network, write_network
from daskgraph.runtime.clients import connect
from daskgraph.runtime.cores import run_here
from daskgraph.runtime.delivery import raw_blocks
from daskgraph.runtime.learning import Job, find
from daskgraph.runtime.runner import Runner
from daskgraph.runtime.running import run
from daskgraph.runtime.stages import Stages
from daskgraph.stores import (
    Claim,
    StrPath,
    as_path,
    check_target,
    claim,
    stamp,
)
from daskgraph.tasks import keys_named


def learn(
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
    most_variable: int | None = None,
    between: Between = LearnOptions.between,
    covariance: Covariance = LearnOptions.covariance,
    out: StrPath | None = None,
    overwrite: bool = False,
    client: Any = None,
    seed: int = LearnOptions.seed,
    ridge: float | None = None,
    bandwidth: float | None = None,
    features: int | None = None,
    alpha: float | None = None,
    counts: bool | None = None,
) -> xr.Dataset:
    """Learn which nodes are directly related.

    Args:
        data: Anything that `ingest` takes, or a store that it wrote.
        method: "screened", "exhaustive", "linear", "classical" or "glasso".
        regulators: Names, or a file of them. Only pairs with a regulator are considered.
        covariates: What to adjust for, such as batch or age: a table indexed by sample name, a
            file of one, or names of columns of `metadata` or of an AnnData's `obs`.
        nodes_in: As for `ingest`.
        layer: As for `ingest`.
        names: As for `ingest`.
        keep_samples: As for `ingest`.
        metadata: As for `ingest`.
        most_variable: Keep only this many nodes, the most variable, and the regulators.
        between: "samples" makes the samples the nodes, each gene centred first.
        covariance: What `refine` will read: "robust", or the ordinary "sample" covariance.
        out: A folder or s3:// URL for the result. Repeating an interrupted call resumes it. If this
            very result is there, it is returned, repaired if need be.
        overwrite: Replace whatever result is in `out`, or unfinished run of other data or options.
        client: A Dask Client or Cluster, a scheduler's address or a scheduler file. By default the
            active client, or else this machine's cores.
        seed: Of the Fourier features, and of glasso's folds.
        ridge: The penalty on the Fourier features; by default tuned for each end of each pair.
        bandwidth: The RBF kernel's width on standardised values; by default a typical distance.
        features: How many Fourier features, an even number.
        alpha: The penalty of "glasso"; by default cross-validated.
        counts: Whether the values are read counts, from which sequencing depth is taken out. By
            default they are if they look it: 20 nodes or more of whole, non-negative numbers.

    Returns:
        A Dataset of lazy (node, neighbor) matrices, `score` and `partial_correlation` among them.
    """
    options = LearnOptions(
        method, covariance, seed, ridge, bandwidth, features, alpha, counts, between, most_variable
    )
    request = Request(data, regulators, covariates, nodes_in, layer, names, keep_samples, metadata)
    with ExitStack() as stack:
        work = None
        if out is not None:
            check_target(path := as_path(out), stamp("network"), overwrite)
            work = stack.enter_context(claim(path))
        return _learn(request, options, work, overwrite, client)


def _learn(
    request: Request, options: LearnOptions, work: Claim | None, overwrite: bool, client: Any
) -> xr.Dataset:
    with ExitStack() as stack:
        cluster = stack.enter_context(connect(client, None, work.folder if work else None))
        data, matrix, selection, attributes = prepare(request, options, cluster, work, stack)
        order, shape = selection.order, (len(selection.order), data.sizes["sample"])
        folder = None
        if work:
            if not overwrite and (net := resuming.finished_result(work.path, attributes)):
                return net
            resuming.check_unfinished(work.folder, attributes, overwrite)
            folder = stack.enter_context(resuming.checkpointing(work, attributes, shape, overwrite))
        check_room(plan_of(data, selection, options), Runner(cluster, folder))
        values = matrix.map_blocks(dense, meta=matrix).astype(float).T.rechunk(-1)
        raw, stages = raw_blocks(values, order, True, work), Stages(cluster, folder)
        counts, gaps = are_counts(data, options), bool(data["gaps"][order].any())
        job = Job(raw, shape, data["node"].to_numpy()[order], selection, counts, options, gaps)
        findings = find(stages, job)
        warn_unless_converged(findings.chosen.get("converged", True), "The graphical lasso")
        net = assemble(findings, data, order, selection.status, selection.is_neighbor, attributes)
        if work is None or folder is None:
            return with_matrices(run_here(net))
        if not overwrite:
            net = resuming.with_old_refinement(net, work.path)
        written = write_network(with_matrices(net), draft := work.draft())
        run(cluster, written, keys_named(written, "store-map"), "write", folder / "spill")
        resuming.keep_spare(folder, draft)
        check_target(work.path, identity(attributes), overwrite)
        work.publish(draft)
    return read_network(work.path)
