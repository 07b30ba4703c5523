"""Samples that occur more than once. A copy is no new evidence, and makes noise look related."""

import dask.array as da
import numpy as np
import pandas as pd
from dask import delayed
from scipy import sparse

from daskgraph.data.reductions import Compute, per_sample, subsample
from daskgraph.stats.margins import quantile


def multiplicities(
    hashes: np.ndarray, matrix: da.Array, names: pd.Index, compute: Compute
) -> np.ndarray:
    """How often each sample occurs, or 0 for a later copy.

    Samples with equal `hashes` are copies only if chance would not make any of the T² pairs so
    alike. In sparse or discrete data it often does. Only if some are equal is `matrix` read.
    """
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    size = len(hashes)
    if len(first) >= size - max(np.sum(hashes == 0) - 1, 0):  # Samples of zeros are no surprise.
        return np.ones(size, np.int64)
    model = compute(delayed(_node_surprisal)(subsample(matrix, names)))
    surprisal = compute(per_sample(_surprisal, matrix, *model))
    originals = np.where(surprisal > 2 * np.log(size), first[group], np.arange(size))
    return np.bincount(originals, minlength=size)


def _node_surprisal(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's median, and the surprisal in nats of any other value.

    A value that half the samples share, as those of a binary node do, is no surprise.
    """
    median, ordered = quantile(block, 0.5), np.sort(block, axis=1)
    levels = np.maximum((ordered[:, 1:] > ordered[:, :-1]).sum(1), 1)
    share = np.maximum((abs(block - median) > 0).sum(1), 1) / levels / block.shape[1]
    return median[:, 0], np.maximum(-np.log(2 * share), 0)


def _surprisal(run: sparse.csr_array, median: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Per sample: that of a sample of zeros, corrected at each stored value."""
    at_zero = abs(median) > 0
    run.data = (abs(run.data - median[run.indices]) > 0) * 1.0 - at_zero[run.indices]
    return run @ weights + weights @ at_zero
