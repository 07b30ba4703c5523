"""What all other nodes say about the two ends of a pair, which the kernel step conditions on.

A prediction must hold nothing of either end's own value in that sample. A fit would find even a
trace of it, and then the residuals of unrelated nodes would correlate.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from daskgraph.stats.covariates import fitted
from daskgraph.stats.spectrum import Spectrum, held_out_pair_residuals

Predict = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From pairs of places among some nodes, and how many nodes each is given, to pairs x 2 x T."""


class AllOthers(NamedTuple):
    """The screen's ridge regression, without the pair and without the sample."""

    spectrum: Spectrum
    """An exact one. A sketch is built from the pair too, which then cannot be left out."""
    ridge: float

    def among(self, _nodes: np.ndarray, rows: np.ndarray) -> Predict:
        spectrum, ridge = self
        filtered, diagonal = spectrum.filter(rows, ridge), spectrum.diagonal(ridge)

        def predict(pairs: np.ndarray, given: np.ndarray) -> np.ndarray:
            ends, held = rows[pairs], spectrum.held_share(given)
            return ends - held_out_pair_residuals(ends, filtered[pairs], diagonal, ridge, held)

        return predict


class Factors(NamedTuple):
    """Common factors of some `samples`, with loadings that were fitted on the other samples."""

    samples: np.ndarray
    loadings: np.ndarray
    """Nodes x factors. The product of two rows is one node's weight in the other's prediction."""
    scores: np.ndarray
    """Factors x `samples`: the loadings times the values of all nodes."""


class CrossFitted(NamedTuple):
    """Where an exact spectrum costs too much: the Factors of each half, less the pair's share."""

    halves: list[Factors]

    def among(self, nodes: np.ndarray, rows: np.ndarray) -> Predict:
        back = np.argsort(np.concatenate([half.samples for half in self.halves]))
        parts = [
            (loadings := half.loadings[nodes], loadings @ half.scores, rows.take(half.samples, 1))
            for half in self.halves
        ]

        def predict(pairs: np.ndarray, _given: np.ndarray) -> np.ndarray:
            found = [
                from_all[pairs] - loadings[pairs] @ loadings[pairs].mT @ own[pairs]
                for loadings, from_all, own in parts
            ]
            return np.concatenate(found, 2).take(back, 2)

        return predict


Predictor = AllOthers | CrossFitted


def halves_of(spectrum: Spectrum) -> list[np.ndarray]:
    """Two sets of samples, at random but for a small batch, whose residuals mirror each other."""
    shared, own = np.random.default_rng(0).normal(size=(2, len(spectrum.vectors)))
    keys = own if spectrum.basis is None else fitted(shared, spectrum.basis) + own / 10
    return [np.sort(half) for half in np.array_split(np.argsort(keys), 2)]


def factor_directions(spectrum: Spectrum) -> np.ndarray:
    """What turns rows into loadings: the directions that stand out of noise, shrunk towards it."""
    edge = (1 + math.sqrt(spectrum.nodes / len(spectrum.vectors))) ** 2
    values = spectrum.values[strong := spectrum.values > edge]
    return spectrum.vectors[:, strong] * (np.sqrt(values - edge) / values).astype(np.float32)
