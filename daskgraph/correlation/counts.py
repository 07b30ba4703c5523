"""Read counts: take out sequencing depth, which would otherwise link every gene to every other."""

import numpy as np

from daskgraph.correlation.margins import Margins, fill_gaps, margins, quantile


def depth_shares(block: np.ndarray) -> np.ndarray:
    """What each count adds to its sample's depth. No abundant gene outweighs the rest."""
    counts = fill_gaps(block)
    return counts / (1 + counts.mean(1, keepdims=True))


def count_margins(block: np.ndarray, depth: np.ndarray) -> Margins:
    """Scores of the counts under a negative binomial model with the mean in proportion to depth.

    Each gene is set against the depth of the other genes. A score has mean 0 at any depth, which
    the logarithm of a normalised count does not.
    """
    counts = fill_gaps(block)
    others = np.maximum(depth - depth_shares(block), 0) + 1e-3 * depth.mean()
    expected = others * (counts.sum(1) / others.sum(1))[:, None]
    scores = (block - expected) / (1 + expected)
    return Margins(scores - quantile(scores, 0.5), margins(block).informative)
