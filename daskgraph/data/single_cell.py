"""AnnData, 10x and loom. Only names are read here, and sparse matrices stay sparse."""

import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from daskgraph.data.arrays import matrix_of, only_layer
from daskgraph.data.files import local_file
from daskgraph.data.matrices import Matrix
from daskgraph.data.tables import Table, check_declared, labels
from daskgraph.errors import InputError, optional
from daskgraph.listing import counted
from daskgraph.stores import Location

GENES = "Gene Expression"
LOOM_NAMES = ("gene", "genes", "gene_name", "gene_names", "var_names", "accession", "gene_id")
LOOM_CELLS = ("cellid", "obs_names", "cell_id", "cell_names", "barcode", "cell", "cells")


def from_anndata(data: Any, layer: str | None) -> Table:
    layers = [name for name in data.layers if name is not None]
    layer, notes = _layer(layers + ["raw"] * (data.raw is not None), layer)
    holder = data.raw if layer == "raw" and layer not in layers else data
    values = data.layers[layer] if layer in layers else holder.X
    obs, var = (f if isinstance(f, pd.DataFrame) else f.to_memory() for f in (data.obs, holder.var))
    return _annotated(getattr(values, "group", values), obs, var, notes)


def from_anndata_group(group: Any, layer: str | None) -> Table:
    """From the root of an h5ad file or an AnnData zarr store. Only names are read at once."""
    anndata = optional("anndata", "Reading AnnData")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About old layouts and repeated names: both are handled.
        if hasattr(group["obs"], "dtype"):  # Before AnnData 0.7, which only its reader can mend.
            return from_anndata(anndata.read_h5ad(group.filename), layer)
        layers = list(group.get("layers", ()))
        layer, notes = _layer(layers + ["raw"] * ("raw/X" in group), layer)
        holder = group["raw"] if layer == "raw" and layer not in layers else group
        values = group["layers"][layer] if layer in layers else holder.get("X")
        obs, var = map(anndata.io.read_elem, (group["obs"], holder["var"]))
        if isinstance(var, dict):  # SeuratDisk does not mark raw's as a table.
            index = var.pop("_index")
            var = pd.DataFrame({k: v for k, v in var.items() if k != "__categories"}, index)
        return _annotated(values, obs, var, notes)


def _layer(others: list[str], layer: str | None) -> tuple[str, tuple[str, ...]]:
    """The matrix to read, and a note if there was a choice: X is often scaled or clipped."""
    note = f"read X; layer (--layer) would pick one of: {', '.join(others)}"
    return only_layer(["X", *others], layer, needed=False), (note,) * bool(others and not layer)


def _annotated(values: Any, obs: pd.DataFrame, var: pd.DataFrame, notes: tuple[str, ...]) -> Table:
    if values is None:
        raise InputError("The AnnData has no X. Name one of its layers with layer (--layer).")
    shape = values.shape if hasattr(values, "dtype") else values.attrs["shape"]
    _check_shape(shape, len(obs), len(var))
    if hasattr(values, "dtype"):
        matrix = matrix_of(values)
    elif values.attrs["encoding-type"] == "csr_matrix":
        matrix = matrix_of(values, len(var))
    else:
        matrix = matrix_of(values, len(obs)).T
    _check_shape((len(matrix.rows), len(matrix.columns)), len(obs), len(var))
    table = Table(labels(obs.index), labels(var.index), matrix, "columns", _obs(obs), var, notes)
    kinds = labels(var.get("feature_types", var.get("feature_type", ())))
    return table.without(1, (kinds != GENES) & (GENES in kinds), f"left out, as not {GENES}")


def _obs(frame: pd.DataFrame) -> pd.DataFrame:
    """Here text is a category even if it is all digits, as the names of clusters are."""
    texts = frame.select_dtypes(exclude="number").astype("category").items()
    named = {str(name): column.map(str, na_action="ignore") for name, column in texts}
    return frame.assign(**named).astype(dict.fromkeys(named, "category"))


def _check_shape(shape: Any, *named: int) -> None:
    if (shape := tuple(map(int, shape))) != named:
        raise InputError(
            f"The matrix has shape {shape}, but there are names for {named}. "
            "They must be those of its rows and columns, with no header."
        )


def from_hdf5(file: Any, layer: str | None) -> Table:
    """Whichever of h5ad, loom and Cell Ranger's formats an open file is in."""
    shapes: list[tuple[int, ...]] = []
    file.visititems(lambda _, item: shapes.append(getattr(item, "shape", None) or ()))
    check_declared(shapes, file.id.get_filesize())
    if "obs" in file and "var" in file:
        return from_anndata_group(file, layer)
    if "row_attrs" in file:
        return _from_loom(file, layer)
    if "matrix/features" in file:
        group = file["matrix"]
        features = [group["features"][name][:] for name in ("id", "name", "feature_type")]
    elif genomes := [name for name in file if f"{name}/gene_names" in file]:
        group, layer = file[only_layer(genomes, layer)], None
        features = [group["genes"][:], group["gene_names"][:]]
    else:
        raise InputError(
            f"{Path(file.filename).name} holds {counted(list(file))} items, and is no h5ad, loom "
            "or Cell Ranger file. Read it with its own library, and pass the array."
        )
    matrix = matrix_of(group, len(features[0])).T
    return _from_features(features, group["barcodes"][:], matrix, layer)


def from_10x(path: Path, source: Location, stack: ExitStack, layer: str | None) -> Table:
    """From the folder or its matrix, copied from `source`. GEO prefixes all three names."""
    from scipy.io import mminfo, mmread

    if path.is_dir():
        found = sorted(file.name for file in path.glob("*.mtx*"))
        if len({name.removesuffix(".gz") for name in found}) != 1:
            raise InputError(
                f"The folder {path.name} is no zarr store and holds {len(found)} matrix-market "
                "files. Give a table, a store, a 10x folder, or one matrix.mtx file."
            )
        source = path = path / found[0]
    features, barcodes = (_beside(source, stack, *k) for k in (["features", "genes"], ["barcodes"]))
    *shape, entries = mminfo(path)[:3]
    _check_shape(shape, len(features), len(barcodes))
    check_declared([(entries,)], path.stat().st_size)
    values = mmread(path, spmatrix=False)
    columns = [features[k] for k in (0, min(1, features.shape[1] - 1), 2) if k in features]
    return _from_features(columns, barcodes[0], matrix_of(values), layer)


def _beside(matrix: Location, stack: ExitStack, *kinds: str) -> pd.DataFrame:
    prefix = matrix.name.rpartition("matrix.")[0]
    for name in (f"{prefix}{kind}.tsv{end}" for kind in kinds for end in (".gz", "")):
        if (path := matrix.with_name(name)).exists():
            file = local_file(path, stack)
            return pd.read_csv(file, sep="\t", header=None, dtype=str, na_filter=False)
    raise InputError(
        f"{matrix.name} is a matrix-market file without 10x's names. Put {prefix}{kinds[0]}.tsv.gz "
        "beside it, or load it with scipy.io.mmread and pass an AnnData."
    )


def _from_features(features: list[Any], barcodes: Any, matrix: Matrix, layer: str | None) -> Table:
    """`features` are IDs, names and perhaps types. One type is kept: `layer`, or else genes."""
    ids, names, *types = map(labels, features)
    _check_shape((len(matrix.rows), len(matrix.columns)), len(ids), len(barcodes))
    kinds = types[0] if types else labels([GENES] * len(ids))
    offered = list(kinds.unique())
    kind = only_layer(offered, layer or (GENES if GENES in offered else None))
    table = Table(names, labels(barcodes), matrix, "rows", pd.DataFrame({"id": ids}))
    return table.without(0, kinds != kind, f"left out, as not {kind}")


def _from_loom(file: Any, layer: str | None) -> Table:
    layer = only_layer(["matrix", *file.get("layers", ())], layer, needed=False)
    values = file["matrix" if layer == "matrix" else f"layers/{layer}"]
    genes, cells = (_attributes(file[name]) for name in ("row_attrs", "col_attrs"))
    names, barcodes = _first(genes, LOOM_NAMES), _first(cells, LOOM_CELLS)
    rows = labels(range(values.shape[0]) if names is None else names, getattr(names, "name", None))
    columns = labels(range(values.shape[1]) if barcodes is None else barcodes)
    _check_shape(values.shape, len(rows), len(columns))
    infos = genes.reindex(range(len(rows))), _obs(cells.reindex(range(len(columns))))
    return Table(rows, columns, matrix_of(values), "rows", *infos)


def _attributes(group: Any) -> pd.DataFrame:
    columns = {name: item[:] for name, item in group.items() if item.ndim == 1}
    texts = {name: labels(cells) for name, cells in columns.items() if cells.dtype.kind in "SO"}
    return pd.DataFrame(
        {name: cells for name, cells in columns.items() if not cells.dtype.names} | texts
    )


def _first(frame: pd.DataFrame, wanted: tuple[str, ...]) -> pd.Series | None:
    present = {name.casefold(): name for name in frame}
    return next((frame[present[name]] for name in wanted if name in present), None)
