"""Small dense linear algebra as loops, which at these sizes run and compile faster than LAPACK."""

import math

import numpy as np

from daskgraph.robust.compiling import kernel

RUN = 416
"""Samples at a time, to stay in cache."""


@kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for t in range(len(a)):
        total += a[t] * b[t]
    return total


@kernel
def add_multiple(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for t in range(len(target)):
        target[t] += factor * source[t]


@kernel
def multiply(rows: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    """out = rows @ vector, four rows at a time, summed in the vector's precision.

    The last rows come first, since `combine` has just left them in the cache.
    """
    for k in range(len(rows) - 1, -1, -4):
        k1, k2, k3 = max(k - 1, 0), max(k - 2, 0), max(k - 3, 0)
        a = b = c = d = vector.dtype.type(0)
        for t in range(len(vector)):
            x = vector[t]
            a, b = a + rows[k, t] * x, b + rows[k1, t] * x
            c, d = c + rows[k2, t] * x, d + rows[k3, t] * x
        out[k], out[k1], out[k2], out[k3] = a, b, c, d


@kernel
def combine(weights: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """out = weights @ rows, four rows at a time."""
    for t in range(len(out)):
        out[t] = 0
    whole = len(rows) - len(rows) % 4
    for k in range(0, whole, 4):
        a, b, c, d = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for t in range(len(out)):
            out[t] += a * rows[k, t] + b * rows[k + 1, t] + c * rows[k + 2, t] + d * rows[k + 3, t]
    for k in range(whole, len(rows)):
        a = weights[k]
        for t in range(len(out)):
            out[t] += a * rows[k, t]


@kernel
def lower_gram(rows: np.ndarray) -> np.ndarray:
    """The lower triangle of rows rows' in float64, nine entries at a time: quicker than BLAS."""
    count, size = rows.shape
    gram, last = np.zeros((count + 2, count + 2)), count - 1
    run = np.empty((count, RUN))
    for start in range(0, size, RUN):
        length = min(RUN, size - start)
        for i in range(count):
            for t in range(length):
                run[i, t] = rows[i, np.uint64(start + t)]
        for i in range(0, count, 3):
            i1, i2 = min(i + 1, last), min(i + 2, last)
            for j in range(0, i + 1, 3):
                j1, j2 = min(j + 1, last), min(j + 2, last)
                ax = ay = az = bx = by = bz = cx = cy = cz = 0.0
                for t in range(length):
                    a, b, c = run[i, t], run[i1, t], run[i2, t]
                    x, y, z = run[j, t], run[j1, t], run[j2, t]
                    ax, ay, az = ax + a * x, ay + a * y, az + a * z
                    bx, by, bz = bx + b * x, by + b * y, bz + b * z
                    cx, cy, cz = cx + c * x, cy + c * y, cz + c * z
                for k, product in enumerate((ax, ay, az, bx, by, bz, cx, cy, cz)):
                    gram[i + k // 3, j + k % 3] += product
    return gram[:count, :count].copy()


@kernel
def cholesky(gram: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """The lower factor of gram + diag(penalty) over the first len(penalty) columns.

    Further rows of `gram` come out as the solutions of L x = row. O(d^3 / 6).
    """
    factor = np.zeros((len(gram), len(penalty)))
    for j in range(len(penalty)):
        inverse = 0.0
        for i in range(j, len(gram)):
            rest = gram[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if i == j:
                factor[j, j] = math.sqrt(max(rest, 0.0) + penalty[j])
                inverse = 1 / factor[j, j]
            else:
                factor[i, j] = rest * inverse
    return factor


@kernel
def eliminate(gram: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """What is left of `gram` once its first len(penalty) rows are regressed out."""
    factor, first = cholesky(gram, penalty), len(penalty)
    rest = np.zeros((len(gram) - first, len(gram) - first))
    for i in range(len(rest)):
        for j in range(i + 1):
            rest[i, j] = gram[first + i, first + j] - dot(factor[first + i], factor[first + j])
    return rest


@kernel
def invert(factor: np.ndarray) -> np.ndarray:
    """The inverse of L L', given the lower factor L in the leading square of `factor`."""
    size = factor.shape[1]
    root, inverse = np.zeros((size, size)), np.zeros((size, size))  # The first is L'^-1.
    for i in range(size):
        row, pivot = factor[i], 1 / factor[i, i]
        for j in range(i):
            root[j, i] = -pivot * dot(root[j], row)
        root[i, i] = pivot
    for i in range(size):
        for j in range(i + 1):
            inverse[i, j] = inverse[j, i] = dot(root[i], root[j])
    return inverse
