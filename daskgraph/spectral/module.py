"""Fit one module: a sparse, connected graph on its nodes."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import laplacian

from daskgraph.spectral.candidates import adjacency, candidate_edges, spanning_tree
from daskgraph.spectral.minimise import Solution, minimise
from daskgraph.spectral.model import EXACT_NODES, Model

REWEIGHTINGS = 4
LEAST_WEIGHT = 1e-3
"""Of an edge that holds the module together, on the model's scale."""
ROUGH, FINAL = (1e-3, 60), (1e-4, 3000)
"""The tolerance and the most steps of a fit."""


class Module(NamedTuple):
    edges: np.ndarray
    """Rows (node, earlier node)."""
    weights: np.ndarray
    spectrum: np.ndarray
    """Of the Laplacian of the unsigned weights; NaN after the zero in a very large module."""
    objective: list[float]
    converged: bool


def fit_module(
    rows: np.ndarray, regulators: int, signed: bool, samples: int | None, all_nodes: int
) -> Module:
    """Fit the covariance rows rows'. Every edge has one of the first `regulators` nodes at an end.

    With `samples`, reweighting first thins the edges (Ying, Cardoso and Palomar, 2020; an l1
    penalty would add some). The last fit bears no penalty, and keeps a spanning tree above zero.
    """
    size, noise_share = len(rows), 0.1 / samples if samples else 1e-6
    rows = _free_the_sum(rows)
    variances = (rows**2).sum(1)
    ridge = size / samples if samples else noise_share
    edges, partial = candidate_edges(rows / np.sqrt(variances)[:, None], regulators, ridge)

    # A little noise on each node keeps the weight between copies finite.
    units = np.sqrt(variances * (1 + noise_share) if signed else np.full(size, variances.mean()))
    signs = np.where(partial < 0, -1.0, 1.0) if signed else None
    model = Model(rows / units[:, None], noise_share * variances / units**2, edges, signs)
    x, penalty = model.start(), np.zeros(len(edges))
    x = _fit(model, x, penalty, np.zeros(len(edges)), ROUGH).x
    for _ in range(REWEIGHTINGS if samples else 0):
        strength = math.log(all_nodes) / (samples or 1)
        relative = model.weights(x) * model.contrasts
        penalty = model.contrasts * strength / (relative + 0.1 * math.sqrt(strength))
        x = _fit(model, x, penalty, np.zeros(len(edges)), ROUGH).x

    least = np.zeros(len(edges))
    least[spanning_tree(edges, x[: len(edges)] + 1e-6 * abs(partial), size)] = LEAST_WEIGHT
    dropped = (model.weights(x) == 0) & (least == 0) & (penalty > 0)
    x, objective, converged = _fit(model, x, np.where(dropped, 1e12, 0), least, FINAL)
    weights = model.signs * model.weights(x) / units[edges].prod(1)
    edges, weights = edges[weights != 0], weights[weights != 0]
    return Module(edges, weights, _spectrum(edges, weights, size), objective, converged)


def _free_the_sum(rows: np.ndarray) -> np.ndarray:
    """A Laplacian's samples sum to zero, which says nothing of the edges: let the sum vary."""
    variances = (rows**2).sum(1)
    if (rows.sum(0) ** 2).sum() > 1e-6 * variances.sum():
        return rows
    return np.column_stack([rows, np.full(len(rows), np.sqrt(10 * variances.mean()))])


def _fit(
    model: Model, x: np.ndarray, penalty: np.ndarray, least: np.ndarray, limits: tuple[float, int]
) -> Solution:
    """Minimise the loss plus penalty' w, with the weights' entries of x at or above `least`."""
    rest = (0, len(x) - len(least))
    slope, lower = np.pad(penalty * model.scale, rest), np.pad(least, rest, constant_values=-np.inf)

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = model(x)
        return value + slope @ x, gradient + slope

    return minimise(objective, np.maximum(x, lower), lower, *limits)


def _spectrum(edges: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    if size > EXACT_NODES:
        return np.append(0, np.full(size - 1, np.nan))
    graph = adjacency(edges, abs(weights), size)
    return np.append(0, np.linalg.eigvalsh(laplacian(graph + graph.T).toarray())[1:])
