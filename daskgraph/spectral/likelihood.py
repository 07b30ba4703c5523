"""The Gaussian likelihood of edge weights w: tr(S P) - log det P, which is convex.

Plain: P = Laplacian(w) + 11'/p.
Signed: P = sum of w (e_i - s e_j)(e_i - s e_j)' + diag(v), with fixed signs s and free v.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri


class Likelihood:
    """A function of x: the weights, then v if signed, each scaled to a curvature near 1.

    Edges are rows (node, earlier node). A signed model needs a correlation matrix. O(p^3) a call.
    """

    def __init__(self, covariance: np.ndarray, edges: np.ndarray, signs: np.ndarray | None) -> None:
        self.size, (self.i, self.j), self.signed = len(covariance), edges.T, signs is not None
        self.signs = np.ones(len(edges)) if signs is None else signs
        self.on_diagonal = np.ones(len(edges))
        self.contrasts = self._adjoint(covariance)[: len(edges)]
        """Each edge's variance of e_i - s e_j."""
        self.scale = 1 / self.contrasts
        if self.signed:
            # As v is free, an edge may put any share of its weight on the diagonal. This share
            # makes it orthogonal to v under the Hessian, which saves most of the iterations.
            r = self.signs * covariance[self.i, self.j]
            self.on_diagonal = 2 * r / (1 + r**2)
            self.scale = np.append(np.sqrt((1 + r**2) / 2) / (1 - r**2), np.ones(self.size))
        self.linear = self._adjoint(covariance)

    def start(self) -> np.ndarray:
        """A positive definite point."""
        if self.signed:
            return np.append(np.zeros(len(self.i)), np.ones(self.size))
        return np.full(len(self.i), (self.size - 1) / len(self.i))

    def weights(self, x: np.ndarray) -> np.ndarray:
        return (x * self.scale)[: len(self.i)]

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        w = self.weights(x)
        matrix = np.full((self.size, self.size), 0.0 if self.signed else 1 / self.size, order="F")
        matrix[self.i, self.j] -= self.signs * w
        degrees = sum(np.bincount(end, self.on_diagonal * w, self.size) for end in (self.i, self.j))
        matrix.flat[:: self.size + 1] += degrees + (x[len(w) :] if self.signed else 0)
        factor, failed = dpotrf(matrix, lower=True, clean=False, overwrite_a=True)
        if failed:
            return np.inf, x
        log_determinant = 2 * np.log(factor.diagonal()).sum()
        inverse = dpotri(factor, lower=True, overwrite_c=True)[0]
        value = self.linear @ (x * self.scale) - log_determinant
        return value, (self.linear - self._adjoint(inverse)) * self.scale

    def _adjoint(self, matrix: np.ndarray) -> np.ndarray:
        """Of the map from (w, v) to P. For a Laplacian's inverse, the effective resistances."""
        diagonal = matrix.diagonal()
        ends = self.on_diagonal * (diagonal[self.i] + diagonal[self.j])
        edges = ends - 2 * self.signs * matrix[self.i, self.j]
        return np.append(edges, diagonal) if self.signed else edges
