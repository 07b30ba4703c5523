"""Which pairs are tested, and what each is conditioned on.

One end is enough: if a partner is no neighbour of a target, the two are independent given the
target's own neighbours. So a hub is tested from its targets' ends, where little else is needed.
Everything here reads the correlation matrix alone.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from daskgraph.stats.spectrum import Factors

TESTED_PER_NODE = 5
"""Few edges beyond these pass, and a hub's further ones are tested from their other ends."""
SMALL_GRAPH = 5000
"""Up to this many pairs, every one is tested."""
ON_OFFER, FORCED, CHOSEN = 12, 4, 4
"""Of a target's best neighbours, up to FORCED that outrank the partner are given, and up to CHOSEN
more if they matter beside it."""
STRICTNESS = 0.85
"""To matter, a t statistic must reach this share of the largest that chance gives."""
BROAD = 0.02
"""A factor is given from this share of all variance on, and in full from twice that. A narrower
one is a programme of some nodes, whose members are each other's neighbours."""
SELECTED_EXCESS = 3.2
"""Times the excess variance at an average node. The best candidates have more than the average."""
LEAST_VARIANCE = 1e-5
"""A regressor with less left is the rounding of float32."""
ABSENT = -1


def pair_count(nodes: int, neighbors: int) -> int:
    """Of the pairs with a possible neighbour at one end or both."""
    return neighbors * (nodes - neighbors) + neighbors * (neighbors - 1) // 2


def all_pairs(nodes: int, neighbors: int) -> np.ndarray:
    """Those pairs, as rows (node, earlier node)."""
    return np.column_stack(np.tril_indices(nodes, -1, neighbors)).astype(np.int32)


def tested_per_node(nodes: int, neighbors: int) -> int:
    small = pair_count(nodes, neighbors) <= SMALL_GRAPH
    return neighbors if small else min(TESTED_PER_NODE, neighbors)


def pairs_to_test(candidates: np.ndarray, count: int, neighbors: int) -> np.ndarray:
    """Rows (target, the partner's place among its candidates) of each node's `count` best.

    A pair is tested from the end that ranks the other higher, and from both if they agree.
    """
    targets, ranks = np.indices(candidates[:, :count].shape).reshape(2, -1)
    partners = candidates[targets, ranks]
    keys = np.maximum(targets, partners) * neighbors + np.minimum(targets, partners)
    _, pair = np.unique(keys, return_inverse=True)
    np.minimum.at(least := np.full(len(keys), count), pair, ranks)
    return np.column_stack([targets, ranks])[(ranks == least[pair]) & (targets != partners)]


class Confounders(NamedTuple):
    """The leading factors, as the tests allow for them."""

    values: np.ndarray
    vectors: np.ndarray
    gains: np.ndarray
    """Of the first few, which are broad: their weights in a node's common factor."""
    measured: np.ndarray
    """Whether a node is its own factor, as a hub is: given it, only noise is left of that."""
    excess: np.ndarray
    """What each factor adds to the squared correlations with all nodes, as far as it reaches."""

    @classmethod
    def of(cls, factors: Factors) -> Self:
        (_, nodes, samples, _), values = factors.eigenvalues, factors.values
        squares = factors.vectors.astype(np.float64) ** 2
        gains = factors.signal_share * (values / nodes / BROAD - 1).clip(0, 1)
        explained = squares @ values**2
        left = squares @ values**3 / (explained + 1e-30) - explained
        reach = np.minimum(3 / nodes / (squares**2).sum(0), 1)  # 1 for normal loadings.
        excess = values**2 * factors.signal_share * reach
        measured = (left < 1 + nodes / samples) & (left < explained / 3)
        return cls(values, factors.vectors, gains[gains > 0], measured, excess)

    def broad_loadings(self) -> np.ndarray:
        return self.vectors[:, : len(self.gains)]

    def common_factor(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the broad factors say of each target, from all nodes but the pair.

        Gives its weights on those factors' scores, and what to take off for either end. A factor
        that the partner itself measures is left out.
        """
        ends = self.broad_loadings()[pairs].astype(np.float64)
        weights = ends[:, 0] * self.gains
        own = ends[:, 1] * self.values[: len(self.gains)] * self.measured[pairs[:, 1:]]
        weights -= own * (np.vecdot(weights, own) / (np.vecdot(own, own) + 1e-30))[:, None]
        return weights, np.vecdot(ends, weights[:, None])


class Conditioned(NamedTuple):
    """One entry for each pair."""

    given: np.ndarray
    """Places in the pair's set, padded with ABSENT."""
    correlation: np.ndarray
    """The linear partial correlation; NaN where nothing is left of an end."""
    inflation: np.ndarray
    """How much wider than 1 / T its null is, for what the factors leave in the target."""


def condition(
    sets: np.ndarray,
    blocks: np.ndarray,
    ranks: np.ndarray,
    confounders: Confounders,
    neighbors: int,
    samples: float,
) -> Conditioned:
    """Forward selection for each row of `sets`: a target, a partner and the target's candidates.

    `blocks` are their correlations, and `ranks` the partners' places among the candidates.
    """
    count, size = sets.shape
    state, everyone = _Sweep.of(sets, blocks, confounders), np.arange(count)
    state.regress_on(np.full(count, size))
    given = np.full((count, FORCED + CHOSEN), ABSENT)
    for slot in range(min(FORCED, size - 2)):
        given[:, slot] = state.regress_on(np.where(slot < ranks, slot + 2, ABSENT))
    threshold = STRICTNESS**2 * 2 * math.log(max(neighbors, 20))
    for slot in range(FORCED, FORCED + CHOSEN):
        degrees = samples - 3 - (given != ABSENT).sum(1)
        gains = state.gains_beside_partner()[:, :size] * degrees[:, None]
        best = gains.argmax(1)
        given[:, slot] = state.regress_on(np.where(gains[everyone, best] > threshold, best, ABSENT))
    left = state.covariance[:, [0, 1], [0, 1]]
    product = np.where(left.min(1) > LEAST_VARIANCE, left.prod(1), np.nan)
    correlation = (state.covariance[:, 0, 1] / np.sqrt(product)).clip(-1, 1)

    state.regress_on(np.ones(count, int))
    loadings, nodes = state.loadings[:, 0], len(confounders.vectors)
    squares = np.vecdot(loadings, loadings) / np.maximum(state.covariance[:, 0, 0], LEAST_VARIANCE)
    by_chance = (confounders.excess / confounders.values).sum() / nodes
    excess = samples * squares / np.maximum(nodes - state.removed, 1) - by_chance
    return Conditioned(given, correlation, SELECTED_EXCESS * np.maximum(excess, 0))


class _Sweep(NamedTuple):
    """What is left of each pair's set and, last, its common factor, as regressors go."""

    covariance: np.ndarray
    loadings: np.ndarray
    """Rows whose squared lengths are the sums of squared covariances with all nodes."""
    removed: np.ndarray
    """The variance of all nodes that has gone."""

    @classmethod
    def of(cls, sets: np.ndarray, blocks: np.ndarray, confounders: Confounders) -> Self:
        weights, own = confounders.common_factor(sets[:, :2])
        vectors, broad = confounders.vectors[sets], weights.shape[1]
        scaled = weights * confounders.values[:broad]
        with_scores = np.vecdot(vectors[..., :broad], scaled[:, None])
        with_set = with_scores - np.einsum("pe,pen->pn", own, blocks[:, :2])
        covariance = np.pad(blocks.astype(np.float64), ((0, 0), (0, 1), (0, 1)))
        covariance[:, -1, :-1] = covariance[:, :-1, -1] = with_set
        both = with_scores[:, :2] + with_set[:, :2]
        covariance[:, -1, -1] = np.vecdot(scaled, weights) - np.vecdot(own, both)
        last = -np.einsum("pe,pek->pk", own, vectors[:, :2])
        last[:, :broad] += weights
        loadings = np.concatenate([vectors, last[:, None]], 1, dtype=np.float32)
        loadings *= np.sqrt(confounders.excess, dtype=np.float32)
        return cls(covariance, loadings, np.zeros(len(sets)))

    def regress_on(self, places: np.ndarray) -> np.ndarray:
        """Take out one regressor for each pair. Gives ABSENT where there was none to take."""
        variance = self.covariance[np.arange(len(places)), places, places]
        some = np.flatnonzero(taken := (places != ABSENT) & (variance > LEAST_VARIANCE))
        row, loadings = self.covariance[some, places[some]], self.loadings[some, places[some]]
        slopes = (row / variance[some, None])[:, :, None]
        self.covariance[some] -= slopes * row[:, None]
        self.loadings[some] -= slopes.astype(np.float32) * loadings[:, None]
        self.removed[some] += np.vecdot(loadings, loadings) / variance[some]
        return np.where(taken, places, ABSENT)

    def gains_beside_partner(self) -> np.ndarray:
        """Each regressor's t² over the degrees of freedom, in a fit that has the partner too."""
        slopes = self.covariance[:, 1] / np.maximum(self.covariance[:, 1, 1:2], LEAST_VARIANCE)
        variances = np.einsum("pnn->pn", self.covariance) - slopes * self.covariance[:, 1]
        squares = (self.covariance[:, 0] - slopes * self.covariance[:, 0, 1:2]) ** 2
        gains = squares / np.maximum(variances * variances[:, :1] - squares, 1e-12)
        gains[:, :2] = 0
        return np.where(
            (variances > LEAST_VARIANCE) & (variances[:, :1] > LEAST_VARIANCE), gains, 0
        )
