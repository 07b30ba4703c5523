"""Getting at a user's file, wherever it is, and saying why it cannot be read."""

import errno
import lzma
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
from upath import UPath

from daskgraph.errors import DaskgraphError, InputError
from daskgraph.stores import Location, local_copy, shown
from daskgraph.stores.paths import reaching

PARQUET = (".parquet", ".pq")
UNREAD = {
    r"rds|rda(ta)?|robj|qs|h5seurat": "an R object. In R, write its matrix with write.csv, or "
    "with DropletUtils::write10xCounts if it is sparse",
    r"soft": "in GEO's SOFT format. Give the series matrix, or a supplementary table of counts",
    r"tar|tgz|7z|rar": "an archive. Unpack it, and give the table or the 10x folder",
    r"np[yz]|mat|pkl|pickle|feather|h5mu|gctx": "in a format that is not read here. Load it in "
    "Python, and pass the array, DataFrame or AnnData",
}


def is_path(value: object) -> bool:
    return isinstance(value, str | PathLike | UPath)


def local_file(location: Location, stack: ExitStack, folder: bool = False) -> Path:
    """The file (or, if allowed, `folder`) on this machine, for as long as the stack is open."""
    path = archive = stack.enter_context(local_copy(location))
    if path.suffix.lower() == ".zip" and path.is_file():
        path = Path(stack.enter_context(TemporaryDirectory()), path.name)
        shutil.unpack_archive(archive, path, "zip")
        while len(inside := list(path.glob("[!._]*"))) == 1:  # Less what macOS adds.
            path = inside[0]
    if not (path.is_file() or (folder and path.is_dir())):
        raise InputError(f"{shown(location)} is not a file. Check the path.")
    for suffixes, advice in UNREAD.items():
        if re.fullmatch(rf"\.({suffixes})", format_suffix(path)):
            raise InputError(f"{path.name} is {advice}.")
    return path


def format_suffix(path: Path) -> str:
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix


def decompressed(path: Path) -> Any:
    """A stream of the file's bytes."""
    return lzma.open(path) if path.suffix == ".xz" else pa.input_stream(path)


@contextmanager
def explaining(location: Location) -> Iterator[None]:
    """Each library has errors of its own for a damaged file. Name the file, and keep the cause."""
    try:
        with reaching(location):
            yield
    except (DaskgraphError, MemoryError, Warning):
        raise
    except UnicodeDecodeError:
        raise InputError(
            f"{shown(location)} is not text in one encoding. Save it as TSV or CSV in UTF-8, or "
            "as xlsx, Parquet, h5ad or loom with that suffix."
        ) from None
    except Exception as error:
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise
        raise InputError(
            f"{shown(location)} cannot be read ({type(error).__name__}: {shown(error)}). "
            "Check that it is whole, and of the format that its name says."
        ) from (error if isinstance(location, Path) else None)
