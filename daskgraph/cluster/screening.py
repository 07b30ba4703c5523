"""Tasks of the linear screen and of the sparse regression on its candidates."""

from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from daskgraph.cluster.blocks import Stored, cut, spectrum_of, stripes
from daskgraph.cluster.stages import Stage
from daskgraph.correlation import sparse
from daskgraph.correlation.ranking import Ranking, Scores, rank_candidates, screen_scores
from daskgraph.correlation.screen import best_neighbors, choose_ridge, screen_factor, screen_tiles
from daskgraph.correlation.shapes import SHAPES, best_shape, strongest_links, trial_shapes
from daskgraph.correlation.spectrum import Spectrum
from daskgraph.tasks import each, task, total

PROBES = 256
CANDIDATES = 16


class Screen(NamedTuple):
    """What the screen chose from the data."""

    shape: str
    spectrum: Spectrum
    ridge: float


def fit_screen(
    blocks: list[Delayed],
    cleaned: Delayed,
    shape: tuple[int, int],
    counts: bool,
    covariates: np.ndarray | None,
) -> tuple[Delayed, list[Delayed]]:
    """The Screen, and the blocks of its factor.

    Count scores and adjusted values keep their shape, since any other would bring sequencing depth
    or the covariates back.
    """
    chosen: str | Delayed = "plain"
    if not counts and covariates is None:
        probe = task(_probe, cleaned, -(-shape[0] // PROBES))
        chosen = task(best_shape, total([task(strongest_links, probe, b) for b in blocks]))
    shaped = each(_reshape, blocks, shape=chosen)
    spectrum = task(Spectrum.given, spectrum_of(shaped, *shape), covariates, cleaned.kept)
    ridge = task(choose_ridge, spectrum)
    factor = each(screen_factor, shaped, spectrum=spectrum, ridge=ridge)
    return task(Screen, chosen, spectrum, ridge), factor


def _probe(cleaned: Stored, stride: int) -> list[np.ndarray]:
    return trial_shapes(cleaned[::stride])


def _reshape(block: np.ndarray, shape: str) -> np.ndarray:
    return SHAPES[shape](block)


def scores_of(stage: Stage, factor: Delayed, shape: tuple[int, int], neighbors: int) -> Delayed:
    """The Scores of the screen alone."""
    return task(
        _scores, stage.tiles(screen_sums, stripes(*shape), factor=factor, neighbors=neighbors)
    )


def screen_sums(rows: slice, factor: Stored, neighbors: int) -> tuple[np.ndarray, np.ndarray]:
    row_sums, column_sums = np.zeros(rows.stop - rows.start), np.zeros(neighbors)
    for columns, tile in screen_tiles(factor, rows, neighbors):
        size = np.abs(tile, out=tile)
        row_sums += size.sum(1)
        column_sums[columns] = size.sum(0)
    return row_sums, column_sums


def _scores(tiles: list[tuple[np.ndarray, np.ndarray]]) -> Scores:
    row_sums, column_sums = zip(*tiles, strict=True)
    rows, columns = np.concatenate(row_sums), np.sum(column_sums, axis=0)
    return screen_scores(rows / len(columns), columns / len(rows))


def ranking_of(
    stage: Stage,
    cleaned: Delayed,
    factor: Delayed,
    screen: Delayed,
    scores: Delayed,
    shape: tuple[int, int],
    neighbors: int,
) -> Delayed:
    """The Ranking."""
    tiles = stage.tiles(
        screen_candidates,
        stripes(*shape),
        cleaned=cleaned,
        factor=factor,
        shape=screen.shape,
        scores=scores,
    )
    chosen, samples = None, task(np.count_nonzero, cleaned.kept)
    for _ in range(sparse.ROUNDS):
        prior = task(sparse.prior_odds, chosen, shape[0], neighbors)
        fits = each(_sparse_round, tiles, prior=prior, samples=samples)
        chosen = task(_chosen, fits)
    return task(_rank, fits, scores, samples)


def screen_candidates(
    rows: slice, cleaned: Stored, factor: Stored, shape: str, scores: Scores
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's candidates, their scores, and the correlations among them all."""
    candidates, values = best_neighbors(rows, factor, scores.neighbor_gain, CANDIDATES)
    nodes = np.arange(rows.start, rows.stop)[:, None]
    sets, parts = np.hstack([nodes, candidates]), cut(len(nodes), len(cleaned.kept))
    grams = np.concatenate([_grams(sets[part], cleaned, shape) for part in parts])
    grams[:, 0, 1:][candidates == nodes] = 0
    grams[:, 1:, 1:] *= (candidates != nodes)[:, None, :] & (candidates != nodes)[:, :, None]
    return candidates, values * scores.node_gain[nodes], grams


def _grams(sets: np.ndarray, cleaned: Stored, shape: str) -> np.ndarray:
    block, places = cleaned.gather(sets)
    block = SHAPES[shape](block)
    return np.array([(chosen := block[row]) @ chosen.T for row in places])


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
