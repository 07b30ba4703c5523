"""The methods that estimate every pair, given all other nodes."""

import math
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask import delayed

from daskgraph.errors import warn_unless_converged
from daskgraph.options import LearnOptions
from daskgraph.robust.fourier import frequencies
from daskgraph.robust.residuals import Designs
from daskgraph.robust.ridge import Tuning
from daskgraph.runtime.runner import Runner, constant
from daskgraph.stats import baselines, kernel
from daskgraph.stats.cleaning import TRUSTED
from daskgraph.stats.conditioning import all_pairs
from daskgraph.stats.covariates import adjusted, span_of
from daskgraph.stats.cross_validation import cross_validated_ridge
from daskgraph.stats.margins import is_tied, normalise
from daskgraph.stats.significance import inflated_t_test, q_values, t_test
from daskgraph.steps.normalise import Normalised
from daskgraph.steps.pairs import Tested, batches, tile_size
from daskgraph.steps.standardise import Standardised

QN_ROWS = 64
"""Of a task of pairwise Qn correlations: about a second at the limit of 1,000 nodes."""
RIDGE_NODES = 8
"""Of a task of cross-validation: about a second at 5,000 samples."""


class Everything(NamedTuple):
    """What a fit on all other nodes needs, beside the values of its own ends."""

    frequencies: np.ndarray
    """Nodes x m, over the bandwidth."""
    angles: np.ndarray
    """m x samples, summed over all nodes."""
    tied: np.ndarray
    present: np.ndarray
    """The share of each node's values that are no gaps."""
    degrees: float
    tuning: Tuning

    def designs(self, values: np.ndarray, local: np.ndarray, ends: np.ndarray) -> Designs:
        """The nodes `ends` are the rows `local` of `values`."""
        return kernel.exhaustive_designs(values, local, self.frequencies[ends], self.angles)


def exhaustive(
    runner: Runner,
    data: Normalised,
    values: Standardised,
    tied: np.ndarray,
    neighbors: int,
    options: LearnOptions,
) -> Tested:
    """The kernel estimate, on Fourier features of all nodes but the pair.

    `published` differs in its constants, and in a ridge that is cross-validated for each node.
    """
    is_published = options.method == "published"
    samples = np.flatnonzero(values.weight >= min(TRUSTED, values.weight.max()))
    # A sample that is shrunk by its weight leaves the curve that the others follow.
    whole = values.of_samples(samples) / np.sqrt(values.weight[samples], dtype=np.float32)
    whole = whole.rechunk((256, -1)).map_blocks(normalise, meta=np.empty((0, 0), np.float32))
    (rows,) = runner.keep("pairs", values=whole)
    count = kernel.frequency_count(options.features, len(samples), kernel.EXHAUSTIVE_FEATURES)
    draws = frequencies(data.survey.indexes["node"], count, options.seed)
    scaled = rows.lazy.astype(np.float64) * math.sqrt(len(samples))
    squares, angles = runner.compute((scaled**2).sum(0), draws.T @ scaled)
    usual = kernel.PUBLISHED_BANDWIDTH if is_published else kernel.typical_distance(squares)
    bandwidth = options.bandwidth or usual
    everything = Everything(
        draws / bandwidth,
        (angles / bandwidth).astype(np.float32),
        tied,
        1 - data.survey["gaps"].to_numpy() / len(values.weight),
        values.degrees,
        kernel.PUBLISHED if is_published else kernel.EXHAUSTIVE,
    )
    about = rows.source, constant(everything)

    ridges = None if options.ridge is None else np.full(len(draws), options.ridge)
    if is_published and ridges is None:
        nodes = da.arange(len(draws), chunks=RIDGE_NODES)
        tiles = nodes.map_blocks(ridge_tile, *about, options.seed, meta=np.empty(0))
        ridges = runner.compute(runner.keep("pairs", ridges=tiles)[0].lazy)

    pairs = all_pairs(len(draws), neighbors)
    lazy = da.from_array(pairs, (tile_size(len(pairs), 2 * len(samples)), -1), name=False)
    tiles = lazy.map_blocks(exhaustive_tile, *about, constant(ridges), meta=np.empty((0, 0)))
    estimate, p_value = runner.compute(runner.keep("pairs", tests=tiles)[0].lazy).T
    return Tested(pairs, estimate, p_value, q_values(p_value, len(pairs)))


def ridge_tile(nodes: np.ndarray, source: Any, about: Everything, seed: int) -> np.ndarray:
    """Each node's ridge, from its fit on all the others. Once for each pair would cost 55-fold."""
    values, ridges = np.array(source[nodes, :], order="C"), np.empty(len(nodes))
    for row, node in enumerate(nodes):
        (angles,) = about.designs(values, np.array([[row]]), np.array([[node]])).angles
        y = values[row] * math.sqrt(values.shape[1])
        ridges[row] = cross_validated_ridge(y, angles, about.tied[node], seed)
    return ridges


def exhaustive_tile(
    pairs: np.ndarray, source: Any, about: Everything, ridges: np.ndarray | None
) -> np.ndarray:
    """Each pair's estimate and p-value."""
    needed, local = np.unique(pairs, return_inverse=True)
    values, found = np.array(source[needed, :], order="C"), np.empty(pairs.shape)
    for batch in batches(np.arange(len(pairs)), values.shape[1]):
        ends = pairs[batch]
        designs, tied = about.designs(values, local[batch], ends), about.tied[ends].any(1)
        ridge = None if ridges is None else ridges[ends]
        fits = kernel.fit_pairs(local[batch], tied, designs, ridge, about.tuning)
        tails = np.maximum(fits.partial[1], tied * fits.plain[1]) / about.present[ends].prod(1)
        p_value = inflated_t_test(fits.partial[0], tails, about.degrees, fits.used)
        found[batch] = np.column_stack([fits.estimate, p_value + 0 * fits.estimate])
    return found


def classical(runner: Runner, data: Normalised, neighbors: int) -> Tested:
    """Dense by nature: one task holds the whole matrix, in float64."""
    copies, nodes = data.survey["copies"].to_numpy(), len(data.order)
    samples = copies.sum() ** 2 // (copies @ copies)  # Kish's effective sample size.
    values = delayed(adjusted)(data.raw(), _basis(data), False)
    matrix = runner.compute(delayed(baselines.classical)(values), stage="pairs")
    estimate = matrix[tuple((pairs := all_pairs(nodes, neighbors)).T)]
    p_value = t_test(estimate, max(samples - nodes - data.covariates.shape[1], 1))
    return Tested(pairs, estimate, p_value, q_values(p_value, len(pairs)))


def glasso(
    runner: Runner, data: Normalised, neighbors: int, options: LearnOptions
) -> tuple[Tested, dict[str, Any]]:
    """Also gives the penalty, and whether the solver converged."""
    raw, nodes = data.raw(), len(data.order)
    values = runner.share(delayed(adjusted)(data.dense(raw), _basis(data), True))
    masks = baselines.fold_samples(raw.shape[1], options.seed)[: 1 if options.alpha else None]
    chunks = da.core.normalize_chunks((1, QN_ROWS, nodes), (len(masks), nodes, nodes))
    about = values, delayed(is_tied)(raw), constant(masks)
    lower = da.map_blocks(_qn_rows, *about, chunks=chunks, meta=np.empty((0, 0, 0)))
    everything, *folds = (
        delayed(_mirrored)(part) for part in runner.keep("pairs", qn=lower)[0].lazy
    )
    alpha = options.alpha
    if alpha is None:
        alphas = runner.compute(delayed(baselines.penalty_grid)(everything))
        losses = map(
            delayed(baselines.held_out_losses), folds[::2], folds[1::2], [alphas] * 5, strict=True
        )
        alpha = float(alphas[np.argmin(np.sum(runner.compute(*losses, stage="pairs"), axis=0))])
    precision = runner.compute(delayed(baselines.graphical_lasso)(everything, alpha))
    warn_unless_converged(precision.converged, "The graphical lasso")
    pairs = all_pairs(nodes, neighbors)
    estimate = baselines.partial_correlations(precision.sparse)[tuple(pairs.T)]
    none = np.full(len(pairs), np.nan)
    return Tested(pairs, estimate, none, none), {"alpha": alpha, "converged": precision.converged}


def _basis(data: Normalised) -> np.ndarray | None:
    return span_of(data.covariates) if data.covariates.size else None


def _qn_rows(
    values: np.ndarray, tied: np.ndarray, masks: list[np.ndarray], block_info: Any
) -> np.ndarray:
    """Some rows of the lower triangle of one fold's correlations."""
    (fold, _), (start, stop), _ = block_info[None]["array-location"]
    some = values[:stop, masks[fold]]
    rows = baselines.pairwise_correlations(some[start:], some, tied[:stop])
    return np.pad(rows, ((0, 0), (0, len(values) - stop)))[None]


def _mirrored(rows: np.ndarray) -> np.ndarray:
    lower = np.tril(rows, -1)
    return baselines.nearest_correlation(np.nan_to_num(lower + lower.T) + np.eye(len(rows)))
