"""One node at a time: location, spread and ties.

Everything here ignores a node's units.
"""

from typing import NamedTuple

import numpy as np

NORMAL_MEDIAN, NORMAL_90 = 0.6744898, 1.6448536
"""The median and the 90th percentile of the size of a standard normal draw."""


class Margins(NamedTuple):
    """A block with each node centred on its median."""

    deviations: np.ndarray
    """NaN where a value is missing."""
    informative: np.ndarray
    """Where a value is present and not the median. A rare gene's spread is that of these."""


def margins(block: np.ndarray) -> Margins:
    deviations = block - quantile(block, 0.5)
    return Margins(deviations, abs(deviations) > 0)


def quantile(block: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """Each row's quantiles, a column for each share, passing over NaN."""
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
    size = quantile(np.where(informative, abs(deviations), np.nan), share)
    return np.where(size > 0, size, 1.0)


def bend(block: np.ndarray) -> np.ndarray:
    """The arcsinh of scaled values, whose tails are logarithmic. From here on float32 will do."""
    return np.arcsinh(block.clip(-1e18, 1e18).astype(np.float32))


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
    starts = run_starts(np.sort(block, axis=1))
    size = block.shape[1]
    return (np.arange(size) - starts).sum(1) > 0.01 * size * (size - 1)


def run_starts(ordered: np.ndarray) -> np.ndarray:
    """For each place of a sorted row, the first place with the same value."""
    changes = np.diff(ordered, axis=1, prepend=np.nan) != 0
    return np.maximum.accumulate(changes * np.arange(ordered.shape[1]), axis=1)
