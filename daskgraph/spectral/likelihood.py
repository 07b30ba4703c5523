"""Convex losses of a sparse precision matrix P under the covariance S = Z Z' + diag(noise).

Each takes P's diagonal and its entries on the edges, and gives the loss and its two gradients.
Edges are rows (node, earlier node).
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from daskgraph.robust.algebra import add_multiple, dot
from daskgraph.robust.compiling import kernel

Loss = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray, np.ndarray]]


@kernel
def edge_products(left: np.ndarray, right: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The entries of left right' on the edges."""
    products = np.empty(len(edges))
    for k in range(len(edges)):
        products[k] = dot(left[edges[k, 0]], right[edges[k, 1]])
    return products


def likelihood(rows: np.ndarray, noise: np.ndarray, edges: np.ndarray, laplacian: bool) -> Loss:
    """tr(S P) - log det P, with 11'/p added inside the determinant of a Laplacian. O(p^3)."""
    size, places = len(rows), tuple(edges.T)
    variances, covariances = (rows**2).sum(1) + noise, edge_products(rows, rows, edges)

    def loss(diagonal: np.ndarray, entries: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        matrix = np.full((size, size), laplacian / size, order="F")
        matrix[places] += entries
        matrix[np.diag_indices(size)] += diagonal
        factor, failed = dpotrf(matrix, lower=True, clean=False, overwrite_a=True)
        if failed:
            return np.inf, diagonal, entries
        value = (
            variances @ diagonal + 2 * covariances @ entries - 2 * np.log(factor.diagonal()).sum()
        )
        inverse = dpotri(factor, lower=True, overwrite_c=True)[0]
        return value, variances - inverse.diagonal(), 2 * (covariances - inverse[places])

    return loss


def pseudo_likelihood(rows: np.ndarray, noise: np.ndarray, edges: np.ndarray) -> Loss:
    """Besag's sum over nodes of the loss of each given the rest. O(edges x samples).

    It has the same minimum as the likelihood when samples are many, and needs no determinant.
    """
    i, j = edges.T

    def loss(diagonal: np.ndarray, entries: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        if diagonal.min() <= 0:
            return np.inf, diagonal, entries
        slopes = entries[:, None] / diagonal[edges]
        residuals, on_edges = _regress(rows, edges, slopes)
        leaked = np.bincount(edges.ravel(), (slopes**2 * noise[edges[:, ::-1]]).ravel(), len(rows))
        unexplained = np.einsum("nt,nt->n", residuals, residuals) + noise + leaked
        own = np.einsum("nt,nt->n", residuals, rows) + noise
        on_edges += slopes[:, 0] * noise[j] + slopes[:, 1] * noise[i]
        value = (unexplained @ diagonal - np.log(diagonal).sum()) / 2
        return value, own - (unexplained + 1 / diagonal) / 2, on_edges

    return loss


@kernel
def _regress(
    rows: np.ndarray, edges: np.ndarray, slopes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each node plus `slopes` times its neighbours; per edge, each end of that times the other."""
    residuals, products = rows.copy(), np.empty(len(edges))
    for k in range(len(edges)):
        if slopes[k, 0] != 0:
            add_multiple(residuals[edges[k, 0]], slopes[k, 0], rows[edges[k, 1]])
            add_multiple(residuals[edges[k, 1]], slopes[k, 1], rows[edges[k, 0]])
    for k in range(len(edges)):
        i, j = edges[k]
        products[k] = dot(residuals[i], rows[j]) + dot(residuals[j], rows[i])
    return residuals, products
