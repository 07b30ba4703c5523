"""Whatever stops a run, repeating it gives the undisturbed result, and keeps the finished tiles."""

import resource
import shutil

import cloudpickle
import pytest
import xarray as xr
from daskgraph.runtime.pickled import Checkpoint
from processes import KEPT, Lab, ended, eventually, kill
from test_stores import contents, fail

import daskgraph as dg
from daskgraph.result import matrices
from daskgraph.result.summary import describe
from daskgraph.runtime import spilling

LEARN = "learn data.zarr --out net.zarr"
ON_CLUSTER = f"{LEARN} --scheduler scheduler.json"
POINTS = [("clean", 2), ("screen", 1), ("pairs", 2), ("write", 0)]


@pytest.fixture(scope="module")
def undisturbed(data, tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("undisturbed")) as lab:
        dg.ingest(data, lab.folder / "data.zarr")
        lab.run(LEARN)
    assert all(lab.ledger.count(stage) > 2 for stage in KEPT)
    return lab


@pytest.fixture
def lab(undisturbed, tmp_path):
    shutil.copytree(undisturbed.folder / "data.zarr", tmp_path / "data.zarr")
    with Lab(tmp_path) as lab:
        yield lab


def assert_same_result(folder, undisturbed):
    nets = (dg.load(place / "net.zarr") for place in (folder, undisturbed.folder))
    xr.testing.assert_identical(*(net.compute(scheduler="synchronous") for net in nets))
    assert not (folder / "net.zarr.unfinished").exists()


def assert_nothing_lost(lab, undisturbed, point):
    assert_same_result(lab.folder, undisturbed)
    stages = KEPT if point[0] == "clean" else ("clean", *KEPT)
    assert lab.ledger.count(*stages) == undisturbed.ledger.count(*stages)


def halted(lab, line, point):
    """A client whose run stands still at `point`, with every tile that was started on disk."""
    lab.ledger.halt_after(*point)
    client = lab.command(line)
    eventually(lambda: lab.ledger.halted.exists() or client.exitcode is not None)
    assert client.is_alive(), client.said()
    tiles = "net.zarr.unfinished/checkpoints/*/*.[0-9]*"
    eventually(lambda: len(list(lab.folder.glob(tiles))) == lab.ledger.count(*KEPT))
    return client


@pytest.mark.parametrize("point", POINTS[::2])
def test_a_worker_is_killed(lab, undisturbed, point):
    lab.scheduler()
    first = lab.worker()
    client = halted(lab, ON_CLUSTER, point)
    second = lab.worker()
    eventually(lambda: "Registered to" in second.said())
    kill(first)
    lab.ledger.release()
    ended(client)
    assert_nothing_lost(lab, undisturbed, point)


@pytest.mark.parametrize("point", POINTS[1::2])
def test_every_worker_is_killed(lab, undisturbed, point):
    lab.scheduler()
    workers = lab.worker(), lab.worker()
    client = halted(lab, ON_CLUSTER, point)
    before = client.said()
    kill(*workers)
    eventually(lambda: "Waiting for workers" in client.said().removeprefix(before))
    lab.ledger.release()
    lab.worker()
    ended(client)
    assert_nothing_lost(lab, undisturbed, point)


@pytest.mark.parametrize("point", POINTS[::2])
def test_the_scheduler_is_killed(lab, undisturbed, point):
    scheduler, worker = lab.scheduler(), lab.worker()
    client = halted(lab, ON_CLUSTER, point)
    kill(scheduler)
    assert "Repeat the command" in ended(client, 1)
    kill(worker)
    lab.ledger.release()
    lab.run(LEARN)
    assert_nothing_lost(lab, undisturbed, point)


@pytest.mark.parametrize("point", POINTS)
def test_the_client_is_killed(lab, undisturbed, point):
    kill(halted(lab, LEARN, point))
    with pytest.raises(dg.StoreError, match="unfinished run"):
        dg.load(lab.folder / "net.zarr")
    lab.ledger.release()
    lab.run(LEARN)
    assert_nothing_lost(lab, undisturbed, point)


def test_the_client_of_a_cluster_is_killed(lab, undisturbed):
    """Its worker goes on with the tile in hand."""
    lab.scheduler()
    lab.worker()
    kill(halted(lab, ON_CLUSTER, point := ("pairs", 2)))
    assert "pairs: 2 tiles kept" in describe(lab.folder / "net.zarr")
    lab.ledger.release()
    assert "tiles were finished earlier" in lab.run(ON_CLUSTER)
    assert_nothing_lost(lab, undisturbed, point)


@pytest.mark.parametrize("point", POINTS[::2] + POINTS[3:])
def test_the_disk_fills_up(lab, undisturbed, point):
    client = halted(lab, LEARN, point)
    resource.prlimit(client.pid, resource.RLIMIT_FSIZE, (1500, 1500))
    kept = lab.ledger.count(*KEPT)
    lab.ledger.release()
    assert "no room left" in ended(client, 1)
    started = lab.ledger.count(*KEPT)
    lab.run(LEARN)
    assert_same_result(lab.folder, undisturbed)
    assert lab.ledger.count(*KEPT) - started == undisturbed.ledger.count(*KEPT) - kept


def test_a_second_run_on_one_output_is_refused(lab, undisturbed):
    client = halted(lab, LEARN, point := ("pairs", 1))
    assert "Another run is writing" in lab.run(f"{LEARN} --overwrite", 1)
    lab.ledger.release()
    ended(client)
    assert_nothing_lost(lab, undisturbed, point)


def flip(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0xFF
    file.write_bytes(content)


def delete(file):
    file.unlink()


@pytest.fixture
def learn(lab, monkeypatch):
    """The same run in this process. It gives how many tiles it computed."""
    lab.ledger.install(monkeypatch.setattr)

    def learn(**options):
        before = lab.ledger.count(*KEPT)
        dg.learn(lab.folder / "data.zarr", out=lab.folder / "net.zarr", **options)
        return lab.ledger.count(*KEPT) - before

    return learn


@pytest.fixture
def checkpoints(lab, learn):
    """Of a run that failed in its last step."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrices, "_listed", fail)
        with pytest.raises(ZeroDivisionError):
            learn()
    return next(lab.folder.glob("net.zarr.unfinished/checkpoints/*"))


@pytest.mark.parametrize("damage", [flip, delete])
@pytest.mark.parametrize(
    ("names", "tiles"),
    [
        (["cleaned/c/1/0"], 0),
        (["factor/zarr.json", "pairs"], 0),
        (["clean", "screen", "screen.1", "candidates", "pairs", "pairs.2"], 2),
    ],
)
def test_a_damaged_checkpoint_is_computed_again(
    lab, undisturbed, learn, checkpoints, damage, names, tiles
):
    for name in names:
        damage(checkpoints / name)
    assert learn() == tiles
    assert_same_result(lab.folder, undisturbed)


def test_values_that_spill_to_disk_change_nothing(lab, undisturbed, learn, monkeypatch):
    spilled, dump = [], cloudpickle.dump
    monkeypatch.setattr(spilling, "HELD_BYTES", 10**5)
    monkeypatch.setattr(spilling, "LEAST_BYTES", 10**3)
    monkeypatch.setattr(cloudpickle, "dump", lambda *args: spilled.append(dump(*args)))
    learn()
    assert len(spilled) > 20
    assert_same_result(lab.folder, undisturbed)


def test_input_that_a_late_stage_refuses_leaves_no_unfinished_run(small, tmp_path):
    data = small.assign(both=small["G1"] + small["G2"])
    with pytest.raises(dg.InputError, match="linear combinations"):
        dg.learn(data, method="classical", out=tmp_path / "n")
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_runs_no_code(lab, undisturbed, learn, checkpoints):
    class Planted:
        def __reduce__(self):
            return open, (str(lab.folder / "planted"), "w")

    Checkpoint(checkpoints, "pairs").write(Planted())
    assert learn() == 0
    assert not (lab.folder / "planted").exists()


def test_an_unfinished_run_gives_way_only_to_overwrite(lab, undisturbed, learn, checkpoints):
    before = contents(checkpoints)
    with pytest.raises(dg.StoreError, match="unfinished run with other options"):
        learn(seed=1)
    assert contents(checkpoints) == before
    assert learn(seed=1, overwrite=True) == undisturbed.ledger.count(*KEPT)


@pytest.mark.parametrize("damage", [flip, delete])
@pytest.mark.parametrize("name", ["partial_correlation/c/0/0", "node/c/0", "bonus/zarr.json"])
def test_a_damaged_result_is_refused_and_then_repaired(lab, undisturbed, learn, damage, name):
    shutil.copytree(undisturbed.folder / "net.zarr", lab.folder / "net.zarr")
    damage(lab.folder / "net.zarr" / name)
    with pytest.raises(dg.StoreError, match="Repeat the command"):
        dg.load(lab.folder / "net.zarr")
    assert learn() == 0
    assert_same_result(lab.folder, undisturbed)


def test_a_chunk_that_is_lost_after_loading_is_not_read_as_data(lab, undisturbed):
    net = dg.load(shutil.copytree(undisturbed.folder / "net.zarr", lab.folder / "net.zarr"))
    delete(lab.folder / "net.zarr/partial_correlation/c/0/0")
    with pytest.raises(dg.StoreError, match="lost its chunk"):
        net["partial_correlation"].compute()


def test_a_repair_keeps_the_refinement(lab, undisturbed, learn):
    refined = dg.refine(dg.load(undisturbed.folder / "net.zarr"), components=2)
    dg.save(refined, lab.folder / "net.zarr")
    flip(lab.folder / "net.zarr/bonus/c/0")
    learn()
    assert dg.load(lab.folder / "net.zarr")["weight"].equals(refined["weight"])
