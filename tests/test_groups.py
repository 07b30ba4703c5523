"""`learn(by=...)` and `compare`, with small cases of benchmarks/groups.py."""

import anndata
import groups as bench
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse
from typer.testing import CliRunner

import daskgraph as dg
from daskgraph.cli import app
from daskgraph.runtime import clients
from daskgraph.stats import differences
from daskgraph.steps import method

EQUAL = {"check_exact": False, "atol": 1e-3, "check_categorical": False}


@pytest.fixture(scope="module")
def study():
    return bench.cut_forest(np.random.default_rng(0), nodes=120, cuts=10)


@pytest.fixture(scope="module")
def grouped(study):
    return dg.learn(study.data, by=study.labels)


@pytest.fixture(scope="module")
def halves(small):
    return pd.Series(["a", "b"] * 60, small.index, name="arm")


def test_a_group_is_an_ordinary_result(study, grouped):
    assert grouped["score"].dims == ("group", "node", "neighbor")
    net = grouped.sel(group="b")
    assert list(net["sample"]) == list(study.data.index[study.labels == "b"])
    alone = dg.learn(study.data[study.labels == "b"])
    xr.testing.assert_allclose(net["covariance"], alone["covariance"], atol=1e-3)
    assert len(dg.modules(dg.refine(net, components=4))) == 4


def test_the_groups_test_the_same_pairs(grouped):
    first, second = grouped["p_value"].notnull().to_numpy()
    assert (first == second).all()
    assert 0 < first.mean() < 0.2


def test_verbs_ask_for_one_group(grouped):
    for verb in (dg.edges, dg.refine, dg.nodes, dg.modules, dg.samples):
        with pytest.raises(dg.InputError, match=r"net.sel\(group='a'\)"):
            verb(grouped)


def test_small_groups_and_samples_without_one_are_named(small, halves):
    labels = halves.mask(np.arange(120) < 4, "rare")[:-1]
    net = dg.learn(small, by=labels)
    assert list(net["group"]) == ["a", "b"]
    notes = " ".join(net.attrs["notes"])
    assert "rare (4 samples)" in notes
    assert small.index[-1] in notes


def test_a_node_can_be_set_aside_in_one_group(small, halves):
    net = dg.learn(small.assign(G1=small["G1"].where(halves == "a", 0)), by=halves)
    assert list(net["status"].sel(node="G1")) == ["ok", "constant"]
    assert "G1" not in dg.compare(net, "a", "b")[["source", "target"]].to_numpy()


def test_bad_groups_are_refused(small, halves, grouped, net):
    for call, remedy in (
        (lambda: dg.learn(small, by="arm"), "arm"),
        (lambda: dg.learn(small, by=halves + small.index), "Merge groups"),
        (lambda: dg.learn(small, by=halves, between="samples"), "Give one"),
        (lambda: dg.compare(net, "a", "b"), "with by"),
        (lambda: dg.compare(grouped, "a", "c"), "Choose from a, b"),
        (lambda: dg.compare(grouped, "a", "a"), "Give two"),
        (lambda: dg.compare(grouped, "a", "b", donor="patient"), "patient"),
    ):
        with pytest.raises(dg.InputError, match=remedy):
            call()


def test_compare_finds_the_edges_that_were_cut(study, grouped):
    table = dg.compare(grouped, "a", "b", fdr=0.05)
    called = set(bench.pairs_of(table))
    assert len(called & study.truth) >= 9
    assert len(called - study.truth) <= 1
    assert (table["difference"][:9] > 0.2).all()
    back = dg.compare(grouped, "b", "a", fdr=0.05)
    np.testing.assert_allclose(back["difference"], -table["difference"], atol=1e-4)
    np.testing.assert_allclose(back["q_value"], table["q_value"], rtol=1e-2)


def test_an_edge_whose_sign_turns_is_found(study):
    """The pooled groups do not show it."""
    data, rng = study.data.copy(), np.random.default_rng(1)
    data["X"] = rng.normal(size=len(data))
    data["Y"] = data["X"] * np.where(study.labels == "a", 0.5, -0.7) + rng.normal(size=len(data))
    table = dg.compare(dg.learn(data, by=study.labels), "a", "b", fdr=0.05)
    assert frozenset("XY") in bench.pairs_of(table)


def test_the_estimates_are_partial_correlations():
    rows = (rng := np.random.default_rng(0)).normal(size=(5, 5)) @ rng.normal(size=(5, 50))
    products = differences.set_products(rows, np.array([[0, 1, 2, 3, -1]]), np.ones(50))
    precision = np.linalg.inv(np.cov(rows[:4]))
    expected = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    assert differences.residual_weights(products)[0] == pytest.approx([expected], abs=1e-4)


def test_one_sample_that_breaks_a_tight_pair_is_no_difference():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2, 2, 90))
    rows[:, 1] = rows[:, 0] + 0.2 * rows[:, 1]
    rows[0, :, 0] = 2.5, -2.5
    sets, roots, groups = np.array([[0, 1]]), np.ones(90), []
    for part in rows:
        r, weights = differences.residual_weights(differences.set_products(part, sets, roots))
        variance = differences.squared_influences(part, sets, roots, weights, r)
        left_out = [np.corrcoef(np.delete(part, k, 1))[0, 1] for k in range(90)]
        assert variance[0, 0] == pytest.approx(np.square(left_out - r).sum(), rel=0.1)
        groups.append(differences.Estimates(np.c_[r, r], variance, np.array([87]), {}))
    assert (groups[1].z - groups[0].z)[0, 0] > 5 * (2 / 87) ** 0.5
    assert differences.p_values(*groups) > 0.05


def test_a_handful_of_samples_that_agree_are_weak_evidence():
    """As when the four patients with a fusion gene fall into one group."""
    rows = np.random.default_rng(0).normal(size=(2, 2, 64))
    rows[0, :, :4] = [[9, 12, 11, 6], [12, 8, 7, 11]]
    sets, roots, groups = np.array([[0, 1]]), np.ones(64), []
    for part in rows:
        r, weights = differences.residual_weights(differences.set_products(part, sets, roots))
        sums = differences.squared_influences(part, sets, roots, weights, r)
        groups.append(differences.Estimates(np.c_[r, r], sums, np.array([61]), {}))
    by_jackknife = [group._replace(influences=group.influences * [1, 0]) for group in groups]
    assert groups[0].kurtosis > 1.5 * by_jackknife[0].kurtosis
    assert differences.p_values(*groups) > 10 * differences.p_values(*by_jackknife)


def test_depth_is_no_difference_between_genes_that_are_on_or_off():
    rng, side = np.random.default_rng(0), np.arange(8000) % 2 == 0
    rates = np.tile(rng.uniform(1, 20, 60), (8000, 1))
    rates[:, :2] = 12 * (rng.random((8000, 1)) < 0.5)
    cells = anndata.AnnData(bench.thinned(rng.poisson(rates).astype(float), side, rng))
    cells.obs["thin"] = side
    table = dg.compare(dg.learn(cells, by="thin"), False, True)
    (pair,) = table.query("source == '0' and target == '1'").itertuples()
    assert pair.difference > 0.04
    assert pair.p_value == 1  # It is 0.02 if noise is taken to go inversely with the count.


def test_depth_is_no_difference(monkeypatch):
    rng, side = np.random.default_rng(0), np.arange(6000) % 2 == 0
    levels = bench.draw_forest(*bench.random_forest(120, 4, rng), 6000, rng)
    cells = anndata.AnnData(bench.thinned(rng.poisson(np.exp(levels)).astype(float), side, rng))
    cells.obs["thin"] = side
    net = dg.learn(cells, by="thin")
    assert dg.compare(net, True, False, fdr=0.05).empty
    monkeypatch.setattr(differences, "depth_noise", lambda share, *_: 0 * share)
    assert len(dg.compare(net, True, False, fdr=0.05)) > 5


def test_sparse_and_dense_input_agree(small):
    counts = np.random.default_rng(0).poisson(np.exp(small.to_numpy().clip(-3, 3) - 1))
    obs = pd.DataFrame({"arm": [1, 2] * 60}, small.index)
    first, second = (
        dg.compare(dg.learn(anndata.AnnData(kind(counts), obs), by="arm"), 1, 2)
        for kind in (np.asarray, sparse.csr_matrix)
    )
    pd.testing.assert_frame_equal(first, second, **EQUAL)


@pytest.mark.parametrize("paired", [False, True])
def test_donors_are_the_units(paired):
    data, donor = bench.draw_donors(np.random.default_rng(0))
    arm = (donor + paired * np.arange(len(data))) % 2
    data["X"] = (rng := np.random.default_rng(1)).normal(size=len(data))
    data["Y"] = data["X"] * 1.5 * arm + rng.normal(size=len(data))
    sheet = pd.DataFrame({"arm": arm, "donor": donor})
    net = dg.learn(data, metadata=sheet, by="arm")
    table = dg.compare(net, 1, 0, donor="donor", fdr=0.05)
    assert bench.pairs_of(table) == [frozenset("XY")]
    if not paired:
        assert len(dg.compare(net, 1, 0, fdr=0.05)) > 5
        with pytest.raises(dg.InputError, match="leave donor out"):
            dg.compare(net, 1, 0, donor=data.index.to_series())


def test_a_store_of_groups(small, halves, tmp_path, monkeypatch):
    path, expected = tmp_path / "net.zarr", dg.learn(small, by=halves)
    with monkeypatch.context() as patch:
        patch.setattr(method, "test_pairs", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            dg.learn(small, by=halves, out=path)
    net = dg.learn(small, by=halves, out=path)
    pd.testing.assert_frame_equal(dg.compare(net, "a", "b"), dg.compare(expected, "a", "b"))
    assert "group b:" in dg.describe(path)
    for other in (halves[::-1].set_axis(small.index), None):
        with pytest.raises(dg.StoreError, match="groups"):
            dg.learn(small, by=other, out=path)
    with pytest.raises(dg.StoreError):
        dg.save(net.sel(group="a"), path)
    dg.save(net, tmp_path / "copy.zarr")
    dg.save(net.sel(group="a"), tmp_path / "a.zarr")
    for copy in (dg.load(tmp_path / "copy.zarr").sel(group="a"), dg.load(tmp_path / "a.zarr")):
        pd.testing.assert_frame_equal(dg.edges(copy), dg.edges(net.sel(group="a")))


def test_a_cluster_gives_the_same(small, halves, tmp_path):
    with clients.local_cluster(2) as client:
        net = dg.learn(small, by=halves, out=tmp_path / "net.zarr", client=client)
        table = dg.compare(net, "a", "b", client=client)
    pd.testing.assert_frame_equal(table, dg.compare(dg.learn(small, by=halves), "a", "b"), **EQUAL)


def test_the_commands(small, halves, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small.to_csv("table.csv")
    halves.to_csv("samples.csv")
    for line in (
        "learn table.csv --metadata samples.csv --by arm --out net.zarr",
        "compare net.zarr a b --top 5 --out changes.csv",
        "refine net.zarr --group b --components 2",
        "modules net.zarr --group b",
        "export net.zarr b.csv --group b --refined",
    ):
        done = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert done.exit_code == 0, done.output
    net = dg.load("net.zarr")
    expected = dg.compare(net, "a", "b", top=5)
    pd.testing.assert_frame_equal(pd.read_csv("changes.csv"), expected, check_dtype=False, **EQUAL)
    assert ["weight" in net.sel(group=name) for name in "ab"] == [False, True]
