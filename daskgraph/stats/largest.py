"""The places of each row's largest values, of which none may be NaN."""

import numpy as np

from daskgraph.stats.margins import bands


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """Of up to `count`, from left to right."""
    if count >= values.shape[1]:
        return np.indices(values.shape)[1]
    return np.concatenate([_largest(in_rows(values[rows]), count) for rows in bands(values)])


def best_columns(values: np.ndarray, count: int) -> np.ndarray:
    """The same, largest first."""
    places = largest(values, count)
    order = np.argsort(-np.take_along_axis(values, places, 1), stable=True)
    return np.take_along_axis(places, order, 1)


def in_rows(band: np.ndarray) -> np.ndarray:
    """In C order, by way of a compact copy: a stride of 2,048 would thrash the cache."""
    return band if band.flags.c_contiguous else np.ascontiguousarray(band.copy("K"))


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """A partition of the values is five times as fast as one of their places, which ties need."""
    least = np.partition(values, -count)[:, -count, None]
    rows, columns = np.divmod(np.flatnonzero(values >= least), values.shape[1])
    places, tied = np.empty((len(values), count), int), np.bincount(rows) > count
    places[~tied] = columns[~tied[rows]].reshape(-1, count)
    places[tied] = np.sort(np.argpartition(values[tied], -count)[:, -count:])
    return places
