"""The places of each row's largest values, of which none may be NaN."""

from collections.abc import Callable

import numpy as np

from daskgraph.stats.margins import bands


def largest(
    values: np.ndarray, count: int, key: Callable[..., np.ndarray] = np.asarray
) -> np.ndarray:
    """Of up to `count`, from left to right. `key` gives what is compared of some rows."""
    if count >= values.shape[1]:
        return np.indices(values.shape)[1]
    places = np.empty((len(values), count), int)
    for rows in bands(values):
        places[rows] = np.argpartition(key(in_rows(values[rows])), -count)[:, -count:]
    return np.sort(places)


def best_columns(values: np.ndarray, count: int) -> np.ndarray:
    """The same, largest first."""
    places = largest(values, count)
    order = np.argsort(-np.take_along_axis(values, places, 1), stable=True)
    return np.take_along_axis(places, order, 1)


def in_rows(band: np.ndarray) -> np.ndarray:
    """In C order, by way of a compact copy: a stride of 2,048 would thrash the cache."""
    return band if band.flags.c_contiguous else np.ascontiguousarray(band.copy("K"))
