"""One list of partners for each node, which every group tests."""

import numpy as np

from daskgraph.stats.ranking import Ranking


def shared_partners(
    rankings: list[Ranking], places: list[np.ndarray], nodes: int, count: int
) -> np.ndarray:
    """Nodes x `count`: the partners that stand highest in any group, padded with the node itself.

    `places` say where each group's nodes are among all.
    """
    own, width = np.arange(nodes)[:, None], len(places) * count
    partners, standing = np.tile(own, width), np.zeros((nodes, width))
    for group, (ranking, place) in enumerate(zip(rankings, places, strict=True)):
        best = ranking.candidates[:, :count]
        slots = np.ix_(place, group * count + np.arange(best.shape[1]))
        partners[slots], standing[slots] = place[best], ranking.standing[:, :count]
    order = np.lexsort((-standing, partners))
    partners = np.take_along_axis(partners, order, 1)
    standing = np.take_along_axis(standing, order, 1)
    is_new = (np.diff(partners, prepend=-1) > 0) & (partners != own)
    best = np.argsort(np.where(is_new, -standing, np.inf), stable=True)[:, :count]
    return np.take_along_axis(np.where(is_new, partners, own), best, 1)


def led_by(ranking: Ranking, partners: np.ndarray, places: np.ndarray) -> Ranking:
    """`ranking` with the shared `partners` as its first candidates, in its own order."""
    candidates, count = ranking.candidates, partners.shape[1]
    if candidates.shape[1] <= count:
        return ranking
    local, own = np.full(len(partners), -1), np.arange(len(places))[:, None]
    local[places] = own[:, 0]
    partners = np.where((found := local[partners[places]]) < 0, own, found)
    same = partners[:, :, None] == candidates[:, None]
    ranks = np.where(same.any(2), same.argmax(2), last := candidates.shape[1] - 1)
    first = np.argsort(np.where(partners == own, last + 1, ranks), stable=True)
    rest = np.argsort(same.any(1), stable=True)[:, :-count]
    ranks = np.hstack([np.take_along_axis(ranks, first, 1), rest])
    parts = np.take_along_axis(partners, first, 1), np.take_along_axis(candidates, rest, 1)
    return ranking._replace(
        candidates=np.hstack(parts), standing=np.take_along_axis(ranking.standing, ranks, 1)
    )
