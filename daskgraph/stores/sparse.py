"""A Dask array of SciPy CSR chunks as three regular arrays, so that tasks can write it in parallel.

Their dimensions are (run, block, slot). Chunk (r, b) of the sparse array has its CSR arrays at
[r, b], padded with zeros, which take no room once compressed.
"""

import math
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from scipy import sparse


class Packed(NamedTuple):
    """Dask, zarr or NumPy arrays."""

    data: Any
    indices: Any
    indptr: Any

    def chunk(self, run: int, block: int, shape: tuple[int, int]) -> sparse.csr_array:
        """Read one chunk, of this `shape`, from zarr or NumPy arrays."""
        indptr = self.indptr[run, block, : shape[0] + 1]
        data, indices = (part[run, block, : indptr[-1]] for part in (self.data, self.indices))
        return sparse.csr_array((data, indices.astype(np.int32), indptr), shape)


def pack(array: da.Array, entries: int) -> Packed:
    """`array` has CSR chunks, none with more than so many `entries`."""
    rows, columns = array.chunksize
    layouts = {
        "data": (max(entries, 1), array.dtype),
        "indices": (max(entries, 1), np.uint16 if columns <= 2**16 else np.int32),
        "indptr": (rows + 1, np.int32),
    }
    return Packed(
        **{
            part: array.map_blocks(
                _padded,
                part,
                slots,
                dtype,
                new_axis=2,
                chunks=(1, 1, slots),
                meta=np.empty((0, 0, 0), dtype),
            )
            for part, (slots, dtype) in layouts.items()
        }
    )


def unpack(packed: Packed, chunks: tuple[tuple[int, ...], tuple[int, ...]]) -> da.Array:
    """The inverse, from Dask arrays. The result is for `map_blocks`, not for arithmetic."""
    meta = np.empty((0, 0), packed.data.dtype)
    parts = (part.rechunk((1, 1, -1)) for part in packed)
    return da.map_blocks(_unpadded, *parts, drop_axis=2, chunks=chunks, meta=meta)


def powers_of(block: Any, power: int) -> Any:
    """Of a dense or CSR block's values, in float64. SciPy's own would first sort the indices."""
    if not sparse.issparse(block):
        return math.prod([block.astype(np.float64)] * power)
    return sparse.csr_array(
        (powers_of(block.data, power), block.indices, block.indptr), block.shape
    )


def _padded(block: sparse.csr_array, part: str, slots: int, dtype: Any) -> np.ndarray:
    padded, values = np.zeros((1, 1, slots), dtype), getattr(block, part)
    padded[0, 0, : len(values)] = values
    return padded


def _unpadded(*parts: np.ndarray, block_info: Any) -> sparse.csr_array:
    return Packed(*parts).chunk(0, 0, block_info[None]["chunk-shape"])
