"""Each export, read back by the program that it is for."""

import json
import os
import subprocess

import anndata
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import daskgraph as dg
from daskgraph.views import writers

NAMES = ["nan", "NA", "007", "mt:CoI", "a&b", "<b>", "é f", 'a,"b"', "=1+1", "+x", "-x", "@x"]
PYSCENIC = """
import json, os, sys
import numpy, pandas as pd

numpy.object = object  # pySCENIC 0.12 uses this alias, which NumPy has dropped.
os.environ["NUMBA_DISABLE_JIT"] = "1"
from pyscenic.cli.utils import load_adjacencies
from pyscenic.utils import modules_from_adjacencies

modules = modules_from_adjacencies(
    load_adjacencies(sys.argv[1]), pd.DataFrame(), keep_only_activating=False
)
json.dump(
    [(m.transcription_factor, "repressing" in m.context, dict(m.gene2weight)) for m in modules],
    sys.stdout,
)
"""


@pytest.fixture(scope="module")
def named():
    """Awkward names, a constant gene, and a pair whose p-value is too small for a float32."""
    data = dg.simulate(nodes=30, samples=300, modules=2, outliers=0.03, seed=4).data
    data["G2"] = data["G1"] + 0.2 * data["G2"]
    return data.rename(columns=dict(zip(data, NAMES, strict=False))).assign(flat=0.1)


@pytest.fixture(scope="module")
def refined(named):
    net = dg.refine(dg.learn(named), components=2)
    assert 0 < dg.edges(net, top=1)["p_value"].item() < 1e-50
    return net


def records(table):
    """The edges' attributes by pair, without those that are missing."""
    rows = table.set_index(["source", "target"]).to_dict("index")
    return {pair: {key: x for key, x in row.items() if x == x} for pair, row in rows.items()}


@pytest.mark.parametrize("name", ["net.graphml", "net.graphml.gz", None])
def test_networkx(refined, tmp_path, name):
    if name:
        dg.export(refined, tmp_path / name, fdr=0.05)
    graph = nx.read_graphml(tmp_path / name) if name else dg.to_networkx(refined, fdr=0.05)
    expected = records(dg.edges(refined, fdr=0.05))
    assert list(graph) == list(refined.indexes["node"])
    assert graph.number_of_edges() == len(expected)
    assert {edge["sign"] for edge in expected.values()} == {-1, 1}
    for pair, edge in expected.items():
        assert graph.edges[pair] == pytest.approx(edge, rel=1e-6, abs=0)
    assert dict(graph.nodes("module")) == refined["component"].to_series().to_dict()
    assert dict(graph.nodes("degree")) == dict(graph.degree)
    nx.write_graphml(graph, tmp_path / "again.graphml")


def test_regulators_give_a_directed_graph(directed, tmp_path):
    dg.export(directed, tmp_path / "net.graphml")
    graph, table = nx.read_graphml(tmp_path / "net.graphml"), dg.edges(directed)
    assert set(graph.edges) == set(records(table))
    assert graph.is_directed()


def test_an_untested_pair_has_no_q_value(net, tmp_path):
    dg.export(net, tmp_path / "net.graphml", top=3000)
    graph, table = nx.read_graphml(tmp_path / "net.graphml"), dg.edges(net, top=3000)
    assert len(nx.get_edge_attributes(graph, "q_value")) == table["q_value"].count() < 3000


def test_scipy(refined, tmp_path):
    dg.export(refined, tmp_path / "net.npz", refined=True)
    expected = refined["score"].fillna(0) * np.sign(refined["weight"])
    np.testing.assert_allclose(sparse.load_npz(tmp_path / "net.npz").toarray(), expected, 1e-5)
    with np.load(tmp_path / "net.npz") as arrays:
        assert list(arrays["node"]) == list(refined.indexes["node"])
    weights = dg.to_sparse(refined, values="weight", refined=True)
    np.testing.assert_array_equal(weights.toarray(), refined["weight"])


def test_anndata(refined, tmp_path):
    dg.export(refined, tmp_path / "net.h5ad", fdr=0.05)
    adata = anndata.read_h5ad(tmp_path / "net.h5ad")
    assert list(adata.var_names) == list(refined.indexes["node"])
    assert records(adata.uns["daskgraph"]["edges"]) == records(dg.edges(refined, fdr=0.05))
    assert (adata.varp["daskgraph_weights"] != dg.to_sparse(refined, fdr=0.05)).nnz == 0
    assert (adata.varp["daskgraph_connectivities"] != abs(adata.varp["daskgraph_weights"])).nnz == 0
    assert list(adata.var["daskgraph_module"].cat.codes) == list(refined["component"].to_numpy())
    assert adata.uns["daskgraph"]["params"]["fdr"] == 0.05
    np.testing.assert_array_equal(adata.obsm["daskgraph_profiles"], dg.profiles(refined))


def test_a_users_anndata_is_matched_by_name_and_left_unchanged(refined, named):
    mine = anndata.AnnData(named.assign(extra=1.0).iloc[::-1, ::-1])
    adata = dg.to_anndata(refined, mine, refined=True)
    assert not mine.varp
    assert not len(mine.var.columns)
    inside = adata[list(named.index), list(named.columns)]
    assert (inside.varp["daskgraph_weights"] != dg.to_sparse(refined, refined=True)).nnz == 0
    assert list(inside.obs["daskgraph_sample_weight"]) == list(refined["sample_weight"].to_numpy())
    with pytest.raises(dg.InputError, match="1 of 31 nodes are not in"):
        dg.to_anndata(refined, mine[:, :-1])


@pytest.mark.long
@pytest.mark.skipif("PYSCENIC_PYTHON" not in os.environ, reason="`make test-long` installs it.")
def test_pyscenic(data, regulators, tmp_path):
    names = dict(zip(regulators[:4], NAMES, strict=False))
    net = dg.learn(data.rename(columns=names), regulators=list(names.values()))
    dg.export(net, tmp_path / "adjacencies.csv", format="scenic")
    line = [os.environ["PYSCENIC_PYTHON"], "-c", PYSCENIC, tmp_path / "adjacencies.csv"]
    modules = json.loads(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout)
    assert {(tf, repressing) for tf, repressing, _ in modules} >= {
        (tf, repressing) for tf in names.values() for repressing in (True, False)
    }
    score, signed = net["score"].to_pandas(), nx.Graph(dg.to_networkx(net))
    for tf, repressing, weights in modules:
        targets = pd.Series(weights).drop(tf)
        np.testing.assert_allclose(targets, score[tf][targets.index], 1e-5, 1e-5)
        assert {signed[tf][target]["sign"] < 0 for target in targets.index} == {repressing}


@pytest.mark.parametrize("format", ["table", "scenic", "nodes", "profiles"])
def test_no_cell_is_a_formula(refined, tmp_path, format):
    net = refined.assign_coords(sample=["=" + name for name in refined.indexes["sample"]])
    dg.export(net, tmp_path / "table.csv", format=format)
    cells = pd.read_csv(tmp_path / "table.csv", dtype=str, keep_default_na=False).stack()
    text = cells[pd.to_numeric(cells, errors="coerce").isna()]
    assert text.str.startswith("'=").any()
    assert not text.str.startswith(tuple("=+-@")).any()


def test_an_empty_selection_is_written_like_any_other(tmp_path):
    net = dg.learn(np.random.default_rng(0).normal(size=(60, 10)))
    for name in ("edges.tsv", "net.graphml", "net.h5ad", "net.npz"):
        assert dg.export(net, tmp_path / name, fdr=0.05) == 0
    assert dg.export(net, tmp_path / "scenic.tsv", format="scenic", fdr=0.05) == 0
    assert list(pd.read_csv(tmp_path / "edges.tsv", sep="\t")) == list(dg.edges(net))
    assert len(nx.read_graphml(tmp_path / "net.graphml")) == 10
    assert dg.nodes(net)["degree"].sum() == 0


def test_a_failed_export_leaves_the_earlier_file(refined, tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "BATCH_ROWS", 7)
    dg.export(refined, path := tmp_path / "net.graphml")
    earlier = path.read_bytes()
    assert nx.read_graphml(path).number_of_edges() == 30 * 29 / 2
    names = ["bell\a", *refined.indexes["node"][1:]]
    with pytest.raises(dg.InputError, match="XML cannot hold"):
        dg.export(refined.assign_coords(node=names, neighbor=names), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [earlier]


def test_the_node_table(refined):
    table, edges = dg.nodes(refined), dg.edges(refined, refined=True)
    graph = nx.from_pandas_edgelist(edges, edge_attr="score")
    kme = table["membership"].abs().dropna()
    expected = kme / kme.groupby(table["module"]).transform("max")
    np.testing.assert_allclose(table["hub_strength"][expected.index], expected, 1e-5)
    unrefined = refined.drop_vars(["weight", "component"])
    significant = nx.from_pandas_edgelist(dg.edges(unrefined, fdr=0.05), edge_attr="score")
    strength = pd.Series(dict(significant.degree(weight="score")))
    found = dg.nodes(unrefined)["hub_strength"][strength.index]
    np.testing.assert_allclose(found, strength / strength.max(), 1e-5)
    assert table["degree"].drop("flat").to_dict() == dict(graph.degree)
    assert list(table.loc["flat", ["module", "degree", "status"]]) == [-1, 0, "constant"]


@pytest.mark.parametrize("character", ["\ufffe", "\uffff"])
def test_a_name_that_xml_cannot_hold_is_refused(refined, tmp_path, character):
    names = [f"a{character}", *refined.indexes["node"][1:]]
    with pytest.raises(dg.InputError, match="XML cannot hold"):
        dg.export(refined.assign_coords(node=names, neighbor=names), tmp_path / "net.graphml")


def test_a_formula_after_white_space_stays_text(refined, tmp_path):
    formulas = [" =1+1", "\n@x", "\xa0+x", " \t-x"]
    names = [*formulas, " plain", *refined.indexes["node"][5:]]
    dg.export(refined.assign_coords(node=names, neighbor=names), tmp_path / "n.csv", format="nodes")
    written = pd.read_csv(tmp_path / "n.csv")["node"]
    assert list(written[:5]) == [*("'" + name for name in formulas), " plain"]


def test_symbols_are_kept_beside_ids(refined, tmp_path):
    symbols = {
        name: f"s{k // 2}" if k % 5 else "" for k, name in enumerate(refined.indexes["node"])
    }
    net = refined.assign(symbol=("node", np.array([*symbols.values()], object)))
    for name in ("edges.tsv", "net.graphml", "net.h5ad"):
        dg.export(net, tmp_path / name)
    written = pd.read_csv(tmp_path / "edges.tsv", sep="\t", dtype=str, keep_default_na=False)
    stored = anndata.read_h5ad(tmp_path / "net.h5ad").uns["daskgraph"]["edges"]
    for table in (dg.edges(net), written, stored):
        for end in ("source", "target"):
            assert list(table[f"{end}_symbol"]) == [symbols[x.lstrip("'")] for x in table[end]]
    assert dg.nodes(net)["symbol"].to_dict() == symbols
    assert dict(nx.read_graphml(tmp_path / "net.graphml").nodes("symbol")) == symbols
    assert dg.export(net, tmp_path / "none.h5ad", fdr=1e-305) == len(dg.edges(net, fdr=1e-305))
