"""Data from known graphs, clean or contaminated."""

from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from daskgraph.errors import InputError
from daskgraph.evaluation.graphs import Structure, connected_graph, leaks
from daskgraph.options import check_choice, check_number, check_whole

Model = Literal["modular", "linear", "nonlinear", "counts", "laplacian"]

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
    """One row per edge: source (the parent), target, module and, for a Laplacian, weight."""


def simulate(
    model: Model = "modular",
    *,
    nodes: int = 20,
    samples: int = 200,
    modules: int = 1,
    graph: Structure = "tree",
    density: float = 0.5,
    leak: float = 0.0,
    weights: tuple[float, float] = (0.1, 3.0),
    outliers: float = 0.0,
    bad_values: float = 0.0,
    zeros: float = 0.8,
    seed: int = 0,
) -> Simulation:
    """Draw data from a known graph, by default of separate Barabási-Albert trees.

    Parameters
    ----------
    model : str
        "modular": each child is a curved, rising or falling function of its parent, plus noise.
        "linear": a Gaussian whose precision matrix has the graph's pattern. "nonlinear": each
        child is its parent squared plus U(0, 0.1), from a hub that is U(0, 2). "counts": Poisson
        counts around an exponentiated Gaussian tree, at depths that differ about tenfold.
        "laplacian": a Gaussian whose precision matrix is the graph's Laplacian. The second and
        third are Karanikolas and Giannakis's.
    nodes, samples : int
        How many.
    modules : int
        How many connected graphs, of equal size.
    graph : str
        Their structure: "tree" or, for "linear" and "laplacian", "random" (Erdős-Rényi), "grid",
        "bipartite" (sides of 5 to 3) or "regular".
    density : float
        The share of the possible pairs in a "random", "bipartite" or "regular" graph.
    leak : float
        The chance of an edge between two modules, which makes a modular graph of them.
    weights : (float, float)
        The range of a Laplacian's weights. A "regular" graph has the middle on every edge.
    outliers : float
        The chance that a whole sample is noise (Huber's model): N(0, 30), U(0, 1) for "nonlinear",
        and a normal of 30 times the gene's variance, folded, for "counts".
    bad_values : float
        The chance that a single value is such noise.
    zeros : float
        The share of zeros in "counts".
    seed : int
        The graph and the clean data do not depend on the contamination.

    Returns
    -------
    data : pandas.DataFrame
        Samples x nodes.
    truth : pandas.DataFrame
        The edges.

    Examples
    --------
    >>> data, truth = dg.simulate(nodes=30, samples=100, modules=3)
    >>> data.shape, len(truth)
    ((100, 30), 27)
    """
    check_choice("model", model, get_args(Model))
    check_choice("graph", graph, get_args(Structure))
    check_whole("modules", modules, 1)
    check_whole("nodes", nodes, 2 * modules)
    check_whole("samples", samples, 1)
    check_whole("seed", seed, 0)
    check_number("zeros", zeros, most=0.999)
    for name, chance in (("outliers", outliers), ("bad_values", bad_values), ("leak", leak)):
        check_number(name, chance, zero=True, most=1)
    check_number("density", density, most=1)
    check_number("The largest of weights", weights[1])
    check_number("The least of weights", weights[0], zero=True, most=weights[1])
    if (graph != "tree" or leak) and model not in ("linear", "laplacian"):
        raise InputError(
            f"In model {model!r} each node has one parent, so it needs separate trees. Leave out "
            "graph and leak, or use 'laplacian' or 'linear'."
        )

    rng = np.random.default_rng(seed)
    module = np.arange(nodes) * modules // nodes
    members = (np.flatnonzero(module == k) for k in range(modules))
    parts = [group[connected_graph(graph, len(group), density, rng)] for group in members]
    edges, columns = np.concatenate([*parts, leaks(module, leak, rng)] if leak else parts), {}
    if model == "laplacian":
        ends = (np.mean(weights),) * 2 if graph == "regular" else weights
        columns["weight"] = rng.uniform(ends[0], ends[1], len(edges))
        values = _laplacian(edges, columns["weight"], (samples, nodes), rng)
    else:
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
    } | columns
    return Simulation(pd.DataFrame(np.where(hit, noise, values), index, names), pd.DataFrame(truth))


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


def _laplacian(
    edges: np.ndarray, weights: np.ndarray, shape: tuple[int, int], rng: np.random.Generator
) -> np.ndarray:
    """With L = B B' and white noise e on the edges, pinv(L) B e has the covariance pinv(L)."""
    places = (edges.ravel(), np.arange(len(edges)).repeat(2))
    incidence = sparse.csr_array((np.outer(np.sqrt(weights), [1, -1]).ravel(), places))
    laplacian = incidence @ incidence.T
    _, part = connected_components(laplacian)
    grounded = laplacian + sparse.diags_array(~pd.Series(part).duplicated().to_numpy() * 1.0)
    solver = splu(grounded.tocsc(), "MMD_AT_PLUS_A")
    values = pd.DataFrame(solver.solve(incidence @ rng.normal(size=(len(edges), shape[0]))))
    return (values - values.groupby(part).transform("mean")).to_numpy().T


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
    from scipy.optimize import brentq  # Slow to import, and seldom needed.

    depth, abundance = rng.normal(0, 0.6, (len(latent), 1)), rng.normal(0, 1, latent.shape[1])
    rates = np.exp(latent + depth + abundance)
    level = brentq(lambda level: np.exp(-rates * np.exp(level)).mean() - zeros, -30, 30)
    return rng.poisson(rates * np.exp(level)).astype(float)
