"""The published solver, against the authors' R package and against their algorithm written out."""

import numpy as np
import pytest
from conftest import FIXTURES
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.sparse.csgraph import laplacian
from twins import block_mm, isotonic

import daskgraph as dg


def read(name):
    return np.loadtxt(FIXTURES / f"{name}.csv", delimiter=",")


def published(covariance, **options):
    net = dg.refine(covariance, solver="published", **options)
    return laplacian(net["weight"].to_numpy()), net


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def objective(covariance, matrix, components, beta):
    """The paper's, from a Laplacian alone."""
    values = np.linalg.eigvalsh(matrix)
    lambdas = isotonic(values[components:], beta, 0, np.inf)
    misses = values - np.append(np.zeros(components), lambdas)
    return (covariance * matrix).sum() - np.log(lambdas).sum() + beta / 2 * misses @ misses


@pytest.mark.parametrize(
    ("name", "r_objective"), [("connected", -11.0599218), ("cospectral", -10.1025670)]
)
def test_the_laplacian_is_the_r_packages(name, r_objective):
    spectrum = [0, *read("cospectral_lambda")] if name == "cospectral" else None
    found, net = published(read(f"{name}_S"), beta=1, spectrum=spectrum)
    assert error(found, read(f"{name}_laplacian")) < 1e-4
    assert net["objective"][-1] == pytest.approx(r_objective, abs=1e-6)
    assert net.attrs["refinement"]["converged"]


@pytest.mark.parametrize(("beta", "r_objective"), [(10, -25.1973934), (None, -25.1059178)])
def test_the_r_packages_objective_is_reached(beta, r_objective):
    found, net = published(covariance := read("kcomp_S"), components=4, beta=beta)
    assert objective(covariance, found, 4, beta or 1e4) <= r_objective
    assert net["objective"][-1] == pytest.approx(objective(covariance, found, 4, beta or 1e4))
    assert (np.diff(net["objective"]) <= 0).all()


@pytest.mark.parametrize(
    "options", [{}, {"alpha": 0.02}, {"bounds": (3, 9)}, {"components": 2, "alpha": 0.01}]
)
def test_block_majorisation_ends_at_the_same_graph(options):
    options = {"components": 1, "beta": 0.5} | options
    data, _ = dg.simulate(
        "laplacian", nodes=10, samples=500, graph="random", modules=options["components"]
    )
    found, net = published(covariance := data.cov().to_numpy(), **options)
    weights, history = block_mm(covariance, steps=3000, **options)
    assert error(found, laplacian(weights)) < 1e-3
    assert net["objective"][-1] == pytest.approx(history[-1], abs=1e-6)


def test_the_isotonic_step_is_the_constrained_minimum():
    values = np.random.default_rng(0).uniform(0, 5, 8)
    best = minimize(
        lambda x: -np.log(x).sum() + ((values - x) ** 2).sum(),
        np.linspace(1, 2, 8),
        bounds=[(1, 3.2)] * 8,
        constraints={"type": "ineq", "fun": np.diff},
        tol=1e-12,
    )
    assert_allclose(isotonic(values, 2, 1, 3.2), best.x, atol=1e-4)


def test_the_penalties_lean_towards_sides_and_equal_degrees():
    data, _ = dg.simulate("laplacian", nodes=16, samples=1600, graph="bipartite", density=0.6)
    weight = dg.refine(data.cov(), solver="published", bipartite=True)["weight"].to_numpy()
    assert weight[:10, :10].sum() + weight[10:, 10:].sum() < 1e-3 * weight.sum()
    weight = dg.refine(data.cov(), solver="published", degree=5)["weight"].to_numpy()
    assert_allclose(weight.sum(1), 5, rtol=0.01)
