"""Files for other programs, each written whole or not at all."""

import io
import zipfile
from pathlib import Path, PurePath
from typing import Any, get_args

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from daskgraph.data.gene_sets import GeneSets
from daskgraph.errors import InputError, optional
from daskgraph.options import Format, check_choice
from daskgraph.stores import Location, shown
from daskgraph.views.edges import INTERNAL, Choice, edge_table
from daskgraph.views.enrichment import module_members, module_table
from daskgraph.views.entries import Entries
from daskgraph.views.graphs import as_anndata, as_sparse, graph_of
from daskgraph.views.modules import module_profiles
from daskgraph.views.nodes import node_table
from daskgraph.views.replacing import check_replaceable, replacing
from daskgraph.views.samples import repair_table, sample_table

DELIMITERS = {".tsv": "\t", ".txt": "\t", ".csv": ","}
TABLES = ("table", "scenic", "nodes", "profiles", "samples", "repairs", "modules", "decoupler")
FORMATS: dict[str, tuple[str, ...]] = {
    **{suffix + zipped: TABLES for zipped in ("", ".gz") for suffix in DELIMITERS},
    ".graphml": ("graphml",),
    ".graphml.gz": ("graphml",),
    ".gmt": ("gmt",),
    ".h5ad": ("anndata",),
    ".npz": ("sparse",),
}
"""What a file with each ending can hold. The first is the default."""
EDGELESS = ("profiles", "samples", "repairs", "modules", "gmt")
FIGURES = (".png", ".pdf", ".svg")
RHO_THRESHOLD = 0.03
"""pySCENIC's own: a smaller correlation is neither activation nor repression."""


def write_export(
    net: xr.Dataset,
    path: Location,
    format: Format | None,
    choice: Choice,
    overwrite: bool,
    gene_sets: GeneSets | None = None,
) -> int:
    """Returns how many rows or edges were written."""
    from daskgraph.views.writers import write_gmt, write_graphml, write_table

    ending, kind = _format_of(path, format)
    if kind in EDGELESS and choice != Choice():
        what = "Modules" if kind == "gmt" else kind.title()
        raise InputError(f"{what} have no edges to choose. Leave out fdr, top and refined.")
    if gene_sets is not None and kind != "modules":
        raise InputError("gene_sets belongs to the format modules. Choose that, or leave it out.")
    with replacing(path, overwrite) as new:
        if kind == "gmt":
            write_gmt(sets := module_members(net), new)
            return len(sets)
        if kind in TABLES:
            table = _table(net, kind, choice, gene_sets)
            write_table(table, new, DELIMITERS[ending.removesuffix(".gz")])
            return len(table)
        if kind == "anndata":
            adata = as_anndata(net, choice, None, "daskgraph")
            _write_anndata(adata, new)
            return len(adata.uns["daskgraph"]["edges"])
        graph = graph_of(net, choice, hubs=kind == "graphml")
        if kind == "graphml":
            write_graphml(graph, new)
        else:
            _write_sparse(as_sparse(graph, "signed_score"), graph.nodes.index, new)
        return len(graph.edges)


def check_frame(path: Location, overwrite: bool) -> None:
    """Refuse, before any work, what `write_frame` would."""
    _format_of(path, "table")
    check_replaceable(path, overwrite)


def write_frame(table: pd.DataFrame, path: Location, overwrite: bool) -> None:
    """A table that has been computed already, without its index."""
    from daskgraph.views.writers import write_table

    ending, _ = _format_of(path, "table")
    with replacing(path, overwrite) as new:
        write_table(table, new, DELIMITERS[ending.removesuffix(".gz")])


def check_figure(path: Location, overwrite: bool) -> None:
    """Refuse, before any work, what `write_figure` would."""
    optional("matplotlib", "Plotting")
    if path.suffix.lower() not in FIGURES:
        raise InputError(f"Cannot draw to {shown(path)}. Name a {', '.join(FIGURES)} file.")
    check_replaceable(path, overwrite)


def write_figure(figure: Any, path: Location, overwrite: bool) -> None:
    with replacing(path, overwrite) as new:
        figure.savefig(new, format=path.suffix[1:].lower(), dpi=150)


def _format_of(path: Location, format: Format | None) -> tuple[str, str]:
    if format is not None:
        check_choice("format", format, get_args(Format))
    endings = [ending for ending, kinds in FORMATS.items() if format is None or format in kinds]
    ending = next((end for end in endings if path.name.lower().endswith(end)), None)
    if ending is None or (isinstance(path, Path) and path.is_dir()):
        plain = (end for end in endings if PurePath(end).suffix != ".gz")
        raise InputError(
            f"Cannot write {f'the format {format}' if format else 'an export'} to {shown(path)}. "
            f"Name a file that ends in {', '.join(plain)}."
        )
    return ending, format or FORMATS[ending][0]


def _table(net: xr.Dataset, kind: str, choice: Choice, gene_sets: GeneSets | None) -> pd.DataFrame:
    if kind == "modules":
        return module_table(net, gene_sets).reset_index()
    if kind == "profiles":
        return module_profiles(net).add_prefix("module_").reset_index()
    if kind == "samples":
        return sample_table(net).reset_index()
    if kind == "repairs":
        return repair_table(net)
    if kind == "nodes":
        return node_table(net, edge_table(net, choice.or_sparse(net))).reset_index()
    edges = edge_table(net, choice)
    if kind == "decoupler":
        both = _both_ways(net, edges[["source", "target", "score", "sign"]])
        return both[["source", "target"]].assign(weight=both["score"] * both["sign"])
    return _adjacencies(net, edges) if kind == "scenic" else edges.drop(columns=INTERNAL)


def _adjacencies(net: xr.Dataset, edges: pd.DataFrame) -> pd.DataFrame:
    """pySCENIC's table.

    rho is the plain correlation. regulation is pySCENIC's call on it, or 0 if that is not the
    edge's sign.
    """
    regulation = edges["sign"].where(edges["sign"] * edges["covariance"] > RHO_THRESHOLD, 0)
    edges = edges.assign(sign=regulation)[["source", "target", "score", "sign", "covariance"]]
    columns = ["TF", "target", "importance", "regulation", "rho"]
    return _both_ways(net, edges).set_axis(columns, axis=1)


def _both_ways(net: xr.Dataset, edges: pd.DataFrame) -> pd.DataFrame:
    """An edge whose target may be a source too is listed both ways."""
    turned = edges.rename(columns={"source": "target", "target": "source"})
    if net.attrs.get("directed"):
        rows, columns = (
            net.indexes[dim].get_indexer(turned[end].cat.categories)[turned[end].cat.codes]
            for dim, end in (("node", "target"), ("neighbor", "source"))
        )
        possible = (rows >= 0) & (columns >= 0)
        score = Entries(net).at("score", rows[possible], columns[possible])
        turned = turned[possible].assign(score=score)
    both = pd.concat([edges, turned], ignore_index=True)
    return both.sort_values("score", ascending=False, kind="stable")


def _write_anndata(adata: Any, path: Path) -> None:
    """By way of memory, since HDF5 may crash the process when a write to disk fails."""
    import h5py
    from anndata.io import write_elem

    with h5py.File(image := io.BytesIO(), "w") as root:
        root.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        for name in ("obs", "var"):
            write_elem(root, name, getattr(adata, name))
        for name in ("obsm", "varm", "obsp", "varp", "layers", "uns"):
            write_elem(root, name, dict(getattr(adata, name)))
    path.write_bytes(image.getbuffer())


def _write_sparse(matrix: sparse.csr_array, names: pd.Index, path: Path) -> None:
    """SciPy's file, with the names as one more array, which its reader passes over."""
    with path.open("wb") as file:
        sparse.save_npz(file, matrix, compressed=False)
    with zipfile.ZipFile(path, "a") as archive, archive.open("node.npy", "w") as member:
        np.save(member, np.array(names, str))
