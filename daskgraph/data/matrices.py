"""A lazy view of an input's values, and its runs: the chunks of whole samples that tasks read."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Literal, Self
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.highlevelgraph import HighLevelGraph
from scipy import sparse

from daskgraph.data.files import SourceFile
from daskgraph.errors import InputError

RUN_VALUES = 2**23
"""Stored values in a run: about 70 MB, which makes tasks of a second or so."""
SINGLE_RUN_VALUES = 2**21
"""Above this, a second core is worth a second run."""

Chunk = Any
"""A NumPy array or a SciPy sparse array."""


@dataclass(frozen=True)
class Matrix:
    """Some rows and columns of an array, or of its transpose. Nothing is read until asked for."""

    source: Any
    """A Dask array, or anything that has a `shape` and a `dtype` and takes two slices."""
    rows: np.ndarray
    """The indices that are kept, in order."""
    columns: np.ndarray
    is_sparse: bool
    density: float = 1.0
    """The share of the values that are stored. NaN until chunks of a Dask array are measured."""
    transposed: bool = False
    home: SourceFile | Literal["client", "anywhere"] = "client"
    """What a task needs in order to read it."""

    @classmethod
    def of(cls, source: Any) -> Self:
        if len(source.shape) != 2 or source.dtype.kind not in "biuf":
            raise InputError(
                f"The data has shape {source.shape} and type {source.dtype}. "
                "Give real numbers in two dimensions, samples by nodes."
            )
        if isinstance(source, da.Array):
            source = source if np.isfinite(source.shape).all() else source.compute_chunk_sizes()
            stored = np.nan if sparse.issparse(meta_from_array(source)) else None
        else:
            stored = getattr(source, "nnz", None)
        rows, columns = map(np.arange, source.shape)
        density = 1 if stored is None else np.maximum(stored, 1) / max(math.prod(source.shape), 1)
        home: Any = "anywhere" if isinstance(source, da.Array) else "client"
        return cls(source, rows, columns, stored is not None, density, home=home)

    @property
    def T(self) -> Self:
        return replace(self, rows=self.columns, columns=self.rows, transposed=not self.transposed)

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(self.source.dtype, np.float32 if self.is_sparse else np.float64)

    @property
    def row_values(self) -> float:
        """How many values are read for a row, with those of the columns that are not kept."""
        return self.density * self.source.shape[not self.transposed]

    @property
    def most_rows(self) -> int:
        """Of the source, in one read."""
        return math.ceil(2 * RUN_VALUES / max(self.row_values, 1))

    @property
    def is_costly(self) -> bool:
        """Whether reading it a run at a time would decode each value many times."""
        return _chunk_shape(self.source)[self.transposed] > self.most_rows

    def take(self, axis: int, chosen: Any) -> Self:
        if axis == 0:
            return replace(self, rows=self.rows[chosen])
        return replace(self, columns=self.columns[chosen])

    def tiles(self) -> da.Array:
        """The whole source, as it lies, in chunks of bounded size that are cheap to read."""
        source, chunk = self.source, _chunk_shape(self.source)
        if isinstance(source, da.Array) and self.is_sparse:
            return source
        chunks = da.core.normalize_chunks(_grown(chunk, source.shape), source.shape)
        if isinstance(source, da.Array):
            return source.rechunk(chunks) if math.prod(chunk) < RUN_VALUES else source
        if self.is_sparse:
            chunks = source.even_rows(2 * RUN_VALUES), (source.shape[1],)
        read = partial(_read_tile, source, self.home)
        meta = np.empty((0, 0), source.dtype)
        return da.map_blocks(read, chunks=chunks, meta=meta, name=f"tile-{uuid4().hex}")


def _chunk_shape(source: Any) -> tuple[int, ...]:
    """What has to be decoded for the sake of one value."""
    if isinstance(source, da.Array):
        return tuple(map(int, source.chunksize))
    return tuple(map(min, getattr(source, "chunks", None) or (1, 1), source.shape, strict=False))


def _grown(chunk: tuple[int, ...], shape: tuple[int, int]) -> tuple[int, int]:
    """A multiple of the chunk, as wide as can be, of up to two runs' values."""
    width = min(chunk[1] * max(2 * RUN_VALUES // math.prod(chunk), 1), shape[1])
    return chunk[0] * max(2 * RUN_VALUES // (chunk[0] * width), 1), width


def stored_values(parts: Sequence[Matrix]) -> int:
    return round(sum(len(part.rows) * part.row_values for part in parts))


def run_height(parts: Sequence[Matrix]) -> int:
    """How many rows make a run. A Dask array's own chunks do, if they are about right."""
    rows, stored = sum(len(part.rows) for part in parts), stored_values(parts)
    height = math.ceil(rows / max(math.ceil(stored / RUN_VALUES), 1 + (stored > SINGLE_RUN_VALUES)))
    own = _chunk_shape(parts[0].source)[parts[0].transposed]
    fits = isinstance(parts[0].source, da.Array) and 0.75 < own / height < 1.25
    return min(own, rows) if fits else height


def runs_of(parts: Sequence[Matrix], height: int | None = None) -> da.Array:
    """Stack matrices of equal width, in chunks of `height` rows. The graph has one new layer.

    A chunk is a canonical CSR array if any part is sparse, and else a float64 array. In both, a
    value that is not finite is NaN.
    """
    height, token = height or run_height(parts), uuid4().hex
    is_sparse, dtype = any(p.is_sparse for p in parts), np.result_type(*(p.dtype for p in parts))
    rows = sum(len(part.rows) for part in parts)
    pieces: list[list[Any]] = [[] for _ in range(0, rows, height)]
    layer: dict[Any, Any] = {}
    start = 0
    for part in map(_row_major, parts):
        finish = partial(_finished, _as_slice(part.columns), is_sparse, dtype)
        runs, bands = (start + np.arange(len(part.rows))) // height, _bands(part, start, height)
        cuts = np.flatnonzero(np.diff(runs) | np.diff(bands)) + 1
        for first, last in pairwise([0, *cuts, len(runs)] if len(runs) else ()):
            key = f"piece-{token}", len(layer)
            layer[key] = finish, _piece(part, part.rows[first:last], bands[first], key, layer)
            pieces[runs[first]].append(key)
        start += len(runs)
    name = f"read-{token}"
    for run, keys in enumerate(pieces):
        layer[name, run, 0] = layer.pop(keys[0]) if len(keys) == 1 else (stack_rows, keys)
    sources: list[Any] = [part.source for part in parts if isinstance(part.source, da.Array)]
    chunks = da.core.normalize_chunks((height, -1), (rows, len(parts[0].columns)))
    graph = HighLevelGraph.from_collections(name, layer, sources)
    return da.Array(graph, name, chunks, meta=np.empty((0, 0), dtype))


def _row_major(part: Matrix) -> Matrix:
    """A sparse matrix in memory is converted once, and not for each run."""
    if not sparse.issparse(part.source):
        return part
    source = sparse.csr_array(part.source.T if part.transposed else part.source)
    return replace(part, source=source, transposed=False)


def _bands(part: Matrix, start: int, height: int) -> np.ndarray:
    """Per row, a number that it shares with those that can be read with it."""
    if isinstance(part.source, da.Array):
        return np.cumsum(part.source.chunks[part.transposed]).searchsorted(part.rows, "right")
    firsts = np.maximum(np.arange(len(part.rows)) - (start + np.arange(len(part.rows))) % height, 0)
    return (part.rows - part.rows[firsts]) // part.most_rows


def _piece(part: Matrix, rows: np.ndarray, band: int, key: Any, layer: dict[Any, Any]) -> Any:
    """The task that gives these rows of one band, with all the source's columns."""
    if not isinstance(part.source, da.Array):
        span, chosen = slice(int(rows[0]), int(rows[-1]) + 1), _as_slice(rows - rows[0])
        return (partial(_read_rows, part.source, part.home, part.transposed, span, chosen),)
    top = sum(part.source.chunks[part.transposed][:band])
    cut, keys = partial(_cut, part.transposed, _as_slice(rows - top)), []
    for across in range(part.source.numblocks[not part.transposed]):
        index = (across, int(band)) if part.transposed else (int(band), across)
        keys.append((f"cut-{key[0]}", key[1], across))
        layer[keys[-1]] = cut, (part.source.name, *index)
    return partial(stack_columns, part.is_sparse), keys


def _as_slice(indices: np.ndarray) -> slice | np.ndarray:
    """Consecutive indices take no room in a graph, and make no copy."""
    if len(indices) and (np.diff(indices) == 1).all():
        return slice(int(indices[0]), int(indices[-1]) + 1)
    return indices.astype(np.int32)


def _read(source: Any, home: Any, index: tuple[slice, ...]) -> Chunk:
    with home.reading() if isinstance(home, SourceFile) else nullcontext():
        return plain(source[index])


def _read_tile(source: Any, home: Any, block_info: Any) -> Chunk:
    return _read(source, home, tuple(slice(*ends) for ends in block_info[None]["array-location"]))


def _read_rows(source: Any, home: Any, transposed: bool, span: slice, chosen: Any) -> Chunk:
    index = (slice(None), span) if transposed else (span, slice(None))
    return _cut(transposed, chosen, _read(source, home, index))


def _cut(transposed: bool, chosen: Any, block: Chunk) -> Chunk:
    block = plain(block).T if transposed else plain(block)
    if sparse.issparse(block) and block.format not in ("csr", "csc"):
        block = block.tocsr()
    return block if _is_all(chosen, block.shape[0]) else block[chosen]


def _is_all(chosen: Any, size: int) -> bool:
    return isinstance(chosen, slice) and chosen == slice(0, size)


def _finished(columns: Any, is_sparse: bool, dtype: np.dtype, block: Chunk) -> Chunk:
    """The block may be the user's own, so it is copied before it is mended."""
    block = sparse.csr_array(block, dtype=dtype) if is_sparse else block
    block = block if _is_all(columns, block.shape[1]) else block[:, columns]
    if not is_sparse:
        block = np.add(dense(block), 0.0, dtype=dtype, order="C")  # With no -0.0.
        block[np.isinf(block)] = np.nan
        return block
    indices = (part.astype(np.int32, copy=False) for part in (block.indices, block.indptr))
    block = sparse.csr_array((block.data, *indices), block.shape)
    if not (block.has_canonical_format and block.data.all() and np.isfinite(block.data).all()):
        block = block.copy()
        block.sum_duplicates()
        block.eliminate_zeros()
        block.data[np.isinf(block.data)] = np.nan
    return block


def plain(block: Any) -> Chunk:
    if isinstance(block, np.ma.MaskedArray):
        return np.ma.filled(block.astype(np.float64), np.nan)
    return block if sparse.issparse(block) else np.asarray(block)


def dense(block: Chunk) -> np.ndarray:
    return block.toarray() if sparse.issparse(block) else block


def as_csr(run: Chunk) -> sparse.csr_array:
    """With float64 values. A dense run keeps its zeros, which is quicker than finding them."""
    if sparse.issparse(run):
        return sparse.csr_array((run.data.astype(np.float64), run.indices, run.indptr), run.shape)
    rows, columns = run.shape
    indices = np.tile(np.arange(columns, dtype=np.int32), rows)
    indptr = np.arange(rows + 1, dtype=np.int32) * columns
    return sparse.csr_array((run.astype(np.float64).ravel(), indices, indptr), run.shape)


def stack_rows(blocks: list[Chunk]) -> Chunk:
    return sparse.vstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.vstack(blocks)


def stack_columns(is_sparse: bool, blocks: list[Chunk]) -> Chunk:
    if len(blocks) == 1:
        return blocks[0]
    if is_sparse:
        return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr")
    return np.hstack([dense(block) for block in blocks])
