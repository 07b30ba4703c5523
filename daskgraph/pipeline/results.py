"""The verbs that read a result."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr
from scipy.sparse import csr_array

from daskgraph.data.gene_sets import GeneSets
from daskgraph.errors import InputError
from daskgraph.options import Format
from daskgraph.pipeline import comparing
from daskgraph.result.groups import group_of
from daskgraph.runtime.clients import client_of
from daskgraph.stores import StrPath, as_path
from daskgraph.views.edges import INTERNAL, Choice, edge_table
from daskgraph.views.exports import write_export
from daskgraph.views.graphs import as_anndata, as_networkx, as_sparse, graph_of
from daskgraph.views.nodes import node_table
from daskgraph.views.report import write_report
from daskgraph.views.report.comparison import comparison_of
from daskgraph.views.report.contents import contents_of
from daskgraph.views.samples import repair_table, sample_table


def edges(
    net: xr.Dataset,
    *,
    fdr: float | None = None,
    top: int | None = None,
    refined: bool = False,
    client: Any = None,
) -> pd.DataFrame:
    """The best pairs, each once and best first; by default each node's 100 best.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.
    fdr : float, optional
        Only pairs with a q-value up to this.
    top : int, optional
        Only this many pairs in all.
    refined : bool
        Only the edges of the structured graph.
    client : optional
        As for `learn`. Its workers form the scores of a large result.

    Returns
    -------
    pandas.DataFrame
        Columns source, target, score and sign (+1 or -1), then the estimates and, if the result
        has them, the ends' symbols. With a regulator list the source is a regulator. If no pair
        qualifies, there are no rows.

    Examples
    --------
    >>> net = dg.learn(dg.simulate(nodes=30).data)
    >>> list(dg.edges(net, fdr=0.05))[:4]
    ['source', 'target', 'score', 'sign']
    """
    with _activated(client):
        table = edge_table(net, Choice(fdr, top, refined)).drop(columns=INTERNAL)
    return table.astype(dict.fromkeys(("source", "target"), table["source"].cat.categories.dtype))


def nodes(
    net: xr.Dataset, *, fdr: float | None = None, top: int | None = None, refined: bool = False
) -> pd.DataFrame:
    """A row for each node: its module, degree, hub strength, membership and status.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.
    fdr, top, refined
        The edges that count towards the degree, as for `edges`. By default they are the refined
        graph's or, with no modules, those at a false discovery rate of 0.05.

    Returns
    -------
    pandas.DataFrame
        Indexed by node. `membership` is the correlation with the module's profile (WGCNA's kME),
        and `hub_strength` its size as a share of the module's largest. With no modules, hub
        strength comes from the summed scores of the edges.

    Examples
    --------
    >>> net = dg.refine(dg.learn(dg.simulate(nodes=30, modules=3).data), components=3)
    >>> hubs = dg.nodes(net).query("module == 0").nlargest(5, "hub_strength")
    """
    return node_table(net, edge_table(net, Choice(fdr, top, refined).or_sparse(net)))


def samples(net: xr.Dataset) -> pd.DataFrame:
    """How far `learn` trusted each sample, and why.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.

    Returns
    -------
    pandas.DataFrame
        Indexed by sample: the `weight`, from 0 to 1; the squared `distance` from the other
        samples, where 1 is typical; and the `reason` for a weight under 1.

    Examples
    --------
    >>> net = dg.learn(dg.simulate(nodes=30, outliers=0.1).data)
    >>> doubted = dg.samples(net).query("weight < 1")
    """
    return sample_table(net)


def repairs(net: xr.Dataset) -> pd.DataFrame:
    """The single values that `learn` changed or filled in.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.

    Returns
    -------
    pandas.DataFrame
        Columns sample, node, observed (NaN for a gap) and repaired.

    Examples
    --------
    >>> net = dg.learn(dg.simulate(nodes=30, bad_values=0.01).data)
    >>> list(dg.repairs(net))
    ['sample', 'node', 'observed', 'repaired']
    """
    return repair_table(net)


def export(
    net: xr.Dataset,
    path: StrPath,
    *,
    format: Format | None = None,
    gene_sets: GeneSets | None = None,
    fdr: float | None = None,
    top: int | None = None,
    refined: bool = False,
    overwrite: bool = False,
    client: Any = None,
) -> int:
    """Write a file for another program, whole or not at all.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.
    path : str or path-like
        A file or URL. Its ending picks the format: .tsv or .csv for a table of `edges`, .graphml,
        .gmt for the modules as gene sets, .h5ad for AnnData, or .npz for SciPy.
    format : str, optional
        Another table: "scenic" for pySCENIC, "decoupler", "modules", "nodes", "profiles",
        "samples" or "repairs".
    gene_sets : path-like or dict, optional
        For the format "modules", as for `modules`.
    fdr, top, refined, client
        As for `edges`.
    overwrite : bool
        Replace a file at `path` even if it is no earlier export.

    Returns
    -------
    int
        How many rows or edges were written.

    Examples
    --------
    >>> net = dg.learn(dg.simulate(nodes=30).data)
    >>> dg.export(net, "edges.tsv", top=10)
    10
    """
    choice = Choice(fdr, top, refined)
    with _activated(client):
        return write_export(net, as_path(path), format, choice, overwrite, gene_sets)


@contextmanager
def _activated(target: Any) -> Iterator[None]:
    """Make the client that `target` stands for the active one."""
    with client_of(target) as client, nullcontext() if client is None else client.as_current():
        yield


def report(
    net: xr.Dataset,
    path: StrPath,
    *,
    title: str = "Network",
    gene_sets: GeneSets | None = None,
    traits: Any = None,
    compare: tuple[str, str] | None = None,
    donor: str | pd.Series | None = None,
    fdr: float | None = None,
    top: int | None = None,
    refined: bool = False,
    overwrite: bool = False,
) -> None:
    """Write one HTML file that needs no connection.

    It shows the network, its edges, modules and hubs, and what was set aside.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.
    path : str or path-like
        A file or URL that ends in .html.
    title : str
        The page's heading.
    gene_sets : path-like or dict, optional
        As for `modules`. The page then says what each module is enriched for.
    traits : pandas.DataFrame, pandas.Series, AnnData or path-like, optional
        As for `associate`. The page then says which traits each module follows.
    compare : (str, str), optional
        Two groups of a result of `learn` with `by`. The page then shows the edges that differ.
    donor : str or pandas.Series, optional
        With `compare`, as for the function of that name.
    fdr, top, refined
        As for `nodes`.
    overwrite : bool
        Replace a file at `path` even if it is no earlier report.

    Examples
    --------
    >>> net = dg.refine(dg.learn(dg.simulate(nodes=30, modules=3).data), components=3)
    >>> dg.report(net, "report.html", title="Liver")
    """
    choice = Choice(fdr, top, refined)
    if compare is None:
        if donor is not None:
            raise InputError("donor belongs to a comparison. Give compare too, or leave it out.")
        contents = partial(contents_of, net, choice, gene_sets, traits)
    elif refined or gene_sets is not None or traits is not None:
        raise InputError("A comparison has no modules. Leave out gene_sets, traits and refined.")
    elif isinstance(compare, str) or len(compare) != 2:
        raise InputError(f"compare is {compare!r}; give the names of two groups.")
    else:
        contents = partial(_comparison, net, *compare, donor, choice)
    write_report(contents, as_path(path), title, overwrite)


def _comparison(net: xr.Dataset, a: str, b: str, donor: Any, choice: Choice) -> dict[str, Any]:
    differences = comparing.compare(net, a, b, donor=donor)
    groups = {str(name): group_of(net, name) for name in (a, b)}
    return comparison_of(groups, differences, choice, donor is not None)


def to_networkx(
    net: xr.Dataset, *, fdr: float | None = None, top: int | None = None, refined: bool = False
) -> Any:
    """`edges` as a graph of all the nodes.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.
    fdr, top, refined : optional
        As for `edges`.

    Returns
    -------
    networkx.Graph
        A DiGraph if there is a regulator list.

    Examples
    --------
    >>> net = dg.learn(dg.simulate(nodes=30).data)
    >>> dg.to_networkx(net, top=10).number_of_edges()
    10
    """
    return as_networkx(graph_of(net, Choice(fdr, top, refined)))


def to_sparse(
    net: xr.Dataset,
    *,
    values: str = "signed_score",
    fdr: float | None = None,
    top: int | None = None,
    refined: bool = False,
) -> csr_array:
    """`edges` as a symmetric matrix, in the order of `node`.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.
    values : str
        "signed_score", "score", "correlation" (the partial correlation, or the screen's for an
        untested pair) or, with `refined`, "weight".
    fdr, top, refined : optional
        As for `edges`.

    Returns
    -------
    scipy.sparse.csr_array

    Examples
    --------
    >>> net = dg.learn(dg.simulate(nodes=30).data)
    >>> dg.to_sparse(net, top=10).nnz
    20
    """
    return as_sparse(graph_of(net, Choice(fdr, top, refined), hubs=False), values)


def to_anndata(
    net: xr.Dataset,
    adata: Any = None,
    *,
    key: str = "daskgraph",
    fdr: float | None = None,
    top: int | None = None,
    refined: bool = False,
) -> Any:
    """A copy of `adata` with `edges` in `varp`, modules in `var` and their profiles in `obsm`.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.
    adata : AnnData, optional
        Genes and cells are matched by name. Without it, the AnnData has only the annotations.
    key : str
        What the names of the annotations begin with.
    fdr, top, refined : optional
        As for `edges`.

    Returns
    -------
    AnnData

    Examples
    --------
    >>> net = dg.refine(dg.learn(dg.simulate(nodes=30, modules=3).data), components=3)
    >>> dg.to_anndata(net).var["daskgraph_module"].nunique()
    3
    """
    return as_anndata(net, Choice(fdr, top, refined), adata, key)
