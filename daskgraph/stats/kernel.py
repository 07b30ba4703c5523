"""Robust kernel partial correlation of a batch of pairs (Karanikolas and Giannakis)."""

import math
from typing import NamedTuple

import numpy as np

from daskgraph.robust.qn import qn_correlation
from daskgraph.robust.residuals import Designs, pair_residuals
from daskgraph.robust.ridge import Tuning
from daskgraph.robust.winsorised import correlate
from daskgraph.stats.significance import pair_p_values

LOCAL = Tuning(1.547645, 4.685061, 0.5)
"""Withstands half the samples being outliers, at 95% efficiency."""
EXHAUSTIVE = Tuning(7.545252, 7.545252, 0.05)
"""Withstands 5%, at 99%, and relies on the cleaning for the rest. Random features of all nodes
fit loosely, so a large residual is mostly misfit, and a fit that may ignore more is unstable."""
LEAST_VARIANCE = 1e-10
"""Residuals with less are the rounding of float32."""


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
    pairs: np.ndarray,
    tied: np.ndarray,
    designs: Designs,
    ridge: float | None,
    tuning: Tuning,
    adjusted: int = 0,
    observed: np.ndarray | None = None,
) -> Estimates:
    """Estimate `pairs` of rows of the designs' values.

    On `tied` pairs the robust estimators would collapse, so those take least squares and Pearson's
    correlation. Covariates have already taken `adjusted` degrees of freedom. The p-values rest on
    the samples in which both ends were `observed`, since a gap was filled in from the other end.
    """
    samples = designs.values.shape[1]
    ends = np.multiply(designs.values[pairs], math.sqrt(samples), dtype=np.float64)
    residuals, used, curvature = fit_ends(ends, tied, designs, ridge, tuning)
    plain, partial = (_correlate_on(observed, x, tied) for x in (ends, residuals))
    p_value, plain_p_value = pair_p_values(plain, partial, tied, samples - adjusted, used)
    estimate = partial[0]
    estimate[~tied] = qn_correlation(residuals[~tied, 0], residuals[~tied, 1])
    estimate[np.vecdot(residuals, residuals).min(1) < LEAST_VARIANCE * samples] = np.nan
    p_value[np.isnan(estimate)] = np.nan
    return Estimates(estimate, p_value, curvature, plain_p_value)


def _correlate_on(observed: np.ndarray | None, pairs: np.ndarray, tied: np.ndarray) -> np.ndarray:
    """As `correlate`, but the other samples add nothing, nor count towards the sample size."""
    if observed is None:
        return correlate(pairs, tied)
    mask, count = observed[:, None], np.maximum(observed.sum(1), 1)
    mean = (pairs * mask).sum(2, keepdims=True) / count[:, None, None]
    found = correlate((pairs - mean) * mask, tied)
    found[1] = np.maximum(found[1], pairs.shape[2] / count)
    return found


def fit_ends(
    ends: np.ndarray, tied: np.ndarray, designs: Designs, ridge: float | None, tuning: Tuning
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The residuals of `ends` (pairs x 2 x samples, of unit variance), and for each pair the
    degrees of freedom used and the curvature."""
    middle = ends.shape[2] // 2
    centred = ends - np.partition(ends, middle)[..., [middle]]
    ridge = -1.0 if ridge is None else float(ridge)
    residuals, freedom = pair_residuals(centred, designs, tied, ridge, tuning)
    features = 2 * designs.angles.shape[1]
    return residuals, freedom[:, :, 0].max(1), freedom[:, :, 1].mean(1) / features


def typical_distance(squared_norms: np.ndarray) -> np.ndarray:
    """The bandwidth by the median heuristic, from centred samples' squared lengths (last axis)."""
    middle = squared_norms.shape[-1] // 2
    return np.maximum(np.sqrt(2 * np.partition(squared_norms, middle)[..., middle]), 1.0)
