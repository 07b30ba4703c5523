"""The simulations, and the metrics against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import daskgraph as dg


@pytest.mark.parametrize("source", ["net", "directed"])
@pytest.mark.parametrize("decimals", [6, -1])
def test_score_equals_scikit_learn(request, simulation, source, decimals):
    net = request.getfixturevalue(source)
    net = net.assign(score=net["score"].round(decimals))
    true = set(map(tuple, simulation.truth[["target", "source"]].to_numpy()))
    true |= set() if net.attrs["directed"] else {pair[::-1] for pair in true}
    scores = net["score"].to_series().loc[lambda s: [a != b for a, b in s.index]]
    labels = [pair in true for pair in scores.index]
    expected = [average_precision_score(labels, scores), roc_auc_score(labels, scores)]
    assert list(dg.score(net, simulation.truth)) == pytest.approx(expected)


def test_score_needs_the_same_names(net):
    with pytest.raises(dg.InputError, match="same names"):
        dg.score(net, [("a", "b")])


def test_the_linear_model_has_the_graphs_precision_matrix():
    data, truth = dg.simulate("linear", samples=100_000, modules=2)
    precision = pd.DataFrame(np.linalg.inv(data.cov()), data.columns, data.columns)
    assert len(truth) == 18
    assert all(abs(precision[a][b]) > 0.3 for a, b, _ in truth.to_numpy())
    assert (abs(np.triu(precision, 1)) > 0.1).sum() == 18


def test_the_nonlinear_model_squares_each_parent():
    data, truth = dg.simulate("nonlinear")
    assert all((data[b] - data[a] ** 2).between(0, 0.1001).all() for a, b, _ in truth.to_numpy())
    hub = truth["source"][0]
    assert data[hub].between(0, 2).all()
    assert truth[["source", "target"]].stack().value_counts().idxmax() == hub


def test_counts_are_sparse_and_uneven():
    data, _ = dg.simulate("counts", nodes=200, samples=1000, zeros=0.85)
    depth = data.sum(axis=1)
    assert (data == 0).to_numpy().mean() == pytest.approx(0.85, abs=0.01)
    assert depth.quantile(0.975) > 8 * depth.quantile(0.025)


def test_contamination_replaces_the_stated_share():
    clean = dg.simulate(samples=5000).data
    rows = (dg.simulate(samples=5000, outliers=0.2).data != clean).to_numpy()
    cells = (dg.simulate(samples=5000, bad_values=0.02).data != clean).to_numpy()
    assert rows.all(1).mean() == rows.any(1).mean() == pytest.approx(0.2, abs=0.02)
    assert cells.mean() == pytest.approx(0.02, abs=0.002)
