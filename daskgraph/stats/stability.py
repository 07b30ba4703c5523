"""What recurs in half of the samples: the best pairs, and the modules."""

import numpy as np
from scipy import sparse

from daskgraph.stats.conditioning import ABSENT, pair_count
from daskgraph.stats.ranking import Ranking

CHANCE_SHARE = 0.1
"""Of a small graph's pairs. Were more picked in each subsample, noise would seem stable."""


def picks_per_subsample(significant: int, nodes: int, neighbors: int) -> int:
    """As many pairs as the network has edges or, if those are few, one for each node."""
    return max(significant, min(nodes, int(CHANCE_SHARE * pair_count(nodes, neighbors))), 1)


def best_pairs(ranking: Ranking, count: int) -> np.ndarray:
    """`count` rows (earlier node, later node), padded with ABSENT. A pair has its better end."""
    nodes, width = ranking.candidates.shape
    order = np.argsort(-ranking.standing, axis=None, stable=True)[: 2 * count]
    order = order[ranking.standing.flat[order] > 0]
    pairs = np.sort(np.column_stack([order // width, ranking.candidates.flat[order]]))
    first = np.sort(np.unique(pairs @ [nodes, 1], return_index=True)[1])[:count]
    return np.pad(pairs[first], [(0, count - len(first)), (0, 0)], constant_values=ABSENT)


def pair_shares(picks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs among subsamples x picks x 2, and the share of the subsamples that has each."""
    pairs, counts = np.unique(picks[picks[..., 0] != ABSENT], axis=0, return_counts=True)
    return pairs, counts / len(picks)


def best_overlaps(labels: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each module's Jaccard index with its best match among `others` (Hennig 2007). -1 is none."""
    both, best = (labels >= 0) & (others >= 0), np.zeros(labels.max() + 1)
    shape = len(best) + 1, others.max() + 2
    shared = sparse.coo_array((np.ones(both.sum()), (labels[both], others[both])), shape)
    shared.sum_duplicates()
    sizes = np.bincount(labels + 1)[shared.row + 1] + np.bincount(others + 1)[shared.col + 1]
    np.maximum.at(best, shared.row, shared.data / (sizes - shared.data))
    return best
