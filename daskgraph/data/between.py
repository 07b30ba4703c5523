"""The data turned round, so that the samples are the nodes and the genes what is observed."""

import numpy as np
import xarray as xr

from daskgraph.correlation.margins import fill_gaps, margins, spread
from daskgraph.data.selection import Selection
from daskgraph.data.sources import Source

REACH = 10.0
"""In a gene's mean, no value counts as further out than this many typical deviations."""
BLOCK_VALUES = 2**22


def between_samples(data: xr.Dataset, genes: Selection, counts: bool) -> Source:
    """Each selected gene, less its mean or its fit on the covariates.

    Counts are first scaled to the median depth and taken as logarithms.
    """
    values, samples = data["values"].data.T, data.sizes["sample"]
    if counts:
        depth = data["values"].sum("node").compute(scheduler="threads").to_numpy()
        depth = np.where(depth > 0, depth / np.median(depth[depth > 0]), np.nan)
    design = np.column_stack(
        [np.ones(samples), *([] if genes.covariates is None else genes.covariates.T)]
    )
    solver, chosen = np.linalg.pinv(design), np.sort(genes.order)
    centred = np.empty((len(chosen), samples), np.float32, order="F")
    width = max(BLOCK_VALUES // samples, 1)
    for start in range(0, len(chosen), width):
        block = values[chosen[start : start + width]].compute(scheduler="synchronous")
        deviations, informative = margins(np.log1p(block / depth) if counts else block)
        reach = REACH * spread(deviations, informative, 0.5)
        fit = fill_gaps(deviations.clip(-reach, reach)) @ solver.T @ design.T
        centred[start : start + width] = deviations - fit
    return Source(centred, data.indexes["node"][chosen], data.indexes["sample"])
