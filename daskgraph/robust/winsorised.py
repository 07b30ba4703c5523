"""The correlation that the p-values rest on."""

import math

import numpy as np

from daskgraph.robust.compiling import inlined, kernel

REACH = 4.0
"""In mean absolute values."""


@kernel
def correlate(pairs: np.ndarray, tied: np.ndarray) -> np.ndarray:
    """Correlations of pairs x 2 x samples, and how many samples count as one. O(T) a pair.

    All but `tied` pairs are winsorised. The number grows where the products are heavier-tailed than
    a normal pair's, so a few shared extremes, as in sparse counts, prove nothing.
    """
    count, _, size = pairs.shape
    found, held = np.empty((2, count)), np.empty((2, size))
    for pair in range(count):
        for end in range(2):
            _centre(pairs[pair, end], tied[pair], held[end])
        aa = bb = ab = fourth = 0.0
        for t in range(size):
            a, b = held[0, t], held[1, t]
            aa, bb, ab, fourth = aa + a * a, bb + b * b, ab + a * b, fourth + (a * b) ** 2
        squares = aa * bb + 1e-300
        found[0, pair] = correlation = min(max(ab / math.sqrt(squares), -1 + 1e-15), 1 - 1e-15)
        found[1, pair] = max(size * fourth / squares / (1 + 2 * correlation**2), 1.0)
    return found


@inlined
def _centre(values: np.ndarray, tied: bool, out: np.ndarray) -> None:
    total = 0.0
    for t in range(len(values)):
        total += abs(values[t])
    limit = math.inf if tied else REACH * total / len(values)
    first, total = min(max(values[0], -limit), limit), 0.0
    for t in range(len(values)):
        out[t] = min(max(values[t], -limit), limit) - first  # So that a constant becomes exactly 0.
        total += out[t]
    for t in range(len(values)):
        out[t] -= total / len(values)
