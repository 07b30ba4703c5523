"""Fit one module: a sparse, connected graph on its nodes."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian, minimum_spanning_tree

from daskgraph.spectral.likelihood import Likelihood
from daskgraph.spectral.minimise import minimise

CANDIDATES = 12
ALL_PAIRS_NODES = 64
REWEIGHTINGS = 4
LEAST_WEIGHT = 1e-3
"""Of an edge that holds the module together, in units of its standard scale."""
TOLERANCE, MAX_STEPS = 1e-4, 5000
ROUGH_TOLERANCE, ROUGH_STEPS = 1e-3, 40


class Module(NamedTuple):
    edges: np.ndarray
    """Rows (node, earlier node)."""
    weights: np.ndarray
    spectrum: np.ndarray
    objective: list[float]
    converged: bool


def fit_module(
    covariance: np.ndarray, regulators: int, signed: bool, samples: int | None, all_nodes: int
) -> Module:
    """Every edge has one of the first `regulators` nodes at an end.

    With `samples`, reweighting thins the edges (Ying, Cardoso and Palomar, 2020; an l1 penalty
    would add some). The last fit bears no penalty, and keeps a spanning tree above zero.
    """
    size = len(covariance)
    covariance = _invertible(covariance, samples)
    deviations = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(deviations, deviations)
    edges, partial = _candidates(correlation, regulators, signed, size / samples if samples else 0)
    units = deviations if signed else np.full(size, np.sqrt(covariance.diagonal().mean()))
    signs = np.where(partial < 0, -1.0, 1.0) if signed else None
    model = Likelihood(covariance / np.outer(units, units), edges, signs)
    count, x = len(edges), model.start()
    lower = np.append(np.zeros(count), np.full(len(x) - count, -np.inf))

    def fit(
        penalty: np.ndarray, tolerance: float, steps: int
    ) -> tuple[np.ndarray, list[float], bool]:
        slope = np.pad(penalty, (0, len(x) - count)) * model.scale

        def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = model(x)
            return value + slope @ x, gradient + slope

        return minimise(objective, x, lower, tolerance, steps)

    strength, penalty = math.log(all_nodes) / samples if samples else 0, np.zeros(count)
    for _ in range(1 + REWEIGHTINGS if samples else 1):
        x = fit(penalty, ROUGH_TOLERANCE, ROUGH_STEPS)[0]
        relative = model.weights(x) * model.contrasts
        penalty = model.contrasts * strength / (relative + 0.1 * math.sqrt(strength) + 1e-300)
    tree = _spanning_tree(edges, x[:count] + 1e-6 * abs(partial), size)
    lower[tree] = LEAST_WEIGHT
    barred = (x[:count] == 0) & (lower[:count] == 0) & bool(samples)
    x = np.maximum(x, lower)
    x, objective, converged = fit(np.where(barred, 1e9, 0), TOLERANCE, MAX_STEPS)

    present = x[:count] > 0
    edges, weights = edges[present], (model.signs * model.weights(x))[present]
    weights /= units[edges].prod(1)
    graph = sparse.csr_array((abs(weights), tuple(edges.T)), (size, size))
    spectrum = np.linalg.eigvalsh(laplacian(graph + graph.T).toarray())
    return Module(edges, weights, np.append(0, spectrum[1:]), objective, converged)


def _invertible(covariance: np.ndarray, samples: int | None) -> np.ndarray:
    """Add a little variance to each node, so that copies of a node have a finite weight.

    A Laplacian's samples sum to zero. That says nothing of the edges, so the sum is set free.
    """
    variances = covariance.diagonal()
    if abs(covariance.sum()) < 1e-6 * variances.sum():
        covariance = covariance + 10 * variances.mean()
    return covariance + np.diag(variances * (0.1 / samples if samples else 1e-6))


def _candidates(
    correlation: np.ndarray, regulators: int, signed: bool, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's strongest partial correlations and a spanning tree, as edges and values."""
    size = len(correlation)
    precision = np.linalg.inv(correlation + ridge * np.eye(size))
    root = np.sqrt(precision.diagonal())
    partial = -precision[:, :regulators] / np.outer(root, root[:regulators])
    strength = abs(partial) if signed else partial.copy()
    np.fill_diagonal(strength, -1)
    most = regulators if size <= ALL_PAIRS_NODES else min(CANDIDATES, regulators)
    chosen = strength >= np.partition(strength, -most, axis=1)[:, [-most]]
    chosen[:regulators] |= chosen[:regulators].T
    pairs = np.column_stack(np.tril_indices(size, -1, regulators))
    chosen[tuple(pairs[_spanning_tree(pairs, strength[tuple(pairs.T)], size)].T)] = True
    edges = np.argwhere(np.tril(chosen, -1))
    return edges, partial[tuple(edges.T)]


def _spanning_tree(edges: np.ndarray, strength: np.ndarray, size: int) -> np.ndarray:
    """The places in `edges` of the strongest spanning tree."""
    order = np.argsort(-strength, kind="stable")
    ranks = sparse.csr_array((np.arange(1.0, len(order) + 1), tuple(edges[order].T)), (size, size))
    return order[minimum_spanning_tree(ranks).data.astype(int) - 1]
