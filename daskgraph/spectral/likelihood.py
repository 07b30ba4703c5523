"""Convex losses of a sparse precision matrix P under a covariance S.

Each takes P's diagonal and its entries on the edges, and gives the loss and its two gradients.
Edges are rows (node, earlier node).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from daskgraph.robust.algebra import add_multiple, dot
from daskgraph.robust.compiling import kernel
from daskgraph.spectral.elimination import Elimination

Loss = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray, np.ndarray]]


class Covariance(NamedTuple):
    """S = rows rows' + diag(noise)."""

    rows: np.ndarray
    noise: np.ndarray

    def variances(self) -> np.ndarray:
        return np.einsum("nt,nt->n", self.rows, self.rows) + self.noise

    def on(self, edges: np.ndarray) -> np.ndarray:
        return edge_products(self.rows, edges)


@kernel
def edge_products(rows: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The entries of rows rows' on the edges."""
    products = np.empty(len(edges))
    for k in range(len(edges)):
        products[k] = dot(rows[edges[k, 0]], rows[edges[k, 1]])
    return products


def smoothness(covariance: Covariance, edges: np.ndarray) -> Loss:
    """tr(S P)."""
    variances, twice = covariance.variances(), 2 * covariance.on(edges)
    return lambda diagonal, entries: (variances @ diagonal + twice @ entries, variances, twice)


def likelihood(covariance: Covariance, edges: np.ndarray, laplacian: bool) -> Loss:
    """tr(S P) - log det P, where a Laplacian's determinant leaves its zero eigenvalue out."""
    size, trace = len(covariance.rows), smoothness(covariance, edges)
    elimination = Elimination(edges, size)
    # Grounding one node divides that determinant by p, and changes no effective resistance.
    ground, offset = laplacian * (np.arange(size) == 0), laplacian * math.log(size)

    def loss(diagonal: np.ndarray, entries: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        if not (inverted := elimination.invert(diagonal + ground, entries)):
            return np.inf, diagonal, entries
        log_determinant, on_diagonal, on_edges = inverted
        value, variances, twice = trace(diagonal, entries)
        return value - log_determinant - offset, variances - on_diagonal, twice - 2 * on_edges

    return loss


class PseudoLikelihood(NamedTuple):
    """Besag's sum over nodes of the loss of each given the rest. O(edges x samples).

    It has the same minimum as the likelihood when samples are many, and needs no determinant.
    A node's neighbours are `others`, by the edges `numbers`, from its place in `starts` on.
    """

    rows: np.ndarray
    noise: np.ndarray
    starts: np.ndarray
    others: np.ndarray
    numbers: np.ndarray


def pseudo_likelihood(covariance: Covariance, edges: np.ndarray) -> PseudoLikelihood:
    ends = edges.ravel()
    order = np.argsort(ends, kind="stable")
    starts = np.searchsorted(ends[order], np.arange(len(covariance.rows) + 1))
    return PseudoLikelihood(*covariance, starts, ends[order ^ 1], order // 2)


@kernel
def regress(
    loss: PseudoLikelihood, diagonal: np.ndarray, entries: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """As a Loss."""
    (rows, noise, starts, others, numbers), residual = loss, np.empty(loss.rows.shape[1])
    value, on_diagonal, on_edges = 0.0, np.zeros(len(rows)), np.zeros(len(entries))
    for node in range(len(rows)):
        precision = diagonal[node]
        if precision <= 0:
            return np.inf, on_diagonal, on_edges
        leaked = noise[node]
        for t in range(len(residual)):
            residual[t] = rows[node, t]
        for k in range(starts[node], starts[node + 1]):
            slope = entries[numbers[k]] / precision
            if slope != 0:
                add_multiple(residual, slope, rows[others[k]])
                leaked += slope**2 * noise[others[k]]
                on_edges[numbers[k]] += slope * noise[others[k]]
        for k in range(starts[node], starts[node + 1]):
            on_edges[numbers[k]] += dot(residual, rows[others[k]])
        unexplained = dot(residual, residual) + leaked
        value += (unexplained * precision - math.log(precision)) / 2
        own = dot(residual, rows[node]) + noise[node]
        on_diagonal[node] = own - (unexplained + 1 / precision) / 2
    return value, on_diagonal, on_edges
