"""From the screen's candidates to one score for each pair.

Where measured nodes drive the others, the screen and a sparse regression agree on a node's best
neighbour, and the regression sharpens the ranking. Where hidden factors drive them, the two part
ways, and what a pair shares with the factors and with its neighbours says more. The balance is read
from that agreement. docs/method.md has what each term is worth.

Nodes are numbered with the possible neighbours (the regulators, or all nodes) first.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from daskgraph.stats.scores import strength_of
from daskgraph.stats.screen import as_places
from daskgraph.stats.single_effects import sparse_effects

CANDIDATES = 48
"""For each node, by the screen's size. Half may be negative by chance."""
NEIGHBORHOOD = 16
"""The best of those, which compete in the regression and count towards overlap and crowding."""
AGREEMENT = (0.4, 0.55)
"""Real expression sets lie below the first, and simulated networks above the second."""
COMMON_NEGATIVES = 0.25
"""The share of the strongest edges from which negative ones count in full."""
SHARED_WEIGHT, OVERLAP_WEIGHT = 0.75, 3.0
"""Of the factors' cosine and of the overlap, beside the screen. More favours complexes, and less
favours regulators' targets."""
EFFECT_WEIGHT, KERNEL_WEIGHT = 7.0, 10.0
"""Each brings its term's typical best to about that of the screen, some 5 root mean squares."""
HUB_POWER, CROWDING_POWER, ABUNDANCE_POWER = 1 / 3, 0.25, 0.14
"""Flat optima on the public sets. The last is per standard deviation of log abundance."""
HALF_SUPPORT = 20
"""A node that is detected in so few samples correlates by coincidence half the time."""


class Scores(NamedTuple):
    """The score of (node, neighbor) is both gains times `strength_of` the pair, plus bonuses."""

    node_gain: np.ndarray
    neighbor_gain: np.ndarray
    loadings: np.ndarray
    negative_weight: float
    places: np.ndarray
    """Rows (node, neighbor), one for each bonus. A place may have several."""
    bonus: np.ndarray

    @classmethod
    def of_estimates(
        cls, pairs: np.ndarray, values: np.ndarray, nodes: int, neighbors: int
    ) -> Self:
        """By the size of the estimate alone, as the paper's methods do."""
        gains, loadings = (np.zeros(nodes), np.zeros(neighbors)), np.empty((nodes, 0))
        return cls(*gains, loadings, 1.0, *_both_ways(pairs, abs(values), neighbors))


class Ranking(NamedTuple):
    """Where things stand before the pairs are tested."""

    scores: Scores
    candidates: np.ndarray
    """Each node's best neighbours, best first."""
    standing: np.ndarray
    """Their scores, over the mean of the nodes' best."""
    hidden: float
    """From 0, where measured nodes drive the others, to 1, where hidden factors do."""
    scales: np.ndarray
    """Of the screen, which are part of the gains."""

    def with_kernel(self, pairs: np.ndarray, estimates: np.ndarray, curvature: float) -> Scores:
        """Add the kernel estimates, as far as their fits found curvature that the screen misses."""
        scores, neighbors = self.scores, len(self.scores.neighbor_gain)
        places, bonus = _both_ways(pairs, KERNEL_WEIGHT * curvature * abs(estimates), neighbors)
        bonus *= scores.node_gain[places[:, 0]] * scores.neighbor_gain[places[:, 1]]
        bonus /= self.scales[places].prod(1)
        return scores._replace(
            places=np.concatenate([scores.places, places]), bonus=np.append(scores.bonus, bonus)
        )


def prior_gains(detected: np.ndarray, levels: np.ndarray | None) -> np.ndarray:
    """Favour well-measured nodes: often `detected` and, among counts, of high mean log count."""
    gains = np.sqrt(detected / (detected + HALF_SUPPORT))
    if levels is None:
        return gains
    abundance = levels + np.log(-np.expm1(-levels))
    deviations = (abundance - abundance.mean()) / max(abundance.std(), 0.5)
    return gains * np.exp(ABUNDANCE_POWER * deviations.clip(-3, 3))


def rank(
    candidates: np.ndarray,
    screened: np.ndarray,
    blocks: np.ndarray,
    loadings: np.ndarray,
    scales: np.ndarray,
    gains: np.ndarray,
    neighbors: int,
    samples: float,
) -> Ranking:
    """`screened` is the scaled screen of the `candidates`, by whose size they are in order.

    `blocks` holds the correlations of each node and its NEIGHBORHOOD. `gains` are the prior ones.
    """
    nodes, near = np.arange(len(candidates))[:, None], candidates[:, :NEIGHBORHOOD]
    effects = abs(sparse_effects(near, blocks, neighbors, samples))
    hidden = float(np.interp(np.mean(effects.argmax(1) == 0), AGREEMENT, [1, 0]))
    loadings = loadings[:, : loadings.shape[1] * (hidden > 0)] * np.float32((SHARED_WEIGHT * hidden)**0.5)
    strongest = screened[:, 0].astype(np.float64) ** 4  # The power leaves chance edges no say.
    negatives = strongest @ (screened[:, 0] < 0) / (strongest.sum() or 1)
    negative_weight = float(np.clip(negatives / COMMON_NEGATIVES, 0.1, 1))
    shared = np.column_stack([np.vecdot(loadings, loadings[column]) for column in candidates.T])
    strength = strength_of(screened, shared, negative_weight) * (candidates != nodes)

    overlap, crowding = _neighborhoods(candidates, strength)
    bonus = hidden * OVERLAP_WEIGHT * overlap
    bonus[:, :NEIGHBORHOOD] += (1 - hidden) * EFFECT_WEIGHT * effects / (effects.max(1).mean() or 1)
    influence = np.bincount(near.ravel(), effects.ravel(), neighbors)
    hubs = (influence / (influence.mean() or 1) + 0.01) ** (HUB_POWER * (1 - hidden))
    gains = gains * crowding ** (-CROWDING_POWER * hidden)
    factors = gains[nodes] * (gains[:neighbors] * hubs)[candidates]
    totals = np.where(candidates == nodes, -1, factors * (strength + bonus))
    order = np.argsort(-totals, stable=True)
    standing = np.take_along_axis(totals, order, 1).clip(0)

    listed = (bonus > 1e-4).ravel() & (candidates != nodes).ravel()
    scores = Scores(
        gains * scales,
        (gains * scales)[:neighbors] * hubs,
        loadings / scales[:, None],
        negative_weight,
        as_places(candidates)[listed],
        (factors * bonus).ravel()[listed],
    )
    standing /= standing[:, 0].mean() or 1
    return Ranking(scores, np.take_along_axis(candidates, order, 1), standing, hidden, scales)


def _neighborhoods(candidates: np.ndarray, strength: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's overlap with its node's neighbourhood, and how crowded each node's is.

    The overlap is a cosine, like WGCNA's topological overlap. Crowding is the mean strength there,
    which lets a small complex rank beside a large programme.
    """
    best = np.argsort(-strength, stable=True)[:, :NEIGHBORHOOD]
    near, weights = (np.take_along_axis(x, best, 1) for x in (candidates, strength))
    graph = sparse.csr_array((weights.ravel(), tuple(as_places(near).T)), (len(near),) * 2)
    graph = (graph + graph.T) / 2
    lengths = np.sqrt((graph * graph).sum(1)) + 1e-9
    overlap = np.zeros(candidates.shape)
    for third in near.T:
        links = graph[candidates.ravel(), third.repeat(candidates.shape[1])]
        overlap += graph[np.arange(len(near)), third][:, None] * links.reshape(candidates.shape)
    crowding = np.maximum(weights.mean(1), weights.mean() / 2) + 1e-9
    return overlap / lengths[:, None] / lengths[candidates], crowding / crowding.mean()


def _both_ways(
    pairs: np.ndarray, values: np.ndarray, neighbors: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair with whichever ends can be the neighbour."""
    places, values = np.concatenate([pairs, pairs[:, ::-1]]), np.tile(np.nan_to_num(values), 2)
    possible = (places[:, 1] < neighbors) & (values > 0)
    return places[possible], values[possible]
