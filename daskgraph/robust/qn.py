"""Rousseeuw and Croux's Qn scale, exact, and the correlation built on it."""

import math

import numpy as np

from daskgraph.robust.compiling import inlined, kernel

NORMAL_CONSISTENCY = 2.21914


def qn(values: np.ndarray) -> np.ndarray:
    """Qn along the last axis of finite values, with no finite-sample factor. O(T log T) a row."""
    rows = np.sort(np.asarray(values, np.float64).reshape(-1, values.shape[-1]))
    return NORMAL_CONSISTENCY * _quartile_gaps(np.ascontiguousarray(rows)).reshape(
        values.shape[:-1]
    )


def qn_correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Karanikolas and Giannakis's eq. 7 along the last axis; NaN where either Qn is 0."""
    return unit_correlation(in_qn_units(a), in_qn_units(b))


def in_qn_units(values: np.ndarray) -> np.ndarray:
    """Each row over its Qn; 0 where that is 0."""
    scale = qn(values)[..., None]
    return values / np.where(scale > 0, scale, np.inf)


def unit_correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The same of rows that are in Qn units already."""
    plus, minus = qn(a + b) ** 2, qn(a - b) ** 2
    defined = a.any(-1) & b.any(-1) & (plus + minus > 0)
    return (plus - minus) / np.where(defined, plus + minus, np.nan)


@kernel
def _quartile_gaps(rows: np.ndarray) -> np.ndarray:
    half = rows.shape[1] // 2 + 1
    gaps = np.empty(len(rows))
    for row in range(len(rows)):
        gaps[row] = _ranked_gap(rows[row], half * (half - 1) // 2)
    return gaps


@inlined
def _ranked_gap(x: np.ndarray, rank: int) -> float:
    """The rank-th smallest x[j] - x[i], j > i, of a sorted vector.

    Row i's remaining candidates are the j in first[i]..last[i] - 1. Guesses narrow them until
    few are left. The count under a guess is nearly proportional to it, so three usually do.
    """
    size = len(x)
    cuts = np.empty((3, size + 1), np.int64)
    first, last, cut = cuts[0], cuts[1], cuts[2]
    for i in range(size):
        first[i], last[i] = i + 1, size
    below, within = 0, size * (size - 1) // 2
    low, high = 0.0, x[-1] - x[0]
    guess = (x[3 * size // 4] - x[size // 4]) / 3
    steps = 0
    while within - below > size and low < high:
        if not low <= guess < high or (steps > 5 and steps % 2):
            middle = low + (high - low) / 2
            guess = middle if middle < high else low
        count = _count_gaps(x, guess, cut)
        if count >= rank:
            last, cut, within, high = cut, last, count, guess
        else:
            first, cut, below, low = cut, first, count, guess
        if steps > 3:  # Tied gaps cannot be parted, but end the search once no others are left.
            low, high = math.inf, 0.0
            for i in range(size):
                if first[i] < last[i]:
                    low, high = min(low, x[first[i]] - x[i]), max(high, x[last[i] - 1] - x[i])
        overshoot = size // 4 if count < rank else -(size // 4)
        guess *= (rank + overshoot) / max(count, 1)
        steps += 1
    if low >= high:
        return high
    gaps, filled = np.empty(within - below), 0
    for i in range(size):
        for j in range(first[i], last[i]):
            gaps[filled] = x[j] - x[i]
            filled += 1
    return _select(gaps, rank - below - 1)


@kernel
def _count_gaps(x: np.ndarray, limit: float, cut: np.ndarray) -> int:
    """Count the gaps up to `limit`.

    Leaves in cut[i] the first j whose gap from i is larger. That is a merge of x with x + limit,
    done from both ends at once and with no branch; a step that settles no row writes to cut[-1].
    """
    size = np.uint64(len(x))
    i = j = np.uint64(0)
    k = m = size - np.uint64(1)
    for _ in range(len(x)):
        inside, inside_back = x[j] - x[i] <= limit, x[m] - x[k] <= limit
        cut[size if inside else i] = j
        cut[k if inside_back else size] = m + np.uint64(1)
        i, j = i + np.uint64(not inside), j + np.uint64(inside)
        k, m = k - np.uint64(inside_back), m - np.uint64(not inside_back)
    count = 0
    for row in range(len(x)):
        count += cut[row] - row - 1
    return count


@kernel
def _select(values: np.ndarray, position: int) -> float:
    """What np.partition would put at `position`; it takes numba seconds longer to compile."""
    size = len(values)
    while True:
        pivot, smaller, equal = values[size // 2], 0, 0
        for i in range(size):
            smaller += values[i] < pivot
            equal += values[i] == pivot
        if smaller <= position < smaller + equal:
            return pivot
        side, kept = (1.0 if position < smaller else -1.0), 0
        for i in range(size):
            value = values[i]
            values[kept] = value
            kept += side * value < side * pivot
        size = kept
        if side < 0:
            position -= smaller + equal
