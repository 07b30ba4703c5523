"""Fit one module: a sparse, connected graph on its nodes."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import laplacian

from daskgraph.spectral.candidates import adjacency, candidate_edges, spanning_tree
from daskgraph.spectral.likelihood import Loss, likelihood, pseudo_likelihood
from daskgraph.spectral.minimise import Solution, minimise
from daskgraph.spectral.model import Model

REWEIGHTINGS = 4
LEAST_WEIGHT = 1e-3
"""Of an edge that holds the module together, on the model's scale."""
EXACT_NODES = 1000
"""A larger module's last fit is by pseudo-likelihood too, and no matrix of it is formed."""
TOLERANCE, MAX_STEPS = 1e-6, 5000
"""Tight, because an edge in the balance would otherwise come and go with the data's rounding."""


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

    With `samples`, reweighted fits of the pseudo-likelihood thin the edges (Ying, Cardoso and
    Palomar, 2020; an l1 penalty would add some). The last fit bears no penalty, and keeps a
    spanning tree above zero.
    """
    size, noise_share = len(rows), 0.1 / samples if samples else 1e-6
    if rows.shape[1] > size:  # A narrower factor of the same covariance.
        rows = np.ascontiguousarray(np.linalg.qr(rows.T).R.T)
    rows = _free_the_sum(rows)
    variances = (rows**2).sum(1)
    ridge = size / samples if samples else noise_share
    edges, partial = candidate_edges(rows / np.sqrt(variances)[:, None], regulators, ridge)

    # A little noise on each node keeps the weight between copies finite.
    units = np.sqrt(variances * (1 + noise_share) if signed else np.full(size, variances.mean()))
    signs = np.where(partial < 0, -1.0, 1.0) if signed else None
    rows, noise = rows / units[:, None], noise_share * variances / units**2
    strength = math.log(all_nodes) / samples if samples else None
    x = _thin(Model(rows, noise, edges, signs), pseudo_likelihood(rows, noise, edges), strength)
    least = np.zeros(len(edges))
    least[spanning_tree(edges, x + 1e-6 * abs(partial), size)] = LEAST_WEIGHT
    if samples:
        kept = (x > 0) | (least > 0)
        edges, least, signs = edges[kept], least[kept], None if signs is None else signs[kept]

    model = Model(rows, noise, edges, signs)
    if size <= EXACT_NODES:
        loss = likelihood(rows, noise, edges, laplacian=not signed)
    else:
        loss = pseudo_likelihood(rows, noise, edges)
    x, objective, converged = _fit(model, loss, model.start(), np.zeros(len(edges)), least)
    weights = model.signs * model.weights(x) / units[edges].prod(1)
    edges, weights = edges[weights != 0], weights[weights != 0]
    return Module(edges, weights, _spectrum(edges, weights, size), objective, converged)


def _thin(model: Model, loss: Loss, strength: float | None) -> np.ndarray:
    """The weights' entries of x after a plain fit and, given a `strength`, the reweighted ones."""
    nothing = np.zeros(len(model.edges))
    x = _fit(model, loss, model.start(), nothing, nothing).x
    if strength is not None:
        for _ in range(REWEIGHTINGS):
            relative = model.weights(x) * model.contrasts
            penalty = model.contrasts * strength / (relative + 0.1 * math.sqrt(strength))
            x = _fit(model, loss, x, penalty, nothing).x
    return x[: len(model.edges)]


def _free_the_sum(rows: np.ndarray) -> np.ndarray:
    """A Laplacian's samples sum to zero, which says nothing of the edges: let the sum vary."""
    variances = (rows**2).sum(1)
    if len(rows) == 2 or (rows.sum(0) ** 2).sum() > 1e-6 * variances.sum():
        return rows
    return np.column_stack([rows, np.full(len(rows), np.sqrt(10 * variances.mean()))])


def _fit(
    model: Model, loss: Loss, x: np.ndarray, penalty: np.ndarray, least: np.ndarray
) -> Solution:
    """Minimise the loss plus penalty' w, with the weights' entries of x at or above `least`."""
    rest = (0, len(x) - len(least))
    slope, lower = np.pad(penalty * model.scale, rest), np.pad(least, rest, constant_values=-np.inf)

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = model.evaluate(loss, x)
        return value + slope @ x, gradient + slope

    return minimise(objective, np.maximum(x, lower), lower, TOLERANCE, MAX_STEPS)


def _spectrum(edges: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    if size > EXACT_NODES:
        return np.append(0, np.full(size - 1, np.nan))
    graph = adjacency(edges, abs(weights), size)
    return np.append(0, np.linalg.eigvalsh(laplacian(graph + graph.T).toarray())[1:])
