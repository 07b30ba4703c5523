"""The linear screen: shrinkage partial correlation of every pair, as a tiled matrix product."""

import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from daskgraph.stats.spectrum import Spectrum


class Rows(Protocol):
    """A matrix that gives its rows on request, from memory or from disk."""

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


def choose_ridge(spectrum: Spectrum) -> float:
    """What the screen adds to the correlation matrix's diagonal: more, the noisier the matrix.

    Ranking edges wants far more shrinkage than estimating them does, but hardly any once the
    samples far outnumber the nodes.
    """
    return min(10 * math.sqrt(spectrum.noise_share()), 20 * spectrum.nodes / len(spectrum.vectors))


def screen_factor(block: np.ndarray, spectrum: Spectrum, ridge: float) -> np.ndarray:
    """Rows whose products are the partial correlations under correlation matrix + ridge I.

    By Woodbury's identity its inverse is (I - B B') / ridge, with B = Z (Z'Z + ridge I)^-1/2.
    """
    whitened = spectrum.filter(block, ridge, 0.5)
    return whitened / np.sqrt(1 - np.vecdot(whitened, whitened))[:, None]


def screen_tiles(factor: Rows, rows: slice, neighbors: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Some rows' products with each run of the first `neighbors` rows; 0 with themselves."""
    block = factor[rows]
    width = max(len(block), 256)
    for start in range(0, neighbors, width):
        columns = slice(start, min(start + width, neighbors))
        tile = block @ factor[columns].T
        tile[_own(rows, columns)] = 0
        yield columns, tile


def _own(rows: slice, columns: slice) -> tuple[np.ndarray, np.ndarray]:
    nodes = np.arange(max(rows.start, columns.start), min(rows.stop, columns.stop))
    return nodes - rows.start, nodes - columns.start


def screen_sums(rows: slice, factor: Rows, neighbors: int) -> tuple[np.ndarray, np.ndarray]:
    """The sizes of some rows' products with earlier neighbours, which has each pair once.

    Gives their sum in each row; and in each column, that over all rows and over the neighbours'.
    """
    across, down = np.zeros(rows.stop - rows.start), np.zeros((2, neighbors))
    for columns, tile in screen_tiles(factor, rows, min(rows.stop, neighbors)):
        size = np.abs(tile, out=tile)
        if columns.stop > rows.start:
            size = np.tril(size, rows.start - columns.start)
        across += size.sum(1)
        mutual, others = (part.sum(0) for part in np.split(size, [max(neighbors - rows.start, 0)]))
        down[:, columns] = mutual + others, mutual
    return across, down


def mean_sizes(sums: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Of the products in each row and in each column, from the `screen_sums` of all rows."""
    rows = np.concatenate([across for across, _ in sums])
    later, later_neighbors = np.sum([down for _, down in sums], axis=0)
    columns = rows[: len(later)] + later
    rows[: len(later)] += later_neighbors
    return rows / len(columns), columns / len(rows)


def best_neighbors(
    rows: slice, factor: Rows, gain: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `count` best neighbours by gain x |product|, best first, and those values.

    A node is its own neighbour only when there are too few others, and then comes last.
    """
    found, values = [], []
    for columns, tile in screen_tiles(factor, rows, len(gain)):
        np.abs(tile, out=tile)
        tile *= gain[columns].astype(tile.dtype)
        tile[_own(rows, columns)] = -1
        places = best_columns(tile, count)
        found.append(places + columns.start)
        values.append(np.take_along_axis(tile, places, 1))
    places = best_columns(np.hstack(values), count)
    best, sizes = (np.take_along_axis(np.hstack(parts), places, 1) for parts in (found, values))
    return best, np.maximum(sizes, 0)


def as_places(columns: np.ndarray) -> np.ndarray:
    """Each row's list of columns, as rows (row, column)."""
    return np.column_stack([np.indices(columns.shape)[0].ravel(), columns.ravel()])


def best_columns(values: np.ndarray, count: int) -> np.ndarray:
    """The places of each row's `count` largest values, largest first."""
    if count >= values.shape[1]:
        return np.argsort(-values, axis=1, kind="stable")
    best = np.sort(np.argpartition(values, -count, axis=1)[:, -count:], axis=1)
    return np.take_along_axis(best, best_columns(np.take_along_axis(values, best, 1), count), 1)
