"""The two dense baselines: ordinary partial correlation and the robust graphical lasso."""

from typing import NamedTuple

import numpy as np

from daskgraph.errors import InputError
from daskgraph.robust.qn import in_qn_units, unit_correlation
from daskgraph.stats.margins import is_tied, normalise

MAX_STEPS = 2000
FOLDS = 5
PENALTIES = np.geomspace(1, 0.01, 9)
"""On offer to cross-validation, as shares of the least penalty that leaves no edge."""


def partial_correlations(precision: np.ndarray) -> np.ndarray:
    root = np.sqrt(np.diag(precision))
    return np.clip(-precision / np.outer(root, root), -1, 1) + 0.0


def classical(block: np.ndarray) -> np.ndarray:
    """Ordinary partial correlations of all nodes. O(T p^2 + p^3)."""
    data = normalise(block)
    values, vectors = np.linalg.eigh(data @ data.T)
    if values[0] < 1e-13 * values[-1]:
        raise InputError(
            "Some nodes are exact linear combinations of others, so ordinary partial correlation "
            "is undefined. Remove the copies or totals, or use the default method."
        )
    return partial_correlations(vectors / values @ vectors.T)


def pairwise_correlations(
    rows: np.ndarray, columns: np.ndarray, tied: np.ndarray | None = None
) -> np.ndarray:
    """Qn correlations of the last few `columns`, the `rows`, with earlier ones; Pearson's where
    ties would collapse Qn. `tied` marks more such columns, whose ties an adjustment hid."""
    correlations = normalise(rows) @ normalise(columns).T
    untied = ~(is_tied(columns) if tied is None else is_tied(columns) | tied)
    if untied.any():
        units, first = in_qn_units(columns), len(columns) - len(rows)
        for row in np.flatnonzero(untied[first:]):
            earlier = np.flatnonzero(untied[: first + row + 1])
            correlations[row, earlier] = unit_correlation(units[first + row], units[earlier])
    return correlations


def fold_samples(samples: int, seed: int) -> list[np.ndarray]:
    """Masks of all samples, then of each fold's training and held-out samples in turn."""
    fold = np.random.default_rng(seed).permutation(samples) % FOLDS
    return [fold >= 0, *(mask for k in range(FOLDS) for mask in (fold != k, fold == k))]


def nearest_correlation(matrix: np.ndarray) -> np.ndarray:
    """Pairwise estimates need not be positive definite: raise the low eigenvalues, and rescale."""
    values, vectors = np.linalg.eigh(matrix)
    repaired = vectors * np.maximum(values, 1e-3) @ vectors.T
    root = np.sqrt(np.diag(repaired))
    return repaired / np.outer(root, root)


def penalty_grid(correlation: np.ndarray) -> np.ndarray:
    return PENALTIES * abs(np.triu(correlation, 1)).max(initial=0.01)


def held_out_losses(training: np.ndarray, held_out: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """One fold's negative log likelihood at each falling penalty, until it has clearly turned."""
    losses = np.full(len(alphas), np.inf)
    for k, alpha in enumerate(alphas):
        precision = graphical_lasso(training, alpha, tolerance=1e-3).dense
        losses[k] = (held_out * precision).sum() - np.linalg.slogdet(precision)[1]
        if k - losses.argmin() >= 2:
            break
    return losses


class Precision(NamedTuple):
    """Two forms of one estimate, which meet as the solver converges."""

    dense: np.ndarray
    """Always positive definite."""
    sparse: np.ndarray
    """With exact zeros."""
    converged: bool


def graphical_lasso(correlation: np.ndarray, alpha: float, tolerance: float = 1e-6) -> Precision:
    """By ADMM, which unlike coordinate descent cannot fail on collinear nodes. O(p^3) a step."""
    sparse, dual, stiffness = np.eye(len(correlation)), np.zeros(correlation.shape), alpha
    thresholds = alpha * (1 - sparse)
    for _ in range(MAX_STEPS):
        values, vectors = np.linalg.eigh(stiffness * sparse - dual - correlation)
        roots = (values + np.sqrt(values**2 + 4 * stiffness)) / (2 * stiffness)
        dense = vectors * roots @ vectors.T
        target, before = dual + stiffness * dense, sparse
        dual = np.clip(target, -thresholds, thresholds)
        sparse = (target - dual) / stiffness
        gap = np.linalg.norm(dense - sparse) / np.linalg.norm(dense)
        drift = stiffness * np.linalg.norm(sparse - before) / (np.linalg.norm(dual) + alpha)
        if max(gap, drift) < tolerance:
            return Precision(dense, sparse, True)
        stiffness *= 2 if gap > 10 * drift else 0.5 if drift > 10 * gap else 1
    return Precision(dense, sparse, False)
