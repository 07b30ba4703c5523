"""From the screen, the sparse regression and the kernel estimates to one score per pair.

Nodes are numbered with the possible neighbours (the regulators, or all nodes) first.
"""

from typing import NamedTuple

import numpy as np

from daskgraph.stats.kernel import Tested
from daskgraph.stats.screen import as_places

SPARSE_WEIGHT = 20.0
HUB_POWER = 1 / 3
KERNEL_WEIGHT = 12.0
HALF_SUPPORT = 20
FULL_ROW = 10
"""A row of fewer values is filled up with the overall mean. With one regulator, each value would
otherwise be set against itself, and all would score the same."""


class Scores(NamedTuple):
    """The score of (node, neighbor) is node_gain x neighbor_gain x |screen|, plus its bonuses."""

    node_gain: np.ndarray
    neighbor_gain: np.ndarray
    places: np.ndarray
    """Rows (node, neighbor), one for each bonus. A place may have several."""
    bonus: np.ndarray


class Ranking(NamedTuple):
    """Where things stand before the kernel step."""

    scores: Scores
    hub: np.ndarray
    """The factor by which each neighbour is favoured for its many strong effects."""
    candidates: np.ndarray
    """Each node's best neighbours, best first."""
    samples: int


def screen_scores(row_means: np.ndarray, column_means: np.ndarray) -> Scores:
    """Set each screen value against the mean size of its row's and of its column's."""
    if (share := len(column_means) / FULL_ROW) < 1:
        row_means = share * row_means + (1 - share) * row_means.mean()
    rows, columns = (1 / np.where(m > 0, m, np.inf) for m in (row_means, column_means))
    return Scores(rows * row_means.mean(), columns, np.empty((0, 2), int), np.empty(0))


def rank_candidates(
    screen: Scores,
    candidates: np.ndarray,
    screened: np.ndarray,
    coefficients: np.ndarray,
    samples: int,
) -> Ranking:
    """Add the sparse `coefficients` to the candidates' scores `screened`, which are best first.

    They count for as much as they agree with the screen on each node's best neighbour. The two part
    ways where hidden factors drive everything, and there a sparse model is the wrong one.
    """
    neighbors = len(screen.neighbor_gain)
    effects = abs(coefficients)
    agreement = np.mean(effects.argmax(1) == 0)
    influence = np.bincount(candidates.ravel(), effects.ravel(), neighbors)
    hub = (influence / (influence.mean() + 1e-12) + 0.01) ** (HUB_POWER * agreement)
    relative = effects / (effects.max(1).mean() + 1e-12)
    bonus = SPARSE_WEIGHT * agreement**2 * relative * hub[candidates]
    scores = Scores(
        screen.node_gain, screen.neighbor_gain * hub, as_places(candidates), bonus.ravel()
    )
    order = np.argsort(-(screened * hub[candidates] + bonus), axis=1, kind="stable")
    return Ranking(scores, hub, np.take_along_axis(candidates, order, 1), samples)


def screened_scores(ranking: Ranking, tested: Tested) -> Scores:
    """Add the kernel estimates, as far as their fits found curvature that the screen misses."""
    estimate, curvature = tested.estimates.partial_correlation, tested.estimates.curvature
    places, bonus = _both_ways(tested.pairs, curvature.mean() * abs(estimate), len(ranking.hub))
    bonus *= KERNEL_WEIGHT * ranking.hub[places[:, 1]]
    return ranking.scores._replace(
        places=np.concatenate([ranking.scores.places, places]),
        bonus=np.concatenate([ranking.scores.bonus, bonus]),
    )


def discount_rare(scores: Scores, informative: np.ndarray) -> Scores:
    """Lower the scores of nodes with few `informative` values, which correlate by coincidence."""
    support = np.sqrt(informative / (informative + HALF_SUPPORT))
    node_gain, neighbor_gain, places, bonus = scores
    return Scores(
        node_gain * support,
        neighbor_gain * support[: len(neighbor_gain)],
        places,
        bonus * support[places].prod(1),
    )


def estimate_scores(tested: Tested, nodes: int, neighbors: int) -> Scores:
    """Score by the size of the estimate alone, as the paper's methods do."""
    places, bonus = _both_ways(tested.pairs, abs(tested.estimates.partial_correlation), neighbors)
    return Scores(np.zeros(nodes), np.zeros(neighbors), places, bonus)


def _both_ways(
    pairs: np.ndarray, values: np.ndarray, neighbors: int
) -> tuple[np.ndarray, np.ndarray]:
    mutual = pairs[:, 0] < neighbors
    values = np.nan_to_num(values)
    return np.concatenate([pairs, pairs[mutual, ::-1]]), np.concatenate([values, values[mutual]])
