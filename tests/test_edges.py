"""Tables and files of edges, against the same selection made on whole matrices."""

import numpy as np
import pandas as pd
import pytest

import daskgraph as dg
from daskgraph.views import edges, entries, ranking


@pytest.fixture(params=["net", "directed"])
def any_net(request, monkeypatch):
    for module in (entries, ranking):
        monkeypatch.setattr(module, "TILE", 50)
    return request.getfixturevalue(request.param)


def pairs_of(table):
    return set(map(frozenset, table.iloc[:, :2].to_numpy()))


def pairs_where(mask):
    stacked = mask.stack()
    return set(map(frozenset, stacked.index[stacked]))


def test_each_nodes_best_pairs(any_net, monkeypatch):
    monkeypatch.setattr(edges, "PER_NODE", 7)
    score, table = any_net["score"].to_pandas(), dg.edges(any_net)
    best = (score.rank(axis=0, ascending=False) <= 7) | (score.rank(axis=1, ascending=False) <= 7)
    assert pairs_of(table) == pairs_where(best)
    assert len(table) == len(pairs_of(table))
    assert list(table.columns[:4]) == ["source", "target", "score", "sign"]
    assert table["score"].is_monotonic_decreasing
    r, screen = (any_net[name].to_pandas() for name in ("covariance", "screen"))
    for edge in table.itertuples():
        assert edge.score == pytest.approx(score[edge.source][edge.target], rel=1e-5, abs=1e-5)
        larger = max(r[edge.source][edge.target], screen[edge.source][edge.target])
        assert edge.sign == np.sign(edge.partial_correlation if edge.q_value <= 0.05 else larger)


def test_a_chance_minus_among_co_expressed_genes_is_no_repression():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 240)) + 2 * rng.normal(size=(200, 20)).repeat(12, 1)
    table = dg.edges(dg.learn(values), top=1200).query("p_value > 0.05")
    assert (table["partial_correlation"] < 0).any()
    assert (table["sign"] == 1).all()


def test_top_fdr_and_refined(any_net):
    pd.testing.assert_frame_equal(dg.edges(any_net, top=30), dg.edges(any_net).head(30))
    assert pairs_of(dg.edges(any_net, fdr=0.01)) == pairs_where(
        any_net["q_value"].to_pandas() <= 0.01
    )
    refined = dg.refine(any_net, components=4)
    table = dg.edges(refined, refined=True)
    assert pairs_of(table) == pairs_where(refined["weight"].to_pandas() != 0)
    assert (table["sign"] == np.sign(table["weight"])).all()


def test_stored_estimates_are_read_from_their_list_unless_edited(net, tmp_path):
    expected = dg.edges(net, fdr=0.05)
    dg.save(net, tmp_path / "net.zarr")
    loaded = dg.load(tmp_path / "net.zarr")
    halved = loaded.assign(partial_correlation=loaded["partial_correlation"] / 2)
    dg.save(halved, tmp_path / "halved.zarr")
    for edited in (halved, dg.load(tmp_path / "halved.zarr")):
        found = dg.edges(edited, fdr=0.05)["partial_correlation"]
        assert list(2 * found) == list(expected["partial_correlation"])
    (tmp_path / "net.zarr/partial_correlation/c/0/0").unlink()
    pd.testing.assert_frame_equal(dg.edges(loaded, fdr=0.05), expected)


def test_edges_of_one_node(net):
    table = dg.edges(net.sel(node=["G5"]), top=3)
    assert list(table["score"]) == list(net["score"].sel(node="G5").to_pandas().nlargest(3))


def test_edges_of_a_bare_covariance(small):
    table = dg.edges(dg.refine(small.cov(), samples=120), refined=True)
    assert list(table["score"]) == sorted(table["weight"].abs(), reverse=True)


def test_scenic(any_net, tmp_path):
    dg.export(any_net, tmp_path / "edges.csv", format="scenic", top=200)
    table, score = pd.read_csv(tmp_path / "edges.csv"), any_net["score"].to_pandas()
    assert list(table.columns) == ["TF", "target", "importance", "regulation", "rho"]
    assert table["importance"].is_monotonic_decreasing
    both_ways = {
        (a, b) for pair in pairs_of(dg.edges(any_net, top=200)) for a in pair for b in pair - {a}
    }
    assert sorted(zip(table["TF"], table["target"], strict=True)) == sorted(
        e for e in both_ways if e[0] in score
    )
    for tf, target, importance in table.iloc[:, :3].to_numpy():
        assert importance == pytest.approx(score[tf][target], rel=1e-5)


@pytest.mark.parametrize(("name", "delimiter"), [("edges.tsv", "\t"), ("edges.csv.gz", ",")])
def test_names_stay_text(small, tmp_path, name, delimiter):
    names = ["NA", "007", 'a,"b"', "é\tf", "=1+1", "@x"]
    net = dg.learn(small.iloc[:, :6].set_axis(names, axis=1))
    dg.export(net, tmp_path / name)
    table = pd.read_csv(tmp_path / name, sep=delimiter, dtype=str, keep_default_na=False)
    assert {*table["source"], *table["target"]} == {*names[:4], "'=1+1", "'@x"}
    np.testing.assert_allclose(table["p_value"].astype(float), dg.edges(net)["p_value"])


def test_bad_requests_are_refused(net, small, tmp_path):
    for call, message in [
        (lambda: dg.edges(net, refined=True), "Run `refine` first"),
        (lambda: dg.edges(net, fdr=5), "at most 1"),
        (lambda: dg.edges(net, top=0), "at least 1"),
        (lambda: dg.edges(net.sel(node="G1")), "Select with a list"),
        (lambda: dg.edges(dg.learn(small, method="linear"), fdr=0.1), "needs p-values"),
        (lambda: dg.export(net, tmp_path / "edges.xlsx"), "ends in .tsv"),
        (lambda: dg.export(net, tmp_path / "edges.tsv", format="sif"), "table, scenic"),
    ]:
        with pytest.raises(dg.InputError, match=message):
            call()
    assert not list(tmp_path.iterdir())
