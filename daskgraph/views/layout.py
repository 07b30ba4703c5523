"""Where to draw the nodes. Positions are complex numbers, and neighbours lie about 1 apart."""

import heapq
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components, shortest_path

from daskgraph.views.graphs import Graph

STEPS = 60
MOST_IN_GROUP = 600
"""Laying out a group takes time cubic in its nodes."""
LEAST_IN_PART = 5
ASPECT = 1.4
DISC_GAP = 1.5
"""Between the centres of modules, which leaves room for a name and a line."""
COLOURS = (
    *("#4477aa", "#ee7733", "#228833", "#aa3377", "#33bbee", "#ccaa22"),
    *("#7755cc", "#009988", "#997755", "#ee88aa", "#88aa33", "#556677"),
)
"""Of the modules, in turn."""
GREY = "#c4c8cc"
"""Of a node in no module, as in WGCNA."""
POSITIVE, NEGATIVE = "#8796a8", "#d1495b"


def colours_of(groups: np.ndarray) -> np.ndarray:
    return np.where(groups < 0, GREY, np.take(COLOURS, groups, mode="wrap"))


class Drawing(NamedTuple):
    nodes: np.ndarray
    """Places in the graph's nodes."""
    positions: np.ndarray


class Layouts:
    """Drawings of a graph's connected parts, and of its modules."""

    def __init__(self, graph: Graph) -> None:
        self.links = graph.matrix(np.nan_to_num(graph.edges["score"]) + 1e-12)
        self.linked = np.flatnonzero(np.diff(self.links.indptr))
        part = connected_components(self.links, directed=False)[1]
        part = np.argsort(np.argsort(-np.bincount(part), kind="stable"))[part]
        self.parts = list(_members(part, self.linked).values())
        self.group = np.asarray(graph.nodes.get("module", part))
        """What a node's colour tells: its module or, if there are none, its part."""
        in_module = np.flatnonzero((self.group >= 0) & ("module" in graph.nodes))
        self.modules = _members(self.group, in_module)

    def overview(self, most: int) -> Drawing:
        """The largest parts side by side, the larger of them cut down to `most` nodes in all."""
        parts = self.parts[: max(most // LEAST_IN_PART, 1)]
        sizes = np.array([len(part) for part in parts])
        cap = next(n for n in range(most, 0, -1) if np.minimum(sizes, n).sum() <= most)
        return _side_by_side([self.of(part, cap) for part in parts])

    def of(self, members: np.ndarray, most: int) -> Drawing:
        """Up to `most` of these nodes: those that the strongest edges lead to from their hub."""
        most = min(most, MOST_IN_GROUP)
        if len(members) > most:
            members = members[_grow(self.links[members][:, members], most)]
        return _laid_out(members, self.links[members][:, members].toarray(), _stress)

    def of_modules(self, most: int) -> Drawing:
        """The `most` largest modules as discs up to 1 wide, close where edges join them."""
        numbers = np.array(sorted(self.modules, key=lambda k: -len(self.modules[k]))[:most])
        member = sparse.csr_array(self.group[:, None] == numbers, dtype=float)
        joined = (member.T @ self.links @ member).toarray() > 0
        np.fill_diagonal(joined, False)
        return _laid_out(numbers, joined.astype(float), lambda links: _apart(_stress(links)))


def _members(labels: np.ndarray, nodes: np.ndarray) -> dict[int, np.ndarray]:
    groups = pd.Series(nodes).groupby(labels[nodes]).indices
    return {int(label): nodes[places] for label, places in groups.items()}


def _laid_out(
    nodes: np.ndarray, links: np.ndarray, place: Callable[[np.ndarray], np.ndarray]
) -> Drawing:
    """Each connected part as `place` has it, side by side."""
    count, part = connected_components(links > 0, directed=False)
    parts = (np.flatnonzero(part == k) for k in range(count))
    return _side_by_side([Drawing(nodes[p], place(links[np.ix_(p, p)])) for p in parts])


def _apart(points: np.ndarray) -> np.ndarray:
    """Push the points from each other until they lie about DISC_GAP apart, or more."""
    for _ in range(STEPS):
        offsets = points[:, None] - points
        overlap = np.maximum(DISC_GAP - abs(offsets), 0)
        points = points + (overlap * offsets / (abs(offsets) + 1e-9)).sum(1) / 2
    return points


def edges_within(graph: Graph, drawing: Drawing) -> tuple[np.ndarray, np.ndarray]:
    """Which edges join two drawn nodes, and where in the drawing their ends are."""
    place = np.full(len(graph.nodes), -1)
    place[drawing.nodes] = np.arange(len(drawing.nodes))
    which = np.flatnonzero((place[graph.ends] >= 0).all(1))
    return which, place[graph.ends[which]]


def _grow(links: sparse.csr_array, count: int) -> np.ndarray:
    """Prim's search from the hub, and from the next whenever it runs out of edges."""
    hubs = iter(np.argsort(-links.sum(1), kind="stable"))
    taken: set[int] = set()
    frontier: list[tuple[float, int]] = []
    while len(taken) < count:
        node = heapq.heappop(frontier)[1] if frontier else next(hubs)
        if node not in taken:
            taken.add(node)
            row = slice(*links.indptr[node : node + 2])
            for step in zip(-links.data[row], links.indices[row], strict=True):
                heapq.heappush(frontier, step)
    return np.array(sorted(taken))


def _stress(links: np.ndarray) -> np.ndarray:
    """Stress majorisation of a connected graph (Gansner, Koren and North), from classical scaling.

    A hub's edges are longer, to give its neighbours room, and so are weak edges.
    """
    size, (row, column) = len(links), np.nonzero(links)
    if size == 1:
        return np.zeros(1, complex)
    degree, best, lengths = np.bincount(row), links.max(1), np.zeros((size, size))
    weakness = np.minimum(best[row], best[column]) / links[row, column]
    lengths[row, column] = (degree[row] + degree[column]) ** 0.3 * np.minimum(weakness, 3)
    distance = shortest_path(sparse.csr_array(lengths))
    centring = np.eye(size) - 1 / size
    values, vectors = np.linalg.eigh(-centring @ distance**2 @ centring / 2)
    points = vectors[:, -2:] * np.sqrt(abs(values[-2:])) @ [1j, 1]
    points += np.exp(2.4j * np.arange(size)) / 10  # Leaves of one hub start at the same point.
    inverse = 1 / (distance + np.eye(size)) - np.eye(size)
    solve = np.linalg.inv(np.diag((inverse**2).sum(1)) - inverse**2 + 1 / size)
    for _ in range(STEPS):
        pull = inverse / (abs(points[:, None] - points) + 1e-9)
        points = solve @ (pull.sum(1) * points - pull @ points)
    gaps = abs(points[:, None] - points) + np.diag(np.full(size, np.inf))
    return points / np.median(gaps.min(1))


def _side_by_side(drawings: Sequence[Drawing]) -> Drawing:
    """With a margin between them, to fill a frame ASPECT times as wide as it is high."""
    if len(drawings) < 2:
        return drawings[0] if drawings else Drawing(np.empty(0, int), np.empty(0, complex))
    low = np.array([complex(d.positions.real.min(), d.positions.imag.min()) for d in drawings])
    high = np.array([complex(d.positions.real.max(), d.positions.imag.max()) for d in drawings])
    boxes = high - low + (1.5 + 0.1 * np.median(abs(high - low))) * (1 + 1j)
    even = np.sqrt(ASPECT * (boxes.real * boxes.imag).sum())
    centres, _ = min(
        (_shelved(boxes, even * widening) for widening in np.linspace(0.8, 1.4, 7)),
        key=lambda shelved: max(shelved[1].real / ASPECT, shelved[1].imag),
    )
    shifts = centres - (low + high) / 2
    return Drawing(
        np.concatenate([drawing.nodes for drawing in drawings]),
        np.concatenate([d.positions + shift for d, shift in zip(drawings, shifts, strict=True)]),
    )


def _shelved(boxes: np.ndarray, width: float) -> tuple[np.ndarray, complex]:
    """The centres of the boxes, tallest first on shelves this wide, and the room they take."""
    x, y, shelf, widest, centres = 0.0, 0.0, 0.0, 0.0, np.empty_like(boxes)
    for k in np.argsort(-boxes.imag, kind="stable"):
        if x + boxes[k].real > width:
            x, y, shelf = 0.0, y + shelf, 0.0
        shelf = max(shelf, boxes[k].imag)
        centres[k] = complex(x + boxes[k].real / 2, -y - shelf / 2)
        x += boxes[k].real
        widest = max(widest, x)
    return centres, complex(widest, y + shelf)
