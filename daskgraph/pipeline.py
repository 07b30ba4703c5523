"""The public verbs. Each checks its input, builds a task graph, and runs it."""

import warnings
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import pandas as pd
import xarray as xr

from daskgraph.cluster.clients import check_workers, connect, run, run_here
from daskgraph.cluster.learning import check_feasible, learning_graph
from daskgraph.cluster.refining import check_components, refining_graph
from daskgraph.data.selection import regulator_names, select, working_order
from daskgraph.data.sources import read_source
from daskgraph.data.store import write_data
from daskgraph.errors import ConvergenceWarning
from daskgraph.options import Covariance, LearnOptions, Method, NodesIn, RefineOptions, check_choice
from daskgraph.result import exports
from daskgraph.result.assembly import assemble
from daskgraph.result.edges import Choice, edge_table
from daskgraph.result.matrices import with_matrices
from daskgraph.result.refinement import starting_point, with_refinement
from daskgraph.result.schema import require
from daskgraph.result.store import (
    REFINEMENT,
    identity,
    provenance,
    read_network,
    write_network,
    write_refinement,
)
from daskgraph.stores import (
    StrPath,
    check_target,
    open_store,
    publishing,
    read_attributes,
    scratch_beside,
    stamp,
)


def ingest(
    source: Any, out: StrPath, *, nodes_in: NodesIn | None = None, overwrite: bool = False
) -> xr.Dataset:
    """Write a table or an array to a chunked, checksummed zarr store, and open that lazily.

    Args:
        source: A TSV or CSV file, a DataFrame, a DataArray, or a NumPy, SciPy sparse or Dask array.
        out: The store's folder.
        nodes_in: Whether the nodes are the "rows" or the "columns". In memory they are the columns
            unless told. A file whose names do not show which is refused.
        overwrite: Replace a store that holds other data.
    """
    out = Path(out)
    check_target(out, stamp("data"), overwrite)
    table = read_source(source, nodes_in)
    with publishing(out) as new:
        write_data(table, new)
        fingerprint = read_attributes(new)["fingerprint"]
        check_target(out, stamp("data") | {"fingerprint": fingerprint}, overwrite)
    return open_store(out, "data")


def learn(
    data: Any,
    *,
    method: Method = LearnOptions.method,
    regulators: StrPath | Iterable[object] | None = None,
    nodes_in: NodesIn | None = None,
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
        nodes_in: As for `ingest`.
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
    options = LearnOptions(method, covariance, seed, ridge, bandwidth, features, alpha, counts)
    names, out = regulator_names(regulators), None if out is None else Path(out)
    if out is not None:
        check_target(out, stamp("network"), overwrite)
    with connect(client) as client, scratch_beside(out) as scratch:
        check_workers(client, scratch)
        store = _ingested(data, nodes_in, names or [], scratch)
        selection = select(store, names)
        check_feasible(store, selection, options)
        neighbors = store.indexes["node"][selection.is_neighbor]
        attributes = provenance(options, store.attrs["fingerprint"], names, neighbors)
        if out is not None and not overwrite and check_target(out, identity(attributes), False):
            return load(out)
        findings = run(client, *learning_graph(store, selection, options, scratch), "learn")
        _warn_unless(findings.chosen.get("converged", True), "The graphical lasso")
        net = assemble(
            findings, store, selection.order, selection.status, selection.is_neighbor, attributes
        )
        if out is None:
            return with_matrices(run_here(net))
        save(with_matrices(net), out, overwrite=overwrite)
    return load(out)


def refine(
    net: Any,
    *,
    components: int = RefineOptions.components,
    signed: bool = RefineOptions.signed,
    samples: int | None = None,
    client: Any = None,
) -> xr.Dataset:
    """Fit a sparse graph with exactly so many connected components to the covariance.

    Args:
        net: A result of `learn` or `load`, or a covariance matrix.
        components: How many modules. None is a single node, and each has a regulator.
        signed: Allow negative edges. False gives the plain Laplacian model.
        samples: How many samples a bare covariance came from, which sets the sparsity penalty.
            Without it there is none. A result knows its own.
        client: As for `learn`.

    Returns:
        A new Dataset with `weight` and `component` added. `net` and its store do not change.
    """
    net, factor, kept = starting_point(net)
    options = RefineOptions(components, signed, kept if samples is None else samples)
    nodes = net.indexes["node"]
    is_neighbor = nodes.isin(net.indexes["neighbor"])
    order = working_order(nodes, net["status"].to_numpy() == "ok", is_neighbor)
    regulators = int(is_neighbor[order].sum())
    check_components(components, len(order), regulators)
    with connect(client) as client:
        check_workers(client, None)
        graph = refining_graph(factor, order, regulators, options)
        labels, modules = run(client, *graph, "refine")
    net = with_refinement(net, order, labels, modules, options)
    _warn_unless(net.attrs["refinement"]["converged"], "The fit of a module")
    return net


def edges(
    net: xr.Dataset, *, fdr: float | None = None, top: int | None = None, refined: bool = False
) -> pd.DataFrame:
    """The best pairs, each once and best first; by default each node's 100 best.

    Args:
        net: A result of `learn`, `refine` or `load`.
        fdr: Only pairs with a q-value up to this.
        top: Only this many pairs in all.
        refined: Only the edges of the structured graph.

    Returns:
        Columns source, target, score and sign (+1 or -1), then the estimates. With a regulator
        list the source is a regulator.
    """
    return run_here(edge_table(net, Choice(fdr, top, refined)))


def export(
    net: xr.Dataset,
    path: StrPath,
    *,
    format: exports.Format = "table",
    fdr: float | None = None,
    top: int | None = None,
    refined: bool = False,
) -> None:
    """Write `edges` to a .tsv or .csv file, as a plain "table" or for pySCENIC ("scenic")."""
    check_choice("format", format, get_args(exports.Format))
    exports.delimiter_of(Path(path))
    table = run_here(edge_table(net, Choice(fdr, top, refined), details=format == "table"))
    if format == "scenic":
        turned, scores = exports.reversed_edges(net, table)
        if scores is not None:
            turned = turned.assign(score=run_here(scores.data))
        table = exports.scenic_table(table, turned)
    exports.write_table(table, Path(path))


def load(path: StrPath) -> xr.Dataset:
    """Open a stored result lazily."""
    return read_network(Path(path))


def save(net: xr.Dataset, path: StrPath, *, overwrite: bool = False) -> None:
    """Store a result, whole or not at all. One from other data or options needs `overwrite`."""
    require(net, "covariance")
    path = Path(path)
    check_target(path, identity(net.attrs), overwrite)
    with publishing(path) as new:
        run_here(write_network(net, new))
        check_target(path, identity(net.attrs), overwrite)


def save_refinement(net: xr.Dataset, path: Path) -> None:
    """Add the refinement of `load(path)` to that store, whole or not at all."""
    with publishing(path / REFINEMENT) as new:
        run_here(write_refinement(net, new))


def _ingested(
    data: Any, nodes_in: NodesIn | None, regulators: list[str], scratch: Path
) -> xr.Dataset:
    if isinstance(data, xr.Dataset) and "values" in data:
        data = data["values"]
    if isinstance(data, str | PathLike) and Path(data).is_dir():
        return open_store(Path(data), "data")
    write_data(read_source(data, nodes_in, regulators), scratch / "data")
    return open_store(scratch / "data", "data")


def _warn_unless(converged: bool, solver: str) -> None:
    if not converged:
        message = f"{solver} stopped at its iteration cap, so the result is approximate."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
