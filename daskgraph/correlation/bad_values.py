"""Repair single values that the rest of their sample contradicts, and fill gaps the same way.

A value is either its prediction from the other nodes plus Student's t noise, or a wild Cauchy
draw. The share of wild values is estimated from the data, so clean data keeps its extremes, and an
extreme that other nodes echo, such as a knock-out, is never wild.
"""

import math
from typing import NamedTuple

import numpy as np

from daskgraph.correlation.covariates import unexplained
from daskgraph.correlation.margins import NORMAL_90, Margins, normalise, spread
from daskgraph.correlation.spectrum import Spectrum, held_out_residuals

ROUNDS = 2
RIDGE = 1.0
FREEDOM = 15
T_90 = 1.753
WILD_WIDTH = 4.0
KNEE = 5.0
"""Values are predicted on a scale that turns logarithmic beyond this many robust deviations."""

_BINS = np.arange(-20, 20.01, 0.05)
_T_PEAK = math.gamma((FREEDOM + 1) / 2) / math.gamma(FREEDOM / 2) / math.sqrt(math.pi * FREEDOM)


class Draft(NamedTuple):
    """A block under repair, on the bent scale."""

    observed: np.ndarray
    informative: np.ndarray
    repaired: np.ndarray


class Misfit(NamedTuple):
    prediction: np.ndarray
    scale: np.ndarray
    """Of each node's errors."""
    errors: np.ndarray
    """In units of `scale`; 0 where a value is missing."""


def first_draft(block: Margins) -> Draft:
    observed = KNEE * np.arcsinh(block.deviations / spread(*block, 0.9) * (NORMAL_90 / KNEE))
    return Draft(observed, block.informative, np.clip(np.nan_to_num(observed), -3, 3))


def misfit(draft: Draft, spectrum: Spectrum) -> Misfit:
    values = unexplained(draft.repaired, spectrum.basis)
    block = normalise(values)
    residuals = held_out_residuals(block, spectrum.filter(block, RIDGE), spectrum.diagonal(RIDGE))
    length = values.std(1, keepdims=True) * math.sqrt(block.shape[1])
    prediction = draft.repaired - length * residuals
    errors = np.nan_to_num(draft.observed - prediction)
    scale = spread(errors, draft.informative, 0.9) / T_90
    return Misfit(prediction, scale, errors / scale)


def roughness(fit: Misfit) -> np.ndarray:
    """How badly each sample is predicted. Adds over blocks."""
    return np.minimum(abs(fit.errors), 3).sum(0)


def log_odds(draft: Draft, fit: Misfit, sample_roughness: np.ndarray) -> np.ndarray:
    """Each value's log likelihood ratio of wild to sound. A rough sample is allowed more error."""
    allowance = np.maximum((sample_roughness + 1) / (np.median(sample_roughness) + 1), 1)
    tail = np.log1p((fit.errors / allowance) ** 2 / FREEDOM) * (FREEDOM + 1) / 2
    stretch = np.cosh(np.clip(draft.observed / KNEE, -10, 10))  # Beyond that, t's tail would win.
    wild = WILD_WIDTH / math.pi * stretch / (WILD_WIDTH**2 + KNEE**2 * (stretch**2 - 1))
    return tail + np.log(wild * fit.scale * allowance / _T_PEAK)


def odds_histogram(odds: np.ndarray) -> np.ndarray:
    """Adds over blocks."""
    places = (np.clip(odds[~np.isnan(odds)], _BINS[0], _BINS[-1]) - _BINS[0]) / 0.05
    return np.bincount(np.rint(places).astype(int), minlength=len(_BINS))


def wild_share(histogram: np.ndarray) -> float:
    """The maximum-likelihood share of wild values, by expectation-maximisation."""
    share, ratios = 0.01, np.exp(_BINS)
    for _ in range(50):
        share = histogram @ (share * ratios / (share * ratios + 1 - share)) / histogram.sum()
    return max(float(share), 1e-12)


def redraft(draft: Draft, fit: Misfit, odds: np.ndarray, share: float) -> Draft:
    """Move doubtful values towards their predictions. The others keep every bit and tie."""
    wild = 1 / (1 + np.exp(-odds) * (1 - share) / share)
    doubt = np.clip((wild - 0.2) / 0.6, 0, 1)
    mended = draft.observed + doubt * (fit.prediction - draft.observed)
    return draft._replace(repaired=np.where(np.isnan(mended), fit.prediction, mended))


def finished(draft: Draft, basis: np.ndarray | None) -> np.ndarray:
    """The repaired block, unbent, orthogonal to the covariates, and normalised."""
    return normalise(unexplained(np.sinh(draft.repaired / KNEE), basis))
