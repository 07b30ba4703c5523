"""From the screen's candidates to one score for each pair.

Where measured nodes drive the others, a sparse regression puts a node's effects on its best few
neighbours, of either sign, and sharpens the ranking. Where hidden programmes drive them, effects
scatter over many look-alikes, nearly all positive, and what a pair shares with the factors and with
its neighbours says more. The balance is read from the data.

Nodes are numbered with the possible neighbours (the regulators, or all nodes) first.
"""

from typing import NamedTuple, Self

import numpy as np

from daskgraph.stats.overlap import overlaps
from daskgraph.stats.scores import strength_of
from daskgraph.stats.screen import as_places, factor_loadings
from daskgraph.stats.single_effects import sparse_effects
from daskgraph.stats.spectrum import Factors

CANDIDATES = 48
"""For each node, by the screen's size. Half may be negative by chance."""
NEIGHBORHOOD = 16
"""The best of those, which compete in the regression and count towards overlap and crowding."""
DIRECTNESS, NEGATIVES_WORTH = (0.45, 0.53), 0.3
"""Bounds on a Ranking's `directness` plus up to so much for negative edges.
Real expression sets lie below the first bound, and simulated networks above the second."""
COMMON_NEGATIVES = 0.25
"""The share of the strongest edges from which negative ones count in full."""
SHARED_WEIGHT, OVERLAP_WEIGHT = 0.75, 3.0
"""Of the factors' cosine and of the overlap, beside the screen. More favours complexes, and less
favours regulators' targets."""
EFFECT_WEIGHT, KERNEL_WEIGHT = 7.0, 10.0
"""Each brings its term's typical best to about that of the screen, some 5 root mean squares."""
CURVED = 0.12
"""The kernel counts in full once the Fourier features take this share of their degrees of freedom.
They take about half of that in the paper's nonlinear model, and a sixth in its linear one."""
HUB_POWER, CROWDING_POWER, ABUNDANCE_POWER = 1 / 3, 0.25, 0.14
"""Flat optima on the public sets. The last is per standard deviation of log abundance."""
ATTENUATION_POWER = 0.2
"""Under Spearman's 0.5, which would blow up the noise of the rarest genes too."""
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
    directness: float
    """The share of a node's effects that its best neighbour has."""
    hidden: float
    """From 0, where measured nodes drive the others, to 1, where hidden factors do."""
    scales: np.ndarray
    """Of the screen, which are part of the gains."""

    def with_kernel(self, pairs: np.ndarray, estimates: np.ndarray, curvature: float) -> Scores:
        """Add the kernel estimates, as far as their fits found curvature that the screen misses."""
        scores, neighbors = self.scores, len(self.scores.neighbor_gain)
        weight = KERNEL_WEIGHT * min(curvature / CURVED, 1)
        places, bonus = _both_ways(pairs, weight * abs(estimates), neighbors)
        bonus *= scores.node_gain[places[:, 0]] * scores.neighbor_gain[places[:, 1]]
        bonus /= self.scales[places].prod(1)
        return scores._replace(
            places=np.concatenate([scores.places, places]), bonus=np.append(scores.bonus, bonus)
        )


class Measurement(NamedTuple):
    """How well each node is measured."""

    detected: np.ndarray
    levels: np.ndarray | None
    """Its mean log(1 + count), if the values are counts."""

    def gains(self, hidden: float) -> np.ndarray:
        """In a programme the abundant genes are the surer members. Among direct effects, few
        reads only weaken a true edge, and that is made up for."""
        gains = np.sqrt(self.detected / (self.detected + HALF_SUPPORT))
        if self.levels is None:
            return gains
        reliability = -np.expm1(-self.levels)  # Count / (1 + count).
        abundance = self.levels + np.log(reliability)
        deviations = ((abundance - abundance.mean()) / max(abundance.std(), 0.5)).clip(-3, 3)
        gains *= np.exp(ABUNDANCE_POWER * hidden * deviations)
        return gains * reliability ** (-ATTENUATION_POWER * (1 - hidden))


def rank(
    candidates: np.ndarray,
    screened: np.ndarray,
    blocks: np.ndarray,
    factors: Factors,
    scales: np.ndarray,
    measurement: Measurement,
    neighbors: int,
    samples: float,
) -> Ranking:
    """`screened` is the scaled screen of the `candidates`, by whose size they are in order.

    `blocks` holds the correlations of each node and its NEIGHBORHOOD.
    """
    nodes, near = np.arange(len(candidates))[:, None], candidates[:, :NEIGHBORHOOD]
    effects = abs(sparse_effects(near, blocks, neighbors, samples))
    strongest = screened[:, 0].astype(np.float64) ** 4  # The power leaves chance edges no say.
    negative_share = float(strongest @ (screened[:, 0] < 0) / (strongest.sum() or 1))
    negatives = min(negative_share / COMMON_NEGATIVES, 1)
    directness, negative_weight = _directness(effects, factors), max(negatives, 0.1)
    hidden = float(np.interp(directness + NEGATIVES_WORTH * negatives, DIRECTNESS, [1, 0]))
    loadings = factor_loadings(factors) * np.float32((SHARED_WEIGHT * hidden) ** 0.5)
    loadings = loadings if hidden else loadings[:, :0]
    shared = np.column_stack([np.vecdot(loadings, loadings[column]) for column in candidates.T])
    strength = strength_of(screened, shared, negative_weight) * (candidates != nodes)

    best = np.argsort(-strength, stable=True)[:, :NEIGHBORHOOD]
    closest, weights = (np.take_along_axis(x, best, 1) for x in (candidates, strength))
    bonus = hidden * OVERLAP_WEIGHT * overlaps(candidates, closest, weights)
    bonus[:, :NEIGHBORHOOD] += (1 - hidden) * EFFECT_WEIGHT * effects / (effects.max(1).mean() or 1)
    influence = np.bincount(near.ravel(), effects.ravel(), neighbors)
    hubs = (influence / (influence.mean() or 1) + 0.01) ** (HUB_POWER * (1 - hidden))
    gains = measurement.gains(hidden) * crowding_gains(weights) ** hidden
    both = gains[nodes] * (gains[:neighbors] * hubs)[candidates]
    totals = np.where(candidates == nodes, -1, both * (strength + bonus))
    order = np.argsort(-totals, stable=True)
    standing = np.take_along_axis(totals, order, 1).clip(0)

    listed = (bonus > 1e-4).ravel() & (candidates != nodes).ravel()
    scores = Scores(
        gains * scales,
        (gains * scales)[:neighbors] * hubs,
        loadings / scales[:, None],
        negative_weight,
        as_places(candidates)[listed],
        (both * bonus).ravel()[listed],
    )
    standing /= standing[:, 0].mean() or 1
    best_first = np.take_along_axis(candidates, order, 1)
    return Ranking(scores, best_first, standing, directness, hidden, scales)


def _directness(effects: np.ndarray, factors: Factors) -> float:
    """Judged on the nodes that the factors drive, since any node of noise has a clear best."""
    communality = factors.vectors**2 @ (factors.values * factors.signal_share)
    if not communality.any():
        return 1.0
    return float(np.average(effects[:, 0] / (effects.sum(1) + 1e-9), weights=communality))


def crowding_gains(strengths: np.ndarray) -> np.ndarray:
    """From each node's best. They let a small complex rank beside a large programme."""
    return np.maximum(strengths.mean(1) / (strengths.mean() or 1), 0.5) ** -CROWDING_POWER


def _both_ways(
    pairs: np.ndarray, values: np.ndarray, neighbors: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair with whichever ends can be the neighbour."""
    places, values = np.concatenate([pairs, pairs[:, ::-1]]), np.tile(np.nan_to_num(values), 2)
    possible = (places[:, 1] < neighbors) & (values > 0)
    return places[possible], values[possible]
