"""What `learn` finds, and what it refuses."""

import resource

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose
from processes import Lab, command, ended

import daskgraph as dg


def precision_of(data, truth, **options):
    return dg.score(dg.learn(data, **options), truth)["average_precision"]


def test_the_result_has_the_documented_form(net, data):
    estimate, score = net["partial_correlation"].to_numpy(), net["score"].to_numpy()
    assert net["score"].dims == ("node", "neighbor")
    assert list(net["node"]) == list(net["neighbor"]) == list(data.columns)
    assert_allclose(estimate, estimate.T)
    assert_allclose(score, score.T, rtol=1e-5, atol=1e-6)
    assert (estimate.diagonal() == 1).all()
    assert (score.diagonal() == 0).all()
    assert (score >= 0).all()
    assert np.isfinite(estimate).sum() == 2 * net.sizes["pair"] + 120 < estimate.size
    assert net["p_value"].dtype == net["q_value"].dtype == np.float64
    assert (net["pair_q_value"] >= net["pair_p_value"]).all()
    assert not (net["pair_given"] == net["pair_nodes"]).any()


def test_regulators_are_the_neighbors(directed, regulators, simulation, data):
    assert list(directed["neighbor"]) == [name for name in data if name in regulators]
    assert set(dg.edges(directed)["source"]) == set(regulators)
    assert dg.score(directed, simulation.truth)["auc"] > 0.98


@pytest.mark.parametrize("method", ["screened", "exhaustive", "linear", "classical", "glasso"])
def test_every_method_tells_direct_from_indirect(method):
    a, b, c = np.random.default_rng(0).normal(size=(3, 1000))
    chain = pd.DataFrame({"a": a, "b": a + b, "c": c - a - b})
    estimate = dg.learn(chain, method=method)["partial_correlation"].to_pandas()
    assert estimate.a.b > 0.4
    assert estimate.b.c < -0.4
    assert abs(estimate.a.c) < 0.2


@pytest.mark.parametrize("method", ["screened", "exhaustive"])
def test_a_curved_common_cause_is_not_an_edge(method):
    x, a, b = np.random.default_rng(0).uniform(-2, 2, (3, 600))
    frame = pd.DataFrame({"x": x, "a": x**2 + a / 4, "b": np.cos(x) + b / 8})
    ordinary = dg.learn(frame, method="classical")["partial_correlation"].to_pandas()
    assert ordinary.a.b < -0.9
    assert abs(dg.learn(frame, method=method)["partial_correlation"].to_pandas().a.b) < 0.15


@pytest.mark.parametrize("shape", [(2, 10), (3, 11), (50, 12)])
@pytest.mark.parametrize("regulators", [None, ["0"]])
@pytest.mark.parametrize("method", ["screened", "exhaustive", "linear"])
def test_the_smallest_inputs(shape, regulators, method):
    values = np.random.default_rng(0).normal(size=shape).T
    net = dg.refine(dg.learn(values, regulators=regulators, method=method), components=1)
    assert np.isfinite(net["score"]).all()
    assert len(dg.edges(net, refined=True)) >= shape[0] - 1


def test_classical_equals_ppcor(r_answers):
    case = r_answers["ppcor"]
    net = dg.learn(np.array(case["x"]), method="classical")
    assert_allclose(net["partial_correlation"], case["estimate"], atol=1e-6)
    assert_allclose(np.triu(net["p_value"], 1), np.triu(case["p_value"], 1), rtol=1e-6)


@pytest.mark.parametrize("shape", [(30, 300), (400, 60)])
def test_exactly_the_bad_samples_are_dropped(shape):
    options = {"nodes": shape[0], "samples": shape[1]}
    clean, dirty = (dg.simulate("linear", **options, outliers=share).data for share in (0, 0.25))
    assert (dg.learn(clean, method="linear")["sample_weight"] == 1).all()
    weights = dg.learn(dirty, method="linear")["sample_weight"]
    assert_allclose(weights, (clean == dirty).all(axis=1), atol=0.01)


@pytest.mark.parametrize("contamination", [{"outliers": 0.2}, {"bad_values": 0.02}])
def test_contamination_costs_little(contamination):
    options = {"nodes": 60, "samples": 300, "modules": 2}
    clean, dirty = dg.simulate(**options), dg.simulate(**options, **contamination)
    assert precision_of(*dirty) > 0.95 * precision_of(*clean) > 0.9
    assert precision_of(*dirty, method="classical") < 0.85


def test_robust_and_sample_covariance():
    clean, dirty = (dg.simulate("linear", samples=500, outliers=share).data for share in (0, 0.1))
    assert_allclose(dg.learn(dirty, covariance="sample")["covariance"], dirty.corr(), atol=1e-5)
    assert_allclose(dg.learn(dirty)["covariance"], clean.corr(), atol=0.06)


def test_gaps_are_filled_and_counted(simulation):
    data, truth = dg.simulate(nodes=40, samples=300)
    gaps = np.random.default_rng(0).random(data.shape) < 0.03
    gappy = data.mask(gaps).assign(empty=np.nan)
    gappy.iloc[0, 0], gappy.iloc[1] = np.inf, np.nan
    net = dg.learn(gappy)
    assert net["status"].sel(node="empty") == "mostly missing"
    assert net["sample_weight"][1] == 0
    assert (net["repaired"][:40] >= gaps[net["sample_weight"] == 1].sum(0)).all()
    assert dg.score(net, truth)["average_precision"] > 0.95 * precision_of(data, truth)


@pytest.mark.parametrize("noise", [0.05, 0])
def test_copies_come_first_and_positive_among_few_samples(noise):
    values = np.random.default_rng(0).normal(size=(20, 50))
    values[:, 9] = values[:, 4] + noise * values[:, 9]
    table = dg.edges(dg.learn(values), fdr=0.05)
    assert table[["source", "target", "sign"]].to_numpy().tolist() == [["4", "9", 1]]


def test_the_false_discovery_rate_holds():
    found = false = 0
    for seed in range(4):
        data, truth = dg.simulate(nodes=150, samples=250, modules=5, outliers=0.1, seed=seed)
        true = set(map(frozenset, truth[["source", "target"]].to_numpy()))
        called = set(map(frozenset, dg.edges(dg.learn(data), fdr=0.05).iloc[:, :2].to_numpy()))
        found, false = found + len(called), false + len(called - true)
    assert false / found < 0.07
    assert found - false > 0.75 * 4 * 145


@pytest.mark.parametrize("shape", [(200, 150), (400, 10), (1000, 20)])
def test_noise_gives_no_edge(shape):
    net = dg.learn(np.random.default_rng(0).normal(size=shape))
    assert dg.edges(net, fdr=0.05).empty


def test_sequencing_depth_gives_no_edge():
    rng = np.random.default_rng(0)
    rates = 10 ** rng.uniform(0, 1, (800, 1)) * 10 ** rng.uniform(-2, 0.5, 120)
    net = dg.learn(rng.poisson(rates))
    assert net.attrs["chosen"]["counts"]
    assert dg.edges(net, fdr=0.05).empty
    assert not dg.learn(rng.poisson(rates), counts=False, method="linear").attrs["chosen"]["counts"]


@pytest.mark.parametrize("method", ["screened", "exhaustive", "glasso"])
@pytest.mark.parametrize("binary", [True, False])
def test_rare_features_keep_their_signal(method, binary):
    rng = np.random.default_rng(0)
    on = rng.random((600, 10)) < 0.08
    on[:, 1] = on[:, 0] ^ (rng.random(600) < 0.02)
    net = dg.learn(on * (1 if binary else rng.uniform(1, 3, on.shape)), method=method)
    best = dg.edges(net).iloc[0]
    assert (best["source"], best["target"]) == ("0", "1")
    assert best["partial_correlation"] > 0.6
    assert net["sample_weight"].mean() > 0.97


@pytest.mark.parametrize("code", [1e20, 9.97e36, 1e100])
@pytest.mark.parametrize("batches", [None, pd.Series(np.arange(600) % 2)])
def test_a_huge_code_among_counts_is_no_more_than_a_bad_value(code, batches):
    counts, truth = dg.simulate("counts", nodes=40, samples=600, zeros=0.3)
    counts = counts.reset_index(drop=True).astype(float)
    clean = precision_of(counts, truth, covariates=batches)
    counts.iloc[7, 3] = code
    assert precision_of(counts, truth, covariates=batches) > clean - 0.05


def test_the_input_is_left_alone(small):
    values = small.to_numpy(copy=True)
    dg.learn(values)
    assert (values == small.to_numpy()).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lasso"}, "choose one of screened"),
        ({"covariance": None}, "robust, sample"),
        ({"ridge": -1}, "ridge is -1"),
        ({"bandwidth": float("nan")}, "bandwidth is nan"),
        ({"ridge": 1e300}, r"ridge is 1e\+300; give a number from 0 to 1e\+12"),
        ({"method": "glasso", "alpha": 1e-300}, "alpha is 1e-300"),
        ({"features": 7}, "even"),
        ({"features": 200}, "fewer than the 120 samples"),
        ({"alpha": 0.1}, "use glasso"),
        ({"seed": 1.5}, "whole number"),
        ({"nodes_in": "row"}, "rows, columns"),
        ({"regulators": []}, "empty"),
        ({"regulators": ["TP53"]}, r"\(TP53\) is among the nodes \(G1"),
        ({"regulators": ["S1"]}, "match the sample names"),
        ({"method": "classical", "nodes_in": "rows"}, "more samples than nodes"),
        ({"counts": True}, "negative values"),
        ({"client": 4}, "give a Client"),
    ],
)
def test_bad_options_are_refused(small, options, message):
    with pytest.raises(dg.InputError, match=message):
        dg.learn(small, **options)


def capped(line):
    """With 2 GB more than the imports took, and a minute of CPU time."""
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**31,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    command(line)


@pytest.mark.parametrize("method", ["screened", "exhaustive"])
def test_a_bandwidth_that_would_overflow_is_refused(small, tmp_path, method):
    dg.ingest(small, tmp_path / "data.zarr")
    line = f"learn data.zarr --out net.zarr --method {method} --bandwidth 1e-40"
    with Lab(tmp_path) as lab:
        said = ended(lab.start(capped, line), 1)
    assert "bandwidth is 1e-40; give a number from 1e-12 to 1e+12" in said


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_limits_on_eigenvalues_that_would_overflow_are_refused(small, size):
    for options in ({"bounds": (size, 2 * size)}, {"spectrum": [0] + [size] * 11}):
        with pytest.raises(dg.InputError, match="overflows"):
            dg.refine(small.corr(), **options)


@pytest.mark.parametrize(("method", "nodes"), [("glasso", 1001), ("exhaustive", 3200)])
def test_sizes_past_a_limit_are_refused(method, nodes):
    with pytest.raises(dg.InputError, match="takes up to"):
        dg.learn(np.random.default_rng(0).normal(size=(10, nodes)), method=method)


@pytest.mark.parametrize(
    ("model", "outliers", "least"),
    [("linear", 0, 0.97), ("linear", 0.2, 0.95), ("nonlinear", 0, 0.93), ("nonlinear", 0.2, 0.85)],
)
def test_the_papers_simulations(model, outliers, least):
    draws = (dg.simulate(model, outliers=outliers, seed=seed) for seed in range(20))
    assert np.mean([dg.score(dg.learn(data), truth)["auc"] for data, truth in draws]) >= least


def test_a_second_tissue_is_not_an_outlier():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(100, 300))
    values[:25] += 6 * rng.normal(size=300)
    assert (dg.learn(values, method="linear")["sample_weight"] == 1).all()


def test_counts_thinned_to_equal_totals_have_no_depth_to_take_out():
    counts, _ = dg.simulate("counts", nodes=40, samples=300, zeros=0.3)
    rng, deep = np.random.default_rng(0), counts[counts.sum(axis=1) >= 15].astype(int)
    thinned = [rng.multivariate_hypergeometric(row, 15) for row in deep.to_numpy()]
    thinned = pd.DataFrame(thinned, columns=counts.columns)
    assert not dg.learn(thinned, method="linear").attrs["chosen"]["counts"]


@pytest.mark.parametrize("code", [-9999, 3e38])
def test_a_missing_value_code_is_repaired_and_costs_no_sample(code):
    data, truth = dg.simulate(nodes=100, samples=200)
    coded = np.random.default_rng(0).random(data.shape) < 0.003
    net = dg.learn(data.mask(coded, code))
    assert net["sample_weight"].mean() > 0.97
    assert dg.score(net, truth)["average_precision"] > 0.97 * precision_of(data, truth)
