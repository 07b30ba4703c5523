"""Losses that depend on a graph through its eigenvalues or its degrees alone."""

from collections.abc import Callable

import numpy as np

from daskgraph.spectral.likelihood import Loss

OfValues = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""Gives a value, and its gradient."""


def of_eigenvalues(function: OfValues, edges: np.ndarray, with_diagonal: bool = True) -> Loss:
    """A function of the rising eigenvalues of the Laplacian, or of minus the adjacency matrix.

    Its gradient in the matrix is Q diag(g) Q', with g its gradient in the eigenvalues. O(p^3).
    """
    places = tuple(edges.T)

    def loss(diagonal: np.ndarray, entries: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        matrix = np.diag(diagonal * with_diagonal)
        matrix[places] = entries
        values, vectors = np.linalg.eigh(matrix)
        value, slopes = function(values)
        used = slopes != 0
        gradient = vectors[:, used] * slopes[used] @ vectors[:, used].T
        return value, gradient.diagonal() * with_diagonal, 2 * gradient[places]

    return loss


def of_degrees(function: OfValues) -> Loss:
    def loss(diagonal: np.ndarray, entries: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        return *function(diagonal), np.zeros(len(entries))

    return loss


def summed(*losses: Loss) -> Loss:
    """The later losses are evaluated only where the earlier ones are finite."""

    def loss(diagonal: np.ndarray, entries: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        value, on_diagonal, on_edges = losses[0](diagonal, entries)
        for other in losses[1:] if np.isfinite(value) else ():
            more = other(diagonal, entries)
            value, on_diagonal, on_edges = (
                value + more[0],
                on_diagonal + more[1],
                on_edges + more[2],
            )
        return value, on_diagonal, on_edges

    return loss
