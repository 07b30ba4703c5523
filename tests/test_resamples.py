"""`learn(resamples=...)`: how often edges and modules recur in halves of the samples."""

import groups as bench
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import daskgraph as dg
from daskgraph.cli import app
from daskgraph.runtime import clients
from daskgraph.stats.stability import best_overlaps
from daskgraph.steps.resamples import half


def stabilities(net):
    table = dg.edges(net, top=15)
    return dict(zip(bench.pairs_of(table), table["stability"], strict=True))


def test_real_edges_and_modules_recur_and_chance_edges_do_not():
    rng = np.random.default_rng(0)
    parents, strengths = bench.random_forest(60, 4, rng)
    signal = bench.draw_forest(parents, strengths, 400, rng)
    net = dg.learn(bench.as_table([np.c_[signal, rng.normal(size=(400, 60))]]), resamples=10)
    truth = {frozenset((f"G{child}", f"G{parent}")) for child, parent in enumerate(parents)}
    table = dg.edges(net, top=200)
    real = np.array([pair in truth for pair in bench.pairs_of(table)])
    assert table["stability"][real].min() >= 0.9
    assert table["stability"][~real].median() <= 0.5
    assert dg.modules(dg.refine(net))["stability"].median() > 0.7


def test_resamples_change_nothing_else(data, net):
    found = dg.edges(dg.learn(data, resamples=2), top=100)
    pd.testing.assert_frame_equal(found.drop(columns="stability"), dg.edges(net, top=100))


def test_the_same_in_any_order_on_a_cluster_and_from_the_command(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = stabilities(dg.learn(small, resamples=4))
    assert stabilities(dg.learn(small.iloc[::-1, ::-1], resamples=4)) == expected
    with clients.local_cluster(2) as client:
        assert stabilities(dg.learn(small, resamples=4, client=client)) == expected
    small.to_csv("data.csv")
    CliRunner().invoke(app, "learn data.csv --resamples 4 --out net.zarr", catch_exceptions=False)
    assert stabilities(dg.load("net.zarr")) == expected


@given(st.lists(st.booleans(), min_size=2).filter(any), st.integers(0, 2**20))
def test_two_halves_share_out_the_usable_samples(usable, seed):
    names, usable = np.arange(len(usable)).astype(str), np.array(usable)
    first, second = (half(names, usable, seed, number) for number in (2, 3))
    assert ((first ^ second) == usable).all()
    assert abs(first.sum() - second.sum()) <= 1


def test_a_module_is_matched_by_its_jaccard_index():
    labels, others = np.array([0, 0, 0, 1, 1, -1]), np.array([1, 1, 0, -1, -1, 1])
    assert list(best_overlaps(labels, others)) == pytest.approx([2 / 4, 0])
