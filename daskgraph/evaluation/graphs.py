"""Random connected graphs of each structure, as rows (node, node)."""

import math
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from daskgraph.errors import InputError

Structure = Literal["tree", "random", "grid", "bipartite", "regular"]

SMALLER_SIDE = 3 / 8
"""Of a bipartite graph, as in Kumar, Ying, Cardoso and Palomar's 40 + 24 nodes."""
DRAWS = 200


def connected_graph(
    structure: Structure, size: int, density: float, rng: np.random.Generator
) -> np.ndarray:
    """`density` is the share of the possible pairs that are edges, where the structure has one."""
    if structure == "tree":
        return _tree(size, rng)
    import networkx as nx

    for _ in range(DRAWS):
        if nx.is_connected(graph := _draw(nx, structure, size, density, int(rng.integers(2**31)))):
            return np.array(graph.edges)
    raise InputError(
        f"density is {density:g}, too low to connect a {structure} graph of {size:,} nodes. "
        "Give a higher one."
    )


def leaks(module: np.ndarray, chance: float, rng: np.random.Generator) -> np.ndarray:
    """Each pair of nodes in different modules, with this chance."""
    pairs = sparse.random_array((len(module),) * 2, density=chance, rng=rng).coords
    return np.column_stack(pairs)[module[pairs[0]] < module[pairs[1]]]


def _draw(nx: Any, structure: Structure, size: int, density: float, seed: int) -> Any:
    if structure == "random":
        return nx.fast_gnp_random_graph(size, density, seed)
    if structure == "bipartite":
        smaller = round(SMALLER_SIDE * size)
        return nx.bipartite.random_graph(size - smaller, smaller, density, seed)
    if structure == "regular":
        degree = max(round(density * (size - 1)), 1)
        return nx.random_regular_graph(degree + degree * size % 2, size, seed)
    width = math.isqrt(size)
    grid = nx.grid_2d_graph(math.ceil(size / width), width)
    return nx.convert_node_labels_to_integers(grid).subgraph(range(size))


def _tree(size: int, rng: np.random.Generator) -> np.ndarray:
    """Preferential attachment, as rows (parent, child) that lead away from the largest hub."""
    ends = [0, 1]
    for node in range(2, size):
        ends += [ends[rng.integers(len(ends))], node]
    links = np.reshape(ends, (-1, 2))
    graph = sparse.csr_array((np.ones(len(links)), tuple(links.T)), (size, size))
    order, parents = breadth_first_order(graph, np.bincount(ends).argmax(), directed=False)
    return np.column_stack([parents[order[1:]], order[1:]])
