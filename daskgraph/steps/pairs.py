"""Test the best pairs, in tiles that read the nodes they need from zarr."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from daskgraph.options import LearnOptions
from daskgraph.robust.fourier import frequencies
from daskgraph.robust.residuals import Designs
from daskgraph.runtime.runner import Runner, constant
from daskgraph.stats import conditioning, kernel
from daskgraph.stats.cleaning import TRUSTED
from daskgraph.stats.conditioning import ABSENT, Confounders
from daskgraph.stats.ranking import Ranking
from daskgraph.stats.significance import (
    confounding,
    inflated_t_test,
    pooled_p_values,
    q_values,
    related_share,
    tail_inflation,
)
from daskgraph.steps.covariance import Covariance, Spectrum
from daskgraph.steps.normalise import Normalised
from daskgraph.steps.standardise import Standardised

TILE_VALUES = 2**22
"""Pairs x samples in a tile: a second or two of work."""
FEW_TILES = 8
"""A small run has about so many, to share among the cores."""
BATCH_VALUES = 2**15
"""Pairs x samples worked at once, to stay in cache."""
BATCH_PAIRS = 512
"""The same for the work that reads only the correlations."""


class Tested(NamedTuple):
    """One entry for each pair."""

    pairs: np.ndarray
    """Rows (target, partner)."""
    estimate: np.ndarray
    p_value: np.ndarray
    q_value: np.ndarray
    given: np.ndarray | None = None
    """The nodes that entered linearly and then those that entered curved, padded with ABSENT."""
    curvature: float = 0.0


class Nodes(NamedTuple):
    """What the tiles need to know of each node."""

    candidates: np.ndarray
    standing: np.ndarray
    hidden: float
    tied: np.ndarray
    rare: np.ndarray
    """At its least in most samples, which leaves a kernel or a robust fit nothing to add."""
    skewness: np.ndarray
    present: np.ndarray
    """The share of its values that are no gaps."""
    frequencies: np.ndarray
    confounders: Confounders
    neighbors: int
    degrees: float
    depth_inflation: float
    """Deep cells have the most counts of both ends, which widens the null of sparse genes."""
    options: LearnOptions


def test_pairs(
    runner: Runner,
    data: Normalised,
    values: Standardised,
    tied: np.ndarray,
    covariance: Covariance,
    spectrum: Spectrum,
    ranking: Ranking,
    neighbors: int,
    options: LearnOptions,
) -> Tested:
    nodes, samples = values.lazy.shape
    count = conditioning.partners_per_node(nodes, neighbors, data.is_sparse)
    candidates = ranking.candidates[:, : max(count, conditioning.ON_OFFER)]
    tests = conditioning.pairs_to_test(candidates, count, neighbors)
    (blocks,) = runner.keep(
        "pairs", blocks=covariance.blocks(np.column_stack([np.arange(nodes), candidates]))
    )
    chosen = data.subsample(kernel.MOST_SAMPLES, values.weight >= min(TRUSTED, values.weight.max()))
    (rows,) = runner.keep("pairs", subsample=values.of_samples(chosen).rechunk((256, -1)))
    confounders = Confounders.of(spectrum.factors)
    scores = (
        runner.compute(confounders.broad_loadings().T @ rows.lazy)
        if confounders.broad
        else np.empty((0, len(chosen)), np.float32)
    )
    factors = np.ones(samples) if data.depth is None else data.depth.factors
    about = Nodes(
        candidates,
        ranking.standing[:, :count],
        ranking.hidden,
        tied,
        data.survey["detected"].to_numpy() < samples / 2,
        values.skewness,
        1 - data.survey["gaps"].to_numpy() / samples,
        frequencies(
            data.survey.indexes["node"],
            kernel.frequency_count(options.features, len(chosen)),
            options.seed,
        ),
        confounders,
        neighbors,
        values.degrees,
        values.weight @ factors**2 * values.weight.sum() / (values.weight @ factors) ** 2,
        options,
    )
    share = (
        min(values.weight[chosen].sum() / values.weight.sum(), 1)
        if len(chosen) == kernel.MOST_SAMPLES
        else 1.0
    )
    lazy = da.from_array(
        tests, (tile_size(len(tests), len(chosen) * np.mean(~about.rare)), -1), name=False
    )
    width = 6 + conditioning.FORCED + conditioning.CHOSEN + 2 * kernel.CURVED_PER_END
    tiles = lazy.map_blocks(
        pair_tile, blocks.source, rows.source, constant(scores), constant(about), share,
        chunks=(lazy.chunks[0], (width,)), meta=np.empty((0, 0)),
    )  # fmt: skip
    table = runner.compute(runner.keep("pairs", tests=tiles)[0].lazy)

    # A pair that was tested from both ends stands by the weaker.
    table = table[np.argsort(-np.nan_to_num(table[:, 3], nan=2), stable=True)]
    pairs = table[:, :2].astype(int)
    table = table[np.unique(pairs.max(1) * nodes + pairs.min(1), return_index=True)[1]]
    estimate, direct, plain, curvature = table[:, 2:6].T
    pooled = pooled_p_values(direct, plain, related_share(spectrum.eigenvalues))
    q = np.maximum(q_values(pooled, conditioning.pair_count(nodes, neighbors)), direct)
    pairs, given = table[:, :2].astype(int), table[:, 6:].astype(int)
    return Tested(pairs, estimate, direct, q, given, float(curvature.mean()))


def tile_size(pairs: int, samples: float) -> int:
    """A fit's own factorisations cost as much as 400 samples."""
    return max(min(int(TILE_VALUES / max(samples, 400)), math.ceil(pairs / FEW_TILES)), 64)


def batches(pairs: np.ndarray, samples: int) -> list[np.ndarray]:
    return (
        np.array_split(pairs, math.ceil(len(pairs) * samples / BATCH_VALUES)) if len(pairs) else []
    )


def pair_tile(
    tests: np.ndarray, blocks: Any, subsample: Any, scores: np.ndarray, nodes: Nodes, share: float
) -> np.ndarray:
    """A row for each test: its ends, estimate, two p-values and curvature, and what was given.

    The `subsample` holds this `share` of the samples, and `scores` are their broad factors.
    """
    own = blocks[(first := tests[0, 0]) : tests[-1, 0] + 1]
    parts = np.array_split(tests, math.ceil(len(tests) / BATCH_PAIRS))
    pairs, plain, given, linear, excess = map(
        np.concatenate, zip(*(_linear(part, own, first, nodes) for part in parts), strict=True)
    )
    fitted = np.flatnonzero(~nodes.rare[pairs].any(1))
    curved = np.full((len(pairs), 2 * kernel.CURVED_PER_END), ABSENT)
    inputs = kernel.curved_inputs(pairs[fitted], nodes.candidates[pairs[fitted]])
    curved[fitted, : inputs.shape[1]] = inputs

    tails = nodes.depth_inflation * tail_inflation(plain, nodes.skewness[pairs].prod(1))
    estimate, partial, plain_tails = linear.copy(), linear.copy(), tails.copy()
    used, curvature = (given != ABSENT).sum(1) + float(nodes.confounders.broad), 0 * plain
    for batch, ends, designs in _designs(
        fitted, pairs, given, curved, subsample, scores, nodes, share
    ):
        tied = nodes.tied[pairs[batch]].any(1)
        fits = kernel.fit_pairs(ends, tied, designs, nodes.options.ridge, kernel.LOCAL)
        # A fit can absorb a tied node's few values that stand out, so those count as before it.
        tails[batch] = np.maximum(fits.partial[1], tied * fits.plain[1])
        plain_tails[batch], used[batch], curvature[batch] = fits.plain[1], fits.used, fits.curvature
        if share == 1:
            estimate[batch], partial[batch] = fits.estimate, fits.partial[0]
            plain[batch] = fits.plain[0]
        else:
            same, variance = kernel.beyond_linear(fits, ends, designs)
            estimate[batch] = (linear[batch] + fits.estimate - same).clip(-1, 1)
            partial[batch] = (linear[batch] + fits.partial[0] - same).clip(-1, 1)
            tails[batch] += variance * (1 / share - 1)

    gaps = 1 / nodes.present[pairs].prod(1)  # A gap was filled in, partly from the other end.
    hidden = confounding(excess, nodes.standing[tests[:, 0], tests[:, 1]], nodes.hidden)
    direct = inflated_t_test(partial, gaps * tails + hidden, nodes.degrees, used)
    direct[np.isnan(estimate)] = np.nan
    unconditional = inflated_t_test(plain, gaps * plain_tails, nodes.degrees, 0)
    return np.column_stack([pairs, estimate, direct, unconditional, curvature, given, curved])


def _linear(
    tests: np.ndarray, blocks: np.ndarray, first: int, nodes: Nodes
) -> tuple[np.ndarray, ...]:
    """The pairs, their plain correlations, and what `condition` gives, with nodes for places.

    `blocks` are those of the targets from the `first` on.
    """
    (targets, ranks), offered = tests.T, min(conditioning.ON_OFFER, nodes.candidates.shape[1])
    places = np.column_stack(
        [0 * ranks, ranks + 1, np.tile(np.arange(offered) + 1, (len(ranks), 1))]
    )
    sets = np.take_along_axis(np.column_stack([targets, nodes.candidates[targets]]), places, 1)
    among = blocks[targets[:, None, None] - first, places[:, :, None], places[:, None]]
    is_end = (sets == sets[:, :1]) | (sets == sets[:, 1:2])
    among *= (usable := ~is_end | (np.arange(sets.shape[1]) < 2))[:, None] & usable[:, :, None]
    given, *rest = conditioning.condition(
        sets, among, ranks, nodes.confounders, nodes.neighbors, nodes.degrees
    )
    given = np.where(given == ABSENT, ABSENT, np.take_along_axis(sets, given, 1))
    return sets[:, :2], among[:, 0, 1].astype(np.float64).clip(-1, 1), given, *rest


def _designs(
    fitted: np.ndarray,
    pairs: np.ndarray,
    given: np.ndarray,
    curved: np.ndarray,
    subsample: Any,
    scores: np.ndarray,
    nodes: Nodes,
    share: float,
) -> Iterator[tuple[np.ndarray, np.ndarray, Designs]]:
    """Batches of the places `fitted`, each with its ends' rows in its designs, and those."""
    if not len(fitted):
        return
    members = np.hstack([pairs, given, curved])
    needed = np.unique(members[fitted].clip(0))
    values = np.ascontiguousarray(subsample[needed, :])
    lengths = np.sqrt(np.vecdot(values, values))
    values /= np.where(lengths > 0, lengths, 1)[:, None]
    local = np.where(members == ABSENT, ABSENT, needed.searchsorted(members))
    for batch in batches(fitted, subsample.shape[1]):
        ends, linear_inputs, curved_inputs = np.split(local[batch], [2, 2 + given.shape[1]], axis=1)
        loadings = nodes.confounders.broad_loadings()[pairs[batch]]
        own = nodes.confounders.own_factors(pairs[batch, 1])
        weights, removed = (x.astype(np.float32) for x in conditioning.given_factors(own, loadings))
        common = weights @ scores - (removed * lengths[ends][:, None]) @ values[ends]
        designs = kernel.local_designs(
            values, linear_inputs, common / math.sqrt(share), curved_inputs,
            nodes.frequencies[curved[batch]], nodes.options.bandwidth,
        )  # fmt: skip
        yield batch, ends, designs
