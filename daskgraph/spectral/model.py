"""Edge weights w >= 0 as a precision matrix P.

Plain: P = Laplacian(w).
Signed: P = sum of w (e_i - s e_j)(e_i - s e_j)' + diag(v), with fixed signs s and free v.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse.csgraph import laplacian

from daskgraph.robust.algebra import dot
from daskgraph.robust.compiling import kernel
from daskgraph.spectral.candidates import adjacency
from daskgraph.spectral.likelihood import Covariance, Loss, PseudoLikelihood, regress
from daskgraph.spectral.minimise import Objective, Search, Solution, advance

MAX_STEPS = 5000
SPECTRUM_NODES = 2000
"""A larger graph's eigenvalues would cost more than its fit."""


class Graph(NamedTuple):
    """A fitted graph."""

    edges: np.ndarray
    """Rows (node, earlier node)."""
    weights: np.ndarray
    spectrum: np.ndarray
    """Of the Laplacian of the unsigned weights; NaN after the zero in a very large graph."""
    objective: list[float]
    converged: bool
    approximate: bool = False

    @classmethod
    def of(cls, edges: np.ndarray, weights: np.ndarray, size: int, solution: Solution) -> Self:
        edges, weights = edges[weights != 0], weights[weights != 0]
        spectrum = np.full(size, np.nan)
        if size <= SPECTRUM_NODES:
            matrix = adjacency(edges, abs(weights), size).toarray()
            spectrum = np.linalg.eigvalsh(laplacian(matrix + matrix.T)).clip(0)
        spectrum[0] = 0
        return cls(edges, weights, spectrum, solution.history, solution.converged)


class Model(NamedTuple):
    """The variables x of a fit: the weights, then v if signed, scaled to a curvature near 1."""

    size: int
    edges: np.ndarray
    signs: np.ndarray
    signed: bool
    contrasts: np.ndarray
    """Each edge's variance of e_i - s e_j."""
    scale: np.ndarray
    """Each edge's weight for a unit of x."""
    on_diagonal: np.ndarray
    """The share of each weight that goes on the diagonal."""

    @classmethod
    def of(cls, covariance: Covariance, edges: np.ndarray, signs: np.ndarray | None) -> Self:
        """A signed model needs the covariance to have a unit diagonal."""
        ones, variances = np.ones(len(edges)), covariance.variances()
        r = covariance.on(edges) * (ones if signs is None else signs)
        contrasts = variances[edges].sum(1) - 2 * r
        if signs is None:
            return cls(len(variances), edges, ones, False, contrasts, 1 / contrasts, ones)
        # As v is free, an edge may put any share of its weight on the diagonal. This share makes
        # it orthogonal to v under the Hessian, which saves most of the iterations.
        scale, share = np.sqrt((1 + r**2) / 2) / (1 - r**2), 2 * r / (1 + r**2)
        return cls(len(variances), edges, signs, True, contrasts, scale, share)

    def start(self) -> np.ndarray:
        """A point where P is positive definite, or a connected graph's Laplacian."""
        if self.signed:
            return np.append(np.zeros(len(self.edges)), np.ones(self.size))
        return np.full(len(self.edges), (self.size - 1) / len(self.edges))

    def towards(self, x: np.ndarray, loss: Loss) -> np.ndarray:
        """A start near x, where the loss may be infinite."""
        start, objective = self.start(), self.objective(loss)
        for pull in 0.01 * 2 ** np.arange(7):
            near = x + pull * (start - x)
            if np.isfinite(objective(near)[0]):
                return near + pull * (start - near)
        return start

    def weights(self, x: np.ndarray) -> np.ndarray:
        return x[: len(self.edges)] * self.scale

    def objective(self, loss: Loss, penalty: np.ndarray | float = 0.0) -> Objective:
        """The loss plus penalty' w, as a function of x."""
        terms = self._terms(penalty)

        def at(x: np.ndarray) -> tuple[float, np.ndarray]:
            return _in_terms_of(x, terms, loss(*_matrix(x, terms)))

        return at

    def fit(
        self,
        loss: Loss | PseudoLikelihood,
        x: np.ndarray,
        tolerance: float,
        penalty: np.ndarray | float = 0.0,
        least: np.ndarray | float = 0.0,
        steps: int | None = None,
    ) -> Solution:
        """Minimise the objective, with the weights' entries of x at `least` or more."""
        lower = np.full(len(x), -np.inf)
        lower[: len(self.edges)] = least
        search = Search.start(np.maximum(x, lower), lower, tolerance, steps or MAX_STEPS)
        if not isinstance(loss, PseudoLikelihood):
            return search.run(self.objective(loss, penalty))
        _run(search, self._terms(penalty), loss)
        return search.solution()

    def _terms(self, penalty: np.ndarray | float) -> _Terms:
        slope = np.append(penalty * self.scale, np.zeros(self.signed * self.size))
        entry, share = -self.signs * self.scale, self.on_diagonal * self.scale
        return _Terms(self.size, self.edges, entry, share, slope)


class _Terms(NamedTuple):
    """What a unit of x adds to P on its edge, to P's diagonal at both ends, and to the penalty."""

    size: int
    edges: np.ndarray
    entry: np.ndarray
    share: np.ndarray
    slope: np.ndarray


@kernel
def _run(search: Search, terms: _Terms, loss: PseudoLikelihood) -> None:
    """As `Search.run`. A small module's steps are so short that threads would wait for the GIL."""
    x, wanted = search.trial, True
    while wanted:
        diagonal, entries = _matrix(x, terms)
        value, gradient = _in_terms_of(x, terms, regress(loss, diagonal, entries))
        wanted = advance(search, value, gradient)


@kernel
def _matrix(x: np.ndarray, terms: _Terms) -> tuple[np.ndarray, np.ndarray]:
    """P's diagonal, and its entries on the edges."""
    size, edges, entry, share, _ = terms
    diagonal, entries = np.zeros(size), np.empty(len(edges))
    for node in range(len(x) - len(edges)):
        diagonal[node] = x[len(edges) + node]
    for k in range(len(edges)):
        diagonal[edges[k, 0]] += share[k] * x[k]
        diagonal[edges[k, 1]] += share[k] * x[k]
        entries[k] = entry[k] * x[k]
    return diagonal, entries


@kernel
def _in_terms_of(
    x: np.ndarray, terms: _Terms, loss: tuple[float, np.ndarray, np.ndarray]
) -> tuple[float, np.ndarray]:
    """The objective and its gradient, from the loss and its two, by the adjoint of `_matrix`."""
    (_, edges, entry, share, slope), (value, on_diagonal, on_edges) = terms, loss
    gradient = np.empty(len(x))
    for k in range(len(edges)):
        ends = on_diagonal[edges[k, 0]] + on_diagonal[edges[k, 1]]
        gradient[k] = slope[k] + share[k] * ends + entry[k] * on_edges[k]
    for node in range(len(x) - len(edges)):
        gradient[len(edges) + node] = on_diagonal[node]
    return value + dot(slope, x), gradient
