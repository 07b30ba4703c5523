"""An edge has one sign, and is called repression only on evidence."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import daskgraph as dg


@pytest.fixture(scope="module", params=[None, 30], ids=["all pairs", "regulators"])
def refined(request):
    """Genes that rise together in groups, as in real data, with a few that fall instead."""
    rng = np.random.default_rng(0)
    drivers = rng.normal(size=(150, 8))
    loadings = rng.uniform(0, 1, (8, 160)) * (rng.random((8, 160)) < 0.3)
    values = drivers @ (loadings * np.where(np.arange(160) % 9, 1, -1))
    values += 0.4 * rng.normal(size=values.shape)
    regulators = request.param and [str(k) for k in range(request.param)]
    return dg.refine(dg.learn(values, regulators=regulators), components=3)


def at(net, name, table):
    """A matrix's entries for a table whose first columns are the source and the target."""
    matrix = net[name].to_pandas()
    return np.array([matrix.loc[b, a] for a, b in table.iloc[:, :2].to_numpy()])


def by_pair(table):
    return table.set_index(["source", "target"])


def test_the_sign_is_the_same_whichever_edges_are_asked_for(refined):
    every = by_pair(dg.edges(refined, top=10**6))["sign"]
    for net in (refined, dg.refine(refined, components=3, signed=False)):
        for choice in ({}, {"fdr": 0.5}, {"refined": True}):
            table = by_pair(dg.edges(net, **choice))
            assert table["sign"].equals(every[table.index])
        assert (np.sign(table["weight"]) == table["sign"]).all()
        assert set(table["sign"]) == {-1, 1}


def test_the_fitted_matrix_has_the_edges_signs(refined):
    table = dg.edges(refined, refined=True)
    assert list(at(refined, "weight", table)) == list(table["weight"])


def test_positively_correlated_genes_repress_only_by_a_significant_test(refined):
    for table in (dg.edges(refined), dg.edges(refined, refined=True)):
        doubtful = table[(at(refined, "covariance", table) > 0) & ~(table["q_value"] <= 0.05)]
        assert (doubtful["sign"] == 1).all()


def test_a_repressor_that_rises_with_its_target_is_found():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(500, 10))).add_prefix("G")
    data["G1"] = data["G0"] + 0.7 * data["G1"]
    data["G2"] = 2 * data["G0"] - data["G1"] + 0.7 * data["G2"]
    assert data["G1"].corr(data["G2"]) > 0.1
    edge = by_pair(dg.edges(dg.refine(dg.learn(data)), refined=True)).loc["G1", "G2"]
    assert edge["sign"] == -1
    assert edge["weight"] < -0.5


def test_every_fitted_edge_has_weight_and_the_modules_stay_connected(refined):
    assert dg.edges(refined, refined=True)["weight"].abs().min() > 0.003
    modules = nx.connected_components(nx.Graph(dg.to_networkx(refined, refined=True)))
    expected = refined["component"].to_series()
    assert set(map(frozenset, modules)) == {
        frozenset(expected.index[expected == k]) for k in range(3)
    }


def test_unrelated_nodes_still_form_the_modules_asked_for():
    graph = dg.to_networkx(dg.refine(np.eye(8), components=2, samples=100), refined=True)
    assert nx.number_connected_components(graph) == 2


def test_graphml_keeps_the_sign_apart_from_the_weight(refined, tmp_path):
    dg.export(refined, tmp_path / "net.graphml", refined=True)
    graph = nx.read_graphml(tmp_path / "net.graphml")
    for edge in dg.edges(refined, refined=True).itertuples():
        found = graph.edges[edge.source, edge.target]
        assert (found["sign"], found["weight"]) == (edge.sign, abs(edge.weight))


def test_scenic_gets_the_plain_correlation(tmp_path):
    data = dg.simulate("linear", nodes=30, samples=300).data
    dg.export(net := dg.learn(data, covariance="sample"), tmp_path / "a.csv", format="scenic")
    table, r, graph = pd.read_csv(tmp_path / "a.csv"), data.corr(), dg.to_networkx(net)
    assert set(table["regulation"]) == {-1, 0, 1}
    for tf, target, _, regulation, rho in table.to_numpy():
        assert rho == pytest.approx(r[tf][target], abs=1e-5)
        theirs = int(rho > 0.03) - int(rho < -0.03)
        assert regulation == (theirs if theirs == graph[tf][target]["sign"] else 0)
