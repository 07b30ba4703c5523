"""The verb `refine`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from daskgraph.data.selection import working_order
from daskgraph.errors import warn_unless_converged
from daskgraph.options import RefineOptions, Solver
from daskgraph.result.refinement import (
    covariance_in,
    has_resamples,
    starting_point,
    values_in,
    with_refinement,
)
from daskgraph.runtime.clients import connect
from daskgraph.runtime.scratch import scratch_runner
from daskgraph.spectral.feasibility import check_module, check_request
from daskgraph.spectral.model import Graph
from daskgraph.spectral.pruning import with_signs
from daskgraph.steps.fit import fit_modules, fit_published
from daskgraph.steps.partition import module_stability, partition
from daskgraph.views.entries import Entries
from daskgraph.views.signs import edge_signs, evidence_at


def refine(
    net: Any,
    *,
    components: int | None = None,
    bipartite: bool = False,
    degree: float | None = None,
    spectrum: Sequence[float] | None = None,
    bounds: tuple[float, float] | None = None,
    signed: bool | None = None,
    samples: int | None = None,
    solver: Solver = RefineOptions.solver,
    alpha: float | None = None,
    beta: float | None = None,
    client: Any = None,
) -> xr.Dataset:
    """Fit a sparse graph of a given structure to the covariance.

    The constraints combine. `bipartite`, `degree`, `spectrum`, `bounds` and the published solver
    imply a plain Laplacian, and one component unless `components` or `spectrum` says otherwise.

    Parameters
    ----------
    net : xarray.Dataset, pandas.DataFrame or array
        A result of `learn` or `load`, or a covariance matrix.
    components : int, optional
        How many modules. Each is connected, and has two nodes or more and a regulator. By default
        they are found in the data, and a gene that belongs to none gets -1.
    bipartite : bool
        Split the nodes into two sides, with no edge within a side.
    degree : float, optional
        The sum of edge weights that every node must have.
    spectrum : sequence of float, optional
        The Laplacian's eigenvalues, one for each node, zeros included.
    bounds : (float, float), optional
        The least and the most, (c1, c2), that an eigenvalue other than the zeros may be.
    signed : bool, optional
        Whether edges may be negative. By default they may, where the structure allows.
    samples : int, optional
        How many samples a bare covariance came from, which sets the sparsity penalty. Without it
        there is none. A result knows its own.
    solver : {"blocks", "published"}
        "blocks" gives a graph that has the structure. "published" minimises the paper's objective,
        which only leans towards it.
    alpha : float, optional
        The published objective's l1 penalty; by default 0.
    beta : float, optional
        The published objective's weight on the structure; by default 10,000.
    client : optional
        As for `learn`.

    Returns
    -------
    xarray.Dataset
        `net` with `weight` and `component` added. `net` itself and its store do not change.
        If `learn` had `resamples`, the modules are sought in each too, for `module_stability`.

    Examples
    --------
    >>> net = dg.refine(dg.learn(dg.simulate(nodes=30, modules=3).data), components=3)
    >>> dg.nodes(net)["module"].nunique()
    3
    """
    net, kept = starting_point(net)
    samples = kept if samples is None else samples
    options = RefineOptions(
        components, bipartite, degree, spectrum, bounds, signed, samples, solver, alpha, beta
    )
    nodes = net.indexes["node"]
    is_neighbor = nodes.isin(net.indexes["neighbor"])
    order = working_order(nodes, net["status"].to_numpy() == "ok", is_neighbor)
    regulators = int(is_neighbor[order].sum())
    check_request(options, len(order), regulators)
    size = 8 * len(order) * min(len(order), net.sizes.get("sample", len(order)))
    with connect(client) as cluster, scratch_runner(cluster, size) as runner:
        covariance, labels, stability = covariance_in(runner, net, order, samples), None, None
        if options.solver == "published":
            graphs = [fit_published(runner, covariance, regulators, options)]
        else:
            skewness = net["skewness"].to_numpy()[order] if "skewness" in net else 0.0 * order
            labels = partition(runner, covariance, regulators, options, net.attrs, skewness)
            check_module(options, int(np.bincount(labels + 1)[1:].max(initial=0)))
            graphs = fit_modules(runner, covariance, regulators, labels, options)
            if has_resamples(net):
                values = values_in(runner, net, order, covariance.degrees)
                names = net["sample"].to_numpy()
                stability = module_stability(
                    runner, covariance, values, names, regulators, options, net.attrs, labels
                )
    if graphs and options.signed and "score" in net:
        graphs = _with_edge_signs(net, order, graphs)
    net = with_refinement(net, order, graphs, labels, options, stability)
    warn_unless_converged(net.attrs["refinement"]["converged"], "The fit of the graph")
    return net


def _with_edge_signs(net: xr.Dataset, order: np.ndarray, graphs: list[Graph]) -> list[Graph]:
    """Hold the modules, whose edges index `order`, to the signs that the result's edges have."""
    targets, sources = order[np.concatenate([graph.edges for graph in graphs])].T
    columns = net.indexes["neighbor"].get_indexer(net.indexes["node"][sources])
    evidence = evidence_at(Entries(net), targets, columns)
    cuts = np.cumsum([len(graph.edges) for graph in graphs])[:-1]
    signs, r = np.split(edge_signs(**evidence), cuts), np.split(evidence["covariance"], cuts)
    return [with_signs(*module) for module in zip(graphs, signs, r, strict=True)]
