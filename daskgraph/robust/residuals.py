"""Both ends of many pairs, regressed on linear and Fourier features of other nodes."""

import numpy as np

from daskgraph.robust.algebra import add_multiple, lower_gram
from daskgraph.robust.compiling import kernel
from daskgraph.robust.fourier import fourier_features
from daskgraph.robust.ridge import Tuning, least_squares, mm_ridge, penalties, prepare, tune_ridges

TOLERANCE = 1e-3


@kernel
def pair_residuals(
    ends: np.ndarray,
    linear: np.ndarray,
    angles: np.ndarray,
    robust: bool,
    ridge: float,
    tuning: Tuning,
    residuals: np.ndarray,
    freedom: np.ndarray,
) -> None:
    """Regress `ends` (2 x T) on an intercept, `linear` (l x T) and features of `angles` (m x T).

    A negative `ridge` is tuned for each end. Fills `residuals` (2 x T) and `freedom` (2 x 2): each
    end's degrees of freedom in all, and in the Fourier features alone.
    """
    free, size = 1 + len(linear), ends.shape[1]
    count = free + 2 * len(angles)
    rows = np.empty((count + 2, size))
    rows[0] = 1.0
    for t in range(size):
        rows[count, t], rows[count + 1, t] = ends[0, t], ends[1, t]
    for k in range(len(linear)):
        rows[1 + k] = 0.0
        add_multiple(rows[1 + k], 1.0, linear[k])
    fourier_features(angles, rows[free:count])
    features, gram = rows[:count], lower_gram(rows)
    ridges = tune_ridges(features, gram, free) if ridge < 0 else np.full(2, ridge)
    for end in range(2):
        if end == 0 or ridge < 0:
            penalty = penalties(features, free, ridges[end])
            inverse, shares = prepare(gram, penalty)
        total, y = shares.sum(), ends[end]
        if robust:
            fitted = mm_ridge(features, y, penalty, inverse, total, tuning, TOLERANCE)[1]
        else:
            fitted = least_squares(features, y, inverse)[1]
        for t in range(size):
            residuals[end, t] = fitted[t]
        freedom[end, 0], freedom[end, 1] = total, shares[free:].sum()
