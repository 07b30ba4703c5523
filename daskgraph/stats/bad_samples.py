"""Find the samples that the other samples cannot account for."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from daskgraph.stats.margins import Margins, bend, normalise, spread
from daskgraph.stats.spectrum import Spectrum

REACH = 10.0
"""No value counts as further out than this many times its node's 95th percentile."""
RIDGE = 0.1
CORE_SHARE = 0.6
"""The search starts from this share of the samples, so the rest may be bad."""
CUTOFF = 4.5
"""A sample is dropped when its squared distance is this many times the typical one."""
STRUCTURED = 0.75
EXPLAINED = 2.0
FREE_VALUES = 4
"""All the others explain a sample that is within EXPLAINED times the typical distance from them,
give or take this many ordinary values: in sparse data the typical sample may be all zeros."""


def tamed(block: Margins) -> np.ndarray:
    """Normalised values with logarithmic tails, so that no single value condemns a sample."""
    reach = REACH * spread(*block, 0.95)
    robust = block.deviations.clip(-reach, reach) / spread(*block, 0.5) * 0.6745
    return normalise(np.nan_to_num(bend(robust), copy=False))


def tally(block: Margins, values: np.ndarray) -> np.ndarray:
    """Per sample: its squared length in the tamed `values`, its gaps, and (the same for all) the
    squared length that an informative value of each node would have. Adds over blocks."""
    one_of_each = (1 / np.maximum(block.informative.sum(1), 1)).sum()
    gaps = np.isnan(block.deviations).sum(0)
    return np.array([(values**2).sum(0), gaps, np.full(len(gaps), one_of_each)])


def trusted_samples(
    spectrum: Spectrum,
    tallies: np.ndarray,
    depth: np.ndarray | float,
    multiplicities: np.ndarray,
    own_units: bool = False,
) -> np.ndarray:
    """Which samples to keep, from the tamed data's spectrum and tallies.

    One that is mostly missing, has no sequencing `depth` at all, or is a copy, is never kept.
    Concentration steps find a clean core, and whatever lies near enough to it comes back in. If
    most of the rest explain each other, they are a second population, and stay too.

    Observations with their `own_units`, as genes have, may be far only because they are large.
    Those stay if they are within STRUCTURED times the typical distance for their size.
    """
    squared_norms, gaps, one_of_each = tallies
    present = (gaps <= spectrum.nodes / 2) & (depth > 0) & (multiplicities > 0)
    scores = np.ascontiguousarray(spectrum.vectors[present])
    scores *= np.sqrt(spectrum.values)
    beyond = np.maximum(squared_norms[present] - np.vecdot(scores, scores), 0)
    if spectrum.floor:  # A sketch: measure what it misses against the mean eigenvalue missed.
        beyond /= RIDGE + beyond.sum() / max(min(spectrum.nodes, len(scores)) - scores.shape[1], 1)
    distance = _distances(scores, beyond, np.ones(len(scores), bool), spectrum.nodes)
    explained = (
        distance <= EXPLAINED * np.median(distance) + FREE_VALUES * one_of_each[0] / spectrum.nodes
    )
    for _ in range(3):
        kept = distance <= np.quantile(distance, CORE_SHARE) * (1 + 1e-5)
        distance = _distances(scores, beyond, kept, spectrum.nodes)
    typical = np.median(distance)
    for _ in range(3):
        before, kept = kept, distance <= CUTOFF * typical
        if (kept == before).all():
            break
        distance = _distances(scores, beyond, kept, spectrum.nodes)
        typical = np.median(distance[kept])
    near = distance <= CUTOFF * typical
    if own_units:
        relative = distance / np.maximum(squared_norms[present], 1e-300)
        near |= relative <= STRUCTURED * np.median(relative)
    population = 2 * explained[~near].sum() > (~near).sum()
    present[present] = near | (explained & population)
    return present


def _distances(
    scores: np.ndarray, beyond: np.ndarray, kept: np.ndarray, nodes: float
) -> np.ndarray:
    """Each sample's ridge Mahalanobis distance from the kept samples other than itself."""
    centred = scores - (kept / kept.sum()).astype(scores.dtype) @ scores
    scatter = (core := centred[kept]).T @ core
    ridge = RIDGE * np.trace(scatter) / nodes + 1e-9
    factor = cholesky(scatter + ridge * np.eye(len(scatter)), lower=True).astype(scores.dtype)
    whitened = solve_triangular(factor, centred.T, lower=True, overwrite_b=True, check_finite=False)
    leverage = np.einsum("kt,kt->t", whitened, whitened)
    share = 1 - kept / kept.sum()  # What is left of a kept sample once it has moved the mean.
    return leverage / (share * (share - kept * leverage)) + beyond
