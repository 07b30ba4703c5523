"""Random Fourier features of the RBF kernel (Rahimi and Recht, 2007)."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from daskgraph.robust.compiling import kernel

_SERIES = tuple(np.float32((-1) ** (k // 2) * math.pi**k / math.factorial(k)) for k in range(13))
"""Of cos(pi x) in the even powers, and of sin(pi x) in the odd ones."""


def frequencies(names: Sequence[str], count: int, seed: int) -> np.ndarray:
    """Standard normal draws, nodes x count. A node's follow its name and the seed alone."""
    digests = (hashlib.shake_128(f"{seed}:{name}".encode()).digest(4 * count) for name in names)
    bits = np.frombuffer(b"".join(digests), "<u4").reshape(len(names), count)
    return ndtri((bits + 0.5) / 2**32)


@kernel
def fourier_features(angles: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (2m x T) with the cosines, then the sines, of `angles` (m x T), over sqrt(m).

    A series for the half angle is as exact as float32 and, unlike the C library's sine, vectorises.
    """
    count, size = angles.shape
    norm, twice = np.float32(1 / math.sqrt(count)), np.float32(2 / math.sqrt(count))
    c0, s1, c2, s3, c4, s5, c6, s7, c8, s9, c10, s11, c12 = _SERIES
    for k in range(count):
        angle, cosines, sines = angles[k], out[k], out[count + k]
        for t in range(size):
            turns = angle[t] * np.float32(0.5 / math.pi)
            x = turns - np.rint(turns)
            y = x * x
            sine = x * (s1 + y * (s3 + y * (s5 + y * (s7 + y * (s9 + y * s11)))))
            cosine = c0 + y * (c2 + y * (c4 + y * (c6 + y * (c8 + y * (c10 + y * c12)))))
            cosines[t] = norm - twice * sine * sine
            sines[t] = twice * sine * cosine
