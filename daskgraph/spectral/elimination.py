"""The determinant of a sparse precision matrix, and its inverse on the edges.

Nodes with few neighbours are eliminated one by one, which leaves a small dense core for LAPACK.
Takahashi's equations then carry the core's inverse back out to them.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from daskgraph.robust.compiling import kernel

SPARSE_SHARE = 0.1
"""A node is eliminated while it touches no more than this share of those that are left."""


class Elimination:
    """The plan for matrices with one pattern of edges."""

    def __init__(self, edges: np.ndarray, size: int) -> None:
        order, touches = _minimum_degree(edges, size)
        self.places, self.starts = np.argsort(order), np.append(0, touches.sum(1).cumsum())
        self.touched = np.flatnonzero(touches) % size
        self.edges = tuple(np.sort(self.places[edges], axis=1).T)
        self.matrix = np.zeros((size, size))

    def invert(
        self, diagonal: np.ndarray, entries: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray] | None:
        """The log determinant, and the inverse's diagonal and entries. None if not definite."""
        matrix, core = self.matrix, slice(len(self.starts) - 1, None)
        _clear(matrix, self.starts, self.touched)
        matrix[self.edges], matrix[self.places, self.places] = entries, diagonal
        if not _eliminate(matrix, self.starts, self.touched):
            return None
        factor, failed = dpotrf(matrix[core, core].T, lower=True, clean=False)
        if failed:
            return None
        pivots = np.append(matrix.diagonal()[: core.start], factor.diagonal() ** 2)
        matrix[core, core] = dpotri(factor, lower=True, overwrite_c=True)[0].T
        _spread_inverse(matrix, self.starts, self.touched)
        return np.log(pivots).sum(), matrix[self.places, self.places], matrix[self.edges]


def _minimum_degree(edges: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The order of the nodes, and a row for each eliminated one of the nodes that it touches."""
    linked, order = np.zeros((size, size), bool), np.empty(size, int)
    linked[edges[:, 0], edges[:, 1]] = linked[edges[:, 1], edges[:, 0]] = True
    count = _unlink(linked, linked.sum(1), order)
    order[count:] = np.setdiff1d(np.arange(size), order[:count])
    return order, linked[order[:count]][:, order]


@kernel
def _unlink(linked: np.ndarray, degrees: np.ndarray, order: np.ndarray) -> int:
    """Eliminate the node of least degree, again and again, and say how many times."""
    size = len(order)
    around = np.empty(size, np.int64)
    for count in range(size - 1):
        node = 0
        for i in range(size):
            node = i if degrees[i] < degrees[node] else node
        if degrees[node] > SPARSE_SHARE * (size - count):
            return count
        found = 0
        for i in range(size):
            around[found] = i
            found += linked[node, i]
        for i in around[:found]:
            linked[i, node], degrees[i] = False, degrees[i] - 1
            for j in around[:found]:
                if i != j and not linked[i, j]:
                    linked[i, j], degrees[i] = True, degrees[i] + 1
        order[count], degrees[node] = node, 2 * size
    return size - 1


# The kernels below work on the upper triangle, with the nodes in the order of elimination.


@kernel
def _clear(matrix: np.ndarray, starts: np.ndarray, touched: np.ndarray) -> None:
    for node in range(len(starts) - 1):
        for i in touched[starts[node] : starts[node + 1]]:
            matrix[node, i] = 0
    matrix[len(starts) - 1 :, len(starts) - 1 :] = 0


@kernel
def _eliminate(matrix: np.ndarray, starts: np.ndarray, touched: np.ndarray) -> bool:
    """Leave the Schur complement in the core. False at a pivot that is not positive."""
    for node in range(len(starts) - 1):
        if not matrix[node, node] > 0:
            return False
        around = touched[starts[node] : starts[node + 1]]
        row = matrix[node][around]
        for a, i in enumerate(around):
            slope = row[a] / matrix[node, node]
            for b in range(a, len(around)):
                matrix[i, around[b]] -= slope * row[b]
    return True


@kernel
def _spread_inverse(matrix: np.ndarray, starts: np.ndarray, touched: np.ndarray) -> None:
    """Given the inverse in the core, replace each eliminated row by the inverse's."""
    for node in range(len(starts) - 2, -1, -1):
        around = touched[starts[node] : starts[node + 1]]
        slopes, row = matrix[node][around] / matrix[node, node], np.zeros(len(around))
        for a, i in enumerate(around):
            total = matrix[i, i] * slopes[a]
            for b in range(a + 1, len(around)):
                total += matrix[i, around[b]] * slopes[b]
                row[b] -= matrix[i, around[b]] * slopes[a]
            row[a] -= total
        matrix[node, node] = 1 / matrix[node, node]
        for a, i in enumerate(around):
            matrix[node, i] = row[a]
            matrix[node, node] -= row[a] * slopes[a]
