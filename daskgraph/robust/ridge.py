"""S-ridge and MM-ridge regression (Karanikolas and Giannakis, eqs. 6 and 4; Maronna, 2011).

`features` is d x T. Its first `free` rows, any intercept among them, bear no ridge. `gram` holds
the products of the features with each other and, in further rows, with the responses. What has an
entry for each sample may be float32, which halves what a step reads; all else is float64.
"""

import math
from typing import NamedTuple

import numpy as np

from daskgraph.robust.algebra import (
    add_multiple,
    cholesky,
    combine,
    dot,
    eliminate,
    invert,
    multiply,
)
from daskgraph.robust.compiling import inlined, kernel
from daskgraph.robust.scale import m_scale


class Tuning(NamedTuple):
    """The bisquare constants of the two steps, and the share of outliers that they withstand."""

    s_constant: float
    mm_constant: float
    breakdown: float
    literal: bool = False
    """To the paper's letter: no intercept, the zero fit as the start, and a delta that allows for
    every feature and not just for the degrees of freedom."""


DECADES = (-9, 2)
"""The range of the ridge per sample: a nearly exact curve wants 1e-8, and pure noise the most."""
TOLERANCE = 4e-3
"""Of a step, over the scale. The median estimate is then within a fiftieth of a standard error of
its limit."""
_S_TOLERANCE = 0.25
"""As a share of that. With all of it, the AUC on the paper's nonlinear model is .005 lower."""
_JITTER = 1e-10
_MAX_STEPS = 200
_AMPLE_SAMPLES = 16
"""For each feature. With fewer, the scale falls so slowly from the zero fit that the S step needs a
finer tolerance: at 4, the estimates would otherwise stop .013 from those of eq. 5."""


@kernel
def penalties(count: int, free: int, samples: int, ridge: float) -> np.ndarray:
    """Of `count` coefficients. A trace of a penalty on all keeps collinear features solvable."""
    penalty = np.empty(count)
    for k in range(count):
        penalty[k] = _JITTER * samples + (ridge if k >= free else 0.0)
    return penalty


@kernel
def tune_ridges(gram: np.ndarray, count: int, free: int, size: int) -> np.ndarray:
    """Each response's ridge: the mean of its logarithm under the marginal likelihood.

    The free features are taken out once, and then one Cholesky factor per decade serves all
    responses. A mean, unlike the best point of the grid, moves smoothly with the data.
    """
    responses, curved = len(gram) - count, count - free
    rest = eliminate(gram, penalties(free, free, size, 0.0))
    best, mass, moment = np.zeros(responses), np.zeros(responses), np.zeros(responses)
    for decade in range(*DECADES):
        penalty = penalties(count, free, size, size * 10.0**decade)[free:]
        factor = cholesky(rest, penalty)
        complexity = 0.0
        for k in range(curved):
            complexity += math.log(factor[k, k] ** 2 / penalty[k])
        for k in range(responses):
            total, solved = rest[curved + k, curved + k], factor[curved + k]
            misfit = max(total - dot(solved, solved), 0.0) + _JITTER * size
            evidence = -(complexity + (size - free) * math.log(misfit)) / 2
            if mass[k] == 0 or evidence > best[k]:
                fall = math.exp(min(best[k] - evidence, 0.0))
                best[k], mass[k], moment[k] = evidence, mass[k] * fall, moment[k] * fall
            this = math.exp(evidence - best[k])
            mass[k], moment[k] = mass[k] + this, moment[k] + this * decade
    for k in range(responses):
        best[k] = size * 10.0 ** (moment[k] / mass[k])
    return best


@inlined
def prepare(gram: np.ndarray, penalty: np.ndarray, free: int) -> tuple[np.ndarray, float, float]:
    """The inverse of the penalised Gram matrix, and the degrees of freedom of all features and of
    those that bear the ridge."""
    inverse, used, curved = invert(cholesky(gram, penalty)), 0.0, 0.0
    for k in range(len(penalty)):
        share = 1 - penalty[k] * inverse[k, k]
        used, curved = used + share, curved + share * (k >= free)
    return inverse, used, curved


@inlined
def least_squares(
    features: np.ndarray, products: np.ndarray, inverse: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """The ordinary ridge fit's coefficients, from a response's `products` with the features.

    The fit is taken out of `residuals`, which start as the response.
    """
    coefficients, rounded = np.empty(len(features)), np.empty(len(features), features.dtype)
    for k in range(len(features)):
        coefficients[k] = rounded[k] = dot(inverse[k], products)
    fit = np.empty(len(residuals), features.dtype)
    combine(rounded, features, fit)
    add_multiple(residuals, features.dtype.type(-1), fit)
    return coefficients


@inlined
def mm_ridge(
    features: np.ndarray,
    y: np.ndarray,
    size: int,
    penalty: np.ndarray,
    inverse: np.ndarray,
    coefficients: np.ndarray,
    residuals: np.ndarray,
    freedom: float,
    tuning: Tuning,
    tolerance: float,
) -> float:
    """Turn an ordinary fit into S-ridge and then MM-ridge, and give the scale. O(d T) a step.

    The S step starts from that fit or the zero fit, whichever it scores better, so `y` should be
    centred. Where the scale is 0, that start is the answer. Zeros may follow the `size` samples.
    """
    spent, s_tolerance = freedom, tolerance * _S_TOLERANCE
    if tuning.literal:
        spent = len(features)
        s_tolerance *= min(size / (_AMPLE_SAMPLES * spent), 1.0) ** 2
    delta = tuning.breakdown * max(size - spent, size / 2) / len(y)
    scale = m_scale(residuals, tuning.s_constant, delta, 0.0, s_tolerance)
    zero_scale = m_scale(y, tuning.s_constant, delta, 0.0, s_tolerance)
    if zero_scale < scale or tuning.literal:
        scale = zero_scale
        for k in range(len(coefficients)):
            coefficients[k] = 0
        for t in range(len(y)):
            residuals[t] = y[t]
    steps = (tuning.s_constant, delta, s_tolerance), (tuning.mm_constant, 0.0, tolerance)
    for constant, moving, limit in steps:
        scale = _descend(
            features,
            size,
            penalty,
            inverse,
            coefficients,
            residuals,
            scale,
            constant,
            moving,
            limit,
        )
    return scale


@kernel
def _descend(
    features: np.ndarray,
    size: int,
    penalty: np.ndarray,
    inverse: np.ndarray,
    coefficients: np.ndarray,
    residuals: np.ndarray,
    scale: float,
    constant: float,
    delta: float,
    tolerance: float,
) -> float:
    """Improve the fit in place by conjugate gradients, and return its scale.

    With `delta` above 0 the scale follows the residuals (the S step); otherwise it is fixed. The
    unweighted Gram matrix preconditions every step, so no weighted one is ever formed.
    """
    (count, padded), real = features.shape, features.dtype.type
    zero, one = real(0), real(1)
    descent, steepest = np.empty(count), np.empty(count)
    root_weight, change = np.empty(padded, features.dtype), np.empty(padded, features.dtype)
    direction, last_norm, pace = np.empty(count, features.dtype), math.inf, 1.0
    for k in range(count):
        steepest[k] = direction[k] = 0
    for _ in range(_MAX_STEPS):
        if scale == 0:
            break
        inverse_reach, spread, influence = real(1 / (constant * scale)), zero, change
        for t in range(padded):
            u = residuals[t] * inverse_reach
            root_weight[t] = root = one - u * u if u * u < one else zero
            influence[t] = root * root * residuals[t]
            spread += root * root * (one - root)
        strength = spread * constant**2 / size if delta > 0 else 1.0
        multiply(features, influence, descent)
        for k in range(count):
            descent[k] -= strength * penalty[k] * coefficients[k]
        overlap = dot(descent, steepest)
        for k in range(count):
            steepest[k] = dot(inverse[k], descent)
        norm = dot(descent, steepest)
        carry, last_norm = max(norm - overlap, 0.0) / last_norm, norm
        slope = stiffness = 0.0
        for k in range(count):
            direction[k] = steepest[k] + carry * direction[k]
            slope += descent[k] * direction[k]
            stiffness += strength * penalty[k] * direction[k] ** 2
        combine(direction, features, change)
        bound = rooted = length = zero
        for t in range(padded):
            square = change[t] * change[t]
            bound += root_weight[t] * root_weight[t] * square
            rooted += root_weight[t] * square
            length += square
        if not bound + stiffness > 0:
            break
        # Newton's step, held under twice the reweighted least-squares step, always descends.
        step = pace * slope / max(5 * bound - 4 * rooted + stiffness, (bound + stiffness) / 1.9)
        add_multiple(coefficients, step, direction)
        add_multiple(residuals, real(-step), change)
        moved = abs(step) * math.sqrt(length / size) / scale
        if delta > 0:
            # The scale is at a minimum, so its error is the square of the fit's.
            scale, moved = m_scale(residuals, constant, delta, scale, tolerance), moved**2
        # The last step fades in, so that a rounding error cannot add a whole step to the fit.
        pace = min(4 * (moved / tolerance - 1), 1.0)
        if pace <= 0:
            break
    return scale
