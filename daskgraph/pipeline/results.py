"""The verbs that read a result."""

from typing import Any

import pandas as pd
import xarray as xr
from scipy.sparse import csr_array

from daskgraph.options import Format
from daskgraph.stores import StrPath, as_path
from daskgraph.views.edges import INTERNAL, Choice, edge_table
from daskgraph.views.exports import write_export
from daskgraph.views.graphs import as_anndata, as_networkx, as_sparse, graph_of
from daskgraph.views.nodes import module_profiles, node_table, with_membership
from daskgraph.views.report import write_report


def edges(
    net: xr.Dataset, *, fdr: float | None = None, top: int | None = None, refined: bool = False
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

    Returns
    -------
    pandas.DataFrame
        Columns source, target, score and sign (+1 or -1), then the estimates and, if the result
        has them, the ends' symbols. With a regulator list the source is a regulator. If no pair
        qualifies, there are no rows.

    Examples
    --------
    >>> dg.edges(net, fdr=0.05).query("sign < 0")
    """
    table = edge_table(net, Choice(fdr, top, refined)).drop(columns=INTERNAL)
    return table.astype(dict.fromkeys(("source", "target"), table["source"].cat.categories.dtype))


def nodes(
    net: xr.Dataset, *, fdr: float | None = None, top: int | None = None, refined: bool = False
) -> pd.DataFrame:
    """A row for each node: its module, degree, hub strength, membership and status.

    The edges that count are chosen as in `edges`. By default they are the refined graph's or,
    before `refine`, those at a false discovery rate of 0.05.
    """
    chosen = edge_table(net, Choice(fdr, top, refined).or_sparse(net))
    return with_membership(net, node_table(net, chosen))


def profiles(net: xr.Dataset) -> pd.DataFrame:
    """Each module's summary profile, or eigengene: samples x modules, NaN for a dropped sample."""
    return module_profiles(net)


def export(
    net: xr.Dataset,
    path: StrPath,
    *,
    format: Format | None = None,
    fdr: float | None = None,
    top: int | None = None,
    refined: bool = False,
    overwrite: bool = False,
) -> int:
    """Write a file for another program, whole or not at all.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.
    path : str or path-like
        A file or URL. Its ending picks the format: .tsv or .csv for a table of `edges`, .graphml,
        .h5ad for AnnData, or .npz for SciPy.
    format : str, optional
        Another table: "scenic" for pySCENIC, "nodes" or "profiles".
    fdr, top, refined
        As for `edges`.
    overwrite : bool
        Replace a file at `path` even if it is no earlier export.

    Returns
    -------
    int
        How many rows or edges were written.

    Examples
    --------
    >>> dg.export(net, "edges.tsv", fdr=0.05)
    """
    return write_export(net, as_path(path), format, Choice(fdr, top, refined), overwrite)


def report(
    net: xr.Dataset,
    path: StrPath,
    *,
    title: str = "Network",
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
    fdr, top, refined
        As for `nodes`.
    overwrite : bool
        Replace a file at `path` even if it is no earlier report.

    Examples
    --------
    >>> dg.report(net, "report.html", title="Liver")
    """
    write_report(net, as_path(path), Choice(fdr, top, refined), title, overwrite)


def to_networkx(
    net: xr.Dataset, *, fdr: float | None = None, top: int | None = None, refined: bool = False
) -> Any:
    """`edges` as a networkx Graph of all the nodes; a DiGraph if there is a regulator list."""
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

    `values` is "signed_score", "score", "correlation" (the partial correlation, or the screen's
    for an untested pair) or, with `refined`, "weight".
    """
    return as_sparse(graph_of(net, Choice(fdr, top, refined)), values)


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

    Genes and cells are matched by name. Without `adata`, the AnnData has only those annotations.
    """
    return as_anndata(net, Choice(fdr, top, refined), adata, key)
