"""Reading and writing chunks, so that a lost or damaged one is an error and never a value."""

import asyncio
import errno
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zarr.abc.store import Store
from zarr.buffer import default_buffer_prototype
from zarr.codecs import ZstdCodec
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from daskgraph.errors import StoreError
from daskgraph.stores.marks import MARK
from daskgraph.stores.paths import WEB, Location, reaching, remove
from daskgraph.stores.web import web_store

CHECKSUMMED = ZstdCodec(level=1, checksum=True)
HARDLY_COMPRESSED = ZstdCodec(level=-20, checksum=True)
"""For dense floats: five times as fast both ways, and a tenth larger."""
CHUNK = re.compile(r"(^|/)c(/\d+)*$")
REPAIR = "Repeat the command that wrote it, or copy it again."


class DamageError(StoreError):
    """Part of a store is lost, or fails its checksum."""


def zarr_store(path: Location, read_only: bool = True) -> Store:
    """The store at `path`, for zarr or xarray. It is sent to a worker as its path alone."""
    return _Portable(path, read_only)


def whole_store(path: Location, metadata: bytes | None = None) -> Store:
    """The same for reading a store of ours, in which every chunk is written.

    Given the root's `metadata`, it gives no chunk of a store that has since taken its place.
    """
    return _Whole(path, True, metadata)


class _Portable(WrapperStore[Store]):
    """An fsspec store would pickle the keys that it found in fsspec's configuration."""

    def __init__(self, path: Location, read_only: bool) -> None:
        if isinstance(path, Path):
            self.path: Location = path.resolve()
            super().__init__(LocalStore(self.path, read_only=read_only))
        elif path.protocol in WEB:
            self.path = path
            super().__init__(web_store(str(path)))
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

    async def delete(self, key: str) -> None:
        """Not zarr's own, which takes a bucket's key for a glob."""
        self._check_writable()
        with reaching(self.path):
            await asyncio.to_thread(remove, self.path / key)

    async def delete_dir(self, prefix: str) -> None:
        await self.delete(prefix)


class _Whole(_Portable):
    def __init__(self, path: Location, read_only: bool, metadata: bytes | None = None) -> None:
        super().__init__(path, read_only)
        self.metadata = metadata

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.read_only, self.metadata)

    def with_read_only(self, read_only: bool = False) -> Any:
        return type(self)(self.path, read_only, self.metadata)

    async def get(self, key: str, *args: Any, **kwargs: Any) -> Any:
        if isinstance(self.path, Path) and not self.path.is_dir():
            raise StoreError(
                f"{socket.gethostname()} cannot see {self.path}. If it was moved or replaced, "
                "`load` it again. If that is a worker, put the store on a file system that all "
                "workers share, or in a bucket (s3://...)."
            )
        content = await super().get(key, *args, **kwargs)
        if self.metadata and CHUNK.search(key):
            # After the chunk, because a swap changes the root's metadata before any chunk.
            now = await super().get(MARK, default_buffer_prototype())
            if not now or now.to_bytes() != self.metadata:
                raise StoreError(f"{self.path} was replaced after it was opened. `load` it again.")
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
