"""Sparse counts: could a poorly counted third gene account for a pair?

A few reads say little about a gene's level, so conditioning on them leaves its neighbours
correlated. With enough cells every such pair would pass for an edge.
"""

import numpy as np
from scipy.special import ndtr

from daskgraph.correlation.margins import fill_gaps, normalise

LEAST_RELIABILITY = 0.02
BEND = 0.4
"""Counts rise faster than the levels behind them, so levels that correlate by r give counts that
correlate in proportion to exp(BEND r) - 1."""


def reliability(raw: np.ndarray, cleaned: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The share of each cleaned row's variance that is not Poisson noise in its `raw` counts."""
    counts = np.compress(kept, fill_gaps(raw), axis=1)
    logs = np.log1p(counts)
    noise = (counts * (logs - np.log(np.maximum(counts, 1))) ** 2).mean(1)
    variance = logs.var(1) * (normalise(logs) * cleaned).sum(1) ** 2
    return np.maximum(1 - noise / (variance + 1e-12), LEAST_RELIABILITY)


def unmediated_p_values(
    values: np.ndarray,
    reliabilities: np.ndarray,
    pairs: np.ndarray,
    given: np.ndarray,
    estimates: np.ndarray,
) -> np.ndarray:
    """Against the likeliest of the hypotheses that one `given` node's true level explains a pair.

    `pairs` and `given` (negative if absent) are rows of `values`, which have unit variance.
    `estimates` are the partial correlations, which may do with less than a mediator leaks into
    them. That is nothing if it is counted exactly, and then this test adds nothing.
    """
    samples, sign = values.shape[1], np.sign(estimates)[:, None]
    nodes = np.hstack([pairs, given])
    products = np.array([values[row[:2]] @ values[row].T for row in nodes]) / samples
    plain, links = products[:, 0, 1:2], products[:, :, 2:] * (given >= 0)[:, None]
    ends, third = np.sqrt(reliabilities[pairs]), reliabilities[given]

    true_links = _unbend(links / ends[..., None] / np.sqrt(third)[:, None])
    explained = sign * _bend(true_links.prod(1)) * ends.prod(1, keepdims=True)
    leak = sign * links.prod(1) * (1 / third - 1)
    beyond = np.maximum(sign * plain - explained, abs(estimates)[:, None] - leak)
    variance = 1 + (links**2).sum(1) * (1 / third**2 - 1)
    z = np.where(leak > 0, beyond * np.sqrt(samples / variance), np.inf).min(1, initial=np.inf)
    return 2 * ndtr(-np.maximum(z, 0))


def _bend(correlation: np.ndarray) -> np.ndarray:
    return np.expm1(BEND * correlation) / np.expm1(BEND)


def _unbend(correlation: np.ndarray) -> np.ndarray:
    return np.log1p(np.clip(correlation, _bend(np.array(-1)), 1) * np.expm1(BEND)) / BEND
