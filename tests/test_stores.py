"""A store is whole or absent, and replaces nothing by accident."""

import errno
import fcntl
import json
import os
import shutil
import stat
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from conftest import FIXTURES

import daskgraph as dg
from daskgraph.pipeline import learning
from daskgraph.result import matrices
from daskgraph.steps import method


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


def test_format_2_opens_whole(tmp_path):
    """The archive holds a sparse data store, its result, a dense one, one by groups, and values."""
    shutil.unpack_archive(FIXTURES / "format_2.zip", tmp_path)
    nets = {name: dg.load(tmp_path / f"{name}.zarr") for name in ("dense", "sparse", "groups")}
    with np.load(tmp_path / "expected.npz") as archive:
        expected = dict(archive)
    np.testing.assert_allclose(dg.profiles(nets["sparse"]), expected.pop("profiles"), atol=0.01)
    for key, values in expected.items():
        name, variable = key.split("/")
        np.testing.assert_allclose(nets[name][variable], values, atol=1e-5)
    again = dg.learn(tmp_path / "data.zarr")
    assert again.attrs["fingerprint"] == nets["sparse"].attrs["fingerprint"]


def test_a_finished_result_is_returned_without_work(small, stored, monkeypatch):
    monkeypatch.setattr(learning, "find", fail)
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


@pytest.mark.parametrize(("module", "name"), [(learning, "assemble"), (matrices, "_listed")])
def test_a_failed_task_leaves_everything_as_it_was(small, stored, monkeypatch, module, name):
    before = contents(stored.parent)
    monkeypatch.setattr(module, name, fail)
    for path in (stored, stored.parent / "new.zarr"):
        with pytest.raises(ZeroDivisionError):
            dg.learn(small, out=path, overwrite=True)
    assert contents(stored) == before
    assert not (stored.parent / "new.zarr").exists()


def test_an_unfinished_run_says_how_far_it_came(small, tmp_path, monkeypatch):
    monkeypatch.setattr(method, "test_pairs", fail)
    with pytest.raises(ZeroDivisionError):
        dg.learn(small, out=tmp_path / "net.zarr")
    summary = dg.describe(tmp_path / "net.zarr")
    assert "covariance: finished" in summary
    assert "tiles kept" in summary
    assert "pairs: to do" in summary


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


def renamed(net):
    names = net["node"].to_numpy().astype(object) + "x"
    return net.assign_coords(node=names, neighbor=names)


EDITS = {
    "nodes": lambda net: net.isel(node=slice(5)),
    "both axes": lambda net: net.isel(node=slice(5), neighbor=slice(5)),
    "samples": lambda net: net.isel(sample=slice(50)),
    "score": lambda net: net.assign(score=net["score"] * 2),
    "estimate": lambda net: net.assign(partial_correlation=-net["partial_correlation"]),
    "weights": lambda net: net.assign(sample_weight=net["sample_weight"] / 2),
    "names": renamed,
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_a_cut_or_edited_result_never_passes_for_the_whole(small, stored, edit):
    before, whole = contents(stored), dg.learn(small)
    for net in (whole, dg.load(stored)):
        with pytest.raises(dg.StoreError, match="overwrite"):
            dg.save(edit(net), stored)
    assert contents(stored) == before
    dg.save(edit(whole), stored, overwrite=True)
    dg.save(edit(whole), stored)
    with pytest.raises(dg.StoreError, match="cut, edited"):
        dg.learn(small, out=stored)
    with pytest.raises(dg.StoreError, match="overwrite"):
        dg.save(whole, stored)
    xr.testing.assert_allclose(dg.load(stored), edit(whole), atol=1e-6)


def test_a_refinement_gives_way_only_to_another(small, stored):
    for components in (2, 3, 3):
        net = dg.refine(dg.learn(small, out=stored), components=components)
        expected = dg.edges(net, refined=True)
        dg.save(net, stored)
        assert dg.edges(net, refined=True).equals(expected)
        assert net.compute().equals(dg.load(stored))
    for other in (dg.learn(small), net.assign(weight=net["weight"] * 2)):
        with pytest.raises(dg.StoreError, match="overwrite"):
            dg.save(other, stored)
    dg.save(dg.learn(small), stored, overwrite=True)
    assert "weight" not in dg.load(stored)


def test_a_variable_can_be_added_to_a_saved_result(small, tmp_path):
    dg.save(net := dg.learn(small), path := tmp_path / "net.zarr")
    dg.save(dg.learn(small, out=path).assign(length=("node", np.arange(12))), path)
    assert dg.load(path)["length"].sum() == 66
    with pytest.raises(dg.StoreError, match="'length'"):
        dg.save(net, path)


@pytest.mark.parametrize("name", ["notes.txt", "node/notes.txt", "other.zarr"])
def test_what_a_user_put_in_a_store_is_kept(small, net, stored, name):
    dg.ingest(small, data := stored.parent / "data.zarr")
    for store in (stored, data):
        dg.save(net, store / name) if ".zarr" in name else (store / name).write_text("mine")
    before = contents(stored.parent)
    for replace in (
        lambda: dg.save(net, stored, overwrite=True),
        lambda: dg.learn(small, out=stored, overwrite=True),
        lambda: dg.ingest(small, data),
    ):
        with pytest.raises(dg.StoreError, match=f"holds {name}"):
            replace()
    assert contents(stored.parent) == before
    dg.save(dg.refine(dg.learn(small, out=stored), components=2), stored)
    assert contents(stored.parent).items() > before.items()


def test_an_open_store_that_is_replaced_is_an_error(small, stored):
    dg.save(dg.refine(dg.load(stored), components=2), stored)
    net, data = dg.load(stored), dg.ingest(small, stored.parent / "data.zarr")
    dg.save(dg.refine(net, components=3), stored)
    with pytest.raises(dg.StoreError, match="was replaced"):
        net["weight"].compute()
    dg.learn(small[::-1] ** 3, out=stored, overwrite=True)
    dg.ingest(small * 2, stored.parent / "data.zarr", overwrite=True)
    for variable in (net["covariance"], net["partial_correlation"], data["values"]):
        with pytest.raises(dg.StoreError, match="was replaced"):
            variable.compute()


def test_where_selects_a_module_of_a_loaded_result(small, stored):
    dg.save(net := dg.refine(dg.learn(small), components=2), stored)
    module = (loaded := dg.load(stored)).where(loaded.component == 0, drop=True)
    expected = net.isel(node=net["component"] == 0)
    xr.testing.assert_allclose(module["score"], expected["score"], atol=1e-6)
    assert list(dg.edges(module)["target"]) == list(dg.edges(expected)["target"])
    dg.save(module, path := stored.parent / "module.zarr")
    assert f"1 component of {expected.sizes['node']} nodes" in dg.describe(path)


@pytest.mark.parametrize(
    "word", ["}", "daskgraph_kind", "daskgraph_format", "arrays", "directed", "method", "group"]
)
def test_damaged_root_metadata_is_named(small, stored, word):
    (mark := stored / "zarr.json").write_text(mark.read_text().replace(word, word[1:]))
    for read in (dg.load, dg.describe):
        with pytest.raises(dg.StoreError, match=r"damaged zarr\.json|metadata"):
            read(stored)


def test_a_read_only_folder_is_named(small, net):
    with tempfile.TemporaryDirectory() as name:
        dg.export(net, Path(name, "warm.tsv"))
        (folder := Path(name)).chmod(0o555)
        user = os.geteuid()
        os.seteuid(user or 65534)  # Root may write anywhere.
        try:
            for write in (
                lambda: dg.learn(small, out=folder / "net.zarr"),
                lambda: dg.save(net, folder / "net.zarr"),
                lambda: dg.ingest(small, folder / "data.zarr"),
                lambda: dg.export(net, folder / "edges.tsv"),
            ):
                with pytest.raises(dg.StoreError, match="Change its permissions"):
                    write()
        finally:
            os.seteuid(user)


def test_a_tilde_is_the_home_folder(small, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    dg.learn(small, out="~/x.zarr")
    assert [path.relative_to(tmp_path) for path in tmp_path.glob("*/*")] == [Path("home/x.zarr")]


def test_what_is_replaced_keeps_its_mode(net, stored):
    dg.export(net, table := stored.parent / "edges.tsv")
    table.chmod(0o600)
    stored.chmod(0o750)
    dg.export(net, table)
    dg.save(net, stored, overwrite=True)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (table, stored)] == [0o600, 0o750]


def test_a_lock_file_that_outlived_its_run_is_named(net, tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    (lock := tmp_path / "net.zarr.unfinished/daskgraph.lock").parent.mkdir()
    lock.write_text("1\nanother-host\n")
    with pytest.raises(dg.StoreError, match=r"daskgraph\.lock was left by a run"):
        dg.save(net, tmp_path / "net.zarr")
    lock.unlink()
    dg.save(net, tmp_path / "net.zarr")
    assert [path.name for path in tmp_path.iterdir()] == ["net.zarr"]
