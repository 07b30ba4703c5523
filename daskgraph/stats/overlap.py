"""How far two nodes have the same neighbours, like WGCNA's topological overlap."""

import numpy as np
from scipy import sparse

from daskgraph.robust.compiling import kernel
from daskgraph.stats.screen import as_places


def overlaps(candidates: np.ndarray, near: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The cosine of each node's neighbourhood with each candidate's, from its `near` nodes."""
    graph = sparse.csr_array((weights.ravel(), tuple(as_places(near).T)), (len(near),) * 2)
    graph = (graph + graph.T) / 2
    lengths = np.sqrt((graph * graph).sum(1)) + 1e-9
    links = graph[tuple(as_places(near).T)].reshape(near.shape).astype(float)
    overlap, scratch = np.zeros(candidates.shape), np.zeros((2, len(near)))
    candidates, near = (np.array(nodes, int, order="C") for nodes in (candidates, near))
    _sum_paths(candidates, near, np.array(weights, float, order="C"), links, scratch, overlap)
    return overlap / 2 / lengths[:, None] / lengths[candidates]


@kernel
def _sum_paths(
    candidates: np.ndarray,
    near: np.ndarray,
    weights: np.ndarray,
    links: np.ndarray,
    scratch: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Of two steps: by `links` to a near node, and then along or against one of the `weights`.

    Only the lists of near nodes are walked, so a hub costs no more than any other node.
    """
    for node in range(len(near)):
        for k in range(near.shape[1]):
            third = near[node, k]
            scratch[0, third] += links[node, k]
            for m in range(near.shape[1]):
                scratch[1, near[third, m]] += links[node, k] * weights[third, m]
        for place in range(candidates.shape[1]):
            end = candidates[node, place]
            total = scratch[1, end]
            for m in range(near.shape[1]):
                total += scratch[0, near[end, m]] * weights[end, m]
            sums[node, place] = total
        for k in range(near.shape[1]):
            scratch[0, near[node, k]] = 0
            for m in range(near.shape[1]):
                scratch[1, near[near[node, k], m]] = 0
