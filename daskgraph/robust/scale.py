"""The bisquare M-estimator of scale (Karanikolas and Giannakis, eq. 2)."""

import math

import numpy as np

from daskgraph.robust.compiling import kernel


@kernel
def m_scale(
    residuals: np.ndarray, constant: float, delta: float, start: float, tolerance: float
) -> float:
    """Solve mean(rho(residuals / scale)) = delta by bracketed Newton steps on the log scale.

    rho is 1 beyond `constant`. `start` is a guess, or 0 for none. The scale is 0 when no more than
    a share `delta` of the residuals differ from 0. O(T) a step; one or two from a good guess.
    """
    real, size = residuals.dtype.type, len(residuals)
    zero, one = real(0), real(1)
    nonzero, total = zero, zero
    for t in range(size):
        nonzero += one if residuals[t] != 0 else zero
        total += abs(residuals[t])
    if nonzero <= delta * size:
        return 0.0
    scale = start if start > 0 else total / size
    low, high = 0.0, math.inf
    for _ in range(500):
        inverse, loss, slope = real(1 / (constant * scale)), zero, zero
        for t in range(size):
            u = residuals[t] * inverse
            rest = one - u * u if u * u < one else zero
            loss += one - rest * rest * rest
            slope += (one - rest) * rest * rest
        excess = loss - delta * size
        if excess > 0:
            low = scale
        else:
            high = scale
        step = min(max(excess / max(6 * slope, 1e-300), -1.5), 1.5)
        scale *= math.exp(step)
        if step * step < tolerance:
            break
        if not low < scale < high:
            scale = math.sqrt(low * high)
    return scale
