"""Files for other programs, each written whole or not at all."""

import io
import zipfile
from pathlib import Path, PurePath
from typing import Any, get_args

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from daskgraph.errors import InputError
from daskgraph.options import Format, check_choice
from daskgraph.stores import Location, shown
from daskgraph.views.edges import INTERNAL, Choice, edge_table
from daskgraph.views.entries import Entries
from daskgraph.views.graphs import as_anndata, as_sparse, graph_of
from daskgraph.views.modules import module_profiles
from daskgraph.views.nodes import node_table
from daskgraph.views.replacing import replacing
from daskgraph.views.samples import repair_table, sample_table

DELIMITERS = {".tsv": "\t", ".txt": "\t", ".csv": ","}
TABLES = ("table", "scenic", "nodes", "profiles", "samples", "repairs")
FORMATS: dict[str, tuple[str, ...]] = {
    **{suffix + zipped: TABLES for zipped in ("", ".gz") for suffix in DELIMITERS},
    ".graphml": ("graphml",),
    ".graphml.gz": ("graphml",),
    ".h5ad": ("anndata",),
    ".npz": ("sparse",),
}
"""What a file with each ending can hold. The first is the default."""
RHO_THRESHOLD = 0.03
"""pySCENIC's own: a smaller correlation is neither activation nor repression."""


def write_export(
    net: xr.Dataset, path: Location, format: Format | None, choice: Choice, overwrite: bool
) -> int:
    """Returns how many rows or edges were written."""
    from daskgraph.views.writers import write_graphml, write_table

    ending, kind = _format_of(path, format)
    with replacing(path, overwrite) as new:
        if kind in TABLES:
            table = _table(net, kind, choice)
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


def _table(net: xr.Dataset, kind: str, choice: Choice) -> pd.DataFrame:
    if kind in ("profiles", "samples", "repairs") and choice != Choice():
        raise InputError(f"{kind.title()} have no edges to choose. Leave out fdr, top and refined.")
    if kind == "profiles":
        return module_profiles(net).add_prefix("module_").reset_index()
    if kind == "samples":
        return sample_table(net).reset_index()
    if kind == "repairs":
        return repair_table(net)
    if kind == "nodes":
        return node_table(net, edge_table(net, choice.or_sparse(net))).reset_index()
    edges = edge_table(net, choice)
    return _adjacencies(net, edges) if kind == "scenic" else edges.drop(columns=INTERNAL)


def _adjacencies(net: xr.Dataset, edges: pd.DataFrame) -> pd.DataFrame:
    """pySCENIC's table. An edge whose target may be a source too is listed both ways.

    rho is the plain correlation. regulation is pySCENIC's call on it, or 0 if that is not the
    edge's sign.
    """
    regulation = edges["sign"].where(edges["sign"] * edges["covariance"] > RHO_THRESHOLD, 0)
    edges = edges.assign(sign=regulation)[["source", "target", "score", "sign", "covariance"]]
    turned = edges.rename(columns={"source": "target", "target": "source"})
    if net.attrs.get("directed"):
        rows, columns = (
            net.indexes[dim].get_indexer(turned[end].cat.categories)[turned[end].cat.codes]
            for dim, end in (("node", "target"), ("neighbor", "source"))
        )
        possible = (rows >= 0) & (columns >= 0)
        score = Entries(net).at("score", rows[possible], columns[possible])
        turned = turned[possible].assign(score=score)
    both = pd.concat([edges, turned]).sort_values("score", ascending=False, kind="stable")
    return both.set_axis(["TF", "target", "importance", "regulation", "rho"], axis=1)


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
