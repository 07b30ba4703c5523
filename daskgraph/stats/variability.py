"""How much each node varies, from sums over runs of samples. The time goes with the non-zeros.

A `run` is a CSR array of samples x nodes. A `basis` is its rows of an orthonormal basis of the
covariates and the intercept. Moments are (1 + columns) x nodes: the sum of squares of the values,
and their products with the basis.
"""

import numpy as np
from scipy import sparse

from daskgraph.stats.margins import margins, quantile, spread

DISPERSION = 0.01
"""Counts of equal samples vary by mean + DISPERSION x mean² (Lause, Berens and Kobak 2021)."""
REACH = 8.0
"""No value counts as further from its node's median than this many 90th percentiles. A marker of
a rare condition lies about so far out, and errors in 1% of the samples then treble a variance."""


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
    values, zero = scaled(values, run.indices), scaled(0.0, slice(None))
    # Those of a run of zeros, corrected at each stored value.
    squares = np.bincount(run.indices, values**2 - zero[run.indices] ** 2, run.shape[1])
    excess = sparse.csr_array((values - zero[run.indices], run.indices, run.indptr), run.shape)
    products = (excess.T @ basis).T + np.outer(basis.sum(0), zero)
    return np.vstack([squares + len(basis) * zero**2, products])


def clipped_totals(run: sparse.csr_array, high: np.ndarray) -> np.ndarray:
    """Each sample's depth, which no wild count can sway."""
    values = np.minimum(np.nan_to_num(run.data), high[run.indices])
    return sparse.csr_array((values, run.indices, run.indptr), run.shape).sum(1)


def overdispersion(squares: np.ndarray, counts: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """The squares that depth leaves, over those of equal samples with the same total `counts`.

    It is a ratio of sums. The mean of squared Pearson residuals would go by single reads in
    shallow cells, and miss the markers of large ones, such as those that divide.
    """
    expected = counts + DISPERSION * counts**2 * (depth @ depth) / depth.sum() ** 2
    return squares / np.where(expected > 0, expected, np.inf)


def unexplained_squares(moments: np.ndarray) -> np.ndarray:
    """The sum of squares that least squares on the basis leaves."""
    return np.maximum(moments[0] - (moments[1:] ** 2).sum(0), 0)
