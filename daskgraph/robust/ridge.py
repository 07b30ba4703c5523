"""S-ridge and MM-ridge regression (Karanikolas and Giannakis, eqs. 6 and 4; Maronna, 2011).

`features` is d x T. Its first `free` rows, any intercept among them, bear no ridge. `gram` holds
the products of the features with each other and, in further rows, with the responses. The features
may be float32, which halves what each step reads; all else is float64.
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
_JITTER = 1e-10
_MAX_STEPS = 200
_AMPLE_SAMPLES = 16
"""For each feature. With fewer, the scale falls so slowly from the zero fit that the S step needs a
finer tolerance: at 4, the estimates would otherwise stop .013 from those of eq. 5."""
_LITERAL_SLACK = 4
"""Outliers that were not cleaned away make the MM step creep. A tolerance so many times wider saves
up to 30% of its time, and leaves the estimates as near to those of eq. 5."""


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
def prepare(gram: np.ndarray, penalty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of the penalised Gram matrix, and each feature's degrees of freedom."""
    inverse = invert(cholesky(gram, penalty))
    freedom = np.empty(len(penalty))
    for k in range(len(penalty)):
        freedom[k] = 1 - penalty[k] * inverse[k, k]
    return inverse, freedom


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
    add_multiple(residuals, -1.0, fit)
    return coefficients


@inlined
def mm_ridge(
    features: np.ndarray,
    y: np.ndarray,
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
    centred. Where the scale is 0, that start is the answer.
    """
    spent, s_tolerance, mm_tolerance = freedom, tolerance, tolerance
    if tuning.literal:
        spent, mm_tolerance = len(features), tolerance * _LITERAL_SLACK
        s_tolerance *= min(len(y) / (_AMPLE_SAMPLES * spent), 1.0) ** 2
    delta = tuning.breakdown * max(1 - spent / len(y), 0.5)
    scale = m_scale(residuals, tuning.s_constant, delta, 0.0, tolerance)
    zero_scale = m_scale(y, tuning.s_constant, delta, 0.0, tolerance)
    if zero_scale < scale or tuning.literal:
        coefficients[:], scale = 0.0, zero_scale
        for t in range(len(y)):
            residuals[t] = y[t]
    steps = (tuning.s_constant, delta, s_tolerance), (tuning.mm_constant, 0.0, mm_tolerance)
    for constant, moving, limit in steps:
        scale = _descend(
            features, penalty, inverse, coefficients, residuals, scale, constant, moving, limit
        )
    return scale


@kernel
def _descend(
    features: np.ndarray,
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
    count, size = features.shape
    root_weight, descent, steepest = np.empty(size), np.empty(count), np.zeros(count)
    influence, change = np.empty(size, features.dtype), np.empty(size, features.dtype)
    direction, last_norm = np.empty(count, features.dtype), math.inf
    direction[:], pace = 0.0, 1.0
    for _ in range(_MAX_STEPS):
        if scale == 0:
            break
        inverse_reach, spread = 1 / (constant * scale), 0.0
        for t in range(size):
            u = (residuals[t] * inverse_reach) ** 2
            root_weight[t] = root = 1 - u if u < 1 else 0.0
            influence[t] = root**2 * residuals[t]
            spread += root**2 * (1 - root)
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
        bound, curvature, length = stiffness, stiffness, 0.0
        for t in range(size):
            square = np.float64(change[t]) ** 2
            bound += root_weight[t] ** 2 * square
            curvature += root_weight[t] * (5 * root_weight[t] - 4) * square
            length += square
        if not bound > 0:
            break
        # Newton's step, held under twice the reweighted least-squares step, always descends.
        step = pace * slope / max(curvature, bound / 1.9)
        add_multiple(coefficients, step, direction)
        add_multiple(residuals, -step, change)
        moved = abs(step) * math.sqrt(length / size) / scale
        if delta > 0:
            # The scale is at a minimum, so its error is the square of the fit's.
            scale, moved = m_scale(residuals, constant, delta, scale, tolerance), moved**2
        # The last step fades in, so that a rounding error cannot add a whole step to the fit.
        pace = min(4 * (moved / tolerance - 1), 1.0)
        if pace <= 0:
            break
    return scale
