"""Tasks that fit what predicts a pair's ends from all other nodes."""

import operator
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from daskgraph.runtime.spectra import groups_of, is_exact, sketch_of
from daskgraph.stats.margins import normalise
from daskgraph.stats.prediction import (
    AllOthers,
    CrossFitted,
    Factors,
    factor_directions,
    halves_of,
)
from daskgraph.tasks import each, task, total


class Share(NamedTuple):
    """Some nodes' part in the Factors."""

    loadings: np.ndarray
    scores: np.ndarray


def predictor_of(
    blocks: list[Delayed], shape: tuple[int, int], spectrum: Delayed, ridge: Delayed | float
) -> Delayed:
    """The Predictor of normalised blocks, whose `spectrum` the screen takes with this `ridge`."""
    if is_exact(*shape):
        return task(AllOthers, spectrum, ridge)
    halves = task(halves_of, spectrum)
    one, other = (task(operator.getitem, halves, k) for k in range(2))
    factors = [_factors(blocks, shape, one, other), _factors(blocks, shape, other, one)]
    return task(CrossFitted, factors)


def _factors(
    blocks: list[Delayed], shape: tuple[int, int], training: Delayed, samples: Delayed
) -> Delayed:
    rows = each(_half, blocks, samples=training)
    directions = task(factor_directions, sketch_of(rows, *shape, steps=1))
    groups = groups_of(rows, *shape), groups_of(blocks, *shape)
    shares = each(_share, *groups, directions=directions, samples=samples)
    loadings = task(np.concatenate, [share.loadings for share in shares])
    return task(Factors, samples, loadings, total([share.scores for share in shares], 2))


def _half(block: np.ndarray, samples: np.ndarray) -> np.ndarray:
    return normalise(block.take(samples, 1))


def _share(
    training: list[np.ndarray],
    blocks: list[np.ndarray],
    directions: np.ndarray,
    samples: np.ndarray,
) -> Share:
    loadings = np.concatenate(training) @ directions
    return Share(loadings, loadings.T @ np.concatenate([b.take(samples, 1) for b in blocks]))
