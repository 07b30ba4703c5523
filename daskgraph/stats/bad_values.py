"""Repair single values that the rest of their sample contradicts, and fill gaps the same way.

A value is either its prediction from the other nodes plus Student's t noise, or a wild Cauchy
draw. The share of wild values is estimated from the data, so clean data keeps its extremes, and an
extreme that other nodes echo, such as a knock-out, is never wild.
"""

import math
from typing import NamedTuple

import numpy as np

from daskgraph.stats.covariates import unexplained
from daskgraph.stats.margins import NORMAL_90, Margins, bend, normalise, spread
from daskgraph.stats.spectrum import Spectrum, held_out_residuals

RIDGE = 1.0
FREEDOM = 15
T_90 = 1.753
WILD_WIDTH = 4.0
KNEE = 5.0
"""Values are predicted on a scale that turns logarithmic beyond this many robust deviations."""

_BINS = np.arange(-20, 20.01, 0.05)
_T_PEAK = math.gamma((FREEDOM + 1) / 2) / math.gamma(FREEDOM / 2) / math.sqrt(math.pi * FREEDOM)


class Misfit(NamedTuple):
    prediction: np.ndarray
    scale: np.ndarray
    """Of each node's errors."""
    roughness: np.ndarray
    """How badly each sample is predicted. Adds over blocks."""


def on_bent_scale(block: Margins) -> Margins:
    """The `observed` values that the functions below take. A `draft` is their repair so far."""
    bent = KNEE * bend(block.deviations * (NORMAL_90 / KNEE / spread(*block, 0.9)))
    return Margins(bent, block.informative)


def first_draft(observed: Margins) -> np.ndarray:
    return np.nan_to_num(observed.deviations.clip(-3, 3), copy=False)


def predictors(draft: np.ndarray, basis: np.ndarray | None) -> np.ndarray:
    """The rows that each node is predicted from, and whose Spectrum `misfit` takes."""
    return normalise(unexplained(draft, basis))


def misfit(observed: Margins, draft: np.ndarray, spectrum: Spectrum) -> Misfit:
    block = predictors(draft, spectrum.basis)
    residuals = held_out_residuals(block, spectrum.filter(block, RIDGE), spectrum.diagonal(RIDGE))
    length = np.vecdot(block, draft)[:, None]
    prediction = (draft - length * residuals).astype(np.float32, copy=False)
    sizes = np.fmax(abs(observed.deviations - prediction), 0)
    scale = spread(sizes, observed.informative, 0.9) / T_90
    return Misfit(prediction, scale, np.minimum(sizes / scale, 3).sum(0, np.float64))


def log_odds(observed: Margins, fit: Misfit, roughness: np.ndarray) -> np.ndarray:
    """Each value's log likelihood ratio of wild to sound. A rough sample is allowed more error."""
    allowance = np.maximum((roughness + 1) / (np.median(roughness) + 1), 1).astype(np.float32)
    values, scale = observed.deviations, fit.scale * allowance
    errors = ((values - fit.prediction) / scale).clip(-1e18, 1e18)
    tail = np.log(1 + errors**2 / FREEDOM) * ((FREEDOM + 1) / 2)
    growth = np.exp(np.clip(values / KNEE, -10, 10))  # Beyond that, t's tail would win.
    stretch = (growth + 1 / growth) / 2
    wild = WILD_WIDTH / math.pi / _T_PEAK * stretch / (WILD_WIDTH**2 + KNEE**2 * (stretch**2 - 1))
    return tail + np.log(wild * scale)


def odds_histogram(odds: np.ndarray) -> np.ndarray:
    """Adds over blocks."""
    places = (np.clip(odds[~np.isnan(odds)], -20, 20) + 20) / 0.05
    return np.bincount(np.rint(places).astype(int), minlength=len(_BINS))


def wild_share(histogram: np.ndarray) -> float:
    """The maximum-likelihood share of wild values, by expectation-maximisation."""
    share, ratios = 0.01, np.exp(_BINS)
    for _ in range(50):
        share = histogram @ (share * ratios / (share * ratios + 1 - share)) / histogram.sum()
    return max(float(share), 1e-12)


def redraft(observed: Margins, fit: Misfit, odds: np.ndarray, share: float) -> np.ndarray:
    """Move doubtful values towards their predictions. The others keep every bit and tie."""
    wild = 1 / (1 + np.exp(-odds.clip(-40)) * ((1 - share) / share))
    doubt = np.clip((wild - 0.2) / 0.6, 0, 1)
    mended = observed.deviations + doubt * (fit.prediction - observed.deviations)
    return np.where(np.isnan(mended), fit.prediction, mended)


def finished(draft: np.ndarray, basis: np.ndarray | None) -> np.ndarray:
    """The repaired block, unbent, orthogonal to the covariates, and normalised."""
    growth = np.exp(draft / KNEE, dtype=np.float64)
    return normalise(unexplained(growth - 1 / growth, basis)).astype(np.float32)
