"""Both ends of many pairs, regressed on linear and Fourier features of other nodes."""

import math
from typing import NamedTuple

import numpy as np

from daskgraph.robust.algebra import lower_gram
from daskgraph.robust.compiling import inlined, kernel
from daskgraph.robust.fourier import fourier_features
from daskgraph.robust.ridge import Tuning, least_squares, mm_ridge, penalties, prepare, tune_ridges

TOLERANCE = 1e-3


class Designs(NamedTuple):
    """What each pair of a batch is regressed on, beside any intercept. Values are float32."""

    values: np.ndarray
    """Nodes x T, in rows of length 1."""
    given: np.ndarray
    """Pairs x l: the rows of `values` that enter linearly, with a negative number for none."""
    predictions: np.ndarray
    """Pairs x k x T: further linear features, on the scale of `values`."""
    angles: np.ndarray
    """Pairs x m x T, of the Fourier features."""


@kernel
def pair_residuals(
    ends: np.ndarray,
    designs: Designs,
    tied: np.ndarray,
    ridges: np.ndarray,
    tuning: Tuning,
    one_end: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Regress `ends` (pairs x 2 x T) robustly or, where `tied`, by least squares.

    Negative `ridges` (pairs x 2) are tuned for each end or, with `one_end`, for the first end given
    the second, so that features which only stand in for the second get no weight. Gives the
    residuals, and each end's degrees of freedom (pairs x 2 x 2): in all, and in the Fourier
    features alone.
    """
    values, given, predictions, angles = designs
    size, curved = ends.shape[2], 2 * angles.shape[1]
    residuals, freedom = ends.copy(), np.empty((len(ends), 2, 2))
    rows = np.empty((3 + given.shape[1] + predictions.shape[1] + curved, size), np.float32)
    for pair in range(len(ends)):
        free = _linear_features(values, given[pair], predictions[pair], not tuning.literal, rows)
        count = free + curved
        fourier_features(angles[pair], rows[free:count])
        for t in range(size):
            rows[count, t], rows[count + 1, t] = ends[pair, 0, t], ends[pair, 1, t]
        features, gram = rows[:count], lower_gram(rows[: count + 2])
        tuned = _given_last(gram) if one_end else gram
        ridge = tune_ridges(tuned, count, free, size) if ridges[pair, 0] < 0 else ridges[pair]
        for end in range(2):
            if end == 0 or ridge[-1] != ridge[0]:
                penalty = penalties(count, free, size, ridge[end])
                inverse, shares = prepare(gram, penalty)
            y, left, used = ends[pair, end], residuals[pair, end], shares.sum()
            fit = least_squares(features, gram[count + end], inverse, left)
            if not tied[pair]:
                mm_ridge(features, y, penalty, inverse, fit, left, used, tuning, TOLERANCE)
            freedom[pair, end, 0], freedom[pair, end, 1] = used, shares[free:].sum()
    return residuals, freedom


@inlined
def _given_last(gram: np.ndarray) -> np.ndarray:
    """The lower triangle of the Gram matrix of the other rows, with the last regressed out."""
    last = len(gram) - 1
    rest, inverse = np.zeros((last, last)), 1 / (gram[last, last] * (1 + 1e-6) + 1e-300)
    for i in range(last):
        for j in range(i + 1):
            rest[i, j] = gram[i, j] - gram[last, i] * gram[last, j] * inverse
    return rest


@kernel
def _linear_features(
    values: np.ndarray,
    given: np.ndarray,
    predictions: np.ndarray,
    intercept: bool,
    rows: np.ndarray,
) -> int:
    """Fill the first rows with any intercept and these, at variance 1. Gives how many that took."""
    size, count = rows.shape[1], 1 if intercept else 0
    root = np.float32(math.sqrt(size))
    for t in range(size):
        rows[0, t] = 1
    for node in given:
        if node >= 0:
            for t in range(size):
                rows[count, t] = root * values[node, t]
            count += 1
    for k in range(len(predictions)):
        for t in range(size):
            rows[count, t] = root * predictions[k, t]
        count += 1
    return count
