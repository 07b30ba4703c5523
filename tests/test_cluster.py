"""The local cluster, and what is checked of any cluster."""

from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

import daskgraph as dg
from daskgraph.cluster import clients, pairs, workers


@pytest.fixture
def client():
    with clients.local_cluster(2) as client:
        yield client


def test_only_loopback_listens_and_the_dashboard_answers(client):
    listening = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    assert {address.ip for address in listening} == {"127.0.0.1"}
    with build_opener(ProxyHandler({})).open(client.dashboard_link) as page:
        assert b"bokeh" in page.read()


def test_the_active_client_is_used_and_stays_open(client, small):
    dg.learn(small)
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 20


def test_a_failed_tile_fails_the_run(client, small, tmp_path, monkeypatch):
    monkeypatch.setattr(pairs, "kernel_estimates", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        dg.learn(small, out=tmp_path / "net.zarr", client=client)
    assert not (tmp_path / "net.zarr").exists()


def test_unfit_workers_are_named(client, tmp_path, monkeypatch):
    with pytest.raises(dg.ClusterError, match="cannot see"):
        clients.check_workers(client, workers.Needs(tmp_path / "elsewhere"))
    monkeypatch.setattr(workers, "RELEASE", "99")
    with pytest.raises(dg.ClusterError, match="Install 99"):
        clients.check_workers(client)
