"""The runs and the survey that `learn` starts from, in any storage and on any scheduler."""

import os
from contextlib import ExitStack

import anndata
import dask.array as da
import fsspec
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from buckets import s3_server
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from tables import assert_same_table, ingested
from typer.testing import CliRunner

import daskgraph as dg
from daskgraph.cli import app
from daskgraph.data import matrices, on_disk
from daskgraph.options import LearnOptions
from daskgraph.pipeline.reading import Request, prepare
from daskgraph.runtime.clients import connect, local_cluster
from daskgraph.runtime.runner import Runner
from daskgraph.stores import as_path, claim


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(matrices, "RUN_VALUES", 400)
    monkeypatch.setattr(matrices, "SINGLE_RUN_VALUES", 100)


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    values = rng.poisson(rng.lognormal(0, 0.5, (130, 1)) * np.geomspace(0.2, 9, 30)) * 1.0
    values[[3, 90], [4, 7]], values[100], values[:, -1] = np.nan, values[20], values[:, -2]
    cells, genes = ([f"{kind}{k}" for k in range(n)] for kind, n in (("c", 130), ("g", 30)))
    return pd.DataFrame(values, pd.Index(cells, object), pd.Index(genes, object))


@pytest.fixture
def client():
    with local_cluster(2) as client:
        yield client


@pytest.fixture
def entries_read(monkeypatch):
    """How many values each read took from an HDF5 file."""
    sizes, read = [], on_disk.Hdf5Array.__getitem__

    def counting(array, index):
        values = read(array, index)
        sizes.extend([values.size] if array.name == "/X/data" else [])
        return values

    monkeypatch.setattr(on_disk.Hdf5Array, "__getitem__", counting)
    return sizes


def h5ad(frame, path, storage=sparse.csr_matrix, **obs):
    frames = pd.DataFrame(obs, frame.index), pd.DataFrame(index=frame.columns)
    path.parent.mkdir(exist_ok=True)
    anndata.AnnData(storage(frame.to_numpy("f4")), *frames).write_h5ad(path)
    return path


def store(frame, folder):
    return dg.ingest(h5ad(frame, folder / "a.h5ad"), folder / "data.zarr")


def lazy(frame, chunks, convert=np.asarray):
    values = da.from_array(frame.to_numpy(), chunks).map_blocks(convert)
    return anndata.AnnData(values, *(pd.DataFrame(index=axis) for axis in frame.axes))


def text(frame, path):
    frame.T.to_csv(path, index_label="gene")
    return path


SOURCES = {
    "frame": (False, lambda t, _: t),
    "text": (False, lambda t, folder: text(t, folder / "a.csv")),
    "dense": (False, lambda t, folder: h5ad(t, folder / "a.h5ad", np.asarray)),
    "csr": (True, lambda t, folder: h5ad(t, folder / "a.h5ad")),
    "csc": (True, lambda t, folder: h5ad(t, folder / "a.h5ad", sparse.csc_matrix)),
    "by node": (False, lambda t, _: lazy(t, (70, 2))),
    "lazy csr": (True, lambda t, _: lazy(t, (17, 30), sparse.csr_matrix)),
    "lazy csc": (True, lambda t, _: lazy(t, (130, 7), sparse.csc_matrix)),
    "store": (True, lambda t, folder: (store(t, folder), folder / "data.zarr")[1]),
    "opened": (True, store),
}


def prepared(source, client=None, out=None, fail=False, **keywords):
    """The survey, and the runs."""
    request = Request(source, *(keywords.pop(name, None) for name in Request._fields[1:]))
    with ExitStack() as stack:
        work = out and stack.enter_context(claim(out))
        cluster = stack.enter_context(connect(client))
        data, matrix, selection, _ = prepare(
            request, LearnOptions(**keywords), cluster, work, stack
        )
        if fail:
            raise KeyboardInterrupt
        runs = Runner(cluster).compute(*matrix.to_delayed(optimize_graph=False)[:, 0])
        assert tuple(run.shape[0] for run in runs) == matrix.chunks[0]
    return data.assign(status=("node", selection.status)), runs


def assert_runs(runs, frame, is_sparse):
    assert len(runs) > 3
    assert len({run.shape for run in runs[:-1]}) == 1
    for run in runs:
        assert isinstance(run, sparse.csr_array if is_sparse else np.ndarray)
        assert not is_sparse or (run.indices.dtype == np.int32 and run.has_canonical_format)
    assert_array_equal(np.vstack([matrices.dense(run) for run in runs]), frame)


@pytest.mark.parametrize("name", SOURCES)
def test_every_storage_gives_the_same_runs_and_survey(counts, name, tmp_path):
    is_sparse, make = SOURCES[name]
    source, batch = make(counts, tmp_path), pd.Series(np.arange(130) % 3, counts.index, name="b")
    data, runs = prepared(source, most_variable=12, covariates=batch)
    assert_runs(runs, counts, is_sparse)
    expected = {
        "gaps": counts.isna().sum(),
        "nonzeros": (counts != 0).sum(),
        "detected": (counts > counts.min()).sum(),
        "mean": counts.mean(),
        "level": np.log1p(counts).mean(),
        "ceiling": counts.apply(lambda column: column.nlargest(4).iloc[-1]),
        "floor": counts.apply(lambda column: column.nsmallest(4).iloc[-1]),
        "totals": counts.sum(axis=1),
        "copies": 1 + (counts.index == "c20") - (counts.index == "c100"),
    }
    for variable, values in expected.items():
        assert_allclose(data[variable], values, err_msg=variable)
    assert data["signature"].to_pandas().duplicated().tolist() == [False] * 29 + [True]
    plain = prepared(counts, most_variable=12, covariates=batch)[0]
    assert data.attrs["fingerprint"] == plain.attrs["fingerprint"]
    assert data["status"].equals(plain["status"])
    some = counts.index[np.r_[0:50:7, 60:130]]
    assert_runs(prepared(source, keep_samples=some)[1], counts.loc[some], is_sparse)


def test_repeated_entries_stored_zeros_and_infinities_are_mended_in_a_copy(counts):
    values = sparse.csr_array(counts.fillna(np.inf).to_numpy())
    halves = (values.data / 2).repeat(2), values.indices.repeat(2), 2 * values.indptr
    source = sparse.csr_array(halves, values.shape)
    source.data[:2], expected = 0, counts.copy()
    expected.iloc[0, values.indices[0]], before = 0, source.data.copy()
    assert_runs(prepared(source)[1], expected, True)
    assert_array_equal(source.data, before)


@pytest.mark.parametrize("out", [None, "net.zarr"])
@pytest.mark.parametrize(
    ("name", "visible"), [("text", True), ("csr", False), ("csc", True), ("csc", False)]
)
def test_a_cluster_gets_the_same(counts, client, name, visible, out, tmp_path, monkeypatch):
    if not visible:
        monkeypatch.setattr(client, "run", lambda _: {"near": True, "far": False})
    is_sparse, make = SOURCES[name]
    data, runs = prepared(make(counts, tmp_path), client, out and tmp_path / out)
    assert_runs(runs, counts, is_sparse)
    assert data.attrs["fingerprint"] == prepared(counts)[0].attrs["fingerprint"]
    assert len(list(tmp_path.iterdir())) == 1


def test_workers_ingest_and_the_store_is_sparse(client, tmp_path, monkeypatch):
    monkeypatch.setattr(matrices, "RUN_VALUES", 2**16)
    values = sparse.random_array((2000, 300), density=0.01, format="csr", rng=0)
    data = dg.ingest(values, tmp_path / "data.zarr", client=client)
    assert_array_equal(data["values"], values.toarray())
    assert xr.open_zarr(tmp_path / "data.zarr", consolidated=False)["data"].size < 2 * values.nnz
    doubled = dg.ingest(data.assign(values=2 * data["values"]), tmp_path / "doubled.zarr")
    assert_array_equal(doubled["values"], 2 * values.toarray())


@pytest.mark.parametrize("storage", [sparse.csr_matrix, sparse.csc_matrix])
def test_reading_resumes_unless_the_file_changed(counts, storage, tmp_path, entries_read):
    counts = counts.drop("c100")
    path, out = h5ad(counts, tmp_path / "a.h5ad", storage), tmp_path / "net.zarr"
    for expected in ((counts != 0).sum().sum(), 0):
        entries_read.clear()
        with pytest.raises(KeyboardInterrupt):
            prepared(path, out=out, fail=True)
        assert sum(entries_read) == expected
    before = path.stat()
    with h5py.File(path, "r+") as file:
        file["X/data"][0] += 7
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert prepared(path, out=out)[0]["totals"].sum() == counts.sum().sum() + 7


def test_a_file_that_changes_during_the_run_is_refused(counts, tmp_path):
    request = Request(path := h5ad(counts, tmp_path / "a.h5ad"), *[None] * 7)
    with ExitStack() as stack:
        matrix = prepare(request, LearnOptions(), None, None, stack).matrix
        h5ad(counts * 2, path)
        with pytest.raises(dg.InputError, match=r"a\.h5ad was changed during the run"):
            Runner().compute(matrix.blocks[0])


def test_a_node_that_covariates_explain_is_found_at_any_offset(counts):
    age = pd.Series(np.random.default_rng(1).normal(size=130), counts.index, name="age")
    frame = counts.assign(far=1e6 + age, near=1e6 + age + counts["g9"] / 100)
    status = prepared(frame, covariates=age)[0]["status"].to_pandas()
    assert status[status != "ok"].to_dict() == {"far": "explained by covariates"}


@pytest.mark.parametrize(("storage", "share"), [(sparse.csr_matrix, 0.5), (sparse.csc_matrix, 0)])
def test_a_plan_reads_a_sample(counts, storage, share, tmp_path, entries_read, monkeypatch):
    monkeypatch.setattr(matrices, "RUN_VALUES", 200)
    plan = dg.plan(h5ad(counts, tmp_path / "a.h5ad", storage), most_variable=20)
    assert (plan.samples, plan.nodes) == (130, 20)
    assert sum(entries_read) <= share * (counts != 0).sum().sum()


@pytest.fixture
def donors(counts, tmp_path):
    """The second has another order of genes and lacks one, and both number their cells from 0."""
    first, second = counts[:60], counts[60:].iloc[:, :0:-1].set_axis(counts.index[:70])
    h5ad(first, tmp_path / "ann/cells.h5ad", cluster=pd.Categorical(["1", "2"] * 30))
    h5ad(second, tmp_path / "bob/cells.h5ad", sparse.csc_matrix)
    names = [*(first.index + "-ann"), *(second.index + "-bob")]
    return counts.drop(columns="g0").set_axis(names)


def test_files_are_joined_by_gene(donors, tmp_path, caplog):
    assert_same_table(ingested(tmp_path / "*/cells.h5ad"), donors)
    assert "not in every file: 1 (g0)" in caplog.text
    paths = sorted(tmp_path.glob("*/cells.h5ad"))
    assert list(ingested(paths, keep_samples="ann$")) == ["g0", *donors]
    net = dg.learn(paths, covariates=["file", "cluster"], method="linear")
    assert "adjusted for: cluster (3 levels), file (2 levels)" in net.attrs["notes"]
    line = ["ingest", *map(str, paths), "--out", str(tmp_path / "data.zarr")]
    assert "130 samples x 29 genes" in CliRunner().invoke(app, line).stdout
    assert dg.describe(paths).startswith("2 files: 130 samples x 29 genes")


def test_files_that_cannot_be_joined_are_refused(donors, counts, tmp_path):
    first, other = tmp_path / "ann/cells.h5ad", h5ad(counts.add_prefix("E"), tmp_path / "ids.h5ad")
    for source, message in [
        ([first, first], "given twice"),
        ([first, other], "ids has 0 of the 30 nodes.*--names"),
        (tmp_path / "*.loom", "matches none"),
    ]:
        with pytest.raises(dg.InputError, match=message):
            ingested(source)
    assert_same_table(ingested(h5ad(counts, tmp_path / "set[1].h5ad")), counts)


def test_a_glob_in_a_bucket_is_converted_there(donors, tmp_path, monkeypatch):
    with s3_server() as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        bucket = as_path("s3://lab")
        for donor in ("ann", "bob"):
            (bucket / f"{donor}.h5ad").write_bytes((tmp_path / donor / "cells.h5ad").read_bytes())
        data = dg.ingest("s3://lab/*.h5ad", "s3://lab/data.zarr")
        assert_same_table(data["values"].to_pandas(), donors)
        assert {path.name for path in bucket.iterdir()} == {"ann.h5ad", "bob.h5ad", "data.zarr"}
