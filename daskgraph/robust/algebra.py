"""Small dense linear algebra as loops: at these sizes a LAPACK call costs more than its work."""

import math

import numpy as np

from daskgraph.robust.compiling import kernel

RUN = 1024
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
def lower_gram(rows: np.ndarray) -> np.ndarray:
    """The lower triangle of rows rows', nine entries at a time. For few rows that beats BLAS."""
    count, size = rows.shape
    gram = np.zeros((count + 2, count + 2))
    for start in range(0, size, RUN):
        run, last = slice(start, start + RUN), count - 1
        for i in range(0, count, 3):
            a, b, c = rows[i][run], rows[min(i + 1, last)][run], rows[min(i + 2, last)][run]
            for j in range(0, i + 1, 3):
                x, y, z = rows[j][run], rows[min(j + 1, last)][run], rows[min(j + 2, last)][run]
                ax = ay = az = bx = by = bz = cx = cy = cz = 0.0
                for t in range(len(a)):
                    ax, ay, az = ax + a[t] * x[t], ay + a[t] * y[t], az + a[t] * z[t]
                    bx, by, bz = bx + b[t] * x[t], by + b[t] * y[t], bz + b[t] * z[t]
                    cx, cy, cz = cx + c[t] * x[t], cy + c[t] * y[t], cz + c[t] * z[t]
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
def invert(factor: np.ndarray) -> np.ndarray:
    """The inverse of L L', given the lower factor L in the leading square of `factor`."""
    size = factor.shape[1]
    root = np.zeros((size, size))
    for i in range(size):
        root[i, i] = 1.0
        for k in range(i):
            add_multiple(root[i], -factor[i, k], root[k])
        for k in range(i + 1):
            root[i, k] /= factor[i, i]
    return root.T @ root
