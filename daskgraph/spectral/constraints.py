"""Bring a fitted module's degrees and eigenvalues within limits, by an ever stiffer penalty.

The penalty is on logarithms, as the likelihood is, so a small eigenvalue is held as closely as a
large one.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from daskgraph.errors import InputError
from daskgraph.options import RefineOptions
from daskgraph.spectral.candidates import adjacency, all_edges
from daskgraph.spectral.likelihood import likelihood
from daskgraph.spectral.model import Graph, Model
from daskgraph.spectral.module import Draft, reweighting
from daskgraph.spectral.penalties import of_degrees, of_eigenvalues, summed

MOST_NODES = 1000
STIFFNESSES = 4.0 ** np.arange(9)
AIM, ALLOWED = 0.002, 0.01
"""Relative errors: where to stop, and beyond which the request is refused."""
TOLERANCE = 3e-3


class Limits(NamedTuple):
    """On one module."""

    degree: float | None
    low: np.ndarray
    high: np.ndarray
    """Of each eigenvalue but the zero, rising."""


def limits_of(graphs: Sequence[Graph], options: RefineOptions) -> list[Limits]:
    """A spectrum is dealt out to the modules in the order of their own eigenvalues."""
    own = np.concatenate([graph.spectrum[1:] for graph in graphs])
    low, high = (np.full(len(own), bound) for bound in options.bounds or (0.0, np.inf))
    if options.spectrum:
        low = high = np.array(options.spectrum[len(graphs) :])[own.argsort(kind="stable").argsort()]
    cuts = np.cumsum([len(graph.spectrum) - 1 for graph in graphs])[:-1]
    return [
        Limits(options.degree, *ends)
        for ends in zip(np.split(low, cuts), np.split(high, cuts), strict=True)
    ]


def constrain(draft: Draft, free: Graph, limits: Limits) -> Graph:
    """The likeliest graph within the limits, from the `free` one. Any pair may become an edge."""
    size, edges = len(draft.sides), all_edges(draft.sides, draft.regulators)
    model, gain = Model.of(draft.covariance, edges, None), _gain(free.spectrum, limits)
    graph = free._replace(weights=free.weights * gain, spectrum=free.spectrum * gain)
    unit = gain / draft.units[0] ** 2  # Of the result's weights, for one of the model's.
    x = adjacency(graph.edges, graph.weights, size).toarray()[tuple(edges.T)] / unit / model.scale
    low, high = np.append(0, limits.low) / unit, np.append(np.inf, limits.high) / unit
    for stiffness in STIFFNESSES:
        if _error(graph, limits) <= AIM:
            break
        losses = [likelihood(draft.covariance, edges, True)]
        if limits.degree:
            degree = limits.degree / unit
            losses.append(of_degrees(partial(_penalty, degree, degree, stiffness)))
        if low.any() or np.isfinite(high).any():
            losses.append(of_eigenvalues(partial(_penalty, low, high, stiffness), edges))
        penalty = reweighting(model, x, draft.strength)
        solution = model.fit(summed(*losses), x, TOLERANCE * stiffness**0.5, penalty)
        x = solution.x
        graph = Graph.of(edges, model.weights(x) * unit, size, solution)
    if (error := _error(graph, limits)) > ALLOWED:
        raise InputError(
            f"No graph on a module of {size:,} nodes was found that meets every constraint; the "
            f"nearest is {error:.0%} off. They may not go together: drop or loosen one."
        )
    return graph


def _gain(spectrum: np.ndarray, limits: Limits) -> float:
    """What the free weights are multiplied by, since the covariance may be in any units.

    A degree or a spectrum sets the scale. Bounds do so only if they miss the mean eigenvalue.
    """
    if limits.degree:
        return limits.degree / spectrum.mean()
    own = spectrum[1:]
    if (limits.low == limits.high).all():
        return limits.low.sum() / own.sum()
    if limits.low[0] <= own.mean() <= limits.high[0]:
        return 1.0
    least, most = limits.low[0] / own[0], limits.high[0] / own[-1]
    return float(np.clip(1, least, most) if least <= most else np.sqrt(least * most))


def _misses(low: np.ndarray | float, high: np.ndarray | float, values: np.ndarray) -> np.ndarray:
    values = values.clip(1e-300)
    return np.log(values / values.clip(low, high))


def _penalty(
    low: np.ndarray | float, high: np.ndarray | float, stiffness: float, values: np.ndarray
) -> tuple[float, np.ndarray]:
    misses = _misses(low, high, values)
    return stiffness * misses @ misses / 2, stiffness * misses / values.clip(1e-100)


def _error(graph: Graph, limits: Limits) -> float:
    """The largest relative miss."""
    misses = _misses(limits.low, limits.high, graph.spectrum[1:])
    if limits.degree:
        degrees = np.bincount(graph.edges.ravel(), graph.weights.repeat(2))
        misses = np.append(misses, _misses(limits.degree, limits.degree, degrees))
    return float(np.expm1(abs(misses).max()))
