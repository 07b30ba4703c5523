"""A result as other libraries' objects: networkx, SciPy sparse and AnnData."""

import json
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from daskgraph.data.wording import is_between_samples
from daskgraph.errors import InputError, optional
from daskgraph.options import check_choice
from daskgraph.result.masks import unbroadcast
from daskgraph.result.schema import require
from daskgraph.views.edges import INTERNAL, Choice, edge_table
from daskgraph.views.modules import module_profiles
from daskgraph.views.nodes import node_table, places_of

VALUES = ("signed_score", "score", "correlation", "weight")


class Graph(NamedTuple):
    """The chosen edges among a result's nodes, all of which are listed."""

    nodes: pd.DataFrame
    edges: pd.DataFrame
    ends: np.ndarray
    """Rows (source, target) of places in `nodes`."""
    directed: bool

    def matrix(self, values: Any, size: int | None = None) -> sparse.csr_array:
        """Symmetric, with one value for each edge."""
        size = size or len(self.nodes)
        places = tuple(np.concatenate([self.ends, self.ends[:, ::-1]]).T.astype(np.int32))
        return sparse.csr_array((np.tile(values, 2), places), (size, size))


def graph_of(net: xr.Dataset, choice: Choice, hubs: bool = True) -> Graph:
    """A caller that does not show the `hubs` is spared the pass that finds them."""
    require(net, "covariance")
    among_nodes = net.indexes["neighbor"].isin(net.indexes["node"])
    edges = edge_table(net if among_nodes.all() else net.isel(neighbor=among_nodes), choice)
    directed = bool(net.attrs.get("directed"))
    nodes = node_table(net, edges, hubs).drop(columns="membership", errors="ignore")
    return Graph(nodes, edges, places_of(net, edges), directed)


def as_networkx(graph: Graph) -> Any:
    """Attributes are plain Python values, and absent where there is none, as its writers need."""
    import networkx as nx

    made = nx.DiGraph() if graph.directed else nx.Graph()
    made.add_nodes_from(graph.nodes.to_dict("index").items())
    for edge in graph.edges.drop(columns=INTERNAL).to_dict("records"):
        source, target = edge.pop("source"), edge.pop("target")
        made.add_edge(source, target, **{key: x for key, x in edge.items() if x == x})
    return made


def as_sparse(graph: Graph, values: str) -> sparse.csr_array:
    edges = graph.edges.assign(signed_score=graph.edges["score"] * graph.edges["sign"])
    check_choice("values", values, [name for name in VALUES if name in edges])
    return graph.matrix(edges[values].to_numpy())


def as_anndata(net: xr.Dataset, choice: Choice, adata: Any, key: str) -> Any:
    """A copy of `adata`, or a new AnnData with no values, annotated as scanpy's tools do it."""
    anndata = optional("anndata", "AnnData")
    graph = graph_of(net, choice)
    axis, other = ("obs", "var") if is_between_samples(net) else ("var", "obs")
    samples = pd.Index(list(net.indexes.get("sample", [])), dtype=object)
    if adata is None:
        labels = {axis: graph.nodes.index.astype(object).rename(None), other: samples}
        adata = anndata.AnnData(**{k: pd.DataFrame(index=index) for k, index in labels.items()})
    elif isinstance(adata, anndata.AnnData):
        adata = adata.to_memory(copy=True)
    else:
        raise InputError(f"adata is a {type(adata).__name__}; give an AnnData, or leave it out.")

    table, pairs = getattr(adata, axis), getattr(adata, f"{axis}p")
    placed = graph._replace(ends=_places_in(table.index, graph.nodes.index, axis)[graph.ends])
    score, sign = graph.edges["score"].to_numpy(), graph.edges["sign"].to_numpy()
    for name, values in (("connectivities", score), ("weights", np.copysign(score, sign))):
        pairs[f"{key}_{name}"] = sparse.csr_matrix(placed.matrix(values, len(table)))
    nodes = graph.nodes.reindex(table.index)
    table[f"{key}_degree"] = nodes["degree"].fillna(0).astype(int)
    table[f"{key}_hub_strength"] = nodes["hub_strength"].fillna(0)
    if "module" in nodes:
        names = [str(module) for module in range(graph.nodes["module"].max() + 1)]
        codes = nodes["module"].fillna(-1).astype(int)
        table[f"{key}_module"] = pd.Categorical.from_codes(codes, pd.Index(names, dtype=object))
    if len(samples):
        _annotate_samples(unbroadcast(net), adata, other, key)
    adata.uns[key] = {
        "connectivities_key": f"{key}_connectivities",
        "weights_key": f"{key}_weights",
        "params": _storable(
            net.attrs.get("options", {}) | net.attrs.get("refinement", {}) | asdict(choice)
        ),
        "edges": graph.edges.drop(columns=INTERNAL),
    }
    return adata


def _places_in(names: pd.Index, nodes: pd.Index, axis: str) -> np.ndarray:
    if names.has_duplicates:
        raise InputError(
            f"{names[names.duplicated()][0]} occurs twice in adata.{axis}_names. Nodes are matched "
            f"by name, so call adata.{axis}_names_make_unique() first."
        )
    places = names.get_indexer(nodes)
    if (places < 0).any():
        raise InputError(
            f"{(places < 0).sum():,} of {len(nodes):,} nodes are not in adata.{axis}_names (first: "
            f"{nodes[places < 0][0]}). Give the AnnData that the result was learned from."
        )
    return places


def _annotate_samples(net: xr.Dataset, adata: Any, axis: str, key: str) -> None:
    """Samples are matched by name. One that the result does not know gets NaN."""
    table, samples = getattr(adata, axis), net.indexes["sample"]

    def aligned(values: Any) -> np.ndarray:
        frame = pd.DataFrame(np.asarray(values), samples)
        if not samples.equals(table.index):
            frame = frame[~samples.duplicated(keep=False)].reindex(table.index)
        return frame.to_numpy()

    table[f"{key}_sample_weight"] = aligned(net["sample_weight"])[:, 0]
    if "component" in net and (net["component"] >= 0).any():
        getattr(adata, f"{axis}m")[f"{key}_profiles"] = aligned(module_profiles(net))


def _storable(options: dict[str, Any]) -> dict[str, Any]:
    """h5ad holds no tuple and, for older readers, no None."""
    return {
        name: json.dumps(value) if isinstance(value, list | tuple | dict) else value
        for name, value in options.items()
        if value is not None
    }
