"""Each structure, verified on the graph that `refine` returns."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import laplacian
from sklearn.metrics import adjusted_rand_score, average_precision_score

import daskgraph as dg


def draw(graph="random", nodes=24, samples=1200, **options):
    """A covariance, and the weights behind it."""
    data, truth = dg.simulate("laplacian", nodes=nodes, samples=samples, graph=graph, **options)
    return data.cov(), nx.to_numpy_array(
        nx.from_pandas_edgelist(truth, edge_attr=True), data.columns
    )


def weights(covariance, **options):
    return dg.refine(covariance, **{"samples": 1200} | options)["weight"].to_numpy()


def sizes(weight):
    return sorted(map(len, nx.connected_components(nx.from_numpy_array(weight))))


def spectrum(weight):
    return np.linalg.eigvalsh(laplacian(weight))


@pytest.mark.parametrize("seed", range(100))
def test_exactly_k_components_and_no_single_node(seed):
    rng = np.random.default_rng(seed)
    k, size, ratio = int(rng.integers(2, 7)), int(rng.integers(5, 13)), (1, 2, 5, 10, 30)[seed % 5]
    noise = {"leak": 0.15, "outliers": 0.05} if seed % 2 else {}
    covariance, _ = draw(nodes=k * size, samples=ratio * k * size, modules=k, seed=seed, **noise)
    found = sizes(weights(covariance, components=k, samples=ratio * k * size, signed=seed % 4 < 2))
    assert len(found) == k
    assert found[0] >= 2


@pytest.mark.parametrize("graph", ["grid", "random", "tree"])
def test_a_small_graph_with_no_modules_is_not_cut(graph):
    assert len(sizes(weights(draw(graph, 64, density=0.1)[0]))) == 1


@pytest.mark.parametrize(("modules", "leak"), [(1, 0), (3, 0), (8, 0), (4, 0.01), (20, 0.002)])
def test_the_number_of_modules_is_chosen(modules, leak):
    covariance, _ = draw(nodes=15 * modules, modules=modules, leak=leak)
    net = dg.refine(covariance, samples=1200)
    assert adjusted_rand_score(np.arange(15 * modules) // 15, net["component"]) > 0.95
    assert net.attrs["refinement"]["components"] == modules
    assert net.attrs["refinement"]["components_chosen"]


@pytest.mark.parametrize("components", [None, 4])
def test_large_separate_trees_are_not_mixed(components):
    data, _ = dg.simulate(nodes=2000, samples=1000, modules=4)
    net = dg.refine(dg.learn(data, method="linear", clean=False), components=components)
    assert adjusted_rand_score(np.arange(2000) // 500, net["component"]) > 0.95


@pytest.mark.parametrize("graph", ["bipartite", "grid", "random"])
@pytest.mark.parametrize("components", [None, 3])
def test_bipartite(graph, components):
    k = components or 1
    covariance, truth = draw(graph, 16 * k, modules=k, density=0.6)
    weight = weights(covariance, bipartite=True, components=components)
    assert nx.is_bipartite(nx.from_numpy_array(weight))
    assert len(sizes(weight)) == k
    if graph != "random":
        assert np.linalg.norm(weight - truth) < 0.25 * np.linalg.norm(truth)


@pytest.mark.parametrize("graph", ["regular", "random"])
@pytest.mark.parametrize("options", [{}, {"components": 2}, {"bipartite": True}])
def test_regular(graph, options):
    k = options.get("components", 1)
    weight = weights(draw(graph, modules=k, density=0.3)[0], degree=4, **options)
    assert_allclose(weight.sum(1), 4, rtol=0.01)
    assert len(sizes(weight)) == k
    assert nx.is_bipartite(nx.from_numpy_array(weight)) or "bipartite" not in options


@pytest.mark.parametrize("modules", [1, 2])
@pytest.mark.parametrize("graph", ["random", "grid"])
def test_cospectral(graph, modules):
    covariance, truth = draw(graph, modules=modules)
    weight = weights(covariance, spectrum=spectrum(truth))
    assert_allclose(spectrum(weight), spectrum(truth), rtol=0.01, atol=1e-9)
    free = weights(covariance, components=modules, signed=False)
    assert np.linalg.norm(weight - truth) < 1.1 * np.linalg.norm(free - truth)


@pytest.mark.parametrize("bounds", [(8, 20), (0, 10), (15, np.inf), (0.01, 0.02)])
@pytest.mark.parametrize("components", [1, 2])
def test_bounds(bounds, components):
    weight = weights(draw(modules=components)[0], bounds=bounds, components=components)
    values = spectrum(weight)[components:]
    assert 0.99 * bounds[0] <= values[0] <= values[-1] <= 1.01 * bounds[1]
    assert len(sizes(weight)) == components


@pytest.mark.parametrize("scale", [1e-8, 1e8])
@pytest.mark.parametrize("options", [{}, {"signed": False}, {"bipartite": True}, {"degree": 3}])
def test_the_scale_of_the_covariance_does_not_matter(scale, options):
    covariance, _ = draw(modules=2)
    expected = weights(covariance, components=2, **options) / (1 if "degree" in options else scale)
    found = weights(covariance * scale, components=2, **options)
    assert_allclose(found, expected, atol=0.01 * abs(expected).max())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spectrum": [0, 1, 2]}, "3 values for 9"),
        ({"spectrum": range(1, 10)}, "a zero for each component"),
        ({"spectrum": range(9), "components": 2}, "1 zeros"),
        ({"spectrum": range(9), "bounds": (2, 9)}, "outside bounds"),
        ({"spectrum": range(9), "degree": 1}, "sum to 9"),
        ({"spectrum": [0, *[1] * 8], "bipartite": True}, "No graph"),
        ({"degree": 2, "bipartite": True}, "equal sides"),
        ({"degree": 2, "bounds": (5, 6)}, "average 2.25"),
        ({"degree": -1}, "above 0"),
        ({"bounds": (2, 1)}, "c1 <= c2"),
        ({"bipartite": True, "signed": True}, "no negative edges"),
        ({"beta": 10}, "published"),
        ({"solver": "fast"}, "blocks, published"),
    ],
)
def test_an_impossible_request_says_why(options, message):
    with pytest.raises(dg.InputError, match=message):
        dg.refine(draw(nodes=9)[0], **options)


def test_repression_is_kept_and_ranks_well():
    """A hub graph of 150 nodes, 30% of whose edges are negative."""
    rng = np.random.default_rng(0)
    truth = np.triu(nx.to_numpy_array(nx.barabasi_albert_graph(150, 1, seed=0)))
    truth *= rng.uniform(0.4, 0.8, truth.shape) * rng.choice([1, -1], truth.shape, p=[0.7, 0.3])
    truth += truth.T
    precision = np.diag(abs(truth).sum(1) + 0.2) - truth
    values = rng.multivariate_normal(np.zeros(150), np.linalg.inv(precision), 500)
    net = dg.refine(dg.learn(values), components=1)
    pairs = np.triu_indices(150, 1)
    truth, weight = (np.asarray(m)[pairs] for m in (truth, net["weight"]))
    assert (truth * weight >= 0).all()
    assert np.mean(weight[truth < 0] < 0) > 0.9
    assert average_precision_score(truth != 0, abs(weight)) > 0.95


@pytest.mark.parametrize(
    ("graph", "holds"),
    [
        ("tree", nx.is_tree),
        ("grid", lambda graph: nx.is_isomorphic(graph, nx.grid_2d_graph(4, 4))),
        ("bipartite", nx.is_bipartite),
        ("regular", nx.is_regular),
        ("random", lambda graph: 0.3 < nx.density(graph) < 0.7),
    ],
)
def test_simulate_makes_each_structure(graph, holds):
    covariance, truth = draw(graph, nodes=16, samples=50_000)
    assert holds(nx.from_numpy_array(truth))
    expected = np.linalg.pinv(laplacian(truth))
    assert np.linalg.norm(covariance - expected) < 0.03 * np.linalg.norm(expected)
