"""Which pairs the kernel step tests, and what it conditions each on."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from daskgraph.robust.residuals import Designs
from daskgraph.stats.kernel import typical_distance

TESTED_PER_NODE = 5
SMALL_GRAPH = 5000
"""Up to this many pairs, every one is tested."""
CURVED_PER_END = 2
LOCAL_FEATURES = 16
EXHAUSTIVE_FEATURES = 50
ABSENT = -1


def pair_count(nodes: int, neighbors: int) -> int:
    """Of the pairs with a possible neighbour at one end or both."""
    return neighbors * (nodes - neighbors) + neighbors * (neighbors - 1) // 2


def all_pairs(nodes: int, neighbors: int) -> np.ndarray:
    """Those pairs, as rows (node, earlier node)."""
    return np.column_stack(np.tril_indices(nodes, -1, neighbors)).astype(np.int32)


def most_tested(nodes: int, neighbors: int) -> int:
    total = pair_count(nodes, neighbors)
    return total if total <= SMALL_GRAPH else min(total, nodes * TESTED_PER_NODE)


def pairs_to_test(candidates: np.ndarray, neighbors: int) -> np.ndarray:
    """Each node with its best few candidates, as rows (node, earlier node), each pair once.

    Related nodes come together, so that a run of pairs has few nodes to read.
    """
    if pair_count(len(candidates), neighbors) <= SMALL_GRAPH:
        return all_pairs(len(candidates), neighbors)
    best = candidates[:, :TESTED_PER_NODE]
    node = np.arange(len(best))[:, None]
    keys = np.maximum(node, best) * len(best) + np.minimum(node, best)
    pairs = np.column_stack(np.divmod(np.unique(keys[best != node]), len(best))).astype(np.int32)
    closest = sparse.csr_array((np.ones(len(best)), (node[:, 0], best[:, 0])), (len(best),) * 2)
    places = np.argsort(reverse_cuthill_mckee(closest))
    return pairs[np.argsort(places[pairs].max(1), kind="stable")]


def conditioning_sets(pairs: np.ndarray, candidates: np.ndarray, samples: int) -> np.ndarray:
    """The best neighbours of either end in turn, more of them the more samples there are.

    A repeat, or a place that no neighbour fills, is ABSENT.
    """
    per_end = min(max(samples // 100, CURVED_PER_END), 10)
    lists = candidates[pairs]
    is_end = (lists == pairs[:, :1, None]) | (lists == pairs[:, 1:, None])
    order = np.argsort(is_end, axis=2, kind="stable")[..., :per_end]
    lists = np.take_along_axis(np.where(is_end, ABSENT, lists), order, 2)
    given = lists.swapaxes(1, 2).reshape(len(pairs), 2 * lists.shape[2])
    repeated = np.tril(given[:, :, None] == given[:, None, :], -1).any(2)
    return np.where(repeated, ABSENT, given).astype(np.int32)


def frequency_count(features: int | None, samples: int, exhaustive: bool = False) -> int:
    """Half the Fourier features, which by default are fewer on few samples."""
    most = EXHAUSTIVE_FEATURES if exhaustive else LOCAL_FEATURES
    return (features or min(most, max(samples // 3, 2))) // 2


def local_designs(
    values: np.ndarray,
    frequencies: np.ndarray,
    given: np.ndarray,
    predictions: np.ndarray,
    bandwidth: float | None,
) -> Designs:
    """All of a pair's conditioning set enters linearly, beside the `predictions` of its two
    ends from every other node. The first few of the set also enter through the Fourier features,
    at the `frequencies` (pairs x set x m)."""
    curved, samples = given[:, : 2 * CURVED_PER_END], values.shape[1]
    inputs = values[curved]
    inputs[curved == ABSENT] = 0
    squares = samples * np.einsum("pnt,pnt->pt", inputs, inputs)
    width = bandwidth or typical_distance(squares)[:, None, None]
    weights = frequencies[:, : curved.shape[1]].swapaxes(1, 2) * (math.sqrt(samples) / width)
    angles = weights.astype(np.float32, order="C") @ inputs
    return Designs(values, given.astype(np.int32), np.asarray(predictions, np.float32), angles)


def exhaustive_designs(
    values: np.ndarray, pairs: np.ndarray, frequencies: np.ndarray, all_angles: np.ndarray
) -> Designs:
    """Each pair given all other nodes: the angles of all nodes, less those of its two ends."""
    weights = frequencies.swapaxes(1, 2) * math.sqrt(values.shape[1])
    angles = weights.astype(np.float32, order="C") @ values[pairs]
    np.subtract(all_angles, angles, out=angles)
    return Designs(values, np.empty((len(pairs), 0), np.int32), angles[:, :0].copy(), angles)
