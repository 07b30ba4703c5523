"""Getting at a user's file, wherever it is, and saying why it cannot be read."""

import errno
import glob
import lzma
import re
import shutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import pyarrow as pa
from upath import UPath

from daskgraph.errors import DaskgraphError, InputError
from daskgraph.stores import Location, as_path, local_copy, shown
from daskgraph.stores.paths import WEB, reaching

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


def paths_of(data: Any) -> list[Location]:
    """The files that a path, a glob or a list of those names. None for data in memory."""
    given = data if isinstance(data, list | tuple) else [data]
    if not all(map(is_path, given)):
        return []
    return [match for item in given for match in _matches(as_path(item))]


def _matches(path: Location) -> list[Location]:
    """A file's own name wins over the same as a pattern."""
    if getattr(path, "protocol", None) in WEB or not re.search(r"[*?[]", str(path)):
        return [path]
    with reaching(path):
        if path.exists():
            return [path]
        if isinstance(path, Path):
            found = glob.glob(str(path), recursive=True)  # noqa: PTH207, as it may be absolute.
        else:
            found = [f"{path.protocol}://{key}" for key in path.fs.glob(path.path)]
    if not found:
        raise InputError(f"{shown(path)} is not a file, and matches none. Check the path.")
    return [as_path(name) for name in sorted(found)]


@dataclass(frozen=True)
class SourceFile:
    """A file that a task must see, just as the client saw it, in order to read an input."""

    path: Location
    """The file, or the metadata of a store."""
    origin: Location
    """What the user named, of which `path` may be a download."""
    stamp: tuple[int, ...] | None

    @classmethod
    def at(cls, path: Location, origin: Location) -> Self:
        path = path.absolute() if isinstance(path, Path) else path
        return cls(path, origin, _stamp(path))

    def is_visible(self) -> bool:
        return _stamp(self.path) == self.stamp

    @contextmanager
    def reading(self) -> Iterator[None]:
        """zarr would take the chunks of a store that is not there for zeros."""
        try:
            with explaining(self.origin):
                yield
        finally:
            if isinstance(self.path, Path) and not self.is_visible():
                raise InputError(
                    f"{shown(self.origin)} was changed during the run, or {socket.gethostname()} "
                    "cannot see it. Keep it as it is, where every worker can read it, and repeat "
                    "the command."
                )


def _stamp(path: Location) -> tuple[int, ...] | None:
    """Of a local file, its size and time; of a URL, only that it is there."""
    with suppress(OSError, DaskgraphError), reaching(path):
        if isinstance(path, Path):
            return (status := path.stat()).st_size, status.st_mtime_ns
        if path.protocol in WEB or path.exists():
            return ()
    return None


def versions(path: Location) -> list[Any] | None:
    """What differs after any change to a file, or within a folder. None if that is not known."""
    if isinstance(path, Path):
        found = sorted(path.rglob("*")) if path.is_dir() else [path]
        statuses = ((file.resolve(), file.stat()) for file in found if file.is_file())
        return [(str(file), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for file, s in statuses]
    if path.protocol != "s3":
        return None
    with reaching(path):
        return sorted((k, v.get("ETag")) for k, v in path.fs.find(path.path, detail=True).items())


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
    except DaskgraphError, MemoryError, Warning:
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
