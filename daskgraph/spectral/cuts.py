"""Partitions of a weighted graph with little weight across them, from fine to coarse.

A module's cohesion is its inner weight over its volume to the power BALANCE. At 1 the sum over
modules would be the normalised cut's (Shi and Malik, 2000); a little less favours even sizes.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from daskgraph.robust.compiling import kernel

BALANCE = 0.9
SLACK = 0.5
"""Of the mean degree, added to each node's, so that weakly linked nodes form no module."""
SWEEPS, SETTLED = 20, 0.002
"""Sweeps end when no more than this share of the nodes move."""


class Level(NamedTuple):
    labels: np.ndarray
    modules: int
    kept: float
    """The sum over the modules of the share of their weight that lies within them."""


def coarsenings(
    graph: sparse.csr_array, least: int, start: np.ndarray | None = None
) -> list[Level]:
    """Ever fewer modules, down to `least`, from single nodes or from the labels `start`.

    Each round merges the pairs of modules that lose least, then moves single nodes that gain.
    """
    degrees, levels = _degrees(graph), []
    labels = np.arange(len(degrees)) if start is None else start
    while True:
        count = int(labels.max()) + 1
        members = membership(labels)
        links, volumes = members.T.tocsr() @ graph @ members, members.T @ degrees
        levels.append(Level(labels, count, (links.diagonal() / volumes).sum()))
        if count == least:
            return levels
        pace = 0.3 if count > max(len(labels) // 8, 4 * least) else 0.1
        merges = min(max(int(pace * count), 1), count - least)
        _match(_best_merges(links, volumes), merges, targets := np.arange(count))
        labels = np.unique(targets, return_inverse=True)[1][labels]
        _improve(graph, degrees, labels)


def polished(graph: sparse.csr_array, levels: list[Level]) -> np.ndarray:
    """The last of some coarsenings, after the modules of each finer one may move as a whole."""
    labels, degrees = levels[-1].labels, _degrees(graph)
    for level in levels[-2::-1]:
        _, firsts, groups = np.unique(level.labels * len(labels) + labels, True, True)
        members, homes = membership(groups), labels[firsts]
        _improve(members.T.tocsr() @ graph @ members, members.T @ degrees, homes)
        labels = homes[groups]
    return labels


def _degrees(graph: sparse.csr_array) -> np.ndarray:
    return graph.sum(1) + SLACK * graph.sum(1).mean() + 1e-12


def membership(labels: np.ndarray) -> sparse.csr_array:
    """Nodes x modules."""
    return sparse.csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))


def _cohesions(inner: Any, volume: Any) -> Any:
    return inner / volume**BALANCE


_cohesion = kernel(_cohesions)


def _best_merges(links: sparse.csr_array, volumes: np.ndarray) -> np.ndarray:
    """Pairs of modules, best first: the linked ones, and a chain through all in case none is."""
    inner, linked = links.diagonal(), sparse.triu(links, 1, "coo")
    own = _cohesions(inner, volumes)
    chain = np.argsort(own, kind="stable")
    a, b = np.append(linked.row, chain[:-1]), np.append(linked.col, chain[1:])
    joint = inner[a] + inner[b] + 2 * np.append(linked.data, np.zeros(len(chain) - 1))
    losses = own[a] + own[b] - _cohesions(joint, volumes[a] + volumes[b])
    return np.column_stack([a, b])[np.argsort(losses)]


@kernel
def _match(pairs: np.ndarray, merges: int, targets: np.ndarray) -> None:
    """Point each module's target at what it becomes, if the first `merges` disjoint pairs merge."""
    taken = np.zeros(len(targets))
    for k in range(len(pairs)):
        a, b = pairs[k, 0], pairs[k, 1]
        if merges and not (taken[a] or taken[b]):
            targets[b], taken[a], taken[b] = a, True, True
            merges -= 1


def _improve(graph: sparse.csr_array, degrees: np.ndarray, labels: np.ndarray) -> None:
    starts, others = graph.indptr.astype(np.int64), graph.indices.astype(np.int32)
    sizes, volumes = np.bincount(labels), np.bincount(labels, degrees)
    _move_nodes(starts, others, graph.data, degrees, labels, sizes, volumes)


@kernel
def _move_nodes(
    starts: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    labels: np.ndarray,
    sizes: np.ndarray,
    volumes: np.ndarray,
) -> None:
    """Move each node to the module where it adds most cohesion, in place. O(edges) a sweep."""
    inner, own, pull = np.zeros(len(sizes)), np.zeros(len(sizes)), np.zeros(len(sizes))
    for node, home in enumerate(labels):
        for k in range(starts[node], starts[node + 1]):
            inner[home] += weights[k] * (labels[others[k]] == home)
        own[home] = _cohesion(inner[home], volumes[home])
    for _ in range(SWEEPS):
        moves = 0
        for node, home in enumerate(labels):
            if sizes[home] <= 2:
                continue
            loop = 0.0
            for k in range(starts[node], starts[node + 1]):
                pull[labels[others[k]]] += 2 * weights[k]
                loop += weights[k] * (others[k] == node)
            left, degree = inner[home] - pull[home] + loop, degrees[node]
            best, gain, joined = home, own[home] - _cohesion(left, volumes[home] - degree), 0.0
            for k in range(starts[node], starts[node + 1]):
                module = labels[others[k]]
                if module != home and pull[module] > 0:
                    grown = inner[module] + pull[module] + loop
                    offer = _cohesion(grown, volumes[module] + degree) - own[module]
                    if offer > gain + 1e-12:
                        best, gain, joined = module, offer, grown
                pull[module] = 0
            if best != home:
                labels[node], moves = best, moves + 1
                for module, change, total in ((home, -1, left), (best, 1, joined)):
                    sizes[module] += change
                    volumes[module] += change * degree
                    inner[module] = total
                    own[module] = _cohesion(total, volumes[module])
        if moves <= SETTLED * len(labels):
            return
