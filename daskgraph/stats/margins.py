"""One node at a time: location, spread and ties.

Everything here ignores a node's units.
"""

import math
from typing import NamedTuple

import numpy as np

NORMAL_MEDIAN, NORMAL_90 = 0.6744898, 1.6448536
"""The median and the 90th percentile of the size of a standard normal draw."""
CACHED_VALUES = 2**17
"""Worked at once, where a formula has many steps."""


class Margins(NamedTuple):
    """A block with each node centred on its median."""

    deviations: np.ndarray
    """NaN where a value is missing."""
    informative: np.ndarray
    """Where a value is present and not the median. A rare gene's spread is that of these."""


def margins(block: np.ndarray) -> Margins:
    deviations = block - quantile(block, 0.5)
    return Margins(deviations, abs(deviations) > 0)


def bands(block: np.ndarray) -> list[slice]:
    """The rows, so many at a time as stay in cache."""
    height = max(CACHED_VALUES // max(math.prod(block.shape[1:]), 1), 1)
    return [slice(start, start + height) for start in range(0, max(len(block), 1), height)]


def quantile(block: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """Each row's quantiles, a column for each share, passing over NaN."""
    return np.concatenate([_quantile(block[rows], share) for rows in bands(block)])


def _quantile(block: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    ordered = np.sort(block, axis=1)
    position = share * np.maximum((~np.isnan(block)).sum(1, keepdims=True) - 1, 0)
    low, high = (
        np.take_along_axis(ordered, f(position).astype(int), 1) for f in (np.floor, np.ceil)
    )
    return low + (high - low) * (position % 1).astype(block.dtype)


def spread(
    deviations: np.ndarray, informative: np.ndarray, share: float | np.ndarray
) -> np.ndarray:
    """Each row's quantile of the size of its informative deviations; 1 where it has none."""
    sizes = (np.where(informative[k], abs(deviations[k]), np.nan) for k in bands(deviations))
    size = np.concatenate([_quantile(band, share) for band in sizes])
    return np.where(size > 0, size, 1.0)


def bend(block: np.ndarray, knee: np.ndarray) -> np.ndarray:
    """The arcsinh of values over `knee`: its tails are logarithmic, so float32 will do."""
    with np.errstate(over="ignore"):
        scaled = np.divide(block, knee, out=np.empty_like(block, np.float32), casting="same_kind")
    return np.arcsinh(scaled.clip(-1e18, 1e18, out=scaled), out=scaled)


def without_gaps(block: np.ndarray, fill: float = 0.0) -> np.ndarray:
    """In place, and quicker than `np.nan_to_num`."""
    block[np.isnan(block)] = fill
    return block


def rescaled(block: np.ndarray) -> np.ndarray:
    """Each row times the power of two that brings it within 1, so that its squares are in range."""
    return np.ldexp(block, -np.frexp(np.fmax.reduce(abs(block), axis=1, keepdims=True))[1])


def normalise(block: np.ndarray) -> np.ndarray:
    """Rows of mean 0 and length 1, whose products are correlations. A constant row becomes 0."""
    centred = block - block[:, :1]
    centred -= centred.mean(1, keepdims=True)
    length = np.sqrt(np.vecdot(centred, centred))[:, None]
    centred /= np.where(length > 0, length, np.inf)
    return centred


def fill_gaps(block: np.ndarray) -> np.ndarray:
    """Put each row's mean where a value is missing."""
    gaps = np.isnan(block)
    return np.where(gaps, np.nanmean(block, 1, keepdims=True), block) if gaps.any() else block


def is_tied(block: np.ndarray) -> np.ndarray:
    """Whether over 2% of a row's pairs of values are equal. Qn and the M-scale need fewer."""
    return np.concatenate([_is_tied(np.sort(block[rows], axis=1)) for rows in bands(block)])


def _is_tied(ordered: np.ndarray) -> np.ndarray:
    size = ordered.shape[1]
    tied = (ordered[:, 1:] == ordered[:, :-1]).any(1)
    tied[tied] = (np.arange(size) - _run_starts(ordered[tied])).sum(1) > 0.01 * size * (size - 1)
    return tied


def _run_starts(ordered: np.ndarray) -> np.ndarray:
    """For each place of a sorted row, the first place with the same value."""
    changes = np.diff(ordered, axis=1, prepend=np.nan) != 0
    return np.maximum.accumulate(changes * np.arange(ordered.shape[1]), axis=1)
