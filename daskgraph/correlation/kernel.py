"""Robust kernel partial correlation of a batch of pairs (Karanikolas and Giannakis)."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from daskgraph.correlation.margins import normalise
from daskgraph.correlation.significance import pair_p_values
from daskgraph.robust.qn import qn_correlation
from daskgraph.robust.residuals import pair_residuals
from daskgraph.robust.ridge import Tuning

LOCAL = Tuning(1.547645, 4.685061, 0.5)
"""Withstands half the samples being outliers, at 95% efficiency."""
EXHAUSTIVE = Tuning(7.545252, 7.545252, 0.05)
"""Withstands 5%, at 99%, and relies on the cleaning for the rest. Random features of all nodes
fit loosely, so a large residual is mostly misfit, and a fit that may ignore more is unstable."""


class Estimates(NamedTuple):
    """One entry per pair."""

    partial_correlation: np.ndarray
    """NaN where what the pair was conditioned on leaves nothing of one end."""
    p_value: np.ndarray
    curvature: np.ndarray
    """Degrees of freedom that the Fourier features took, as a share of their number."""
    plain_p_value: np.ndarray | None = None
    """Against no correlation of the ends, with nothing conditioned on."""


class Tested(NamedTuple):
    """Pairs, as rows (node, earlier node), and what was found for them."""

    pairs: np.ndarray
    estimates: Estimates
    given: np.ndarray | None = None
    """What each was conditioned on, unless that is all other nodes."""


def kernel_estimates(
    ends: np.ndarray,
    tied: np.ndarray,
    designs: Iterable[tuple[np.ndarray, np.ndarray]],
    ridge: float | None,
    tuning: Tuning,
    adjusted: int = 0,
) -> Estimates:
    """Estimate the pairs in `ends` (pairs x 2 x samples, of unit variance).

    `designs` gives each pair's linear features and Fourier angles. On `tied` pairs the robust
    estimators would collapse, so those take least squares and Pearson's correlation. Covariates
    have already taken `adjusted` degrees of freedom.
    """
    residuals, used, curvature = fit_ends(ends, tied, designs, ridge, tuning)
    a, b = residuals[:, 0], residuals[:, 1]
    estimate = np.empty(len(ends))
    estimate[tied] = (normalise(a[tied]) * normalise(b[tied])).sum(1).clip(-1, 1)
    estimate[~tied] = qn_correlation(a[~tied], b[~tied])
    estimate[abs(residuals).mean(2).min(1) < 1e-7] = np.nan
    p_value, plain = pair_p_values(ends, residuals, tied, used, adjusted)
    return Estimates(estimate, np.where(np.isnan(estimate), np.nan, p_value), curvature, plain)


def fit_ends(
    ends: np.ndarray,
    tied: np.ndarray,
    designs: Iterable[tuple[np.ndarray, np.ndarray]],
    ridge: float | None,
    tuning: Tuning,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The residuals, and for each pair the degrees of freedom used and the curvature."""
    middle = ends.shape[2] // 2
    ends = ends - np.partition(ends, middle)[..., [middle]]
    residuals, freedom = np.empty(ends.shape), np.empty((len(ends), 2, 2))
    ridge = -1.0 if ridge is None else float(ridge)
    for k, (linear, angles) in enumerate(designs):
        robust = not tied[k]
        pair_residuals(ends[k], linear, angles, robust, ridge, tuning, residuals[k], freedom[k])
    return residuals, freedom[:, :, 0].max(1), freedom[:, :, 1].mean(1) / (2 * len(angles))


def typical_distance(squared_norms: np.ndarray) -> np.ndarray:
    """The bandwidth by the median heuristic, from centred samples' squared lengths (last axis)."""
    middle = squared_norms.shape[-1] // 2
    return np.maximum(np.sqrt(2 * np.partition(squared_norms, middle)[..., middle]), 1.0)
