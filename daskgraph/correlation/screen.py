"""The linear screen: shrinkage partial correlation of every pair, as a tiled matrix product."""

import math

import numpy as np

from daskgraph.correlation.spectrum import Spectrum


def choose_ridge(spectrum: Spectrum) -> float:
    """What the screen adds to the correlation matrix's diagonal: more, the noisier the matrix.

    Ranking edges wants far more shrinkage than estimating them does.
    """
    return 10 * math.sqrt(spectrum.noise_share())


def screen_factor(block: np.ndarray, spectrum: Spectrum, ridge: float) -> np.ndarray:
    """Rows whose products are the partial correlations under correlation matrix + ridge I.

    By Woodbury's identity its inverse is (I - B B') / ridge, with B = Z (Z'Z + ridge I)^-1/2.
    """
    whitened = spectrum.filter(block, ridge, 0.5)
    return whitened / np.sqrt(1 - np.einsum("nt,nt->n", whitened, whitened))[:, None]


def products(rows: np.ndarray, columns: np.ndarray, offset: int) -> np.ndarray:
    """rows columns', with 0 where a node meets itself. Row 0 is the node of column `offset`."""
    tile = rows @ columns.T
    same = np.arange(max(-offset, 0), min(len(rows), len(columns) - offset))
    tile[same, same + offset] = 0
    return tile


def best_columns(values: np.ndarray, count: int) -> np.ndarray:
    """The places of each row's `count` largest values, largest first."""
    if count >= values.shape[1]:
        return np.argsort(-values, axis=1, kind="stable")
    best = np.sort(np.argpartition(values, -count, axis=1)[:, -count:], axis=1)
    return np.take_along_axis(best, best_columns(np.take_along_axis(values, best, 1), count), 1)
