"""Find the samples that the other samples cannot account for."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from daskgraph.correlation.margins import Margins, normalise, spread
from daskgraph.correlation.spectrum import Spectrum

RIDGE = 0.1
CORE_SHARE = 0.6
"""The search starts from this share of the samples, so the rest may be bad."""
CUTOFF = 4.5
"""A sample is dropped when its squared distance is this many times the typical one."""


def tamed(block: Margins) -> np.ndarray:
    """Normalised values with logarithmic tails, so that no single value condemns a sample."""
    robust = block.deviations / spread(*block, 0.5) * 0.6745
    return normalise(np.arcsinh(np.nan_to_num(robust)))


def trusted_samples(spectrum: Spectrum, squared_norms: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Which samples to keep, from the tamed data's spectrum and each sample's length and gaps.

    Concentration steps find a clean core; then whatever lies near enough to it comes back in.
    """
    present = gaps <= spectrum.nodes / 2
    scores = spectrum.vectors[present] * np.sqrt(spectrum.values)
    beyond = np.maximum(squared_norms[present] - (scores**2).sum(1), 0)
    kept = np.ones(len(scores), bool)
    for _ in range(3):
        distance = _distances(scores, beyond, kept, spectrum.nodes)
        kept = distance <= np.quantile(distance, CORE_SHARE) * (1 + 1e-9)
    for step in range(4):
        distance = _distances(scores, beyond, kept, spectrum.nodes)
        typical = np.median(distance[kept] if step else distance)
        before, kept = kept, distance <= CUTOFF * typical
        if (kept == before).all():
            break
    present[present] = kept
    return present


def _distances(
    scores: np.ndarray, beyond: np.ndarray, kept: np.ndarray, nodes: float
) -> np.ndarray:
    """Each sample's ridge Mahalanobis distance from the kept samples other than itself."""
    centred = scores - scores[kept].mean(0)
    scatter = centred[kept].T @ centred[kept]
    ridge = RIDGE * (np.trace(scatter) + beyond[kept].sum()) / nodes + 1e-9
    factor = cholesky(scatter + ridge * np.eye(len(scatter)), lower=True)
    leverage = (solve_triangular(factor, centred.T, lower=True) ** 2).sum(0)
    share = 1 - kept / kept.sum()  # What is left of a kept sample once it has moved the mean.
    return leverage / (share * (share - kept * leverage)) + beyond / ridge
