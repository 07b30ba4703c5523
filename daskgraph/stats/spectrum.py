"""Ridge regression of any node on all the others, worked in sample space.

With Z the normalised data, everything follows from the eigenvectors of Z'Z, which has a row per
sample. So no node-by-node matrix is formed, however many nodes there are.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from daskgraph.stats.covariates import basis_of

FEW_NODES = 256
"""Up to so many, products are taken in float64. A prediction from few nodes may lie in the span of
a pair's other regressors, where a fit would find the end's own values in its rounding."""


@dataclass(frozen=True)
class Spectrum:
    """The leading eigenpairs of Z'Z. No direction counts as having an eigenvalue under `floor`."""

    values: np.ndarray
    vectors: np.ndarray
    floor: float
    nodes: float
    """How many nodes vary, which is the trace."""
    basis: np.ndarray | None = None
    """Of the covariates, if Z was made orthogonal to any."""
    _filters: dict[tuple[object, ...], np.ndarray] = field(default_factory=dict, init=False)
    _diagonals: dict[float, np.ndarray] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Without what it has cached, which is worked out again where it is needed."""
        return Spectrum, (self.values, self.vectors, self.floor, self.nodes, self.basis)

    def given(self, design: np.ndarray | None, kept: np.ndarray) -> "Spectrum":
        """The same, knowing which covariates were taken out over which samples."""
        return replace(self, basis=basis_of(design, kept))

    def filter(self, block: np.ndarray, ridge: float, power: float = 1.0) -> np.ndarray:
        """block (Z'Z + ridge I)^-power, in the block's precision. O(nodes x samples x rank)."""
        if self.nodes <= FEW_NODES:
            block = block.astype(np.float64, copy=False)
        rest, gains = self._gains(ridge, power)
        if 2 * len(gains) < len(self.vectors):
            loadings = block @ self.vectors
            loadings *= gains
            return loadings @ self.vectors.T + rest * block
        key = ridge, power, block.dtype
        if key not in self._filters:  # At this rank one product costs less than two.
            matrix = self.vectors * gains @ self.vectors.T + rest * np.eye(len(self.vectors))
            self._filters[key] = matrix.astype(block.dtype)
        return block @ self._filters[key]

    def diagonal(self, ridge: float) -> np.ndarray:
        """The diagonal of (Z'Z + ridge I)^-1 with the intercept taken out.

        Residuals in one batch sum to zero, so a sample would help to predict itself unless its
        leverage in the covariates were allowed for.
        """
        if ridge not in self._diagonals:
            rest, gains = self._gains(ridge, 1.0)
            found = np.einsum("tk,tk,k->t", self.vectors, self.vectors, gains)
            free = centred = 1 - 1 / len(self.vectors)
            if self.basis is not None:
                free = np.maximum(1 - (self.basis**2).sum(1), 1e-9)
            self._diagonals[ridge] = centred * (rest + found / free)
        return self._diagonals[ridge]

    def _gains(self, ridge: float, power: float) -> tuple[float, np.ndarray]:
        """What a filter multiplies all directions by, and how much more each eigenvector."""
        rest = float(self.floor + ridge) ** -power
        return rest, (self.values.clip(self.floor) + ridge) ** -power - rest

    def held_share(self, given: np.ndarray | int) -> np.ndarray:
        """How far to hold each sample out of a prediction that joins so many `given` nodes.

        The fit on those takes their part out of the prediction, but not what holding out changed
        in that part, which is the end's own residual. So only the other nodes' part is held out,
        and nothing if they are the fewer: the fit could then take theirs out too.
        """
        return np.maximum(1 - (given + 1e-9) / np.maximum(self.nodes - 2 - given, 1e-9), 0)

    def noise_share(self) -> float:
        """How much of the sum of squared correlations between nodes is sampling noise."""
        rest = self.floor * (self.nodes - self.values.sum())
        squares = self.values @ self.values + rest - self.nodes
        freedom = len(self.vectors) - (1 if self.basis is None else self.basis.shape[1])
        noise = self.nodes * (self.nodes - 1) / max(freedom, 1)
        return float(noise / max(squares, noise))


def decompose(gram: np.ndarray, basis: np.ndarray | None, nodes: float) -> Spectrum:
    """From the Gram matrix of Z in an orthonormal `basis` of sample space, or in all of it."""
    values, vectors = np.linalg.eigh(gram)
    present = values > 1e-10 * values[-1]
    values, vectors = values[present], vectors[:, present]
    if basis is None:
        return Spectrum(values, vectors, 0.0, nodes)
    missed = min(round(nodes), len(basis)) - len(gram)
    # A floor of 2 keeps any pair's residual variances positive, though the spectrum is cut short.
    floor = max((nodes - values.sum()) / missed, 2.0) if missed > 0 else 0.0
    return Spectrum(values, basis @ vectors.astype(basis.dtype), floor, nodes)


def held_out_residuals(block: np.ndarray, filtered: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """Each value less its prediction from the other nodes, fitted without its sample."""
    unexplained = 1 - np.vecdot(block, filtered)[:, None]
    return filtered / (unexplained * diagonal.astype(filtered.dtype) + filtered**2)


def held_out_pair_residuals(
    ends: np.ndarray,
    filtered: np.ndarray,
    diagonal: np.ndarray,
    ridge: float,
    held: np.ndarray | float,
) -> np.ndarray:
    """The same for pairs x 2 x samples, with both ends left out of the predictors.

    Only the share `held` of each sample's leverage is allowed for: see `Spectrum.held_share`.
    """
    dtype, overlap = filtered.dtype, np.vecdot(ends[:, :, None], filtered[:, None])
    solved = np.linalg.inv(np.eye(2) - overlap).astype(dtype) @ filtered
    held = np.reshape(held, (-1, 1)).astype(dtype)
    free = diagonal.astype(dtype) + np.einsum("pet,pet->pt", solved, filtered)
    return solved / (held * free + (1 - held) / float(ridge))[:, None]
