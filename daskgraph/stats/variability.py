"""How much each node varies, for choosing the most variable. No few values can decide it."""

import numpy as np

from daskgraph.stats.covariates import unexplained
from daskgraph.stats.margins import fill_gaps, margins, spread

DISPERSION = 0.01
"""Counts of equal samples vary by mean + DISPERSION x mean² (Lause, Berens and Kobak 2021)."""


def variability(block: np.ndarray, basis: np.ndarray | None) -> np.ndarray:
    """The log of the variance that the covariates leave, of values held within twice their 90th
    percentile. The variance itself can be out of range."""
    deviations, informative = margins(block)
    limit = 2 * spread(deviations, informative, 0.9)
    variance = unexplained(fill_gaps(deviations.clip(-limit, limit) / limit), basis).var(1)
    with np.errstate(divide="ignore"):
        return np.log(variance) + 2 * np.log(limit[:, 0])


def count_variability(
    block: np.ndarray, totals: np.ndarray, basis: np.ndarray | None
) -> np.ndarray:
    """The same of Pearson residuals, so that neither abundance nor depth counts as variation."""
    counts = fill_gaps(block)
    expected = np.outer(counts.sum(1), totals / totals.sum())
    residuals = (counts - expected) / np.sqrt(expected + DISPERSION * expected**2 + 1e-12)
    limit = np.sqrt(block.shape[1])
    return unexplained(residuals.clip(-limit, limit), basis).var(1)
