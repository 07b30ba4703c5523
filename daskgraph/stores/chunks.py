"""Reading and writing chunks, so that a lost or damaged one is an error and never a value."""

import errno
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zarr.abc.store import Store
from zarr.codecs import ZstdCodec
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from daskgraph.errors import StoreError
from daskgraph.stores.paths import Location, reaching

CHECKSUMMED = ZstdCodec(level=1, checksum=True)
CHUNK = re.compile(r"(^|/)c(/\d+)*$")
REPAIR = "Repeat the command that wrote it, or copy it again."


class DamageError(StoreError):
    """Part of a store is lost, or fails its checksum."""


def zarr_store(path: Location, read_only: bool = True) -> Store:
    """The store at `path`, for zarr or xarray. It is sent to a worker as its path alone."""
    return _Portable(path, read_only)


def whole_store(path: Location) -> Store:
    """The same for reading a store of ours, in which every chunk is written."""
    return _Whole(path, True)


class _Portable(WrapperStore[Store]):
    """An fsspec store would pickle the keys that it found in fsspec's configuration."""

    def __init__(self, path: Location, read_only: bool) -> None:
        if isinstance(path, Path):
            self.path: Location = path.resolve()
            super().__init__(LocalStore(self.path, read_only=read_only))
        else:
            self.path = path
            # Or s3fs asks for the size of each chunk first, to fetch it in parts.
            options = {"max_concurrency": 1} if path.protocol == "s3" else {}
            store = FsspecStore.from_url(str(path), options | dict(path.storage_options), read_only)
            super().__init__(store)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.read_only)

    def with_read_only(self, read_only: bool = False) -> Any:
        return type(self)(self.path, read_only)

    async def get(self, key: str, *args: Any, **kwargs: Any) -> Any:
        with reaching(self.path):
            return await super().get(key, *args, **kwargs)

    async def set(self, key: str, value: Any) -> None:
        with reaching(self.path):
            await super().set(key, value)


class _Whole(_Portable):
    async def get(self, key: str, *args: Any, **kwargs: Any) -> Any:
        if isinstance(self.path, Path) and not self.path.is_dir():
            raise StoreError(
                f"{socket.gethostname()} cannot see {self.path}. If that is a worker, put the "
                "store on a file system that all workers share, or in a bucket (s3://...)."
            )
        content = await super().get(key, *args, **kwargs)
        if not content and CHUNK.search(key):
            raise DamageError(f"{self.path} has lost its chunk {key}. {REPAIR}")
        return content


@contextmanager
def explaining_storage(what: object = "the store") -> Iterator[None]:
    """Turn a failed checksum or a full disk into a StoreError."""
    try:
        yield
    except (RuntimeError, ValueError) as error:
        if not any(sign in str(error) for sign in ("Zstd decompression", "checksum do not match")):
            raise
        raise DamageError(f"A chunk of {what} is damaged. {REPAIR}") from error
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise StoreError(
            f"There is no room left to write ({error.strerror}). Make some, and repeat the "
            "command: what was finished is kept."
        ) from error
