"""Choose pairs in the pool of two groups, and estimate them in each."""

from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask import delayed
from dask.delayed import Delayed

from daskgraph.runtime.runner import Runner, constant
from daskgraph.stats import differences
from daskgraph.stats.conditioning import ABSENT
from daskgraph.stats.covariance import STRIPE
from daskgraph.steps.covariance import Covariance, covariance_of, decompose
from daskgraph.steps.screen import screen

TASK_VALUES = 2**25
"""Pairs x samples in a task: about a second of work."""
LEAST_WIDTH = 256
"""Samples in a task. With fewer, its sums would be larger than what it reads."""


class Side(NamedTuple):
    """One of the groups, with the nodes that both have in working order."""

    rows: da.Array
    """Nodes x samples: the standardised values."""
    gram: da.Array | None
    """Their products, where the result holds them."""
    weight: np.ndarray
    degrees: float
    noise: np.ndarray
    """What `stats.differences.depth_noise` gives, or zeros."""
    donors: dict[str, np.ndarray]
    """The places of each one's samples."""


def pooled_candidates(runner: Runner, sides: list[Side], neighbors: int, count: int) -> np.ndarray:
    """Each node's best by the screen of the mean covariance, in which every sample counts alike."""
    covariance = _pooled(runner, sides)
    screened = screen(runner, covariance, decompose(runner, covariance))
    return screened.nearest(runner, "screen", neighbors, count)[0]


def _pooled(runner: Runner, sides: list[Side]) -> Covariance:
    degrees = sum(side.degrees for side in sides)
    shares = [np.float32(side.degrees / degrees) for side in sides]
    if all(side.gram is None for side in sides):
        rows = da.hstack([np.sqrt(k) * side.rows for k, side in zip(shares, sides, strict=True)])
        (kept,) = runner.keep("covariance", rows=rows.rechunk((STRIPE, -1)))
        return covariance_of(runner, kept, degrees, "covariance")
    first, second = (share * _gram(side) for share, side in zip(shares, sides, strict=True))
    return Covariance(runner.keep("covariance", tiles=first + second)[0], False, degrees)


def _gram(side: Side) -> da.Array:
    rows = side.rows.rechunk((STRIPE, -1))
    return (rows @ rows.T if side.gram is None else side.gram).rechunk(STRIPE)


def estimate(runner: Runner, side: Side, sets: np.ndarray) -> differences.Estimates:
    """Two passes over the samples: for the sums of products, and then for their influence."""
    shared, noise = constant(sets), constant(np.append(side.noise, 0)[sets])

    def summed(function: Any, samples: Any, *args: Any) -> Delayed:
        width = max(TASK_VALUES // len(sets), LEAST_WIDTH)
        width = min(width, max(TASK_VALUES // len(side.rows), 1))
        rows = side.rows[:, samples].rechunk((-1, width))
        roots = np.split(np.sqrt(side.weight[samples]), np.cumsum(rows.chunks[1])[:-1])
        blocks = rows.to_delayed(optimize_graph=False)[0]
        parts = [delayed(function)(x, shared, r, *args) for x, r in zip(blocks, roots, strict=True)]
        while len(parts) > 1:
            parts = [delayed(sum)(parts[k : k + 4]) for k in range(0, len(parts), 4)]
        return parts[0]

    correlations = delayed(differences.partial_correlations)
    products = summed(differences.set_products, slice(None))
    of_donors = [
        correlations(summed(differences.set_products, samples), noise)
        for samples in side.donors.values()
    ]
    weights = delayed(differences.residual_weights)(products)[1]
    correlation, weights, *within = runner.compute(
        correlations(products, noise), weights, *of_donors, stage="compare"
    )
    fit = constant(weights), constant(correlation[:, 0])
    influences = runner.compute(summed(differences.squared_influences, slice(None), *fit))
    degrees = np.maximum(side.degrees - 3 - (sets[:, 2:] != ABSENT).sum(1), 1)
    return differences.Estimates(
        correlation, influences, degrees, dict(zip(side.donors, within, strict=True))
    )
