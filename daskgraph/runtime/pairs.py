"""Tiles of pairs for the kernel step. Each reads the nodes that it needs from zarr."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from daskgraph.options import LearnOptions
from daskgraph.robust.fourier import frequencies
from daskgraph.runtime.blocks import Stored, cut
from daskgraph.runtime.cleaning import Census
from daskgraph.runtime.stages import Stage
from daskgraph.stats import conditioning
from daskgraph.stats.kernel import (
    EXHAUSTIVE,
    LOCAL,
    Estimates,
    Tested,
    kernel_estimates,
    typical_distance,
)
from daskgraph.stats.mediation import allow_for_mediators
from daskgraph.stats.prediction import Predictor
from daskgraph.stats.ranking import Ranking
from daskgraph.tasks import each, task, total

TILE_VALUES = 2**23
"""Pairs x samples in a tile: a few seconds of work."""
FEW_TILES = 16
"""Tiles shrink by up to this factor, so that a small run has as many to share among the cores."""
BATCH_VALUES = 2**15
"""Pairs x samples worked at once, to stay in cache."""


class Inputs(NamedTuple):
    """What every tile needs."""

    cleaned: Stored
    gaps: Stored | None
    tied: np.ndarray
    reliability: np.ndarray | None
    frequencies: np.ndarray
    options: LearnOptions
    adjusted: int
    """The degrees of freedom that the covariates took."""

    def observed(self, pairs: np.ndarray) -> np.ndarray | None:
        """Pairs x samples: where both ends were measured. None is everywhere."""
        if self.gaps is None:
            return None
        rows, places = self.gaps.gather(pairs)
        return ~(rows[places[:, 0]] | rows[places[:, 1]])


def kernel_inputs(
    cleaned: Stored,
    gaps: Stored | None,
    census: Census,
    names: Sequence[str],
    counts: bool,
    options: LearnOptions,
    adjusted: int,
) -> Inputs:
    exhaustive = options.method == "exhaustive"
    count = conditioning.frequency_count(options.features, int(cleaned.kept.sum()), exhaustive)
    draws = frequencies(names, count, options.seed)
    reliability = census.reliability if counts else None
    return Inputs(cleaned, gaps, census.tied, reliability, draws, options, adjusted)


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
    shared = {"shaped": screen.shaped, "predictor": screen.predictor, "ranking": ranking}
    tiles = stage.tiles(screened_tile, parts, inputs=inputs, **shared)
    return task(_join, tiles)


def screened_tile(
    pairs: np.ndarray, inputs: Inputs, shaped: Stored, predictor: Predictor, ranking: Ranking
) -> Tested:
    given = conditioning.conditioning_sets(pairs, ranking.candidates, ranking.samples)
    absent = given == conditioning.ABSENT
    nodes = np.hstack([pairs, np.where(absent, pairs[:, :1], given)])
    values, places = inputs.cleaned.gather(nodes)
    ends, others = places[:, :2], np.where(absent, conditioning.ABSENT, places[:, 2:])
    used, among_used = np.unique(pairs, return_inverse=True)
    predict = predictor.among(used, np.take(*shaped.gather(used), axis=0))

    def estimate(batch: slice) -> Estimates:
        predictions = predict(among_used[batch], (~absent[batch]).sum(1))
        draws = inputs.frequencies[given[batch]]
        designs = conditioning.local_designs(
            values, draws, others[batch], predictions, inputs.options.bandwidth
        )
        tied, observed = inputs.tied[pairs[batch]].any(1), inputs.observed(pairs[batch])
        return kernel_estimates(
            ends[batch], tied, designs, inputs.options.ridge, LOCAL, inputs.adjusted, observed
        )

    found = _in_batches(estimate, len(pairs), ranking.samples)
    if inputs.reliability is not None:
        found = allow_for_mediators(found, values, ends, others, inputs.reliability[nodes])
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
    values = np.multiply(block, math.sqrt(block.shape[1]), dtype=np.float64)
    return np.vstack([(values**2).sum(0), inputs.frequencies[rows].T @ values])


def exhaustive_tile(pairs: np.ndarray, inputs: Inputs, sums: np.ndarray) -> Tested:
    values, places = inputs.cleaned.gather(pairs)
    bandwidth = inputs.options.bandwidth or typical_distance(sums[0])
    all_angles = (sums[1:] / bandwidth).astype(np.float32)

    def estimate(batch: slice) -> Estimates:
        ends, draws = places[batch], inputs.frequencies[pairs[batch]] / bandwidth
        designs = conditioning.exhaustive_designs(values, ends, draws, all_angles)
        tied, observed = inputs.tied[pairs[batch]].any(1), inputs.observed(pairs[batch])
        return kernel_estimates(
            ends, tied, designs, inputs.options.ridge, EXHAUSTIVE, inputs.adjusted, observed
        )

    return Tested(pairs, _in_batches(estimate, len(pairs), values.shape[1]))


def tile_count(most: int, samples: int) -> int:
    """For up to `most` pairs. At least half that many exist, so no tile is empty."""
    work = most * max(samples, 400) / TILE_VALUES
    return min(math.ceil(max(work, FEW_TILES * min(work, 1))), max(most // 4, 1))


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
