"""Bounded influence: how far each sample is trusted.

A sample is discounted if no others account for it, or if it is in a small group that would outweigh
all the rest. A strange condition and a failed batch look alike, so no group is ever dropped.
"""

from typing import NamedTuple, Self

import numpy as np

from daskgraph.stats.margins import NORMAL_MEDIAN, bend, without_gaps
from daskgraph.stats.prediction import Ridge

QUANTILES, NORMAL_QUANTILES = np.array([0.5, 0.8]), np.array([NORMAL_MEDIAN, 1.2815516])
"""Of the size of a node's deviations. The second scales them, and their ratio shows a skew."""
KNEE, MOST = 2.0, 6.0
"""Tails turn logarithmic at the first, in robust deviations, and end at the second, so that no few
values condemn a sample."""
RIDGE = (0.002, 0.3)
"""Light, so that a sample whose values are ordinary but do not belong together is far. The more the
samples outnumber the nodes, the tighter the relations that they can be held to."""
FAR = 3.0
"""Times the typical squared distance. Under 3% of real arrays and libraries lie beyond it."""
FREE_VALUES = 4
"""A sample may have so many ordinary values for free: among rare features the typical has none."""
LARGE = 2.5
"""Times the typical squared size, from which a sample's direction is searched for a group."""
APART = 5.0
"""Robust deviations along that direction, beyond which a sample is of the group."""
GROUP_VARIANCE, GROUP_NODES = 0.05, 3
"""A small group may bring this share of the typical variance, as a strong programme does, and that
of so many nodes more, as any condition does among few nodes."""
POPULATION = (0.15, 0.25)
"""Between these shares of the samples, a group turns from outlying into part of the study. So do
all groups, once their large samples are a tenth more."""
STRUCTURED = 0.75
"""A gene that is far only because it is large is this near for its size, at most."""


def distance_weights(distances: np.ndarray) -> np.ndarray:
    """1 up to FAR times the typical, and 0 from about twice that.

    The fall is steep because a distance is of compressed values, and understates a sample's pull.
    """
    return ((FAR / np.maximum(distances, FAR)) ** 3 - 0.1).clip(0) / 0.9


def compressed(deviations: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Deviations in robust units, with logarithmic tails and no gaps. `sizes` are the QUANTILES.

    The more skewed a node is, the earlier its tails begin, or its every high would be far.
    """
    inner, outer = np.hsplit(sizes / NORMAL_QUANTILES, 2)
    knee = KNEE * outer * (inner / outer).clip(1e-3, 1) ** 2
    unit = np.arcsinh(sizes[:, 1:] / knee) / KNEE / np.arcsinh(NORMAL_QUANTILES[1] / KNEE)
    values = bend(deviations, knee)
    values /= unit.astype(np.float32)
    return without_gaps(values.clip(-MOST, MOST, out=values))


class Distance(NamedTuple):
    """How far a sample is from what the others predict, with 1 for the typical."""

    ridge: Ridge
    slack: float
    typical: float
    typical_for_size: float
    """0 unless the samples have their own units, as genes have when they are the observations."""

    @classmethod
    def fit(
        cls, values: np.ndarray, informative: np.ndarray, own_units: bool
    ) -> tuple[Self, np.ndarray]:
        """Also gives the distances of these samples, each from the others."""
        strength = float(np.clip(RIDGE[1] * (len(values) / values.shape[1]) ** 2, *RIDGE))
        ridge = Ridge.fit(values, np.ones(values.shape[1]), strength)
        slack = FREE_VALUES * np.mean(1 / np.maximum(informative.sum(1), 1))
        distances = ridge.distances(values, is_reference=True)
        for_size = np.median(distances / _sizes(values)) if own_units else 0.0
        fitted = cls(ridge, slack, np.median(distances) + slack, for_size)
        return fitted, fitted._relative(distances, values)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self._relative(self.ridge.distances(values), values)

    def _relative(self, distances: np.ndarray, values: np.ndarray) -> np.ndarray:
        structured = distances < STRUCTURED * self.typical_for_size * _sizes(values)
        return np.minimum((distances + self.slack) / self.typical, np.where(structured, 1, np.inf))


class Groups(NamedTuple):
    """The directions of the large samples, along which few samples lie far from the rest."""

    directions: np.ndarray
    centres: np.ndarray
    edges: np.ndarray
    """Where a group begins."""
    loads: np.ndarray
    """What turns a member's squared score into its group's variance, over what is allowed."""

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        """Stahel and Donoho's outlyingness, with the large samples as the directions."""
        typical = np.median(sizes := _sizes(values)) + FREE_VALUES
        large = sizes > LARGE * typical
        directions = (values[:, large] / np.sqrt(sizes[large]).astype(np.float32)).T
        centres = np.median(scores := directions @ values, 1, keepdims=True)
        spread = np.median(abs(scores - centres), 1, keepdims=True) / NORMAL_MEDIAN
        edges = APART * np.maximum(spread, 1)
        shares = np.mean(members := scores - centres > edges, 1, keepdims=True)
        together = np.mean(members.any(0) & large)
        outlying = np.interp(np.maximum(shares, together - 0.1), POPULATION, [1, 0])
        allowed = typical * (GROUP_VARIANCE + GROUP_NODES / len(values))
        return cls(directions, centres, edges, shares * outlying / allowed)

    def weights(self, values: np.ndarray) -> np.ndarray:
        """The more a group would dominate, the less is left of it, but never nothing."""
        scores = self.directions @ values - self.centres
        return (self.loads * scores**2 * (scores > self.edges)).max(0, initial=1) ** -4.0


def _sizes(values: np.ndarray) -> np.ndarray:
    return np.einsum("nt,nt->t", values, values, dtype=np.float64) + 1e-30
