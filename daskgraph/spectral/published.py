"""The objective of Kumar, Ying, Cardoso and Palomar, minimised over the weights alone.

    tr(K Lw) - log gdet(diag(lambda)) + beta / 2 |Lw - U diag(lambda) U'|^2

Here K = S + alpha (I - 11'). Given w, the best U holds the eigenvectors of Lw and the best lambda
has a closed form, so both drop out. A bipartite or regular graph adds a penalty, also beta's.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from daskgraph.options import RefineOptions
from daskgraph.spectral.candidates import all_edges
from daskgraph.spectral.likelihood import Covariance, smoothness
from daskgraph.spectral.minimise import Solution
from daskgraph.spectral.model import Graph, Model
from daskgraph.spectral.penalties import of_degrees, of_eigenvalues, summed

MOST_NODES = 2000
ROUNDS, STEPS = 25, 400
TOLERANCE = 1e-5
SETTLED = 1e-6
"""A whole round that gains less than this per node is the last."""


@dataclass(frozen=True)
class Problem:
    covariance: Covariance
    model: Model
    options: RefineOptions
    beta: float

    @classmethod
    def of(cls, rows: np.ndarray, regulators: int, options: RefineOptions) -> Self:
        """For the covariance rows rows', with one of the first `regulators` nodes on every edge."""
        # A trace of noise, or copies of a node would be joined by an infinite weight.
        covariance = Covariance(rows, 1e-12 * np.einsum("nt,nt->n", rows, rows))
        model = Model.of(covariance, all_edges(np.arange(len(rows)), regulators), None)
        beta, costs = options.beta or 0.0, model.contrasts + 2 * (options.alpha or 0.0)
        return cls(
            covariance, model._replace(scale=np.sqrt(costs**-2 + 1 / (4 * beta))), options, beta
        )

    def start(self) -> Solution:
        """The authors' start, the positive part of -pinv(S). The objective is not convex.

        The penalties on degrees and sides are stiff, so they are approached from a lower beta.
        """
        rows, stiff = self.covariance.rows, self.options.degree or self.options.bipartite
        precision = np.linalg.pinv(rows @ rows.T, rtol=1e-8, hermitian=True)
        x = (-precision[tuple(self.model.edges.T)]).clip(0) / self.model.scale
        for share in np.logspace(-5, -1, 5) if stiff else ():
            x = replace(self, beta=share * self.beta).advance(Solution(x, [], False)).x
        return Solution(x, [], False)

    def advance(self, solution: Solution) -> Solution:
        """One of the ROUNDS, by which a long solve shows its progress."""
        if solution.converged:
            return solution
        edges, options = self.model.edges, self.options
        losses = [smoothness(self.covariance, edges), of_eigenvalues(self._spectral, edges)]
        if options.bipartite:
            losses.append(of_eigenvalues(self._asymmetry, edges, with_diagonal=False))
        if options.degree:
            losses.append(of_degrees(partial(self._distance, options.degree)))
        l1 = 2 * (options.alpha or 0.0)
        x, history, converged = self.model.fit(
            summed(*losses), solution.x, TOLERANCE, l1, steps=STEPS
        )
        settled = history[0] - history[-1] < SETTLED * self.model.size
        return Solution(x, solution.history[:-1] + history, converged or settled)

    def graph(self, solution: Solution) -> Graph:
        return Graph.of(self.model.edges, self.model.weights(solution.x), self.model.size, solution)

    def _spectral(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """Clipping solves the isotonic step, as each eigenvalue's best lambda rises with it."""
        options, zeros = self.options, self.options.components
        best = (values + np.sqrt(values**2 + 4 / self.beta)) / 2
        wanted = np.array(options.spectrum or best.clip(*options.bounds or (0, np.inf)))
        wanted[:zeros] = 0
        value, gradient = self._distance(wanted, values)
        return value - np.log(wanted[zeros:]).sum(), gradient

    def _asymmetry(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """A graph is bipartite if its adjacency matrix has a spectrum symmetric about 0."""
        return self._distance((values - values[::-1]) / 2, values)

    def _distance(self, wanted: np.ndarray | float, values: np.ndarray) -> tuple[float, np.ndarray]:
        misses = values - wanted
        return self.beta * misses @ misses / 2, self.beta * misses
