"""Both ends of many pairs, regressed on linear and Fourier features of other nodes."""

import math
from typing import NamedTuple

import numpy as np

from daskgraph.robust.algebra import lower_gram
from daskgraph.robust.compiling import inlined, kernel
from daskgraph.robust.fourier import fourier_features
from daskgraph.robust.ridge import (
    TOLERANCE,
    Tuning,
    least_squares,
    mm_ridge,
    penalties,
    prepare,
    tune_ridges,
)

LANES = 32
"""Samples are padded with zeros to a multiple of this, so that no vectorised loop has a tail."""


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
    size, (_, given, predictions, angles) = ends.shape[2], designs
    padded = math.ceil(size / LANES) * LANES
    residuals, freedom = np.zeros((len(ends), 2, padded), np.float32), np.zeros((len(ends), 2, 2))
    residuals[..., :size] = ends
    most = 3 + given.shape[1] + predictions.shape[1] + 2 * angles.shape[1]
    _regress(residuals, freedom, most, designs, tied, ridges, tuning, one_end)
    return residuals[..., :size].copy(), freedom


@kernel
def _regress(
    residuals: np.ndarray,
    freedom: np.ndarray,
    most_rows: int,
    designs: Designs,
    tied: np.ndarray,
    ridges: np.ndarray,
    tuning: Tuning,
    one_end: bool,
) -> None:
    """The `residuals` start as the ends. Each pair's rows are its features, and then those."""
    (values, given, predictions, angles), padded = designs, residuals.shape[2]
    rows, size = np.zeros((most_rows, padded), np.float32), values.shape[1]
    for pair in range(len(residuals)):
        free = _linear_features(values, given[pair], predictions[pair], not tuning.literal, rows)
        count = free + 2 * angles.shape[1]
        fourier_features(angles[pair], rows[free:count])
        for t in range(size):
            rows[count, t], rows[count + 1, t] = residuals[pair, 0, t], residuals[pair, 1, t]
        features, gram = rows[:count], lower_gram(rows[: count + 2])
        tuned = _given_last(gram) if one_end else gram
        ridge = tune_ridges(tuned, count, free, size) if ridges[pair, 0] < 0 else ridges[pair]
        for end in range(2):
            if end == 0 or ridge[-1] != ridge[0]:
                penalty = penalties(count, free, size, ridge[end])
                inverse, used, curved = prepare(gram, penalty, free)
            y, left = rows[count + end], residuals[pair, end]
            fit = least_squares(features, gram[count + end], inverse, left)
            if not tied[pair]:
                mm_ridge(features, y, size, penalty, inverse, fit, left, used, tuning, TOLERANCE)
            freedom[pair, end, 0], freedom[pair, end, 1] = used, curved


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
    size, count = values.shape[1], 1 if intercept else 0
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
