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
        order, self.starts, touched = _minimum_degree(edges, size)
        self.places = np.argsort(order)
        runs = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        self.touched = self.places[touched][np.lexsort((self.places[touched], runs))]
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


@kernel
def _minimum_degree(edges: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The order of the nodes, and in compressed rows what each eliminated one then touches."""
    linked = np.zeros((size, size), np.bool_)
    for i, j in edges:
        linked[i, j] = linked[j, i] = True
    degrees, gone = linked.sum(1), 2 * size
    order, starts, touched = [0][:0], [0], [0][:0]
    while len(order) < size - 1 and degrees.min() <= SPARSE_SHARE * (size - len(order)):
        node = degrees.argmin()
        around = np.flatnonzero(linked[node])
        for i in around:
            linked[i, node], degrees[i] = False, degrees[i] - 1
            for j in around:
                if i != j and not linked[i, j]:
                    linked[i, j], degrees[i] = True, degrees[i] + 1
            touched.append(int(i))
        degrees[node] = gone
        order.append(int(node))
        starts.append(len(touched))
    everyone = np.concatenate((np.array(order), np.flatnonzero(degrees != gone)))
    return everyone, np.array(starts), np.array(touched)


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
