"""Getting at a user's file, wherever it is, and saying why it cannot be read."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path

from upath import UPath

from daskgraph.errors import DaskgraphError, InputError
from daskgraph.stores import Location, local_copy, shown
from daskgraph.stores.paths import reaching

PARQUET = (".parquet", ".pq")


def is_path(value: object) -> bool:
    return isinstance(value, str | PathLike | UPath)


def local_file(location: Location, stack: ExitStack, folder: bool = False) -> Path:
    """The file (or, if allowed, `folder`) on this machine, for as long as the stack is open."""
    path = stack.enter_context(local_copy(location))
    if not (path.is_file() or (folder and path.is_dir())):
        raise InputError(f"{shown(location)} is not a file. Check the path.")
    return path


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
            f"{shown(location)} is not UTF-8 text. Save it as TSV or CSV in UTF-8, or as xlsx, "
            "Parquet, h5ad or loom with that suffix."
        ) from None
    except Exception as error:
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise
        raise InputError(
            f"{shown(location)} cannot be read ({type(error).__name__}: {shown(error)}). "
            "Check that it is whole, and of the format that its name says."
        ) from (error if isinstance(location, Path) else None)
