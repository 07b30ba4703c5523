"""The same answer whatever the workers, tiles, chunks, node order, storage or units."""

import json

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from scipy import sparse

import daskgraph as dg
from daskgraph.result import matrices
from daskgraph.runtime import blocks, pairs

METHODS = ["screened", "exhaustive", "linear", "classical", "glasso"]
COMPARED = ["partial_correlation", "score", "q_value", "screen", "covariance", "sample_weight"]


def assert_same(found, expected, names=COMPARED):
    found = found[names].reindex_like(expected[names])
    xr.testing.assert_allclose(found, expected[names], rtol=0, atol=1e-3)


@pytest.fixture(scope="module", params=[*METHODS, "regulators", "wide", "tall"])
def case(request, data, regulators):
    """Data, options, and their answer on this machine's cores."""
    frame, options = data, {"regulators": regulators}
    if request.param in METHODS:
        frame = data.iloc[:, :40] if request.param in ("exhaustive", "glasso") else data
        options = {"method": request.param}
    elif request.param != "regulators":  # With more than FEW_NODES, products are in float32.
        samples = {"wide": 60, "tall": 700}[request.param]
        frame = dg.simulate(nodes=300, samples=samples, outliers=0.05, bad_values=0.01).data
        options = {}
    return frame, options, dg.learn(frame, **options)


@pytest.fixture(scope="module")
def two_workers():
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 2**10)
    monkeypatch.setattr(blocks, "STRIPE_ROWS", 64)
    monkeypatch.setattr(blocks, "CHUNK_VALUES", 2**10)
    monkeypatch.setattr(blocks, "WHOLE_BYTES", 0)
    monkeypatch.setattr(pairs, "TILE_VALUES", 2**15)
    monkeypatch.setattr("daskgraph.data.matrices.RUN_VALUES", 2**11)
    monkeypatch.setattr(matrices, "TILE_COLUMNS", 25)


def test_node_order(case):
    frame, options, expected = case
    shuffled = frame.sample(frac=1, axis=1, random_state=0)
    found = dg.learn(shuffled, **options)
    assert list(found["node"]) == list(shuffled.columns)
    assert_same(found, expected)


def test_units(case):
    frame, options, expected = case
    rescaled = frame * 10 ** np.random.default_rng(0).uniform(-6, 6, frame.shape[1])
    assert_same(
        dg.learn(rescaled.assign(G3=frame.G3 * 1e9, G7=frame.G7 + 1e8), **options), expected
    )


def test_tiles_and_chunks(case, small_tiles):
    frame, options, expected = case
    chunked = xr.DataArray(frame, dims=["sample", "node"]).chunk(sample=37, node=7)
    assert_same(dg.learn(chunked, **options), expected)


def test_two_worker_cluster(case, small_tiles, two_workers, tmp_path):
    frame, options, expected = case
    before = two_workers.run(lambda dask_worker: dask_worker.state.executed_count)
    assert_same(dg.learn(frame, **options, client=two_workers, out=tmp_path / "net"), expected)
    after = two_workers.run(lambda dask_worker: dask_worker.state.executed_count)
    assert [after[worker] > before[worker] for worker in after] == [True, True]


def test_refine(data, net, small_tiles, two_workers):
    shuffled = data.sample(frac=1, axis=1, random_state=0) * 1e3 + 5
    found = dg.refine(dg.learn(shuffled), components=4, client=two_workers)
    assert_same(found, dg.refine(net, components=4), ["weight", "component"])


@pytest.mark.parametrize("options", [{}, {"components": 2, "degree": 3}, {"solver": "published"}])
def test_structures(small, two_workers, options):
    found = dg.refine(small.cov(), samples=120, client=two_workers, **options)
    assert_same(found, dg.refine(small.cov(), samples=120, **options), ["weight", "component"])


def test_a_cluster_by_address_object_or_file(small, two_workers, tmp_path):
    (tmp_path / "scheduler.json").write_text(json.dumps({"address": two_workers.scheduler.address}))
    expected = dg.learn(small)
    for client in (two_workers.scheduler.address, two_workers.cluster, tmp_path / "scheduler.json"):
        assert_same(dg.learn(small, client=client), expected)
    assert two_workers.submit(abs, -1).result() == 1


@pytest.mark.parametrize(
    "storage",
    [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, np.int32, np.float32, da.from_array],
)
def test_storage_of_counts(storage):
    counts = dg.simulate("counts", nodes=30, samples=300).data.to_numpy()
    assert_same(dg.learn(storage(counts)), dg.learn(counts))


@pytest.mark.parametrize("place", [0, 60, 120])
def test_a_constant_node_changes_nothing_else(data, net, place):
    frame = data.copy()
    frame.insert(place, "flat", 0.1)
    found = dg.refine(dg.learn(frame), components=4)
    assert_same(found, net)
    flat = found.sel(node="flat")
    assert (flat["status"], flat["component"]) == ("constant", -1)
    assert flat["partial_correlation"].isnull().all()
    assert found["score"].sel(neighbor="flat").isnull().all()
    assert (flat["weight"] == 0).all()
