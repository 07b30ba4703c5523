"""Slow and obvious versions of the kernels."""

import numpy as np
from scipy.optimize import brentq

C_SCALE = 1.547645


def rho(z, c):
    return 1 - (1 - np.minimum((z / c) ** 2, 1)) ** 3


def weights(z, c):
    return (1 - np.minimum((z / c) ** 2, 1)) ** 2


def m_scale(r, delta):
    if np.mean(r != 0) <= delta:
        return 0.0
    return np.exp(brentq(lambda s: rho(r / np.exp(s), C_SCALE).mean() - delta, -60, 60, xtol=1e-13))


def qn(x):
    half = len(x) // 2 + 1
    gaps = np.sort(abs(x[:, None] - x)[np.triu_indices(len(x), 1)])
    return 2.21914 * gaps[half * (half - 1) // 2 - 1]


def qn_correlation(a, b):
    a, b = a / qn(a), b / qn(b)
    return (qn(a + b) ** 2 - qn(a - b) ** 2) / (qn(a + b) ** 2 + qn(a - b) ** 2)


def fourier_features(angles):
    return np.vstack([np.cos(angles), np.sin(angles)]) / np.sqrt(len(angles))


def ridge_residuals(features, y, w, penalty):
    gram = (features * w) @ features.T + np.diag(penalty)
    return y - np.linalg.solve(gram, features @ (w * y)) @ features


def freedom(features, penalty):
    gram = features @ features.T
    return np.trace(np.linalg.solve(gram + np.diag(penalty), gram))


def mm_residuals(features, y, penalty, efficiency):
    """By reweighted least squares, from the ordinary fit."""
    delta = (1 - freedom(features, penalty) / len(y)) / 2
    r = ridge_residuals(features, y, np.ones(len(y)), penalty)
    for _ in range(300):
        z = r / m_scale(r, delta)
        w = weights(z, C_SCALE)
        r = ridge_residuals(features, y, w, penalty * np.mean(w * z * z))
    scale = m_scale(r, delta)
    for _ in range(300):
        r = ridge_residuals(features, y, weights(r / scale, efficiency), penalty)
    return r


def log_evidence(features, y, free, ridge):
    """The restricted likelihood of a Gaussian process, worked in sample space."""
    basis = np.linalg.qr(features[:free].T, mode="complete")[0][:, free:]
    curved, y = features[free:] @ basis, y @ basis
    covariance = np.eye(len(y)) + curved.T @ curved / ridge
    misfit = y @ np.linalg.solve(covariance, y)
    return -(np.linalg.slogdet(covariance)[1] + len(y) * np.log(misfit)) / 2
