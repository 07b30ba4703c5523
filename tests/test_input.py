"""What `learn` makes of its input: refusals, nodes set aside, and what it tells the user."""

import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from conftest import FIXTURES
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import daskgraph as dg
from daskgraph.cli import app


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout


def kept(net):
    return set(net["node"].to_numpy()[net["status"] == "ok"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([[1, 2]], "is a list"),
        (np.zeros(30), "two dimensions"),
        (np.eye(4, 30), "4 samples and 30 nodes.*at least 10.*nodes_in"),
        (np.zeros((0, 3)), "0 rows and 3 columns"),
        (np.zeros((30, 3)), "Only 0 of 3 nodes"),
        (pd.DataFrame({"a": ["x"] * 30, "b": 1.0}), "Column 'a'"),
        ("absent.tsv", "not a file"),
    ],
)
def test_bad_data_is_refused(data, message):
    with pytest.raises(dg.InputError, match=message):
        dg.learn(data)


def test_a_file_a_store_and_a_frame_give_one_result(tmp_path, small):
    small.to_csv(tmp_path / "table.csv")
    opened = dg.ingest(small.T, tmp_path / "data.zarr", nodes_in="rows")
    expected = dg.learn(small)
    for source in (tmp_path / "table.csv", tmp_path / "data.zarr", opened):
        assert dg.learn(source).identical(expected)


def test_a_data_store_of_format_1_is_learned_from(tmp_path, monkeypatch):
    with zipfile.ZipFile(FIXTURES / "format_1.zip") as archive:
        archive.extractall(tmp_path)
    data = xr.open_zarr(path := tmp_path / "data.zarr", consolidated=False)
    expected = dg.learn(data["values"].to_pandas())
    monkeypatch.setattr("daskgraph.data.matrices.RUN_VALUES", 100)
    net = dg.learn(path)
    assert net.attrs["fingerprint"] == data.attrs["fingerprint"]
    assert_allclose(net["partial_correlation"], expected["partial_correlation"], atol=1e-3)


def test_a_disk_that_is_too_small_is_refused(tmp_path, small, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(dg.StoreError, match=r"needs about .* free. Make room"):
        dg.ingest(small, tmp_path / "data.zarr")
    assert not list(tmp_path.iterdir())


def test_unusable_nodes_are_named_and_change_nothing_else(small, caplog):
    rare, holed = np.eye(len(small))[:2].sum(0), np.where(np.arange(len(small)) < 61, np.nan, 1)
    frame = small.assign(zero=0, rare=rare, holed=holed * small["G1"], empty=np.nan)
    net = dg.learn(frame.iloc[:, ::-1], method="linear")
    assert net["status"][:4].to_pandas().to_dict() == {
        "empty": "mostly missing",
        "holed": "mostly missing",
        "rare": "nearly undetected",
        "zero": "constant",
    }
    found = net["partial_correlation"].sel(node=list(small), neighbor=list(small))
    assert_allclose(found, dg.learn(small, method="linear")["partial_correlation"], atol=1e-6)


def test_identical_nodes_are_flagged_and_related_only_to_each_other(caplog):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 20))).add_prefix("g")
    net = dg.learn(frame.assign(twin=frame["g3"]))
    assert "identical nodes: 1 (g3 = twin)" in caplog.text
    assert dg.edges(net, fdr=0.05)[["source", "target"]].to_numpy().tolist() == [["g3", "twin"]]


def test_counts_are_announced_and_an_empty_cell_is_dropped(caplog):
    counts = dg.simulate("counts", nodes=30, samples=200).data
    counts.iloc[5] = 0
    assert dg.learn(counts, method="linear")["sample_weight"][5] == 0
    assert "raw counts" in caplog.text
    assert "--no-counts" in caplog.text
    assert not dg.learn(counts, method="linear", counts=False).attrs["notes"]


def test_depth_is_taken_out_for_glasso_too():
    rng = np.random.default_rng(0)
    counts = rng.poisson(10 ** rng.uniform(0, 1, (400, 1)) * rng.uniform(1, 5, 25))
    nets = (dg.learn(counts, method="glasso", alpha=0.2, counts=c) for c in (None, False))
    edges = [int((net["partial_correlation"] > 0).sum() - 25) // 2 for net in nets]
    assert edges[0] == 0
    assert edges[1] > 200


def test_the_most_variable_nodes_and_the_regulators_are_kept(small):
    frame = small / small.std() * np.arange(1, 13) ** 2
    frame.iloc[0, 1] = 1e9
    net = dg.learn(frame, most_variable=3, regulators=["G1"], method="linear")
    assert kept(net) == {"G1", "G10", "G11", "G12"}
    assert net["status"].sel(node="G2") == "less variable"
    assert list(net["node"]) == list(frame)


def test_among_counts_neither_abundance_nor_depth_is_variability():
    rng = np.random.default_rng(0)
    rates = 10 ** rng.uniform(0, 1, (400, 1)) * np.geomspace(0.2, 30, 200)
    rates[:, :10] *= rng.lognormal(0, 1, (400, 10))
    net = dg.learn(rng.poisson(rates), most_variable=10)
    assert kept(net) == set(map(str, range(10)))
    assert dg.edges(net, fdr=0.05).empty


@pytest.mark.parametrize("counts", [False, True])
def test_markers_of_a_few_samples_are_variable_and_wild_values_are_not(counts):
    rng = np.random.default_rng(0)
    if counts:  # The marked cells are large, as those that divide are.
        depth = np.where(np.arange(1000) < 12, 4, rng.lognormal(0, 0.4, 1000))
        values = rng.poisson(np.outer(depth, np.r_[[0.002] * 5, np.geomspace(0.05, 30, 95)])) * 1.0
        values[:12, :5] += rng.integers(2, 5, (12, 5))
    else:
        values = rng.normal(8, np.r_[[0.3] * 10, [0.5] * 90], (128, 100))
        values[:5, :5] += 3
    for node in range(5, 10):
        values[rng.choice(len(values), 3), node] = 1e6
    net = dg.learn(values, most_variable=5, method="linear")
    assert kept(net) == set("01234")


def test_info_describes_a_file_its_store_and_its_result(tmp_path, small, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = small.assign(flat=1.0).T.rename_axis(None).rename(str.lower).add_prefix("x", axis=0)
    frame.iloc[0, 0] = np.nan
    frame.add_prefix("y").to_csv("table.csv")
    told = run("info table.csv --nodes-in rows").splitlines()
    assert told[0] == "table.csv: 120 samples x 13 nodes"
    assert {"  missing values: 1", "  set aside as constant: 1 (xflat)"} < set(told)
    run("ingest table.csv --nodes-in rows --out data.zarr")
    assert run("info data.zarr").splitlines()[1:] == told[1:]
    run("learn data.zarr --method linear --most-variable 5 --out net.zarr")
    assert "set aside as less variable: 7" in run("info net.zarr")
