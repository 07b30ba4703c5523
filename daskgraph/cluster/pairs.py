"""Tiles of pairs for the kernel step. Each reads the nodes that it needs from zarr."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from daskgraph.cluster.blocks import Stored, cut
from daskgraph.cluster.screening import Screen
from daskgraph.cluster.stages import Stage
from daskgraph.correlation import conditioning
from daskgraph.correlation.kernel import (
    EXHAUSTIVE,
    LOCAL,
    Estimates,
    Tested,
    kernel_estimates,
    typical_distance,
)
from daskgraph.correlation.mediation import allow_for_mediators
from daskgraph.correlation.ranking import Ranking
from daskgraph.correlation.shapes import SHAPES
from daskgraph.correlation.spectrum import held_out_pair_residuals
from daskgraph.options import LearnOptions
from daskgraph.robust.fourier import frequencies
from daskgraph.tasks import each, task, total

TILE_VALUES = 2**21
"""Pairs x samples in a tile: about a second of work."""
BATCH_VALUES = 2**15
"""Pairs x samples worked at once, to stay in cache."""


class Inputs(NamedTuple):
    """What every tile needs."""

    cleaned: Stored
    tied: np.ndarray
    reliability: np.ndarray | None
    frequencies: np.ndarray
    options: LearnOptions
    adjusted: int
    """The degrees of freedom that the covariates took."""


def kernel_inputs(
    cleaned: Stored,
    tied: np.ndarray,
    reliability: np.ndarray | None,
    names: Sequence[str],
    options: LearnOptions,
    adjusted: int,
) -> Inputs:
    exhaustive = options.method == "exhaustive"
    count = conditioning.frequency_count(options.features, int(cleaned.kept.sum()), exhaustive)
    draws = frequencies(names, count, options.seed)
    return Inputs(cleaned, tied, reliability, draws, options, adjusted)


def screened_pairs(
    stage: Stage,
    inputs: Delayed,
    screen: Delayed,
    ranking: Delayed,
    shape: tuple[int, int],
    neighbors: int,
) -> Delayed:
    """The candidates as Tested."""
    pairs = task(conditioning.pairs_to_test, ranking.candidates, neighbors)
    parts = _split(pairs, conditioning.most_tested(shape[0], neighbors), shape[1])
    tiles = stage.tiles(screened_tile, parts, inputs=inputs, screen=screen, ranking=ranking)
    return task(_join, tiles)


def screened_tile(pairs: np.ndarray, inputs: Inputs, screen: Screen, ranking: Ranking) -> Tested:
    given = conditioning.conditioning_sets(pairs, ranking.candidates, ranking.samples)
    absent = given == conditioning.ABSENT
    nodes = np.hstack([pairs, np.where(absent, pairs[:, :1], given)])
    block, places = inputs.cleaned.gather(nodes)
    ends, others = places[:, :2], np.where(absent, conditioning.ABSENT, places[:, 2:])
    shaped, filtered = np.zeros((2, *block.shape))
    used = np.unique(ends)
    shaped[used] = SHAPES[screen.shape](block[used])
    values = np.multiply(block, math.sqrt(ranking.samples), out=block)
    draws = inputs.frequencies[np.unique(nodes)]
    filtered[used] = screen.spectrum.filter(shaped[used], screen.ridge)
    diagonal = screen.spectrum.diagonal(screen.ridge)

    def estimate(batch: slice) -> Estimates:
        pair = ends[batch]
        held = screen.spectrum.held_share((~absent[batch]).sum(1))
        residuals = held_out_pair_residuals(
            shaped[pair], filtered[pair], diagonal, screen.ridge, held
        )
        predictions = (shaped[pair] - residuals) * math.sqrt(ranking.samples)
        designs = conditioning.local_designs(
            values, draws, others[batch], predictions, inputs.options.bandwidth
        )
        tied = inputs.tied[pairs[batch]].any(1)
        return kernel_estimates(
            values[pair], tied, designs, inputs.options.ridge, LOCAL, inputs.adjusted
        )

    found = _in_batches(estimate, len(pairs), ranking.samples)
    if inputs.reliability is not None:
        reliability = inputs.reliability[np.unique(nodes)]
        found = allow_for_mediators(found, values, reliability, ends, others)
    return Tested(pairs, found, given)


def exhaustive_pairs(
    stage: Stage, inputs: Delayed, shape: tuple[int, int], neighbors: int
) -> Delayed:
    """Every pair given all other nodes as Tested."""
    sums = total(each(_projections, cut(*shape), inputs=inputs))
    pairs = task(conditioning.all_pairs, shape[0], neighbors)
    parts = _split(pairs, conditioning.pair_count(shape[0], neighbors), shape[1])
    tiles = stage.tiles(exhaustive_tile, parts, inputs=inputs, sums=sums)
    return task(_join, tiles)


def _projections(rows: slice, inputs: Inputs) -> np.ndarray:
    """A block's share of each sample's squared length (first row) and of its angles (the rest)."""
    block = inputs.cleaned[rows]
    values = block * math.sqrt(block.shape[1])
    return np.vstack([(values**2).sum(0), inputs.frequencies[rows].T @ values])


def exhaustive_tile(pairs: np.ndarray, inputs: Inputs, sums: np.ndarray) -> Tested:
    block, places = inputs.cleaned.gather(pairs)
    values = block * math.sqrt(block.shape[1])
    bandwidth = inputs.options.bandwidth or typical_distance(sums[0])
    all_angles = sums[1:] / bandwidth

    def estimate(batch: slice) -> Estimates:
        ends, draws = values[places[batch]], inputs.frequencies[pairs[batch]] / bandwidth
        designs = conditioning.exhaustive_designs(ends, draws, all_angles)
        tied = inputs.tied[pairs[batch]].any(1)
        return kernel_estimates(
            ends, tied, designs, inputs.options.ridge, EXHAUSTIVE, inputs.adjusted
        )

    return Tested(pairs, _in_batches(estimate, len(pairs), block.shape[1]))


def tile_count(most: int, samples: int) -> int:
    """For up to `most` pairs. At least half that many exist, so no tile is empty."""
    return min(math.ceil(most * max(samples, 400) / TILE_VALUES), max(most // 4, 1))


def _split(pairs: Delayed, most: int, samples: int) -> list[Delayed]:
    count = tile_count(most, samples)
    return each(operator.getitem, [task(np.array_split, pairs, count)] * count, range(count))


def _in_batches(estimate: Callable[[slice], Estimates], pairs: int, samples: int) -> Estimates:
    size = max(BATCH_VALUES // samples, 1)
    return _stack([estimate(slice(start, start + size)) for start in range(0, pairs, size)])


def _stack(parts: Sequence[Estimates]) -> Estimates:
    return Estimates(*map(np.concatenate, zip(*parts, strict=True)))


def _join(tiles: list[Tested]) -> Tested:
    pairs, estimates, given = zip(*tiles, strict=True)
    sets = None if given[0] is None else np.concatenate(given)
    return Tested(np.concatenate(pairs), _stack(estimates), sets)
