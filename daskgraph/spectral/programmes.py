"""Programmes: groups of genes that rise and fall together. Most genes of a cell may be in none."""

import numpy as np
from scipy import sparse

from daskgraph.spectral.candidates import adjacency
from daskgraph.stats.ranking import crowding_gains
from daskgraph.stats.screen import as_places
from daskgraph.stats.significance import tail_inflation

NEIGHBORS = 48
"""Of each gene. Other pairs count as unrelated, which keeps a programme to a few times this."""
CUT = 1.9
"""The least mean similarity of two groups that merge. The best 48 of noise are twice as much."""
LEAST_GENES = 5
"""Fewer are no use to an enrichment test."""
SAME, PART = 0.95, 0.8
"""Two groups whose underlying levels correlate so much are one programme: always from the first,
and from the second if what is left of the weaker could be chance."""
FEW_TO_MANY = (400, 1500)
SEARCHED, SEARCHED_RARE = (1.35, 0.7), (1.1, 0.7)
"""From few samples to many: linkage in noise stays under this share of the evidence that the best
of all groups would have. With few, chance neighbours are each other's neighbours too. The second
goes by the effective samples: rare genes that meet in one cell reach 0.9."""
MEMBER_Z = 2.5
"""A member's correlation with the rest of its programme, in standard errors."""


def linked_groups(neighbors: np.ndarray, similarities: np.ndarray) -> np.ndarray:
    """Labels by average linkage on each gene's nearest `neighbors`, or -1 outside any group."""
    gains = crowding_gains(similarities := similarities.clip(0))
    weights = similarities * gains[:, None] * gains[neighbors]
    graph = adjacency(as_places(neighbors), weights.ravel(), len(neighbors))
    return _numbered(average_linkage(graph.maximum(graph.T), np.ones(len(neighbors)), CUT))


def average_linkage(links: sparse.csr_array, sizes: np.ndarray, cut: float) -> np.ndarray:
    """The clusters at `cut` of groups of these `sizes`, between which the `links` are sums.

    Each round merges all pairs that are each other's nearest, which gives the same tree as merging
    one at a time. A cluster with no link at the cut is final, and drops out.
    """
    labels = np.arange(len(sizes))
    while True:
        pairs = links.tocoo()
        means = pairs.data / sizes[pairs.row] / sizes[pairs.col] * (pairs.row != pairs.col)
        above = np.flatnonzero(means >= cut)
        if not len(above):
            return labels
        rows, columns, means = pairs.row[above], pairs.col[above], means[above].astype("f4")
        best, own = np.zeros(len(sizes), "f4"), np.arange(len(sizes))
        np.maximum.at(best, rows, means)
        nearest, is_best = np.where(best > 0, len(sizes), own), means == best[rows]
        np.minimum.at(nearest, rows[is_best], columns[is_best].astype(int))
        nearest[nearest[best.argmax()]] = best.argmax()  # Even if rounding differs between them.
        targets = np.where(nearest[nearest] == own, np.minimum(nearest, own), own)
        active = np.flatnonzero(nearest != own)
        merge = sparse.csr_array((np.ones(len(active)), (active, targets[active])), links.shape)
        links, labels = merge.T @ links @ merge, targets[labels]
        sizes = np.maximum(np.bincount(targets, sizes, len(sizes)), 1)


def indicators(labels: np.ndarray) -> np.ndarray:
    """Genes x groups."""
    return (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float32)


def without_strays(
    labels: np.ndarray, sums: np.ndarray, skewness: np.ndarray, samples: float
) -> np.ndarray:
    """Less the genes that do not move with their group, and the groups that chance would give.

    `sums` are each gene's summed correlations with each group. Rare genes that meet in a single
    cell correlate too, so the samples count for less as in `significance.tail_inflation`.
    """
    genes, inside = np.flatnonzero(labels >= 0), labels[labels >= 0]
    own = sums[genes, inside].astype(np.float64) - 1
    sizes, totals = np.bincount(inside), np.bincount(inside, own)
    typical = np.bincount(inside, skewness[genes]) / sizes
    inflation = tail_inflation(own / (sizes[inside] - 1), skewness[genes] * typical[inside])
    least = np.tanh(MEMBER_Z * np.sqrt(inflation / samples))
    # Where a large programme rises, all other genes' shares of the reads fall together.
    background = np.median(sums, 0).clip(0) / sizes
    mean = totals / sizes / (sizes - 1) - background
    real = _beyond_chance(mean, sizes, typical, samples, len(labels))
    kept = labels.copy()
    kept[genes[(_membership(labels, sums)[genes, inside] <= least) | ~real[inside]]] = -1
    return _numbered(kept)


def merged(
    labels: np.ndarray, sums: np.ndarray, skewness: np.ndarray, samples: float
) -> np.ndarray:
    """Join each group to a stronger one that accounts for it, but for what chance would give.

    Linkage on a gene's nearest neighbours breaks a large programme into such parts.
    """
    members = indicators(labels)
    sizes, totals = members.sum(0), members.T @ sums
    within = np.maximum((totals.diagonal() - sizes) / sizes / (sizes - 1), 1e-9)
    between = totals / np.outer(sizes, sizes)
    levels = between / np.sqrt(np.outer(within, within))
    strengths = (sizes - 1) * within
    stronger = np.where(strengths > strengths[:, None], levels, 0)
    groups, nearest = np.arange(len(sizes)), abs(stronger).argmax(1)
    level = stronger[groups, nearest]
    left = within * (1 - level**2).clip(0) / (1 - within * level**2).clip(1e-6)
    own = _beyond_chance(left, sizes, skewness @ members / sizes, samples, len(labels))
    parts = (level > SAME) | (~own & (level > PART))
    targets = np.append(np.where(parts, nearest, groups), -1)
    for group in np.argsort(-strengths):
        targets[group] = targets[targets[group]]
    return _numbered(targets[labels])


def completed(
    labels: np.ndarray, sums: np.ndarray, skewness: np.ndarray, samples: float
) -> np.ndarray:
    """With the genes that follow a large programme more closely than its weakest member does.

    Linkage leaves them out, since they have more near-equals than NEIGHBORS.
    """
    membership, members = _membership(labels, sums), indicators(labels) > 0
    weakest = np.where(members.sum(0) > NEIGHBORS, membership.min(0, where=members, initial=1), 1)
    best, nearest = membership.max(1), membership.argmax(1)
    beyond = np.tanh(2 * MEMBER_Z * np.sqrt(tail_inflation(best, skewness**2) / samples))
    return np.where((labels < 0) & (best > np.maximum(beyond, weakest[nearest])), nearest, labels)


def _membership(labels: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Each gene's correlation with the mean of each group's other genes."""
    members = indicators(labels)
    variances = (members * sums).sum(0) - members * (2 * sums - 1)
    return (sums - members) / np.sqrt(np.maximum(variances, 1e-9))


def _beyond_chance(
    mean: np.ndarray, sizes: np.ndarray, skewness: np.ndarray, samples: float, genes: int
) -> np.ndarray:
    """Of groups with this `mean` correlation: its log likelihood ratio against the (e p / n)^n
    groups that the search could have found."""
    mean = mean.clip(0, 1 - 1e-6)
    evidence = -((sizes - 1) * np.log1p(-mean) + np.log1p((sizes - 1) * mean)) / 2
    effective = samples / tail_inflation(mean, skewness**2)
    searched = np.maximum(
        np.interp(samples, FEW_TO_MANY, SEARCHED), np.interp(effective, FEW_TO_MANY, SEARCHED_RARE)
    )
    return effective * evidence > searched * sizes * (1 + np.log(genes / sizes))


def _numbered(labels: np.ndarray) -> np.ndarray:
    """From 0, with -1 for groups that are too small."""
    names, places, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    kept = (sizes >= LEAST_GENES) & (names >= 0)
    return np.where(kept, kept.cumsum() - 1, -1)[places]
