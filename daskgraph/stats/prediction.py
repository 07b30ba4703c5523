"""Ridge regression of every node on all the others, fitted on a reference set of samples.

Any sample can be put to it, a chunk at a time. The reference itself is left out of its own fit, a
sample at a time and in closed form, so it fares as new samples would.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import inv

from daskgraph.stats.margins import bands


@dataclass
class Ridge:
    """With R the reference's standardised rows, the precision is (R R' + ridge I)^-1.

    Where nodes outnumber samples it is never formed. It is (I - R inverse R') / ridge (Woodbury),
    and its product with R is R inverse.
    """

    mean: np.ndarray
    length: np.ndarray
    rows: np.ndarray | None
    """R, if the nodes outnumber the samples."""
    inverse: np.ndarray
    """Of R'R + ridge I or, without `rows`, the precision."""
    ridge: float
    weights: np.ndarray
    """Of the reference. None is 0."""

    @classmethod
    def fit(cls, block: np.ndarray, weights: np.ndarray, ridge: float) -> Self:
        """O(p T min(p, T))."""
        weights = weights.astype(np.float32)
        mean = (block @ weights / weights.sum())[:, None]
        rows = block - mean
        rows *= np.sqrt(weights)
        length = np.sqrt(np.vecdot(rows, rows))[:, None]
        length[length < 1e-6] = np.inf
        rows /= length
        is_wide = len(rows) >= rows.shape[1]
        # Among few nodes the ridge can be too light for the rounding of float32.
        narrow = rows.T if is_wide else rows.astype(np.float64)
        inverse = inv(narrow @ narrow.T + ridge * np.eye(len(narrow)), assume_a="pos")
        return cls(mean, length, rows if is_wide else None, inverse, ridge, weights)

    def distances(self, block: np.ndarray, is_reference: bool = False) -> np.ndarray:
        """Squared Mahalanobis distances."""
        if self.rows is None:
            leverage = _inner(scaled := self._scaled(block), self.inverse @ scaled)
        elif is_reference:
            leverage = self._own_leverage()
        else:
            scores = self.rows.T @ (scaled := self._scaled(block))
            leverage = (_inner(scaled, scaled) - _inner(scores, self.inverse @ scores)) / self.ridge
        return leverage.clip(0) / (self._left(leverage) if is_reference else 1)

    def residuals(self, block: np.ndarray, is_reference: bool = False) -> np.ndarray:
        """Each value less its prediction from the other nodes in its sample."""
        if self.rows is None:
            solved = self.inverse @ (scaled := self._scaled(block))
            leverage = _inner(scaled, solved)
        elif is_reference:
            solved = self.rows @ self.inverse.astype(np.float32)
            self._diagonal = self._diagonal_from(solved)
            solved /= np.sqrt(self.weights)
            leverage = self._own_leverage()
        else:
            scores = self.rows.T @ (scaled := self._scaled(block))
            solved = (scaled - self.rows @ (self.inverse @ scores)) / self.ridge
        solved = solved.astype(np.float32, copy=False)
        left = self._left(leverage).astype(np.float32) if is_reference else None
        lengths = np.nan_to_num(self.length, posinf=0)
        for rows in bands(solved):
            diagonal = self._diagonal[rows]
            if left is not None:
                diagonal = diagonal * left + self.weights * solved[rows] ** 2
            solved[rows] *= lengths[rows] / diagonal
        return solved

    @cached_property
    def _diagonal(self) -> np.ndarray:
        """Of the precision, as a column."""
        if self.rows is None:
            return self.inverse.diagonal()[:, None].astype(np.float32)
        return self._diagonal_from(self.rows @ self.inverse.astype(np.float32))

    def _diagonal_from(self, solved: np.ndarray) -> np.ndarray:
        return (1 - np.vecdot(solved, np.asarray(self.rows))[:, None]) / self.ridge

    def _own_leverage(self) -> np.ndarray:
        """Of the reference's samples, where nodes outnumber them."""
        return (1 - self.ridge * self.inverse.diagonal()) / self.weights

    def _scaled(self, block: np.ndarray) -> np.ndarray:
        """In float64, or a sample's rounding would depend on which others share its chunk."""
        return np.divide(block - self.mean, self.length, dtype=np.float64)

    def _left(self, leverage: np.ndarray) -> np.ndarray:
        """The share of a sample's residual that is left once it has pulled the fit its way."""
        return np.maximum(1 - self.weights * (leverage + 1 / self.weights.sum()), 1e-5)


def _inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("nt,nt->t", left, right)
