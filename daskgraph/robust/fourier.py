"""Random Fourier features of the RBF kernel (Rahimi and Recht, 2007)."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from daskgraph.robust.compiling import kernel

_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(6, -1, -1))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(7, -1, -1))


def frequencies(names: Sequence[str], count: int, seed: int) -> np.ndarray:
    """Standard normal draws, nodes x count. A node's follow its name and the seed alone."""
    digests = (hashlib.shake_128(f"{seed}:{name}".encode()).digest(4 * count) for name in names)
    bits = np.frombuffer(b"".join(digests), "<u4").reshape(len(names), count)
    return ndtri((bits + 0.5) / 2**32)


@kernel
def fourier_features(angles: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (2m x T) with the cosines, then the sines, of `angles` (m x T), over sqrt(m).

    A series for the half angle is right to 1e-8 and, unlike the C library's sine, vectorises.
    """
    count, size = angles.shape
    norm = 1 / math.sqrt(count)
    for k in range(count):
        angle, cosines, sines = angles[k], out[k], out[count + k]
        for t in range(size):
            turns = angle[t] / (2 * math.pi)
            half = (turns - np.rint(turns)) * math.pi
            sine, cosine = 0.0, 0.0
            for term in _SINE:
                sine = sine * half * half + term
            for term in _COSINE:
                cosine = cosine * half * half + term
            sine *= half
            cosines[t] = norm * (1 - 2 * sine * sine)
            sines[t] = norm * 2 * sine * cosine
