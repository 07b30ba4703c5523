"""The one kind of checkpoint: a zarr array, each of whose chunks is either whole or absent."""

import json
from contextlib import suppress
from typing import Any, NamedTuple, Self
from uuid import uuid4

import dask.array as da
import numpy as np
import zarr
from dask import delayed
from dask.delayed import Delayed
from zarr.codecs import Crc32cCodec
from zarr.storage import StorePath

from daskgraph.stores import CHECKSUMMED, DamageError, Location, explaining_storage, zarr_store
from daskgraph.stores.chunks import whole_store
from daskgraph.stores.marks import MARK, read_metadata
from daskgraph.stores.paths import make_folder, reaching, remove, write_whole

type Index = tuple[int, ...]


class Kept(NamedTuple):
    """A finished array, in two guises."""

    lazy: da.Array
    """In its chunks, for array arithmetic."""
    source: Delayed
    """To hand to a task that reads parts of its own choice: a zarr or a NumPy array."""

    @classmethod
    def of(cls, source: Delayed, like: da.Array) -> Self:
        meta = np.empty((0,) * like.ndim, like.dtype)
        return cls(
            da.map_blocks(_load, source, like.chunksize, chunks=like.chunks, meta=meta), source
        )


class Checkpoint:
    """The place of `array` in `folder`. A new one costs a bucket a single request."""

    def __init__(self, folder: Location, name: str, array: da.Array, sliced: bool = False) -> None:
        self.folder, self.name, self.array = folder, name, array
        file = tuple(max(int(size), 1) for size in array.chunksize)
        # Dense floats hardly compress, and are read many times.
        plain = array.dtype == np.float32 and not sliced
        layout = zarr.create_array(
            {},
            shape=array.shape,
            chunks=(file[0], 1, *file[2:]) if sliced else file,
            shards=file if sliced else None,
            dtype=array.dtype,
            compressors=Crc32cCodec() if plain else CHECKSUMMED,
        )
        self.metadata = json.dumps(layout.metadata.to_dict()).encode()

    def resume(self) -> bool:
        """Whether the array that is there has this layout. If not, it is removed."""
        if read_metadata(path := self.folder / self.name) == self.metadata:
            return True
        remove(path)
        return False

    def create(self) -> None:
        with explaining_storage(), reaching(path := self.folder / self.name):
            make_folder(path)
            write_whole(path / MARK, self.metadata)

    def whole(self) -> da.Array:
        """For each chunk, whether it is there and undamaged."""
        return self._per_chunk(_is_whole, self.kept().source, name=f"check:{self.name}")

    def writes(self) -> da.Array:
        """A task for each chunk, which writes it. The dashboard shows it by the array's name."""
        target = self._in(zarr_store(self.folder, read_only=False))
        target = target.with_config({"write_empty_chunks": True})
        return self._per_chunk(_write, self.array, delayed(target, traverse=False), name=self.name)

    def kept(self) -> Kept:
        return Kept.of(delayed(self._in(whole_store(self.folder)), traverse=False), self.array)

    def _in(self, store: Any) -> zarr.Array:
        return zarr.Array.from_dict(StorePath(store, self.name), json.loads(self.metadata))

    def _per_chunk(self, *call: Any, name: str) -> da.Array:
        chunks = tuple((1,) * blocks for blocks in self.array.numblocks)
        meta = np.empty((0,) * len(chunks), bool)
        name = f"{name}-{uuid4().hex}"
        return da.map_blocks(*call, self.array.chunksize, chunks=chunks, meta=meta, name=name)


def _region(chunk: Index, block_id: Index) -> tuple[slice, ...]:
    return tuple(slice(k * n, (k + 1) * n) for k, n in zip(block_id, chunk, strict=True))


def _load(source: Any, chunk: Index, block_id: Index) -> np.ndarray:
    return source[_region(chunk, block_id)]


def _write(block: np.ndarray, target: zarr.Array, chunk: Index, block_id: Index) -> np.ndarray:
    if block.size:
        target[_region(chunk, block_id)] = block
    return np.ones((1,) * block.ndim, bool)


def _is_whole(source: zarr.Array, chunk: Index, block_id: Index) -> np.ndarray:
    whole = np.zeros((1,) * source.ndim, bool)
    with suppress(DamageError), explaining_storage():
        if source.size:
            _load(source, chunk, block_id)
        whole[...] = True
    return whole
