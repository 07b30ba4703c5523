"""A Dask array of SciPy CSR runs as three regular arrays, so that tasks can write it in parallel.

Their dimensions are (run, block, slot). Block b of the columns of run r has its CSR arrays at
[r, b], padded with zeros, which take no room once compressed. A Dask chunk holds a whole run.
"""

import math
from itertools import pairwise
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
        """Read one block of one run, of this `shape`, from zarr or NumPy arrays."""
        indptr = self.indptr[run, block, : shape[0] + 1]
        data, indices = (part[run, block, : indptr[-1]] for part in (self.data, self.indices))
        return sparse.csr_array((data, indices.astype(np.int32), indptr), shape)


def pack(runs: da.Array, entries: int, width: int = 0) -> Packed:
    """In one block, or in blocks of `width` columns. None has more than so many `entries`."""
    rows, columns = map(int, runs.chunksize)
    width = min(width or columns, columns)
    blocks, slots = math.ceil(columns / width), max(entries, 1)
    layouts = {
        "data": (slots, runs.dtype),
        "indices": (slots, np.uint16 if width <= 2**16 else np.int32),
        "indptr": (rows + 1, np.int32),
    }
    cut, arrays = runs.map_blocks(_cut, width, meta=runs._meta), []
    for part, (size, dtype) in layouts.items():
        layout = {"chunks": (1, blocks, size), "meta": np.empty((0, 0, 0), dtype)}
        arrays.append(da.map_blocks(_padded, cut, part, size, dtype, new_axis=2, **layout))
    return Packed(*arrays)


def unpack(packed: Packed, heights: tuple[int, ...], widths: tuple[int, ...]) -> da.Array:
    """The inverse, from Dask arrays. The result is for `map_blocks`, not for arithmetic."""
    parts = (part.rechunk((1, -1, -1)) for part in packed)
    chunks, meta = (heights, (sum(widths),)), np.empty((0, 0), packed.data.dtype)
    return da.map_blocks(_unpadded, *parts, widths=widths, drop_axis=2, chunks=chunks, meta=meta)


def powers_of(block: Any, power: int) -> Any:
    """Of a dense or CSR block's values, in float64. SciPy's own would first sort the indices."""
    if not sparse.issparse(block):
        values = block.astype(np.float64)
        return math.prod([values] * (power - 1), start=values)
    powers = powers_of(block.data, power)
    return sparse.csr_array((powers, block.indices, block.indptr), block.shape)


def _cut(run: sparse.csr_array, width: int) -> list[Packed]:
    """Slicing would pass over the run once for each block. A transposition sorts it by block."""
    rows, columns = run.shape
    if width == columns:
        return [Packed(run.data, run.indices, run.indptr)]
    places, shape = run.indices // width, (rows, math.ceil(columns / width))
    data, indices = (
        sparse.csr_array((part, places, run.indptr), shape).tocsc()
        for part in (run.data, run.indices - width * places)
    )
    starts = np.arange(rows + 1, dtype=data.indices.dtype)
    return [
        Packed(data.data[a:b], indices.data[a:b], data.indices[a:b].searchsorted(starts))
        for a, b in pairwise(data.indptr)
    ]


def _padded(blocks: list[Packed], part: str, slots: int, dtype: Any) -> np.ndarray:
    padded = np.zeros((1, len(blocks), slots), dtype)
    for row, block in zip(padded[0], blocks, strict=True):
        values = getattr(block, part)
        row[: len(values)] = values
    return padded


def _unpadded(*parts: np.ndarray, widths: tuple[int, ...], block_info: Any) -> sparse.csr_array:
    height = block_info[None]["chunk-shape"][0]
    blocks = [Packed(*parts).chunk(0, k, (height, width)) for k, width in enumerate(widths)]
    return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, "csr")
