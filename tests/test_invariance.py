"""The same answer whatever the workers, tiles, chunks, node order, storage or units."""

import json

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from scipy import sparse
from tiles import cells, shrink

import daskgraph as dg
from daskgraph.stats import kernel
from daskgraph.steps import covariance

METHODS = ["screened", "exhaustive", "linear", "classical", "glasso"]
COMPARED = ["partial_correlation", "score", "q_value", "screen", "covariance", "sample_weight"]


def assert_same(found, expected, names=COMPARED):
    found = found[names].reindex_like(expected[names])
    xr.testing.assert_allclose(found, expected[names], rtol=0, atol=1e-3)


@pytest.fixture(scope="module", params=[*METHODS, "regulators", "wide", "tall", "lanczos", "cells"])
def case(request, data, regulators):
    """Data, options, and their answer on this machine's cores.

    "tall" and "cells" have more samples than the kernel's subsample.
    """
    frame, options = data, {}
    with pytest.MonkeyPatch.context() as patch:
        if request.param in METHODS:
            frame = data.iloc[:, :30] if request.param in ("exhaustive", "glasso") else data
            options = {"method": request.param}
        elif request.param == "regulators":
            options = {"regulators": regulators}
        elif request.param == "cells":
            frame = cells(kernel.MOST_SAMPLES + 100).to_df()
        else:
            sizes = {"wide": (300, 60), "tall": (60, 700), "lanczos": (600, 700)}
            nodes, samples = sizes[request.param]
            frame = dg.simulate(nodes=nodes, samples=samples, outliers=0.05, bad_values=0.01).data
        if request.param == "tall":
            patch.setattr(kernel, "MOST_SAMPLES", 400)
        if request.param == "lanczos":
            patch.setattr(covariance, "EXACT_RANK", 599)
        yield frame, options, dg.learn(frame, **options)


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
    shrink(monkeypatch.setattr)


def test_node_order(case):
    frame, options, expected = case
    shuffled = frame.sample(frac=1, axis=1, random_state=0)
    found = dg.learn(shuffled, **options)
    assert list(found["node"]) == list(shuffled.columns)
    assert_same(found, expected)


def test_units(case):
    frame, options, expected = case
    if expected.attrs["chosen"]["counts"]:
        pytest.skip("Counts have no units.")
    rescaled = frame * 10 ** np.random.default_rng(0).uniform(-6, 6, frame.shape[1])
    assert_same(
        dg.learn(rescaled.assign(G3=frame.G3 * 1e9, G7=frame.G7 + 1e8), **options), expected
    )


def test_tiles_and_chunks(case, small_tiles):
    frame, options, expected = case
    chunked = xr.DataArray(frame, dims=["sample", "node"]).chunk(sample=37, node=7)
    assert_same(dg.learn(chunked, **options), expected)


@pytest.mark.long
def test_two_worker_cluster(case, small_tiles, two_workers, tmp_path):
    frame, options, expected = case
    before = two_workers.run(lambda dask_worker: dask_worker.state.executed_count)
    assert_same(dg.learn(frame, **options, client=two_workers, out=tmp_path / "net"), expected)
    after = two_workers.run(lambda dask_worker: dask_worker.state.executed_count)
    assert [after[worker] > before[worker] for worker in after] == [True, True]


def test_sparse_cells_in_runs_and_blocks(small_tiles, two_workers, tmp_path):
    (data := cells()).write_h5ad(tmp_path / "cells.h5ad")
    found = dg.learn(tmp_path / "cells.h5ad", out=tmp_path / "net", client=two_workers)
    assert min(found["sparse_data"].shape[0], found["gram"].shape[0] / covariance.STRIPE) > 2
    assert_same(found, expected := dg.learn(data.to_df().iloc[:, ::-1]))
    assert_same(dg.refine(found, client=two_workers), dg.refine(expected), ["weight"])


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
