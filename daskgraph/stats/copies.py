"""Samples that occur more than once. A copy is no new evidence, and makes noise look related."""

import numpy as np

from daskgraph.stats.margins import margins


def copy_sums(block: np.ndarray, seed: int) -> np.ndarray:
    """Per sample: a hash of its values, and their surprisal in nats. Adds over blocks.

    Each block takes another `seed`. A value that half the samples share, as those of a binary
    node do, is no surprise.
    """
    mantissas, exponents = np.frexp(block)  # So that every node counts, whatever its units.
    weights = np.random.default_rng(seed).normal(size=(len(block), 1))
    hashes = (np.nan_to_num(mantissas + 2 * exponents, nan=1) * weights).sum(0)
    informative, ordered = margins(block).informative, np.sort(block, axis=1)
    levels = np.maximum((ordered[:, 1:] > ordered[:, :-1]).sum(1), 1)
    share = np.maximum(informative.sum(1), 1) / levels / block.shape[1]
    return np.array([hashes, np.maximum(-np.log(2 * share), 0) @ informative])


def multiplicities(sums: np.ndarray) -> np.ndarray:
    """From the `copy_sums` of all nodes: how often each sample occurs, or 0 for a later copy.

    Equal samples are copies only if chance would not make any of the T² pairs so alike. In sparse
    or discrete data it often does.
    """
    hashes, surprisal = sums
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    size = len(hashes)
    originals = np.where(surprisal > 2 * np.log(size), first[group], np.arange(size))
    return np.bincount(originals, minlength=size)
