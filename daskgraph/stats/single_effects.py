"""Sparse regression of each node on its candidates, in which hubs get the benefit of the doubt.

The screen spreads an effect over all the nodes that resemble its cause. Here they compete for it,
in the sum-of-single-effects model of Wang, Sarkar, Carbonetto and Stephens (2020). A candidate's
prior odds are learned from how often all the other nodes choose it.
"""

import numpy as np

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
    among = blocks[:, 1:, 1:] * (real[:, None] & real[:, :, None]).astype(np.float64)
    with_node = blocks[:, 0, 1:] * real.astype(np.float64)
    prior = np.full(neighbors, EXPECTED_DEGREE / neighbors)
    for _ in range(2):  # The first round learns the prior of the second.
        log_prior = np.log(prior / EFFECTS)[candidates]
        coefficients, inclusion = _single_effects(among, with_node, log_prior, samples)
        chosen = np.bincount(candidates.ravel(), inclusion.ravel(), neighbors)
        prior = (chosen + 0.5) / (len(candidates) + 0.5 * neighbors / EXPECTED_DEGREE)
    return coefficients


def _single_effects(
    among: np.ndarray, with_node: np.ndarray, log_prior: np.ndarray, samples: float
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and inclusion probabilities. Each effect picks one candidate, or none."""
    inclusion, means, explained = np.zeros((3, EFFECTS, *with_node.shape))
    uncertainty = np.zeros((EFFECTS, len(with_node)))
    left, variance = with_node.copy(), np.ones(len(with_node))
    for effect in list(range(EFFECTS)) * SWEEPS:
        left += explained[effect]
        noise = variance[:, None] / samples
        shrink = EFFECT_VARIANCE / (EFFECT_VARIANCE + noise)
        log_odds = log_prior + (np.log1p(-shrink) + shrink * left**2 / noise) / 2
        top = np.maximum(log_odds.max(1, keepdims=True), 0)
        odds = np.exp(log_odds - top)
        inclusion[effect] = odds / (odds.sum(1, keepdims=True) + np.exp(-top))
        means[effect] = inclusion[effect] * shrink * left
        explained[effect] = (among @ means[effect][..., None])[..., 0]
        second_moment = inclusion[effect] * shrink * (shrink * left**2 + noise)
        uncertainty[effect] = (second_moment - means[effect] * explained[effect]).sum(1)
        left -= explained[effect]
        fitted = (means.sum(0) * (with_node + left)).sum(1)
        variance = np.maximum(1 - fitted + uncertainty.sum(0), 1e-4)
    return means.sum(0), inclusion.sum(0)
