"""From the input's runs of samples to comparable values of the nodes that take part."""

from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from daskgraph.data.selection import Selection
from daskgraph.runtime.runner import Runner, constant
from daskgraph.stats import depth
from daskgraph.stats.covariance import STRIPE

SPARSE_SHARE = 0.5
"""With fewer non-zeros, a node's median and spread say nothing, so no value is judged by them."""
FEW_SAMPLES = 2048
"""Up to so many, a dense copy is no larger than a stripe of the covariance."""
MOST_FOLD = 1e4
"""Times a gene's typical count. An antibody gene in a plasma cell reaches it; more is a code."""


class Depth(NamedTuple):
    """How sequencing depth enters log(1 + count)."""

    factors: np.ndarray
    terms: np.ndarray
    """Samples x 3."""
    trends: np.ndarray
    """Nodes x 3: the coefficients that counting noise predicts."""
    free_share: np.ndarray
    """How far each node's trend is fitted instead."""


class Normalised(NamedTuple):
    """The data, with its nodes in working order."""

    matrix: da.Array
    """The input: samples x all nodes, in runs of samples that are dense or CSR."""
    order: np.ndarray
    survey: xr.Dataset
    """Of the nodes in that order, and of all samples."""
    covariates: np.ndarray
    """Samples x columns."""
    depth: Depth | None
    is_sparse: bool

    def raw(self) -> da.Array:
        """Nodes x samples, dense."""
        chunks = (self.matrix.chunks[0], (len(self.order),))
        meta = np.empty((0, 0))
        return self.matrix.map_blocks(_dense, constant(self.order), chunks=chunks, meta=meta).T

    def dense(self, raw: da.Array) -> da.Array:
        """The same as logarithms less their predicted trend, if they are counts."""
        if self.depth is None:
            return raw
        terms = da.from_array(self.depth.terms.T, (-1, raw.chunks[1]), name=False)
        return raw.map_blocks(_less_trend, terms, constant(self.depth.trends), meta=raw._meta)

    def sparse(self) -> da.Array:
        """Samples x nodes in CSR runs, on a logarithmic scale that leaves 0 as it is."""
        means, detected = (self.survey[name].to_numpy() for name in ("mean", "nonzeros"))
        # Other values than counts have units. Theirs is five times the mean that is not 0.
        units = 5 * means * self.matrix.shape[0] / detected
        if self.depth is not None:
            units = np.ones(len(means))
        about = np.array([units, self.typical()])
        chunks, meta = (self.matrix.chunks[0], (len(self.order),)), np.empty((0, 0), np.float32)
        arguments = constant(self.order), constant(about)
        return self.matrix.map_blocks(_logarithms, *arguments, chunks=chunks, meta=meta)

    def typical(self) -> np.ndarray:
        """What fills a gap in sparse data."""
        means, levels = (self.survey[name].to_numpy() for name in ("mean", "level"))
        return means if self.depth is None else np.expm1(levels)

    def subsample(self, count: int, among: np.ndarray) -> np.ndarray:
        return drawn(self.survey["sample"].to_numpy(), among, count)


def drawn(names: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """The places of up to `count` samples, drawn by their names, in order."""
    places = np.flatnonzero(among)
    draws = pd.util.hash_array(names.astype(object)[places], categorize=False)
    return np.sort(places[np.argsort(draws)[:count]])


def normalise(
    runner: Runner, matrix: da.Array, data: xr.Dataset, selection: Selection, counts: bool
) -> Normalised:
    """Find the size factors of counts, from every gene that is usable, selected or not."""
    survey, samples, found = data.isel(node=selection.order), matrix.shape[0], None
    if counts:
        genes = np.flatnonzero(np.isin(selection.status, ["ok", "less variable"]))
        genes = genes[np.argsort(data["node"].to_numpy()[genes])]
        about = constant(genes), constant(np.expm1(data["level"].to_numpy()[genes]))
        factors = matrix.map_blocks(_size_factors, *about, drop_axis=1, meta=np.empty(0))
        factors = runner.compute(runner.keep("normalise", factors=factors)[0].lazy)
        terms, levels = depth.depth_terms(factors), survey["level"].to_numpy()
        trends = depth.poisson_trends(levels, terms[factors > 0])
        found = Depth(factors, terms, trends, depth.free_share(levels))
    mostly_zero = survey["nonzeros"].mean() < SPARSE_SHARE * samples and not data.attrs["negative"]
    is_sparse = bool(mostly_zero) and (counts or samples > FEW_SAMPLES)
    covariates = np.empty((samples, 0)) if selection.covariates is None else selection.covariates
    return Normalised(matrix, selection.order, survey, covariates, found, is_sparse)


def node_blocks(nodes: int) -> tuple[int, ...]:
    """The sizes of the blocks of nodes by which the covariance is tiled."""
    return da.core.normalize_chunks(STRIPE, (nodes,))[0]


def _dense(run: Any, order: np.ndarray) -> np.ndarray:
    run = run[:, order]
    return np.asfortranarray(run.toarray() if sparse.issparse(run) else run, np.float64)


def _size_factors(run: Any, genes: np.ndarray, typical: np.ndarray) -> np.ndarray:
    return depth.size_factors(run[:, genes], typical)


def _less_trend(raw: np.ndarray, terms: np.ndarray, trends: np.ndarray) -> np.ndarray:
    return np.log1p(raw) - trends @ terms


def _logarithms(run: Any, order: np.ndarray, about: np.ndarray) -> sparse.csr_array:
    run = sparse.csr_array(run[:, order])
    run.eliminate_zeros()
    units, typical = about
    values = np.minimum(run.data, (MOST_FOLD * (units + typical))[run.indices])
    gaps = np.flatnonzero(np.isnan(values))
    values[gaps] = typical[run.indices[gaps]]
    run.data = np.log(
        1 + (values / units[run.indices]).astype(np.float32)
    )  # Unlike log1p, in SIMD.
    return run
