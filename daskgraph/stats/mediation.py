"""Sparse counts: could a poorly counted third gene account for a pair?

A few reads say little about a gene's level, so conditioning on them leaves its neighbours
correlated. With enough cells every such pair would pass for an edge.
"""

import numpy as np
from scipy.special import ndtr

from daskgraph.stats.kernel import Estimates
from daskgraph.stats.margins import fill_gaps, normalise

LEAST_RELIABILITY = 0.02
LEAST_DISPERSION = 0.1
"""A gene that could drive others varies at least so much, in squared coefficient of variation. So
one with many reads is never poorly counted, however little it varies."""
BEND = 0.5
"""Counts rise faster than the levels behind them, so levels that correlate by r give counts that
correlate in proportion to exp(BEND r) - 1."""


def reliability(raw: np.ndarray, cleaned: np.ndarray) -> np.ndarray:
    """The share of each cleaned row's variance that is not Poisson noise in its `raw` counts."""
    counts = fill_gaps(raw)
    logs = np.log(1 + counts)
    noise = (counts * (logs - np.log(np.maximum(counts, 1))) ** 2).mean(1)
    variance = logs.var(1) * np.vecdot(normalise(logs), cleaned) ** 2
    least = np.maximum(1 - 1 / (1 + LEAST_DISPERSION * counts.mean(1)), LEAST_RELIABILITY)
    return np.maximum(1 - noise / (variance + 1e-12), least)


def allow_for_mediators(
    found: Estimates,
    values: np.ndarray,
    pairs: np.ndarray,
    given: np.ndarray,
    reliabilities: np.ndarray,
) -> Estimates:
    """Raise each p-value to that of the likeliest claim that one `given` node's level explains it.

    `pairs` and `given` (negative if absent) are rows of `values`, which have length 1, and
    `reliabilities` has a column for each of theirs. A pair must either correlate more than that
    level would make it, or keep more partial correlation than the node's noise lets through. An
    exactly counted node lets nothing through.
    """
    samples, estimate = values.shape[1], found.partial_correlation[:, None]
    sign, nodes = np.sign(estimate), np.hstack([pairs, given])
    products = np.array(
        [np.vecdot(values[row[:2], None], values[row]) for row in nodes], np.float64
    )
    plain, links = products[:, 0, 1:2], products[:, :, 2:] * (given >= 0)[:, None]
    ends, third = np.sqrt(reliabilities[:, :2]), reliabilities[:, 2:]

    true_links = _unbend(links / ends[..., None] / np.sqrt(third)[:, None])
    explained = _bend(true_links.prod(1)) * ends.prod(1, keepdims=True)
    leak = sign * links.prod(1) * (1 / third - 1)
    beyond = np.maximum(sign * (plain - explained), abs(estimate) - leak)
    variance = 1 + (links**2).sum(1) * (1 / third**2 - 1)
    z = np.where(leak > 0, beyond * np.sqrt(samples / variance), np.inf).min(1, initial=np.inf)
    return found._replace(p_value=np.maximum(found.p_value, 2 * ndtr(-np.maximum(z, 0))))


def _bend(correlation: np.ndarray) -> np.ndarray:
    return np.expm1(BEND * correlation) / np.expm1(BEND)


def _unbend(correlation: np.ndarray) -> np.ndarray:
    return np.log1p(np.clip(correlation, _bend(np.array(-1)), 1) * np.expm1(BEND)) / BEND
