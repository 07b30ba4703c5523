"""Repair single values that the rest of their sample contradicts, and fill gaps the same way.

A value is either its prediction from the other nodes plus Student's t noise, or a wild Cauchy
draw. The share of wild values is estimated from the data, so clean data keeps its extremes.
Values are in robust deviations, on a scale that turns logarithmic beyond KNEE.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from daskgraph.stats.margins import NORMAL_90, Margins, bands, bend, normalise, spread, without_gaps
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
DOUBT = (0.2, 0.8)
"""Between these probabilities of being wild, a value is moved ever closer to its prediction."""

_T_PEAK = math.exp(math.lgamma(8) - math.lgamma(7.5)) / math.sqrt(math.pi * DEGREES_OF_FREEDOM)


def bent(deviations: np.ndarray, size_90: np.ndarray) -> np.ndarray:
    return KNEE * bend(deviations, KNEE * size_90 / NORMAL_90)


def unbent(draft: np.ndarray) -> np.ndarray:
    """In robust deviations."""
    return KNEE * np.sinh(draft / np.float32(KNEE))


def first_draft(observed: np.ndarray) -> np.ndarray:
    return without_gaps(observed.clip(-EXTREME, EXTREME))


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
        rows, best = normalise(without_gaps(observed[nodes])), np.zeros(len(nodes), int)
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
    def fit(
        cls, observed: Margins, draft: np.ndarray, weights: np.ndarray, echoed: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Also gives the next draft of these samples, each predicted from the others."""
        values, ridge = observed.deviations, Ridge.fit(draft, weights, RIDGE)
        prediction = ridge.residuals(draft, is_reference=True)[: len(values)]
        slope, scale = np.empty((2, len(values), 1), np.float32)
        for rows in bands(values):  # Each band of the residuals gives way to its predictions.
            mean = ridge.mean[: len(values)][rows]
            centred = draft[: len(values)][rows] - mean
            guess = centred - prediction[rows]
            weighted = np.where(np.isnan(values[rows]), 0, guess * ridge.weights)
            fitted_slope = np.vecdot(weighted, centred) / (np.vecdot(weighted, guess) + 1e-30)
            slope[rows, 0] = fitted_slope.clip(0, 1)
            prediction[rows] = mean + slope[rows] * guess
            errors = values[rows] - prediction[rows]
            scale[rows] = spread(errors, observed.informative[rows], 0.9) / T_90
        typical = np.median(roughness := _roughness(values, prediction, scale))
        log_odds = _log_odds(values, prediction, scale, roughness / typical)
        fitted = cls(ridge, slope, scale, typical, _wild_share(log_odds))
        return fitted, fitted._mended(values, draft, prediction, log_odds, echoed)

    def repair(self, observed: np.ndarray, draft: np.ndarray, echoed: np.ndarray) -> np.ndarray:
        """The next draft of other samples."""
        nodes, mean = len(observed), self.ridge.mean[: len(observed)]
        prediction = mean + self.slope * ((draft - self.ridge.residuals(draft))[:nodes] - mean)
        roughness = _roughness(observed, prediction, self.scale) / self.roughness
        log_odds = _log_odds(observed, prediction, self.scale, roughness)
        return self._mended(observed, draft, prediction, log_odds, echoed)

    def _mended(
        self,
        observed: np.ndarray,
        draft: np.ndarray,
        prediction: np.ndarray,
        log_odds: np.ndarray,
        echoed: np.ndarray,
    ) -> np.ndarray:
        """Move doubtful values towards their predictions. The others keep every bit and tie."""
        mended, prior = np.concatenate([observed, draft[len(observed) :]]), np.log(self.wild_share)
        at = np.nonzero(~(log_odds < logit(DOUBT[0]) - prior))
        doubt = np.interp(expit(log_odds[at] + prior), DOUBT, [0, 1]) * ~echoed[at]
        was, predicted = observed[at], prediction[at]
        mended[at] = np.where(np.isnan(was), predicted, was + doubt * (predicted - was))
        return mended


def _roughness(values: np.ndarray, prediction: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Each sample's sum of capped errors, with a gap counting as an ordinary one."""
    sums = np.ones(values.shape[1])
    for rows in bands(values):
        errors = np.minimum(abs(values[rows] - prediction[rows]) / scale[rows], EXTREME)
        sums += without_gaps(errors, 0.8).sum(0, np.float64)
    return sums


def _log_odds(
    values: np.ndarray, prediction: np.ndarray, scales: np.ndarray, roughness: np.ndarray
) -> np.ndarray:
    """Each value's log likelihood ratio of wild to sound. A rough sample may err more."""
    allowance, log_odds = np.maximum(roughness, 1).astype(np.float32), np.empty_like(values)
    for rows in bands(values):
        scale = scales[rows] * allowance
        squares = ((values[rows] - prediction[rows]) / scale).clip(-1e18, 1e18) ** 2
        tail = np.log(1 + squares / DEGREES_OF_FREEDOM) * ((DEGREES_OF_FREEDOM + 1) / 2)
        growth = np.exp(np.clip(values[rows] / KNEE, -10, 10))  # Beyond that, t's tail would win.
        stretch = (growth + 1 / growth) / 2
        wild = stretch / (WILD_WIDTH**2 + KNEE**2 * (stretch**2 - 1))
        log_odds[rows] = tail + np.log(wild * scale * (WILD_WIDTH / math.pi / _T_PEAK))
    return log_odds


def _wild_share(log_odds: np.ndarray) -> float:
    """The maximum-likelihood share, by expectation-maximisation on a histogram."""
    counts = np.zeros(801)
    for rows in bands(log_odds):
        known = log_odds[rows][~np.isnan(log_odds[rows])]
        counts += np.bincount(np.rint((known.clip(-20, 20) + 20) * 20).astype(int), minlength=801)
    share, ratios = 0.01, np.exp(np.linspace(-20, 20, 801))
    for _ in range(50):
        share = float(counts @ (share * ratios / (share * ratios + 1 - share)) / counts.sum())
    return max(share, 1e-12)
