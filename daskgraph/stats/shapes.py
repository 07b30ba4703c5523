"""Choose the monotone transform under which the nodes are most nearly linear in each other."""

from collections.abc import Callable

import numpy as np

from daskgraph.stats.margins import normalise, run_starts


def _ranks(block: np.ndarray) -> np.ndarray:
    order = np.argsort(block, axis=1)
    ordered = np.take_along_axis(block, order, 1)
    ranks = np.empty(block.shape)
    np.put_along_axis(ranks, order, run_starts(ordered) - run_starts(ordered[:, ::-1])[:, ::-1], 1)
    return ranks


def _root(block: np.ndarray) -> np.ndarray:
    return np.sqrt(block - block.min(1, keepdims=True), dtype=np.float64)


SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "plain": np.asarray,
    "root": lambda block: normalise(_root(block)).astype(block.dtype),
    "rank": lambda block: normalise(_ranks(block)).astype(block.dtype),
}
"""Monotone transforms of normalised rows, on offer to the linear steps. Abundances whose effects
saturate are more nearly linear as the root of their height above the floor; steep power laws, as
ranks."""


def trial_shapes(block: np.ndarray) -> list[np.ndarray]:
    """The block under each shape, but only a quarter of the way to the root.

    The root's steep foot costs some correlation even where it is the right shape, so the trial
    asks only whether a step towards it helps.
    """
    plain, root, rank = (shape(block) for shape in SHAPES.values())
    return [plain, normalise(3 * plain + root), rank]


def strongest_links(probe: list[np.ndarray], block: np.ndarray) -> np.ndarray:
    """Under each shape, a soft maximum of each probe node's squared correlations with a block.

    The result, shapes x probes, adds over blocks. The U-statistic for a squared correlation gives
    nothing for one shared extreme value, which would otherwise favour the heaviest tails.
    """
    links = []
    for a, b in zip(probe, trial_shapes(block), strict=True):
        correlation = a @ b.T
        squared = correlation**2 - a**2 @ (b**2).T
        power = np.where(correlation < 1 - 1e-5, np.maximum(squared, 0), 0).astype(np.float64)
        for _ in range(4):
            power *= power
        links.append(power.sum(1))
    return np.array(links)


def best_shape(links: np.ndarray) -> str:
    """The shape under which nodes are most nearly linear in their closest neighbours."""
    return list(SHAPES)[int(np.argmax((links ** (1 / 16)).mean(1)))]
