"""Rousseeuw and Croux's Qn scale, exact, and the correlation built on it."""

import math

import numpy as np

from daskgraph.robust.compiling import kernel

NORMAL_CONSISTENCY = 2.21914
CHAINS = 8
"""Independent steps that a core overlaps, while each waits some 25 cycles for its loads."""
FEW = 48
"""Gaps that are quicker to compare with each other than to narrow further."""
PACE = 1.04
"""In normal data, the count of gaps under a guess near Qn grows with the guess to 1 / PACE."""


def qn(values: np.ndarray) -> np.ndarray:
    """Qn along the last axis of finite values, with no finite-sample factor. O(T log T) a row."""
    rows = np.sort(values.reshape(-1, values.shape[-1])).astype(np.float64, order="C")
    return NORMAL_CONSISTENCY * _quartile_gaps(rows).reshape(values.shape[:-1])


def qn_correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Karanikolas and Giannakis's eq. 7 along the last axis; NaN where either Qn is 0."""
    return unit_correlation(in_qn_units(a), in_qn_units(b))


def in_qn_units(values: np.ndarray) -> np.ndarray:
    """Each row over its Qn; 0 where that is 0."""
    scale = qn(values)[..., None].astype(values.dtype)
    return values / np.where(scale > 0, scale, np.inf)


def unit_correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The same of rows that are in Qn units already."""
    plus, minus = qn(a + b) ** 2, qn(a - b) ** 2
    defined = a.any(-1) & b.any(-1) & (plus + minus > 0)
    return (plus - minus) / np.where(defined, plus + minus, np.nan)


@kernel
def _quartile_gaps(rows: np.ndarray) -> np.ndarray:
    size = rows.shape[1]
    half, length = size // 2 + 1, (2 * size // CHAINS + 1) * CHAINS
    gaps, x, paths = np.empty(len(rows)), np.empty(length), np.empty((3, length), np.int32)
    for row in range(len(rows)):
        for i in range(length):
            x[i] = rows[row, i] if i < size else math.inf
        gaps[row] = _ranked_gap(x, size, half * (half - 1) // 2, paths)
    return gaps


@kernel
def _ranked_gap(x: np.ndarray, size: int, rank: int, paths: np.ndarray) -> float:
    """The rank-th smallest x[j] - x[i], j > i, of `size` sorted values that infinities follow.

    The gaps with i + j = d fall as i rises, and those still in question have first[d] <= i <
    last[d]. Guesses narrow them until FEW are left. The count under a guess is nearly proportional
    to it, so four usually do.
    """
    first, last, path, diagonals = paths[0], paths[1], paths[2], 2 * size - 2
    for d in range(diagonals):
        first[d], last[d] = max(d - size + 1, 0), (d + 1) // 2
    below, within, low, high = 0, size * (size - 1) // 2, 0.0, x[size - 1] - x[0]
    guess, steps = (x[3 * size // 4] - x[size // 4]) / 3, 0
    while within - below > FEW and low < high:
        if not low <= guess < high or (steps > 7 and steps % 2):
            middle = low + (high - low) / 2
            guess = middle if middle < high else low
        _trace(x, guess, path)
        count = (size - 1) ** 2
        for d in range(diagonals):
            count -= path[d]
        if count >= rank:
            first, path, within, high = path, first, count, guess
        else:
            last, path, below, low = path, last, count, guess
        if steps > 6:  # Tied gaps cannot be parted, but end the search once no others are left.
            low, high = math.inf, 0.0
            for d in range(diagonals):
                for i in range(first[d], last[d], max(last[d] - first[d] - 1, 1)):
                    low, high = min(low, x[d - i] - x[i]), max(high, x[d - i] - x[i])
        overshoot = FEW // 4 if count < rank else -(FEW // 4)
        guess *= ((rank + overshoot) / max(count, 1)) ** PACE
        steps += 1
    if low >= high:
        return high
    gaps, filled = np.empty(FEW), 0
    for d in range(diagonals):
        for i in range(first[d], last[d]):
            gaps[filled] = x[d - i] - x[i]
            filled += 1
    for k in range(filled):
        rank_of = below
        for other in range(filled):
            rank_of += gaps[other] <= gaps[k]
        if rank_of >= rank:
            high = min(high, gaps[k])
    return high


@kernel
def _trace(x: np.ndarray, limit: float, path: np.ndarray) -> None:
    """Leave in path[d] the first i with x[d - i] - x[i] <= limit.

    That is path[d - 1] or the next. Each step waits for the last, so CHAINS stretches of the path
    advance together, from starts that are found by bisection.
    """
    stretch, reach = len(path) // CHAINS, 1
    for chain in range(CHAINS):
        path[chain * stretch] = 0
    while 4 * reach < len(path):
        reach *= 2
    while reach:
        for chain in range(CHAINS):
            d = chain * stretch
            i = min(path[d] + reach - 1, d)
            path[d] += reach * (x[d - i] - x[i] > limit)
        reach //= 2
    for step in range(1, stretch):
        for chain in range(CHAINS):
            at = np.uint64(chain * stretch + step)  # Unsigned, to spare the check for negatives.
            known = np.uint64(path[at - np.uint64(1)])
            path[at] = known + np.uint64(x[at - known] - x[known] > limit)
