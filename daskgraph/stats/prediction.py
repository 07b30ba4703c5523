"""Ridge regression of every node on all the others, fitted on a reference set of samples.

Any sample can be put to it, a chunk at a time. One of the reference is left out of its own fit, in
closed form, so it fares as a new sample would.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular


class Ridge(NamedTuple):
    """The inverse of (correlation matrix + ridge I) is (I - basis basis') / ridge (Woodbury)."""

    mean: np.ndarray
    length: np.ndarray
    basis: np.ndarray
    ridge: float
    weight: float
    """Of the reference in all."""

    @classmethod
    def fit(cls, block: np.ndarray, weights: np.ndarray, ridge: float) -> Self:
        """O(p T min(p, T)), in float32 but for the small factorisations."""
        weights = weights.astype(np.float32)
        mean = (block @ weights / weights.sum())[:, None]
        rows = (block - mean) * np.sqrt(weights)
        length = np.sqrt(np.vecdot(rows, rows))[:, None]
        length[length < 1e-6] = np.inf
        rows /= length
        if len(rows) < rows.shape[1]:  # A narrower factor of the same correlation matrix.
            rows = rows.astype(np.float64)
            rows = cholesky(rows @ rows.T + 1e-9 * np.eye(len(rows)), lower=True).astype(np.float32)
        lower = cholesky(rows.T @ rows + ridge * np.eye(rows.shape[1]), lower=True)
        inverse = solve_triangular(lower, np.eye(len(lower)), lower=True).astype(np.float32)
        return cls(mean, length, rows @ inverse.T, ridge, float(weights.sum()))

    def distances(self, block: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """Squared Mahalanobis distances. `inside` is each sample's weight in the fit, or 0."""
        scaled = self._scaled(block)
        leverage = self._leverage(scaled, self.basis.T @ scaled)
        return leverage / self._left(leverage, inside)

    def residuals(self, block: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """Each value less its prediction from the other nodes in its sample."""
        scores = self.basis.T @ (scaled := self._scaled(block))
        left = self._left(self._leverage(scaled, scores), inside)
        solved = (scaled - self.basis @ scores) / self.ridge
        diagonal = (1 - np.vecdot(self.basis, self.basis))[:, None] / self.ridge
        solved /= diagonal * left + inside * solved**2
        return (solved * np.nan_to_num(self.length, posinf=0)).astype(np.float32)

    def _scaled(self, block: np.ndarray) -> np.ndarray:
        """In float64, or a sample's rounding would depend on which others share its chunk."""
        return np.divide(block - self.mean, self.length, dtype=np.float64)

    def _leverage(self, scaled: np.ndarray, scores: np.ndarray) -> np.ndarray:
        whole, explained = (np.einsum("nt,nt->t", x, x, dtype=np.float64) for x in (scaled, scores))
        return np.maximum(whole - explained, 0) / self.ridge

    def _left(self, leverage: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """The share of a sample's residual that is left once it has pulled the fit its way."""
        return np.maximum(1 - inside * (leverage + 1 / self.weight), 1e-5)
