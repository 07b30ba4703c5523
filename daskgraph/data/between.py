"""The data turned round, so that the samples are the nodes and the genes what is observed."""

from dataclasses import replace

import dask.array as da
import numpy as np
import xarray as xr
from dask import delayed

from daskgraph.data.matrices import Chunk, Matrix, dense
from daskgraph.data.selection import Selection
from daskgraph.data.sources import Source, check_names
from daskgraph.stats.covariates import fitted, span_of
from daskgraph.stats.margins import fill_gaps, margins, spread

REACH = 10.0
"""In a gene's mean, no value counts as further out than this many typical deviations."""


def between_samples(data: xr.Dataset, matrix: da.Array, genes: Selection) -> Source:
    """The selected genes as samples. Its runs are sized for being made dense by `centred`."""
    check_names(data.indexes["sample"])
    chosen = genes.status == "ok"
    names = {"sample": data["node"].to_numpy()[chosen], "node": data["sample"].to_numpy()}
    part = replace(Matrix.of(matrix), is_sparse=data.attrs["sparse"]).take(1, chosen).T
    return Source(xr.Dataset(coords=names, attrs={"notes": []}), [part])


def centred(runs: da.Array, data: xr.Dataset, genes: Selection, counts: bool) -> da.Array:
    """Each gene, less its mean or its fit on the covariates.

    Counts are first scaled to the median depth and taken as logarithms.
    """
    totals, depth = data["totals"].to_numpy(), None
    basis = span_of(np.empty((len(totals), 0)) if genes.covariates is None else genes.covariates)
    if counts:
        depth = np.where(totals > 0, totals, np.nan) / np.median(totals[totals > 0])
    return runs.map_blocks(_centred, delayed(basis), delayed(depth), meta=np.empty((0, 0)))


def _centred(run: Chunk, basis: np.ndarray, depth: np.ndarray | None) -> np.ndarray:
    block = dense(run).astype(np.float64)
    deviations, informative = margins(block if depth is None else np.log1p(block / depth))
    reach = REACH * spread(deviations, informative, 0.5)
    return deviations - fitted(fill_gaps(deviations.clip(-reach, reach)), basis)
