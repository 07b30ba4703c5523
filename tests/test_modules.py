"""Modules whose number is chosen from the data."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import daskgraph as dg

SIZES = [150, 40, 40, 20, 8]
TRUTH = np.repeat([0, 1, 2, 3, 4, -1], [*SIZES, 800 - sum(SIZES)])


def levels_of(samples, seed=0):
    """Programme 2 is the opposite of programme 1, and most genes are in none."""
    rng = np.random.default_rng(seed)
    activity = rng.normal(size=(samples, 6)) * [1, 1, 1, 1, 1, 0]
    activity[:, 2] = -activity[:, 1]
    return activity[:, TRUTH] * rng.uniform(0.7, 1.2, 800) + rng.normal(size=(samples, 800))


def counts_of(levels, seed=0):
    rng = np.random.default_rng(seed)
    scale = np.outer(
        rng.lognormal(0, 0.4, len(levels)), 10 ** rng.uniform(-1.2, 0, levels.shape[1])
    )
    return rng.poisson(np.exp(levels * 0.7) * scale)


@pytest.mark.parametrize("kind", ["arrays", "cells"])
def test_each_programme_is_one_module_and_the_rest_is_grey(kind):
    data = levels_of(150) if kind == "arrays" else counts_of(levels_of(3000))
    module = dg.refine(dg.learn(data))["component"].to_numpy()
    assert (module[TRUTH < 0] == -1).mean() > 0.97
    assert adjusted_rand_score(TRUTH[TRUTH >= 0], module[TRUTH >= 0]) > 0.9
    assert not set(module[TRUTH == 1]) & set(module[TRUTH == 2]) - {-1}


def test_a_programme_without_a_regulator_is_a_module_without_edges():
    net = dg.refine(dg.learn(levels_of(150), regulators=[str(k) for k in range(0, 248, 8)]))
    table, edges = dg.nodes(net), dg.edges(net, refined=True)
    assert table["module"][TRUTH == 4].nunique() == 1
    assert (table["module"][TRUTH == 4] >= 0).all()
    assert (table["degree"][TRUTH == 4] == 0).all()
    assert (table["module"][edges["source"]].to_numpy() == table["module"][edges["target"]]).all()


@pytest.mark.parametrize("shape", [(20, 1500), (100, 1500), (2500, 1000)], ids=str)
def test_counts_with_no_structure_give_no_module(shape, tmp_path):
    rng = np.random.default_rng(0)
    rates = 10 ** (rng.uniform(-2.5, 0, shape[1]) + 3 * (shape[0] < 1000))
    net = dg.refine(dg.learn(rng.poisson(np.outer(10 ** rng.uniform(0, 1, shape[0]), rates))))
    assert (net["component"] == -1).all()
    assert dg.edges(net, refined=True).empty
    dg.save(net, tmp_path / "net.zarr")
    dg.report(dg.load(tmp_path / "net.zarr"), tmp_path / "report.html")


def test_rare_genes_that_meet_in_one_cell_are_no_module():
    counts = counts_of(levels_of(3000))
    counts[:, -30:] = np.random.default_rng(1).random((3000, 30)) < 0.005
    counts[0, -30:] = 1
    assert (dg.refine(dg.learn(counts))["component"][-30:] == -1).all()


def test_separate_networks_are_the_modules_and_lone_nodes_are_grey(data):
    lone = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 10)), data.index)
    module = dg.refine(dg.learn(data.join(lone)))["component"]
    assert adjusted_rand_score(np.arange(120) // 30, module[:120]) > 0.9
    assert (module[120:] == -1).all()
