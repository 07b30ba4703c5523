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
"""Few edges beyond these pass, and a hub's further ones are tested from their other ends. Sparse
pairs cost little, and their order is less sure, so there all ON_OFFER are tested."""
SMALL_GRAPH = 5000
"""Up to this many pairs, every one is tested."""
ON_OFFER, FORCED, CHOSEN = 12, 4, 4
"""Of a target's best neighbours, up to FORCED that outrank the partner are given, and up to CHOSEN
more if they matter beside it."""
STRICTNESS = 0.85
"""To matter, a t statistic must reach this share of the largest that chance gives."""
BROAD_SHARE, BROAD_NODES = 0.03, 2
"""A factor is given if it has this share of all variance, and that of so many nodes more. A
narrower one is a programme of some nodes, whose members are each other's neighbours."""
CHANCE_Z = 3.0
"""A node that correlates with a factor by fewer standard errors does not measure it."""
LEAST_VARIANCE = 1e-5
"""A regressor with less left is the rounding of float32."""
ABSENT = -1


def pair_count(nodes: int, neighbors: int) -> int:
    """Of the pairs with a possible neighbour at one end or both."""
    return neighbors * (nodes - neighbors) + neighbors * (neighbors - 1) // 2


def all_pairs(nodes: int, neighbors: int) -> np.ndarray:
    """Those pairs, as rows (node, earlier node)."""
    return np.column_stack(np.tril_indices(nodes, -1, neighbors)).astype(np.int32)


def partners_per_node(nodes: int, neighbors: int, is_sparse: bool = False) -> int:
    small = pair_count(nodes, neighbors) <= SMALL_GRAPH
    return neighbors if small else min(ON_OFFER if is_sparse else TESTED_PER_NODE, neighbors)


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
    broad: int
    """How many of the first are given."""
    measured: np.ndarray
    """Whether a node is its own factor, as a hub is: given it, only noise is left of that."""
    excess: np.ndarray
    """What each factor adds to the squared correlations with all nodes, as far as it reaches."""

    @classmethod
    def of(cls, factors: Factors) -> Self:
        (_, nodes, samples, _), values = factors.eigenvalues, factors.values
        squares = factors.vectors.astype(np.float64) ** 2
        broad = int((values > BROAD_SHARE * nodes + BROAD_NODES).sum())
        firm = np.where(squares * values * samples > CHANCE_Z**2, squares, 0)
        explained = firm @ values**2
        left = firm @ values**3 / (explained + 1e-30) - explained
        reach = np.minimum(3 / nodes / (squares**2).sum(0), 1)  # 1 for normal loadings.
        excess = (values - 1) * values * factors.signal_share * reach  # Less the diagonal.
        measured = (left < factors.eigenvalues.edge) & (left < explained / 3)
        return cls(values, factors.vectors, broad, measured, excess)

    def broad_loadings(self) -> np.ndarray:
        return self.vectors[:, : self.broad]

    def own_factors(self, partners: np.ndarray) -> np.ndarray:
        """The direction among the broad factors that each partner itself measures, or 0."""
        own = self.broad_loadings()[partners] * self.values[: self.broad]
        own *= self.measured[partners, None] & (np.vecdot(own, own) > 1)[:, None]
        return own / (np.linalg.norm(own, axis=1, keepdims=True) + 1e-30)


def given_factors(own: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The factors that each pair is given: the broad ones but its `own`, from all other nodes.

    `ends` are the pairs' broad loadings. Gives each factor's weights on the scores of all nodes
    (pairs x k x k), and what to take off for either end (pairs x k x 2).
    """
    weights = np.eye(own.shape[1]) - own[:, :, None] * own[:, None]
    # One of these factors is now a sum of the others, which would make the fits singular.
    weights[np.argsort(-abs(own)).argsort() < own.any(1, keepdims=True)] = 0
    return weights, weights @ ends.mT


class Conditioned(NamedTuple):
    """One entry for each pair."""

    given: np.ndarray
    """Places in the pair's set, padded with ABSENT."""
    correlation: np.ndarray
    """The linear partial correlation; NaN where nothing is left of an end."""
    excess: np.ndarray
    """T times the mean squared correlation of the target's residual with all nodes, beyond chance:
    an empirical null, for what the narrow factors leave in it."""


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
    covariance, loadings = _with_factors(sets, blocks, confounders)
    state, everyone = _Sweep(covariance, confounders.broad + FORCED + CHOSEN + 1), np.arange(count)
    for factor in range(confounders.broad):
        state.regress_on(np.full(count, size + factor))
    given = np.full((count, FORCED + CHOSEN), ABSENT)
    for slot in range(min(FORCED, size - 2)):
        given[:, slot] = state.regress_on(np.where(slot < ranks, slot + 2, ABSENT))
    threshold = STRICTNESS**2 * 2 * math.log(max(neighbors, 20))
    for slot in range(FORCED, FORCED + CHOSEN):
        degrees = samples - 3 - confounders.broad - (given != ABSENT).sum(1)
        gains = state.gains_beside_partner()[:, :size] * degrees[:, None]
        best = gains.argmax(1)
        if not (matters := gains[everyone, best] > threshold).any():
            break
        given[:, slot] = state.regress_on(np.where(matters, best, ABSENT))
    left = state.variances[:, :2]
    product = np.where(left.min(1) > LEAST_VARIANCE, left.prod(1), np.nan)
    correlation = (state.ends[:, 0, 1] / np.sqrt(product)).clip(-1, 1)

    state.regress_on(np.ones(count, int))
    mixed, nodes = state.combinations().astype(np.float32) @ loadings, len(confounders.vectors)
    removed, squares = (sizes := np.vecdot(mixed, mixed))[:, :-1].sum(1), sizes[:, -1]
    squares = squares / np.maximum(state.variances[:, 0], LEAST_VARIANCE)
    squares -= np.nan_to_num(correlation) ** 2  # The pair's own link is a factor too.
    by_chance = (confounders.excess / confounders.values).sum() / nodes
    excess = samples * squares / np.maximum(nodes - removed, 1) - by_chance
    return Conditioned(given, correlation, np.maximum(excess, 0))


def _with_factors(
    sets: np.ndarray, blocks: np.ndarray, confounders: Confounders
) -> tuple[np.ndarray, np.ndarray]:
    """The covariance of each pair's set and, last, its given factors. Also their loadings: rows
    whose squared lengths are the sums of squared covariances with all nodes."""
    vectors, broad = confounders.vectors[sets], confounders.broad
    weights, ends = given_factors(confounders.own_factors(sets[:, 1]), vectors[:, :2, :broad])
    scaled = weights * confounders.values[:broad]
    with_scores = scaled @ vectors[..., :broad].mT
    with_set = with_scores - ends @ blocks[:, :2]
    among = scaled @ weights.mT - with_scores[..., :2] @ ends.mT - ends @ with_set[..., :2].mT
    factors = -ends @ vectors[:, :2]
    factors[..., :broad] += weights
    loadings = np.concatenate([vectors, factors], 1, dtype=np.float32)
    loadings *= np.sqrt(confounders.excess, dtype=np.float32)
    return np.block([[blocks, with_set.mT], [with_set, among]]), loadings


class _Sweep:
    """A Cholesky factorisation for each pair, which takes its regressors one at a time."""

    def __init__(self, covariance: np.ndarray, most: int) -> None:
        count, size, _ = covariance.shape
        self.covariance, self.taken = covariance, 0
        self.factor = np.zeros((count, most, 2 * size))
        """What each regressor adds, at variance 1: its covariances with the variables, and then
        its coefficients as a sum of them."""
        self.variances = np.einsum("pnn->pn", covariance).copy()
        self.ends = covariance[:, :2].copy()
        """These two are of what is left."""

    def regress_on(self, places: np.ndarray) -> np.ndarray:
        """Take out one regressor for each pair. Gives ABSENT where there was none to take."""
        variance = self.variances[np.arange(len(places)), places]
        taken = (places != ABSENT) & (variance > LEAST_VARIANCE)
        row = self._left_of(places) / np.sqrt(np.where(taken, variance, np.inf))[:, None]
        self.factor[:, self.taken], self.taken = row, self.taken + 1
        row = row[:, : self.variances.shape[1]]
        self.variances -= row**2
        self.ends -= row[:, :2, None] * row[:, None]
        return np.where(taken, places, ABSENT)

    def _left_of(self, places: np.ndarray) -> np.ndarray:
        pairs, size = np.arange(len(places)), self.variances.shape[1]
        factor = self.factor[:, : self.taken]
        row = np.vecmat(-factor[pairs, :, places], factor)
        row[:, :size] += self.covariance[pairs, places]
        row[pairs, size + places] += 1
        return row

    def combinations(self) -> np.ndarray:
        """The coefficients of what each regressor added and, last, of the rest of the target."""
        target = self._left_of(np.zeros(len(self.factor), int))[:, None]
        rows = np.concatenate([self.factor[:, : self.taken], target], 1)
        return rows[..., self.variances.shape[1] :]

    def gains_beside_partner(self) -> np.ndarray:
        """Each regressor's t² over the degrees of freedom, in a fit that has the partner too."""
        target, partner = self.ends.swapaxes(0, 1)
        slopes = partner / np.maximum(partner[:, 1:2], LEAST_VARIANCE)
        variances = self.variances - slopes * partner
        squares = (target - slopes * target[:, 1:2]) ** 2
        gains = squares / np.maximum(variances * variances[:, :1] - squares, 1e-12)
        gains[:, :2] = 0
        return np.where(
            (variances > LEAST_VARIANCE) & (variances[:, :1] > LEAST_VARIANCE), gains, 0
        )
