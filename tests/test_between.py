"""The samples as the nodes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import daskgraph as dg

GROUPS = np.arange(45) // 15


@pytest.fixture(scope="module")
def patients():
    """Three groups that differ in 60 of 400 genes, whose levels differ far more than that."""
    rng = np.random.default_rng(0)
    markers = rng.normal(0, 1.5, (3, 400)) * (np.arange(400) < 60)
    values = rng.normal(8, 3, 400) + markers[GROUPS] + rng.normal(0, 0.5, (45, 400))
    return pd.DataFrame(values, [f"P{k}" for k in range(45)]).add_prefix("G")


def agreement(data, components=None, **options):
    net = dg.refine(dg.learn(data, between="samples", **options), components=components)
    assert list(net["node"]) == list(data.index)
    return adjusted_rand_score(GROUPS, net["component"])


def test_groups_are_found_and_counted(patients):
    assert agreement(patients) == 1


def test_markers_are_kept_and_noisy_genes_dropped(patients):
    noisy = patients.copy()
    noisy.iloc[:, -40:] = np.random.default_rng(1).normal(8, 6, (45, 40))
    weight = dg.learn(noisy, between="samples")["sample_weight"].to_numpy()
    assert weight[:60].mean() > 0.9
    assert weight[-40:].mean() < 0.1
    assert agreement(noisy, 3) == 1


@pytest.mark.parametrize("counts", [None, True])
def test_depth_does_not_group_counts(patients, counts):
    rng = np.random.default_rng(2)
    rates = np.exp((patients - patients.mean()) / 2 + 1).mul(rng.choice([1, 10], 45), axis=0)
    assert agreement(rates.apply(rng.poisson), 3, counts=counts) == 1


def test_covariates_and_most_variable_apply_to_the_genes(patients):
    batch = pd.DataFrame({"batch": list("abc") * 15}, patients.index)
    shifts = np.random.default_rng(3).normal(0, 2, (3, 400))[np.arange(45) % 3]
    assert agreement(patients + shifts, 3) < 0.1
    assert agreement(patients + shifts, 3, covariates=batch, most_variable=100) == 1


def test_regulators_are_refused(patients):
    with pytest.raises(dg.InputError, match="regulators are genes"):
        dg.learn(patients, between="samples", regulators=["G1"])
