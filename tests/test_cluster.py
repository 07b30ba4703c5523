"""The local cluster, and what is checked of any cluster."""

import importlib.metadata
import math
import os
import re
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import distributed
import psutil
import pytest
import xarray as xr
import zarr
from buckets import free_port
from processes import Lab, Ledger, ended, eventually, kill, scheduler, worker

import daskgraph as dg
from daskgraph.runtime import clients, progress, scratch, workers
from daskgraph.steps import pairs
from daskgraph.steps.method import STAGES

LEARN = "learn data.zarr --out net.zarr --scheduler scheduler.json"


@pytest.fixture
def client():
    with clients.local_cluster(2) as client:
        yield client


def test_the_dashboard_answers(client):
    with build_opener(ProxyHandler({})).open(client.dashboard_link) as page:
        assert b"bokeh" in page.read()


def test_the_active_client_is_used_and_stays_open(client, small):
    dg.learn(small)
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 20


def test_a_failed_tile_fails_the_run(client, small, tmp_path, monkeypatch):
    monkeypatch.setattr(pairs, "batches", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        dg.learn(small, out=tmp_path / "net.zarr", client=client)
    assert not (tmp_path / "net.zarr").exists()


def test_stages_have_names_and_spans(client, small, tmp_path):
    dg.learn(small, out=tmp_path / "net.zarr")
    spans = client.cluster.scheduler.extensions["spans"].spans_search_by_name
    for name in ("clean.values", "covariance.tiles", "screen.nearest", "pairs.tests"):
        (span,) = spans["daskgraph", *name.split(".")]
        assert name in {group.prefix.name for group in span.groups}


def test_progress_names_each_stage_once(data, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", math.inf)
    with dg.show_progress():
        dg.learn(data, out=tmp_path / "net.zarr")
    stages = [line.split("] ")[1] for line in capsys.readouterr().err.splitlines()]
    assert stages == ["read", *STAGES[1:], "write"]  # Only counts are normalised.


def test_progress_tells_the_time_left(data, monkeypatch, capsys):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    with dg.show_progress():
        dg.learn(data)
    line = r"\[0:\d\d:\d\d\] pairs.tests: 1 of \d+ steps, about 0:\d\d:\d\d left"
    assert re.search(line, capsys.readouterr().err)


def test_arrays_that_are_kept_in_memory_share_their_work(data, tmp_path, monkeypatch):
    (ledger := Ledger(tmp_path)).install(monkeypatch.setattr)
    dg.learn(data)
    assert ledger.computed()["clean"] == ledger.computed()["read"] == 3


@pytest.fixture
def lab(tmp_path, small):
    dg.ingest(small, tmp_path / "data.zarr")
    with Lab(tmp_path) as lab:
        yield lab


@pytest.mark.parametrize("flags", ["", "--workers 2", "--performance-report report.html"])
def test_by_default_nothing_listens_beyond_loopback(lab, flags):
    lab.ledger.halt_after(("pairs.tests", 0))
    command = lab.command(f"learn data.zarr --out net.zarr {flags}")
    eventually(lab.ledger.halted.exists)
    process = psutil.Process(command.pid)
    sockets = [s for p in (process, *process.children(True)) for s in p.net_connections()]
    assert {socket.laddr.ip for socket in sockets} == ({"127.0.0.1"} if flags else set())
    lab.ledger.release()
    ended(command)
    if "report" in flags:
        assert "pairs.tests" in (lab.folder / "report.html").read_text()


def test_a_run_waits_for_its_first_worker(lab):
    lab.scheduler()
    command = lab.command(LEARN)
    eventually(lambda: "Waiting for workers" in command.said())
    lab.worker()
    assert "a network of 12 nodes" in ended(command)


def short_of_memory():
    worker(memory_limit="10MiB")


def test_a_paused_worker_is_named(lab):
    lab.scheduler()
    lab.start(short_of_memory)
    command = lab.command(LEARN)
    eventually(lambda: "has paused near its memory limit of 10.00 MiB" in command.said())
    assert not (lab.folder / "net.zarr").exists()


def claim_another_python():
    host = distributed.versions.get_system_info() | {"python": "3.9.1.final.0"}
    distributed.versions.get_system_info = lambda: host


def scheduler_of_another_python():
    claim_another_python()
    distributed.protocol.pickle.loads = lambda *_, **__: os.abort()  # As foreign bytecode may.
    scheduler()


@pytest.mark.parametrize("flags", ["", "--performance-report report.html"])
def test_a_scheduler_of_another_python_is_sent_no_code(lab, flags):
    server = lab.scheduler(scheduler_of_another_python)
    assert "The scheduler runs Python 3.9, and this side 3." in lab.run(f"{LEARN} {flags}", 1)
    assert server.is_alive()


def of_another_python():
    claim_another_python()
    worker()


def of_another_release():
    importlib.metadata.version = lambda _: "0.0.1"
    worker()


def without_a_library():
    sys.modules["daskgraph.runtime.cores"] = None
    worker()


def without_the_disk(**options):
    zarr.storage.LocalStore.get = None
    workers.as_path = lambda path: Path("elsewhere" + path)
    worker(**options)


@pytest.mark.parametrize("late", [False, True], ids=["early", "late"])
@pytest.mark.parametrize(
    ("unfit", "message"),
    [
        (of_another_python, "runs Python 3.9, and this side 3."),
        (of_another_release, f"has daskgraph 0.0.1. Install {dg.__version__}"),
        (without_a_library, "cannot import daskgraph"),
        (without_the_disk, "on a file system that all workers share"),
    ],
    ids=["python", "release", "library", "disk"],
)
def test_an_unfit_worker_is_named_with_the_remedy(lab, unfit, message, late):
    lab.scheduler()
    if not late:
        early = lab.start(unfit)
        eventually(lambda: "Registered to" in early.said())
    command = lab.command(LEARN)
    if late:
        eventually(lambda: "Waiting for workers" in command.said())
        lab.start(unfit)
    error = ended(command, 1).splitlines()[-1]
    assert error.startswith("Error: Worker tcp://127.0.0.1:")
    assert message in error
    assert not (lab.folder / "net.zarr").exists()


def test_a_worker_of_another_release_computes_nothing(lab):
    """It takes over a run that is under way, while the client is too busy to find it out."""
    lab.ledger.halt_after(("pairs.tests", 0))
    lab.scheduler()
    fit, command = lab.worker(), lab.command(LEARN)
    eventually(lab.ledger.halted.exists)
    psutil.Process(command.pid).suspend()
    kill(fit)
    before = lab.ledger.computed(), lab.ledger.saved()
    lab.ledger.release()
    unfit = lab.start(of_another_release)
    eventually(lambda: "Invalid executor" in unfit.said() or lab.ledger.saved() != before[1])
    psutil.Process(command.pid).resume()
    assert "has daskgraph 0.0.1" in ended(command, 1)
    assert (lab.ledger.computed(), lab.ledger.saved()) == before


def roomy_without_the_disk():
    without_the_disk(memory_limit="8GiB")


def test_a_large_run_without_an_output_needs_a_common_folder_or_the_memory(lab):
    lab.scheduler()
    lab.start(roomy_without_the_disk)
    with clients.connect(lab.folder / "scheduler.json") as cluster:
        with scratch.scratch_runner(cluster, 2**32) as runner:
            assert runner.folder is None
        with pytest.raises(dg.ClusterError, match=r"16.00 GiB.*8.00 GiB.*TMPDIR"):
            scratch.scratch_runner(cluster, 2**34).__enter__()


def test_data_in_memory_reaches_a_worker_that_shares_no_file(lab, small):
    lab.scheduler()
    lab.start(without_the_disk)
    net = dg.learn(small, client=lab.folder / "scheduler.json")
    xr.testing.assert_allclose(net, dg.learn(small), atol=1e-5)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("absent.json", "a scheduler file that exists"),
        (__file__, "a scheduler file that exists"),
        (4, "give a Client"),
        (f"tls://127.0.0.1:{free_port()}", "uses TLS. Set DASK_"),
    ],
    ids=["absent", "not json", "number", "no certificate"],
)
def test_a_cluster_that_cannot_be_joined(small, target, message):
    with pytest.raises(dg.DaskgraphError, match=message):
        dg.learn(small, client=target)
