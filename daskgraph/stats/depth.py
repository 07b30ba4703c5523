"""Sequencing depth, which would otherwise link every gene to every other.

Counts become log(1 + count), which is as sparse as they are, less a trend in depth.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import gammaln

MOST_RATIO = 3.0
"""No gene adds more to a size factor than this many times its expected count, so that a few
strongly induced genes do not pass for depth."""
REACH = 5.0
"""Of log depth from its median. A quadratic says nothing of a sample that is further out."""
WELL_COUNTED = 5.0
"""The mean count from which a zero is rare (under 1%), and a size factor is all that is needed."""


def size_factors(counts: Any, typical: np.ndarray) -> np.ndarray:
    """Each sample's capped mean ratio to the genes' `typical` counts. O(non-zeros).

    `counts` is samples x genes, dense or CSR. Genes of under one count are pooled, so for sparse
    data this is nearly the total, and for deep data nearly the median of ratios.
    """
    counts, weights = sparse.csr_array(counts), 1 / (1 + typical)
    values, total = counts.data, typical @ weights
    if (gaps := np.isnan(values)).any():
        values = np.where(gaps, typical[counts.indices], values)
    # No cap is under MOST_RATIO, so only the few counts above that are gone through again.
    large = np.flatnonzero(is_large := values > MOST_RATIO)
    rest = (
        sparse.csr_array((values * ~is_large, counts.indices, counts.indptr), counts.shape)
        @ weights
    )
    samples = np.arange(len(rest)).repeat(np.diff(large.searchsorted(counts.indptr)))
    values, genes = values[large], counts.indices[large]
    factors, typical, weights = np.full(len(rest), 1e3), typical[genes], weights[genes]
    for _ in range(4):  # From above, since a cap that is too low stays so.
        capped = np.minimum(values, MOST_RATIO * (1 + typical * factors[samples]))
        factors = (rest + np.bincount(samples, capped * weights, len(rest))) / total
    return factors


def depth_terms(factors: np.ndarray) -> np.ndarray:
    """Samples x (1, log depth, its square), with depth relative to the median."""
    logs = np.log(np.maximum(factors / np.median(factors[factors > 0]), 1e-30))
    return np.vander(logs.clip(-REACH, REACH), 3, increasing=True)


def poisson_trends(levels: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Genes x 3: the coefficients on the depth `terms` that counting noise alone predicts.

    `levels` are the genes' means of log(1 + count). For a well-counted gene the slope is 1, so
    taking the trend out is dividing by the size factor.
    """
    logs, rates = np.quantile(terms[:, 1], np.linspace(0.002, 0.998, 250)), np.arange(-16, 36, 0.25)
    curves = _expected_log(rates + logs[:, None])
    fits = np.linalg.lstsq(np.vander(logs, 3, increasing=True), curves, rcond=1e-6)[0]
    return np.column_stack([np.interp(levels, curves.mean(0), fit) for fit in fits])


def free_share(levels: np.ndarray) -> np.ndarray:
    """How far each gene's trend is fitted rather than predicted.

    A shallow gene's trend depends on its unknown dispersion, so it is fitted. Fitting a deep
    gene's would remove any treatment that goes with depth.
    """
    return 1 / (1 + (np.expm1(levels.clip(max=30)) / WELL_COUNTED) ** 2)


def _expected_log(log_rates: np.ndarray) -> np.ndarray:
    """E log(1 + X) for X ~ Poisson, by a table up to a rate of 100 and its asymptote beyond."""
    grid, counts = np.arange(-22, 4.61, 0.02), np.arange(200)[:, None]
    table = np.log1p(counts[:, 0]) @ np.exp(counts * grid - np.exp(grid) - gammaln(counts + 1))
    asymptote = np.logaddexp(log_rates, np.log(0.5))
    return np.where(log_rates < grid[-1], np.interp(log_rates, grid, table), asymptote)
