"""Many samples: the covariance is summed over runs of them, and sparse data stays sparse."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import daskgraph as dg
from daskgraph.robust.qn import qn_correlation
from daskgraph.runtime import scratch
from daskgraph.stats import gram, kernel
from daskgraph.steps import covariance, standardise
from daskgraph.views.explanation import explain

COMPARED = ["covariance", "screen", "score", "partial_correlation", "standardised"]


@pytest.fixture(scope="module")
def cells():
    return dg.simulate("counts", nodes=100, samples=2500, modules=4).data


def pairs_in(table):
    return set(map(frozenset, table[["source", "target"]].to_numpy()))


@pytest.mark.parametrize("batches", [False, True])
def test_the_sparse_and_dense_roads_agree(cells, batches, monkeypatch):
    options = {"covariates": pd.Series(np.arange(2500) % 3, cells.index)} if batches else {}
    monkeypatch.setattr(gram, "COMMON", np.inf)
    summed = dg.learn(cells, **options)
    monkeypatch.setattr(standardise, "FEW_SAMPLES", np.inf)
    dense = dg.learn(cells, **options)
    assert "sparse_data" in summed
    assert "sparse_data" not in dense
    for name in COMPARED:
        assert_allclose(summed[name], dense[name], atol=1e-3)


def test_a_sparse_result_takes_room_by_its_non_zeros(tmp_path):
    counts = sparse.random_array((40_000, 400), density=0.01, rng=0, format="csr")
    counts.data = np.ceil(3 * counts.data)
    dg.learn(counts, method="linear", out=tmp_path / "net.zarr")
    size = sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file())
    assert size < 40_000 * 400 / 3


def test_gaps_and_units_in_sparse_values_that_are_no_counts(cells):
    values = np.sqrt(cells).mask(np.eye(*cells.shape, dtype=bool))
    net = dg.learn(values, counts=False)
    assert "sparse_data" in net
    assert (net["repaired"] == 1).all()
    rescaled = dg.learn(values * np.geomspace(1e-6, 1e6, 100), counts=False)
    assert_allclose(rescaled["score"], net["score"], atol=1e-3)


def test_tall_data_keeps_its_robust_curved_fits_and_the_precision_of_all_samples(monkeypatch):
    monkeypatch.setattr(kernel, "MOST_SAMPLES", 1000)
    rng = np.random.default_rng(0)
    x, a, b, c, d = rng.uniform(-2, 2, (5, 40_000))
    frame = pd.DataFrame(
        {"x": x, "a": x**2 + a / 4, "b": np.cos(x) + b / 8, "c": c, "d": d + c / 12}
    )
    net = dg.learn(frame.mask(rng.random(frame.shape) < 0.01, 1e3))
    assert abs(net["partial_correlation"].sel(node="a", neighbor="b")) < 0.3
    assert frozenset("cd") in pairs_in(dg.edges(net, fdr=0.05))


@pytest.mark.parametrize("exact_rank", [2048, 100])
def test_planted_edges_beside_common_factors_are_found_and_explained(exact_rank, monkeypatch):
    monkeypatch.setattr(covariance, "EXACT_RANK", exact_rank)
    rng = np.random.default_rng(1)
    data, truth = dg.simulate("linear", nodes=600, samples=700, modules=20)
    net = dg.learn(data / data.std() + rng.normal(size=(700, 2)) @ rng.normal(0, 0.5, (2, 600)))
    edges = dg.edges(net, fdr=0.05)
    found, true = pairs_in(edges), pairs_in(truth)
    assert len(found - true) <= 0.075 * len(found)
    assert len(found & true) >= 0.6 * len(true)
    for edge in edges.iloc[::200].itertuples():
        residuals = explain(net, edge.source, edge.target).residuals.to_numpy()
        assert qn_correlation(*residuals.T) == pytest.approx(edge.partial_correlation, abs=2e-3)


def test_the_sample_covariance_leaves_the_screen_as_it_is(monkeypatch):
    monkeypatch.setattr(covariance, "EXACT_RANK", 100)
    data = dg.simulate("linear", nodes=600, samples=700, modules=20, outliers=0.05).data
    robust, ordinary = (dg.learn(data, method="linear", covariance=c) for c in ("robust", "sample"))
    assert_allclose(ordinary["score"], robust["score"], atol=1e-3)
    assert_allclose(ordinary["covariance"], data.corr(), atol=1e-5)


@pytest.mark.parametrize("held", [0, 2**29])
def test_nodes_that_are_set_aside_get_no_column_of_the_gram(cells, held, monkeypatch):
    monkeypatch.setattr(scratch, "HELD_BYTES", held)
    net = dg.learn(cells, most_variable=30)
    assert net["gram"].shape == (100, 30)
    rows = net["standardised"].to_numpy()
    assert_allclose(net["covariance"], rows @ rows.T, atol=1e-5)
    pd.testing.assert_frame_equal(dg.edges(net), dg.edges(net.compute()), atol=1e-5)
