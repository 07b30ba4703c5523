"""With both many nodes and many samples, a sketch stands in for the exact spectrum."""

import numpy as np
import pandas as pd
import pytest

import daskgraph as dg
from daskgraph.robust.qn import qn_correlation
from daskgraph.runtime import blocks, spectra
from daskgraph.views.explanation import explain

NODES, SAMPLES = 300, 500


@pytest.fixture
def sketching(monkeypatch):
    monkeypatch.setattr(spectra, "EXACT_RANK", 100)
    monkeypatch.setattr(spectra, "SKETCH_RANK", 64)
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 1)


def common_factors(count):
    rng = np.random.default_rng(1)
    return rng.normal(size=(SAMPLES, count)) @ rng.normal(0, 0.5, (count, NODES))


def pairs_in(table):
    return set(map(frozenset, table[["source", "target"]].to_numpy()))


def test_it_ranks_as_well(simulation, net, sketching):
    sketched = dg.learn(simulation.data)
    assert sketched["sample_weight"].equals(net["sample_weight"])
    assert not sketched["screen"].equals(net["screen"])
    assert (dg.score(sketched, simulation.truth) > dg.score(net, simulation.truth) - 0.03).all()


@pytest.mark.parametrize(("factors", "batch"), [(0, None), (4, None), (4, 2), (4, 100)])
def test_noise_and_common_factors_give_no_edge(sketching, factors, batch):
    noise = np.random.default_rng(0).normal(size=(SAMPLES, NODES))
    batches = batch and pd.Series(np.arange(SAMPLES) // batch, dtype="category")
    net = dg.learn(noise + common_factors(factors), covariates=batches)
    assert dg.edges(net, fdr=0.05).empty


def test_planted_edges_are_found_at_the_stated_rate_and_explained(sketching):
    data, truth = dg.simulate("linear", nodes=NODES, samples=SAMPLES, modules=10)
    net = dg.learn(data / data.std() + common_factors(2))
    edges = dg.edges(net, fdr=0.05)
    found, true = pairs_in(edges), pairs_in(truth)
    assert len(found - true) <= 0.075 * len(found)
    assert len(found & true) >= 0.6 * len(true)
    for edge in edges.iloc[::100].itertuples():
        residuals = explain(net, edge.source, edge.target).residuals.to_numpy()
        assert qn_correlation(*residuals.T) == pytest.approx(edge.partial_correlation, abs=2e-3)


def test_it_passes_through_checkpoints_unchanged(sketching, data, tmp_path):
    expected = dg.learn(data)["score"].to_numpy()
    np.testing.assert_array_equal(dg.learn(data, out=tmp_path / "net")["score"], expected)
