"""The covariance, which is all that the later steps know of the data, and its spectrum."""

from typing import Any, NamedTuple, cast

import dask.array as da
import numpy as np
from dask import delayed
from dask.delayed import Delayed
from scipy import sparse

from daskgraph.runtime.checkpoints import Kept
from daskgraph.runtime.runner import Runner, constant
from daskgraph.stats.covariance import STRIPE, Factor, Reader, Tiles
from daskgraph.stats.gram import add_products
from daskgraph.stats.largest import in_rows
from daskgraph.stats.margins import bands
from daskgraph.stats.spectrum import Eigenvalues, Factors, eigenpairs, leading_eigenpairs
from daskgraph.steps.normalise import node_blocks
from daskgraph.steps.standardise import Standardised
from daskgraph.stores.sparse import Packed

EXACT_RANK = 2048
"""The whole spectrum takes a second or two if the nodes or the samples are no more than this."""
RUNS_PER_TASK = 8
"""About 60 million non-zeros: a second of products for each tile of 16 MB that must travel."""
GATHERED_ENTRIES = 2**20
"""Of blocks, in one task. Each such task passes over the covariance once."""


class Covariance(NamedTuple):
    """A factor (nodes x samples) where nodes outnumber samples, or else the summed tiles."""

    array: Kept
    is_factor: bool
    degrees: float
    """Of freedom."""
    pool: Delayed | None = None
    """Nodes x some: where each node's neighbours are sought, if not among all."""

    @property
    def nodes(self) -> int:
        return self.array.lazy.shape[0]

    def reader(self) -> Delayed:
        """By which a task reads any tile or block."""
        return delayed(Factor if self.is_factor else Tiles)(self.array.source)

    def product(self, vectors: np.ndarray) -> da.Array:
        lazy = da.from_array(vectors, ((matrix := self.array.lazy).chunks[0], -1), name=False)
        return matrix @ (matrix.T @ lazy if self.is_factor else lazy)

    def group_sums(self, labels: np.ndarray) -> da.Array:
        """Nodes x groups: the summed covariances with each group's nodes. Label -1 is no group."""
        matrix, nodes = self.array.lazy, np.flatnonzero(labels >= 0)
        entries = np.ones(len(nodes), np.float32), (nodes, labels[nodes])
        members = sparse.csr_array(entries, (len(labels), labels.max() + 1))
        chunks = (1,) * matrix.numblocks[0], members.shape[1], matrix.chunks[1]
        sums = matrix.map_blocks(
            _group_sums,
            constant(members),
            new_axis=1,
            chunks=chunks,
            meta=np.empty((0, 0, 0), "f4"),
        )
        return matrix @ sums.sum(0).T if self.is_factor else sums.sum(0).T

    def blocks(self, sets: np.ndarray) -> da.Array:
        """The covariance among the nodes of each row of `sets`."""
        size = sets.shape[1]
        lazy = da.from_array(sets, (max(GATHERED_ENTRIES // size**2, 1), -1), name=False)
        chunks, meta = (lazy.chunks[0], (size,), (size,)), np.empty((0, 0, 0), np.float32)
        return lazy.map_blocks(_blocks, self.reader(), new_axis=2, chunks=chunks, meta=meta)


class Spectrum(NamedTuple):
    eigenvalues: Eigenvalues
    vectors: da.Array
    """Nodes x eigenvalues."""
    factors: Factors


def aggregate(
    runner: Runner, data: Standardised, stage: str = "covariance", sums: Kept | None = None
) -> Covariance:
    """Of sparse values, from their `sums_of_products`, which may be known already."""
    if isinstance(data.source, Kept):
        return covariance_of(runner, data.source, data.degrees, stage)
    sums, blocks = (
        sums or runner.keep(stage, sums=sums_of_products(data))[0],
        node_blocks(len(data.scale)),
    )
    about = constant((data.projections, data.trend, data.scale))
    meta = np.empty((0, 0), np.float32)
    tiles = da.map_blocks(_tile, sums.source, about, chunks=(blocks, blocks), meta=meta)
    return Covariance(runner.keep(stage, tiles=tiles)[0], False, data.degrees)


def sums_of_products(data: Standardised) -> da.Array:
    """The lower triangle of tiles of the sparse values' products, summed over runs of samples."""
    runs, blocks = data.values.chunks[0], node_blocks(len(data.scale))
    pairs, packed = np.column_stack(np.tril_indices(len(blocks))), cast(Packed, data.source)
    parts = da.map_blocks(
        _products,
        delayed(Packed)(*(part.source for part in packed)),
        constant((runs, blocks, pairs, data.weight)),
        chunks=((1,) * -(-len(runs) // RUNS_PER_TASK), (1,) * len(pairs), blocks[:1], blocks[:1]),
        meta=np.empty((0, 0, 0, 0), np.float32),
    )
    return da.reduction(parts, np.sum, np.sum, 0, dtype="f4", split_every=4, name="products")


def covariance_of(runner: Runner, rows: Kept, degrees: float, stage: str) -> Covariance:
    """From dense rows whose products it is."""
    if rows.lazy.shape[1] <= rows.lazy.shape[0]:
        return Covariance(rows, True, degrees)
    values = rows.lazy.rechunk((STRIPE, max(rows.lazy.chunksize[1], 2 * STRIPE)))
    products = da.blockwise(
        _inner, "ijk", values, "ik", values, "jk", adjust_chunks={"k": 1}, align_arrays=False,
        meta=np.empty((0, 0, 0)),
    )  # fmt: skip
    (tiles,) = runner.keep(stage, tiles=products.sum(2).astype(np.float32))
    return Covariance(tiles, False, degrees)


def decompose(runner: Runner, covariance: Covariance, stage: str = "spectrum") -> Spectrum:
    """Exactly, in the smaller dimension, if that is small. Otherwise the leading part."""
    matrix, nodes, rest = covariance.array.lazy, covariance.nodes, (0.0, 0.0)
    if matrix.shape[1] > EXACT_RANK:

        def product(block: np.ndarray) -> np.ndarray:
            return runner.compute(covariance.product(block), stage=stage)

        values, found, rest = leading_eigenpairs(product, nodes, nodes)
        vectors = da.from_array(_signed(found), (STRIPE, -1), name=False)
    elif covariance.is_factor:
        rows = matrix.rechunk({1: -1})
        chunks = (1,) * rows.numblocks[0], rows.shape[1], rows.shape[1]
        gram = rows.map_blocks(_gram, new_axis=2, chunks=chunks, meta=np.empty((0, 0, 0))).sum(0)
        values, found = runner.compute(delayed(eigenpairs)(gram), stage=stage)
        weights = constant(_signed(found) / np.sqrt(values, dtype=np.float32))
        lazy = rows.map_blocks(
            np.matmul, weights, chunks=(rows.chunks[0], len(values)), meta=rows._meta
        )
        vectors = runner.keep(stage, vectors=lazy)[0].lazy
    else:
        values, found = runner.compute(delayed(eigenpairs)(matrix), stage=stage)
        vectors = da.from_array(_signed(found), (STRIPE, -1), name=False)
    # Contiguous, as they come from a worker, since sums over a view are rounded otherwise.
    eigenvalues = Eigenvalues(values.copy(), nodes, covariance.degrees, rest)
    leading = runner.compute(vectors[:, : max(eigenvalues.factors, 1)])[:, : eigenvalues.factors]
    return Spectrum(eigenvalues, vectors, Factors(eigenvalues, leading))


def _signed(vectors: np.ndarray) -> np.ndarray:
    """A run may resume on a machine whose LAPACK chooses other signs than its checkpoints have."""
    return np.ascontiguousarray(
        vectors * np.copysign(1, np.einsum("nk,nk,nk->k", vectors, vectors, vectors))
    )


def _inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """In float64, so that the rounding does not depend on the chunks."""
    return np.matmul(left, right.T, dtype=np.float64)[:, :, None]


def _gram(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float64)
    return (rows.T @ rows)[None]


def _products(packed: Packed, layout: Any, block_id: tuple[int, ...]) -> np.ndarray:
    """One tile's weighted sums of products over some runs, padded to the full size."""
    (runs, blocks, pairs, weight), (group, pair) = layout, block_id[:2]
    left, right = pairs[pair]
    sums = np.zeros((blocks[left], blocks[right]))
    for run in range(len(runs))[group * RUNS_PER_TASK : (group + 1) * RUNS_PER_TASK]:
        used = np.flatnonzero(own := weight[run * runs[0] :][: runs[run]])
        pieces = {k: packed.chunk(run, k, (runs[run], blocks[k])) for k in {left, right}}
        if len(used) < len(own):
            pieces = {k: piece[used] for k, piece in pieces.items()}
        add_products(pieces[left], pieces[right], own[used], sums)
    padding = [(0, blocks[0] - size) for size in sums.shape]
    return np.pad(sums.astype(np.float32), padding)[None, None]


def _tile(sums: Any, about: Any, block_info: Any) -> np.ndarray:
    """(Y - T Q')(Y - T Q')' = Y Y' - A T' - T A' + T T', where A = Y Q."""
    (projections, trend, scale), place = about, block_info[None]
    (row, column), (height, width) = place["chunk-location"], place["chunk-shape"]
    rows, columns = (slice(*ends) for ends in place["array-location"])
    high, low = max(row, column), min(row, column)
    products = sums[high * (high + 1) // 2 + low]
    products = (products if row >= column else products.T)[:height, :width]
    left = np.hstack([projections[rows] - trend[rows], trend[rows]])
    right, tile = (
        np.hstack([trend[columns], projections[columns]]).T,
        np.empty((height, width), "f4"),
    )
    for part in bands(tile):
        band = in_rows(products[part]) - left[part] @ right
        tile[part] = band * np.outer(scale[rows][part], scale[columns])
    return tile


def _group_sums(block: np.ndarray, members: sparse.csr_array, block_info: Any) -> np.ndarray:
    return (members[slice(*block_info[0]["array-location"][0])].T @ block)[None]


def _blocks(sets: np.ndarray, covariance: Reader) -> np.ndarray:
    return np.array(covariance.blocks(list(sets)), np.float32)
