"""P-values of partial correlations, and the false discovery rate over all screened pairs."""

import numpy as np
from scipy.special import ndtr, stdtr

from daskgraph.correlation.margins import normalise


def t_test(correlation: np.ndarray, freedom: int) -> np.ndarray:
    """Two-sided p-values of ordinary partial correlations of normal data."""
    with np.errstate(divide="ignore"):
        return 2 * stdtr(freedom, -abs(correlation) * np.sqrt(freedom / (1 - correlation**2)))


def residual_p_values(
    a: np.ndarray, b: np.ndarray, tied: np.ndarray, used: np.ndarray
) -> np.ndarray:
    """Fisher's z test of pairs of residual vectors whose fits `used` so many degrees of freedom.

    Its variance grows where the products of the residuals are heavier-tailed than a normal
    pair's, so a few shared extremes, as in sparse counts, prove nothing.
    """
    size = a.shape[1]
    product = normalise(_winsorise(a, tied)) * normalise(_winsorise(b, tied))
    correlation = product.sum(1).clip(-1 + 1e-15, 1 - 1e-15)
    inflation = np.maximum(size * (product**2).sum(1) / (1 + 2 * correlation**2), 1)
    return 2 * ndtr(
        -np.arctanh(abs(correlation)) * np.sqrt(np.maximum(size - used - 2, 0) / inflation)
    )


def _winsorise(residuals: np.ndarray, tied: np.ndarray) -> np.ndarray:
    limit = np.where(tied, np.inf, 4 * abs(residuals).mean(1))[:, None]
    return np.clip(residuals, -limit, limit)


def q_values(p_values: np.ndarray, screened: int) -> np.ndarray:
    """Benjamini and Hochberg's adjustment, counting every screened pair as a test."""
    order = np.argsort(p_values)
    adjusted = np.minimum(p_values[order] * screened / np.arange(1, len(order) + 1), 1)
    q = np.empty(len(order))
    q[order] = np.fmin.accumulate(adjusted[::-1])[::-1]
    return q
