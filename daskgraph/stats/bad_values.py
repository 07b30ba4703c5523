"""Repair single values that the rest of their sample contradicts, and fill gaps the same way.

A value is either its prediction from the other nodes plus Student's t noise, or a wild Cauchy
draw. The share of wild values is estimated from the data, so clean data keeps its extremes.
Values are in robust deviations, on a scale that turns logarithmic beyond KNEE.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from daskgraph.stats.margins import NORMAL_90, Margins, bend, normalise, spread
from daskgraph.stats.prediction import Ridge

KNEE = 5.0
"""Ordinary values stay as they are, and a code such as -9999 cannot sway a prediction."""
RIDGE = 1.0
"""Shrinks halfway to the diagonal, as predictions from more nodes than samples need."""
DEGREES_OF_FREEDOM, T_90 = 15, 1.753
"""Of the errors, and their size's 90th percentile. A heavier tail would excuse wild values."""
WILD_WIDTH = 4.0
"""Of the Cauchy law, in robust deviations: a narrower one would claim ordinary values."""
EXTREME = 3.0
"""Robust deviations. The first draft is clipped here, and an echo is sought beyond."""
RELATED = 0.4
"""The least correlation, less its largest product, of a node that can vouch for another."""

_T_PEAK = math.exp(math.lgamma(8) - math.lgamma(7.5)) / math.sqrt(math.pi * DEGREES_OF_FREEDOM)


def bent(block: Margins, size_90: np.ndarray) -> Margins:
    return block._replace(deviations=KNEE * bend(block.deviations * (NORMAL_90 / KNEE / size_90)))


def unbent(draft: np.ndarray) -> np.ndarray:
    """In robust deviations."""
    return KNEE * np.sinh(draft / np.float32(KNEE))


def first_draft(observed: np.ndarray) -> np.ndarray:
    return np.nan_to_num(observed.clip(-EXTREME, EXTREME), copy=False)


class Echoes(NamedTuple):
    """A value that a closely related node echoes in the same sample is not wild.

    A fusion gene in five patients is too small a pattern for the ridge, and its two probes agree.
    """

    nodes: np.ndarray
    partners: np.ndarray
    signs: np.ndarray

    @classmethod
    def fit(cls, observed: np.ndarray) -> Self:
        nodes = np.flatnonzero((abs(observed) > EXTREME + 1).any(1))
        rows, best = normalise(np.nan_to_num(observed[nodes])), np.zeros(len(nodes), int)
        for start in range(0, len(nodes), 512):
            tile = abs(rows[start : start + 512] @ rows.T)
            np.fill_diagonal(tile[:, start:], -1)
            best[start : start + 512] = tile.argmax(1)
        signs = np.sign((products := rows * rows[best]).sum(1, keepdims=True))
        rest = abs(products.sum(1)) - (signs * products).max(1)  # One coincidence is no relation.
        related = (rest > RELATED) & (nodes[best] != nodes)
        return cls(nodes[related], nodes[best[related]], signs[related])

    def __call__(self, observed: np.ndarray) -> np.ndarray:
        echoed, own = np.zeros(observed.shape, bool), observed[self.nodes]
        echo = observed[self.partners] * self.signs * np.sign(own)
        echoed[self.nodes] = echo > np.minimum(abs(own) / 2, EXTREME)
        return echoed


class Round(NamedTuple):
    """One round of repair. The rows of a draft beyond those of `observed` are covariates."""

    ridge: Ridge
    slope: np.ndarray
    """Of each node on its held-out prediction: 0 in noise, where a filled gap must add nothing."""
    scale: np.ndarray
    """Of each node's errors."""
    roughness: float
    """Of the typical sample."""
    wild_share: float

    @classmethod
    def fit(cls, observed: Margins, draft: np.ndarray, weights: np.ndarray) -> Self:
        values, ridge = observed.deviations, Ridge.fit(draft, weights, RIDGE)
        centred = (draft - ridge.mean)[: len(values)]
        guess = centred - ridge.residuals(draft, weights)[: len(values)]
        weighted = np.where(np.isnan(values), 0, guess * weights.astype(np.float32))
        slope = (np.vecdot(weighted, centred) / (np.vecdot(weighted, guess) + 1e-30)).clip(0, 1)
        prediction = ridge.mean[: len(values)] + slope[:, None] * guess
        scale = spread(abs(values - prediction), observed.informative, 0.9) / T_90
        roughness = np.median(_roughness(values, prediction, scale))
        fitted = cls(ridge, slope[:, None], scale, roughness, 0.0)
        return fitted._replace(wild_share=_wild_share(fitted._log_odds(values, prediction)))

    def repair(
        self, observed: np.ndarray, draft: np.ndarray, inside: np.ndarray, echoed: np.ndarray
    ) -> np.ndarray:
        """Move doubtful values towards their predictions. The others keep every bit and tie."""
        nodes, mean = len(observed), self.ridge.mean[: len(observed)]
        guess = (draft - self.ridge.residuals(draft, inside))[:nodes] - mean
        prediction = mean + self.slope * guess
        odds = np.exp(self._log_odds(observed, prediction).clip(max=60)) * np.float32(
            self.wild_share
        )
        doubt = np.clip((odds / (1 + odds) - 0.2) / 0.6, 0, 1) * ~echoed
        mended = np.where(
            np.isnan(observed), prediction, observed + doubt * (prediction - observed)
        )
        return np.concatenate([mended, draft[nodes:]])

    def _log_odds(self, values: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """Each value's log likelihood ratio of wild to sound. A rough sample may err more."""
        allowance = _roughness(values, prediction, self.scale) / self.roughness
        scale = self.scale * np.maximum(allowance, 1).astype(np.float32)
        errors = ((values - prediction) / scale).clip(-1e18, 1e18)
        tail = np.log(1 + errors**2 / DEGREES_OF_FREEDOM) * ((DEGREES_OF_FREEDOM + 1) / 2)
        growth = np.exp(np.clip(values / KNEE, -10, 10))  # Beyond that, t's tail would win.
        stretch = (growth + 1 / growth) / 2
        wild = stretch / (WILD_WIDTH**2 + KNEE**2 * (stretch**2 - 1))
        return tail + np.log(wild * scale * (WILD_WIDTH / math.pi / _T_PEAK))


def _roughness(values: np.ndarray, prediction: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Each sample's sum of capped errors, with a gap counting as an ordinary one."""
    errors = np.minimum(abs(values - prediction) / scale, EXTREME)
    return np.nan_to_num(errors, copy=False, nan=0.8).sum(0, np.float64) + 1


def _wild_share(log_odds: np.ndarray) -> float:
    """The maximum-likelihood share, by expectation-maximisation on a histogram."""
    known = log_odds[~np.isnan(log_odds)]
    counts = np.bincount(np.rint((known.clip(-20, 20) + 20) * 20).astype(int), minlength=801)
    share, ratios = 0.01, np.exp(np.linspace(-20, 20, 801))
    for _ in range(50):
        share = float(counts @ (share * ratios / (share * ratios + 1 - share))) / len(known)
    return max(share, 1e-12)
