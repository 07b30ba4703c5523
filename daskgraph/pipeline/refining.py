"""The verb `refine`."""

from typing import Any

import xarray as xr

from daskgraph.cluster.clients import connect, run
from daskgraph.cluster.refining import check_components, refining_graph
from daskgraph.data.selection import working_order
from daskgraph.errors import warn_unless_converged
from daskgraph.options import RefineOptions
from daskgraph.result.refinement import starting_point, with_refinement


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
        graph = refining_graph(factor, order, regulators, options)
        labels, modules = run(client, *graph, "refine")
    net = with_refinement(net, order, labels, modules, options)
    warn_unless_converged(net.attrs["refinement"]["converged"], "The fit of a module")
    return net
