"""Small cases of benchmarks/significance.py."""

import numpy as np
import pandas as pd
import pytest
import significance as benchmark
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import daskgraph as dg
from daskgraph.stats.significance import pooled_p_values, q_values


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30), st.integers(0, 100))
def test_q_values_are_scipys_with_untested_pairs_at_one(p_values, untested):
    expected = stats.false_discovery_control(p_values + [1.0] * untested)[: len(p_values)]
    found = q_values(np.array(p_values), len(expected) + untested)
    np.testing.assert_allclose(found, expected, atol=1e-300)


@pytest.mark.parametrize("related", [0.01, 0.3, 1.0])
def test_pooled_p_values_are_as_rarely_small_as_p_values(related):
    """At worst, related pairs all pass the plain test, and for the others the two tests agree."""
    rng = np.random.default_rng(0)
    direct = rng.random(10**6)
    plain = np.where(rng.random(10**6) < related, 0, direct)
    assert np.mean(pooled_p_values(direct, plain, related) <= 0.01) <= 0.01


def test_noise_has_no_edge():
    draws = [benchmark.draw(None, noise, 110, 100, 0)[0] for noise in benchmark.NOISES]
    draws += [benchmark.sparse_noise(seed)[:400, :120] for seed in range(3)]
    assert sum(bool(benchmark.ours(values)) for values in draws) <= 1


@pytest.mark.parametrize("noise", benchmark.NOISES)
def test_planted_edges_are_found_at_the_stated_rate(noise):
    draws = [benchmark.draw("forest", noise, 125, 200, seed) for seed in range(3)]
    tallies = [benchmark.tally(benchmark.ours(values), true) for values, true in draws]
    assert np.mean([tally["false rate"] for tally in tallies]) <= 0.075
    assert np.mean([tally["power"] for tally in tallies]) >= 0.6


@pytest.mark.parametrize("targets", [[10] * 8, [10, 20, 40, 80], [60] * 3], ids=str)
def test_hubs_are_found_at_the_stated_rate(targets):
    draws = [benchmark.stars(targets, seed) for seed in range(3)]
    tallies = [benchmark.tally(benchmark.ours(values), true) for values, true in draws]
    tally = pd.DataFrame(tallies).mean()
    assert tally["power"] >= 0.9
    assert tally["false rate"] <= 0.075


@pytest.mark.parametrize(("factors", "batch"), [(1, None), (4, None), (4, 2), (4, 100)])
def test_common_factors_give_no_edge(factors, batch):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(500, 300))
    values += rng.normal(size=(500, factors)) @ rng.normal(0, 0.5, (factors, 300))
    batches = batch and pd.Series(np.arange(500) // batch, dtype="category")
    assert dg.edges(dg.learn(values, covariates=batches), fdr=0.05).empty
