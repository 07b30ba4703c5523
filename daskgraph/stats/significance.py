"""P-values of partial correlations, and the false discovery rate over all screened pairs."""

import numpy as np
from scipy.special import stdtr

from daskgraph.stats.spectrum import Eigenvalues

FDR = 0.05
"""Where a summary or a view needs a cut-off and was given none."""
SELECTION_COST = 1.5
"""Regressors that were picked on the same data widen the null by this power of 1 - used / T."""
UNRELATED_SHARE, INDIRECT_SHARE, MASKED_SHARE = 0.55, 0.4, 0.05
"""How the false discovery rate is split: see `pooled_p_values`."""
SELECTED_EXCESS, UNSEEN_EXCESS = 2.0, 0.7
"""A node's best candidate shares more with it than the average node does; and where factors stand
out of the noise, others lie below it. With these, edges recur in held-out cells."""
RELATED_Z = 7.0
"""A related pair counts as having a correlation of this many standard errors."""


def t_test(correlation: np.ndarray, degrees: float) -> np.ndarray:
    """Two-sided p-values of ordinary partial correlations of normal data."""
    with np.errstate(divide="ignore"):
        return 2 * stdtr(degrees, -abs(correlation) * np.sqrt(degrees / (1 - correlation**2)))


def inflated_t_test(
    correlation: np.ndarray, inflation: np.ndarray, samples: float, used: np.ndarray | int
) -> np.ndarray:
    """The same where the variance has an `inflation`, and a fit `used` some degrees of freedom.

    Two nodes that stand out in one and the same sample fit each other perfectly, so with heavy
    tails a close fit earns nothing.
    """
    left = np.maximum(samples - used, 0)
    degrees = np.maximum(left / inflation - 2, 1e-9)
    unexplained = np.maximum(1 - correlation**2, 1 - 2 / inflation).clip(1e-30)  # Copies have none.
    t = abs(correlation) * np.sqrt(degrees / unexplained)
    return 2 * stdtr(degrees, -t * (left / samples) ** SELECTION_COST)


def tail_inflation(correlation: np.ndarray, skewnesses: np.ndarray) -> np.ndarray:
    """Of a correlation's variance, from the product of its ends' `skewnesses`.

    Two rare nodes meet in a Poisson number of samples, whose variance is as large as its mean.
    """
    return np.maximum(1 + correlation * skewnesses, 1)


def confounding(excess: np.ndarray, standing: np.ndarray, hidden: float) -> np.ndarray:
    """What hidden factors add to the variance of a pair's statistic.

    The higher the pair's `standing` in the ranking, the less they can account for it. Without such
    factors this is 0, so the ranking cannot make noise significant.
    """
    return (SELECTED_EXCESS * excess + UNSEEN_EXCESS * hidden) / np.maximum(standing, 0.1) ** 2


def related_share(eigenvalues: Eigenvalues) -> float:
    """About what share of the pairs is correlated at all, directly or not."""
    share = (1 / eigenvalues.noise_share - 1) / RELATED_Z**2
    return float(np.clip(share, 1 / eigenvalues.nodes, 1))


def pooled_p_values(direct: np.ndarray, plain: np.ndarray, related: float) -> np.ndarray:
    """Values that are as rarely small as p-values are, taken over all pairs without an edge.

    Such a pair is unrelated, or related through others. The `plain` test has more power and rules
    out the first kind. That leaves the `direct` test only the `related` share of the pairs to
    answer for. An edge that other paths mask in the plain test can pass on the direct one alone.
    """
    both = np.maximum(plain / UNRELATED_SHARE, direct * related / INDIRECT_SHARE)
    return np.minimum(both, direct / MASKED_SHARE)


def q_values(p_values: np.ndarray, screened: int) -> np.ndarray:
    """Benjamini and Hochberg's adjustment, counting every screened pair as a test."""
    order = np.argsort(p_values)
    adjusted = np.minimum(p_values[order] * screened / np.arange(1, len(order) + 1), 1)
    q = np.empty(len(order))
    q[order] = np.fmin.accumulate(adjusted[::-1])[::-1]
    return q
