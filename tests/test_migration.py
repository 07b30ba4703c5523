"""Stores that release 0.2.0 wrote, against the values that it gave for them."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from conftest import FIXTURES

import daskgraph as dg


@pytest.fixture
def folder(tmp_path):
    """Three refined results of data.csv. In `edited`, the screen was halved before saving."""
    with zipfile.ZipFile(FIXTURES / "release_0_2.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", ["screened", "linear", "edited"])
def test_every_value_stays(folder, name, saved_again):
    net = dg.load(folder / f"{name}.zarr")
    if saved_again:
        dg.save(net, folder / "again.zarr")
        net = dg.load(folder / "again.zarr")
    with np.load(folder / f"{name}.npz") as expected:
        for key, values in expected.items():
            found = dg.profiles(net) if key == "profiles" else net[key]
            np.testing.assert_allclose(found, values, atol=1e-4 if key == "profiles" else 1e-6)
    for kind, table in (("nodes", dg.nodes(net).reset_index()), ("edges", dg.edges(net, top=40))):
        expected = pd.read_csv(folder / f"{name}_{kind}.csv")
        expected = expected.drop(columns="sign", errors="ignore")  # Its rule is not stored.
        pd.testing.assert_frame_equal(table[list(expected)], expected, check_dtype=False, atol=1e-5)


def test_it_says_what_it_knows_of_the_cleaning(folder):
    net = dg.load(folder / "screened.zarr")
    table = dg.samples(net)
    assert list(table.index[table["reason"] != ""]) == ["S5", "S60"]
    assert table["distance"].isna().all()
    assert "by the other samples: 2 (S5, S60)" in dg.describe(folder / "screened.zarr")
    with pytest.raises(dg.InputError, match=r"before release 0\.3"):
        dg.repairs(net)


def test_it_is_refined_and_saved_in_place(folder):
    refined = dg.refine(dg.load(path := folder / "screened.zarr"), components=3)
    dg.save(refined, path)
    assert dg.load(path)["component"].max() == 2
    xr.testing.assert_equal(dg.load(path), refined)


def test_learn_replaces_it_only_when_told_to(folder):
    dg.save(dg.load(folder / "screened.zarr"), folder / "again.zarr")
    for path in (folder / "screened.zarr", folder / "again.zarr"):
        with pytest.raises(dg.StoreError, match=r"an earlier release made.*overwrite"):
            dg.learn(folder / "data.csv", nodes_in="columns", out=path)
        dg.learn(folder / "data.csv", nodes_in="columns", out=path, overwrite=True)
        assert "weight" not in dg.load(path)
