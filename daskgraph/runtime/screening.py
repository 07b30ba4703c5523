"""Tasks of the linear screen and of the sparse regression on its candidates."""

from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from daskgraph.robust.algebra import lower_gram
from daskgraph.runtime.blocks import Stored, cut, store, stripes
from daskgraph.runtime.predictors import predictor_of
from daskgraph.runtime.spectra import spectrum_of
from daskgraph.runtime.stages import Stage
from daskgraph.stats import sparse
from daskgraph.stats.prediction import Predictor
from daskgraph.stats.ranking import Ranking, Scores, rank_candidates, screen_scores
from daskgraph.stats.screen import (
    best_neighbors,
    choose_ridge,
    mean_sizes,
    screen_factor,
    screen_sums,
)
from daskgraph.stats.shapes import SHAPES, best_shape, strongest_links, trial_shapes
from daskgraph.stats.significance import related_pairs
from daskgraph.stats.spectrum import Spectrum
from daskgraph.tasks import each, task, total

PROBES = 256
CANDIDATES = 16


class Screen(NamedTuple):
    """What the screen chose from the data, and the arrays that its tiles read."""

    shape: str
    shaped: Stored
    ridge: float
    factor: Stored
    related: float
    """About how many pairs are correlated at all."""
    predictor: Predictor | None
    """Only if pairs will be tested given it."""


def fit_screen(
    stage: Stage,
    blocks: list[Delayed],
    cleaned: Delayed,
    shape: tuple[int, int],
    counts: bool,
    covariates: np.ndarray | None,
    predicts: bool,
) -> Delayed:
    """The Screen of `blocks`, which are stored as `cleaned`.

    Count scores and adjusted values keep their shape, since any other would bring sequencing depth
    or the covariates back.
    """
    chosen: str | Delayed = "plain"
    shaped, kept = cleaned, cleaned.kept
    if not counts and covariates is None:
        probe = task(_probe, cleaned, -(-shape[0] // PROBES))
        chosen = task(best_shape, total([task(strongest_links, probe, b) for b in blocks]))
        blocks = each(_reshape, blocks, shape=chosen)
        shaped = store(blocks, kept, stage.array("shaped"), shape, "f4")
    spectrum = task(Spectrum.given, spectrum_of(blocks, *shape), covariates, kept)
    ridge = task(choose_ridge, spectrum)
    rows = each(screen_factor, blocks, spectrum=spectrum, ridge=ridge)
    factor = store(rows, kept, stage.array("factor"), shape, "f4")
    predictor = predictor_of(blocks, shape, spectrum, ridge) if predicts else None
    return task(Screen, chosen, shaped, ridge, factor, task(related_pairs, spectrum), predictor)


def _probe(cleaned: Stored, stride: int) -> list[np.ndarray]:
    return trial_shapes(cleaned.read(slice(None, None, stride)))


def _reshape(block: np.ndarray, shape: str) -> np.ndarray:
    return SHAPES[shape](block)


def scores_of(stage: Stage, screen: Delayed, shape: tuple[int, int], neighbors: int) -> Delayed:
    """The Scores of the screen alone."""
    tiles = stage.tiles(screen_sums, stripes(*shape), factor=screen.factor, neighbors=neighbors)
    return task(_scores, tiles)


def _scores(tiles: list[tuple[np.ndarray, np.ndarray]]) -> Scores:
    return screen_scores(*mean_sizes(tiles))


def ranking_of(
    stage: Stage, screen: Delayed, scores: Delayed, shape: tuple[int, int], neighbors: int
) -> Delayed:
    """The Ranking."""
    arrays = {"shaped": screen.shaped, "factor": screen.factor}
    tiles = stage.tiles(screen_candidates, stripes(*shape), **arrays, scores=scores)
    chosen, samples = None, task(np.count_nonzero, arrays["factor"].kept)
    for _ in range(sparse.ROUNDS):
        prior = task(sparse.prior_odds, chosen, shape[0], neighbors)
        fits = each(_sparse_round, tiles, prior=prior, samples=samples)
        chosen = task(_chosen, fits)
    return task(_rank, fits, scores, samples)


def screen_candidates(
    rows: slice, shaped: Stored, factor: Stored, scores: Scores
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's candidates, their scores, and the correlations among them all."""
    candidates, values = best_neighbors(rows, factor, scores.neighbor_gain, CANDIDATES)
    nodes = np.arange(rows.start, rows.stop)[:, None]
    sets, parts = np.hstack([nodes, candidates]), cut(len(nodes), len(shaped.kept))
    lower = np.concatenate([_grams(sets[part], shaped) for part in parts])
    grams = np.tril(lower) + np.tril(lower, -1).swapaxes(1, 2)
    grams[:, 0, 1:][candidates == nodes] = 0
    grams[:, 1:, 1:] *= (candidates != nodes)[:, None, :] & (candidates != nodes)[:, :, None]
    return candidates, values * scores.node_gain[nodes], grams


def _grams(sets: np.ndarray, shaped: Stored) -> np.ndarray:
    block, places = shaped.gather(sets)
    return np.array([lower_gram(block[row]) for row in places])


def _sparse_round(
    tile: tuple[np.ndarray, ...], prior: np.ndarray, samples: int
) -> tuple[np.ndarray, ...]:
    """The candidates, their scores and coefficients, and how often each neighbour was chosen."""
    candidates, values, grams = tile
    return candidates, values, *sparse.sparse_round(candidates, grams, prior, samples)


def _chosen(fits: list[tuple[np.ndarray, ...]]) -> np.ndarray:
    return np.sum([fit[-1] for fit in fits], axis=0)


def _rank(fits: list[tuple[np.ndarray, ...]], scores: Scores, samples: int) -> Ranking:
    candidates, values, coefficients, _ = map(np.concatenate, zip(*fits, strict=True))
    return rank_candidates(scores, candidates, values, coefficients, int(samples))
