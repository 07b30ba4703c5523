"""Data from known graphs, clean or contaminated."""

from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import brentq
from scipy.sparse.csgraph import breadth_first_order

from daskgraph.errors import InputError
from daskgraph.options import check_choice, check_number, check_whole

Model = Literal["modular", "linear", "nonlinear", "counts"]

OUTLIER_VARIANCE = 30
_RESPONSES = (
    lambda x: np.tanh(2 * x),
    lambda x: np.logaddexp(0, 3 * x),
    lambda x: x + np.sin(2 * x),
    lambda x: x * abs(x),
)


class Simulation(NamedTuple):
    data: pd.DataFrame
    """Samples x nodes."""
    truth: pd.DataFrame
    """One row per edge: source (the parent), target and module."""


def simulate(
    model: Model = "modular",
    *,
    nodes: int = 20,
    samples: int = 200,
    modules: int = 1,
    outliers: float = 0.0,
    bad_values: float = 0.0,
    zeros: float = 0.8,
    seed: int = 0,
) -> Simulation:
    """Draw data from `modules` separate Barabási-Albert trees.

    Args:
        model: "modular": each child is a curved, rising or falling function of its parent, plus
            noise. "linear": a Gaussian whose precision matrix has the graph's pattern.
            "nonlinear": each child is its parent squared plus U(0, 0.1), from a hub that is
            U(0, 2). "counts": Poisson counts around an exponentiated Gaussian tree, at depths that
            differ about tenfold. The second and third are Karanikolas and Giannakis's.
        nodes: How many nodes.
        samples: How many samples.
        modules: How many trees, of equal size.
        outliers: The chance that a whole sample is noise (Huber's model): N(0, 30), U(0, 1) for
            "nonlinear", and a normal of 30 times the gene's variance, folded, for "counts".
        bad_values: The chance that a single value is such noise.
        zeros: The share of zeros in "counts".
        seed: The graph and the clean data do not depend on the contamination.
    """
    check_choice("model", model, get_args(Model))
    check_whole("modules", modules, 1)
    check_whole("nodes", nodes, 2 * modules)
    check_whole("samples", samples, 1)
    check_whole("seed", seed, 0)
    check_number("zeros", zeros, most=0.999)
    for name, chance in (("outliers", outliers), ("bad_values", bad_values)):
        check_number(name, chance, zero=True, most=1)

    rng = np.random.default_rng(seed)
    module = np.arange(nodes) * modules // nodes
    edges = np.concatenate([_tree(np.flatnonzero(module == k), rng) for k in range(modules)])
    values = _draw(model, edges, (samples, nodes), zeros, rng)
    noise = rng.normal(0, OUTLIER_VARIANCE**0.5, values.shape)
    if model == "nonlinear":
        noise = rng.random(values.shape)
    elif model == "counts":
        noise = np.rint(abs(noise) * values.std(0))
    hit = (rng.random((samples, 1)) < outliers) | (rng.random(values.shape) < bad_values)

    names = np.array([f"G{k + 1}" for k in range(nodes)])
    index = pd.Index([f"S{k + 1}" for k in range(samples)], name="sample")
    truth = {
        "source": names[edges[:, 0]],
        "target": names[edges[:, 1]],
        "module": module[edges[:, 0]],
    }
    return Simulation(pd.DataFrame(np.where(hit, noise, values), index, names), pd.DataFrame(truth))


def _tree(members: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Preferential attachment, as rows (parent, child) that lead away from the largest hub."""
    ends = [0, 1]
    for node in range(2, len(members)):
        ends += [ends[rng.integers(len(ends))], node]
    links = np.reshape(ends, (-1, 2))
    graph = sparse.csr_array((np.ones(len(links)), tuple(links.T)), (len(members),) * 2)
    order, parents = breadth_first_order(graph, np.bincount(ends).argmax(), directed=False)
    return members[np.column_stack([parents[order[1:]], order[1:]])]


def _draw(
    model: Model, edges: np.ndarray, shape: tuple[int, int], zeros: float, rng: np.random.Generator
) -> np.ndarray:
    if model == "linear":
        return _gaussian(edges, shape, rng)
    if model == "nonlinear":
        return _squares(edges, shape, rng)
    values = rng.normal(size=shape)
    for parent, child in edges:
        signal = values[:, parent]
        if model == "modular":
            signal = _RESPONSES[rng.integers(len(_RESPONSES))](signal)
            signal = (signal - signal.mean()) / (signal.std() or 1)
        strength = rng.uniform(0.6, 0.85) * rng.choice([1, 1, -1])
        values[:, child] = strength * signal + np.sqrt(1 - strength**2) * values[:, child]
    return _counts(values, zeros, rng) if model == "counts" else values


def _gaussian(edges: np.ndarray, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """The paper gives no weights. These are 0.4 to 0.8 of either sign, on a diagonal that leaves
    the smallest eigenvalue at 0.2."""
    precision = np.zeros((shape[1], shape[1]))
    precision[tuple(edges.T)] = rng.uniform(0.4, 0.8, len(edges)) * rng.choice([-1, 1], len(edges))
    precision += precision.T
    precision += (0.2 - np.linalg.eigvalsh(precision)[0]) * np.eye(shape[1])
    return np.linalg.solve(np.linalg.cholesky(precision).T, rng.normal(size=shape).T).T


def _squares(edges: np.ndarray, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    values = rng.uniform(0, 2, shape)
    for parent, child in edges:
        if values[:, parent].max() > 1e50:
            raise InputError(
                "Repeated squaring overflows on a tree this deep. Use fewer nodes or more modules."
            )
        values[:, child] = values[:, parent] ** 2 + rng.uniform(0, 0.1, shape[0])
    return values


def _counts(latent: np.ndarray, zeros: float, rng: np.random.Generator) -> np.ndarray:
    depth, abundance = rng.normal(0, 0.6, (len(latent), 1)), rng.normal(0, 1, latent.shape[1])
    rates = np.exp(latent + depth + abundance)
    level = brentq(lambda level: np.exp(-rates * np.exp(level)).mean() - zeros, -30, 30)
    return rng.poisson(rates * np.exp(level)).astype(float)
