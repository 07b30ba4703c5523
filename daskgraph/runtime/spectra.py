"""Tasks that find the Spectrum of blocks of nodes: exactly, or from a sketch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from dask.delayed import Delayed

from daskgraph.runtime.blocks import block_width
from daskgraph.stats.spectrum import FEW_NODES, Spectrum, decompose
from daskgraph.tasks import each, task, total

EXACT_RANK = 2048
"""The spectrum is exact if the samples or the nodes are no more than this."""
SKETCH_RANK = 512
RUN = 4096
"""Samples that are in float64 at once."""


def is_exact(nodes: int, samples: int) -> bool:
    return min(nodes, samples) <= EXACT_RANK


def is_costly(nodes: int, samples: int) -> bool:
    """Whether the exact spectrum takes several times as long as a sketch."""
    return samples > EXACT_RANK and nodes > EXACT_RANK // 2


def spectrum_of(blocks: Sequence[Delayed], nodes: int, samples: int) -> Delayed:
    """The Spectrum of normalised blocks, summed from each block's share."""
    if not is_exact(nodes, samples):
        return sketch_of(blocks, nodes, samples)
    if nodes < samples:
        return task(_by_nodes, task(np.concatenate, list(blocks)))
    return task(_by_samples, total(each(_gram, blocks), 4))


def sketch_of(
    blocks: Sequence[Delayed],
    nodes: int,
    samples: int,
    start: Delayed | None = None,
    steps: int = 2,
) -> Delayed:
    """The same in a subspace that some `steps` of the power method find.

    They `start` from the vectors of like data, or at random. With no step, those are the subspace.
    """
    groups = groups_of(blocks, nodes, samples)
    basis = task(_random_basis, blocks[0]) if start is None else start
    for _ in range(steps):
        basis = task(_span, total(each(_power_step, groups, basis=basis), 2))
    gram, varying = total(each(_sketch, groups, basis=basis)), total(each(_varying, blocks))
    return task(decompose, gram, basis, varying)


def groups_of(blocks: Sequence[Delayed], nodes: int, samples: int) -> list[list[Delayed]]:
    """Of as many rows as a sketch has, so that a task gives no more than it reads."""
    count = max(SKETCH_RANK // block_width(nodes, samples), 1)
    return [list(blocks[first : first + count]) for first in range(0, len(blocks), count)]


def _gram(block: np.ndarray) -> np.ndarray:
    block = block.astype(np.float64, copy=False)
    return block.T @ block


def _by_samples(gram: np.ndarray) -> Spectrum:
    return decompose(gram, None, round(gram.trace()))


def _by_nodes(rows: np.ndarray) -> Spectrum:
    """Of fewer rows than samples: their own Gram matrix is the smaller, with the same values."""
    runs = np.array_split(rows.T, -(-rows.shape[1] // RUN))
    found = _by_samples(np.asarray(sum(map(_gram, runs))))
    weights = found.vectors / np.sqrt(found.values)
    dtype = rows.dtype if found.nodes > FEW_NODES else np.float64
    return replace(found, vectors=rows.T @ weights.astype(dtype))


def _random_basis(block: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).random((block.shape[1], SKETCH_RANK), np.float32) - 0.5


def _power_step(blocks: list[np.ndarray], basis: np.ndarray) -> np.ndarray:
    rows = np.concatenate(blocks, dtype=np.float32)
    return (rows @ basis).T @ rows


def _span(rows: np.ndarray) -> np.ndarray:
    return _by_nodes(rows).vectors.astype(np.float32, copy=False)


def _sketch(blocks: list[np.ndarray], basis: np.ndarray) -> np.ndarray:
    return _gram(np.concatenate(blocks, dtype=np.float32) @ basis)


def _varying(block: np.ndarray) -> int:
    return int(block.any(1).sum())
