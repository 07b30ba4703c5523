"""Slow and obvious versions of the kernels."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

C_SCALE, C_85 = 1.547645, 3.443689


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


def winsorised_correlation(a, b, tied):
    """And the products' fourth moment, over a normal pair's."""
    a, b = (x if tied else np.clip(x, -4 * abs(x).mean(), 4 * abs(x).mean()) for x in (a, b))
    product = (a - a.mean()) / a.std() * (b - b.mean()) / b.std()
    return product.mean(), max(np.mean(product**2) / (1 + 2 * product.mean() ** 2), 1)


def fourier_features(angles):
    return np.vstack([np.cos(angles), np.sin(angles)]) / np.sqrt(len(angles))


def ridge_residuals(features, y, w, penalty):
    gram = (rooted := features * np.sqrt(w)) @ rooted.T + np.diag(penalty)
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


def published_residuals(features, y, ridge, held_out=None):
    """Eqs. 6 and 4 by reweighted least squares, from the median. Those `held_out` take no part."""
    used = np.ones(len(y), bool) if held_out is None else ~held_out
    y, r = (y - np.median(y),) * 2
    delta, penalty = (1 - len(features) / used.sum()) / 2, np.full(len(features), ridge)
    scale = np.median(abs(r[used])) / 0.6745
    for is_s_step in (True, False):
        for _ in range(200):
            while is_s_step:  # Eq. 2 by fixed-point steps from the last scale.
                scale *= (factor := np.sqrt(rho(r[used] / scale, C_SCALE).mean() / delta))
                if abs(factor - 1) < 1e-3:
                    break
            w = weights(r / scale, C_SCALE if is_s_step else C_85) * used
            strength = np.mean((w * (r / scale) ** 2)[used]) if is_s_step else 1
            before, r = r, ridge_residuals(features, y, w, strength * penalty)
            if np.std(r - before) < 1e-3 * scale:
                break
    return r


def published_features(x, frequencies, without):
    """Of the z-scores of all other columns, at the paper's width. `frequencies` is nodes x m."""
    z = (x - x.mean(0)) / x.std(0)
    others = np.isin(np.arange(z.shape[1]), without, invert=True)
    return fourier_features(frequencies[others].T @ z[:, others].T / 10), z[:, without].T


def weighted_products(left, right, weights):
    return sum(w * np.outer(a, b) for a, b, w in zip(left, right, weights, strict=True))


def log_evidence(features, y, free, ridge):
    """The restricted likelihood of a Gaussian process, worked in sample space."""
    basis = np.linalg.qr(features[:free].T, mode="complete")[0][:, free:]
    curved, y = features[free:] @ basis, y @ basis
    covariance = np.eye(len(y)) + curved.T @ curved / ridge
    misfit = y @ np.linalg.solve(covariance, y)
    return -(np.linalg.slogdet(covariance)[1] + len(y) * np.log(misfit)) / 2


def tuned_ridge(features, y, free):
    decades = np.arange(-9, 2)
    evidence = [log_evidence(features, y, free, len(y) * 10.0**d) for d in decades]
    return len(y) * 10 ** (softmax(evidence) @ decades)


def isotonic(values, beta, low, high):
    """The rising lambda in [low, high] that minimises -sum log lambda + beta/2 |values - lambda|^2.

    Adjacent violators are pooled, and a pool takes the best lambda for its mean.
    """
    pools = []
    for value in values:
        pools.append([value])
        while len(pools) > 1 and np.mean(pools[-2]) > np.mean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    means = np.concatenate([[np.mean(pool)] * len(pool) for pool in pools])
    return np.clip((means + np.sqrt(means**2 + 4 / beta)) / 2, low, high)


def block_mm(covariance, components, beta, steps, alpha=0.0, bounds=(0, np.inf), spectrum=None):
    """Kumar, Ying, Cardoso and Palomar's algorithm. Gives weights, and the objective's history."""
    size = len(covariance)
    off_diagonal = 1 - np.eye(size)
    k = covariance - alpha * off_diagonal

    def laplacian(weights):
        return np.diag(weights.sum(1)) - weights

    def adjoint(matrix):
        return matrix.diagonal()[:, None] + matrix.diagonal() - 2 * matrix

    weights = np.maximum(-np.linalg.pinv(covariance, rtol=1e-8, hermitian=True), 0) * off_diagonal
    history = []
    for _ in range(steps):
        lw = laplacian(weights)
        values, vectors = np.linalg.eigh(lw)
        u, lambdas = vectors[:, components:], spectrum
        if spectrum is None:
            lambdas = isotonic(values[components:], beta, *bounds)
        gap = lw - u * lambdas @ u.T
        history.append((k * lw).sum() - np.log(lambdas).sum() + beta / 2 * (gap**2).sum())
        weights = np.maximum(weights - adjoint(gap + k / beta) / (2 * size), 0)
    return weights, history
