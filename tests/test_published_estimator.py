"""`learn(method="published")` is Karanikolas and Giannakis's estimator."""

import itertools

import numpy as np
import pandas as pd
import pytest
import twins

import daskgraph as dg
from daskgraph.robust.fourier import frequencies
from daskgraph.stats.baselines import fold_samples
from daskgraph.stats.cleaning import TRUSTED
from daskgraph.stats.cross_validation import cross_validated_ridge


def estimates(data, method="published", **options):
    return dg.learn(data, method=method, **options)["partial_correlation"].to_pandas()


@pytest.mark.parametrize(("samples", "ridge"), [(200, 0.1), (200, 10), (800, 0.1)])
def test_it_agrees_with_its_twin(samples, ridge):
    data = dg.simulate("linear", samples=samples, outliers=0.1).data
    found, draws = estimates(data, ridge=ridge).to_numpy(), frequencies(data.columns, 25, 0)
    differences = []
    for pair in list(itertools.combinations(range(20), 2))[::6]:
        features, ends = twins.published_features(data.to_numpy(), draws, list(pair))
        residuals = (twins.published_residuals(features, y, ridge) for y in ends)
        differences.append(abs(found[pair] - twins.qn_correlation(*residuals)))
    assert np.median(differences) < 0.01


@pytest.mark.parametrize(("noise", "least", "most"), [(1e-3, 0, 1e-3), (100, 1, np.inf)])
def test_the_ridge_has_the_least_held_out_loss_despite_outliers(noise, least, most):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 200))
    y = x[0] ** 2 + x[1] + rng.normal(0, noise, 200)
    y[:30] = rng.normal(0, 30 * y.std(), 30)
    angles = (rng.normal(0, 0.3, (8, 2)) @ x).astype(np.float32)
    features = twins.fourier_features(angles.astype(float))

    def loss(ridge):
        folds = fold_samples(200, 0)[2::2]
        errors = [twins.published_residuals(features, y, ridge, fold)[fold] for fold in folds]
        return twins.qn(np.concatenate(errors))

    chosen = cross_validated_ridge(y, angles, tied=False, seed=0)
    assert least < chosen < most
    assert loss(chosen) < 1.05 * min(map(loss, 200 * 10.0 ** np.arange(-9, 2)))


def test_it_withstands_30_percent_of_outliers_with_no_cleaning():
    rng = np.random.default_rng(0)
    x, a, b, c = rng.uniform(-2, 2, (4, 900))
    frame = pd.DataFrame({"x": x, "a": x**2 + a / 4, "b": np.cos(x) + b / 8, "c": (a + c) / 4})
    frame.loc[:269, ["a", "b"]] = rng.normal(0, 6, (270, 2))
    net = dg.learn(frame, method="published")
    assert (net["sample_weight"] == 1).all()
    assert not net["repaired"].any()
    found = net["partial_correlation"].to_pandas()
    assert abs(found.a.b) < 0.15
    assert found.a.c > 0.45


def test_it_ignores_node_order_and_units(small):
    changed = small.iloc[:, ::-1] * 10.0 ** np.arange(-6, 6)
    found, expected = estimates(changed).iloc[::-1, ::-1], estimates(small)
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("regulators", [None, ["0"]])
@pytest.mark.parametrize("shape", [(10, 2), (11, 3), (12, 30)])
def test_the_smallest_inputs(shape, regulators):
    values = np.random.default_rng(0).normal(size=shape)
    assert np.isfinite(estimates(values, regulators=regulators, nodes_in="columns")).all(axis=None)


def test_tied_values_get_an_estimate():
    data, truth = dg.simulate("counts", nodes=60, samples=600, zeros=0.5)
    assert dg.score(dg.learn(data, method="published"), truth)["auc"] > 0.9


def test_its_p_values_choose_edges(tmp_path):
    data, truth = dg.simulate("linear", nodes=10, samples=1000)
    edges = dg.edges(dg.learn(data, method="published", out=tmp_path / "net"), fdr=0.01)
    found, true = ({*map(frozenset, t[["source", "target"]].to_numpy())} for t in (edges, truth))
    assert true <= found
    assert len(found - true) <= 1


def test_too_many_pairs_are_refused():
    with pytest.raises(dg.InputError, match="published takes up to 2,500,000 pairs, not 2,643,850"):
        dg.learn(np.random.default_rng(0).normal(size=(10, 2300)), method="published")


def test_exhaustive_does_not_bend_a_sample_for_its_weight():
    frame = dg.simulate("linear", samples=600).data
    frame.iloc[:40] *= 2.8
    weight = dg.learn(frame, method="exhaustive")["sample_weight"].to_numpy()
    assert ((weight > TRUSTED) & (weight < 0.9)).sum() >= 5
    expected = estimates(frame[weight >= TRUSTED], "exhaustive", clean=False)
    pd.testing.assert_frame_equal(estimates(frame, "exhaustive"), expected, rtol=0, atol=1e-3)
