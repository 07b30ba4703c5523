"""The two forms of a covariance, as a task reads them from a zarr or a NumPy array.

A factor serves where nodes outnumber samples, and summed tiles where samples outnumber nodes.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

STRIPE = 2048
"""Rows of summed tiles that are read at once: one row of chunks."""


class Factor(NamedTuple):
    rows: Any
    """Nodes x samples. The products of the rows are the covariance."""

    def tile(self, rows: slice, columns: slice) -> np.ndarray:
        return self.rows[rows] @ self.rows[columns].T

    def blocks(self, sets: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The covariance among each set of nodes."""
        return [rows @ rows.T for rows in self._each(sets)]

    def roots(self, sets: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each set of nodes, rows whose products are its covariance."""
        return list(self._each(sets))

    def _each(self, sets: Sequence[np.ndarray]) -> Any:
        nodes = np.unique(np.concatenate(sets))
        rows = self.rows[nodes, :]
        return (rows[nodes.searchsorted(members)] for members in sets)


class Tiles(NamedTuple):
    matrix: Any
    """Nodes x nodes."""

    def tile(self, rows: slice, columns: slice) -> np.ndarray:
        return self.matrix[rows, columns]

    def blocks(self, sets: Sequence[np.ndarray]) -> list[np.ndarray]:
        """One pass over the lower triangle of tiles serves all the sets."""
        first = np.concatenate([members.repeat(len(members)) for members in sets])
        second = np.concatenate([np.tile(members, len(members)) for members in sets])
        rows, columns = np.maximum(first, second), np.minimum(first, second)
        entries = np.empty(len(rows), self.matrix.dtype)
        for start in range(0, self.matrix.shape[0], STRIPE):
            if len(inside := np.flatnonzero((rows >= start) & (rows < start + STRIPE))):
                stripe = self.matrix[start : start + STRIPE, : start + STRIPE]
                entries[inside] = stripe[rows[inside] - start, columns[inside]]
        parts = np.split(entries, np.cumsum([len(members) ** 2 for members in sets])[:-1])
        return [part.reshape(len(members), -1) for part, members in zip(parts, sets, strict=True)]

    def roots(self, sets: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [root_of(block.astype(np.float64)) for block in self.blocks(sets)]


Reader = Factor | Tiles


def root_of(covariance: np.ndarray) -> np.ndarray:
    """Rows whose products are the covariance, or the nearest one if rounding made it indefinite."""
    with suppress(np.linalg.LinAlgError):
        return np.linalg.cholesky(covariance + np.diag(1e-11 * covariance.diagonal()))
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(values.clip(0))
