"""What the eigenvalues of a correlation matrix say of its noise and its hidden factors."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

KRYLOV_STEPS, KRYLOV_WIDTH = 8, 64
"""So many products with so many vectors. The best half of the Ritz pairs is kept."""
MOST_FACTORS = 100
"""With a million samples nearly every direction stands out of the noise, however slight."""


class Eigenvalues(NamedTuple):
    """Of a correlation matrix, falling: all that are not 0, or the leading ones."""

    values: np.ndarray
    nodes: int
    samples: float
    """The degrees of freedom that the matrix rests on."""
    rest: tuple[float, float] = (0.0, 0.0)
    """The sum of those that are left out, and of their squares."""

    @property
    def edge(self) -> float:
        """Marchenko and Pastur's largest eigenvalue of noise."""
        return (1 + math.sqrt(self.nodes / self.samples)) ** 2

    @property
    def factors(self) -> int:
        """How many stand out of the noise."""
        return min(int((self.values > self.edge).sum()), MOST_FACTORS)

    @property
    def noise_share(self) -> float:
        """How much of the sum of squared correlations between nodes is sampling noise."""
        noise = self.nodes * (self.nodes - 1) / self.samples
        return float(noise / max(self.values @ self.values + self.rest[1] - self.nodes, noise))


class Factors(NamedTuple):
    """The eigenpairs that stand out of the noise."""

    eigenvalues: Eigenvalues
    vectors: np.ndarray
    """Nodes x factors."""

    @property
    def values(self) -> np.ndarray:
        return self.eigenvalues.values[: self.vectors.shape[1]]

    @property
    def signal_share(self) -> np.ndarray:
        """0 at the edge of the noise, so that a factor fades out and never jumps out."""
        return 1 - self.eigenvalues.edge / self.values


def eigenpairs(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Falling, without those that are only the rounding of float32."""
    values, vectors = np.linalg.eigh(gram.astype(np.float64))
    present = values > 1e-7 * values[-1]
    return values[present][::-1], vectors[:, present][:, ::-1].astype(np.float32)


def leading_eigenpairs(
    product: Callable[[np.ndarray], np.ndarray], nodes: int, trace: float
) -> tuple[np.ndarray, np.ndarray, tuple[float, float]]:
    """By block Lanczos, from the matrix's `product` with some vectors. Also gives the `rest`.

    Its sum of squares is Hutchinson's estimate, from the first product.
    """
    start = np.random.default_rng(0).standard_normal((nodes, KRYLOV_WIDTH), np.float32)
    block, triangle = qr(start, mode="economic")
    basis, images = np.empty((2, nodes, KRYLOV_STEPS * KRYLOV_WIDTH), np.float32)
    for done in range(0, basis.shape[1], KRYLOV_WIDTH):
        for _ in range(2 if done else 0):  # Twice is enough to keep float32 orthogonal.
            block = qr(block - basis[:, :done] @ (basis[:, :done].T @ block), mode="economic")[0]
        basis[:, (new := slice(done, done + KRYLOV_WIDTH))] = block
        images[:, new] = block = product(block)
    values, rotation = eigenpairs(basis.T @ images)
    values = values[: basis.shape[1] // 2]
    vectors = basis @ rotation[:, : len(values)]
    missed = images[:, :KRYLOV_WIDTH] @ triangle - vectors @ (values[:, None] * (vectors.T @ start))
    return values, vectors, (max(trace - values.sum(), 0), np.vdot(missed, missed) / KRYLOV_WIDTH)
