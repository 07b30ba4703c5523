"""Blocks of nodes: how they are cut, and kept in zarr for tiles to read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import dask.array as da
import numpy as np
import zarr
from dask.delayed import Delayed
from zarr.codecs import Crc32cCodec

from daskgraph.stores import Location, open_array, zarr_store
from daskgraph.tasks import each, task

BLOCK_VALUES = 2**22
CHUNK_VALUES = 2**16
STRIPE_ROWS, MOST_STRIPE_ROWS = 256, 1024
WHOLE_BYTES = 2**30
"""A process reads an array up to this size once in a stage. Of a larger one, tiles read chunks."""

_reading = Lock()


def _power_of_two(most: float) -> int:
    """So that a block is always whole chunks, and no two tasks share one."""
    return 1 << max(int(most).bit_length() - 1, 0)


def block_width(nodes: int, samples: int) -> int:
    """As many rows as BLOCK_VALUES allows, but in a large set few enough to make eight blocks."""
    return _power_of_two(min(max(BLOCK_VALUES / samples, 32), max(nodes / 8, MOST_STRIPE_ROWS)))


def cut(nodes: int, samples: int) -> list[slice]:
    return _slices(nodes, block_width(nodes, samples))


def stripes(nodes: int, samples: int) -> list[slice]:
    """Enough rows that a product takes longer than fetching its other side."""
    return _slices(nodes, min(max(block_width(nodes, samples), STRIPE_ROWS), MOST_STRIPE_ROWS))


def _slices(count: int, width: int) -> list[slice]:
    return [slice(start, min(start + width, count)) for start in range(0, count, width)]


def blocks_of(values: da.Array, order: np.ndarray) -> list[Delayed]:
    """The rows `order` of a nodes x samples array, a block to a task."""
    coarse = values.rechunk(("32MiB", -1))  # Reordering takes two tasks for each pair of chunks.
    rows = coarse[order].rechunk((block_width(len(order), values.shape[1]), -1))
    return each(_in_float64, rows.to_delayed().ravel())


def _in_float64(block: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(block, np.float64)


@dataclass(frozen=True)
class Stored:
    """A finished nodes x samples array, in zarr or in memory. Samples that were not kept are 0."""

    array: Any
    kept: np.ndarray
    _whole: list[np.ndarray] = field(default_factory=list, init=False)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Stored, (self.array, self.kept)

    def __getitem__(self, nodes: slice) -> np.ndarray:
        """Some nodes' values in the kept samples, which are not to be changed."""
        return self.read(nodes) if self.array.nbytes > WHOLE_BYTES else self._all()[nodes]

    def gather(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows that include those of `nodes`, and where in them each entry of `nodes` is."""
        if self.array.nbytes <= WHOLE_BYTES:
            return self._all(), nodes
        unique, places = np.unique(nodes, return_inverse=True)
        return self.read(unique), places

    def read(self, nodes: slice | np.ndarray) -> np.ndarray:
        rows = getattr(self.array, "oindex", self.array)[nodes]
        rows = rows if self.kept.all() else np.compress(self.kept, rows, axis=1)
        return np.require(rows, requirements=["C", "W"])  # Or numba would compile once more.

    def _all(self) -> np.ndarray:
        with _reading:
            if not self._whole:
                self._whole.append(self._read_all())
        return self._whole[0]

    def _read_all(self) -> np.ndarray:
        if isinstance(self.array, np.ndarray):
            return self.read(slice(None))
        whole = np.empty((self.array.shape[0], self.kept.sum()), self.array.dtype)
        for part in cut(*self.array.shape):  # All at once would take twice the memory.
            whole[part] = self.read(part)
        return whole


def store(
    blocks: Sequence[Delayed], kept: Any, path: Location | None, shape: tuple[int, int], dtype: str
) -> Delayed:
    """Write blocks to a new array, or with no path join them. The task gives a Stored."""
    if path is None:
        return task(Stored, task(np.concatenate, each(_pad, blocks, kept=kept, dtype=dtype)), kept)
    is_small = shape[0] * shape[1] * np.dtype(dtype).itemsize <= WHOLE_BYTES
    rows = block_width(*shape)
    rows = rows if is_small else min(rows, _power_of_two(CHUNK_VALUES / shape[1]))
    array = zarr.create_array(
        zarr_store(path.parent, read_only=False),
        name=path.name,
        shape=shape,
        chunks=(min(rows, shape[0]), shape[1]),
        dtype=dtype,
        compressors=Crc32cCodec(),
        overwrite=True,
        config={"write_empty_chunks": True},
    )
    written = each(_write, blocks, cut(*shape), array=array, kept=kept)
    return task(_seal, path, kept, written)


def _pad(block: np.ndarray, kept: np.ndarray, dtype: Any) -> np.ndarray:
    if kept.all():
        return block.astype(dtype, copy=False)
    padded = np.zeros((len(block), len(kept)), dtype)
    padded[:, kept] = block
    return padded


def _write(block: np.ndarray, part: slice, array: zarr.Array, kept: np.ndarray) -> None:
    array[part] = _pad(block, kept, array.dtype)


def _seal(path: Location, kept: np.ndarray, _written: list[None]) -> Stored:
    return Stored(open_array(path.parent, path.name), kept)
