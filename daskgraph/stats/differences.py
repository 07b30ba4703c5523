"""Whether a pair's partial correlation differs between two groups.

A pair's set is its target, its partner and what they are given, the same in both groups. Estimates
are compared on Fisher's z.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from daskgraph.stats.conditioning import ABSENT, FORCED, LEAST_VARIANCE
from daskgraph.stats.significance import q_values

POOLED_SHARE = 0.8
"""Of the false discovery rate, for the pairs that the pooled groups choose. The rest is for those
that they miss, such as an edge whose sign turns."""
ON_OFF_POWER = 1.6
"""Fewer reads also narrow the gap between log(1 + count) and 0. From a mean of 12 to one of 6, the
noise of a gene that is either on or off triples against its signal."""
BATCH_VALUES = 2**18
"""Gathered at once, to stay in cache."""


def sets_to_test(
    candidates: np.ndarray, count: int, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's `count` best pooled `candidates`, and the pairs `others`, each pair once.

    A pair is given those of its target's best FORCED that outrank the partner, from the end at
    which they are fewer. Gives the sets, padded with ABSENT, and which pairs are the pooled.
    """
    targets, ranks = np.indices(candidates[:, :count].shape).reshape(2, -1)
    pairs = np.vstack([np.column_stack([targets, candidates[targets, ranks]]), others])
    ranks = np.append(ranks, np.full(len(others), count))
    order = np.argsort(ranks, stable=True)
    order = order[pairs[order, 0] != pairs[order, 1]]
    order = order[np.unique(np.sort(pairs[order]), return_index=True, axis=0)[1]]
    pairs, ranks = pairs[order], ranks[order]
    given = candidates[pairs[:, 0], :FORCED]
    is_given = (np.arange(given.shape[1]) < ranks[:, None]) & (given != pairs[:, :1])
    return np.hstack([pairs, np.where(is_given, given, ABSENT)]), ranks < count


def set_products(rows: np.ndarray, sets: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Sets x (size + 1)²: the sums of products of each set's rows and, last, of the intercept.

    `rows` are nodes x samples, and carry the `roots` of the samples' weights.
    """
    rows, sets = _with_intercept(rows, sets, roots)
    parts = (rows[sets[batch]] for batch in _batches(sets, len(roots)))
    return np.concatenate([part @ part.mT for part in parts]).astype(np.float64)


def residual_weights(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each set's partial correlation, and the weights that give both ends' residuals of length 1.

    The correlation is 0 where nothing is left of an end.
    """
    products = products.copy()
    weights, sizes = np.zeros_like(products) + np.eye(products.shape[1]), _diagonal(products).copy()
    for place in range(products.shape[1] - 1, 1, -1):
        left = products[:, place, place]
        left = np.where(left > LEAST_VARIANCE * sizes[:, place], left, np.inf)
        slopes = (products[:, :place, place] / left[:, None])[:, :, None]
        weights[:, :place] -= slopes * weights[:, None, place]
        products[:, :place] -= slopes * products[:, None, place]
    left = _diagonal(products)[:, :2]
    scales = np.where(left > LEAST_VARIANCE * sizes[:, :2], left, np.inf) ** -0.5
    correlation = (products[:, 0, 1] * scales.prod(1)).clip(-1, 1)
    return correlation, weights[:, :2] * scales[:, :, None]


def partial_correlations(products: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Sets x 2: as they are, and with `noise` times each node's variance added to it."""
    noisy = products.copy()
    _diagonal(noisy)[:, :-1] *= 1 + noise
    return np.column_stack([residual_weights(x)[0] for x in (products, noisy)])


def squared_influences(
    rows: np.ndarray, sets: np.ndarray, roots: np.ndarray, weights: np.ndarray, r: np.ndarray
) -> np.ndarray:
    """Sets x 2: two sums over the samples, on the residuals that `residual_weights` define.

    The first is of the squares by which leaving out a sample would move the correlation `r`, which
    is the jackknife's variance. The second is of the squared products of the two ends.
    """
    rows, sets = _with_intercept(rows, sets, roots)
    sums = np.empty((len(sets), 2))
    for k in _batches(sets, len(roots)):
        x, y = (weights[k].astype(np.float32) @ rows[sets[k]]).swapaxes(0, 1)
        left = np.sqrt(np.maximum((1 - x * x) * (1 - y * y), LEAST_VARIANCE))
        change = ((r[k, None] - x * y) / left).clip(-1, 1) - r[k, None]
        sums[k] = np.column_stack([np.vecdot(change, change), np.vecdot(x * y, x * y)])
    return sums


def depth_noise(
    share: np.ndarray, mean: np.ndarray, other_share: np.ndarray, other_mean: np.ndarray
) -> np.ndarray:
    """The most variance that each gene would gain, were it counted as seldom as in the other group.

    `share` of its variance is counting noise now. That goes inversely with the count or, if the
    other group shows so, as steeply as in a gene that is either on or off.
    """
    least, most = (share * np.maximum((mean / other_mean) ** k - 1, 0) for k in (1, ON_OFF_POWER))
    return np.clip((other_share - share) / np.maximum(1 - other_share, 1e-6), least, most)


class Estimates(NamedTuple):
    """Of one group."""

    correlation: np.ndarray
    """Sets x 2, as `partial_correlations` gives them."""
    influences: np.ndarray
    """What `squared_influences` gives for the first."""
    degrees: np.ndarray
    """The samples, less what each set and the covariates take."""
    of_donors: dict[str, np.ndarray]
    """The same correlations within each donor, if donors are the units."""

    @property
    def kurtosis(self) -> np.ndarray:
        """By how much heavy tails, or a few samples out of line, widen the variance of z.

        The jackknife sees one sample that decides. A handful that agree, as the patients with a
        rare fusion gene do, cover for each other, and show only in the fourth moment.
        """
        squared, (jackknife, fourth) = self.correlation[:, 0] ** 2, self.influences.T
        slope = 1 / np.maximum(1 - squared, LEAST_VARIANCE)
        variance = np.maximum(jackknife * slope**2, fourth / (1 + 2 * squared))
        return np.maximum(self.degrees * variance, 1)

    @property
    def z(self) -> np.ndarray:
        """Every donor counts alike, however many cells it gave."""
        return np.mean([_fisher(r) for r in self.of_donors.values() or [self.correlation]], 0)


def p_values(a: Estimates, b: Estimates) -> np.ndarray:
    """Two-sided, against any difference that the counts' depth could make.

    That lies between none and what `depth_noise` allows, so the difference is the least in that
    range. A small group may lack the rare samples that make a large one's tails heavy, so the
    variance is at least that of two draws from the pooled samples.
    """
    own = [group.kurtosis / group.degrees for group in (a, b)]
    pooled = (a.kurtosis * a.degrees + b.kurtosis * b.degrees) / (a.degrees + b.degrees)
    variance = np.maximum(sum(own), pooled * (1 / a.degrees + 1 / b.degrees))[:, None]
    degrees = (np.sum(own, 0) ** 2 / np.power(own, 3).sum(0))[:, None]
    if a.of_donors:
        between, degrees = _between_donors(a, b)
        variance = np.maximum(variance, between)
    difference = a.z - b.z
    p = 2 * stdtr(degrees, -abs(difference) / np.sqrt(variance))
    return np.where(difference.prod(1) > 0, p.max(1), 1)


def _between_donors(a: Estimates, b: Estimates) -> tuple[np.ndarray, np.ndarray]:
    """The variance of the difference, and its degrees of freedom.

    Welch's test if no donor is in both groups, and the paired t test if all are.
    """
    deviations = []
    for group in (a, b):
        count, mean = len(group.of_donors), group.z
        scale = np.sqrt(count * (count - 1))
        deviations.append({k: (_fisher(r) - mean) / scale for k, r in group.of_donors.items()})
    first, second = deviations
    variance = np.sum([(first.get(k, 0) - second.get(k, 0)) ** 2 for k in first | second], 0)
    if first.keys() & second.keys():
        return variance, np.array(min(len(first), len(second)) - 1)
    parts = [(np.square(list(x.values())).sum(0) + 1e-30, len(x) - 1) for x in deviations]
    return variance, (variance + 2e-30) ** 2 / sum(part**2 / degrees for part, degrees in parts)


def weighted_q_values(p: np.ndarray, is_pooled: np.ndarray, pairs: int) -> np.ndarray:
    """Benjamini and Hochberg's, with weights that only the pooled groups decide.

    Where groups are alike, their pool says nothing of their difference, so the pairs that it chose
    answer only for their own number. A pair that one group chose answers for all `pairs`.
    """
    chosen = int(is_pooled.sum())
    share = max(POOLED_SHARE, chosen / pairs)
    cost = np.where(is_pooled, chosen / share, (pairs - chosen) / max(1 - share, 1e-12))
    return np.maximum(q_values(p * cost, 1), p)


def _with_intercept(
    rows: np.ndarray, sets: np.ndarray, roots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """And with a last row of zeros, which ABSENT picks."""
    rows = np.vstack([rows, roots, np.zeros_like(roots)], dtype=np.float32)
    return rows, np.column_stack([sets, np.full(len(sets), len(rows) - 2)])


def _fisher(correlation: np.ndarray) -> np.ndarray:
    return np.arctanh(correlation.clip(-1 + LEAST_VARIANCE, 1 - LEAST_VARIANCE))


def _diagonal(products: np.ndarray) -> np.ndarray:
    return np.einsum("pnn->pn", products)


def _batches(sets: np.ndarray, samples: int) -> list[slice]:
    step = max(BATCH_VALUES // (sets.shape[1] * samples), 1)
    return [slice(start, start + step) for start in range(0, len(sets), step)]
