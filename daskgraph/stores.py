"""Folders of zarr arrays that appear whole or not at all, and never replace a stranger."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import xarray as xr
import zarr
from zarr.codecs import ZstdCodec

from daskgraph.errors import StoreError

FORMAT_VERSION = 1
CHECKSUMMED = ZstdCodec(level=1, checksum=True)

StrPath = str | PathLike[str]
Kind = Literal["data", "network", "refinement"]


def stamp(kind: Kind) -> dict[str, Any]:
    """The attributes that mark a store as ours."""
    return {"daskgraph_kind": kind, "daskgraph_format": FORMAT_VERSION}


def read_attributes(path: Path) -> dict[str, Any]:
    """A store's attributes; none if there is no zarr group at `path`."""
    if not (path / "zarr.json").is_file():
        return {}
    try:
        return dict(zarr.open_group(path, mode="r").attrs)
    except ValueError:
        return {}


@contextmanager
def explaining_damage() -> Iterator[None]:
    """Turn a chunk that fails its checksum into a StoreError."""
    try:
        yield
    except RuntimeError as error:
        if "Zstd decompression" not in str(error):
            raise
        raise StoreError("A chunk of the store is damaged. Copy or compute it again.") from error


@explaining_damage()
def open_store(path: Path, kind: Kind) -> xr.Dataset:
    """Open a store of ours once it is known to be whole. Only what labels an axis is read."""
    attributes = read_attributes(path)
    if attributes.get("daskgraph_kind") != kind:
        verb = "ingest" if kind == "data" else "learn"
        found = f"is not a {kind} store" if path.exists() else "does not exist"
        raise StoreError(f"{path} {found}. Give the folder that `{verb}` wrote.")
    if attributes["daskgraph_format"] > FORMAT_VERSION:
        raise StoreError(
            f"{path} has format {attributes['daskgraph_format']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade daskgraph."
        )
    arrays = dict(zarr.open_group(path.resolve(), mode="r").arrays())
    for name in attributes["arrays"]:
        # zarr would read a lost chunk as the fill value.
        if name not in arrays or arrays[name].nchunks_initialized < arrays[name].nchunks:
            raise StoreError(f"{path} has lost part of {name!r}. Copy or compute it again.")
    dataset = xr.open_zarr(path.resolve(), consolidated=False)
    del dataset.attrs["arrays"]
    labels = [name for name in dataset if dataset[name].dims in (("node",), ("sample",))]
    return dataset.assign(dataset[labels].compute(scheduler="synchronous")).drop_encoding()


def write_store(dataset: xr.Dataset, path: Path) -> Any:
    """Write the metadata and what is in memory; return the Dask task that writes the rest."""
    dataset = dataset.drop_encoding().assign_attrs(arrays=sorted(map(str, dataset.variables)))
    encoding = {name: {"compressors": CHECKSUMMED} for name in dataset.variables}
    return dataset.to_zarr(
        path,
        mode="w-",
        encoding=encoding,
        consolidated=False,
        write_empty_chunks=True,
        compute=False,
        zarr_format=3,
    )


def check_target(path: Path, identity: Mapping[str, Any], overwrite: bool) -> bool:
    """Whether `path` already holds a store with these attributes. Raises if it may not be written.

    A store of the same kind with other attributes gives way only to `overwrite`.
    """
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return False
    attributes = read_attributes(path)
    kind = identity["daskgraph_kind"]
    if attributes.get("daskgraph_kind") != kind:
        raise StoreError(
            f"{path} exists and is not a daskgraph {kind} store, so it is never replaced. "
            "Choose another path."
        )
    differences = [key for key, value in identity.items() if attributes.get(key) != value]
    if differences and not overwrite:
        raise StoreError(
            f"{path} holds a finished {kind} store with another {' and '.join(differences)}. "
            "Choose another path, or replace it with overwrite=True (--overwrite)."
        )
    return not differences


@contextmanager
def scratch_beside(path: Path | None) -> Iterator[Path]:
    """A hidden working folder on the same file system as `path`, or else a temporary one."""
    parent, prefix = None, "daskgraph-"
    if path is not None:
        parent, prefix = path.resolve().parent, f".{path.resolve().name}.unfinished-"
        parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """Give a place to write a file or folder, which takes the place of `path` if all goes well."""
    path = path.resolve()
    with scratch_beside(path) as folder:
        new, old = folder / "new" / path.name, folder / "old"
        new.parent.mkdir()
        yield new
        try:
            if new.is_dir() and path.is_dir():
                path.rename(old)
            new.replace(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)
