"""The one kind of checkpoint: a zarr array, each of whose chunks is either whole or absent."""

from contextlib import suppress
from typing import Any, NamedTuple, Self

import dask.array as da
import numpy as np
import zarr
from dask import delayed
from dask.delayed import Delayed
from zarr.codecs import Crc32cCodec

from daskgraph.errors import ClusterError
from daskgraph.stores import (
    CHECKSUMMED,
    DamageError,
    Location,
    explaining_storage,
    open_array,
    zarr_store,
)
from daskgraph.stores.marks import RELEASE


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
            da.map_blocks(_read, source, like.chunksize, chunks=like.chunks, meta=meta), source
        )


class Checkpoint:
    """The place of `array` in `folder`. What is there stays if it has the same layout."""

    def __init__(self, folder: Location, name: str, array: da.Array) -> None:
        self.folder, self.name, self.array, self.is_new = folder, name, array, True
        chunks = tuple(max(size, 1) for size in array.chunksize)
        store = zarr_store(folder, read_only=False)
        with suppress(DamageError):
            found = open_array(folder, name)
            self.is_new = (found.shape, found.chunks) != (array.shape, chunks)
        if self.is_new:
            # Floats of a matrix hardly compress, and are read many times.
            plain = array.ndim == 2 and array.dtype == np.float32
            zarr.create_array(
                store,
                name=name,
                shape=array.shape,
                chunks=chunks,
                dtype=array.dtype,
                compressors=Crc32cCodec() if plain else CHECKSUMMED,
                overwrite=True,
            )
        target = zarr.open_array(store, path=name, mode="r+", zarr_format=3)
        self.target = target.with_config({"write_empty_chunks": True})

    def missing(self) -> Delayed:
        """The indices of the chunks that are absent or damaged."""
        if self.is_new:
            return delayed(list(np.ndindex(self.array.numblocks)), traverse=False)
        return delayed(_unfinished)(self._marks(da.map_blocks, _is_whole, self.kept().source))

    def writes(self) -> da.Array:
        """An array of a task for each chunk, which writes it."""
        target = delayed(self.target, traverse=False)
        return self._marks(self.array.map_blocks, _write, target, RELEASE)

    def kept(self) -> Kept:
        return Kept.of(delayed(open_array(self.folder, self.name), traverse=False), self.array)

    def _marks(self, map_blocks: Any, *args: Any) -> da.Array:
        chunks = tuple((1,) * blocks for blocks in self.array.numblocks)
        return map_blocks(*args, chunks=chunks, meta=np.empty((0,) * len(chunks), bool))


def _read(source: Any, chunk: tuple[int, ...], block_id: tuple[int, ...]) -> np.ndarray:
    return source[tuple(slice(k * n, (k + 1) * n) for k, n in zip(block_id, chunk, strict=True))]


def _write(
    block: np.ndarray, target: zarr.Array, release: str, block_id: tuple[int, ...]
) -> np.ndarray:
    if release != RELEASE:  # A worker that has just joined gets tasks before it is found out.
        raise ClusterError(f"A worker has daskgraph {RELEASE}. Install {release} on all of them.")
    if block.size:
        target.blocks[block_id] = block
    return np.ones((1,) * block.ndim, bool)


def _is_whole(source: zarr.Array, block_id: tuple[int, ...]) -> np.ndarray:
    whole = np.zeros((1,) * source.ndim, bool)
    with suppress(DamageError), explaining_storage():
        source.blocks[block_id]
        whole[...] = True
    return whole


def _unfinished(whole: np.ndarray) -> list[tuple[int, ...]]:
    return list(map(tuple, np.argwhere(~whole).tolist()))
