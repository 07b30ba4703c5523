"""The structured graph."""

import numpy as np
import pandas as pd
import pytest
from conftest import FIXTURES
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import connected_components, laplacian
from sklearn.metrics import adjusted_rand_score, f1_score

import daskgraph as dg
from daskgraph.spectral import model, module
from daskgraph.spectral.elimination import Elimination


def reference(name):
    """A sample covariance at 100 samples a node, and the weights of the Laplacian behind it."""
    covariance, truth = (
        np.loadtxt(FIXTURES / f"{name}_{k}.csv", delimiter=",") for k in ("S", "true")
    )
    return covariance, np.diag(truth.diagonal()) - truth


@pytest.mark.parametrize("signed", [True, False])
@pytest.mark.parametrize("components", [1, 4, 25, 45])
@pytest.mark.parametrize("source", ["net", "directed"])
def test_exactly_so_many_components(request, source, components, signed):
    refined = dg.refine(request.getfixturevalue(source), components=components, signed=signed)
    weight = refined["weight"].reindex(neighbor=refined["node"].to_numpy(), fill_value=0).to_numpy()
    weight = np.where(weight == 0, weight.T, weight)
    count, labels = connected_components(weight != 0)
    assert count == components
    assert adjusted_rand_score(labels, refined["component"]) == 1
    assert np.bincount(labels).min() >= 2
    assert np.count_nonzero(weight) == 2 * refined.sizes["edge"]
    assert (weight < 0).any() == signed
    assert_allclose(refined["spectrum"], np.linalg.eigvalsh(laplacian(abs(weight))), atol=1e-8)
    assert (np.diff(refined["objective"]) <= 0).all()


@pytest.mark.parametrize("exact_nodes", [0, 1000])
def test_modules_and_signs_are_recovered(monkeypatch, net, simulation, exact_nodes):
    monkeypatch.setattr(module, "EXACT_NODES", exact_nodes)
    refined = dg.refine(net, components=4)
    assert adjusted_rand_score(np.arange(120) // 30, refined["component"]) > 0.9
    weight, correlation = (refined[name].to_pandas() for name in ("weight", "covariance"))
    edges = simulation.truth[["source", "target"]].to_numpy()
    assert np.mean([weight[a][b] * correlation[a][b] > 0 for a, b in edges]) > 0.9
    assert refined.sizes["edge"] < 2 * len(edges)
    assert "weight" not in net
    assert refined.attrs["refinement"]["approximate"] == (exact_nodes == 0)


@pytest.mark.parametrize("signed", [True, False])
@pytest.mark.parametrize(("name", "components"), [("connected", 1), ("kcomp", 4)])
def test_a_laplacian_is_recovered(name, components, signed):
    covariance, truth = reference(name)
    refined = dg.refine(covariance, components=components, signed=signed, samples=100 * len(truth))
    weight = refined["weight"].to_numpy()
    assert f1_score(truth.ravel() > 0, abs(weight).ravel() > 0.05) > 0.9
    assert np.linalg.norm(weight - truth) < 0.12 * np.linalg.norm(truth)


def test_the_plain_fit_is_the_maximum_likelihood():
    covariance, _ = reference("connected")
    weight = dg.refine(covariance, components=1, signed=False)["weight"].to_numpy()
    gap = covariance - np.linalg.inv(laplacian(weight) + 1 / len(weight))
    gradient = gap.diagonal()[:, None] + gap.diagonal() - 2 * gap
    assert abs(gradient[weight > 0]).max() < 1e-3
    assert gradient.min() > -1e-3


def test_the_signed_fit_of_a_small_covariance_is_its_inverse():
    rows = np.random.default_rng(0).normal(size=(30, 5)) * [1, 2, 3, 4, 5]
    covariance = pd.DataFrame(rows, columns=list("abcde")).cov()
    precision = np.linalg.inv(covariance)
    weight = dg.refine(covariance, components=1)["weight"]
    assert list(weight["node"]) == list("abcde")
    assert_allclose(weight, np.diag(precision.diagonal()) - precision, atol=1e-3)


def test_refining_again_replaces_the_graph(net):
    assert dg.refine(dg.refine(net, components=2), components=5)["component"].max() == 4


def test_a_subset_is_refined_alone(net):
    names = [f"G{k}" for k in range(31, 91)]
    refined = dg.refine(net.sel(node=names), components=2)
    assert refined["weight"].shape == (60, 60)
    assert adjusted_rand_score(np.arange(60) // 30, refined["component"]) > 0.9


def test_a_capped_solver_says_so(monkeypatch, net):
    monkeypatch.setattr(model, "MAX_STEPS", 2)
    with pytest.warns(dg.ConvergenceWarning):
        assert not dg.refine(net).attrs["refinement"]["converged"]


@pytest.mark.parametrize(
    ("covariance", "options", "message"),
    [
        (np.eye(5), {"components": 3}, "up to 2"),
        (np.eye(5), {"components": 0}, "at least 1"),
        (np.ones((5, 3)), {}, "must be square"),
        (np.triu(np.ones((3, 3))), {}, "symmetric"),
        (np.array([[1.0, 2], [2, 1]]), {}, "semidefinite"),
        ("net.zarr", {}, "`load`"),
    ],
)
def test_bad_input_is_refused(covariance, options, message):
    with pytest.raises(dg.InputError, match=message):
        dg.refine(covariance, **options)


def test_complements_are_joined_by_a_negative_edge():
    assert dg.refine(np.array([[1.0, -1], [-1, 1]]), samples=50)["weight"][0, 1] < 0


@given(st.integers(2, 80), st.floats(0.01, 0.5), st.integers(0, 2**31))
def test_elimination_inverts_as_lapack_does(size, density, seed):
    rng = np.random.default_rng(seed)
    lower = np.tril(rng.normal(size=(size, size)) * (rng.random((size, size)) < density), -1)
    lower[1, 0] = 1
    matrix = lower + lower.T + np.diag(abs(lower + lower.T).sum(1) + 0.1)
    edges = lower.nonzero()
    elimination, inverse = Elimination(np.column_stack(edges), size), np.linalg.inv(matrix)
    assert elimination.invert(-matrix.diagonal(), matrix[edges]) is None
    found = elimination.invert(matrix.diagonal(), matrix[edges])
    expected = np.linalg.slogdet(matrix)[1], inverse.diagonal(), inverse[edges]
    assert_allclose(np.hstack(found), np.hstack(expected), atol=1e-9)
