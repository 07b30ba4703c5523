"""Edge weights w >= 0 as a precision matrix P.

Plain: P = Laplacian(w).
Signed: P = sum of w (e_i - s e_j)(e_i - s e_j)' + diag(v), with fixed signs s and free v.
"""

import numpy as np

from daskgraph.spectral.likelihood import Loss, edge_products


class Model:
    """The variables x of a fit: the weights, then v if signed, scaled to a curvature near 1.

    The covariance is rows rows' + diag(noise). A signed model needs it to have a unit diagonal.
    """

    def __init__(
        self, rows: np.ndarray, noise: np.ndarray, edges: np.ndarray, signs: np.ndarray | None
    ) -> None:
        self.size, self.edges, self.signed = len(rows), edges, signs is not None
        self.signs = np.ones(len(edges)) if signs is None else signs
        r = self.signs * edge_products(rows, rows, edges)
        self.contrasts = ((rows**2).sum(1) + noise)[edges].sum(1) - 2 * r
        """Each edge's variance of e_i - s e_j."""
        self.scale, self.on_diagonal = 1 / self.contrasts, np.ones(len(edges))
        if self.signed:
            # As v is free, an edge may put any share of its weight on the diagonal. This share
            # makes it orthogonal to v under the Hessian, which saves most of the iterations.
            self.scale, self.on_diagonal = np.sqrt((1 + r**2) / 2) / (1 - r**2), 2 * r / (1 + r**2)

    def start(self) -> np.ndarray:
        """A point where P is positive definite, or a connected graph's Laplacian."""
        if self.signed:
            return np.append(np.zeros(len(self.edges)), np.ones(self.size))
        return np.full(len(self.edges), (self.size - 1) / len(self.edges))

    def weights(self, x: np.ndarray) -> np.ndarray:
        return x[: len(self.edges)] * self.scale

    def evaluate(self, loss: Loss, x: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient in x."""
        w = self.weights(x)
        diagonal = np.bincount(self.edges.ravel(), np.repeat(self.on_diagonal * w, 2), self.size)
        diagonal += x[len(w) :] if self.signed else 0
        value, on_diagonal, on_edges = loss(diagonal, -self.signs * w)
        slope = self.on_diagonal * on_diagonal[self.edges].sum(1) - self.signs * on_edges
        return value, np.append(slope * self.scale, on_diagonal if self.signed else [])
