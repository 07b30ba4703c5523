"""Take the effects of covariates out of each node.

A `basis` is samples x columns and orthonormal, and spans the covariates and the intercept. Every
fit here is a few products with it, O(nodes x samples x columns). None means no covariates.
"""

import numpy as np
from scipy.linalg import orth

from daskgraph.stats.margins import Margins, fill_gaps, is_tied, margins, rescaled, spread

STEPS = 8
REACH = 10.0
"""No value starts further out than this many times its node's 95th percentile."""
LEAST_UNEXPLAINED = 1e-7
"""A node left with less than this share of its variance is a function of the covariates."""


def span_of(design: np.ndarray) -> np.ndarray:
    """A basis in which nested and repeated columns count once."""
    return orth(np.column_stack([np.ones(len(design)), design]), rcond=1e-9)


def fitted(block: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return (block @ basis @ basis.T).astype(block.dtype, copy=False)


def unexplained(block: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Least-squares residuals; exactly 0 for a node that the covariates explain in full."""
    centred = block - block.mean(1, keepdims=True)
    residuals = centred - fitted(centred, basis)
    return residuals * (residuals.var(1) > LEAST_UNEXPLAINED * centred.var(1))[:, None]


def robust_margins(block: Margins, basis: np.ndarray) -> Margins:
    """Residuals of Huber's regression, by refitting winsorised residuals.

    They are winsorised at their 90th percentile, taken over informative values only, so that a
    rare gene's expressing cells count in full.
    """
    residuals, informative = block
    limit = REACH * spread(residuals, informative, 0.95)
    for _ in range(STEPS):
        residuals = residuals - fitted(np.nan_to_num(residuals).clip(-limit, limit), basis)
        limit = spread(residuals, informative, 0.9)
    return Margins(residuals, informative)


def adjusted(block: np.ndarray, basis: np.ndarray | None, robust: bool) -> np.ndarray:
    """Uncleaned values less the covariates' effects, with each gap at its expected value, rescaled.

    A tied node always takes least squares, as it takes Pearson's correlation.
    """
    block = rescaled(block)
    if basis is None:
        return fill_gaps(block)
    values = block
    if robust or np.isnan(block).any():
        values = np.nan_to_num(robust_margins(margins(block), basis).deviations)
    plain = is_tied(block)[:, None] if robust else True
    return np.where(plain, unexplained(values, basis), values)
