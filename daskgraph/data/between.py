"""The data turned round, so that the samples are the nodes and the genes what is observed."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from daskgraph.data.selection import Selection
from daskgraph.data.sources import check_names
from daskgraph.data.survey import stored_blocks
from daskgraph.data.tables import Table
from daskgraph.stats.covariates import fitted, span_of
from daskgraph.stats.margins import fill_gaps, margins, spread

REACH = 10.0
"""In a gene's mean, no value counts as further out than this many typical deviations."""


def between_samples(data: xr.Dataset, genes: Selection, counts: bool) -> Table:
    """Each selected gene, less its mean or its fit on the covariates.

    Counts are first scaled to the median depth and taken as logarithms.
    """
    chosen, totals = genes.status == "ok", data["totals"].to_numpy()
    basis = span_of(np.empty((len(totals), 0)) if genes.covariates is None else genes.covariates)

    def bands() -> Iterator[np.ndarray]:
        for _, block in stored_blocks(data, chosen):
            if counts:
                depth = np.where(totals > 0, totals, np.nan)
                block = np.log1p(block / depth * np.nanmedian(depth))
            deviations, informative = margins(block)
            reach = REACH * spread(deviations, informative, 0.5)
            yield (deviations - fitted(fill_gaps(deviations.clip(-reach, reach)), basis)).T

    check_names(data.indexes["sample"])
    return Table(data.indexes["sample"], data.indexes["node"][chosen], bands())
