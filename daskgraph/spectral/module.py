"""Fit one module, a sparse and connected graph, in three steps: propose, thin and fit."""

import math
from typing import NamedTuple

import numpy as np

from daskgraph.options import RefineOptions
from daskgraph.spectral.candidates import (
    connected,
    pairs_across,
    partial_factor,
    spanning_tree,
    strongest_edges,
)
from daskgraph.spectral.colouring import two_sides
from daskgraph.spectral.likelihood import Covariance, edge_products, likelihood, pseudo_likelihood
from daskgraph.spectral.model import Graph, Model
from daskgraph.spectral.pruning import LEAST_WEIGHT, pruned

RIDGE = 5.0
"""Times nodes over samples, for the candidates. With less, a hub's targets crowd out the hub."""
REWEIGHTINGS = 4
EXACT_NODES = 6000
"""A larger module's last fit is by pseudo-likelihood too, and no matrix of it is formed."""
TOLERANCE = 1e-6
"""Tight, because an edge in the balance would otherwise come and go with the data's rounding."""


class Draft(NamedTuple):
    """A module before its last fit."""

    covariance: Covariance
    units: np.ndarray
    """What each node was divided by."""
    regulators: int
    sides: np.ndarray
    strength: float
    """Of the sparsity penalty: the gain in log likelihood per sample that an edge must bring."""
    edges: np.ndarray
    signs: np.ndarray | None
    x: np.ndarray
    """The latest solution, for the model of these edges."""
    least: np.ndarray
    """Above 0 on a spanning tree."""

    def model(self) -> Model:
        return Model.of(self.covariance, self.edges, self.signs)

    def keeping(self, kept: np.ndarray) -> Draft:
        x = np.append(self.x[: len(kept)][kept], self.x[len(kept) :])
        signs = None if self.signs is None else self.signs[kept]
        return self._replace(edges=self.edges[kept], signs=signs, x=x, least=self.least[kept])


def propose(rows: np.ndarray, regulators: int, all_nodes: int, options: RefineOptions) -> Draft:
    """The candidate edges for the covariance rows rows', fitted with no penalty.

    Every edge has one of the first `regulators` nodes at an end.
    """
    size, samples, rows = len(rows), options.samples, np.asarray(rows, np.float64)
    if rows.shape[1] > size:  # A narrower factor of the same covariance.
        rows = np.ascontiguousarray(np.transpose(np.linalg.qr(rows.T, "r")))
    rows = _free_the_sum(rows)
    # A little noise on each node keeps the weight between copies finite.
    variances, noise = np.einsum("nt,nt->n", rows, rows), 0.1 / samples if samples else 1e-6
    ridge = RIDGE * size / samples if samples else noise
    factor = partial_factor(rows / np.sqrt(variances)[:, None], ridge)
    units = np.sqrt(variances * (1 + noise) if options.signed else np.full(size, variances.mean()))
    covariance = Covariance(rows / units[:, None], noise * variances / units**2)
    strength = math.log(all_nodes) / samples if samples else 0.0

    def draft_on(edges: np.ndarray, sides: np.ndarray) -> Draft:
        edges = connected(edges, factor, regulators, sides)
        partial = edge_products(factor, edges)
        signs = np.where(partial < 0, -1.0, 1.0) if options.signed else None
        model = Model.of(covariance, edges, signs)
        x = model.fit(pseudo_likelihood(covariance, edges), model.start(), _tolerance(size)).x
        least = np.zeros(len(edges))
        least[spanning_tree(edges, x[: len(edges)] + 1e-6 * abs(partial), size)] = LEAST_WEIGHT
        return Draft(covariance, units, regulators, sides, strength, edges, signs, x, least)

    draft = draft_on(strongest_edges(factor, regulators, samples), np.arange(size))
    if options.bipartite:
        weights = draft.model().weights(np.maximum(draft.x, 1e-6))
        draft = draft_on(draft.edges, two_sides(draft.edges, weights, size, bool(options.degree)))
    return draft if options.signed else draft._replace(strength=strength * _doubt(draft))


def thin(draft: Draft) -> Draft:
    """Drop the edges that reweighted fits of the pseudo-likelihood leave at zero."""
    for _ in range(REWEIGHTINGS if draft.strength else 0):
        model, loss = draft.model(), pseudo_likelihood(draft.covariance, draft.edges)
        penalty = reweighting(model, draft.x, draft.strength)
        x = model.fit(loss, draft.x, _tolerance(model.size), penalty).x
        draft = draft._replace(x=x).keeping((x[: len(penalty)] > 0) | (draft.least > 0))
    return draft


def fit(draft: Draft) -> Graph:
    """The likeliest weights of the edges, with no penalty. Those of no weight are left out."""
    model, about = draft.model(), (draft.covariance, draft.edges)
    tolerance = max(_tolerance(model.size), 1e-4)
    if approximate := model.size > EXACT_NODES:
        solution = model.fit(pseudo_likelihood(*about), draft.x, tolerance, least=draft.least)
    else:
        loss = likelihood(*about, not model.signed)
        solution = model.fit(loss, model.towards(draft.x, loss), tolerance, least=draft.least)
    kept, r = solution.x[: len(draft.edges)] > LEAST_WEIGHT, draft.covariance.on(draft.edges)
    signs = np.where(r < 0, -1, 1) if model.signed else model.signs
    weights = pruned(draft.edges, model.signs * model.weights(solution.x), kept, signs, r)
    weights /= draft.units[draft.edges].prod(1)
    return Graph.of(draft.edges, weights, model.size, solution)._replace(approximate=approximate)


def reweighting(model: Model, x: np.ndarray, strength: float) -> np.ndarray:
    """Each weight's penalty, which is heavier the weaker its edge is at x.

    This is Ying, Cardoso and Palomar's (2020). An l1 penalty would add edges to a Laplacian.
    """
    relative = model.weights(x) * model.contrasts
    return model.contrasts * strength / (relative + 0.1 * math.sqrt(strength) + 1e-300)


def _doubt(draft: Draft) -> float:
    """The share of the full penalty that a Laplacian's edges deserve.

    Noise alone leaves most of its weights at zero. Where it is not so, the graph is dense, and a
    weak edge is likelier to be real.
    """
    pairs = pairs_across(draft.sides) - pairs_across(draft.sides[draft.regulators :])
    return float(np.clip((pairs / np.maximum(np.count_nonzero(draft.x), 1) - 1) / 2, 0.1, 1))


def _tolerance(size: int) -> float:
    return TOLERANCE if size <= 1000 else 1e-3


def _free_the_sum(rows: np.ndarray) -> np.ndarray:
    """A Laplacian's samples sum to zero, which says nothing of the edges: let the sum vary."""
    total = np.vdot(rows, rows)
    if len(rows) == 2 or (rows.sum(0) ** 2).sum() > 1e-6 * total:
        return rows
    return np.column_stack([rows, np.full(len(rows), np.sqrt(10 * total / len(rows)))])
