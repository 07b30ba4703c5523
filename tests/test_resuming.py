"""Whatever stops a run, repeating it gives the undisturbed result, and keeps the finished tiles."""

import resource
import shutil

import anndata
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from processes import Lab, ended, eventually, kill
from test_stores import contents, fail
from tiles import cells

import daskgraph as dg
from daskgraph.pipeline import learning
from daskgraph.result.summary import describe
from daskgraph.runtime.runner import Runner

pytestmark = pytest.mark.long

CLUSTER = "--scheduler scheduler.json"
LATE = [("screen.nearest", 2), ("pairs.tests", 2), ("write", 0)]
POINTS = {
    "dense": [("read.survey", 2), ("clean.values", 2), ("covariance.tiles", 4), *LATE],
    "sparse": [("read.survey", 2), ("clean.data", 3), ("covariance.sums", 3), *LATE],
}
dense_only = pytest.mark.parametrize("undisturbed", ["dense"], indirect=True)


@pytest.fixture(scope="module", params=POINTS)
def undisturbed(request, data, tmp_path_factory):
    """Of dense values, or of sparse counts."""
    with Lab(tmp_path_factory.mktemp("undisturbed")) as lab:
        lab.data, lab.points = lab.folder / "data.h5ad", POINTS[request.param]
        is_sparse = request.param == "sparse"
        (cells() if is_sparse else anndata.AnnData(data.rename(index=str))).write_h5ad(lab.data)
        lab.line = f"learn {lab.data} --out net.zarr"
        lab.run(lab.line)
    assert ("sparse_data" in dg.load(lab.folder / "net.zarr")) == is_sparse
    assert all(lab.ledger.saved()[name] > chunks for name, chunks in lab.points[:-1])
    return lab


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


def assert_same_result(lab, undisturbed):
    nets = (dg.load(place.folder / "net.zarr") for place in (lab, undisturbed))
    xr.testing.assert_identical(*(net.compute(scheduler="synchronous") for net in nets))
    assert not (lab.folder / "net.zarr.unfinished").exists()


def on_disk(lab):
    files = lab.folder.glob("net.zarr.unfinished/checkpoints/*/*.*/c/**/*")
    return sum(file.is_file() and file.name.isdigit() for file in files)


def halts(lab, undisturbed, points):
    """Yield at each point, once the run stands still there, and at the end check the whole run.

    No chunk may be saved twice. Only the stage that was cut short may repeat work, and not all.
    """
    ledger, whole, before = lab.ledger, undisturbed.ledger.computed(), {}
    for name, _ in points:
        eventually(lambda: ledger.halted.exists() or lab.client.exitcode is not None)
        assert lab.client.is_alive(), lab.client.said()
        eventually(lambda: on_disk(lab) == ledger.saved().total())
        stage = name.partition(".")[0]
        before[stage] = ledger.computed()[stage]
        yield name
    ended(lab.client)
    assert_same_result(lab, undisturbed)
    assert ledger.saved() == undisturbed.ledger.saved()
    for stage, tiles in ledger.computed().items():
        assert tiles - before[stage] < whole[stage] if stage in before else tiles == whole[stage]


def disturbed(lab, undisturbed, points, flags=""):
    lab.ledger.halt_after(*points)
    lab.client = lab.command(f"{undisturbed.line} {flags}")
    return halts(lab, undisturbed, points)


def test_a_worker_is_killed(lab, undisturbed):
    lab.scheduler()
    worker = lab.worker()
    for _ in disturbed(lab, undisturbed, undisturbed.points, CLUSTER):
        first, worker = worker, lab.worker()
        eventually(lambda worker=worker: "Registered to" in worker.said())
        kill(first)
        lab.ledger.release()


def test_every_worker_is_killed(lab, undisturbed):
    lab.scheduler()
    workers = lab.worker(), lab.worker()
    for _ in disturbed(lab, undisturbed, undisturbed.points[2::3], CLUSTER):
        before = len(lab.client.said())
        kill(*workers)
        eventually(lambda before=before: "Waiting for workers" in lab.client.said()[before:])
        lab.ledger.release()
        workers = [lab.worker()]


def test_the_scheduler_is_killed(lab, undisturbed):
    scheduler, worker = lab.scheduler(), lab.worker()
    for _ in disturbed(lab, undisturbed, undisturbed.points[1:2], CLUSTER):
        kill(scheduler)
        assert "Repeat the command" in ended(lab.client, 1)
        kill(worker)
        lab.ledger.release()
        lab.client = lab.command(undisturbed.line)


def test_the_client_is_killed(lab, undisturbed):
    for name in disturbed(lab, undisturbed, undisturbed.points):
        kill(lab.client)
        with pytest.raises(dg.StoreError, match="unfinished run"):
            dg.load(lab.folder / "net.zarr")
        said, stage = describe(lab.folder / "net.zarr"), name.partition(".")[0]
        assert ("still reading" in said) == (stage == "read")
        assert ("clean: finished" in said) == (stage not in ("read", "clean"))
        assert ("pairs: to do" in said) == (stage in ("clean", "covariance", "screen"))
        if stage != "write":
            saved = (run.ledger.saved().items() for run in (lab, undisturbed))
            kept, whole = (sum(n for x, n in run if x.startswith(stage)) for run in saved)
            assert f"{stage}: {kept} of " in said
            assert f"{kept} of {whole} tiles kept" in said or stage == "covariance"
        lab.ledger.release()
        lab.client = lab.command(undisturbed.line)


@dense_only
def test_the_client_of_a_cluster_is_killed(lab, undisturbed):
    """Its worker goes on with the tile in hand."""
    lab.scheduler()
    lab.worker()
    for _ in disturbed(lab, undisturbed, [("pairs.tests", 2)], CLUSTER):
        kill(lab.client)
        kept = on_disk(lab)
        lab.ledger.release()
        eventually(lambda kept=kept: on_disk(lab) > kept)
        lab.client = lab.command(f"{undisturbed.line} {CLUSTER}")
    assert lab.client.said().count("tiles were finished earlier") == 1
    assert "pairs.tests: 3 of 5 tiles" in lab.client.said()


@pytest.mark.parametrize("point", [1, 5], ids=["clean", "write"])
def test_the_disk_fills_up(lab, undisturbed, point):
    next(disturbed(lab, undisturbed, [undisturbed.points[point]]))
    resource.prlimit(lab.client.pid, resource.RLIMIT_FSIZE, (1500, 1500))
    lab.ledger.release()
    assert "no room left" in ended(lab.client, 1)
    kept, tried = on_disk(lab), lab.ledger.saved().total()
    lab.run(undisturbed.line)
    assert_same_result(lab, undisturbed)
    assert lab.ledger.saved().total() - tried == undisturbed.ledger.saved().total() - kept


@dense_only
def test_a_second_run_on_one_output_is_refused(lab, undisturbed):
    for _ in disturbed(lab, undisturbed, [("pairs.tests", 2)]):
        assert "Another run is writing" in lab.run(f"{undisturbed.line} --overwrite", 1)
        lab.ledger.release()


def flip(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0xFF
    file.write_bytes(content)


def delete(file):
    file.unlink()


@pytest.fixture
def learn(lab, undisturbed, monkeypatch):
    """The same run in this process. It gives the chunks that it saved."""
    lab.ledger.install(monkeypatch.setattr)

    def learn(**options):
        before = lab.ledger.saved()
        dg.learn(undisturbed.data, out=lab.folder / "net.zarr", **options)
        return lab.ledger.saved() - before

    return learn


@pytest.fixture
def checkpoints(lab, learn):
    """Of a run that failed in its last step."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learning, "_write", fail)
        with pytest.raises(ZeroDivisionError):
            learn()
    return lab.folder / "net.zarr.unfinished/checkpoints"


@pytest.mark.parametrize("damage", [flip, delete])
def test_a_damaged_checkpoint_is_computed_again(lab, undisturbed, learn, checkpoints, damage):
    """One chunk of every checkpoint is damaged, and the metadata of one."""
    arrays = list(checkpoints.glob("*/*.*"))
    for array in arrays:
        damage(max(file for file in (array / "c").rglob("*") if file.is_file()))
    damage(next(checkpoints.glob("*/screen.nearest/zarr.json")))
    assert learn() == {array.name: 1 for array in arrays} | {"screen.nearest": 6}
    assert_same_result(lab, undisturbed)


@pytest.mark.parametrize("damage", [flip, delete])
def test_a_slice_of_a_damaged_checkpoint_is_never_read_as_data(tmp_path, damage):
    values = da.random.default_rng(0).random((1, 3, 1000), chunks=-1)
    (kept,) = Runner(None, tmp_path).keep("clean", ["data"], data=values)
    damage(tmp_path / "clean.data/c/0/0/0")
    with pytest.raises(dg.StoreError, match="Repeat the command"):
        Runner().compute(kept.source[0, 1])


@dense_only
def test_a_run_resumes_where_eigenvectors_come_with_other_signs(
    lab, undisturbed, learn, checkpoints, monkeypatch
):
    """As they may from the LAPACK of another machine."""
    eigh = np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: (eigh(matrix)[0], -eigh(matrix)[1]))
    delete(next(checkpoints.glob("*/screen.factor/c/1/0")))
    assert learn() == {"screen.factor": 1}
    assert_same_result(lab, undisturbed)


def test_input_that_a_late_stage_refuses_leaves_no_unfinished_run(small, tmp_path):
    data = small.assign(both=small["G1"] + small["G2"])
    with pytest.raises(dg.InputError, match="linear combinations"):
        dg.learn(data, method="classical", out=tmp_path / "n")
    assert not list(tmp_path.iterdir())


@dense_only
def test_an_unfinished_run_gives_way_only_to_overwrite(lab, undisturbed, learn, checkpoints):
    before = contents(checkpoints)
    with pytest.raises(dg.StoreError, match="unfinished run with other options"):
        learn(seed=1)
    assert contents(checkpoints) == before
    reading = {"read.survey"}  # Which no option changes.
    assert learn(seed=1, overwrite=True).keys() == undisturbed.ledger.saved().keys() - reading


@dense_only
@pytest.mark.parametrize(
    ("damage", "name"),
    [(flip, "partial_correlation/c/0/0"), (delete, "node/c/0"), (flip, "bonus/zarr.json")],
)
def test_a_damaged_result_is_refused_and_then_made_again(lab, undisturbed, learn, damage, name):
    shutil.copytree(undisturbed.folder / "net.zarr", lab.folder / "net.zarr")
    assert not learn().keys() - {"read.survey"}
    damage(lab.folder / "net.zarr" / name)
    with pytest.raises(dg.StoreError, match="Repeat the command"):
        dg.load(lab.folder / "net.zarr")
    learn()
    assert_same_result(lab, undisturbed)


def test_a_chunk_that_is_lost_after_loading_is_not_read_as_data(lab, undisturbed):
    net = dg.load(shutil.copytree(undisturbed.folder / "net.zarr", lab.folder / "net.zarr"))
    delete(lab.folder / "net.zarr/partial_correlation/c/0/0")
    with pytest.raises(dg.StoreError, match="lost its chunk"):
        net["partial_correlation"].compute()


@dense_only
def test_a_repair_keeps_the_refinement(lab, undisturbed, learn):
    refined = dg.refine(dg.load(undisturbed.folder / "net.zarr"), components=2)
    dg.save(refined, lab.folder / "net.zarr")
    flip(lab.folder / "net.zarr/bonus/c/0")
    learn()
    assert dg.load(lab.folder / "net.zarr")["weight"].equals(refined["weight"])
