"""Read counts: take out sequencing depth, which would otherwise link every gene to every other."""

import numpy as np

from daskgraph.correlation.covariates import STEPS, fitted, unexplained
from daskgraph.correlation.margins import Margins, fill_gaps, margins, normalise


def depth_shares(block: np.ndarray) -> np.ndarray:
    """What each count adds to its sample's depth. No abundant gene outweighs the rest."""
    counts = fill_gaps(block)
    return counts / (1 + counts.mean(1, keepdims=True))


def count_margins(block: np.ndarray, depth: np.ndarray, basis: np.ndarray | None) -> Margins:
    """log(1 + count), less its own gene's quadratic trend in log(1 + expected count).

    Dividing by depth before the logarithm would leave a trend in every sparse gene. Each gene is
    set against the depth of the other genes. A falling trend is not depth, but the mirror image of
    the gene itself in totals that were made equal, so it stays. The covariates in `basis`
    are fitted together with the trend, since batches differ in depth too.
    """
    counts = fill_gaps(block)
    others = np.maximum(depth - depth_shares(block), 0) + 1e-3 * depth.mean() + 1e-12
    expected = _expected(counts, others, basis) + 1e-12
    level = normalise(np.log1p(expected))
    bend = normalise(unexplained(level**2, basis))
    level = normalise(unexplained(level, basis))
    bend = normalise(bend - _along(bend, level))
    residuals = unexplained(np.log1p(counts), basis)
    residuals -= residuals.mean(1, keepdims=True)
    rising = (residuals * level).sum(1, keepdims=True) > 0
    residuals -= rising * (_along(residuals, level) + _along(residuals, bend))
    # Deep samples vary more, and say more: even out only a little of that.
    residuals *= (1 + 1 / expected) ** 0.125
    residuals[np.isnan(block)] = np.nan
    return Margins(margins(residuals).deviations, margins(block).informative)


def _expected(counts: np.ndarray, depth: np.ndarray, basis: np.ndarray | None) -> np.ndarray:
    """Depth times the gene's rate, which the covariates multiply. Fitted by Fisher scoring."""
    if basis is None:
        return depth * (counts.sum(1) / depth.sum(1))[:, None]
    depth = np.exp(unexplained(np.log(depth), basis))
    depth /= depth.mean(1, keepdims=True)
    rate = counts.mean(1, keepdims=True) + 1e-12
    for _ in range(STEPS):
        rate = rate * np.exp(fitted(counts / rate - depth, basis).clip(-1, 1))
    return depth * rate


def _along(rows: np.ndarray, units: np.ndarray) -> np.ndarray:
    return units * (rows * units).sum(1, keepdims=True)
