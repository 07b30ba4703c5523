"""The monotone transform under which the nodes are most nearly linear in each other.

Abundances whose effects saturate are more nearly linear as the root of their height above the
floor; steep power laws, as ranks.
"""

from typing import Literal, NamedTuple, Self, get_args

import numpy as np

from daskgraph.stats.margins import normalise

Name = Literal["plain", "root", "rank"]
PROBES = 256
"""Nodes whose closest neighbours decide it. More change no choice on the public sets."""
QUANTILES = 129
"""Ranks are interpolated between at most so many, so that rounding seldom swaps two of them."""
TIE = 1.001
"""Within this ratio the trial says nothing, and the values stay as they are."""


class Shape(NamedTuple):
    name: Name = "plain"
    quantiles: np.ndarray = np.empty((0, 0))
    """Of each node's reference values, evenly spaced, and as many as the shape needs."""

    @classmethod
    def fit(cls, block: np.ndarray) -> Self:
        """The root's steep foot costs some correlation even where it is the right shape, so the
        trial asks only whether a quarter step towards it helps."""
        some = block[:: -(-len(block) // (32 * PROBES))]
        plain, root, rank = (normalise(cls.of(name, some)(some)) for name in get_args(Name))
        trials = plain, normalise(3 * plain + root), rank
        merits = np.array([_linearity(trial) for trial in trials]) * [TIE, 1, 1]
        return cls.of(get_args(Name)[merits.argmax()], block)

    @classmethod
    def of(cls, name: Name, block: np.ndarray) -> Self:
        if name == "plain":
            return cls()
        if name == "root":
            return cls(name, block.min(1, keepdims=True))
        places = np.linspace(0, block.shape[1] - 1, min(block.shape[1], QUANTILES))
        return cls(name, np.sort(block)[:, places.round().astype(int)])

    def __call__(self, block: np.ndarray) -> np.ndarray:
        if self.name == "plain":
            return block
        if self.name == "root":
            return np.sqrt(np.maximum(block - self.quantiles, 0))
        return _ranks(block, self.quantiles)


def _ranks(block: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """The share of `quantiles` below less the share above, which puts a tie at its middle."""
    levels, ranks = np.linspace(0, 1, quantiles.shape[1]), np.empty(block.shape, np.float32)
    has_ties = (np.diff(quantiles) == 0).any(1)
    for row, known, tied, out in zip(block, quantiles, has_ties, ranks, strict=True):
        row = row[order := row.argsort()]  # Values that are in order are looked up faster.
        below = np.interp(row, known, levels)
        out[order] = below - (np.interp(-row, -known[::-1], levels) if tied else 1 - below)
    return ranks


def _linearity(rows: np.ndarray) -> float:
    """The probes' mean squared correlation with their closest neighbours, by a soft maximum.

    The U-statistic for a squared correlation gives nothing for one shared extreme value, which
    would otherwise favour the heaviest tails.
    """
    probes = rows[:: -(-len(rows) // PROBES)]
    correlation = probes @ rows.T
    squared = correlation**2 - probes**2 @ (rows**2).T
    power = np.where(correlation < 1 - 1e-5, np.maximum(squared, 0), 0).astype(np.float64)
    for _ in range(4):
        power *= power
    return float(np.mean(power.sum(1) ** (1 / 16)))
