"""The ridge of the published estimator, by five-fold cross-validation of its own robust fit."""

import numpy as np

from daskgraph.robust import ridge
from daskgraph.robust.algebra import lower_gram
from daskgraph.robust.fourier import fourier_features
from daskgraph.robust.qn import qn
from daskgraph.stats.baselines import fold_samples
from daskgraph.stats.kernel import PUBLISHED


def cross_validated_ridge(y: np.ndarray, angles: np.ndarray, tied: bool, seed: int) -> float:
    """Of one ridge for each decade, that whose held-out errors have the least Qn.

    `y` is regressed on the Fourier features of `angles` (m x T), at the cost of 55 fits. If it is
    `tied`, the fits are by least squares and the loss is the standard deviation.
    """
    rows = np.empty((2 * len(angles) + 1, len(y)), np.float32)
    fourier_features(angles, rows[:-1])
    rows[-1] = y - np.median(y)
    ridges = len(y) * 10.0 ** np.arange(*ridge.DECADES)
    errors, folds = np.empty((len(ridges), len(y))), fold_samples(len(y), seed)[1:]
    for training, held_out in zip(folds[::2], folds[1::2], strict=True):
        fits = _coefficients(rows.compress(training, 1), ridges, tied)
        errors[:, held_out] = rows[-1, held_out] - fits @ rows[:-1, held_out]
    return float(ridges[np.argmin(errors.std(1) if tied else qn(errors))])


def _coefficients(rows: np.ndarray, ridges: np.ndarray, tied: bool) -> np.ndarray:
    """For each ridge, of the last row on the others."""
    features, y, gram, size = rows[:-1], rows[-1], lower_gram(rows), rows.shape[1]
    fits = np.empty((len(ridges), len(features)))
    for fit, strength in zip(fits, ridges, strict=True):
        penalty, left = ridge.penalties(len(features), 0, size, strength), y.copy()
        inverse, used, _ = ridge.prepare(gram, penalty, 0)
        fit[:] = ridge.least_squares(features, gram[-1], inverse, left)
        if not tied:
            start = penalty, inverse, fit, left, used
            ridge.mm_ridge(features, y, size, *start, PUBLISHED, ridge.TOLERANCE)
    return fits
