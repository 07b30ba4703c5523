"""Read counts: take out sequencing depth, which would otherwise link every gene to every other."""

import numpy as np

from daskgraph.stats.covariates import fitted, unexplained
from daskgraph.stats.margins import Margins, fill_gaps, margins, normalise

SCORING_STEPS = 5
MOST_READS = 1e15
"""More is a code for a missing value. It counts as no read, so that it sways no gene's mean."""


def in_float32(block: np.ndarray) -> np.ndarray:
    return np.where(block > MOST_READS, 0, block).astype(np.float32)


def depth_sums(block: np.ndarray, basis: np.ndarray | None) -> np.ndarray:
    """Per sample: its weighted counts, and what they would be at an average depth.

    Adds over blocks. The first row over the second is the depth.
    """
    counts = fill_gaps(block)
    return np.array([part.sum(0, np.float64) for part in _shares(counts, _rates(counts, basis))])


def count_margins(block: np.ndarray, depth: np.ndarray, basis: np.ndarray | None) -> Margins:
    """log(1 + count), less its own gene's quadratic trend in log(1 + expected count).

    Dividing by depth before the logarithm would leave a trend in every sparse gene. Each gene is
    set against the depth of the other genes. A falling trend is not depth, but the mirror image of
    the gene itself in totals that were made equal, so it stays. The covariates in `basis`
    are fitted together with the trend, since batches differ in depth too.
    """
    counts = fill_gaps(block)
    rates = _rates(counts, basis)
    (found, usual), (own, own_usual) = depth.astype(block.dtype), _shares(counts, rates)
    floor = 1e-3 * found.mean() + 1e-12
    expected = np.maximum(found - own, 0) + floor
    if basis is not None:
        expected *= (rates + 1e-12) / (np.maximum(usual - own_usual, 0) + floor)
    expected = expected * (counts.sum(1) / expected.sum(1))[:, None] + 1e-12
    level = normalise(np.log1p(expected))
    bend = normalise(unexplained(level**2, basis))
    level = normalise(unexplained(level, basis))
    bend = normalise(bend - level * _along(bend, level))
    residuals = unexplained(np.log(1 + counts), basis)
    residuals -= residuals.mean(1, keepdims=True)
    slope, curve = _along(residuals, level), _along(residuals, bend)
    residuals -= (slope > 0) * slope * level + (slope > 0) * curve * bend
    # Deep samples vary more, and say more: even out only a little of that.
    residuals *= (1 + 1 / expected) ** 0.125
    residuals[np.isnan(block)] = np.nan
    return Margins(margins(residuals).deviations, margins(block).informative)


def _rates(counts: np.ndarray, basis: np.ndarray | None) -> np.ndarray:
    """Each gene's mean count, which the covariates multiply. Fitted by Fisher scoring."""
    mean = counts.mean(1, keepdims=True)
    if basis is None:
        return mean
    rates = np.exp(fitted(np.log(counts + np.minimum(mean, 1) + 1e-12), basis))
    for _ in range(SCORING_STEPS):
        step = fitted(counts / rates - 1, basis)
        rates *= np.exp(step / np.maximum(abs(step).max(1, keepdims=True), 1))
    return rates


def _shares(counts: np.ndarray, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each count adds to the depth sums. No abundant gene outweighs the rest."""
    return counts / (1 + rates), np.broadcast_to(rates / (1 + rates), counts.shape)


def _along(rows: np.ndarray, units: np.ndarray) -> np.ndarray:
    return np.vecdot(rows, units)[:, None]
