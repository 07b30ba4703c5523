"""The linear screen: the shrinkage partial correlation of every pair, a tile at a time.

With C the correlation matrix, H = C (C + ridge I)^-1 has the off-diagonal entries of the inverse of
C + ridge I, but for a factor. So the screen is H over the roots of 1 less its diagonal.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from daskgraph.stats.covariance import Reader
from daskgraph.stats.scores import screen_of
from daskgraph.stats.spectrum import Eigenvalues, Factors


def choose_ridge(eigenvalues: Eigenvalues) -> float:
    """More, the noisier the matrix.

    Ranking edges wants far more shrinkage than estimating them does, but hardly any once the
    samples far outnumber the nodes. The constants are flat optima on the public sets.
    """
    return min(10 * eigenvalues.noise_share**0.4, 20 * eigenvalues.nodes / eigenvalues.samples)


class Filter(NamedTuple):
    """H = vectors diag(gains) vectors' + slope C + offset I."""

    gains: np.ndarray
    slope: float
    offset: float

    @classmethod
    def of(cls, eigenvalues: Eigenvalues, ridge: float) -> Self:
        """Over the eigenvalues that are left out, w / (w + ridge) is taken as a straight line."""
        values, (total, squares), slope, offset = eigenvalues.values, eigenvalues.rest, 0.0, 0.0
        if total > 0:
            mean = total / (eigenvalues.nodes - len(values))
            slope = ridge / (mean + ridge) / (squares / total + ridge)
            offset = mean / (mean + ridge) - slope * mean
        return cls(values / (values + ridge) - slope * values - offset, slope, offset)

    def diagonal(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors**2 @ self.gains + self.slope + self.offset).clip(1e-9, 1 - 1e-9)

    def factor(self, vectors: np.ndarray) -> np.ndarray:
        lengths = np.sqrt(1 - self.diagonal(vectors))[:, None]
        return (vectors * np.sqrt(abs(self.gains)) / lengths).astype(np.float32)


class Screen(NamedTuple):
    """What a task needs to form any tile."""

    factor: Any
    """Nodes x directions, in zarr or in memory."""
    covariance: Reader
    signs: np.ndarray
    slopes: np.ndarray
    scales: np.ndarray
    """What turn the screen into H's cosine, in units of its root mean square. That sets each pair
    against how much its ends share with all other nodes."""

    def tile(self, rows: slice, columns: slice) -> np.ndarray:
        products = (self.factor[rows] * self.signs) @ self.factor[columns].T
        if not self.slopes.any():
            return products
        slopes = np.outer(self.slopes[rows], self.slopes[columns])
        return screen_of(products, slopes, self.covariance.tile(rows, columns))

    def typical_size(self) -> float:
        """The root mean square of the scaled screen, from up to 1,024 evenly spaced nodes."""
        some = slice(None, None, -(-len(self.scales) // 1024))
        tile = self.tile(some, some) * np.outer(self.scales[some], self.scales[some])
        np.fill_diagonal(tile, 0)
        return float(np.sqrt(np.mean(tile.astype(np.float64) ** 2))) or 1.0


def factor_loadings(factors: Factors) -> np.ndarray:
    """Rows whose products are the nodes' cosines on the factors, with a root mean square of 1.

    One pair of shallow genes says little, and this lends it the strength of all that move alike.
    """
    rows = factors.vectors * factors.signal_share**0.25
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6
    size = np.linalg.norm(rows.T @ rows) / len(rows)
    return (rows / np.sqrt(size or 1)).astype(np.float32)


def as_places(columns: np.ndarray) -> np.ndarray:
    """Each row's list of columns, as rows (row, column)."""
    return np.column_stack([np.indices(columns.shape)[0].ravel(), columns.ravel()])
