"""Rows of length 1, whose products are the covariance.

    standardised = scale (sqrt(weight) values - trend basis')

The basis spans the mean, the covariates and sequencing depth. It is small, so sparse values stay
as they are, and it leaves the sums of products afterwards.
"""

from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from scipy import sparse
from scipy.linalg import orth

from daskgraph.runtime.checkpoints import Kept
from daskgraph.runtime.runner import Runner, constant
from daskgraph.steps.clean import Cleaned
from daskgraph.steps.normalise import FEW_SAMPLES, Normalised, node_blocks
from daskgraph.stores.sparse import Packed, powers_of, unpack

LEAST_UNEXPLAINED = 1e-6
"""A node left with less than this share of its squares is constant, to the rounding of float32."""
LEAST_SHARE = 0.02
"""Of a node's squares, in half of the samples. With less it is undetected there, and all that is
left is its trend, which other such nodes share."""
SAMPLES_PER_SLOPE = 30
"""With fewer, a covariate's own slope in depth would cost a share of the samples that shows."""


class Standardised(NamedTuple):
    lazy: da.Array
    """Nodes x samples, dense."""
    source: Kept | Packed
    """That array or, where it would be too large, the sparse values as in Cleaned."""
    weight: np.ndarray
    basis: np.ndarray
    """Samples x terms, orthonormal."""
    projections: np.ndarray
    """Nodes x terms: of the weighted values on the basis."""
    trend: np.ndarray
    scale: np.ndarray
    """0 for a node that does not vary."""
    skewness: np.ndarray
    degrees: float
    """Of freedom: the weight of the samples, less the covariates."""
    values: da.Array
    """Samples x nodes, before standardising: dense chunks, or CSR runs of all nodes."""

    def of_samples(self, places: np.ndarray) -> da.Array:
        """Nodes x these samples, which are in order, without making the others dense."""
        if isinstance(self.source, Kept):
            return self.lazy[:, places] if len(places) < len(self.weight) else self.lazy
        height, meta = self.values.chunksize[0], self.values._meta
        rows = self.values.map_blocks(_rows_among, constant(places), height, meta=meta)
        some = da.blockwise(
            sparse.vstack, "tn", rows, "rn", new_axes={"t": len(places)}, meta=meta, format="csr"
        )
        return _standardised(some, self.weight[places], self.basis[places], self.trend, self.scale)

    def project(self, vectors: sparse.csc_array) -> da.Array:
        """`vectors @ lazy`, in one pass that leaves sparse values sparse."""
        mix = sparse.csc_array(vectors * self.scale)
        runs, blocks = self.values.chunks
        chunks, meta = (runs, (1,) * len(blocks), (mix.shape[0],)), np.empty((0, 0, 0))
        sums = self.values.map_blocks(_mixed, constant(mix), new_axis=2, chunks=chunks, meta=meta)
        return sums.sum(1).T * np.sqrt(self.weight) - mix @ self.trend @ self.basis.T


def standardise(
    runner: Runner, data: Normalised, cleaned: Cleaned, stage: str = "standardise"
) -> Standardised:
    weight, nodes = cleaned.samples.weight, len(data.order)
    if isinstance(cleaned.values, Packed):
        packed = Packed(*(part.lazy for part in cleaned.values))
        values = unpack(packed, data.matrix.chunks[0], node_blocks(nodes))
    else:
        values = cleaned.values.lazy.T.rechunk({1: node_blocks(nodes)})
    roots = np.sqrt(weight, dtype=np.float64)[:, None]
    basis = fixed = orth(roots * np.column_stack([np.ones(len(roots)), data.covariates]), 1e-9)
    if data.depth is not None:
        terms = roots * _depth_terms(data.depth.terms, data.covariates)
        left, sizes, _ = np.linalg.svd(terms - fixed @ (fixed.T @ terms), full_matrices=False)
        basis = np.hstack([fixed, left[:, sizes > 1e-6]])

    powers, projections = _sums(runner, values, roots, basis, stage)
    trend = projections.copy()
    if data.depth is not None:
        part, predicted = slice(fixed.shape[1], None), 0.0  # Dense values are rid of it already.
        if data.is_sparse:
            predicted = data.depth.trends @ ((roots * data.depth.terms).T @ basis[:, part])
        trend[:, part] = predicted + data.depth.free_share[:, None] * (trend[:, part] - predicted)
    variance = powers[:, 1] - np.vecdot(2 * projections - trend, trend)
    scale = np.where(variance > LEAST_UNEXPLAINED * powers[:, 1], variance, np.inf) ** -0.5
    mean, square, cube = (powers / weight.sum()).T
    skewness = (cube - 3 * mean * square + 2 * mean**3) / np.maximum(square - mean**2, 1e-30) ** 1.5

    lazy, source = _standardised(values, weight, basis, trend, scale), cleaned.values
    if not data.is_sparse or len(weight) <= FEW_SAMPLES:
        few = len(weight) <= max(FEW_SAMPLES, nodes)
        (source,) = runner.keep(stage, values=lazy.rechunk({1: -1}) if few else lazy)
        lazy = source.lazy
    # Copies that were left their weight count by Kish's effective sample size.
    copies = data.survey["copies"].to_numpy()
    repeats = copies @ copies / copies.sum() if weight[copies == 0].any() else 1
    degrees = max(float(weight.sum()) / repeats - fixed.shape[1] + 1, 3)
    return Standardised(
        lazy, source, weight, basis, projections, trend, scale, skewness, degrees, values
    )


def among(runner: Runner, whole: Standardised, chosen: np.ndarray) -> Standardised:
    """As far as `aggregate` reads it, the same with a weight of 0 for the samples not `chosen`.

    Each node is centred and scaled anew, and keeps the trend that all samples gave it.
    """
    weight = whole.weight * chosen
    roots = np.sqrt(weight, dtype=np.float64)
    unit, degrees = roots / np.linalg.norm(roots), whole.degrees * weight.sum() / whole.weight.sum()
    some = whole._replace(weight=weight, degrees=max(float(degrees), 3))
    if isinstance(whole.source, Kept):
        rows, unit = whole.lazy[:, np.flatnonzero(chosen)], unit[chosen].astype(np.float32)
        few = rows.shape[1] <= max(FEW_SAMPLES, len(rows))
        rows = rows.rechunk((node_blocks(len(rows)), -1 if few else whole.lazy.chunksize[1]))
        squares, means = runner.compute((rows**2).sum(1), (rows * unit).sum(1))
        scale = _rescaling(squares - means**2).astype(np.float32)[:, None]
        centred = rows - da.from_array(means[:, None], (rows.chunks[0], 1)) * unit
        return some._replace(source=runner.keep("standardise", values=centred * scale)[0])
    basis, triangle = np.linalg.qr(whole.basis * chosen[:, None])
    powers, projections = _sums(runner, whole.values, roots[:, None], basis, "standardise")
    trend, mean = whole.trend @ triangle.T, unit @ basis
    trend += np.outer((projections - trend) @ mean, mean)
    share = (powers[:, 1] - np.vecdot(2 * projections - trend, trend)) * whole.scale**2
    return some._replace(
        projections=projections, trend=trend, scale=whole.scale * _rescaling(share)
    )


def _depth_terms(terms: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """With a slope for each covariate: a rare gene follows depth more where it is expressed."""
    affordable = len(terms) >= SAMPLES_PER_SLOPE * covariates.shape[1]
    return np.hstack([terms[:, 1:], terms[:, 1:2] * covariates]) if affordable else terms[:, 1:]


def _rescaling(share: np.ndarray) -> np.ndarray:
    return np.where(share > LEAST_SHARE, share, np.inf) ** -0.5


def _sums(
    runner: Runner, values: da.Array, roots: np.ndarray, basis: np.ndarray, stage: str
) -> tuple[np.ndarray, np.ndarray]:
    """Of three powers of each node's values, and of their products with the basis."""
    about = da.from_array(np.hstack([roots**2, roots * basis]), (values.chunks[0], -1), name=False)
    moments = da.blockwise(
        _moments, "inm", values, "in", about, "im", meta=np.empty((0, 0, 0)),
        adjust_chunks={"i": 1, "m": basis.shape[1] + 3},
    )  # fmt: skip
    sums = runner.compute(runner.keep(stage, moments=moments.sum(0))[0].lazy)
    return sums[:, :3], sums[:, 3:]


def _moments(block: Any, about: np.ndarray) -> np.ndarray:
    """Each node's weighted sums of three powers, and its products with the weighted basis."""
    powers = [powers_of(block, power).T for power in (1, 2, 3)]
    return np.column_stack([*(x @ about[:, 0] for x in powers), powers[0] @ about[:, 1:]])[None]


def _mixed(block: Any, mix: sparse.csc_array, block_info: Any) -> np.ndarray:
    sums = block @ mix[:, slice(*block_info[0]["array-location"][1])].T
    return (sums.toarray() if sparse.issparse(sums) else sums)[:, None]


def _rows_among(block: Any, places: np.ndarray, height: int, block_id: tuple[int, int]) -> Any:
    return block[places[places // height == block_id[0]] % height]


def _standardised(
    values: da.Array, weight: np.ndarray, basis: np.ndarray, trend: np.ndarray, scale: np.ndarray
) -> da.Array:
    by_sample = constant((np.sqrt(weight), basis.astype(np.float32)))
    by_node = constant((scale.astype(np.float32), trend.astype(np.float32)))
    blocks = da.from_array(
        np.zeros((1, len(scale)), bool), (1, node_blocks(len(scale))), name=False
    )
    chunks, meta = (values.chunks[0], blocks.chunks[1]), np.empty((0, 0), np.float32)
    return da.map_blocks(_tile, values, blocks, by_sample, by_node, chunks=chunks, meta=meta).T


def _tile(block: Any, _: Any, by_sample: Any, by_node: Any, block_info: Any) -> np.ndarray:
    """A sparse block is a whole run, which is made dense a block of nodes at a time."""
    samples, nodes = (slice(*ends) for ends in block_info[None]["array-location"])
    (roots, basis), (scale, trend) = by_sample, by_node
    block = block[:, nodes].toarray() if sparse.issparse(block) else block
    rows = block.T * roots[samples].astype("f4")
    return np.ascontiguousarray((rows - trend[nodes] @ basis[samples].T) * scale[nodes, None]).T
