"""Sparse regression of each node on its candidates, in which hubs get the benefit of the doubt.

The screen spreads an effect over all the nodes that resemble its cause. Here they compete for it,
in the sum-of-single-effects model of Wang, Sarkar, Carbonetto and Stephens (2020). A candidate's
prior odds are learned from how often all the other nodes choose it.
"""

import numpy as np

from daskgraph.stats.margins import bands

EFFECTS = 4
"""Most genes have fewer direct regulators that the data can show."""
EFFECT_VARIANCE = 0.1
"""The prior of a standardised coefficient: a typical one is 0.3."""
SWEEPS = 8
"""Over the effects. The ranking has settled by then."""
EXPECTED_DEGREE = 2
"""Before any prior is learned."""


def sparse_effects(
    candidates: np.ndarray, blocks: np.ndarray, neighbors: int, samples: float
) -> np.ndarray:
    """Posterior mean coefficients, nodes x candidates. O(size of `blocks`).

    `blocks` holds, for each node, the correlations of the node itself and then its candidates.
    """
    real = candidates != np.arange(len(candidates))[:, None]
    coefficients, inclusion = np.empty((2, *candidates.shape))
    prior = np.full(neighbors, EXPECTED_DEGREE / neighbors)
    for _ in range(2):  # The first round learns the prior of the second.
        log_prior = np.log(prior / EFFECTS)[candidates]
        for rows in bands(blocks):
            found = _single_effects(blocks[rows], real[rows], log_prior[rows], samples)
            coefficients[rows], inclusion[rows] = found
        chosen = np.bincount(candidates.ravel(), inclusion.ravel(), neighbors)
        prior = (chosen + 0.5) / (len(candidates) + 0.5 * neighbors / EXPECTED_DEGREE)
    return coefficients


def _single_effects(
    blocks: np.ndarray, real: np.ndarray, log_prior: np.ndarray, samples: float
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and inclusion probabilities. Each effect picks one candidate, or none.

    Inside, the nodes are the last axis, along which sums over the few candidates vectorise.
    """
    among = blocks[:, 1:, 1:] * (real[:, None] & real[:, :, None]).astype(np.float64)
    with_node, log_prior = np.array([(blocks[:, 0, 1:] * real).T, log_prior.T], order="C")
    inclusion, means, explained = np.zeros((3, EFFECTS, *with_node.shape))
    uncertainty = np.zeros((EFFECTS, len(blocks)))
    left, variance = with_node.copy(), np.ones(len(blocks))
    for effect in list(range(EFFECTS)) * SWEEPS:
        left += explained[effect]
        noise = variance / samples
        shrink, squares = EFFECT_VARIANCE / (EFFECT_VARIANCE + noise), left**2
        log_odds = log_prior + np.log1p(-shrink) / 2 + squares * (shrink / noise / 2)
        top = log_odds.max(0, initial=0)
        odds = np.exp(np.maximum(log_odds - top, -60))  # Tinier numbers are slow, and add nothing.
        inclusion[effect] = odds / (odds.sum(0) + np.exp(-top))
        means[effect] = (shrunk := inclusion[effect] * shrink) * left
        explained[effect] = np.matvec(among, means[effect].T.copy()).T
        second_moment = shrunk * (shrink * squares + noise)
        uncertainty[effect] = (second_moment - means[effect] * explained[effect]).sum(0)
        left -= explained[effect]
        fitted = (means.sum(0) * (with_node + left)).sum(0)
        variance = np.maximum(1 - fitted + uncertainty.sum(0), 1e-4)
    return means.sum(0).T, inclusion.sum(0).T
