"""Robust kernel partial correlation of a batch of pairs (Karanikolas and Giannakis).

`values` has rows of length 1, and every other array of nodes holds places in it.
"""

import math
from typing import NamedTuple

import numpy as np

from daskgraph.robust.qn import qn_correlation
from daskgraph.robust.residuals import Designs, pair_residuals
from daskgraph.robust.ridge import Tuning
from daskgraph.robust.winsorised import REACH, correlate
from daskgraph.stats.conditioning import ABSENT

LOCAL = Tuning(1.547645, 4.685061, 0.5)
"""Withstands half the samples being outliers, at 95% efficiency."""
EXHAUSTIVE = Tuning(7.545252, 7.545252, 0.05)
"""Withstands 5%, at 99%, and relies on the cleaning for the rest. Random features of all nodes
fit loosely, so a large residual is mostly misfit, and a fit that may ignore more is unstable."""
PUBLISHED = Tuning(1.547645, 3.443689, 0.5, literal=True)
"""The paper's: half the samples, at 85%."""
PUBLISHED_BANDWIDTH = 10.0
"""The paper's, here in standard deviations."""
MOST_SAMPLES = 4096
"""So many fix a pair's curvature and robust weights. Its linear part rests on all samples."""
CURVED_PER_END = 2
"""So many of each end's best neighbours enter the Fourier features: 16 can follow 4 inputs."""
LOCAL_FEATURES, EXHAUSTIVE_FEATURES = 16, 50
"""The second is the paper's."""
LEAST_VARIANCE = 1e-10
"""Residuals with less are the rounding of float32."""


class Fits(NamedTuple):
    """One entry for each pair."""

    residuals: np.ndarray
    """Pairs x 2 x samples."""
    estimate: np.ndarray
    """NaN where what the pair was conditioned on leaves nothing of one end."""
    plain: np.ndarray
    """What `correlate` gives of the ends."""
    partial: np.ndarray
    """And of their residuals."""
    used: np.ndarray
    """Degrees of freedom."""
    curvature: np.ndarray
    """Those that the Fourier features took, as a share of their number."""


def fit_pairs(
    pairs: np.ndarray,
    tied: np.ndarray,
    designs: Designs,
    ridge: np.ndarray | float | None,
    tuning: Tuning,
) -> Fits:
    """MM-ridge fits of both ends, and the Qn correlation of the residuals (the paper's eq. 7).

    On `tied` pairs those would collapse, so they take least squares and Pearson's correlation.
    The `ridge` is one for all, one for each end, or None to tune it by the marginal likelihood.
    """
    samples = designs.values.shape[1]
    ends = designs.values[pairs] * math.sqrt(samples)
    centred = ends - np.partition(ends, samples // 2)[..., [samples // 2]]
    ridges = np.full(pairs.shape, -1 if ridge is None else ridge, np.float64)
    residuals, degrees = pair_residuals(centred, designs, tied, ridges, tuning, tuning is LOCAL)
    partial = correlate(residuals, tied)
    estimate = partial[0].copy()
    estimate[~tied] = qn_correlation(*residuals[~tied].swapaxes(0, 1))
    estimate[np.vecdot(residuals, residuals).min(1) < LEAST_VARIANCE * samples] = np.nan
    curvature = degrees[:, :, 1].mean(1) / (2 * designs.angles.shape[1])
    return Fits(
        residuals, estimate, correlate(ends, tied), partial, degrees[:, :, 0].max(1), curvature
    )


def frequency_count(features: int | None, samples: int, most: int = LOCAL_FEATURES) -> int:
    """Half the Fourier features, which by default are fewer on few samples."""
    return (features or min(most, max(samples // 3, 2))) // 2


def curved_inputs(pairs: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """From each end's `candidates` (pairs x 2 x best first), padded with ABSENT."""
    is_end = (candidates == pairs[:, :1, None]) | (candidates == pairs[:, 1:, None])
    order = np.argsort(is_end, axis=2, kind="stable")[..., :CURVED_PER_END]
    inputs = np.take_along_axis(np.where(is_end, ABSENT, candidates), order, 2)
    inputs = np.hstack([inputs[:, 0], inputs[:, 1]])
    return np.where(np.tril(inputs[:, :, None] == inputs[:, None], -1).any(2), ABSENT, inputs)


def local_designs(
    values: np.ndarray,
    given: np.ndarray,
    common: np.ndarray,
    curved: np.ndarray,
    frequencies: np.ndarray,
    bandwidth: float | None,
) -> Designs:
    """The `given` nodes and each pair's `common` factors enter linearly.

    The `curved` nodes enter through Fourier features, at the `frequencies` (pairs x nodes x m).
    """
    inputs, samples = values[curved], values.shape[1]
    inputs[curved == ABSENT] = 0
    squares = samples * np.einsum("pnt,pnt->pt", inputs, inputs)
    width = bandwidth or typical_distance(squares)[:, None, None]
    weights = frequencies.swapaxes(1, 2) * (math.sqrt(samples) / width)
    length = np.linalg.norm(common, axis=2, keepdims=True)
    common = (common / np.where(length > 3e-3, length, np.inf)).astype(np.float32)
    angles = weights.astype(np.float32, order="C") @ inputs
    return Designs(
        values, np.array(given, np.int32, order="C"), np.ascontiguousarray(common), angles
    )


def exhaustive_designs(
    values: np.ndarray, pairs: np.ndarray, frequencies: np.ndarray, all_angles: np.ndarray
) -> Designs:
    """Each pair, or single node, given all the others: the angles of all nodes less its own."""
    weights = frequencies.swapaxes(1, 2) * math.sqrt(values.shape[1])
    angles = weights.astype(np.float32, order="C") @ values[pairs]
    np.subtract(all_angles, angles, out=angles)
    return Designs(values, np.empty((len(pairs), 0), np.int32), angles[:, :0].copy(), angles)


def typical_distance(squared_norms: np.ndarray) -> np.ndarray:
    """The bandwidth by the median heuristic, from centred samples' squared lengths (last axis)."""
    middle = squared_norms.shape[-1] // 2
    return np.maximum(np.sqrt(2 * np.partition(squared_norms, middle)[..., middle]), 1.0)


def beyond_linear(fits: Fits, pairs: np.ndarray, designs: Designs) -> tuple[np.ndarray, np.ndarray]:
    """The linear partial correlation of the same samples, and the variance per sample of the
    robust kernel one's difference from it.

    That difference is all that a subsample has to estimate: the linear one is known from all.
    """
    slots = designs.given[:, (designs.given != ABSENT).any(0)]
    given = designs.values[slots] * (slots != ABSENT)[..., None]
    rows = np.concatenate([designs.values[pairs], given, designs.predictions], 1, dtype=np.float64)
    ends, features = rows[:, :2], rows[:, 2:]
    products = features @ rows.mT
    gram = products[..., 2:] + 1e-8 * np.eye(features.shape[1])
    linear = _products(ends - np.linalg.solve(gram, products[..., :2]).mT @ features)
    limit = REACH * abs(fits.residuals).mean(2, keepdims=True)
    return linear.mean(1), (_products(fits.residuals.clip(-limit, limit)) - linear).var(1)


def _products(pairs: np.ndarray) -> np.ndarray:
    """Each sample's term of the correlation, of pairs x 2 x samples."""
    centred = pairs - pairs.mean(2, keepdims=True)
    variances = np.vecdot(centred, centred) / pairs.shape[2]
    return centred[:, 0] * centred[:, 1] / (np.sqrt(variances.prod(1))[:, None] + 1e-30)
