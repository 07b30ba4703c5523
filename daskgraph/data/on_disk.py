"""Arrays in files, as small objects that travel to a worker and read a slice there."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
import zarr
from scipy import sparse

from daskgraph.data.matrices import Chunk, dense, plain, stack_columns, stack_rows
from daskgraph.data.tables import check_declared
from daskgraph.errors import optional
from daskgraph.stores import CHECKSUMMED, Location, open_array, zarr_store

ENTRIES_AT_ONCE = 2**16
"""In a zarr chunk of a tile, of which every run wants another small part."""


class Hdf5Array:
    """An h5py dataset cannot be pickled, so each read opens the file anew."""

    def __init__(self, dataset: Any, filename: str) -> None:
        self.filename, self.name = filename, dataset.name
        self.shape, self.dtype = dataset.shape, dataset.dtype
        self.chunks = dataset.chunks or (1, *dataset.shape[1:])

    def __getitem__(self, index: Any) -> np.ndarray:
        with optional("h5py", f"Reading {self.filename}").File(self.filename) as file:
            return file[self.name][index]


class CsrArray:
    """The three arrays of a CSR matrix, in HDF5 or zarr. A CSC matrix is the transpose of one."""

    def __init__(self, data: Any, indices: Any, indptr: Any, columns: int) -> None:
        self.data, self.indices, self.indptr = data, indices, indptr
        self.shape, self.dtype = (indptr.shape[0] - 1, columns), data.dtype
        self.chunks, self.nnz = (1, columns), data.shape[0]

    def check(self) -> None:
        check_declared([(int(self.indptr[self.shape[0]]),)], self.nnz)

    def even_rows(self, values: int) -> tuple[int, ...]:
        """The heights of bands with about so many values each."""
        ends = self.indptr[:]
        cuts = np.unique([0, *ends.searchsorted(range(0, ends[-1], values)), len(ends) - 1])
        return tuple(np.diff(cuts).tolist())

    def __getitem__(self, index: tuple[slice, slice]) -> sparse.csr_array:
        start, stop, _ = index[0].indices(self.shape[0])
        ends = self.indptr[start : stop + 1]
        part = slice(int(ends[0]), int(ends[-1]))
        indices = (x.astype(np.int32, copy=False) for x in (self.indices[part], ends - ends[0]))
        band = sparse.csr_array((self.data[part], *indices), (stop - start, self.shape[1]))
        band.check_format()
        return band if index[1] == slice(None) else band[:, index[1]]


@dataclass(frozen=True)
class Tiles:
    """A scratch copy of a Dask array with a zarr group for each chunk, read by rows.

    Unlike one zarr array, it takes chunks of any shape, and sparse ones of unknown size.
    """

    folder: Location
    grid: tuple[tuple[int, ...], ...]
    """The chunks, as Dask gives them."""
    dtype: np.dtype
    is_sparse: bool
    entries: int = ENTRIES_AT_ONCE

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(sum, self.grid))

    def writes(self, array: da.Array, transposed: bool = False) -> da.Array:
        """A task for each chunk of `array`, which writes it or its transpose and gives True."""
        chunks, meta = tuple((1,) * n for n in array.numblocks), np.empty((0, 0), bool)
        name = f"convert-{uuid4().hex}"
        return array.map_blocks(self._write, transposed, chunks=chunks, meta=meta, name=name)

    def _write(self, block: Chunk, transposed: bool, block_id: tuple[int, int]) -> np.ndarray:
        block, (row, column) = plain(block), block_id
        if transposed:
            block, row, column = block.T, column, row
        if self.is_sparse:
            block = sparse.csr_array(block, dtype=self.dtype)
            arrays = {name: getattr(block, name) for name in ("data", "indices", "indptr")}
        else:
            arrays = {"data": dense(block).astype(self.dtype, copy=False)}
        store = zarr_store(self.folder / f"{row}.{column}", read_only=False)
        for name, array in arrays.items():
            width = array.shape[1:]
            height = min(self.entries // max((*width, 1)), len(array))
            zarr.create_array(
                store,
                name=name,
                data=array,
                chunks=tuple(max(size, 1) for size in (height, *width)),
                compressors=CHECKSUMMED,
                overwrite=True,
                config={"write_empty_chunks": True},
            )
        return np.ones((1, 1), bool)

    def __getitem__(self, index: tuple[slice, slice]) -> Chunk:
        """Whole rows."""
        bands, rows = [], index[0]
        for row, (top, bottom) in enumerate(pairwise(np.cumsum([0, *self.grid[0]]).tolist())):
            if (start := max(rows.start, top)) < (stop := min(rows.stop, bottom)):
                tiles = (self._open(row, column) for column in range(len(self.grid[1])))
                pieces = [tile[start - top : stop - top, :] for tile in tiles]
                bands.append(stack_columns(self.is_sparse, pieces))
        return bands[0] if len(bands) == 1 else stack_rows(bands)

    def _open(self, row: int, column: int) -> Any:
        tile = self.folder / f"{row}.{column}"
        if not self.is_sparse:
            return open_array(tile, "data")
        data, indices, indptr = (open_array(tile, name) for name in ("data", "indices", "indptr"))
        return CsrArray(data, indices, indptr, self.grid[1][column])
