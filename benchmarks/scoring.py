"""Contaminating data, and scoring pairs and modules against what is known.

Scores are tables of regulators x nodes, in which larger is better. Known edges are a table
indexed by source, with a column `target`.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.stats import hmean
from sklearn.metrics import average_precision_score

NOISE_VARIANCE = 30
"""Times a node's own, as in Karanikolas and Giannakis."""


def with_bad_samples(data: pd.DataFrame, seed: int, axis: int = 0) -> pd.DataFrame:
    """A tenth of the rows, or with `axis` 1 of the columns, replaced by noise."""
    noise = _noise(data, rng := np.random.default_rng(seed))
    hit = rng.permutation(data.shape[axis]) < data.shape[axis] / 10
    return data.mask(np.broadcast_to(np.expand_dims(hit, 1 - axis), data.shape), noise)


def with_bad_values(data: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A fiftieth of the values replaced by noise."""
    noise = _noise(data, rng := np.random.default_rng(seed))
    return data.mask(rng.random(data.shape) < 0.02, noise)


def _noise(data: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Never negative if the data is not, which would give it away."""
    noise = rng.normal(data.median(), data.std(ddof=0) * NOISE_VARIANCE**0.5, data.shape)
    return noise if (data < 0).any(axis=None) else abs(noise)


def known_among(edges: pd.DataFrame, nodes: pd.Index) -> np.ndarray:
    """Source x target."""
    ends = np.array([nodes.get_indexer(edges.index), nodes.get_indexer(edges["target"])])
    known = np.zeros((len(nodes),) * 2, bool)
    known[tuple(ends[:, (ends >= 0).all(0)])] = True
    return known


def square(scores: pd.DataFrame, nodes: pd.Index) -> np.ndarray:
    """A pair without a score ranks last."""
    return np.nan_to_num(scores.reindex(index=nodes, columns=nodes).to_numpy(float), nan=-1e30)


def average_precision(
    scores: pd.DataFrame, edges: pd.DataFrame, nodes: pd.Index, regulators: list[str] | None
) -> float:
    """Of all pairs or, by DREAM5's rule, of known regulators against nodes with a known edge."""
    known, values = known_among(edges, nodes), square(scores, nodes)
    if regulators is None:
        pairs = np.triu_indices(len(nodes), 1)
        return average_precision_score(
            (known | known.T)[pairs], np.maximum(values, values.T)[pairs]
        )
    sources, linked = known.any(1) & nodes.isin(regulators), (known | known.T).any(1)
    judged = sources[:, None] & linked & ~np.eye(len(nodes), dtype=bool)
    return average_precision_score(known[judged], values[judged])


def known_in_best(values: np.ndarray, known: np.ndarray, count: int) -> int:
    """Along the last axis."""
    best = np.argsort(-values, kind="stable")[..., :count]
    return int(np.take_along_axis(known, best, -1).sum())


def module_agreement(modules: pd.Series, sets: Iterable[set[str]]) -> float:
    """The harmonic mean of recovery and relevance (Saelens et al. 2018), by the Jaccard index.

    It takes the sets with 5 to 200 of the genes, and the modules with five genes of those sets.
    """
    distinct = {frozenset(genes).intersection(modules.index) for genes in sets}
    known = np.array([modules.index.isin(x) for x in distinct if 5 <= len(x) <= 200], "f4")
    found = pd.get_dummies(modules.where((modules >= 0) & known.any(0)), dtype="f4").to_numpy()
    if not (found := found[:, found.sum(0) >= 5]).size:
        return 0.0
    shared = known @ found
    jaccard = shared / (np.add.outer(known.sum(1), found.sum(0)) - shared)
    return float(hmean([jaccard.max(axis).mean() for axis in (0, 1)]))
