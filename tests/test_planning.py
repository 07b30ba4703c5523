"""A plan tells what a run takes, and a run that would not fit is refused before it starts."""

import shutil

import distributed.system
import pytest
from processes import Lab, Ledger
from test_stores import contents
from tiles import cells

import daskgraph as dg
from daskgraph.runtime import costs


def test_a_dry_run_writes_nothing(data, tmp_path):
    dg.ingest(data, tmp_path / "data.zarr")
    with Lab(tmp_path) as lab:
        said = lab.run("learn data.zarr --out net.zarr --dry-run")
    assert not list(tmp_path.glob("*net.zarr*"))
    lines = dict(line.split(": ") for line in said.splitlines())
    assert lines.keys() == {"method", "pairs", "tiles", "memory per worker", "disk", "CPU time"}
    assert lines["pairs"].startswith("7,140")


def test_the_tiles_and_the_disk_of_sparse_counts_are_foreseen(tmp_path, monkeypatch):
    (ledger := Ledger(tmp_path)).install(monkeypatch.setattr)
    plan = dg.plan(data := cells())
    dg.learn(data, out=(out := tmp_path / "net.zarr"))
    assert plan.tiles == ledger.saved()["covariance.tiles"] == 9
    assert 0.5 < plan.result_disk / sum(map(len, contents(out).values())) < 2


@pytest.mark.parametrize("method", ["screened", "linear"])
def test_the_disk_is_foreseen(data, regulators, method, tmp_path):
    keywords = {"method": method, "regulators": regulators, "out": tmp_path / "net.zarr"}
    plan, net = dg.plan(data, **keywords), dg.learn(data, **keywords)
    assert 0.5 < plan.result_disk / sum(map(len, contents(tmp_path).values())) < 2
    assert plan.tested / 2 <= net.sizes["pair"] <= plan.tested
    with pytest.raises(dg.StoreError, match="overwrite"):
        dg.plan(data, seed=1, **keywords)


def test_too_little_disk_is_refused(small, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=dg.plan(small).disk - 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(dg.StoreError, match=r"This run needs about .* of disk"):
        dg.learn(small, out=tmp_path / "net.zarr")
    assert not list(tmp_path.iterdir())


def test_too_little_memory_is_refused(small, monkeypatch):
    monkeypatch.setattr(costs, "PROCESS_BYTES", distributed.system.memory_limit() + 2**31)
    with pytest.raises(dg.InputError, match=r"of memory.*most_variable"):
        dg.learn(small)
