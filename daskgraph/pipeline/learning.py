"""The verb `learn`."""

from collections.abc import Iterable
from typing import Any

import xarray as xr

from daskgraph.cluster.clients import check_workers, connect, run, run_here
from daskgraph.cluster.learning import learning_graph
from daskgraph.errors import warn_unless_converged
from daskgraph.options import (
    Between,
    Covariance,
    LearnOptions,
    Method,
    NodesIn,
)
from daskgraph.pipeline.reading import Request, prepare
from daskgraph.pipeline.storing import load, save
from daskgraph.result.assembly import assemble
from daskgraph.result.matrices import with_matrices
from daskgraph.result.provenance import identity
from daskgraph.stores import (
    Location,
    StrPath,
    as_path,
    check_target,
    scratch_beside,
    stamp,
)


def learn(
    data: Any,
    *,
    method: Method = LearnOptions.method,
    regulators: StrPath | Iterable[object] | None = None,
    covariates: Any = None,
    nodes_in: NodesIn | None = None,
    layer: str | None = None,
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
            file of one, or names of columns of an AnnData's `obs`.
        nodes_in: As for `ingest`.
        layer: As for `ingest`.
        most_variable: Keep only this many nodes, the most variable, and the regulators.
        between: "samples" makes the samples the nodes, each gene centred first.
        covariance: What `refine` will read: "robust", or the ordinary "sample" covariance.
        out: A folder for the result. If it already holds this very result, that is returned.
        overwrite: Compute anew, and replace whatever result is in `out`.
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
    request = Request(data, regulators, covariates, nodes_in, layer)
    return _learn(request, options, None if out is None else as_path(out), overwrite, client)


def _learn(
    request: Request, options: LearnOptions, out: Location | None, overwrite: bool, client: Any
) -> xr.Dataset:
    if out is not None:
        check_target(out, stamp("network"), overwrite)
    with connect(client) as client, scratch_beside(out) as scratch:
        check_workers(client, scratch)
        store, selection, attributes = prepare(request, options, scratch)
        if out is not None and not overwrite and check_target(out, identity(attributes), False):
            return load(out)
        findings = run(client, *learning_graph(store, selection, options, scratch), "learn")
        warn_unless_converged(findings.chosen.get("converged", True), "The graphical lasso")
        net = assemble(
            findings, store, selection.order, selection.status, selection.is_neighbor, attributes
        )
        if out is None:
            return with_matrices(run_here(net))
        save(with_matrices(net), out, overwrite=overwrite)
    return load(out)
