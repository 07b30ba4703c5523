"""Tell an earlier export or report, which may be replaced, from any other file."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from daskgraph.errors import StoreError, optional
from daskgraph.stores import Location, publishing, shown
from daskgraph.stores.paths import reaching

OPENINGS = (
    r"source,target,(score,sign|difference)"
    r"(,(weight|partial_correlation|[pq]_value|stability|estimate_[ab]|(source|target)_symbol))*\n",
    r"node(,module)?,degree,hub_strength(,(membership|regulator|status|symbol))+\n",
    r"sample((,module_\d+)+|,weight,distance,reason|,node,observed,repaired)\n",
    r"module,size,coherence,hubs(,(stability|gene_set|overlap|set_size|[pq]_value))*\n",
    r"module,(trait,level,effect,p_value,q_value|shared,correlation,z,p_value)\n",
    r"module_\d+,daskgraph,",
    # pySCENIC writes the same header, but gives rho the digits of a float64.
    r"TF,target,importance,regulation,rho\n(?!(?s:.*)\.0*[1-9]\d{10,}\n)",
    r'<\?xml .*\n<graphml xmlns="[^"]*">\n(<key .*\n){1,2}<key id="hub_strength" ',
    r"\s*<!doctype html>\s(?s:.*) · daskgraph</title>",
)
"""How each text file that daskgraph writes begins, with commas for tabs.

decoupler's table is not among them, since published networks have the very same header.
"""
OPENING_BYTES = 2**16
"""Enough for the header of the profiles of 5,000 modules."""
SPARSE_ARRAYS = {"data", "indices", "indptr", "shape", "format", "_is_array", "node"}


@contextmanager
def replacing(path: Location, overwrite: bool) -> Iterator[Path]:
    """As `publishing`, but refuse to replace a folder or, unless told to, a file of the user's."""
    with publishing(path) as new:
        check_replaceable(path, overwrite)
        yield new


def check_replaceable(path: Location, overwrite: bool) -> None:
    with reaching(path):
        if isinstance(path, Path) and path.is_dir():
            raise StoreError(f"{path} is a folder. Name a file.")
        if not overwrite and path.is_file() and not _is_replaceable(path):
            raise StoreError(
                f"{shown(path)} exists, and is no export or report of daskgraph's. Choose "
                "another name, or pass overwrite=True (--overwrite) to replace it."
            )


def _is_replaceable(path: Location) -> bool:
    if path.stat().st_size == 0:
        return True
    tests = {".h5ad": _is_our_anndata, ".npz": _is_our_sparse, ".gz": _is_our_gzip}
    with path.open("rb") as file:
        try:
            return tests.get(path.suffix.lower(), _is_our_text)(file)
        except OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error:
            return False


def _is_our_text(file: IO[bytes] | gzip.GzipFile) -> bool:
    text = file.read(OPENING_BYTES).decode(errors="replace").replace("\t", ",")
    return any(re.match(opening, text) for opening in OPENINGS)


def _is_our_gzip(file: IO[bytes]) -> bool:
    return _is_our_text(gzip.GzipFile(fileobj=file))


def _is_our_sparse(file: IO[bytes]) -> bool:
    return {name.removesuffix(".npy") for name in zipfile.ZipFile(file).namelist()} == SPARSE_ARRAYS


def _is_our_anndata(file: IO[bytes]) -> bool:
    """It holds our annotations and nothing else, unlike a user's that `to_anndata` annotated."""
    h5py = optional("h5py", "AnnData")
    with h5py.File(file, "r") as root:
        return "uns/daskgraph" in root and all(
            all(key.startswith(("daskgraph", "_index")) for key in part)
            if isinstance(part, h5py.Group)
            else part.shape is None
            for part in root.values()
        )
