"""Blocks of nodes: how they are cut, decomposed, and kept in zarr for tiles to read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask.array as da
import numpy as np
import zarr
from dask.delayed import Delayed
from zarr.codecs import Crc32cCodec

from daskgraph.correlation.spectrum import Spectrum, decompose
from daskgraph.stores import Location, open_array, zarr_store
from daskgraph.tasks import each, task, total

BLOCK_VALUES = 2**20
CHUNK_VALUES = 2**16
STRIPE_ROWS = 256
EXACT_RANK = 2048
"""The spectrum is exact if the samples or the nodes are no more than this."""
SKETCH_RANK = 512


def _rows_holding(values: int, samples: int, least: int) -> int:
    """A power of two, so that a block is always whole chunks and no two tasks share one."""
    return min(max(1 << (values // samples).bit_length() >> 1, least), 1024)


def block_width(samples: int) -> int:
    return _rows_holding(BLOCK_VALUES, samples, 32)


def cut(nodes: int, samples: int) -> list[slice]:
    return _slices(nodes, block_width(samples))


def stripes(nodes: int, samples: int) -> list[slice]:
    """Whole blocks, with enough rows that a product takes longer than fetching its other side."""
    return _slices(nodes, max(block_width(samples), STRIPE_ROWS))


def _slices(count: int, width: int) -> list[slice]:
    return [slice(start, min(start + width, count)) for start in range(0, count, width)]


def blocks_of(values: da.Array, order: np.ndarray) -> list[Delayed]:
    """The rows `order` of a nodes x samples array, a block to a task."""
    coarse = values.rechunk(("32MiB", -1))  # Reordering takes two tasks for each pair of chunks.
    rows = coarse[order].rechunk((block_width(values.shape[1]), -1))
    return each(_in_float64, rows.to_delayed().ravel())


def _in_float64(block: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(block, np.float64)


def spectrum_of(blocks: Sequence[Delayed], nodes: int, samples: int) -> Delayed:
    """The Spectrum of normalised blocks, summed from each block's share."""
    if nodes < samples and nodes <= EXACT_RANK:
        return task(_gram_by_nodes, task(np.concatenate, list(blocks)))
    basis, width = None, block_width(samples)
    if samples > EXACT_RANK:
        groups = [
            list(blocks[s.start // width : -(-s.stop // width)]) for s in stripes(nodes, samples)
        ]
        basis = task(_random_basis, task(np.shape, blocks[0]))
        for _ in range(2):
            rough = task(np.asarray, basis, np.float32)  # Any subspace will do, so save memory.
            basis = task(_span, total(each(_power_step, groups, basis=rough)))
    trace = total(each(np.vdot, blocks, blocks))
    return task(decompose, total(each(_gram, blocks, basis=basis)), basis, trace)


def _gram_by_nodes(rows: np.ndarray) -> Spectrum:
    """Of fewer rows than samples: their own Gram matrix is the smaller, with the same values."""
    found = decompose(gram := rows @ rows.T, None, float(gram.trace()))
    return replace(found, vectors=rows.T @ (found.vectors / np.sqrt(found.values)))


def _random_basis(shape: tuple[int, int]) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(shape[1], SKETCH_RANK))


def _power_step(blocks: list[np.ndarray], basis: np.ndarray) -> np.ndarray:
    rows = np.concatenate(blocks, dtype=basis.dtype)
    return (rows @ basis).T @ rows


def _span(rows: np.ndarray) -> np.ndarray:
    return _gram_by_nodes(rows.astype(np.float64)).vectors


def _gram(block: np.ndarray, basis: np.ndarray | None) -> np.ndarray:
    projected = block if basis is None else block @ basis
    return projected.T @ projected


@dataclass(frozen=True)
class Stored:
    """A finished nodes x samples array, in zarr or in memory. Samples that were not kept are 0."""

    array: Any
    kept: np.ndarray

    def __getitem__(self, nodes: slice | np.ndarray) -> np.ndarray:
        """Some nodes' values in the kept samples. A slice may be a view."""
        rows = getattr(self.array, "oindex", self.array)[nodes]
        return rows if self.kept.all() else np.compress(self.kept, rows, axis=1)

    def gather(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Read each of `nodes` once: their values, and where in those each entry of `nodes` is."""
        unique, places = np.unique(nodes, return_inverse=True)
        return self[unique], places


def store(
    blocks: Sequence[Delayed], kept: Any, path: Location | None, shape: tuple[int, int], dtype: str
) -> Delayed:
    """Write blocks to a new array, or with no path join them. The task gives a Stored."""
    if path is None:
        return task(Stored, task(np.concatenate, each(_pad, blocks, kept=kept, dtype=dtype)), kept)
    array = zarr.create_array(
        zarr_store(path.parent, read_only=False),
        name=path.name,
        shape=shape,
        chunks=(min(_rows_holding(CHUNK_VALUES, shape[1], 1), shape[0]), shape[1]),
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
