"""Sums of products over sparse samples, in time that goes with the pairs of non-zeros."""

import numpy as np
from scipy import sparse

from daskgraph.robust.compiling import kernel

COMMON = 0.14
"""BLAS does a multiply-add about 50 times as fast as the loop, so it wins for two nodes that are
each detected in this share of the samples."""
DENSE_SAMPLES = 4096
"""Made dense at once: at most 32 MB for each side of a tile."""


def add_products(
    left: sparse.csr_array, right: sparse.csr_array, weights: np.ndarray, sums: np.ndarray
) -> None:
    """sums += left' diag(weights) right, for two blocks of the nodes of the same samples."""
    if left.nnz * right.nnz <= COMMON**2 * sums.size * len(weights) ** 2:
        _add_rare(left, right, weights, sums)
        return
    rows, columns = (
        np.bincount(side.indices, minlength=side.shape[1]) > COMMON * len(weights)
        for side in (left, right)
    )
    rare_left = left[:, ~rows]
    rare_right = rare_left if right is left else right[:, ~columns]
    _add_rare(rare_left, rare_right, weights, rare := np.zeros(((~rows).sum(), (~columns).sum())))
    sums[np.ix_(~rows, ~columns)] += rare
    for start in range(0, len(weights), DENSE_SAMPLES):
        part = slice(start, start + DENSE_SAMPLES)
        roots = np.sqrt(weights[part, None], dtype=np.float32)
        first = left[part][:, rows].toarray() * roots
        second = first if right is left else right[part][:, columns].toarray() * roots
        sums[np.ix_(rows, columns)] += first.T @ second
        sums[np.ix_(~rows, columns)] += (mixed := rare_left[part].T @ (second * roots))
        mixed = mixed if right is left else rare_right[part].T @ (first * roots)
        sums[np.ix_(rows, ~columns)] += mixed.T


def _add_rare(
    left: sparse.csr_array, right: sparse.csr_array, weights: np.ndarray, sums: np.ndarray
) -> None:
    by_node = left.tocsc()
    _add_sparse(
        by_node.indptr.view(np.uint32),
        by_node.indices.view(np.uint32),
        by_node.data * weights[by_node.indices].astype(np.float32),
        right.indptr.view(np.uint32),
        right.indices.astype(np.uint16),
        right.data,
        sums,
    )


@kernel
def _add_sparse(
    node_starts: np.ndarray,
    samples: np.ndarray,
    node_values: np.ndarray,
    sample_starts: np.ndarray,
    others: np.ndarray,
    other_values: np.ndarray,
    sums: np.ndarray,
) -> None:
    """One node at a time, so that its row of sums stays in the first cache.

    Indices are unsigned, which spares numba the check for negative ones.
    """
    for node in range(len(sums)):
        row = sums[node]
        for entry in range(node_starts[node], node_starts[node + 1]):
            sample, value = samples[entry], node_values[entry]
            for other in range(sample_starts[sample], sample_starts[sample + 1]):
                row[others[other]] += value * other_values[other]
