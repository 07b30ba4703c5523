"""Gaps, copies, units and a short list of regulators neither make edges nor hide them."""

import numpy as np
import pandas as pd
import pytest

import daskgraph as dg


def noise(samples, nodes, seed=0):
    return np.random.default_rng(seed).normal(size=(samples, nodes))


def with_gaps(values, share):
    return np.where(np.random.default_rng(9).random(values.shape) < share, np.nan, values)


def significant(net):
    edges = dg.edges(net, fdr=0.05)
    return {frozenset(pair) for pair in zip(edges["source"], edges["target"], strict=True)}


def true_pairs(simulation):
    return set(map(frozenset, simulation.truth[["source", "target"]].to_numpy()))


@pytest.mark.parametrize("shape", [(300, 200), (500, 60), (60, 400)], ids=str)
def test_noise_with_gaps_has_no_edge(shape):
    """At a false discovery rate of 5%, one draw in twenty may have one."""
    draws = [with_gaps(noise(*shape, seed), share) for seed, share in enumerate([0.3, 0.35, 0.4])]
    assert sum(len(significant(dg.learn(values))) for values in draws) <= 1


def test_edges_are_found_among_gaps_at_the_stated_rate(tmp_path):
    simulation = dg.simulate(nodes=200, samples=300, modules=4, seed=1)
    data = pd.DataFrame(with_gaps(simulation.data, 0.35), columns=simulation.data.columns)
    found, true = significant(dg.learn(data, out=tmp_path / "net.zarr")), true_pairs(simulation)
    assert len(found & true) >= len(true) / 2
    assert len(found - true) <= 0.05 * len(found)


@pytest.mark.parametrize("repeated", [150, 50], ids=["all", "some"])
@pytest.mark.parametrize(("method", "nodes"), [("screened", 200), ("classical", 60)])
def test_noise_gains_no_edge_from_samples_that_occur_twice(method, nodes, repeated):
    values = noise(150, nodes)
    once, twice = (dg.learn(np.vstack([values, values[:n]]), method=method) for n in (0, repeated))
    assert significant(twice) <= significant(once)


@pytest.mark.parametrize("kind", ["continuous", "counts", "gaps"])
def test_a_sample_counts_once_however_often_it_occurs(kind):
    model = {"model": "counts", "zeros": 0.1} if kind == "counts" else {}
    data = dg.simulate(nodes=200, samples=150, seed=3, **model).data
    data = data.mask(noise(*data.shape) > 1.5) if kind == "gaps" else data
    once, twice = dg.learn(data), dg.learn(pd.concat([data, data.add_suffix("b", axis=0)]))
    assert twice["sample_weight"].sum() == once["sample_weight"].sum()
    assert significant(twice) == significant(once)
    assert significant(once)


@pytest.mark.parametrize("kind", ["binary", "sparse"])
def test_samples_that_agree_by_chance_all_count(kind):
    rng = np.random.default_rng(0)
    values = rng.integers(2, size=(600, 6)) if kind == "binary" else rng.poisson(0.1, (600, 15))
    assert len(np.unique(values, axis=0)) < 300
    assert dg.learn(values)["sample_weight"].mean() > 0.9


@pytest.mark.parametrize("unit", [1e200, 1e-200])
@pytest.mark.parametrize(
    "options",
    [
        {"method": "classical"},
        {"method": "classical", "covariates": True},
        {"covariance": "sample"},
        {"covariance": "sample", "covariates": True},
        {"method": "glasso", "alpha": 0.1},
        {"most_variable": 6},
    ],
    ids=str,
)
def test_extreme_units_change_nothing(small, options, unit):
    if "covariates" in options:
        options = options | {"covariates": pd.DataFrame(noise(len(small), 1), small.index, ["age"])}
    plain, scaled = (dg.learn(small * size, **options) for size in (1, unit))
    for name in ("partial_correlation", "covariance"):
        np.testing.assert_allclose(scaled[name], plain[name], atol=1e-3)


@pytest.mark.parametrize("method", ["linear", "screened"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_near_copy_of_one_of_few_regulators_comes_first(method, count):
    data = pd.DataFrame(noise(24, 150)).add_prefix("g")
    data["g9"] = data["g0"] + noise(24, 1, seed=1)[:, 0] / 20
    edges = dg.edges(dg.learn(data, method=method, regulators=list(data)[:count]))
    assert list(edges.iloc[0][["source", "target"]]) == ["g0", "g9"]
    assert edges["score"].iloc[0] > 1.2 * edges["score"].iloc[1]
