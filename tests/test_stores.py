"""A store is whole or absent, and replaces nothing by accident."""

import json
import zipfile

import numpy as np
import pytest
import xarray as xr
from conftest import FIXTURES

import daskgraph as dg
from daskgraph.cluster import learning, pairs
from daskgraph.result import matrices


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def stored(small, tmp_path):
    dg.learn(small, out=tmp_path / "net.zarr")
    return tmp_path / "net.zarr"


def fail(*_, **__):
    raise ZeroDivisionError("on purpose")


@pytest.mark.parametrize(
    "make",
    [
        lambda net: net,
        lambda net: dg.refine(net, components=3),
        lambda net: dg.refine(net["covariance"].sel(node=net["neighbor"].to_numpy()), components=2),
        lambda net: net.assign(score=net["score"] * 2),
        lambda net: dg.refine(net, components=3).isel(node=slice(7, 50)),
        lambda net: net.compute(),
    ],
    ids=["learned", "refined", "covariance", "changed", "subset", "in memory"],
)
@pytest.mark.parametrize("source", ["net", "directed"])
def test_what_is_saved_is_loaded(request, source, make, tmp_path):
    net = make(request.getfixturevalue(source))
    dg.save(net, tmp_path / "net.zarr")
    loaded = dg.load(tmp_path / "net.zarr")
    xr.testing.assert_allclose(loaded, net, atol=1e-6)
    assert loaded.attrs.items() >= net.attrs.items()


def test_plain_xarray_finds_the_estimates_and_the_rest_is_lazy(stored):
    plain, net = xr.open_zarr(stored, consolidated=False), dg.load(stored)
    assert plain["partial_correlation"].equals(net["partial_correlation"])
    assert "score" not in plain
    assert net["score"].chunks


def test_saving_onto_the_store_that_is_being_read(stored):
    refined = dg.refine(dg.load(stored), components=2)
    dg.save(refined, stored)
    assert dg.load(stored).equals(refined)


def test_format_1_opens_whole(tmp_path):
    """The archive holds a data store, its refined result, and that result's matrices."""
    with zipfile.ZipFile(FIXTURES / "format_1.zip") as archive:
        archive.extractall(tmp_path)
    net = dg.load(tmp_path / "net.zarr")
    with np.load(tmp_path / "expected.npz") as expected:
        for name, values in expected.items():
            np.testing.assert_allclose(net[name], values, atol=1e-5)
    assert dg.learn(tmp_path / "data.zarr").attrs["fingerprint"] == net.attrs["fingerprint"]


def test_a_finished_result_is_returned_without_work(small, stored, monkeypatch):
    monkeypatch.setattr(learning, "clean", fail)
    assert dg.learn(small, out=stored).identical(dg.load(stored))


@pytest.mark.parametrize("change", ["data", "options", "regulators"])
def test_another_result_needs_overwrite(small, stored, change):
    data = small * 2 if change == "data" else small
    options = {"options": {"seed": 1}, "regulators": {"regulators": ["G1"]}}.get(change, {})
    before = contents(stored.parent)
    with pytest.raises(dg.StoreError, match="overwrite"):
        dg.learn(data, out=stored, **options)
    assert contents(stored.parent) == before
    assert (
        dg.learn(data, out=stored, overwrite=True, **options).attrs
        == dg.learn(data, **options).attrs
    )


def test_what_is_not_ours_is_never_replaced(small, net, tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    dg.ingest(small, tmp_path / "data.zarr")
    before = contents(tmp_path)
    for path in (tmp_path, tmp_path / "thesis.txt", tmp_path / "data.zarr"):
        with pytest.raises(dg.StoreError, match="never replaced"):
            dg.learn(small, out=path, overwrite=True)
        with pytest.raises(dg.StoreError, match="never replaced"):
            dg.save(net, path, overwrite=True)
    with pytest.raises(dg.StoreError, match="overwrite"):
        dg.ingest(small * 2, tmp_path / "data.zarr")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("module", "name"), [(pairs, "kernel_estimates"), (matrices, "_listed")])
def test_a_failed_task_leaves_everything_as_it_was(small, stored, monkeypatch, module, name):
    before = contents(stored.parent)
    monkeypatch.setattr(module, name, fail)
    for path in (stored, stored.parent / "new.zarr"):
        with pytest.raises(ZeroDivisionError):
            dg.learn(small, out=path, overwrite=True)
    assert contents(stored) == before
    assert not (stored.parent / "new.zarr").exists()


def test_a_lost_chunk_is_an_error(stored):
    (stored / "screen_factor/c/0/0").unlink()
    with pytest.raises(dg.StoreError, match="lost part of 'screen_factor'"):
        dg.load(stored)


def test_a_flipped_bit_is_an_error(small, tmp_path):
    dg.ingest(small, tmp_path / "data.zarr")
    chunk = tmp_path / "data.zarr/values/c/0/0"
    damaged = bytearray(chunk.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    chunk.write_bytes(damaged)
    with pytest.raises(dg.StoreError, match="damaged"):
        dg.learn(tmp_path / "data.zarr")


def test_a_newer_format_is_refused(stored):
    metadata = json.loads((stored / "zarr.json").read_text())
    metadata["attributes"]["daskgraph_format"] += 1
    (stored / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(dg.StoreError, match="Upgrade"):
        dg.load(stored)
