"""Bad samples lose their influence, and biology keeps its own."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import daskgraph as dg
from daskgraph.steps import clean

ARTEFACTS = {
    "a failed batch": lambda x, rng: rng.normal(0, 3, x.shape[1]) + rng.normal(0, 0.3, x.shape),
    "degraded": lambda x, rng: x + np.outer(rng.uniform(1, 4, len(x)), rng.normal(size=x.shape[1])),
    "an offset": lambda x, rng: x + 8,
    "scaled": lambda x, rng: 6 * x,
}


def programmes(samples, nodes, seed=0):
    """Ten programmes that explain two thirds of each gene."""
    rng = np.random.default_rng(seed)
    levels = rng.normal(size=(samples, 10))[:, np.arange(nodes) % 10]
    return 0.8 * levels + 0.6 * rng.normal(size=levels.shape)


def deep_counts(levels, depths, seed=0):
    rng = np.random.default_rng(seed)
    return rng.poisson(
        np.exp(levels / 3) * np.outer(depths, 10 ** rng.uniform(2, 3, levels.shape[1]))
    )


def correlations(data, **options):
    return dg.learn(data, method="linear", **options)["covariance"].to_numpy()


@pytest.mark.parametrize("kind", ARTEFACTS)
@pytest.mark.parametrize("shape", [(100, 400), (600, 60)], ids=["wide", "tall"])
def test_a_spoilt_tenth_is_as_good_as_deleted(kind, shape):
    values, bad = programmes(*shape), shape[0] // 10
    values[:bad] = ARTEFACTS[kind](values[:bad], np.random.default_rng(1))
    expected = np.corrcoef(values[bad:].T)
    left, untreated = (
        abs(correlations(values, clean=cleaning) - expected).mean() for cleaning in (True, False)
    )
    assert left < 0.04
    assert left < untreated / 3


def test_many_mild_conditions_do_not_excuse_a_degraded_batch():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(400, 1000))
    values[:160] += rng.normal(0, 0.9, (8, 1000))[np.arange(160) // 20]
    values[::10] = ARTEFACTS["degraded"](values[::10], rng)
    weight = dg.learn(values, method="linear")["sample_weight"].to_numpy()
    assert weight[::10].mean() < 0.1
    assert np.delete(weight, np.s_[::10]).mean() > 0.95


def test_samples_beyond_the_reference_are_judged_alike(monkeypatch):
    monkeypatch.setattr(clean, "REFERENCE_VALUES", 1)
    data, truth = dg.simulate("linear", nodes=40, samples=1500, outliers=0.1, bad_values=0.01)
    sound = (data == dg.simulate("linear", nodes=40, samples=1500).data).to_numpy()
    net = dg.learn(data)
    trusted = net["sample_weight"].to_numpy() > 0.5
    assert not trusted[~sound.any(1)].any()
    assert trusted[sound.all(1)].mean() > 0.99
    assert dg.score(net, truth)["average_precision"] > 0.97


def test_a_stranger_a_shallow_library_and_a_copy_are_named():
    counts = deep_counts(levels := programmes(60, 500), np.ones(60))
    counts[0] = deep_counts(levels[:1] + np.random.default_rng(1).normal(0, 3, 500), [1])
    counts[1] = np.random.default_rng(2).binomial(counts[1], 1e-3)
    counts[3] = counts[2]
    samples = dg.samples(dg.learn(counts, method="linear"))
    assert samples["reason"][samples["weight"] < 0.5].to_dict() == {
        "0": "unlike any other sample",
        "1": "sequenced far less deeply than the others",
        "3": "a copy of another sample",
    }
    assert samples["distance"]["0"] > 8 * samples["distance"].median()


@pytest.mark.parametrize("size", [1, 3, 10])
def test_replicates_of_a_rare_condition_are_never_dropped(size):
    values = programmes(100, 400)
    values[:3] += size * np.random.default_rng(1).normal(size=400)
    weight = dg.learn(values, method="linear")["sample_weight"]
    assert (weight[:3] > (0.9 if size == 1 else 0)).all()
    assert (weight[3:] == 1).all()


def test_a_rare_type_of_cell_keeps_its_weight_and_its_markers():
    rng = np.random.default_rng(0)
    rates = np.outer(rng.lognormal(0, 0.4, 3000), 10 ** rng.uniform(-2, 0.5, 600))
    rates[:, :20] = np.where(np.arange(3000) < 15, 10, 0.003)[:, None]
    net = dg.learn(rng.poisson(rates), method="linear")
    assert (net["sample_weight"][:15] == 1).all()
    assert (net["covariance"][:20, :20] > 0.7).all()


def test_an_extreme_that_one_node_echoes_stays_and_a_lone_one_is_listed():
    values = programmes(128, 1000)
    values[:, :2] = np.random.default_rng(1).normal(size=(128, 2))
    values[:5, :2] += 9
    values[50, 7] = 40
    net = dg.learn(pd.DataFrame(values).add_prefix("g").add_prefix("s", axis=0), method="linear")
    assert net["covariance"][0, 1] > np.corrcoef(values[:, :2].T)[0, 1] - 0.03
    (row,) = dg.repairs(net).query("abs(observed - repaired) > 2").itertuples(index=False)
    assert row[:3] == ("s50", "g7", 40)
    assert row.repaired == pytest.approx(values[50, 17::10].mean(), abs=0.7)


def test_a_repaired_count_is_listed_as_a_count():
    counts = deep_counts(programmes(80, 200), np.linspace(0.5, 2, 80))
    was, counts[70, 3] = counts[70, 3], 10**6
    row = dg.repairs(dg.learn(counts, method="linear")).query("observed == 1e6")
    assert row["repaired"].item() == pytest.approx(was, rel=0.5)


def test_without_cleaning_only_gaps_change(data):
    net = dg.learn(data, clean=False)
    assert (net["sample_weight"] == 1).all()
    assert dg.repairs(net).empty
    assert_allclose(net["covariance"], data.corr(), atol=1e-5)
    gappy = dg.learn(data.mask(np.eye(*data.shape, dtype=bool)), clean=False)
    assert (gappy["repaired"] == 1).all()


def test_a_treatment_that_goes_with_depth_stays():
    rng, treated = np.random.default_rng(0), np.arange(24) < 8
    levels = rng.normal(0, 0.5, (24, 600))
    levels[:, :40] += 3 * treated[:, None] * np.resize([1, -1], 40)
    net = dg.learn(deep_counts(levels, np.where(treated, 0.4, 1)), method="linear")
    signal = abs(np.corrcoef(treated, net["standardised"].to_numpy())[0, 1:])
    assert signal[:40].min() > 0.85
    assert signal[40:].mean() < 0.2
