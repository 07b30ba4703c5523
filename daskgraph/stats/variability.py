"""How much each node varies, from sums over runs of samples. The time goes with the non-zeros.

A `run` is a CSR array of samples x nodes. A `basis` is its rows of an orthonormal basis of the
covariates and the intercept. Moments are (1 + columns) x nodes: the sum of squares of some function
of the values, and its products with the basis.
"""

import numpy as np
from scipy import sparse

from daskgraph.stats.margins import margins, quantile, spread

DISPERSION = 0.01
"""Counts of equal samples vary by mean + DISPERSION x mean² (Lause, Berens and Kobak 2021)."""
REACH = 8.0
"""No value counts as further from its node's median than this many 90th percentiles. A marker of
a rare condition lies about so far out, and errors in 1% of the samples then treble a variance."""
GRID_STEP = 0.05
"""In the log of a gene's mean, for interpolating the residuals of its zeros to about 1e-4."""


def reach(block: np.ndarray) -> np.ndarray:
    """The bounds that REACH sets, from nodes x a subsample. NaN for a node that is flat there."""
    deviations, informative = margins(block)
    median = quantile(block, 0.5)[:, 0]
    limit = np.where(informative.any(1), REACH * spread(deviations, informative, 0.9)[:, 0], np.nan)
    return np.array([median - limit, median + limit])


def clipped_moments(
    run: sparse.csr_array, basis: np.ndarray, low: np.ndarray, high: np.ndarray, gap: np.ndarray
) -> np.ndarray:
    """Of the values mapped from between `low` and `high` to between 0 and 1, and held there.

    A missing value counts as `gap`.
    """
    width = np.where(high > low, high - low, np.inf)

    def scaled(values: np.ndarray | float, nodes: np.ndarray | slice) -> np.ndarray:
        return (np.clip(values, low[nodes], high[nodes]) - low[nodes]) / width[nodes]

    values = np.where(np.isnan(run.data), gap[run.indices], run.data)
    zero = scaled(0.0, slice(None))
    moments = _corrections(run, basis, scaled(values, run.indices), zero[run.indices])
    return moments + np.vstack([len(basis) * zero**2, np.outer(basis.sum(0), zero)])


def pearson_moments(
    run: sparse.csr_array, samples: np.ndarray, mean: np.ndarray, high: np.ndarray, limit: float
) -> np.ndarray:
    """Of Pearson residuals, so that neither abundance nor depth counts as variation.

    `samples` holds the relative depth and then the basis. Counts are held below `high`, and
    residuals below `limit`. Those of a gene's zeros are a smooth function of its `mean` alone, so
    their sums are interpolated.
    """
    depth, basis = samples[:, 0], samples[:, 1:]
    expected = np.repeat(depth, np.diff(run.indptr)) * mean[run.indices]
    deviation = _deviation(expected)
    residuals = np.nan_to_num((np.minimum(run.data, high[run.indices]) - expected) / deviation)
    moments = _corrections(run, basis, np.minimum(residuals, limit), -expected / deviation)
    logs = np.log(np.maximum(mean, 1e-12)) / GRID_STEP
    below = np.floor(logs)
    grid = np.union1d(below, below + 1)
    sums = np.empty((len(moments), len(grid)))
    for k, level in enumerate(np.exp(grid * GRID_STEP)):
        zeros = -depth * level / _deviation(depth * level)
        sums[0, k], sums[1:, k] = zeros @ zeros, zeros @ basis
    return moments + [np.interp(logs, grid, row) for row in sums]


def _deviation(expected: np.ndarray) -> np.ndarray:
    return np.sqrt(expected + DISPERSION * expected**2 + 1e-12)


def _corrections(
    run: sparse.csr_array, basis: np.ndarray, values: np.ndarray, zeros: np.ndarray
) -> np.ndarray:
    """What the moments gain where the stored entries have these `values`, and not `zeros`."""
    squares = np.bincount(run.indices, values**2 - zeros**2, run.shape[1])
    differences = sparse.csr_array((values - zeros, run.indices, run.indptr), run.shape)
    return np.vstack([squares, (differences.T @ basis).T])


def unexplained_squares(moments: np.ndarray) -> np.ndarray:
    """The sum of squares that least squares on the basis leaves."""
    return np.maximum(moments[0] - (moments[1:] ** 2).sum(0), 0)
