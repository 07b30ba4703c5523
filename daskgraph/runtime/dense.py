"""Tasks of the baselines, which are dense by nature: one task holds the whole matrix."""

import numpy as np
from dask.delayed import Delayed

from daskgraph.options import LearnOptions
from daskgraph.runtime.cleaning import occurrences, uncleaned
from daskgraph.runtime.stages import Stage
from daskgraph.stats import baselines
from daskgraph.stats.conditioning import all_pairs
from daskgraph.stats.kernel import Estimates, Tested
from daskgraph.stats.margins import is_tied
from daskgraph.stats.significance import t_test
from daskgraph.tasks import each, task

STRIPE = 64


def classical_pairs(raw: list[Delayed], neighbors: int, covariates: np.ndarray | None) -> Delayed:
    adjusted = 0 if covariates is None else covariates.shape[1]
    data = task(np.concatenate, uncleaned(raw, covariates))
    return task(_classical, data, occurrences(raw), neighbors, adjusted)


def _classical(data: np.ndarray, copies: np.ndarray, neighbors: int, adjusted: int) -> Tested:
    samples = int(copies.sum() ** 2 // (copies @ copies))  # Kish's effective sample size.
    return _as_pairs(baselines.classical(data), neighbors, max(samples - len(data) - adjusted, 1))


def glasso_pairs(
    stage: Stage,
    raw: list[Delayed],
    shape: tuple[int, int],
    neighbors: int,
    options: LearnOptions,
    blocks: list[Delayed],
) -> tuple[Delayed, Delayed]:
    """Every pair as Tested, and the solver's penalty and convergence. `blocks` are adjusted."""
    data = task(np.concatenate, blocks)
    tied = task(np.concatenate, each(is_tied, raw))
    everything, *folds = (
        _robust_correlation(data, tied, shape[0], mask)
        for mask in baselines.fold_samples(shape[1], options.seed)
    )
    alpha: float | Delayed | None = options.alpha
    if alpha is None:
        alphas = task(baselines.penalty_grid, everything)
        losses = stage.tiles(baselines.held_out_losses, folds[::2], folds[1::2], alphas=alphas)
        alpha = task(_best_penalty, alphas, losses)
    precision = task(baselines.graphical_lasso, everything, alpha)
    tested = task(_as_pairs, task(baselines.partial_correlations, precision.sparse), neighbors)
    return tested, task(dict, alpha=alpha, converged=precision.converged)


def _robust_correlation(data: Delayed, tied: Delayed, nodes: int, samples: np.ndarray) -> Delayed:
    stripes = each(qn_stripe, range(0, nodes, STRIPE), data=data, tied=tied, samples=samples)
    return task(_mirror, stripes)


def qn_stripe(start: int, data: np.ndarray, tied: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Some rows of the lower triangle."""
    data = data[: start + STRIPE, samples]
    return baselines.pairwise_correlations(data[start:], data, tied[: len(data)])


def _mirror(stripes: list[np.ndarray]) -> np.ndarray:
    size = stripes[-1].shape[1]
    lower = np.tril(np.vstack([np.pad(s, ((0, 0), (0, size - s.shape[1]))) for s in stripes]), -1)
    return baselines.nearest_correlation(np.nan_to_num(lower + lower.T) + np.eye(size))


def _best_penalty(alphas: np.ndarray, losses: list[np.ndarray]) -> float:
    return float(alphas[np.argmin(np.sum(losses, axis=0))])


def _as_pairs(matrix: np.ndarray, neighbors: int, freedom: int = 0) -> Tested:
    pairs = all_pairs(len(matrix), neighbors)
    values = matrix[pairs[:, 0], pairs[:, 1]]
    p_values = t_test(values, freedom) if freedom else np.full(len(values), np.nan)
    return Tested(pairs, Estimates(values, p_values, np.zeros(len(values))))
